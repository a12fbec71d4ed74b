"""Records the kernels that `analyze` uses. `python -m tests.core.first_run` rewrites their list."""

import json
import sys
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

import covey
from covey.core.compiler import Kernel
from covey.core.precompile import KERNEL_LIST, encode_type

SLOWEST = ":_try_swaps"


def table(n, columns, separation):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(4, columns)) * separation
    values = rng.normal(size=(n, columns)) + centres[rng.integers(4, size=n)]
    values[:5, 0] = np.nan
    return pl.DataFrame(values)


def record():
    """A list for most tables, and one of the further kernels for many rows in few columns."""
    parts, compile_kernel = [], Kernel.compile

    def recording(kernel, signature):
        entry = [f"{kernel.__module__}:{kernel.__qualname__}", *map(encode_type, signature)]
        is_new = not any(entry in part for part in parts)
        if is_new and not kernel.targetoptions["no_cpython_wrapper"]:
            parts[-1].append(entry)
        return compile_kernel(kernel, signature)

    Kernel.compile = recording
    for shapes in ([(250, 3), (8000, 15)], [(20_000, 2)]):
        parts.append([])
        for shape, separation in product(shapes, (0.5, 4)):  # one cloud, and distinct clusters
            covey.analyze(table(*shape, separation))._repr_html_()
    # Helpers start from the end. In the middle, both they and the command would compile this one.
    parts[0].sort(key=lambda entry: entry[0].endswith(SLOWEST))
    return parts


if __name__ == "__main__":
    lists = ("[\n" + ",\n".join(map(json.dumps, part)) + "\n]" for part in record())
    Path(sys.argv[1] if sys.argv[1:] else KERNEL_LIST).write_text(f"[{', '.join(lists)}]\n")
