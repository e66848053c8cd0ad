"""A user's kernel may be dear, measured, or defined on rows with gaps."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from skl_svm import KernelFeatures, SoftMarginSVC, SoftMarginSVCCV, certify
from skl_svm.kernels import Function, Gaussian, Normalized, check_mercer

N_ROWS = 400
RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(N_ROWS, 3))
Y = np.digitize(POINTS[:, 0] * POINTS[:, 1] + 0.2 * RNG.normal(size=N_ROWS), [-0.3, 0.3])
K = np.exp(-cdist(POINTS, POINTS, "sqeuclidean"))
NUMBERS = np.arange(N_ROWS, dtype=float)[:, np.newaxis]


@pytest.fixture
def lookup():
    """A callable that reads K by row number, and counts pairs outside small diagonal blocks."""

    class Lookup:
        asked, diagonal_blocks = Counter(), []

        def __call__(self, X, Z):
            i, j = (
                [int(row) for row in np.ravel((R.toarray() if sparse.issparse(R) else R).tolist())]
                for R in (X, Z)
            )
            if i == j and len(i) <= 32:
                self.diagonal_blocks.append(len(i) ** 2)
            else:
                self.asked.update(map(frozenset, product(i, j)))
            return K[np.ix_(i, j)]

    return Lookup()


ROWS = {
    "dense": NUMBERS,
    "sparse": sparse.csr_array(NUMBERS),
    "strings": [str(i) for i in range(N_ROWS)],
    "lists": [[str(i)] for i in range(N_ROWS)],
}


@pytest.mark.parametrize("X", ROWS.values(), ids=ROWS)
def test_a_fit_asks_for_each_pair_once(X, lookup):
    model = SoftMarginSVC(kernel=lookup, tol=1e-8).fit(X, Y)
    assert max(lookup.asked.values()) == 1
    assert sum(lookup.diagonal_blocks) <= 64 * N_ROWS
    expected = SoftMarginSVC(kernel="precomputed", tol=1e-8).fit(K, Y)
    assert_allclose(model.decision_function(X), expected.decision_function(K), atol=1e-6)


def test_the_folds_of_a_calibration_ask_for_each_pair_once(lookup):
    SoftMarginSVC(kernel=lookup, probability=True).fit(NUMBERS, Y)
    assert max(lookup.asked.values()) == 1


def user_scorer(model, X, y):
    return np.mean(model.predict(X) == y)


@pytest.mark.parametrize(("rows", "scoring"), [("dense", None), ("lists", user_scorer)])
def test_a_whole_search_asks_for_each_pair_once(rows, scoring, lookup):
    ours = SoftMarginSVCCV(kernel=lookup, cv=3, scoring=scoring).fit(ROWS[rows], Y)
    assert max(lookup.asked.values()) == 1
    expected = SoftMarginSVCCV(kernel="precomputed", cv=3).fit(K, Y)
    assert ours.best_score_ == pytest.approx(expected.best_score_, abs=0.003)


def test_a_search_over_the_rest_of_a_composite_asks_for_each_pair_once(lookup):
    kernel = Normalized(Function(lookup).on(0)) * Gaussian().on(slice(1, None))
    search = SoftMarginSVCCV(kernel=kernel, Cs=[1], kernel_grid={"kernel__sigma": [1, 3, 9]}, cv=2)
    search.fit(np.hstack([NUMBERS, POINTS]), Y)
    assert max(lookup.asked.values()) == 1
    assert sum(lookup.diagonal_blocks) <= 64 * N_ROWS


def test_kernels_and_columns_that_differ_share_no_values():
    def powers(p):
        return Function(lambda X, Z: (X @ Z.T) ** p)

    first = powers(1)
    kernel = first.on(0) * first.on(1) + powers(2).on(0)
    matrix = kernel(POINTS)
    expected = SoftMarginSVC(kernel="precomputed", tol=1e-8).fit(matrix, Y)
    scores = SoftMarginSVC(kernel=kernel, tol=1e-8).fit(POINTS, Y).decision_function(POINTS)
    assert_allclose(scores, expected.decision_function(matrix), atol=1e-5)


def test_rows_without_weight_are_never_asked_for(lookup):
    SoftMarginSVC(kernel=lookup).fit(NUMBERS, Y, sample_weight=np.arange(N_ROWS) % 2)
    assert {row % 2 for pair in lookup.asked for row in pair} == {1}


def test_a_small_cache_asks_again_and_is_right(lookup):
    model = SoftMarginSVC(kernel=lookup, cache_size=0.5).fit(NUMBERS, Y > 0)
    assert max(lookup.asked.values()) > 1
    assert certify(model, NUMBERS, Y > 0).converged


def measured(tilt):
    def kernel(X, Z):
        i, j = X[:, :1].astype(int), Z[:, 0].astype(int)
        return K[i, j] + (i == j) + tilt * (i > j) + RNG.normal(0, 1e-3, (len(X), len(Z)))

    return kernel


@pytest.mark.parametrize("n_rows", [100, N_ROWS])
def test_noise_is_not_asymmetry(n_rows):
    X, y, kernel = NUMBERS[:n_rows], Y[:n_rows] > 0, measured(tilt=0)
    exact = K[:n_rows, :n_rows] + np.eye(n_rows)
    expected = SoftMarginSVC(kernel="precomputed").fit(exact, y).decision_function(exact)
    assert_allclose(SoftMarginSVC(kernel=kernel).fit(X, y).decision_function(X), expected, atol=0.1)
    assert check_mercer(kernel, X).valid
    assert KernelFeatures(kernel, n_components=10, random_state=0).fit(X).n_components_ == 10


@pytest.mark.parametrize("cache_size", [0.5, 100])
def test_noise_does_not_hide_asymmetry(cache_size):
    assert not check_mercer(measured(tilt=0.3), NUMBERS).symmetric
    with pytest.raises(ValueError, match="not symmetric"):
        SoftMarginSVC(kernel=measured(tilt=0.3), cache_size=cache_size).fit(NUMBERS, Y)


def gaps_as_zeros(X, Z):
    return np.exp(-cdist(np.nan_to_num(X), np.nan_to_num(Z), "sqeuclidean"))


def test_gaps_are_the_kernels_business():
    X = np.where(RNG.random(POINTS.shape) < 0.1, np.nan, POINTS)
    expected = SoftMarginSVC(sigma=1, tol=1e-8).fit(np.nan_to_num(X), Y)
    model = SoftMarginSVC(kernel=gaps_as_zeros, tol=1e-8).fit(X, Y)
    assert_allclose(
        model.decision_function(X), expected.decision_function(np.nan_to_num(X)), atol=1e-6
    )
    assert certify(model, X, Y).converged
    assert model.set_params(warm_start=True).fit(X, Y).n_iter_.sum() < expected.n_iter_.sum() / 10
    assert SoftMarginSVCCV(kernel=gaps_as_zeros, Cs=[1], cv=2).fit(X, Y).best_score_ > 0.5
    assert np.isfinite(KernelFeatures(gaps_as_zeros, n_components=5).fit_transform(X)).all()
    with pytest.raises(ValueError, match="returned NaN"):
        SoftMarginSVC(kernel=lambda X, Z: X @ Z.T).fit(X, Y)
    with pytest.raises(ValueError, match="contains NaN"):
        SoftMarginSVC(kernel=Gaussian() + gaps_as_zeros).fit(X, Y)
