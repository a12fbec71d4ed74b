"""Lists of rows that one kernel makes for the next, without the host learning their length.

A list is an int32 array and a counter. Its order varies from run to run, so nothing that reads
one may depend on that.
"""

import triton
import triton.language as tl

SCAN_ROWS = tl.constexpr(2048)  # rows that one program considers for a list


@triton.jit
def reserve(chosen: tl.tensor, count: tl.tensor) -> tl.tensor:
    """The places in the list for the `chosen` among a vector of rows."""
    flags = chosen.to(tl.int32)
    total = tl.sum(flags)
    return tl.atomic_add(count, total, mask=total > 0, sem="relaxed") + tl.cumsum(flags) - 1
