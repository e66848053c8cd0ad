"""A first feature for a kernel whose constant and linear terms dwarf the rest.

With r the reduced kernel and m the frame's origin, k(x, z) = r(x, z) + a² + a h(x) + a h(z), where
a² = constant + slope ‖m‖² and h(x) = slope m·(x − m) / a. Subtracting a² by elimination would
leave only its rounding. But the square can be completed exactly:

    k(x, z) = (a + h(x)) (a + h(z)) + [r(x, z) − h(x) h(z)]

The bracket is positive semidefinite, and holds no large number.
"""

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm.kernels.base import Kernel
from skl_svm.kernels.points import Frame, Points
from skl_svm.kernels.reduction import linear_slope, reduced
from skl_svm.kernels.tile import DiagonalTile

# The square is completed where a² is this many times the typical r(x, x). Below that, elimination
# loses few digits, and finds the kernel's rank where the first feature could add one to it.
_DWARFS = 1e4


def large_offset(kernel: Kernel, frame: Frame | None, points: Points, diagonal: Floats) -> float:
    """Return a, or 0 where the kernel is better left whole. `diagonal` is k(x, x)."""
    rest = reduced(kernel)._on_tile(DiagonalTile(points))
    square = np.median(diagonal - rest - 2 * along_offset(kernel, frame, points, 1.0))
    return float(np.sqrt(square)) if square > _DWARFS * np.median(np.abs(rest)) else 0.0


def along_offset(kernel: Kernel, frame: Frame | None, points: Points, offset: float) -> Floats:
    """Return h(x), given a. Without an offset it is 0."""
    if frame is None or not offset:
        return np.zeros(len(points))
    return points.dense @ (linear_slope(kernel) / offset * frame.origin)
