"""A formula on many pairs of rows at once: as a block, or as its product with some weights."""

from skl_svm.kernels.formula import Formula
from skl_svm.tiling.plain import TILE_ENTRIES, TILE_SIDE, Tiling
from skl_svm.tiling.points import Batch, Features, Points
from skl_svm.tiling.rounding import Scales

__all__ = [
    "TILE_ENTRIES",
    "TILE_SIDE",
    "Batch",
    "Features",
    "Points",
    "Scales",
    "Tiling",
    "tiling_for",
]


def tiling_for(formula: Formula, points: Points, *, compiled: bool) -> Tiling:
    """Return the tiling of a formula around its own points. `compiled` says that Numba pays."""
    if not compiled or points.rows or len(points) == 0:
        return Tiling(formula, points)
    from skl_svm.tiling.fused import FusedTiling

    return FusedTiling(formula, points)
