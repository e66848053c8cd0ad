"""A linear or polynomial term is as well conditioned in a sum, or under `on`, as it is alone."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skl_svm import (
    SVC,
    SVDD,
    SVR,
    HardMarginSVC,
    KernelFeatures,
    NuSVC,
    OneClassSVM,
    SoftMarginSVC,
    certify,
)
from skl_svm.kernels import Gaussian, Linear, Polynomial


def wide_column(n_rows):
    g = np.random.default_rng(0)
    X = np.c_[g.normal(size=(n_rows, 2)), g.uniform(0, 1000, n_rows)]
    return X, X[:, 0] ** 2 + X[:, 1] ** 2 + X[:, 2] / 500 + 0.3 * g.normal(size=n_rows)


@pytest.mark.parametrize("n_rows", [150, 1000])
@pytest.mark.parametrize("solver", ["auto", "cvxopt"])
def test_a_sum_does_at_least_as_well_as_its_polynomial(n_rows, solver):
    X, level = wide_column(n_rows)
    alone = SoftMarginSVC(kernel=Polynomial()).fit(X, level > 2.4)
    both = SoftMarginSVC(kernel=Gaussian(1) + Polynomial(), solver=solver).fit(X, level > 2.4)
    assert both.certificate_.primal < alone.certificate_.dual
    assert both.certificate_.gap < 1e-3 * both.certificate_.primal
    assert certify(both, X, level > 2.4).converged
    assert both.score(X, level > 2.4) > 0.92


@pytest.mark.parametrize(
    "model",
    [
        SVR(),
        NuSVC(nu=0.3),
        SoftMarginSVC(multiclass="joint"),
        HardMarginSVC(),
        SVC(probability=True),
    ],
    ids=repr,
)
@pytest.mark.parametrize("term", [Polynomial(), Linear()], ids=repr)
def test_every_machine_converges_on_such_a_sum(model, term):
    X, level = wide_column(300)
    X[:, 2] *= 1 if isinstance(term, Polynomial) else 1e5
    y = level if isinstance(model, SVR) else np.digitize(level, [2, 3.5])
    model.set_params(kernel=Gaussian(1).on([0, 1]) * 4 + Gaussian(0.01) + term).fit(X, y)
    assert certify(model, X, y).converged
    assert model.score(X, y) > 0.8


def test_a_huge_column_under_a_linear_term_is_as_good_as_free():
    X, level = wide_column(400)
    kernel = Gaussian(1).on([0, 1]) + Linear().on([2])
    # Already at the first scale its weight hardly feels the penalty, and a plain matrix holds it.
    expected = SVR(kernel="precomputed", solver="cvxopt").fit(K := kernel(X), level).predict(K)
    X[:, 2] = 1.7e9 + 1e7 * X[:, 2]
    assert_allclose(SVR(kernel=kernel, tol=1e-5).fit(X, level).predict(X), expected, atol=1e-4)


def test_a_polynomial_on_some_columns_is_the_polynomial_of_those_columns():
    g = np.random.default_rng(0)
    X = np.c_[g.integers(1990, 2025, 200), g.normal(40, 10, 200)]
    y = (X[:, 0] - 2007) ** 2 / 100 + (X[:, 1] - 40) / 10 > 1
    wider = np.c_[X, g.normal(size=200)]
    model = SoftMarginSVC(kernel=Polynomial().on([0, 1])).fit(wider, y)
    expected = SoftMarginSVC(kernel=Polynomial()).fit(X, y).decision_function(X)
    assert_allclose(model.decision_function(wider), expected, atol=1e-6)
    assert model.score(wider, y) == 1


@pytest.mark.parametrize("kernel", ["rbf", "linear", Gaussian(2) + Linear()], ids=repr)
def test_separate_classes_beside_timestamps_do_not_overlap(kernel):
    g = np.random.default_rng(0)
    y = np.arange(300) % 2
    X = np.c_[g.normal(size=300) + 8 * y, 1.7e9 + g.normal(size=300)]
    assert NuSVC(kernel=kernel).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    "kind", [SoftMarginSVC, SVC, NuSVC, SVR, OneClassSVM, SVDD, KernelFeatures]
)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian", "cosine"])
def test_rows_too_small_to_square_are_refused(kind, kernel):
    X, level = wide_column(40)
    with pytest.raises(ValueError, match="Scale the features"):
        kind(kernel=kernel).fit(X * 1e-200, level > 2.4)


def test_a_huge_weight_is_refused():
    X, level = wide_column(40)
    for model in SoftMarginSVC(), NuSVC(), SVR(), OneClassSVM():
        with pytest.raises(ValueError, match="sample_weight"):
            model.fit(X, level > 2.4, np.full(40, 1e308))


@pytest.mark.parametrize("parameters", [{"gamma": 0.1}, {}, {"kernel": "laplacian"}])
def test_memory_follows_the_non_zeros(parameters):
    g = np.random.default_rng(0)
    columns, starts = np.sort(g.integers(0, 2**24, (600, 10))).ravel(), np.arange(0, 6001, 10)
    X, y = sparse.csr_array((g.random(6000), columns, starts), (600, 2**24)), np.arange(300) % 2
    SVC(**parameters).fit(X[:300], y).decision_function(X)  # Any compiling is done.
    tracemalloc.start()
    model = SVC(**parameters).fit(X[:300], y)
    scores = model.decision_function(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16e6
    narrow = X[:, np.unique(columns)].toarray()
    expected = model.dual_coef_ @ model.kernel_(narrow[model.support_], narrow) + model.intercept_
    assert_allclose(scores, expected[0], atol=1e-9)


def test_a_C_that_is_too_small_for_the_units_of_y_is_named():
    X = np.random.RandomState(0).randn(300, 2)
    y = 2e5 + 5e4 * X[:, 0]
    with pytest.warns(UserWarning, match="C=1 is too small for the units of y"):
        assert abs(SVR().fit(X, y).score(X, y)) < 0.01
    assert SVR(C=5e4).fit(X, y).score(X, y) > 0.9
