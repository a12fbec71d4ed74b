"""Tables larger than memory: partitions that Dask's workers read, prepare and write."""

import covey.engines.dask  # noqa: F401  (it names the extra if that is missing)
