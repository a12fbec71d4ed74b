"""A caller's Dask array or frame as lazy, checked blocks of whole rows.

A lazy label belongs to its row only by position. Dask computes a collection again for each pass,
and once more for the caller, and does not promise the same order. So a collection whose order can
change is refused wherever positions matter.
"""

import hashlib
from typing import Any, NamedTuple, NoReturn

import dask
import dask.array as da
import numpy as np
from dask.utils import key_split

from covey.core.arrays import Floats
from covey.core.checks import check_rows, check_weights
from covey.core.errors import CoveyError

_SAMPLED_ROWS, _SAMPLED_COLUMNS = 64, 64  # of each partition, to detect a change of order


class Blocks(NamedTuple):
    """The partitions that are not empty."""

    blocks: list[Any]  # each a Delayed that gives a checked array
    lengths: list[int]
    columns: int
    dtype: np.dtype[Any]
    is_ordered: bool  # whether each computation gives the rows in the same order


def open_blocks(X: Any) -> Blocks:
    if not dask.is_dask_collection(X):
        X = da.from_array(check_rows(X), chunks=("auto", -1), name=False)
    if X.ndim != 2:
        raise CoveyError(f"Expected a 2D array or frame for X, got {X.ndim} dimension(s).")
    if isinstance(X, da.Array):
        partitions, lengths = row_blocks(X), X.chunks[0]
        names, dtypes = None, [X.dtype]
    else:
        partitions, lengths = X.to_delayed(), [np.nan]
        names, dtypes = list(X.columns), list(X.dtypes)
    is_ordered = not _is_shuffled_on_disk(partitions)
    if np.isnan(lengths).any() and is_ordered:
        partitions, lengths = _ordered_partitions(partitions)
    elif np.isnan(lengths).any():
        lengths = dask.compute(*map(dask.delayed(len), partitions))
    if sum(lengths) == 0:
        raise CoveyError(f"X has no rows in any of its {len(partitions)} partition(s).")
    dtype = np.dtype(np.float32 if all(each == np.float32 for each in dtypes) else np.float64)
    blocks = [
        dask.delayed(_check_partition)(partition, number, (length, X.shape[1]), names, dtype)
        for number, (partition, length) in enumerate(zip(partitions, lengths, strict=True))
        if length
    ]
    return Blocks(blocks, [int(n) for n in lengths if n], X.shape[1], dtype, is_ordered)


def collection_partitions(data: Any) -> list[Any]:
    """A Delayed for each partition of a frame, series or array. Their rows keep one order."""
    if not isinstance(data, da.Array):
        return _ordered_partitions((data if data.ndim == 2 else data.to_frame()).to_delayed())[0]
    if _is_shuffled_on_disk(blocks := row_blocks(data)):
        refuse_unordered()
    return blocks


def row_blocks(array: Any) -> list[Any]:
    """A Delayed for each block of whole rows. Optimising would drop a persisted array's data."""
    whole_rows = array.rechunk({1: -1}) if array.ndim == 2 else array
    return whole_rows.to_delayed(optimize_graph=False).ravel().tolist()


def split_like(values: Any, lengths: list[int], name: str) -> list[Any]:
    """One value for each row, from any kind of array, as a Delayed for each block of `lengths`."""
    if hasattr(values, "to_dask_array"):
        values = values.to_dask_array(lengths=True)
    values = da.asarray(values)
    if np.isnan(values.shape).any():
        values = values.copy().compute_chunk_sizes()
    if values.ndim == 0:
        values = da.broadcast_to(values, sum(lengths))
    if values.shape != (sum(lengths),):
        raise CoveyError(f"{name} has shape {values.shape}, but there are {sum(lengths)} rows.")
    blocks = row_blocks(values.rechunk((tuple(lengths),)))
    if _is_shuffled_on_disk(blocks):
        refuse_unordered()
    return blocks


def split_weights(weights: Any, lengths: list[int]) -> list[Any]:
    if weights is None:
        return [None] * len(lengths)
    blocks = split_like(weights, lengths, "sample_weight")
    if not any(dask.compute(*map(dask.delayed(np.any), blocks))):
        check_weights(0, 1)  # raises the usual error for weights that are all zero
    return [dask.delayed(_check_weight_block)(block) for block in blocks]


def _check_weight_block(weights: Any) -> Floats | None:
    return check_weights(weights, len(weights)) if weights.any() else np.zeros(len(weights))


def _check_partition(
    partition: Any, number: int, shape: tuple[int, int], names: list[Any] | None, dtype: Any
) -> Floats:
    if names is not None and list(partition.columns) != names:
        raise CoveyError(
            f"Partition {number} of X has the columns {list(partition.columns)}, but X has {names}."
        )
    values = check_rows(partition, f"X.partitions[{number}]")
    if values.shape != shape:
        raise CoveyError(f"Partition {number} of X has shape {values.shape}, not {shape}.")
    if values.itemsize > dtype.itemsize:
        raise CoveyError(f"Partition {number} of X holds {values.dtype}, but X declares {dtype}.")
    return values.astype(dtype, copy=False)


def refuse_unordered(*_: Any) -> NoReturn:
    raise CoveyError(
        "The rows of this Dask collection can come in another order each time that it is computed, "
        "as they do after a merge or a shuffle, so results for its rows would not line up with "
        "them. Fix the order first with `X = X.persist()`, or write it to Parquet and read that."
    )


def _is_shuffled_on_disk(partitions: list[Any]) -> bool:
    """Dask's disk shuffle, the default without a Client, keeps rows in their order of arrival.

    Two computations may agree by chance, so only the graph can tell.
    """
    graphs = {id(partition.dask): partition.dask for partition in partitions}
    return any(key_split(key) == "zpartd" for graph in graphs.values() for key in graph)


def _ordered_partitions(partitions: list[Any]) -> tuple[list[Any], list[int]]:
    """Delayed frames or arrays that raise an error if their rows change, and their lengths.

    It takes one pass, and catches other causes too, such as a query with no ORDER BY.
    """
    if _is_shuffled_on_disk(partitions):
        refuse_unordered()
    hashes = dask.compute(*map(dask.delayed(_fingerprint), partitions), optimize_graph=False)
    check = dask.delayed(_check_unchanged, pure=True)
    return list(map(check, partitions, hashes)), [length for length, _ in hashes]


def _fingerprint(partition: Any) -> tuple[int, str]:
    """The length, and a hash of some evenly spaced rows."""
    rows = slice(None, None, len(partition) // _SAMPLED_ROWS + 1)
    cells = rows if partition.ndim == 1 else (rows, slice(_SAMPLED_COLUMNS))
    sample = np.asarray(getattr(partition, "iloc", partition)[cells])
    content = repr(sample.tolist()).encode() if sample.dtype == object else sample.tobytes()
    return len(partition), hashlib.sha256(content).hexdigest()


def _check_unchanged(partition: Any, fingerprint: tuple[int, str]) -> Any:
    if _fingerprint(partition) != fingerprint:
        refuse_unordered()
    return partition
