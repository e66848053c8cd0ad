import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skl_svm.sgd.layout import Moments, distinct_rows, lay_out
from skl_svm.sgd.rotation import decorrelated


def laid_out(X, weights=None, past=None, share=1.0):
    n, d = X.shape
    source = distinct_rows(X, np.zeros(n, np.intp), np.ones(n) if weights is None else weights)
    past = past or Moments(*np.zeros((3, d)))
    return source, lay_out(source, past, share, in_use=np.zeros(d, bool), fit_intercept=True)


def mixed_columns(rng, n):
    X = rng.normal(3, 1, (n, 6)) * (rng.random((n, 6)) < [1, 0.05, 0.6, 0, 0.05, 1])
    X[:, 5] += 50 * X[:, 0]
    return X


def test_rows_merge_only_if_class_and_values_agree():
    X = np.array([[1.0, 0], [0, 1], [1, -0.0], [1, 0], [7, 7]])
    source = distinct_rows(X, np.array([0, 0, 0, 1, 1]), np.array([1.0, 2, 3, 4, 0]))
    merged = zip(X[source.rows].tolist(), source.codes, source.weights, strict=True)
    assert sorted(merged) == [([0, 1], 0, 0.2), ([1, 0], 0, 0.4), ([1, 0], 1, 0.4)]


def test_regular_patterns_do_not_collide():
    grid = np.array(list(itertools.product([-1.0, 0, 1, 2], repeat=8)))
    pairs = np.array(list(itertools.combinations(range(400), 2)))
    starts = np.arange(0, pairs.size + 1, 2)
    two_hot = sparse.csr_array((np.ones(pairs.size), pairs.ravel().astype(np.int32), starts))
    for X in grid, two_hot:
        n = X.shape[0]
        assert len(distinct_rows(X, np.zeros(n, np.intp), np.ones(n)).rows) == n


def test_moments_of_two_batches_are_those_of_their_union():
    rng = np.random.default_rng(0)
    X, weights = mixed_columns(rng, 300), rng.random(300)
    X[100:, 0] += 10
    past = laid_out(X[:100], weights[:100])[1].moments
    both = laid_out(X[100:], weights[100:], past, weights[100:].sum() / weights.sum())[1].moments
    mean = np.average(X, 0, weights)
    assert_allclose(both.mean, mean)
    assert_allclose(both.variance, np.average((X - mean) ** 2, 0, weights))
    assert_allclose(both.density, np.average(X != 0, 0, weights))


def test_a_constant_column_is_centred_exactly():
    X = np.column_stack([np.arange(1000.0), np.full(1000, 1.7e18)])
    assert not laid_out(X)[1].rows.block[:, 2].any()


@pytest.mark.parametrize("rotate", [False, True])
def test_packing_keeps_scores_and_norms(rotate):
    rng = np.random.default_rng(1)
    X = mixed_columns(rng, 200)
    source, layout = laid_out(X)
    if rotate:
        layout = decorrelated(layout)
        assert layout.rotation
    assert_array_equal(layout.columns, [0, 2, 5, 1, 4])
    block, starts, columns, values = layout.rows
    packed = sparse.csr_array((values, columns, starts), shape=(200, 6)).toarray()
    packed[:, : block.shape[1]] = block
    model = rng.normal(size=(3, 7)) * [1, 1, 1, 1, 0, 1, 1]
    W = layout.to_positions(model)
    assert_allclose(packed @ W.T, X[source.rows] @ model[:, 1:].T + model[:, 0])
    assert_allclose(np.sum(W[:, 1:] ** 2), np.sum(model[:, 1:] ** 2))
    assert_allclose(layout.to_columns(W), model)
    assert_allclose(layout.spread, np.mean(packed**2, axis=0))


def test_independent_and_one_hot_columns_are_not_rotated():
    rng = np.random.default_rng(2)
    X = np.column_stack([rng.normal(size=(500, 5)), np.eye(3)[rng.integers(3, size=500)]])
    assert not decorrelated(laid_out(X)[1]).rotation
