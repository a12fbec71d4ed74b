"""An analysis of a table in partitions: a sample decides and describes, and Dask does the rest."""

import covey.engines.dask  # noqa: F401  (it names the extra if that is missing)
