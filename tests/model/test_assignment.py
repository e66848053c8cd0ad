"""What a user assigns takes effect, and what could not is an error."""

import pickle
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skl_svm import SVC, SVR, OneClassSVM, SoftMarginSVC
from skl_svm.kernels import Gaussian, Linear

X = np.random.RandomState(0).randn(40, 2) + 3
y = X[:, 0] > 3


def by_formula(model):
    return (model.dual_coef_ @ model.kernel_(model.support_vectors_, X))[0] + model.intercept_


@pytest.mark.parametrize(
    ("kernel", "name"),
    [
        (Linear(), "intercept_"),
        *product([Gaussian(1), 2 + Gaussian(1) + Linear()], ["intercept_", "dual_coef_"]),
    ],
)
def test_a_changed_attribute_takes_effect_at_once(kernel, name):
    model = SoftMarginSVC(kernel=kernel).fit(X, y)
    before = model.decision_function(X)
    assert_allclose(before, by_formula(model), atol=1e-9)
    value = getattr(model, name).copy()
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
    model.coef_ = model.coef_ + np.array([0, 6])
    assert_allclose(model.decision_function(form(X)), X @ [1, 4] + 0.5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["coef_", "dual_coef_", "intercept_"])
@pytest.mark.parametrize("kind", [SoftMarginSVC, SVC, SVR, OneClassSVM])
def test_an_edit_in_place_is_an_error_and_changes_nothing(kind, name, form):
    model = kind(kernel="linear").fit(form(X), y)
    before = getattr(model, "decision_function", model.predict)(X)
    for is_assigned in (False, True):
        if is_assigned:
            setattr(model, name, getattr(model, name).copy())
        array = getattr(model, name)
        with pytest.raises(ValueError, match="read-only"):
            array *= 2
        with pytest.raises(ValueError, match="read-only"):
            array[(0,) * array.ndim] = 7
        assert_allclose(getattr(model, "decision_function", model.predict)(X), before, atol=1e-9)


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


def test_the_constant_and_linear_terms_count_where_the_coefficients_do_not_sum_to_zero():
    model = SoftMarginSVC(kernel=2 + Gaussian(1) + 3 * Linear()).fit(X, y)
    model.dual_coef_ = np.linspace(1, 2, len(model.support_))
    assert_allclose(model.decision_function(X), by_formula(model))
