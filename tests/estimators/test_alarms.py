"""OneClassSVMCV keeps its rate on new rows, and ranks what is novel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from skl_svm import OneClassSVMCV

CENTRES = 6 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])


def clusters(n_rows, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, 2)) + CENTRES[np.arange(n_rows) % 4]


def area(model, normal, novel):
    scores = model.score_samples(np.vstack([novel, normal]))
    return roc_auc_score(np.arange(len(scores)) >= len(novel), scores)


@parametrize_with_checks([OneClassSVMCV()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("rate", [0.02, 0.05, 0.2])
def test_new_normal_rows_are_flagged_at_the_rate(rate):
    model = OneClassSVMCV(false_alarm=rate).fit(clusters(2000))
    assert np.mean(model.predict(clusters(10_000, 1)) < 0) == pytest.approx(rate, rel=0.25)
    assert model.estimator_.certificate_.converged


def test_it_sees_the_gap_between_clusters():
    X, novel = clusters(400), np.random.default_rng(2).normal(size=(50, 2)) + np.array([0, 6])
    assert area(OneClassSVMCV().fit(X), clusters(400, 1), novel) > 0.99


def test_far_rows_rank_by_their_distance():
    model, reaches = OneClassSVMCV().fit(clusters(200)), np.geomspace(10, 1e12, 200)
    scores = model.score_samples(np.outer(reaches, [1, 1]))
    assert_allclose(np.diff(scores), -2 * np.diff(reaches) / model.sigma_, rtol=1e-6)


def test_stray_anomalies_in_the_training_rows_are_still_flagged():
    strays = np.random.default_rng(1).uniform(15, 60, (8, 2))
    assert np.all(OneClassSVMCV().fit(np.vstack([clusters(500), strays])).predict(strays) == -1)


def test_known_anomalies_choose_the_width():
    """A narrow kernel takes the fringe of a cloud for normal, and here it is not."""
    X, normal, novel = np.random.default_rng(0).normal(size=(3, 600, 2))
    novel *= 2.2 / np.linalg.norm(novel, axis=1, keepdims=True)
    flags = np.arange(640) >= 600
    plain, guided = OneClassSVMCV().fit(X), OneClassSVMCV().fit(np.r_[X, novel[:40]], None, flags)
    assert guided.sigma_ > plain.sigma_
    assert area(guided, normal, novel[40:]) > area(plain, normal, novel[40:]) + 0.05


def test_units_sparse_rows_and_copies():
    X, new = clusters(300).round(), clusters(50, 1)
    expected = OneClassSVMCV().fit(X).decision_function(new)
    found = OneClassSVMCV().fit(sparse.csc_array(X * 1e-6)).decision_function(new * 1e-6)
    assert_allclose(found, expected, atol=0.01)
    with pytest.raises(ValueError, match="distinct"):
        OneClassSVMCV().fit(np.ones((30, 2)))


def test_repeated_rows_raise_no_more_alarms():
    model = OneClassSVMCV().fit(np.tile(clusters(400), (5, 1)))
    assert np.mean(model.predict(clusters(5000, 1)) < 0) == pytest.approx(0.05, abs=0.025)


@pytest.mark.parametrize("rate", [0, -0.1, 0.5, 5, "low", np.nan, 0.001])
def test_a_rate_that_cannot_be_kept_is_named(rate):
    with pytest.raises(ValueError, match="false_alarm"):
        OneClassSVMCV(false_alarm=rate).fit(clusters(100))


def test_labels_of_minus_one_are_not_taken_for_flags():
    with pytest.raises(ValueError, match="is_anomaly"):
        OneClassSVMCV().fit(clusters(100), is_anomaly=np.where(np.arange(100) < 5, -1, 1))
