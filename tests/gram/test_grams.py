"""Every kind of Gram, against the kernel's matrix from NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from skl_svm._runtime.threads import team
from skl_svm.gram import gram_of, precomputed, shared, stored
from skl_svm.gram.cached import CachedGram, RowCache
from skl_svm.kernels import Gaussian, Linear, Polynomial, exp

RNG = np.random.default_rng(0)
X = RNG.normal(size=(900, 30)) * (RNG.random((900, 30)) < np.linspace(0.01, 1, 30) ** 3)
KERNEL = Gaussian(4) + exp(Linear() / 50) * Polynomial(2, 0.1)
K = np.exp(-cdist(X, X, "sqeuclidean") / 16) + np.exp(X @ X.T / 50) * (0.1 * X @ X.T + 1) ** 2


def with_evictions(gram):
    cache = CachedGram(gram, RowCache(gram, 150 * len(gram) * gram.dtype.itemsize))
    for first in (0, 0, 100, 100, 200, 200):
        cache.retain(np.arange(first, first + 120))
    return cache


GRAMS = {
    "dense": lambda: gram_of(KERNEL, X),
    "sparse": lambda: gram_of(KERNEL, sparse.csr_array(X)),
    "rough": lambda: gram_of(KERNEL, X).rough(),
    "rough sparse": lambda: gram_of(KERNEL, sparse.csr_array(X)).rough(),
    "precomputed": lambda: precomputed(K),
    "stored": lambda: stored(gram_of(KERNEL, X)),
    "shared": lambda: shared(gram_of(KERNEL, X), 50, 2**30, np.arange(900) % 7)[0].rough(),
    "cached": lambda: with_evictions(gram_of(KERNEL, X).rough()),
    "cached sparse": lambda: with_evictions(gram_of(KERNEL, sparse.csr_array(X)).rough()),
}


@pytest.mark.parametrize("name", GRAMS)
@pytest.mark.parametrize("is_subset", [False, True])
def test_entries_and_products_are_within_their_stated_rounding(name, is_subset):
    gram, expected = GRAMS[name](), K
    assert (gram.dtype == np.float32) == (name.split()[0] in ("rough", "shared", "cached"))
    if is_subset:
        kept = RNG.permutation(900)[:700]
        gram, expected = gram.subset(kept), K[np.ix_(kept, kept)]
    rows, columns = RNG.permutation(len(gram))[:600], RNG.permutation(len(gram))[:301]
    bound = np.outer(gram.scales.noise, gram.scales.sizes)
    bound = (bound + bound.T) * (4 if name == "precomputed" else 1) / 2

    assert np.all(abs(gram.block(rows) - expected[rows]) <= bound[rows])
    assert np.all(abs(gram.square(rows) - expected[rows][:, rows]) <= bound[rows][:, rows])
    written = np.empty((len(rows), len(gram)), gram.dtype)
    gram.write_rows(rows[::-1].copy(), written, np.arange(len(rows))[::-1].copy())
    assert np.all(abs(written - expected[rows]) <= bound[rows])
    for shape in [(301,), (301, 3)]:
        beta = RNG.normal(size=shape)
        for chosen in (None, rows, rows[:50]):
            error = gram.product(columns, beta, chosen) - (expected[:, columns] @ beta)[chosen]
            assert np.all(abs(error) <= (bound[:, columns] @ abs(beta))[chosen])


@pytest.mark.parametrize("kernel", [3 + 2 * Linear(), Gaussian(4) + 0.5 * Linear() + 7])
def test_dropped_terms_move_only_the_intercept(kernel):
    rows, everyone = X[:50] + 3, np.arange(50)
    gram, beta = gram_of(kernel, rows), RNG.normal(size=50)
    beta -= beta.mean()
    assert_allclose(gram.times(beta) + gram.intercept_shift(everyone, beta), kernel(rows) @ beta)


def test_compiled_exp_is_right_from_underflow_to_overflow():
    rows = np.linspace(0, 17, 300)[:, np.newaxis]
    expected = np.exp(rows @ rows.T)
    assert_allclose(gram_of(exp(Linear()), rows).block(np.arange(300)), expected, rtol=1e-12)
    narrow = gram_of(Gaussian(0.4), rows).block(np.arange(300))
    assert_allclose(narrow, np.exp(-((rows - rows.T) ** 2) / 0.16), rtol=1e-11, atol=1e-17)


def test_float32_is_not_offered_where_it_would_be_wrong():
    outlier = X.copy()
    outlier[0] = 1e4
    for kernel, rows in [
        (Gaussian(4), outlier),
        (Polynomial(7, 1e6), X),
        (Gaussian(1e30), 1e30 * X),
    ]:
        assert gram_of(kernel, rows).rough().dtype == np.float64


def test_products_do_not_depend_on_the_number_of_threads():
    gram, beta, results = gram_of(KERNEL, np.tile(X, (3, 1))).rough(), RNG.normal(size=2700), []
    for n_threads in (1, 3):
        with threadpool_limits(n_threads), team():
            results.append(gram.times(beta))
    assert_array_equal(*results)


@pytest.mark.parametrize("n_rows", [200, 900])
def test_a_shared_gram_knows_the_linear_term_that_it_centred(n_rows):
    rows, kernel = X[:n_rows] + 5, Gaussian(4) + Linear()
    kept, beta = np.arange(n_rows)[::-3], np.array([2.0, -0.5, -1.5])
    gram = shared(gram_of(kernel, rows), 50, 2**30, np.arange(n_rows) % 7)[0].subset(kept)
    scores = gram.product(np.arange(3), beta) + gram.intercept_shift(np.arange(3), beta)
    assert_allclose(scores, kernel(rows[kept], rows[kept[:3]]) @ beta, atol=1e-9)
