"""The Dask executor. A batch runs on a cluster by the same code as on this machine."""
