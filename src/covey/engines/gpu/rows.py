"""A table's rows on a GPU: a CUDA tensor in place, or a NumPy array a part at a time."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from covey.core.arrays import LARGEST_VALUE, Floats, Ints
from covey.core.checks import check_rows, check_weights, to_host
from covey.core.errors import CoveyError
from covey.core.locks import cached_property
from covey.core.memory import require_memory
from covey.engines.gpu.device import find_device, free_bytes, is_resident, upload
from covey.engines.rows import Part, Result, Rows

# Parts have a fixed size, so that the GPU's free memory never changes a bit of a result.
PART_BYTES = 2**30
_MOST_PART_ROWS = 2**30  # kernels number a part's rows in 32 bits
# Beside its rows, a part needs up to this much for two float64 copies, codes and results.
_WORKING_BYTES_PER_VALUE, _WORKING_BYTES_PER_ROW = 18, 96


class GpuPart(Part):
    """`tensor` is on the GPU and `values` on the host. Each is copied over when first read."""

    def __init__(self, source: Any, weights: Floats | None, start: int, device: torch.device):
        self._source, self.weights, self.start, self.device = source, weights, start, device
        self.scratch = {}

    @cached_property
    def values(self) -> Floats:
        return to_host(self._source)

    @cached_property
    def tensor(self) -> torch.Tensor:
        return self._source if is_resident(self._source) else upload(self._source, self.device)

    @cached_property
    def weight_tensor(self) -> torch.Tensor | None:
        return None if self.weights is None else upload(self.weights, self.device)

    @property
    def counted_weights(self) -> torch.Tensor:
        """`weight_tensor`, or a 1 for each row if there is none."""
        if self.weight_tensor is not None:
            return self.weight_tensor
        return self.tensor.new_ones(1, dtype=torch.float64).expand(len(self.tensor))

    def release(self) -> None:
        """Give up everything that this part has put on the GPU."""
        self.scratch.clear()
        vars(self).pop("tensor", None)
        vars(self).pop("weight_tensor", None)


class GpuRows(Rows):
    """As many parts as fit stay on the GPU, and the rest pass through it on every pass.

    Results for each row are tensors if the rows came as one, and otherwise NumPy arrays.
    """

    def __init__(self, X: Any, weights: Any = None) -> None:
        self.device = find_device(X)
        self._source = _check_tensor(X) if is_resident(X) else check_rows(X)
        self.shape = n_rows, columns = tuple(self._source.shape)
        self.dtype = np.dtype(f"f{self._source.itemsize}")
        self._weights = check_weights(weights, n_rows)
        size, self._resident_rows = _MOST_PART_ROWS, n_rows
        if not is_resident(X):
            size = max(PART_BYTES // (columns * self.dtype.itemsize + _WORKING_BYTES_PER_ROW), 1)
            row_bytes = columns * (self.dtype.itemsize + _WORKING_BYTES_PER_VALUE)
            # One part's room is kept for those that pass through.
            self._resident_rows = (
                free_bytes(self.device) / (row_bytes + _WORKING_BYTES_PER_ROW) - size
            )
        self._runs = [slice(first, min(first + size, n_rows)) for first in range(0, n_rows, size)]
        self._parts = [
            GpuPart(self._source[run], self._weights_of(run), run.start, self.device)
            for run in self._runs
        ]

    def gather(self, task: Callable[..., Result], *arguments: Any) -> list[Result]:
        results = []
        with on_device(self.device):
            for run, part in zip(self._runs, self._parts, strict=True):
                results.append(task(part, *arguments))
                if run.stop > self._resident_rows and len(self._parts) > 1:
                    part.release()
        return results

    def per_row(
        self, task: Callable[..., Any], *arguments: Any, dtype: Any, width: int | None = None
    ) -> Any:
        if is_resident(self._source):
            results = self.gather(
                lambda part: torch.as_tensor(task(part, *arguments), device=self.device)
            )
            return results[0] if len(results) == 1 else torch.cat(results)
        shape = self.shape[:1] if width is None else (self.shape[0], width)
        size = math.prod(shape) * np.dtype(dtype).itemsize
        require_memory(size, f"A result of shape {shape}", "Pass fewer rows at a time.")
        joined = np.empty(shape, dtype)

        def fill(part: GpuPart) -> None:
            result = torch.as_tensor(task(part, *arguments))
            torch.from_numpy(joined[part.start : part.start + len(result)]).copy_(result)

        self.gather(fill)
        return joined

    def take(self, positions: Ints) -> tuple[Floats, Floats | None]:
        return to_host(self._pick(positions)), self._weights_of(positions)

    def take_tensor(self, positions: Ints) -> torch.Tensor:
        """The rows at `positions`, which come in any order, on the GPU."""
        picked = self._pick(positions)
        return picked if is_resident(picked) else upload(picked, self.device)

    def _pick(self, positions: Ints) -> Any:
        resident = is_resident(self._source)
        return self._source[upload(positions, self.device) if resident else positions]

    def _weights_of(self, positions: slice | Ints) -> Floats | None:
        return None if self._weights is None else self._weights[positions]


def column_range(part: GpuPart) -> tuple[Floats, Floats]:
    low, high = part.tensor.aminmax(dim=0)
    return low.double().numpy(force=True), high.double().numpy(force=True)


@contextmanager
def on_device(device: torch.device) -> Iterator[None]:
    """Launch kernels on `device` inside the block, and explain it if its memory runs out."""
    try:
        with torch.cuda.device(device if device.type == "cuda" else -1):
            yield
    except torch.OutOfMemoryError as error:
        raise CoveyError(
            f"The GPU ran out of memory, with {free_bytes(device) / 1e9:,.1f} GB free. Free some, "
            'pass a host array with engine="gpu" so that it streams, or use the local engine.'
        ) from error


def _check_tensor(X: torch.Tensor) -> torch.Tensor:
    """As `check_rows`, without leaving the GPU unless there is an error to report."""
    if X.layout != torch.strided:
        raise CoveyError("X is a sparse tensor, which Covey does not support. Pass X.to_dense().")
    if X.ndim != 2 or X.numel() == 0 or X.is_complex():
        check_rows(X)
    narrow = X.is_floating_point() and X.dtype != torch.float64
    values = X.detach().to(torch.float32 if narrow else torch.float64).contiguous()
    if not all(abs(end) <= LARGEST_VALUE for end in torch.stack(values.aminmax()).tolist()):
        check_rows(values)
    return values
