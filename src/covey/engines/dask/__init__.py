"""The Dask engine: rows stay on the workers, and only partial results travel."""

from importlib.util import find_spec

from covey.core.errors import CoveyError

if not all(map(find_spec, ("dask", "distributed"))):
    raise CoveyError(
        "The 'dask' engine needs Covey's dask extra. In Covey's folder, run: pip install '.[dask]'"
    )
