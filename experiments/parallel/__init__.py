"""Workers: local processes and Dask clusters."""
