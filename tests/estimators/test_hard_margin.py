import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris, make_moons

from skl_svm import HardMarginSVC, NotSeparableError, certify
from skl_svm.fitting import classification
from skl_svm.kernels import Gaussian

SOLVERS = ["auto", "cvxopt", "smo"]


def slab(n_rows, margin):
    """Rows in the unit ball whose widest margin is known, because some rows pin it."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-0.5, 0.5, (n_rows, 3))
    X[:, 0] += margin * np.sign(X[:, 0])
    X[:8] = [[s * margin, a, b] for s in (-1, 1) for a in (-0.5, 0.5) for b in (-0.5, 0.5)]
    return X @ np.linalg.qr(rng.normal(size=(3, 3)))[0] + 5, X[:, 0] > 0


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("n_rows", [40, 500])
@pytest.mark.parametrize("kernel", ["linear", lambda X, Z: (X - 5) @ (Z - 5).T])
def test_a_margin_of_1e_5_of_the_radius_is_fitted(solver, n_rows, kernel):
    X, y = slab(n_rows, 1e-5)
    model = HardMarginSVC(kernel=kernel, solver=solver).fit(X, y)
    assert model.margin_ == pytest.approx(1e-5, rel=1e-3)
    assert certify(model, X, y).converged


@pytest.mark.parametrize("solver", SOLVERS)
def test_refusal_carries_rows_whose_hulls_meet(solver):
    X, y = make_moons(600, noise=0.1, random_state=0)
    with pytest.raises(NotSeparableError) as caught:
        HardMarginSVC(kernel="linear", solver=solver).fit(X, y)
    error = pickle.loads(pickle.dumps(caught.value))
    means = [(error.weights * (y[error.rows] == label)) @ X[error.rows] for label in (0, 1)]
    assert np.linalg.norm(means[0] - means[1]) <= 2 * error.margin_bound < 1e-5


def test_refusal_names_the_classes_that_overlap():
    iris = load_iris()
    with pytest.raises(NotSeparableError, match="'versicolor' and 'virginica'") as caught:
        HardMarginSVC(kernel="linear").fit(iris.data, iris.target_names[iris.target])
    assert set(iris.target[caught.value.rows]) == {1, 2}


def test_only_the_default_width_is_narrowed():
    X = np.random.default_rng(0).normal(size=(60, 1))
    y = np.arange(60) % 2
    model = HardMarginSVC().fit(X, y)
    assert model.kernel_.sigma < X.std() / 2
    assert_array_equal(model.predict(X), y)
    for width in ({"sigma": X.std()}, {"gamma": "scale"}, {"kernel": Gaussian(X.std())}):
        with pytest.raises(NotSeparableError):
            HardMarginSVC(**width).fit(X, y)


@pytest.mark.parametrize("name", ["rbf", "gaussian"])
def test_sparse_input_needs_a_chosen_kernel_or_width(name):
    X, y = make_moons(40, random_state=0)
    with pytest.raises(ValueError, match=r"sparse.*choose a kernel or a width"):
        HardMarginSVC(kernel=name).fit(sparse.csr_array(X), y)
    models = [HardMarginSVC(kernel=name, sigma=1).fit(rows, y) for rows in (X, sparse.csr_array(X))]
    assert_allclose(*(model.decision_function(X) for model in models))


def test_a_row_without_weight_does_not_block_the_margin():
    model = HardMarginSVC(kernel="linear").fit([[0], [2], [2]], [0, 1, 0], [1, 5, 0])
    assert model.margin_ == pytest.approx(1)


@pytest.mark.parametrize("scale", [1e6, 1e7, 1e9])
def test_a_huge_column_that_does_not_help(scale):
    X, y = [[2, scale], [3, 0], [4, 0], [5, scale]], [0, 0, 1, 1]
    model = HardMarginSVC(kernel="linear").fit(X, y)
    assert model.margin_ == pytest.approx(0.5)
    assert certify(model, X, y).converged


def test_thousands_of_overlapping_rows_are_refused_in_bounded_steps_with_a_small_cache():
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(2501, 3))
    labels = rows[:, 0] * rows[:, 1] + 0.3 * rng.normal(size=2501) > 0
    with pytest.raises(NotSeparableError):
        HardMarginSVC(sigma=5, cache_size=100, max_iter=3_000_000).fit(rows, labels)


def noisy(n_rows, n_columns, seed=0):
    random = np.random.RandomState(seed)
    X = random.randn(n_rows, n_columns)
    return X, X[:, 0] + random.randn(n_rows) > 0


def test_narrowing_on_one_column_gives_no_warning():
    X, y = noisy(300, 1, seed=1)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = HardMarginSVC().fit(X, y)
    assert_array_equal(model.predict(X), y)


def test_a_default_width_that_takes_too_much_work_is_passed_over(monkeypatch):
    X, y = noisy(600, 3)
    patient = HardMarginSVC().fit(X, y)
    monkeypatch.setattr(classification, "_LEAST_PATIENCE", 1e8)
    hasty = HardMarginSVC().fit(X, y)
    assert patient.kernel_.sigma / hasty.kernel_.sigma in (2, 4, 8)
    assert hasty.certificate_.converged
    assert_array_equal(hasty.predict(X), y)
    given = HardMarginSVC(sigma=patient.kernel_.sigma).fit(X, y)
    assert_array_equal(given.decision_function(X), patient.decision_function(X))


@pytest.mark.parametrize("multiclass", ["ovo", "joint"])
def test_narrowing_ends_in_an_error_when_every_try_is_given_up(monkeypatch, multiclass):
    monkeypatch.setattr(classification, "_LEAST_PATIENCE", 0.0)
    monkeypatch.setattr(classification, "_PATIENCE_PER_ENTRY", 0.0)
    with pytest.raises(ValueError, match=r"No width from sigma=.*Use SoftMarginSVC"):
        HardMarginSVC(multiclass=multiclass).fit(noisy(3600, 2)[0], np.arange(3600) % 3)
