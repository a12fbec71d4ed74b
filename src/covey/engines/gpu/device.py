"""The GPU: finding it, moving arrays to it, and sizing launches for it."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
import triton

from covey.core.errors import CoveyError

_INTERPRETED = bool(triton.knobs.runtime.interpret)
_LEAST_CAPABILITY = (8, 0)


class Launch:
    """A kernel with its arguments, to run many times.

    Triton takes longer to match arguments to a compiled kernel than a short one takes to run, so
    that is done only once. Every argument must be given by position.
    """

    def __init__(self, kernel: Any, grid: tuple[int], *arguments: Any, **options: int) -> None:
        self._grid, self._arguments = (*grid, 1, 1), arguments
        self._run, self._matched = partial(kernel[grid], **options), _INTERPRETED

    def __call__(self) -> None:
        compiled = self._run(*self._arguments)
        if not self._matched:
            self._run, self._matched = compiled[self._grid], True


def find_device(X: Any = None) -> torch.device:
    """The GPU that holds `X`, or else the current one. Triton's interpreter runs on the CPU."""
    if _INTERPRETED:
        return torch.device("cpu")
    if not torch.cuda.is_available() or torch.version.cuda is None:
        raise CoveyError(
            f"The GPU engine needs an NVIDIA GPU, and PyTorch {torch.__version__} finds none. "
            "Check the driver and that this is a CUDA build of PyTorch, or use the local engine."
        )
    device = X.device if is_resident(X) else torch.device("cuda", torch.cuda.current_device())
    if torch.cuda.get_device_capability(device) < _LEAST_CAPABILITY:
        raise CoveyError(
            f"The GPU engine needs compute capability 8.0 or later, which the "
            f"{torch.cuda.get_device_name(device)} lacks. Use the local engine."
        )
    return device


def is_resident(X: Any) -> bool:
    """Whether `X` is a tensor that kernels can read where it is."""
    return isinstance(X, torch.Tensor) and (X.is_cuda or _INTERPRETED)


def upload(array: np.ndarray, device: torch.device) -> torch.Tensor:
    # PyTorch has no read-only tensors, and warns of arrays that are.
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device)


def start_download(*tensors: torch.Tensor) -> Callable[[], list[np.ndarray]]:
    """Queue copies to the host. Calling the result waits for them, and for nothing queued later."""
    copies = [tensor.to("cpu", non_blocking=True, copy=True) for tensor in tensors]
    copied = None if _INTERPRETED else torch.cuda.current_stream().record_event()

    def finish() -> list[np.ndarray]:
        if copied is not None:
            copied.synchronize()
        return [copy.numpy() for copy in copies]

    return finish


def seeded_generator(rng: np.random.Generator, device: torch.device) -> torch.Generator:
    return torch.Generator(device).manual_seed(int(rng.integers(2**63)))


def free_bytes(device: torch.device) -> float:
    """What the GPU has free, counting what PyTorch holds but does not use."""
    if _INTERPRETED:
        return np.inf
    spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + spare


def ceil_div(count: int, size: int) -> int:
    """How many runs of `size` cover `count`."""
    return -(-count // size)


def block_width(count: int, least: int, most: int) -> int:
    """The power of two that holds `count`, kept between two limits."""
    return min(max(1 << (count - 1).bit_length(), least), most)


def looping_grid(work: int, per_processor: int, device: torch.device) -> tuple[int]:
    """A grid for a kernel that loops over up to `work` tiles. Only the GPU knows how many."""
    return (min(work, per_processor * _processors(device)),)


@cache
def _processors(device: torch.device) -> int:
    return 1 if _INTERPRETED else torch.cuda.get_device_properties(device).multi_processor_count
