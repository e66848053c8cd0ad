"""Pivoted Cholesky on matrices that are given whole."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from skl_svm.lowrank.cholesky import pivoted_cholesky


def factored(K, most, seed=0):
    def block(rows, columns):
        return K[rows][:, columns]

    diagonal = K.diagonal().copy()
    return pivoted_cholesky(block, diagonal, 1e-14 * diagonal, most, np.random.RandomState(seed))


def test_the_inverse_is_that_of_the_pivots_cholesky_factor():
    A = np.random.default_rng(0).normal(size=(300, 200))
    K = A @ A.T
    factor = factored(K, 150)
    L = np.linalg.cholesky(K[np.ix_(factor.pivots, factor.pivots)])
    assert_allclose(factor.inverse @ L, np.eye(150), atol=1e-12)


@given(st.integers(1, 90), st.integers(1, 200), st.integers(0, 4), st.integers(0, 2**16))
def test_it_stops_at_the_rank_however_rows_differ_in_size(rank, n_rows, decades, seed):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(n_rows, rank)) * 10 ** rng.uniform(-decades, decades, (n_rows, 1))
    K = A @ A.T
    factor = factored(K, 1000, seed)
    assert len(factor.pivots) == min(rank, n_rows)
    F = K[:, factor.pivots] @ factor.inverse.T
    sizes = np.sqrt(K.diagonal())
    assert np.abs((F @ F.T - K) / np.outer(sizes, sizes)).max() < 1e-9


@pytest.mark.parametrize("seed", range(3))
def test_a_pivot_goes_where_it_takes_most_from_the_trace(seed):
    # The diagonal is flat, and a draw by it alone would take a lone row seven times in ten.
    K = block_diag(np.ones((200, 200)), np.ones((100, 100)), np.eye(700))
    first, second = factored(K, 2, seed).pivots
    assert first < 200 <= second < 300


def test_a_rare_direction_is_found():
    K = block_diag(np.ones((999, 999)), 1e-6)
    assert factored(K, 5).pivots[1:].tolist() == [999]


def test_a_zero_matrix_has_no_pivots():
    assert factored(np.zeros((3, 3)), 2).inverse.shape == (0, 0)
