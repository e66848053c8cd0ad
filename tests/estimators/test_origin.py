"""Fit and prediction measure from one origin, and what a user assigns takes effect."""

import pickle
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skl_svm import SoftMarginSVC
from skl_svm.kernels import Bilinear, Gaussian, Linear


def timestamps(n_rows=1000):
    r = np.random.RandomState(1)
    X = np.c_[r.randn(n_rows), 1.7e9 + r.randint(86400, size=n_rows)]
    return X, X[:, 0] + r.randn(n_rows) > 0


def test_timestamps_give_the_scores_of_the_same_fit_without_their_offset():
    X, y = timestamps()
    model, near = (SoftMarginSVC(kernel=Gaussian() + Linear()) for _ in range(2))
    expected = near.fit(X - [0, 1.7e9], y).decision_function(X - [0, 1.7e9])
    for each in (model.fit(X, y), pickle.loads(pickle.dumps(model))):
        assert_allclose(each.decision_function(X), expected, atol=1e-2)
        assert each.score(X, y) == pytest.approx(0.989, abs=0.002)


@pytest.mark.parametrize("multiclass", ["ovo", "ovr", "hierarchical", "joint"])
@pytest.mark.parametrize(
    "kernel", [Gaussian(10) + Linear(), 3 * Linear(), Bilinear([[2, 1], [1, 2]])], ids=repr
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_offset_moves_no_score(multiclass, kernel, form):
    r = np.random.RandomState(0)
    X = r.randint(-40, 40, size=(60, 2)) / 8
    y, far = np.digitize(X.sum(axis=1) + r.randn(60), [-2, 2]), form(X + np.array([0, 2.0**40]))
    model = SoftMarginSVC(100, kernel=kernel, multiclass=multiclass)
    expected = model.fit(X, y).decision_function(X)
    restored = pickle.loads(pickle.dumps(model.fit(far, y)))
    assert_allclose(restored.decision_function(far), expected, atol=1e-6)
    assert_allclose(model.decision_function(far), expected, atol=1e-6)


X = np.random.RandomState(0).randn(40, 2) + 3
y = X[:, 0] > 3


def by_formula(model):
    return (model.dual_coef_ @ model.kernel_(model.support_vectors_, X))[0] + model.intercept_


@pytest.mark.parametrize(
    ("kernel", "name"),
    [
        (Linear(), "intercept_"),
        *product([Gaussian(), 2 + Gaussian() + Linear()], ["intercept_", "dual_coef_"]),
    ],
)
@pytest.mark.parametrize("in_place", [False, True])
def test_a_changed_attribute_takes_effect_at_once(kernel, name, in_place):
    model = SoftMarginSVC(kernel=kernel).fit(X, y)
    before = model.decision_function(X)
    assert_allclose(before, by_formula(model), atol=1e-9)
    value = getattr(model, name) if in_place else getattr(model, name).copy()
    value[..., 0] += 0.5
    setattr(model, name, value)
    for each in (pickle.loads(pickle.dumps(model)), model):
        assert_allclose(each.decision_function(X), by_formula(model), atol=1e-9)
    assert abs(model.decision_function(X) - before).max() > 0.1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_changed_coef_takes_effect_at_once(form):
    model = SoftMarginSVC(kernel="linear").fit(X, y)
    model.coef_, model.intercept_ = [1, -2], 0.5
    assert_allclose(model.decision_function(form(X)), X @ [1, -2] + 0.5)
    model.coef_[0, 1] = 4
    assert_allclose(model.decision_function(form(X)), X @ [1, 4] + 0.5)


def test_a_change_that_cannot_take_effect_is_an_error():
    model = SoftMarginSVC().fit(X, y)
    with pytest.raises(ValueError, match="read-only"):
        model.support_vectors_[0] = 0
    with pytest.raises(ValueError, match="intercept_ must keep its shape"):
        model.intercept_ = [1, 2]
    with pytest.raises(AttributeError, match="only a linear kernel"):
        model.coef_ = [1, 2]
    with pytest.raises(AttributeError, match="no setter"):
        model.kernel_ = Linear()


def test_an_expansion_restores_the_dropped_terms_where_the_coefficients_do_not_sum_to_zero():
    kernel, beta = 2 + Gaussian() + 3 * Linear(), np.linspace(1, 2, 40)[np.newaxis]
    origin, counts = gram_of(kernel, X).row_origin(), np.array([40])
    expansion = KernelExpansion(kernel, origin, X, beta, np.zeros(1), counts, beta.sum(axis=1))
    scores = expansion.decode(X, lambda scores, _: scores[0]) + expansion.intercept_shifts()
    assert_allclose(scores, (beta @ kernel(X))[0])


@pytest.mark.parametrize("kernel", [Gaussian() + 3 * Linear(), Bilinear([[2, 1], [1, 2]])])
def test_the_diagonal_for_new_rows_is_the_grams(kernel):
    gram = gram_of(kernel, X)
    expected = gram.square(np.arange(40)).diagonal()[:7]
    assert_allclose(centred_diagonal(kernel, gram.row_origin(), X[:7]), expected)
