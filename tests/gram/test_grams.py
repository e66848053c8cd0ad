"""Every kind of Gram, against the kernel's matrix from NumPy."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from skl_svm._runtime.threads import team
from skl_svm.gram import cached, shared
from skl_svm.kernels import Gaussian, Linear, Polynomial, exp
from skl_svm.tiling import Features
from tests.seams import gram_of

RNG = np.random.default_rng(0)
X = RNG.normal(size=(900, 30)) * (RNG.random((900, 30)) < np.linspace(0.01, 1, 30) ** 3)
KERNEL = Gaussian(4) + exp(Linear() / 50) * Polynomial(2, 0.1)
# The reference is rounded once, since its own error would be as large as the one under test.
_P = X.astype(np.longdouble) @ X.T
_D = _P.diagonal() + _P.diagonal()[:, np.newaxis] - 2 * _P
K = (np.exp(-_D / 16) + np.exp(_P / 50) * (_P / 10 + 1) ** 2).astype(np.float64)


def with_room_for(n_rows, gram):
    return cached(gram, n_rows * len(gram) * gram.dtype.itemsize, few_rows=0)


def with_evictions(gram):
    cache = with_room_for(150, gram)
    for first in (0, 0, 100, 100, 200, 200):
        cache.retain(np.arange(first, first + 120))
    assert cache.shrink_to(np.inf) == 150 * len(gram) * gram.dtype.itemsize
    return cache


GRAMS = {
    "dense": lambda: gram_of(KERNEL, X),
    "sparse": lambda: gram_of(KERNEL, sparse.csr_array(X)),
    "float32": lambda: gram_of(KERNEL, X).in_float32(),
    "float32 sparse": lambda: gram_of(KERNEL, sparse.csr_array(X)).in_float32(),
    "precomputed": lambda: gram_of("precomputed", K),
    "stored": lambda: gram_of(KERNEL, X).stored(),
    "shared": lambda: shared(gram_of(KERNEL, X), 50, 2**30, np.arange(900) % 7)[0].in_float32(),
    "cached": lambda: with_evictions(gram_of(KERNEL, X).in_float32()),
    "cached sparse": lambda: with_evictions(gram_of(KERNEL, sparse.csr_array(X)).in_float32()),
}


@pytest.mark.parametrize("name", GRAMS)
@pytest.mark.parametrize("is_subset", [False, True])
def test_entries_and_products_are_within_their_stated_rounding(name, is_subset):
    gram, expected = GRAMS[name](), K
    assert (gram.dtype == np.float32) == (name.split()[0] in ("float32", "shared", "cached"))
    if is_subset:
        kept = RNG.permutation(900)[:700]
        gram, expected = gram.subset(kept), K[np.ix_(kept, kept)]
    rows, columns = RNG.permutation(len(gram))[:600], RNG.permutation(len(gram))[:301]
    bound = np.outer(gram.scales.noise, gram.scales.sizes)
    bound = (bound + bound.T) * (4 if name == "precomputed" else 1) / 2

    assert np.all(abs(gram.block(rows) - expected[rows]) <= bound[rows])
    assert np.all(abs(gram.square(rows) - expected[rows][:, rows]) <= bound[rows][:, rows])
    written = np.empty((len(rows), len(gram)), gram.dtype)
    gram.write(rows[::-1].copy(), None, written, np.arange(len(rows))[::-1].copy())
    assert np.all(abs(written - expected[rows]) <= bound[rows])
    for shape in [(301,), (301, 3)]:
        beta = RNG.normal(size=shape)
        for chosen in (None, rows, rows[:50]):
            error = gram.product(columns, beta, chosen) - (expected[:, columns] @ beta)[chosen]
            assert np.all(abs(error) <= (bound[:, columns] @ abs(beta))[chosen])
    beta = RNG.normal(size=301)
    assert_array_equal(gram.start_product(columns, beta, rows)(), gram.product(columns, beta, rows))


WIDE = RNG.normal(size=(2000, 100)) / 10


def gaussian(X, Z):
    return np.exp(-cdist(X, Z, "sqeuclidean"))


def test_float32_is_not_offered_where_it_would_be_wrong():
    outlier = X.copy()
    outlier[0] = 1e4
    for kernel, rows in [
        (Gaussian(4), outlier),
        (Polynomial(7, 1e6), X),
        (Gaussian(1e30), 1e30 * X),
    ]:
        assert gram_of(kernel, rows).in_float32().dtype == np.float64


@pytest.mark.parametrize("shape", [(100, 30_000), (30_000, 100)])
def test_features_in_blocks_give_their_products_in_little_memory(shape):
    Z, beta, w = RNG.normal(size=shape), RNG.normal(size=(shape[0], 9)), RNG.normal(size=shape[1])
    rows, features = RNG.permutation(shape[0])[::-2], Features(Z, None)
    with team(size=3):
        tracemalloc.start()
        combination = features.combination(beta)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert_allclose(features.times(w), Z @ w, atol=1e-10)
        assert_array_equal(features[rows].dense, Z[rows])
    assert_allclose(combination, Z.T @ beta, atol=1e-10)
    assert peak < 1.5 * combination.nbytes + 2**18
