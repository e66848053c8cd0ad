"""Input as people hold it gives the clean result, or a message that names the cause."""

from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from skl_svm import HardMarginSVC, SoftMarginSVC, certify
from skl_svm.kernels import Gaussian, Kernel, Linear, Polynomial

X, Y = make_blobs(45, n_features=3, random_state=0)
X = (3 * X).round() + 40


@pytest.mark.parametrize("kernel", ["rbf", "linear", lambda X, Z: (X @ Z.T) / 100])
@pytest.mark.parametrize(
    "container",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        lambda X: X.astype(np.uint8),
        lambda X: X.astype(np.float16),
        lambda X: X.astype(object),
        lambda X: pd.DataFrame(X, columns=list("abc")).astype({"a": "Int64"}),
        lambda X: pl.DataFrame(X, schema=list("abc")),
        sparse.csc_matrix,
        lambda X: sparse.dok_array(X.astype(int)),
    ],
)
def test_containers(container, kernel):
    scores = SoftMarginSVC(kernel=kernel).fit(container(X), Y).decision_function(container(X))
    assert_allclose(scores, SoftMarginSVC(kernel=kernel).fit(X, Y).decision_function(X), atol=1e-8)


@pytest.mark.parametrize(
    "labels",
    [np.array(["x", "b", "m"])[Y], pd.Categorical.from_codes(Y, ["x", "b", "m"]), Y > 0, 7.0 - Y],
)
def test_labels(labels):
    assert_array_equal(HardMarginSVC().fit(X, labels).predict(X), labels)


def test_default_width_is_the_total_variance():
    weights = np.arange(45) % 4
    variance = np.cov(X.T, fweights=weights, ddof=0).trace()
    for rows in (X, sparse.csr_array(X)):
        assert SoftMarginSVC().fit(rows, Y, weights).kernel_.sigma == pytest.approx(variance**0.5)
        poly = SoftMarginSVC(kernel="poly").fit(rows, Y, weights).kernel_
        assert poly == Polynomial(3, pytest.approx(1 / variance), 0)


@pytest.mark.parametrize("gamma", ["scale", 0.0])
def test_gamma_means_what_it_does_in_svc_on_sparse_rows(gamma):
    rows, y = sparse.csr_matrix(X * (X > 40)), Y == 0
    ours, theirs = SoftMarginSVC(gamma=gamma).fit(rows, y), SVC(gamma=gamma, tol=1e-8).fit(rows, y)
    assert_allclose(ours.decision_function(rows), theirs.decision_function(rows), atol=1e-5)


def test_a_kernel_need_only_be_valid_once_centred_and_to_float32():
    expected = SoftMarginSVC(kernel="linear").fit(X, Y).decision_function(X)
    for K in (-cdist(X, X, "sqeuclidean") / 2, (X @ X.T / 3).astype(np.float32) * 3):
        model = SoftMarginSVC(kernel="precomputed", solver="cvxopt").fit(K, Y)
        assert_allclose(model.decision_function(K), expected, atol=1e-3)


class Spectrum(Kernel):
    def __init__(self, length=2):
        self.length = length

    def block(self, X, Z):
        X, Z = ([self.counts(text) for text in texts] for texts in (X, Z))
        return [[sum(x[word] * z[word] for word in x) for z in Z] for x in X]

    def counts(self, text):
        return Counter(text[i : i + self.length] for i in range(len(text) - self.length + 1))


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
def test_strings_inside_a_sum_under_cross_validation(container):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("acgt"), 12)) + motif for motif in ["gattaca", "ccgg"] * 15]
    model, y = SoftMarginSVC(kernel=Spectrum(2) + 2 * Spectrum(3)), [0, 1] * 15
    assert cross_val_score(model, container(texts), y, cv=3).mean() > 0.9
    assert certify(model.fit(container(texts), y), container(texts), y).converged


def test_the_model_keeps_its_own_copy_of_rows_that_are_objects():
    bags = [{1, 2}, {1, 2, 3}, {7}, {7, 8}]
    model = SoftMarginSVC(kernel=lambda X, Z: [[len(x & z) for z in Z] for x in X])
    scores = model.fit(bags, [0, 0, 1, 1]).decision_function([{1}, {7}])
    for bag in bags:
        bag.clear()
    assert_array_equal(model.decision_function([{1}, {7}]), scores)
    assert scores[0] < 0 < scores[1]


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed", Gaussian(9) + Linear()])
def test_the_callers_arrays_are_neither_changed_nor_kept(kernel):
    original = X @ X.T if kernel == "precomputed" else X
    rows, y, weights = original.copy(), Y.copy(), np.ones(len(Y))
    model = SoftMarginSVC(kernel=kernel).fit(rows, y, weights)
    scores = model.decision_function(rows)
    for given, expected in [(rows, original), (y, Y), (weights, 1)]:
        assert_array_equal(given, expected)
        given[:] = 0
    assert_array_equal(model.decision_function(original), scores)


