"""Lists of rows that one kernel makes for the next. Their length is never copied to the CPU.

A list is an array and a counter. Its order varies from run to run, so nothing that reads
one may depend on that.
"""

import torch
import triton
import triton.language as tl

from covey.engines.gpu.device import ceil_div

SCAN_ROWS = tl.constexpr(2048)  # rows that one program considers for a list


def scan_grid(n_rows: int) -> tuple[int]:
    return (ceil_div(n_rows, SCAN_ROWS.value),)


def padded_for_scans(
    n_rows: int, value: float, dtype: torch.dtype, device: torch.device, padding: float = 0
) -> torch.Tensor:
    """`value` for each row, in memory that is padded to whole scans, which then need no masks."""
    whole = torch.full((scan_grid(n_rows)[0] * SCAN_ROWS.value,), value, dtype=dtype, device=device)
    whole[n_rows:] = padding
    return whole[:n_rows]


@triton.jit
def reserve(chosen: tl.tensor, count: tl.tensor) -> tl.tensor:
    """The places in the list for the `chosen` among a vector of rows."""
    flags = chosen.to(tl.int32)
    total = tl.sum(flags)
    return tl.atomic_add(count, total, mask=total > 0, sem="relaxed") + tl.cumsum(flags) - 1
