"""The rows of a Dask array, which stay on a cluster's workers, and their Gram.

The solvers run on the client, and see only another `Gram`. This package imports Dask, so it is
itself imported only once a Dask array has been passed.
"""
