import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from skl_svm import losses

MARGINS = [-2, 0, 0.25, 1, 3]


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (losses.hinge, [3, 1, 0.75, 0, 0]),
        (losses.zero_one, [1, 1, 0, 0, 0]),
        (losses.perceptron, [2, 0, 0, 0, 0]),
        (losses.logistic, np.log(1 + np.exp(-np.array(MARGINS)))),
    ],
)
def test_values_worked_by_hand(loss, expected):
    assert_allclose(loss(MARGINS), expected)


@pytest.mark.parametrize("loss", [losses.hinge, losses.zero_one, losses.perceptron])
def test_a_missing_margin_is_not_mistaken_for_a_good_one(loss):
    assert np.isnan(loss(np.nan))


def test_logistic_does_not_overflow():
    assert_array_equal(losses.logistic([-1e4, 1e4]), [1e4, 0])


def test_hinge_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    y, scores = rng.choice([-1, 1], 50), rng.normal(size=50)
    assert losses.hinge(y * scores).mean() == pytest.approx(metrics.hinge_loss(y, scores))


def test_multiclass_hinge_worked_by_hand():
    assert losses.multiclass_hinge([17, 4, 15, 6, 8], 0, delta=10) == 9


def test_multiclass_hinge_sums_the_hinges_against_each_rival():
    rng = np.random.default_rng(0)
    scores, labels = rng.normal(size=(30, 4)), rng.integers(4, size=30)
    expected = [
        losses.hinge(z[y] - np.delete(z, y)).sum() for z, y in zip(scores, labels, strict=True)
    ]
    assert_allclose(losses.multiclass_hinge(scores, labels), expected)


@pytest.mark.parametrize(
    ("labels", "delta", "cause"),
    [([0, 1], 1, "shape"), ([-1], 1, "0 to 2"), ([0.5], 1, "integers"), ([0], -1, "delta")],
)
def test_multiclass_hinge_names_what_is_wrong(labels, delta, cause):
    with pytest.raises(ValueError, match=cause):
        losses.multiclass_hinge([[1, 2, 3]], labels, delta)
