"""Refuses a collection whose rows may come in another order each time that it is computed.

A lazy label belongs to its row only by position. Dask computes a collection again for each pass,
and once more for the caller, and it does not promise the same order.
"""

import hashlib
from typing import Any, NoReturn

import dask
import numpy as np
from dask.utils import key_split

from covey.core.errors import CoveyError

_SAMPLED_ROWS, _SAMPLED_COLUMNS = 64, 64


def refuse_unordered(*_: Any) -> NoReturn:
    raise CoveyError(
        "The rows of this Dask collection can come in another order each time that it is computed, "
        "as they do after a merge or a shuffle, so results for its rows would not line up with "
        "them. Fix the order first with `X = X.persist()`, or write it to Parquet and read that."
    )


def is_shuffled_on_disk(partitions: list[Any]) -> bool:
    """That shuffle, the default without a Client, keeps rows in the order that they arrive.

    Two computations may agree by chance, so only the graph can tell.
    """
    graphs = {id(partition.dask): partition.dask for partition in partitions}
    return any(key_split(key) == "zpartd" for graph in graphs.values() for key in graph)


def ordered_partitions(partitions: list[Any]) -> tuple[list[Any], list[int]]:
    """Delayed frames or arrays that raise an error if their rows change, and their lengths.

    It takes one pass, and catches other causes too, such as a query with no ORDER BY.
    """
    if is_shuffled_on_disk(partitions):
        refuse_unordered()
    prints = dask.compute(*map(dask.delayed(_fingerprint), partitions), optimize_graph=False)
    check = dask.delayed(_check_unchanged, pure=True)
    return list(map(check, partitions, prints)), [length for length, _ in prints]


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
