"""The stand-ins mean what Python's and NumPy's functions mean."""

import gc
import tracemalloc

import numba
import numpy as np
from numpy.testing import assert_array_equal

from skl_svm._runtime.intrinsics import CACHE_LINE, empty, maximum, minimum, zeros
from skl_svm._runtime.jit import compiled


@compiled
def extremes(x, y):
    return minimum(x, y), maximum(x, y)


@compiled
def arrays(n, like):
    dropped = zeros(10**6, np.float64)
    return zeros((n, 3), like.dtype), empty(n + int(dropped[-1]), np.int32)


def test_extremes_treat_nan_and_mixed_types_as_python_does():
    for pair in (np.nan, 1.0), (1.0, np.nan), (-np.inf, 1.0), (2, 0.5), (-3, 2):
        assert_array_equal(extremes(*pair), (min(*pair), max(*pair)))
    assert gc.isenabled()


def test_arrays_are_numpys_and_start_on_a_line_of_the_cache():
    for n in 0, 1, 5:
        matrix, vector = arrays(n, np.ones(1, np.float32))
        assert_array_equal(matrix, np.zeros((n, 3), np.float32), strict=True)
        assert (vector.shape, vector.dtype, matrix.flags.c_contiguous) == ((n,), np.int32, True)
        assert matrix.ctypes.data % CACHE_LINE == vector.ctypes.data % CACHE_LINE == 0


def test_arrays_are_freed():
    like = np.ones(1, np.float32)
    arrays(1, like)
    tracemalloc.start()
    try:
        arrays(10**6, like)
        left, most = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert left < 10**6 < most


def test_a_users_own_code_keeps_numbas_functions():
    from skl_svm._runtime import lanes  # noqa: F401  (It adds to the operators.)

    assert numba.njit(lambda x, y: (abs(x - y), x / y, x * y + 1))(1, 4) == (3, 0.25, 5)
