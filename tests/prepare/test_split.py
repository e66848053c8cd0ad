"""A Gram, and the terms that it leaves out, make up the kernel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skl_svm.kernels import Bilinear, Gaussian, Linear
from skl_svm.prepare import prepare
from tests.seams import whole_kernel

RNG = np.random.default_rng(0)
X = RNG.normal(size=(900, 30)) * (RNG.random((900, 30)) < np.linspace(0.01, 1, 30) ** 3)

with_linear_terms = pytest.mark.parametrize(
    "kernel", [3 + 2 * Linear(), Gaussian(4) + 0.5 * Linear() + 7], ids=repr
)


@with_linear_terms
def test_the_offsets_move_only_the_intercept(kernel):
    rows, beta = X[:50] + 3, np.random.default_rng(1).normal(size=50)
    prepared, beta = prepare(kernel, rows), beta - beta.mean()
    assert_allclose(prepared.gram.times(beta) + prepared.offsets() @ beta, kernel(rows) @ beta)


@with_linear_terms
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_offsets_make_up_the_kernel(kernel, form):
    rows, twice = X[:50] + 3 * (np.arange(30) == 4), np.arange(50) // 2
    assert_allclose(whole_kernel(prepare(kernel, form(rows)).subset(twice)), kernel(rows[twice]))


@pytest.mark.parametrize("n_rows", [200, 900])
def test_a_shared_gram_knows_the_linear_term_that_it_centred(n_rows):
    rows, kernel = X[:n_rows] + 5, Gaussian(4) + Linear()
    kept, beta = np.arange(n_rows)[::-3], np.array([2.0, -0.5, -1.5])
    prepared = prepare(kernel, rows).shared(50, 2**30, np.arange(n_rows) % 7)[0].subset(kept)
    assert prepared.gram.in_float32().is_stored
    scores = prepared.gram.product(np.arange(3), beta) + prepared.offsets(np.arange(3)) @ beta
    assert_allclose(scores, kernel(rows[kept], rows[kept[:3]]) @ beta, atol=1e-9)


@pytest.mark.parametrize("kernel", [Gaussian(1) + 3 * Linear(), Bilinear([[2, 1], [1, 2]])])
def test_the_diagonal_for_new_rows_is_the_grams(kernel):
    rows = np.random.RandomState(0).randn(40, 2) + 3
    prepared = prepare(kernel, rows)
    expected = prepared.gram.square(np.arange(40)).diagonal()[:7]
    assert_allclose(prepared.space.diagonal(rows[:7]), expected)
