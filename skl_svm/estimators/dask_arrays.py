"""Telling a Dask array that has a cluster to run on, without importing Dask."""

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skl_svm.cluster import Blocks


def blocks_on_a_cluster(estimator: Any, X: Any, *, finite: bool) -> "Blocks | None":
    """Return the blocks of `X`, or None if it is to be read into this process as any array is."""
    arrays = sys.modules.get("dask.array")
    if arrays is None or "distributed" not in sys.modules or not isinstance(X, arrays.Array):
        return None
    from skl_svm.cluster import Blocks

    return Blocks.of(X, finite=finite, reader=type(estimator).__name__)
