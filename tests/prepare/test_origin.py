"""Fit and prediction measure from one origin."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skl_svm import SoftMarginSVC
from skl_svm.kernels import Bilinear, Gaussian, Linear


def timestamps(n_rows=1000):
    r = np.random.RandomState(1)
    X = np.c_[r.randn(n_rows), 1.7e9 + r.randint(86400, size=n_rows)]
    return X, X[:, 0] + r.randn(n_rows) > 0


def test_timestamps_give_the_scores_of_the_same_fit_without_their_offset():
    X, y = timestamps()
    model, near = (SoftMarginSVC(kernel=Gaussian(1) + Linear()) for _ in range(2))
    expected = near.fit(X - [0, 1.7e9], y).decision_function(X - [0, 1.7e9])
    for each in (model.fit(X, y), pickle.loads(pickle.dumps(model))):
        assert_allclose(each.decision_function(X), expected, atol=1e-2)
        assert each.score(X, y) == pytest.approx(0.989, abs=0.002)


@pytest.mark.parametrize("multiclass", ["ovo", "ovr", "hierarchical", "joint"])
@pytest.mark.parametrize(
    "kernel", [Gaussian(10) + Linear(), 3 * Linear(), Bilinear([[2, 1], [1, 2]])], ids=repr
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_offset_moves_no_score(multiclass, kernel, form):
    r = np.random.RandomState(0)
    X = r.randint(-40, 40, size=(60, 2)) / 8
    y, far = np.digitize(X.sum(axis=1) + r.randn(60), [-2, 2]), form(X + np.array([0, 2.0**40]))
    model = SoftMarginSVC(100, kernel=kernel, multiclass=multiclass)
    expected = model.fit(X, y).decision_function(X)
    restored = pickle.loads(pickle.dumps(model.fit(far, y)))
    assert_allclose(restored.decision_function(far), expected, atol=1e-6)
    assert_allclose(model.decision_function(far), expected, atol=1e-6)
