import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skl_svm.problems import flows
from skl_svm.problems.builders import margin, spread_of

PROBLEM = margin(np.array([1.0, 1, -1, -1]), np.ones(4))
SIZES = np.array([1, 1e6, 1, 1e6])


def test_a_lone_row_that_rounding_left_free_does_not_pin_the_intercept():
    beta = PROBLEM.snapped(np.array([1, 1e-14, -1, 0]), SIZES)
    assert_array_equal(beta, [1, 0, -1, 0])
    assert PROBLEM.multipliers(beta, np.array([0.5, -0.5, -0.25, 0.75])) == 0.125


def test_large_rows_keep_their_tiny_coefficients():
    beta = np.array([1, 1e-14, -1, -1e-14])
    assert_array_equal(PROBLEM.snapped(beta, SIZES), beta)


def test_spread_ignores_outliers_and_a_common_value():
    y = np.random.default_rng(0).normal(size=1000)
    assert spread_of(np.r_[y, 1e9], np.ones(1001)) == pytest.approx(1, rel=0.1)
    assert spread_of(np.r_[np.zeros(99), 10], np.ones(100)) == pytest.approx(0.99**0.5)


def test_largest_mean_of_a_cycle():
    leads = np.array([[0, 1, -9], [-9, 0, 2], [3, -np.inf, 0]])
    assert flows.largest_cycle_mean(leads) == 2


def test_flow_takes_a_detour():
    capacity = np.array([[0, 1, 5], [0, 0, 0], [0, 5, 0.0]])
    flow = flows.routed(capacity, np.array([3, -3, 0.0]))
    assert_allclose(flow, [[0, 1, 2], [0, 0, 0], [0, 2, 0]])
