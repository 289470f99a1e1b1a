"""Where work runs: starting or reaching a Dask cluster, and running blocks on it."""
