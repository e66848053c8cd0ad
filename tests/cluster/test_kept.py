import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

from skl_svm.gram import ComputedGram
from skl_svm.kernels import Gaussian

RANDOM = np.random.default_rng(0)
OWN, SENT, BETA = RANDOM.normal(size=(30, 3)), RANDOM.normal(size=(8, 3)), RANDOM.normal(size=8)
K, NUMBERS = rbf_kernel(SENT, OWN, gamma=0.25), np.arange(100, 108)


def kept_on(columns, n_bytes=1e6):
    return KeptRows(ComputedGram(Gaussian(2), OWN).subset(columns), columns, len(OWN), n_bytes)


def test_rows_are_completed_from_a_subset_and_cut_down_from_a_superset():
    whole, odd, few = np.arange(30), np.arange(1, 30, 2), np.array([7, 3, 20])
    inner, outer, last = kept_on(odd), kept_on(whole), kept_on(few)
    inner.add(NUMBERS[:4], SENT[:4], [], 1e6)
    outer.add(NUMBERS[2:7], SENT[2:7], [inner], 1e6)
    last.add(NUMBERS, SENT, [outer], 1e6)
    part, left = outer.product(NUMBERS, BETA, whole)
    assert_allclose(part, BETA[2:7] @ K[2:7])
    assert_array_equal(left, [0, 1, 7])
    assert_allclose(last.product(NUMBERS, BETA, few[::-1])[0], BETA @ K[:, few[::-1]])


def test_it_stays_within_its_own_bytes_and_those_that_the_worker_has_left():
    row_bytes = 30 * 8
    kept = kept_on(np.arange(30), 5 * row_bytes)
    kept.add(NUMBERS, SENT, [], 2.5 * row_bytes)
    assert kept.n_bytes == 2 * row_bytes
    kept.add(NUMBERS, SENT, [], 1e6)
    assert kept.n_bytes == 5 * row_bytes
    assert_allclose(kept.product(NUMBERS, BETA, np.arange(30))[0], BETA[:5] @ K[:5])
