"""Covey beside its peers. Run one module with `python -m benchmarks.NAME`."""

import os

# These make OpenBLAS pick slower kernels, which would flatter Covey.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
# An installed Covey has its bytecode on disk, as the peers do.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
