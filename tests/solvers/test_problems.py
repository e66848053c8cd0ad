import numpy as np
from numpy.testing import assert_array_equal

from skl_svm.problems.builders import margin

PROBLEM = margin(np.array([1.0, 1, -1, -1]), np.ones(4))
SIZES = np.array([1, 1e6, 1, 1e6])


def test_a_lone_row_that_rounding_left_free_does_not_pin_the_intercept():
    beta = PROBLEM.snapped(np.array([1, 1e-14, -1, 0]), SIZES)
    assert_array_equal(beta, [1, 0, -1, 0])
    assert PROBLEM.multipliers(beta, np.array([0.5, -0.5, -0.25, 0.75])) == 0.125


def test_large_rows_keep_their_tiny_coefficients():
    beta = np.array([1, 1e-14, -1, -1e-14])
    assert_array_equal(PROBLEM.snapped(beta, SIZES), beta)
