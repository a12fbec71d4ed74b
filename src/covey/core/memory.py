"""Refuses a job that cannot fit in memory before it starts."""

import ctypes
import platform
from contextlib import suppress
from pathlib import Path

from covey.core.errors import CoveyError
from covey.core.locks import loading

_ALWAYS_FITS = 2**27
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_memory(needed_bytes: float, job: str, advice: str) -> None:
    """Raise unless `needed_bytes` more are free. `job` and `advice` go into the message."""
    if needed_bytes > _ALWAYS_FITS and needed_bytes > (free := _free_bytes()):
        raise CoveyError(
            f"{job} needs {needed_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free. {advice}"
        )


def release_freed_memory() -> None:
    """Have glibc return freed arrays to the system, since Polars' allocator cannot reuse them."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _free_bytes() -> int:
    with loading:
        import psutil

    free = psutil.virtual_memory().available
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            free = min(free, int(Path(limit).read_text()) - psutil.Process().memory_info().rss)
    return int(free)
