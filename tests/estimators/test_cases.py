"""Small inputs on which other SVMs go wrong, each with its right answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import RBF
from sklearn.model_selection import GridSearchCV

from skl_svm import HardMarginSVC, NotSeparableError, SoftMarginSVC
from skl_svm.kernels import Gaussian, Linear, exp


@pytest.fixture(params=["auto", "cvxopt", "smo", "cd"])
def solver(request):
    return request.param


any_kernel_solver = pytest.mark.parametrize("solver", ["auto", "cvxopt", "smo"])


@pytest.fixture
def soft(solver):
    def make(kernel="linear", **parameters):
        if solver == "cd" and kernel != "linear":
            pytest.skip("coordinate descent takes only linear kernels")
        return SoftMarginSVC(kernel=kernel, solver=solver, **parameters)

    return make


def column(*values):
    return np.array(values)[:, np.newaxis]


def assert_line(model, w, b, rtol=1e-8):
    assert_allclose(model.coef_[0], w, rtol=rtol)
    assert_allclose(model.intercept_[0], b, rtol=rtol)


def test_hard_margin_on_integers(solver):
    X, y = [[0, 0], [2, 2], [3, 4], [-1, -2]], [-1, 1, 1, -1]
    model = HardMarginSVC(kernel="linear", solver=solver).fit(X, y)
    assert_line(model, [0.5, 0.5], -1)
    assert_array_equal(model.support_, [0, 1])
    assert_allclose(model.dual_coef_, [[-0.25, 0.25]])
    assert model.margin_ == pytest.approx(2**0.5)


def test_hard_margin_refuses_a_class_between_the_other(solver):
    with pytest.raises(NotSeparableError, match="SoftMarginSVC"):
        HardMarginSVC(kernel="linear", solver=solver).fit(column(0, 1, 2), [1, 0, 1])


@pytest.mark.parametrize("width", [{}, {"sigma": 1}])
@any_kernel_solver
def test_hard_margin_names_equal_rows(solver, width):
    with pytest.raises(NotSeparableError, match="rows 1 and 2") as caught:
        HardMarginSVC(solver=solver, **width).fit(column(0, 1, 1, 2), [0, 0, 1, 1])
    assert_array_equal(caught.value.rows, [1, 2])


@any_kernel_solver
def test_hard_margin_names_rows_that_are_equal_in_a_precomputed_kernel(solver):
    K = Gaussian(1)(column(0, 1, 1, 2))
    with pytest.raises(NotSeparableError, match="rows 1 and 2 meet"):
        HardMarginSVC(kernel="precomputed", solver=solver).fit(K, [0, 0, 1, 1])


def test_pair_without_curvature(soft):
    assert_line(soft().fit(column(0, 1, 1, 2), [0, 0, 1, 1]), 1, -1)


def test_huge_C(soft):
    assert_line(soft(C=1e10).fit(column(0, 1, 2, 3), [0, 1, 0, 1]), 2 / 3, -1, rtol=1e-4)


def test_columns_of_very_different_scales(soft):
    r, y = np.random.RandomState(0), np.arange(30) % 2
    age = r.randint(20, 55, 30) + 10 * y
    income = r.randint(20_000, 90_000, 30) + 20_000 * y
    model = soft().fit(np.column_stack([age, income]), y)
    assert_line(model, [0.1078214858, 4.484154120e-5], -7.170801430, rtol=1e-5)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["linear", Linear() + 1e-12 * Gaussian(1)])
def test_timestamps(soft, container, kernel):
    X = container(1.7e9 + column(0, 1, 3, 4))
    model = soft(kernel=kernel).fit(X, [0, 0, 1, 1])
    assert_allclose(model.decision_function(X), [-2, -1, 1, 2], atol=1e-6)


def test_large_values(soft):
    model = soft().fit(1000 * column(0, 1, 3, 4), [0, 0, 1, 1])
    assert_line(model, 1e-3, -2)
    assert_array_equal(model.support_, [1, 2])


@any_kernel_solver
def test_default_gaussian_ignores_an_offset(soft):
    X, y = make_blobs(100, centers=2, random_state=0)
    moved = X + np.array([2000, 0])
    expected = soft(kernel="rbf").fit(X, y).decision_function(X)
    assert_allclose(soft(kernel="rbf").fit(moved, y).decision_function(moved), expected, atol=1e-8)


@any_kernel_solver
def test_enormous_polynomial(soft):
    X = column(1, 2, 3)
    model = soft(kernel="poly", gamma=222222, degree=7).fit(X, [0, 1, 1])
    assert_allclose(model.decision_function(X), [-1, 1, 33.4252], rtol=1e-6)


@any_kernel_solver
def test_overflowing_kernel(soft):
    with pytest.raises(ValueError, match=r"overflows.*[Ss]cale the features"):
        soft(kernel=exp(Linear())).fit(column(99, 100, 101, 102), [0, 0, 1, 1])


def test_intercept_is_the_midpoint_where_no_row_is_on_the_margin(soft):
    assert_line(soft(C=0.0125).fit(column(0, 9, 10, 11), [0, 0, 1, 1]), 0.15, -0.825)


def test_intercept_is_not_penalised(soft):
    assert_line(soft().fit(100 + column(0, 1, 3, 4), [0, 0, 1, 1]), 1, -102)


def test_alpha_that_is_not_unique(soft):
    assert_line(soft().fit(column(1, 1, 1, 3, 3, 3), [0, 0, 0, 1, 1, 1]), 1, -2)


@pytest.mark.parametrize("kernel", ["linear", "precomputed"])
def test_rows_without_weight(soft, kernel):
    X = column(50, -50, 0, 1, 3, 4)
    X = X @ X.T if kernel == "precomputed" else X
    model = soft(kernel=kernel).fit(X, [0, 1, 0, 0, 1, 1], sample_weight=[0, 0, 1, 1, 1, 1])
    assert_array_equal(model.support_, [3, 4])
    assert_allclose(model.decision_function(X), [48, -52, -2, -1, 1, 2])


def test_class_without_weight(soft):
    X = column(0, 1, 5, 6, 10, 11)
    model = soft().fit(X, [0, 0, 1, 1, 2, 2], sample_weight=[0, 0, 1, 1, 1, 1])
    assert_array_equal(model.predict(X), [1, 1, 1, 1, 2, 2])
    assert_array_equal(model.classes_[model.decision_function(X).argmax(1)], [1, 1, 1, 1, 2, 2])


def test_negative_weight(soft):
    with pytest.raises(ValueError, match="negative"):
        soft().fit(column(0, 1, 3), [0, 0, 1], sample_weight=[1, -1, 1])


def test_balanced_class_weights_count_sample_weights(soft):
    model = soft(class_weight="balanced").fit(column(0, 1, 3, 4), [0, 0, 1, 1], [4, 4, 1, 1])
    assert_allclose(model.class_weight_, [0.625, 2.5])


@any_kernel_solver
def test_integer_weights_are_repeats(soft):
    X, y = make_classification(40, flip_y=0.2, random_state=0)
    weights = np.random.default_rng(0).integers(0, 4, 40)
    weighted = soft(kernel="rbf").fit(X, y, weights)
    repeated = soft(kernel="rbf").fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-9)


@any_kernel_solver
def test_strings(soft):
    def letter_counts(words, others):
        def count(texts):
            return np.array([[text.count("a"), text.count("b")] for text in texts])

        return count(words) @ count(others).T

    X = ["aa", "aaa", "bb", "bbb"]
    model = soft(kernel=letter_counts).fit(X, [0, 0, 1, 1])
    assert_allclose(model.decision_function(X), [-1, -1.5, 1, 1.5])
    assert model.support_vectors_.tolist() == ["aa", "bb"]


@any_kernel_solver
def test_gaussian_process_kernel(soft):
    X, y = make_blobs(60, centers=2, cluster_std=2, random_state=0)
    ours = soft(kernel="rbf", sigma=4.5**0.5).fit(X, y)
    theirs = soft(kernel=RBF(1.5)).fit(X, y)
    assert_allclose(theirs.decision_function(X), ours.decision_function(X), atol=1e-8)
    search = GridSearchCV(theirs, {"kernel__length_scale": [1e-3, 1.5]}, cv=2).fit(X, y)
    assert search.best_params_ == {"kernel__length_scale": 1.5}


@any_kernel_solver
def test_indefinite_callable(soft, solver):
    X, y = make_blobs(40, centers=2, cluster_std=3, random_state=0)
    model = soft(kernel=lambda X, Z: np.tanh(X @ Z.T - 1))
    if solver == "cvxopt":
        with pytest.raises(ValueError, match="not positive semidefinite"):
            model.fit(X, y)
        return
    with pytest.warns(ConvergenceWarning, match="not positive semidefinite"):
        model.fit(X, y)
    assert model.certificate_.kkt_violation <= 1e-3
    assert not model.certificate_.converged


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_read_only_csr_with_unsorted_64_bit_indices(soft, kernel):
    X, y = make_classification(30, random_state=0)
    X[X < 0.5] = 0
    flipped = sparse.csr_array(X[:, ::-1])
    unsorted = sparse.csr_array(X)
    unsorted.data = flipped.data
    unsorted.indices = (X.shape[1] - 1 - flipped.indices).astype(np.int64)
    unsorted.indptr = flipped.indptr.astype(np.int64)
    indices = unsorted.indices.copy()
    for array in (unsorted.data, unsorted.indices, unsorted.indptr):
        array.flags.writeable = False

    scores = soft(kernel=kernel).fit(unsorted, y).decision_function(unsorted)
    assert_allclose(scores, soft(kernel=kernel).fit(X, y).decision_function(X), atol=1e-8)
    assert_array_equal(unsorted.indices, indices)
