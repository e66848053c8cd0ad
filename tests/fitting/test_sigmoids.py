"""Platt's fit, the coupling and the folds, each against its definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit

from skl_svm.fitting.calibration import NEVER, dealt
from skl_svm.fitting.platt import HeldOut, fit_sigmoids
from skl_svm.kernels import Gaussian, Linear
from skl_svm.model.schemes import coupled
from tests.seams import gram_of


def sigmoid_of(scores, is_positive):
    n = len(scores)
    return fit_sigmoids(
        HeldOut(np.zeros(n, int), np.array(scores), np.array(is_positive), np.ones(n))
    )[0]


def platt_loss(point, scores, is_positive, counts):
    high, low = 1 - 1 / (counts[is_positive].sum() + 2), 1 / (counts[~is_positive].sum() + 2)
    z, t = point[0] * scores + point[1], np.where(is_positive, high, low)
    return counts @ (t * np.logaddexp(0, -z) + (1 - t) * np.logaddexp(0, z))


def test_each_machine_gets_the_least_point_of_its_own_loss():
    r = np.random.RandomState(0)
    machines, counts = r.randint(12, size=900), r.exponential(size=900)
    is_positive = r.rand(900) < np.linspace(0.1, 0.9, 12)[machines]
    scores = r.standard_t(2, 900) + np.linspace(-3, 30, 12)[machines] * is_positive
    found = fit_sigmoids(HeldOut(machines, scores, is_positive, counts))
    for m, point in enumerate(found):
        own = tuple(each[machines == m] for each in (scores, is_positive, counts))
        best = minimize(platt_loss, [0, 0], own, bounds=[(0, None), (None, None)], tol=1e-14)
        assert_allclose(point, best.x, atol=1e-4)
    assert found[0, 0] == 0


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-9, 1), (1e12, 0)])
def test_two_scores_meet_their_targets_in_any_unit(unit, offset):
    scores = offset + unit * np.array([-1.0, -1, -1, 2])
    a, c = sigmoid_of(scores, [False, False, False, True])
    assert_allclose(expit(a * scores + c), [1 / 5, 1 / 5, 1 / 5, 2 / 3], rtol=1e-6)


@pytest.mark.parametrize("scores", [[1.0, 1, -1], [0.0, 0, 0], [0.1, 0.1, 0.1 + 1e-16]])
def test_scores_that_tell_nothing_give_the_mean_target(scores):
    a, c = sigmoid_of(scores, [False, False, True])
    assert a == 0
    assert_allclose(expit(c), (1 / 4 + 1 / 4 + 2 / 3) / 3)


def test_pairs_that_agree_give_back_their_probabilities():
    p = np.random.RandomState(0).dirichlet(np.ones(6), size=20)
    earlier, later = np.triu_indices(6, 1)
    assert_allclose(coupled((p[:, later] / (p[:, earlier] + p[:, later])).T, 6), p, atol=1e-13)


def test_pairs_that_disagree_give_the_least_squares_on_the_simplex():
    wins, (earlier, later) = np.random.RandomState(0).rand(10), np.triu_indices(5, 1)
    best = minimize(
        lambda p: ((wins * p[earlier] - (1 - wins) * p[later]) ** 2).sum(),
        np.full(5, 0.2),
        constraints={"type": "eq", "fun": lambda p: p.sum() - 1},
        tol=1e-14,
    )
    assert_allclose(coupled(wins[:, np.newaxis], 5)[0], best.x, atol=1e-6)


def test_certain_pairs_leave_every_class_some_probability():
    wins = np.random.RandomState(0).randint(2, size=(6, 300)).astype(float)
    assert coupled(wins, 4).min() > 1e-8


@pytest.mark.parametrize("kernel", [Gaussian(1), Linear()])
def test_folds_are_stratified_and_keep_copies_together(kernel):
    X = np.random.RandomState(0).randn(33, 3)
    rows = np.r_[0:33, 0, 0, 1, [30] * 9, 32]
    codes = np.repeat([0, 1, 2, 3], [20, 10, 2, 1])[rows]
    folds = dealt(gram_of(kernel, X[rows]), codes, np.ones(len(rows)))[0]
    assert_array_equal(np.bincount(folds[:20]), [4] * 5)
    assert_array_equal(np.bincount(folds[20:30]), [2] * 5)
    assert_array_equal(folds[33:36], folds[[0, 0, 1]])
    assert_array_equal(folds[rows == 30], folds[30])
    assert NEVER != folds[30] != folds[31] != NEVER
    assert_array_equal(folds[rows == 32], NEVER)
