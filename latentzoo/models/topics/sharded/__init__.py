"""Topic models of a corpus whose documents stay on a Dask cluster's workers."""