def spoiled(value):
    rows = X.copy()
    rows[3, 1] = value
    return rows


@pytest.mark.parametrize("estimator", [SoftMarginSVC, HardMarginSVC])
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((spoiled(np.nan), Y), "NaN"),
        ((spoiled(np.inf), Y), "infinity"),
        ((spoiled(1e200), Y), "overflows"),
        ((X, np.zeros(45)), "one class"),
        ((X, Y, Y == 0), "one class"),
        ((X, Y, np.where(Y, 1, np.nan)), "sample_weight contains NaN"),
        ((X, Y, [1, 2]), "sample_weight has shape"),
        ((X[:0], Y[:0]), "0 sample"),
        ((X[:, 0], Y), "2D array"),
        ((X, Y[1:]), "45 rows but y has 44"),
        ((X, X[:, 0] / 7), "continuous"),
        ((X[:3], ["a", None, "b"]), "missing labels"),
        (([["a"], ["b"]], [0, 1]), "string"),
    ],
)
def test_bad_data(estimator, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        estimator().fit(*arguments)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"C": 0}, "C must"),
        ({"C": np.ones(2)}, "C must"),
        ({"C": np.inf}, "HardMarginSVC"),
        ({"tol": "small"}, "tol must"),
        ({"max_iter": 1.5}, "max_iter must"),
        ({"max_time": -1}, "max_time must"),
        ({"cache_size": 0}, "cache_size must"),
        ({"solver": "newton"}, "solver must"),
        ({"class_weight": "even"}, "class_weight must"),
        ({"class_weight": {0: -1}}, "class_weight must"),
        ({"sigma": np.nan}, "sigma must"),
        ({"gamma": "wide"}, "gamma must"),
        ({"sigma": 1, "gamma": 1}, "Give sigma alone"),
        ({"kernel": Gaussian(), "gamma": 1}, "kernel__sigma"),
        ({"kernel": Gaussian(-1)}, "sigma must"),
        ({"kernel": Gaussian}, "kernel object"),
        ({"kernel": "cubic"}, "must be one of"),
        ({"kernel": "sigmoid"}, "not a valid kernel.*callable"),
        ({"kernel": "poly", "coef0": -1}, "valid kernel.*callable"),
        ({"kernel": "precomputed"}, "square"),
        ({"kernel": lambda X, Z: 1.0}, "two blocks of rows"),
        ({"kernel": lambda X, Z: X @ Z.T * np.nan}, "NaN"),
        ({"kernel": lambda X, Z: X @ Z.T + X[:, :1]}, "not symmetric"),
    ],
)
def test_bad_parameters(parameters, cause):
    with pytest.raises(ValueError, match=cause):
        SoftMarginSVC(**parameters).fit(X, Y)


def test_a_kernel_that_overflows_only_on_new_rows():
    with pytest.raises(ValueError, match="overflows"):
        SoftMarginSVC(kernel="poly").fit(X, Y).predict(1e150 * X)


def test_a_table_of_objects_has_its_columns_checked():
    table = pd.DataFrame({"colour": ["red", "red", "blue"], "shape": ["round", "flat", "flat"]})
    model = SoftMarginSVC(kernel=lambda X, Z: (X[:, None] == Z).sum(axis=2)).fit(table, [0, 0, 1])
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[["shape", "colour"]])
    with pytest.raises(ValueError, match="0 samples"):
        model.predict(table[:0])


def test_a_nested_parameter_needs_a_kernel_object():
    with pytest.raises(ValueError, match="kernel__sigma needs a kernel object"):
        SoftMarginSVC().set_params(kernel__sigma=2)
    assert SoftMarginSVC().set_params(kernel=Gaussian(), kernel__sigma=2).kernel == Gaussian(2)


def test_a_large_constant_does_not_hide_an_invalid_kernel():
    centred = (X - X.mean(axis=0)) / X.std()
    K = np.tanh(centred @ centred.T - 1) + 1e6
    with pytest.raises(ValueError, match="not positive semidefinite"):
        SoftMarginSVC(kernel="precomputed", solver="cvxopt").fit(K, Y)


def test_a_sum_of_kernels_converges_on_a_column_of_incomes():
    rows, y = make_blobs(300, centers=2, cluster_std=4, random_state=0)
    rows = rows * [1, 5000] + [0, 50_000]
    assert certify(SoftMarginSVC(kernel=Gaussian(1) + Linear()).fit(rows, y), rows, y).converged


def test_a_precomputed_kernel_may_be_read_only():
    rows = np.random.default_rng(0).normal(size=(600, 3))
    K, labels = (1 + rows @ rows.T) ** 2, rows[:, 0] * rows[:, 1] > 0
    expected = SoftMarginSVC(kernel="precomputed").fit(K, labels).dual_coef_
    K.flags.writeable = False
    assert_array_equal(SoftMarginSVC(kernel="precomputed").fit(K, labels).dual_coef_, expected)
