import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from skl_svm import SGDHinge, SoftMarginSVC
from skl_svm.losses import hinge

pytestmark = pytest.mark.filterwarnings("error")


def blobs(n=1000, k=2, seed=0):
    rng, y = np.random.RandomState(seed), np.arange(n) % k
    return rng.randn(n, 5) + rng.randn(k, 5)[y], y


def put(X, where, value):
    X = X.copy()
    X[where] = value
    return X


def scattered(X, share):
    return np.random.default_rng(0).random(X.shape) < share


def mostly_zero(X):
    return np.column_stack([X[:, 0], ((X + 3) * scattered(X, 0.1))[:, 1:]])


def objective(model, X, y):
    return hinge((2 * y - 1) * model.decision_function(X)).mean() + 5e-5 * np.sum(model.coef_**2)


def optimum(X, y):
    return objective(SoftMarginSVC(kernel="linear", C=1e4 / len(y)).fit(X, y), X, y)


OUTLIERS = {
    "rows of -999": lambda X: put(X, np.s_[::50], -999),
    "rows of -9999": lambda X: put(X, np.s_[::50], -9999),
    "rows on the wrong side": lambda X: put(X, np.s_[::50], 9999),
    "rows of both classes": lambda X: put(X, np.s_[::25], -9999),
    "a high cell": lambda X: put(X, (0, 0), 99999),
    "a low cell": lambda X: put(X, (0, 0), -99999),
    "a tenth of a column": lambda X: put(X, np.s_[::10, 0], -999),
    "scattered cells": lambda X: put(X, scattered(X, 0.01), -999),
    "a cell of a sparse column": lambda X: put(mostly_zero(X), (0, 2), -99999),
    "rows of 999 in sparse columns": lambda X: put(mostly_zero(X), np.s_[::50], 999),
    "lognormal": lambda X: np.exp(2 * X),
    "wide lognormal": lambda X: np.exp(3 * X),
}


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("kind", OUTLIERS)
def test_a_fit_ends_near_the_optimum(kind, seed):
    X, y = blobs(seed=seed)
    X = OUTLIERS[kind](X)
    model = SGDHinge(random_state=0).fit(X, y)
    assert model.loss_curve_[-1] == pytest.approx(objective(model, X, y))
    assert 0.999 < objective(model, X, y) / optimum(X, y) < 1 + model.tol


def test_a_far_row_that_is_already_right_leaves_the_joint_objective_alone():
    X, y = blobs(k=3)
    clean = SGDHinge(random_state=0).fit(X, y)
    far = 1e5 * X[y == 0].mean(axis=0, keepdims=True)
    model = clone(clean).fit(np.vstack([X, far]), np.append(y, clean.predict(far)))
    assert model.loss_curve_[-1] == pytest.approx(clean.loss_curve_[-1], rel=0.01)


@pytest.mark.parametrize("k", [2, 3])
def test_container_order_and_repeats_do_not_matter(k):
    X, y = blobs(k=k)
    X = put(mostly_zero(X), ([1, 2, 3], [0, 0, 2]), [9999, -999, 99999])
    weights = np.arange(len(y)) % 4
    model = SGDHinge(max_iter=5, tol=None, random_state=0)
    expected = clone(model).fit(X, y, weights)
    repeated = X.repeat(weights, axis=0), y.repeat(weights)
    for data in (X[::-1], y[::-1], weights[::-1]), repeated, (sparse.csr_array(X), y, weights):
        assert_array_equal(model.fit(*data).coef_, expected.coef_)
    model.partial_fit(sparse.csr_array(X[::-1]), y[::-1])
    assert_array_equal(model.coef_, expected.partial_fit(X, y).coef_)


@pytest.mark.parametrize(
    "kind", ["rows of -9999", "rows of both classes", "scattered cells", "lognormal"]
)
def test_a_stream_comes_near_the_optimum(kind):
    X, y = blobs()
    X, model, rng = OUTLIERS[kind](X), SGDHinge(random_state=0), np.random.default_rng(0)
    for _ in range(20):
        for batch in rng.permutation(len(y)).reshape(2, -1):
            model.partial_fit(X[batch], y[batch], classes=[0, 1])
    assert objective(model, X, y) < 1.2 * optimum(X, y)


@pytest.mark.parametrize("size", [20, 500])
def test_scattered_codes_do_not_spoil_one_pass(size):
    X, y = blobs(n=10_000)
    X, model = OUTLIERS["scattered cells"](X), SGDHinge(random_state=0)
    for batch in np.arange(len(y)).reshape(-1, size):
        model.partial_fit(X[batch], y[batch], classes=[0, 1])
    assert objective(model, X, y) < 1.05 * optimum(X, y)


@pytest.mark.parametrize("seed", range(3))
def test_rare_codes_cost_a_stream_no_accuracy(seed):
    X, y = blobs(n=60_000, seed=seed)
    X, model = put(X, scattered(X, 0.001), -999), SGDHinge(random_state=0)
    for batch in np.arange(20_000).reshape(-1, 100):
        model.partial_fit(X[batch], y[batch], classes=[0, 1])
    exact, new = SoftMarginSVC(0.5, kernel="linear").fit(X[:20_000], y[:20_000]), np.s_[20_000:]
    assert model.score(X[new], y[new]) > exact.score(X[new], y[new]) - 0.01


def test_rows_too_far_out_to_share_a_mean_with_the_rest():
    X, y = blobs()
    near, far = (put(X, np.s_[::50], value) for value in (-999, -1e20))  # Both have no loss.
    model = SGDHinge(random_state=0).fit(far, y)
    assert objective(model, far, y) < (1 + model.tol) * optimum(near, y)


def test_a_fit_that_rounding_keeps_from_a_proof_warns():
    X, y = blobs()
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        SGDHinge(max_iter=30, random_state=0).fit(X + 1e15, y)
