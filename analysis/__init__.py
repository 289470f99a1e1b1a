"""Mathematics on arrays and frames. Nothing here touches Dask or storage."""
