"""Where a pass over blocks of rows runs: local threads, Dask or a GPU."""
