"""A first feature for a kernel whose constant and linear terms dwarf the rest.

With k(x, z) = K(x, z) + u(x) + u(z) about an origin m, let a² = 2u(m) and h(x) = (u(x) − u(m)) / a.
Subtracting a² by elimination would leave only its rounding. But the square can be completed
exactly:

    k(x, z) = (a + h(x)) (a + h(z)) + [K(x, z) − h(x) h(z)]

The bracket is positive semidefinite, and holds no large number.
"""

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm.gram.framed import FramedKernel
from skl_svm.kernels.points import Points

# The square is completed where a² is this many times the typical K(x, x). Below that, elimination
# loses few digits, and finds the kernel's rank where the first feature could add one to it.
_DWARFS = 1e4


def large_offset(framed: FramedKernel) -> float:
    """Return a, or 0 where the kernel is better left whole."""
    square, typical = 2 * framed.dropped_at_origin(), np.median(abs(framed.diagonal(framed.points)))
    return float(np.sqrt(square)) if square > _DWARFS * typical else 0.0


def along_offset(framed: FramedKernel, points: Points, offset: float) -> Floats:
    """Return h(x), given a. Without an offset it is 0."""
    return framed.dropped_terms(points) / offset if offset else np.zeros(len(points))
