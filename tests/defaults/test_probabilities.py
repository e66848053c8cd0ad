"""Probabilities are as sure as they are right."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

from skl_svm import SoftMarginSVC


@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
def test_many_classes_are_as_sure_as_they_are_right(scheme):
    r, y = np.random.RandomState(0), np.arange(1500) % 60
    X = r.randn(1500, 40) + 0.5 * r.randn(60, 40)[y]
    model = SoftMarginSVC(probability=True, multiclass=scheme).fit(X[:900], y[:900])
    found = model.predict_proba(X[900:])
    accuracy = np.mean(found.argmax(axis=1) == y[900:])
    assert abs(found.max(axis=1).mean() - accuracy) < 0.06
    # No other power of them would have done much better on these new rows.
    powers = [found**T / (found**T).sum(axis=1, keepdims=True) for T in np.linspace(0.5, 2, 16)]
    assert log_loss(y[900:], found) < 1.02 * min(log_loss(y[900:], each) for each in powers)


@pytest.mark.parametrize("n_copies", [2, 5, 12])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_copies_of_a_row_teach_no_more_than_its_weight(n_copies, n_classes):
    g = np.random.default_rng(0)
    X, y = g.normal(size=(100, 10)), np.arange(100) % n_classes
    order = g.permutation(100 * n_copies)
    rows, labels = X.repeat(n_copies, axis=0)[order], y.repeat(n_copies)[order]
    copied = SoftMarginSVC(probability=True, tol=1e-7).fit(rows, labels)
    weighted = SoftMarginSVC(probability=True).fit(X, y, np.full(100, n_copies))
    noise = g.normal(size=(600, 10))
    if len(rows) <= 512:  # Beyond that, a sample of the rows decides how they are dealt.
        assert_allclose(copied.predict_proba(noise), weighted.predict_proba(noise), atol=1e-4)
    assert (
        log_loss(np.arange(600) % n_classes, copied.predict_proba(noise)) < np.log(n_classes) + 0.1
    )


def test_rows_that_a_narrow_kernel_sees_alike_are_still_held_out():
    g = np.random.default_rng(0)
    X, y = g.normal(size=(200, 10)), g.integers(0, 2, 200)
    model = SoftMarginSVC(C=10, sigma=0.01, probability=True).fit(X, y)
    assert model.score(X, y) == 1
    assert model.predict_proba(X).max() < 0.7
