"""A kernel with no σ takes its width from the rows, and a default search finds the best one."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.preprocessing import scale

from skl_svm import SVR, SVRCV, HardMarginSVC, KernelFeatures, SoftMarginSVC, SoftMarginSVCCV
from skl_svm.kernels import ChiSquared, Gaussian, Laplacian, Linear, Matern

rng = np.random.default_rng(0)
X = rng.random((90, 3)) * [1, 10, 1000]
y = X[:, 0] + X[:, 1] / 10 > 1


def test_a_gaussian_object_does_as_well_on_digits_as_its_name():
    digits, labels = load_digits(return_X_y=True)
    digits = scale(digits)
    scores = cross_val_score(SoftMarginSVC(kernel=Gaussian()), digits, labels, cv=3)
    assert_allclose(scores, cross_val_score(SoftMarginSVC(), digits, labels, cv=3))
    assert scores.mean() > 0.95
    search = SoftMarginSVCCV([1, 10], kernel=Gaussian(), cv=3).fit(digits[:600], labels[:600])
    by_name = SoftMarginSVCCV([1, 10], cv=3).fit(digits[:600], labels[:600])
    assert (search.best_score_, search.sigma_) == (by_name.best_score_, by_name.sigma_)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_each_part_takes_its_width_from_the_columns_that_it_reads(form):
    kernel = Gaussian().on([0, 1]) * Laplacian().on(2) + Matern().on([1]) + Gaussian(7)
    weights = np.arange(90) % 3
    model = SoftMarginSVC(kernel=kernel + ChiSquared().on(slice(1))).fit(form(X), y, weights)
    rows, found = X.repeat(weights, axis=0), model.kernel_.get_params()
    centred = rows - rows.mean(axis=0)
    assert_allclose(found["gaussian_1__sigma"] ** 2, rows[:, :2].var(axis=0).sum())
    assert_allclose(found["laplacian__sigma"], np.abs(centred[:, 2]).mean())
    assert_allclose(found["matern__sigma"], rows[:, 1].std())
    chi_squared = centred[:, 0] ** 2 / (rows[:, 0] + rows[:, 0].mean())
    assert_allclose(found["chisquared__sigma"], chi_squared.mean())
    assert found["gaussian_2__sigma"] == 7
    assert model.kernel.get_params()["gaussian_1__sigma"] is None


def test_outside_a_fit_the_width_is_1():
    for kind in Gaussian, Laplacian, Matern, ChiSquared:
        assert_allclose(kind()(X[:, :1]), kind(1)(X[:, :1]))
    assert repr(Gaussian() + Matern()) == "Gaussian() + Matern(nu=1.5)"


@pytest.mark.parametrize("kind", [HardMarginSVC, KernelFeatures, SVR])
def test_every_estimator_gives_an_object_the_width_of_its_name(kind):
    by_name = kind(gamma=None).fit(X, y)
    assert kind(kernel=Gaussian(), gamma=None).fit(X, y).kernel_ == by_name.kernel_


def test_a_search_tries_multiples_of_all_unsaid_widths_at_once():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    kernel = Gaussian().on("a") * Gaussian().on("b") + Linear().on("a")
    search = SoftMarginSVCCV([1, 10], kernel=kernel, cv=3).fit(frame, y)
    results = search.cv_results_
    multiples = results["param_kernel__gaussian_1__sigma"] / X[:, 0].std()
    assert_allclose(results["param_kernel__gaussian_2__sigma"] / X[:, 1].std(), multiples)
    assert {0.25, 0.5, 1, 2, 4} <= set(multiples.round(9))
    grid = [{name: [value] for name, value in each.items()} for each in results["params"]]
    peer = GridSearchCV(SoftMarginSVC(kernel=kernel), grid, cv=3).fit(frame, y)
    assert_allclose(results["mean_test_score"], peer.cv_results_["mean_test_score"])
    refit = SoftMarginSVC(kernel=clone(kernel)).set_params(**search.best_params_).fit(frame, y)
    assert refit.kernel_ == search.kernel_


def test_a_default_search_follows_the_ridge_of_wide_kernels_and_large_C():
    # Like spectra: much of the signal lies along directions that hold almost none of the variance.
    factors = np.random.default_rng(1).normal(size=(150, 6))
    spectra = factors * [1, 0.3, 0.1, 0.01, 0.003, 0.001] @ np.linalg.qr(rng.normal(size=(6, 6)))[0]
    target, folds = factors[:, :5].sum(axis=1) + 0.1 * rng.normal(size=150), KFold(3)
    search = SVRCV(cv=folds).fit(spectra, target)
    plane = cross_val_score(SVR(kernel="linear", C=1e7), spectra, target, cv=folds).mean()
    assert plane > 0.99
    assert search.best_score_ > plane - 0.01
    assert search.C_ > 1e4


@pytest.mark.parametrize("as_lists", [False, True])
def test_a_model_holds_no_cell_of_a_column_that_its_kernel_does_not_read(as_lists):
    frame = pd.DataFrame({"a": X[:, 0], "name": [f"patient {i}" for i in range(90)], "b": X[:, 2]})
    rows, kernel = (
        (frame.values.tolist(), Gaussian().on(0)) if as_lists else (frame, Gaussian().on("a"))
    )
    for model in SoftMarginSVC(kernel=kernel), KernelFeatures(kernel):
        saved = pickle.dumps(model.fit(rows, y))
        assert b"patient" not in saved
        assert not any(cell.tobytes()[::order] in saved for cell in X[:, 2] for order in (1, -1))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_nor_a_number_of_such_a_column(form):
    model = SoftMarginSVC(kernel=Gaussian().on([0, 1]), warm_start=True).fit(form(X), y)
    saved = pickle.dumps(model)
    assert not any(cell.tobytes() in saved for cell in X[:, 2])
    expected = model.dual_coef_ @ model.kernel_(model.support_vectors_, X) + model.intercept_
    assert_allclose(model.decision_function(X), expected[0])
