"""SVR and NuSVR, against values worked by hand and the rules that units must obey."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skl_svm import SVR, NuSVR
from skl_svm.kernels import Gaussian, Linear

X = np.random.RandomState(0).randn(200, 2)


def noisy(n_rows):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(n_rows, 3))
    return rows, np.sin(rows[:, 0]) + rows[:, 1] + 0.3 * rng.normal(size=n_rows)


@pytest.mark.parametrize(
    "kernel", ["rbf", "linear", "poly", Gaussian() + Linear(), "precomputed"], ids=str
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_tube_that_holds_every_row_needs_no_support_vector(kernel, form, copies):
    rows = np.tile(X, (copies, 1))
    y, rows = rows[:, 0], form(rows @ rows.T if kernel == "precomputed" else rows)
    model = SVR(epsilon=10, kernel=kernel, warm_start=True).fit(rows, y).fit(rows, y)
    middle = (y.min() + y.max()) / 2
    assert round(middle, 3) == -0.138
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert (each.n_support_.tolist(), each.dual_coef_.shape) == ([0], (1, 0))
        assert_allclose(each.intercept_, middle)
        assert_allclose(each.predict(rows), middle)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("n_rows", [100, 400])
@pytest.mark.parametrize("C", [0.3, 1, 7])
def test_nothing_is_left_of_a_start_once_the_tube_holds_every_row(kernel, n_rows, C):
    rows, y = noisy(n_rows)
    model = SVR(kernel=kernel, solver="smo", warm_start=True).fit(rows, y)
    model.set_params(epsilon=50, C=C).fit(rows, y)
    assert len(model.support_) == 0
    assert_allclose(model.predict(rows), (y.min() + y.max()) / 2, atol=model.tol)


@pytest.mark.parametrize("n_rows", [60, 400])
@pytest.mark.parametrize("kernel", [Gaussian(0.5), "linear"], ids=str)
def test_an_infinite_C_keeps_every_row_in_the_tube_or_is_an_error(n_rows, kernel):
    rows, y = noisy(n_rows)
    epsilon = 1.9 if kernel == "linear" else 0.1
    model, same = (SVR(C=C, epsilon=epsilon, kernel=kernel).fit(rows, y) for C in (np.inf, 1e6))
    assert np.abs(model.predict(rows) - y).max() == pytest.approx(epsilon, abs=2e-3)
    assert_allclose(model.predict(rows), same.predict(rows), atol=1e-2)
    if kernel != "linear":
        rows[0] = rows[1]
    with pytest.raises(ValueError, match="Give a finite C"):
        model.set_params(epsilon=0.01).fit(rows, y)


def test_tiny_targets_fit_as_in_any_other_unit():
    y = 1e-4 * X[:, 0]
    assert SVR(C=1e-4, epsilon=1e-5).fit(X, y).score(X, y) == pytest.approx(0.992, abs=1e-3)


@pytest.mark.parametrize("kind", [SVR, NuSVR])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("n_rows", [60, 500])
@pytest.mark.parametrize(("unit", "level"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_the_units_of_y_do_not_matter(kind, kernel, n_rows, unit, level):
    rows, y = noisy(n_rows)
    expected = kind(kernel=kernel).fit(rows, y).predict(rows)
    tube = {"epsilon": 0.1 * unit} if kind is SVR else {}
    found = kind(kernel=kernel, C=unit, **tube).fit(rows, unit * y + level).predict(rows)
    assert_allclose((found - level) / unit, expected, atol=1e-2)


def test_an_outlier_does_not_loosen_tol():
    rows, y = noisy(500)
    near, far = (SVR().fit(rows, np.r_[each, y[1:]]).predict(rows) for each in (1e2, 1e9))
    assert_allclose(far, near, atol=1e-2)


@pytest.mark.parametrize("solver", ["auto", "smo", "cd"])
def test_years_give_the_flattest_line_within_the_tube(solver):
    years = 2020.1 + np.array([[0], [0.25], [0.75], [1]])
    model = SVR(kernel="linear", C=100, solver=solver).fit(years, [0, 1, 3, 4])
    assert_allclose(model.coef_, [[3.8]])
    assert_allclose(model.predict(years), [0.1, 1.05, 2.95, 3.9])


@pytest.mark.parametrize("kind", [SVR, NuSVR])
def test_the_linear_path_takes_columns_of_any_scale(kind):
    rows, y = noisy(2000)
    rows = rows * [1e-3, 1e6, 1] + [0, 1e9, 2020]
    model = kind(kernel="linear").fit(rows, y)
    assert (model.solver_, model.certificate_.converged) == ("cd", True)
    assert model.coef_[0, 1] == pytest.approx(1e-6, rel=0.05)


@pytest.mark.parametrize("n_rows", [60, 500])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_tube_that_nu_finds(n_rows, kernel):
    rows, y = noisy(n_rows)
    model = NuSVR(nu=0.3, kernel=kernel, tol=1e-7).fit(rows, y)
    outside = np.abs(y - model.predict(rows)) > model.epsilon_ + 1e-6
    assert outside.mean() <= 0.3 <= len(model.support_) / n_rows
    same = SVR(epsilon=model.epsilon_, kernel=kernel, tol=1e-7).fit(rows, y)
    assert_allclose(same.predict(rows), model.predict(rows), atol=1e-4)


@pytest.mark.parametrize("model", [SVR(C=3), NuSVR(C=3)])
def test_the_objectives_follow_their_definitions(model):
    rows, y = noisy(60)
    weights = 1 + np.arange(60) % 3
    beta = model.fit(rows, y, weights).dual_coef_[0]
    epsilon, nu = getattr(model, "epsilon_", 0.1), getattr(model, "nu", 0)
    losses = nu * epsilon + np.maximum(0, np.abs(y - model.predict(rows)) - epsilon)
    primal = beta @ model.kernel_(model.support_vectors_) @ beta / 2 + 3 * weights @ losses
    assert model.certificate_.primal == pytest.approx(primal)
    assert model.certificate_.dual == pytest.approx(primal)


@pytest.mark.parametrize("model", [SVR(), SVR(epsilon=0), NuSVR(), NuSVR(nu=1, kernel="linear")])
@pytest.mark.parametrize("n_rows", [1, 5, 300])
def test_constant_targets(model, n_rows):
    assert_allclose(model.fit(noisy(n_rows)[0], np.full(n_rows, 7)).predict([[0, 1, 2]]), 7)


@pytest.mark.parametrize(
    "container", [list, lambda y: y.astype(np.uint8), lambda y: pd.Series(y, dtype="Int64")]
)
def test_targets_as_people_hold_them(container):
    y = np.arange(30) % 7
    expected = SVR().fit(X[:30], y.astype(float)).predict(X)
    assert_allclose(SVR().fit(X[:30], container(y)).predict(X), expected)


@pytest.mark.parametrize(
    ("y", "message"), [([1, np.nan, 2], "NaN"), (["a", "b", "c"], "string"), ([1, 2], "lengths")]
)
def test_bad_targets_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        SVR().fit(X[:3], y)
