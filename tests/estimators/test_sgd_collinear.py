"""A signal in the small differences of large columns, where steps per column see only chance."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skl_svm import SGDHinge
from skl_svm.losses import hinge

pytestmark = pytest.mark.filterwarnings("error")


def common_factors(n, d, n_factors=1, unscaled=False):
    rng = np.random.RandomState(0)
    y = rng.randint(2, size=n)
    loadings = np.ones((1, d)) if n_factors == 1 else rng.randn(n_factors, d)
    X = 100 * rng.randn(n, n_factors) @ loadings + 0.01 * rng.randn(n, d)
    X[:, 0] += 0.1 * (2 * y - 1)
    if unscaled:
        X[:, 1:] *= 10 ** rng.uniform(-2, 2, d - 1)
    return X, y


def pair(n, size=1e3, n_classes=2, others=0):
    """Hide the class in 3z + 2y − 1 beside z, among independent columns of every scale."""
    rng = np.random.RandomState(0)
    y, z = rng.randint(n_classes, size=n), size * rng.randn(n)
    noise = rng.randn(n, others) * 10 ** rng.uniform(-1, 4, others)
    return np.column_stack([z, noise, 3 * z + 2 * y - 1]), y


def sparse_pairs(n, n_pairs=20):
    """Give each row one of many such pairs, and zeros in the others."""
    X, y = pair(n)
    is_own = np.random.RandomState(1).randint(n_pairs, size=(n, 1)) == np.arange(n_pairs)
    return sparse.csr_array(np.hstack([X[:, :1] * is_own, X[:, 1:] * is_own])), y


def hidden_among_factors():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=1000)
    X = rng.normal(size=(1000, 20)) @ rng.normal(size=(20, 600)) * 100
    return X + np.outer(signal, rng.normal(size=600)) * 0.1, signal > 0


def with_an_outlier(X, y):
    column = np.random.RandomState(2).randn(len(y), 1)
    column[0] = 99999
    return sparse.hstack([X, column]), y


def objective(model, X, y):
    return hinge((2 * y - 1) * model.decision_function(X)).mean() + 5e-5 * np.sum(model.coef_**2)


def streamed(model, X, y, sizes):
    stops = np.cumsum(np.resize(sizes, len(y)))
    for batch in np.split(np.arange(len(y)), stops[stops < len(y)]):
        model.partial_fit(X[batch], y[batch], classes=np.unique(y))
    return model


def test_the_optimum_of_a_thousand_columns_with_one_common_factor():
    """The weights 10 on column 0 and −10 spread over the rest cost 0.005, and noise a bit more."""
    X, y = common_factors(1200, 1100)
    model = SGDHinge(random_state=0).fit(X, y)
    assert model.loss_curve_[-1] == pytest.approx(objective(model, X, y))
    assert objective(model, X, y) == pytest.approx(0.0067, rel=0.03)


def test_the_optimum_of_a_faint_signal_beside_twenty_factors():
    X, y = hidden_among_factors()
    model = SGDHinge(random_state=0).fit(X, y)
    assert objective(model, X, y) == pytest.approx(0.01377, rel=model.tol)  # As SoftMarginSVC's.
    assert model.score(X, y) > 0.995


@pytest.mark.parametrize(
    "make",
    [lambda: pair(500, others=200), lambda: pair(1000, size=1e8)],
    ids=["behind many larger columns", "timestamps"],
)
def test_a_fit_finds_a_signal_that_plain_epochs_may_not(make):
    """The weights (−3, 1) give each row a margin of 1, and cost 10 alpha / 2."""
    X, y = make()
    model = SGDHinge(random_state=0).fit(X, y)
    assert objective(model, X, y) < (1 + model.tol) * 5e-4


@pytest.mark.parametrize(
    "make",
    [
        lambda: common_factors(500, 2500, n_factors=20),
        lambda: common_factors(600, 1100, n_factors=3, unscaled=True),
        lambda: pair(3200, others=200),
        lambda: sparse_pairs(2000),
        lambda: with_an_outlier(*sparse_pairs(2000)),
    ],
    ids=["many factors", "unscaled", "one pair among many", "sparse", "an outlier"],
)
def test_plain_epochs_find_the_signal(make):
    X, y = make()
    model = SGDHinge(random_state=0, max_iter=8, tol=None).fit(X, y)
    assert model.loss_curve_[-1] == pytest.approx(objective(model, X, y), rel=1e-4)
    assert model.loss_curve_[-1] < 0.05


@pytest.mark.parametrize(
    ("make", "sizes"),
    [
        (lambda: pair(400), [1]),
        (lambda: pair(1000), [8]),
        (lambda: pair(3000, n_classes=3), [3, 200, 1, 8]),
        (lambda: pair(1500, others=100), [8]),
        (lambda: common_factors(1500, 100, n_factors=10), [8]),
        (lambda: common_factors(1200, 3000), [10]),
        (lambda: sparse_pairs(4000), [20]),
    ],
    ids=["1", "8", "mixed", "one pair among many", "factors", "wide", "sparse"],
)
def test_one_pass_in_small_batches_finds_the_signal(make, sizes):
    X, y = make()
    assert streamed(SGDHinge(random_state=0), X, y, sizes).score(X, y) > 0.99


def test_small_batches_keep_what_a_fit_found():
    X, y = common_factors(1000, 100, n_factors=10)
    model = SGDHinge(random_state=0).fit(X, y)
    fitted = objective(model, X, y)
    assert objective(streamed(model, X, y, [8]), X, y) < 1.05 * fitted


def test_a_stream_goes_on_from_a_pickle_and_any_container_as_it_would_have():
    X, y = sparse_pairs(600, n_pairs=8)
    model, twin = SGDHinge(random_state=0), SGDHinge(random_state=0)
    for batch in np.arange(600).reshape(-1, 12):
        model.partial_fit(X[batch], y[batch], classes=[0, 1])
        assert model.loss_curve_[-1] == pytest.approx(objective(model, X[batch], y[batch]))
        stored = pickle.dumps(twin.partial_fit(X[batch[::-1]].toarray(), y[batch[::-1]], [0, 1]))
        twin = pickle.loads(stored)
        assert stored.count(b"skl_svm") == 1
    assert_array_equal(twin.coef_, model.coef_)
