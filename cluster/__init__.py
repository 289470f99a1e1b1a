"""Where work runs: starting or reaching a Dask cluster, and running resumable stages on it."""
