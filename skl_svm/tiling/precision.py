"""When float32 may be tried, and how far it is off."""

import numpy as np

from skl_svm._runtime.arrays import EPSILON32, Floats
from skl_svm.kernels import Kernel
from skl_svm.kernels.points import Points

# Sums of products of entries must stay finite.
_SINGLE_RANGE = 1e-15, 1e15
# float32 is tried only where it keeps this much of every entry.
_SINGLE_ERROR = 1e-3


def single_precision_error(kernel: Kernel, points: Points, diagonal: Floats) -> Floats | None:
    """Return each row's relative error in float32, or None if float32 is not to be used."""
    least, most = _SINGLE_RANGE
    if points.rows is not None or not least < diagonal.max() < most:
        return None
    if not all(least < each.norms.max() < most for each in points.in_each_view):
        return None
    if any(np.any((d != 0) & ((d < least) | (d > most))) for d in points.diagonals.values()):
        return None
    error = EPSILON32 * kernel._amplification(points, exact=False) * np.ones(len(points))
    return error if error.max() < _SINGLE_ERROR else None
