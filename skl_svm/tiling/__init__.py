"""A kernel on many pairs of rows at once: as a block, or as its product with some weights."""

from skl_svm.kernels import Kernel
from skl_svm.kernels.points import Points
from skl_svm.tiling.batch import Batch
from skl_svm.tiling.plain import TILE_ENTRIES, TILE_SIDE, Tiling
from skl_svm.tiling.precision import single_precision_error

__all__ = ["TILE_ENTRIES", "TILE_SIDE", "Batch", "Tiling", "single_precision_error", "tiling_for"]


def tiling_for(kernel: Kernel, typical: Points, *, compiled: bool) -> Tiling:
    """Return the tiling for points like these. `compiled` tells that the job repays Numba."""
    if not compiled or typical.rows is not None or len(typical) == 0:
        return Tiling(kernel, typical)
    from skl_svm.tiling.fused import FusedTiling

    return FusedTiling(kernel, typical)
