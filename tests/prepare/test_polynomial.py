"""Polynomial kernels on years, offsets and far rows, against exact arithmetic."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skl_svm import SVR, SoftMarginSVC, SoftMarginSVCCV
from skl_svm.kernels import Gaussian, Linear, Polynomial, exp
from skl_svm.prepare import prepare
from tests.seams import gram_of, whole_kernel

exact = np.vectorize(Fraction, otypes=[object])


def far_row():
    X = np.random.RandomState(0).randn(1000, 2)
    y = (X**2).sum(1) > 1.4
    X[0] = 99999
    return X, y


def years(n_rows=400):
    r = np.random.RandomState(0)
    X = r.randn(n_rows, 3)
    y = X[:, 0] * X[:, 1] > 0
    X[:, 2] = r.randint(1990, 2021, n_rows)
    return X, y


def test_the_series_is_read_from_the_kernels_expression():
    X = np.random.RandomState(0).randn(200, 2) + 3
    prepared = prepare(1 + 2 * Polynomial(2, 3, 1) * Linear() + Linear() ** 4, X)
    assert not prepared.gram.has_rest
    assert_allclose(whole_kernel(prepared), np.polyval([1, 18, 12, 2, 1], X @ X.T))
    assert gram_of(exp(Linear()), X).width == 0
    assert gram_of(Polynomial(2) + Gaussian(1), X).has_rest


def determinant(matrix):
    matrix, result = matrix.copy(), Fraction(1)
    for k in range(len(matrix)):
        result *= matrix[k, k]
        matrix[k + 1 :] -= np.outer(matrix[k + 1 :, k] / matrix[k, k], matrix[k])
    return result


@pytest.mark.parametrize("series", [[1, 3, 3, 1], [0, 0, 0, 1], [0, 2, 0, 0, 1]], ids=str)
@pytest.mark.parametrize(
    ("offset", "spread"), [((0, 2000), (1, 10)), ((1e9, 3e9), (1, 1)), ((1e4, 1e9), (1e-3, 1e5))]
)
@pytest.mark.parametrize("far", [1, 1e5])
def test_even_the_smallest_feature_keeps_its_digits(series, offset, spread, far):
    """A simplex's volume is the product of its extents along all features, however small."""
    X = np.random.RandomState(0).randn(20, 2) * spread
    X[1] *= far
    X += offset
    kernel = sum(c * Linear() ** p for p, c in enumerate(series) if c)
    Z = gram_of(kernel, X).features.dense
    rows = exact(X[: Z.shape[1] + 1])
    K = sum(c * (rows @ rows.T) ** p for p, c in enumerate(series))
    squared_volume = determinant(K[1:, 1:] - K[:1, 1:] - K[1:, :1] + K[0, 0])
    edges = exact(Z[1 : len(rows)]) - exact(Z[0])
    assert float(determinant(edges @ edges.T) / squared_volume) == pytest.approx(1, rel=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_offsets_make_up_the_kernel(form):
    X, kernel = years(30)[0], 5 + Polynomial(2) * Linear()
    prepared = prepare(kernel, form(X))
    assert not prepared.gram.has_rest
    assert_allclose(whole_kernel(prepared), kernel(X), rtol=1e-13)
    expected = prepared.gram.square(np.arange(30)).diagonal()
    assert_allclose(prepared.space.diagonal(form(X)), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("degree", "far"),
    [(2, [[1e7, 1e7]]), (3, [[99999, 99999]]), (2, [[99999, 0.5], [99999, -1], [-1e4, 3e4]])],
)
def test_far_rows_on_the_margin_are_scored_as_they_were_fitted(degree, far):
    X, y = far_row()
    X[: len(far)], y[: len(far)] = far, False
    model = pickle.loads(pickle.dumps(SoftMarginSVC(kernel=Polynomial(degree)).fit(X, y)))
    assert model.certificate_.converged
    on_margin = model.support_[model.support_ < len(far)]
    assert len(on_margin)
    for row in on_margin:
        assert_allclose(model.decision_function(X[[row]]), -1, atol=1e-3)

    targets = np.sin(X).sum(axis=1)
    tube = SVR(kernel=Polynomial(degree)).fit(X, targets)
    assert tube.certificate_.converged
    assert abs(tube.predict(X) - targets)[: len(far)].max() < 0.102


@pytest.mark.parametrize("solver", ["auto", "smo", "cvxopt"])
def test_one_far_row_gives_the_fit_on_the_usual_features(solver):
    X, y = far_row()
    features = np.c_[2**0.5 * X, X**2, 2**0.5 * X.prod(axis=1)]
    expected = SoftMarginSVC(kernel="linear", tol=1e-7).fit(features, y)
    model = SoftMarginSVC(kernel=Polynomial(2), solver=solver, tol=1e-7).fit(X, y)
    assert model.score(X, y) == 0.997
    assert_allclose(model.decision_function(X), expected.decision_function(features), rtol=1e-4)
    assert_allclose(model.intercept_, expected.intercept_, rtol=1e-6)
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize("solver", ["auto", "smo", "cvxopt"])
@pytest.mark.parametrize("kernel", ["poly", Polynomial(2), Linear() ** 2 + Linear() ** 3], ids=str)
def test_years_converge(kernel, solver):
    X, y = years()
    model = SoftMarginSVC(kernel=kernel, solver=solver).fit(X, y)
    assert model.certificate_.converged
    scores = pickle.loads(pickle.dumps(model)).decision_function(sparse.csr_array(X))
    assert np.mean((scores > 0) == y) > 0.97
    assert np.delete((2 * y - 1) * scores, model.support_).min() > 1 - 1e-3


@pytest.mark.parametrize("multiclass", ["ovo", "ovr", "hierarchical", "joint"])
def test_years_converge_in_every_scheme(multiclass):
    X = years(200)[0]
    y = np.digitize(X[:, 0] ** 2 - X[:, 1], [0, 1.5])
    model = SoftMarginSVC(kernel=Polynomial(3), multiclass=multiclass).fit(X, y)
    assert model.certificate_.converged
    assert model.score(X, y) > 0.95


def test_years_converge_in_a_search():
    search = SoftMarginSVCCV(kernel=Polynomial(3), Cs=[1e-9, 1], cv=3).fit(*years())
    assert search.best_score_ > 0.97


@pytest.mark.parametrize("name", ["intercept_", "dual_coef_"])
def test_a_changed_attribute_takes_effect(name):
    X, y = years(100)
    X[:, 2] -= 1960
    model = SoftMarginSVC(kernel=Polynomial(2)).fit(X, y)
    value = getattr(model, name).copy()
    value[..., 0] += 0.5
    setattr(model, name, value)
    expected = model.dual_coef_ @ model.kernel_(model.support_vectors_, X) + model.intercept_
    assert_allclose(model.decision_function(X), expected[0], atol=1e-5)
