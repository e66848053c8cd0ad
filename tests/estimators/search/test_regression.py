"""SVRCV, against GridSearchCV on plain fits."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.datasets import make_friedman1
from sklearn.model_selection import GridSearchCV

from skl_svm import SVR, SVRCV
from skl_svm.kernels import Gaussian, Linear

X, Y = make_friedman1(450, 5, noise=1, random_state=0)
GRID = {"C": [30.0, 1.0, 5.0], "epsilon": [0.0, 50.0, 1.0]}


def fold_scores(search):
    return np.array([search.cv_results_[f"split{i}_test_score"] for i in range(search.n_splits_)])


def worst_error(model, X, y, sample_weight):
    assert type(model) in (SVR, svm.SVR)
    return -np.abs(model.predict(X) - y).max() - model.epsilon


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error", worst_error])
def test_the_results_are_those_of_a_grid_search_on_libsvm(scoring):
    weights, options = 1 + np.arange(450) % 2, {"cv": 3, "scoring": scoring}
    ours = SVRCV(GRID["C"], epsilons=GRID["epsilon"], sigmas=[0.5, 1], tol=1e-6, **options)
    peer = GridSearchCV(svm.SVR(tol=1e-6), GRID | {"gamma": [4, 1]}, **options)
    for search in (ours, peer):
        search.fit(X, Y, sample_weight=weights)
    assert_allclose(fold_scores(ours), fold_scores(peer), atol=1e-3)
    assert ours.best_index_ == peer.best_index_
    assert ours.best_params_ == {"C": ours.C_, "epsilon": ours.epsilon_, "sigma": ours.sigma_}
    refit = SVR(**ours.best_params_, tol=1e-6).fit(X, Y, weights)
    assert_array_equal(pickle.loads(pickle.dumps(ours)).predict(X), refit.predict(X))


@pytest.mark.parametrize(
    ("kernel", "grid", "rows"),
    [
        ("linear", {}, X + 100),
        ("poly", {"degree": [2]}, X),
        (Gaussian() + Linear(), {"kernel__gaussian__sigma": [0.5, 1.0]}, X + 100),
        ("precomputed", {}, Gaussian()(X)),
    ],
)
def test_kernels(kernel, grid, rows):
    options = {"kernel": kernel, "tol": 1e-6, "gamma": None}
    ours = SVRCV(GRID["C"], epsilons=GRID["epsilon"], kernel_grid=grid, cv=2, **options)
    peer = GridSearchCV(SVR(**options), GRID | grid, cv=2)
    assert_allclose(fold_scores(ours.fit(rows, Y)), fold_scores(peer.fit(rows, Y)), atol=1e-4)
    assert ours.cv_results_["params"] == peer.cv_results_["params"]


def test_the_default_grid_follows_the_spread_of_y():
    rows, y = X[:60], Y[:60]
    plain, scaled = (SVRCV(cv=2).fit(rows, each) for each in (y, 1e6 * y + 1e9))
    assert plain.score(X, Y) > 0.7
    assert_allclose([scaled.C_, scaled.epsilon_], [1e6 * plain.C_, 1e6 * plain.epsilon_])
    assert_allclose(scaled.predict(X), 1e6 * plain.predict(X) + 1e9)


def test_a_tie_goes_to_the_wider_tube():
    model = SVRCV([2, 1], epsilons=[0.1, 3, 1], sigmas=[1], scoring=lambda *_: 0, cv=2)
    assert model.fit(X[:20], Y[:20]).best_params_ == {"C": 1, "epsilon": 3, "sigma": 1}


@pytest.mark.parametrize("epsilons", [0.1, [], [-1]])
def test_bad_epsilons_are_named(epsilons):
    with pytest.raises(ValueError, match="epsilons"):
        SVRCV(epsilons=epsilons).fit(X, Y)
