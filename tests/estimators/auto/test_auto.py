"""AutoSVC and AutoSVR choose well, honestly, and within their limits."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.datasets import load_iris
from sklearn.metrics import balanced_accuracy_score, get_scorer, log_loss, r2_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

from skl_svm import SVRCV, AutoSVC, AutoSVR, certify


def noisy_columns(n_rows, seed=0):
    """Only the first two of twelve columns matter."""
    X = np.random.default_rng(seed).normal(size=(n_rows, 12))
    return X, np.sin(2 * X[:, 0]) + X[:, 0] * X[:, 1]


def drawn_labels(logits, seed=0):
    return np.random.default_rng(seed).random(len(logits)) < expit(logits)


@parametrize_with_checks([AutoSVC(cv=2), AutoSVR(cv=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_metric_finds_the_columns_that_matter():
    (X, y), (X_new, y_new) = noisy_columns(400), noisy_columns(2000, 1)
    model = AutoSVR().fit(X, y)
    assert model.score(X_new, y_new) > 0.97 > 0.9 > SVRCV(cv=3).fit(X, y).score(X_new, y_new)
    assert model.feature_importances_[:2].sum() > 0.98
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_probabilities_near_the_true_ones_from_certified_parts():
    (X, f), (X_new, f_new) = noisy_columns(900), noisy_columns(4000, 1)
    y, y_new = drawn_labels(3 * f, 2), drawn_labels(3 * f_new, 3)
    model = AutoSVC().fit(X, y)
    found = model.predict_proba(X_new)
    assert log_loss(y_new, found) < 1.12 * log_loss(y_new, expit(3 * f_new))
    Z, Z_new = model.encoder_.transform(X), model.encoder_.transform(X_new)
    assert all(certify(part, Z, y).converged for part in model.estimators_)
    by_parts = [part.predict_proba(Z_new) for part in model.estimators_]
    assert_allclose(found, np.average(by_parts, 0, model.weights_))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X_new), found)


def test_no_held_out_score_has_seen_its_labels():
    """A metric that had seen them would pick the columns that match pure noise by chance."""
    rng = np.random.default_rng(0)
    model = AutoSVR(scoring="r2").fit(rng.normal(size=(150, 100)), rng.normal(size=150))
    assert model.best_score_ < 0.1


def test_groups_stay_on_one_side():
    rng, groups = np.random.default_rng(0), np.arange(300) // 5
    X, y = rng.normal(size=(60, 3))[groups], rng.normal(size=60)[groups]
    assert AutoSVR(scoring="r2").fit(X, y, groups).best_score_ < 0.3
    assert AutoSVR(scoring="r2").fit(X, y).best_score_ > 0.9


def test_a_scorer_gets_the_rows_of_each_time_split():
    X, asked = np.arange(60.0)[:, np.newaxis], set()

    def scoring(model, X, y):
        asked.add((X.min(), X.max()))
        return r2_score(y, model.predict(X))

    AutoSVR(scoring=scoring, cv=TimeSeriesSplit(2)).fit(X, np.sin(X[:, 0]))
    assert asked == {(20, 39), (40, 59)}
    with pytest.raises(ValueError, match="very X"):
        AutoSVR(scoring=lambda model, X, y: model.predict(X[::-1])[0]).fit(X, X[:, 0])


def test_a_score_of_labels_finds_the_rare_class():
    (X, _), (X_new, _) = noisy_columns(800), noisy_columns(4000, 1)
    y, y_new = drawn_labels(1.5 * X[:, 0] - 4, 2), drawn_labels(1.5 * X_new[:, 0] - 4, 3)
    model = AutoSVC(scoring="balanced_accuracy").fit(X, y)
    assert balanced_accuracy_score(y_new, model.predict(X_new)) > 0.7
    assert model.predict_proba(X_new)[:, 1].mean() == pytest.approx(y_new.mean(), abs=0.02)


def test_a_y_that_multiplies_is_fitted_by_its_logarithm_without_bias():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 3, (900, 2))
    model = AutoSVR().fit(X, np.exp(X.sum(axis=1) + 0.5 * rng.normal(size=900)))
    assert np.mean(model.predict(X) / np.exp(X.sum(axis=1) + 0.125)) == pytest.approx(1, abs=0.1)


def test_the_units_of_y_do_not_matter():
    X, y = noisy_columns(100)
    assert_allclose(AutoSVR().fit(X, y * 2**30).predict(X) / 2**30, AutoSVR().fit(X, y).predict(X))


def test_classes_of_one_row():
    X, y = load_iris(return_X_y=True)
    y[[0, 70]] = 3, 4
    model = AutoSVC().fit(X, y)
    assert model.predict_proba(X).shape == (150, 5)
    assert model.score(X, y) > 0.93


def test_a_constant_y():
    assert_allclose(AutoSVR().fit(np.eye(9), np.full(9, 7)).predict(np.eye(9)), 7)


def test_a_sample_of_many_rows_has_every_class():
    X, f = noisy_columns(400)
    y = np.where(np.arange(400) == 5, 2, f > 0)
    model = AutoSVC(max_rows=50).fit(X, y)
    assert model.n_samples_fit_ in (50, 51)
    assert model.predict_proba(X).shape == (400, 3)


@pytest.mark.parametrize("ticks", [1, 300, 1500])
def test_it_stops_by_the_clock_with_a_certified_model(ticks, monkeypatch):
    """Each look at this clock takes a second."""
    clock, (X, y) = itertools.count(), noisy_columns(300)
    whole = AutoSVR().fit(X, y)
    monkeypatch.setattr("time.monotonic", lambda: next(clock))
    model = AutoSVR(max_time=ticks).fit(X, y)
    assert next(clock) < ticks + 150
    assert model.n_trials_ < whole.n_trials_ or ticks > 300
    assert all(part.certificate_.converged for part in model.estimators_)
    assert model.n_samples_fit_ == model.estimators_[0].shape_fit_[0] >= 240
    assert model.score(X, y) > 0.5


def test_progress_is_printed_and_a_callback_can_stop(capsys):
    class Stop(pytest.importorskip("sklearn.callback").FitCallback):
        def on_fit_task_end(self, estimator, context):
            return True

    model = AutoSVC(verbose=True).set_callbacks(Stop()).fit(*load_iris(return_X_y=True))
    assert (model.n_trials_, model.n_samples_fit_) == (1, 150)
    assert "on 150 rows" in capsys.readouterr().out


@pytest.mark.parametrize("bad", [{"max_time": 0}, {"max_rows": 0.5}, {"scoring": ["f1"]}], ids=str)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        AutoSVC(**bad).fit(*load_iris(return_X_y=True))


def test_the_absolute_error_of_a_long_tail_wants_its_median():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y = np.exp(X[:, 0] + 1.5 * rng.normal(size=1000))
    found = AutoSVR(scoring="neg_mean_absolute_error").fit(X[:200], y[:200]).predict(X[200:])
    assert np.abs(found - y[200:]).mean() < np.abs(np.median(y) - y[200:]).mean()


def test_counts_are_never_predicted_below_zero():
    X, f = noisy_columns(150)
    counts = np.random.default_rng(0).poisson(np.exp(f))
    assert AutoSVR(scoring="neg_mean_poisson_deviance", cv=2).fit(X, counts).predict(-X).min() > 0


def test_a_class_of_three_rows_is_in_each_fold_of_a_score():
    X, _ = noisy_columns(100)
    assert AutoSVC(scoring="roc_auc").fit(X, X[:, 0] >= np.sort(X[:, 0])[-3]).best_score_ > 0.8


@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "neg_log_loss", "f1"])
def test_the_held_out_score_is_near_that_of_new_rows(name):
    (X, _), (X_new, _) = noisy_columns(400), noisy_columns(2000, 1)
    y, y_new = drawn_labels(3 * X[:, 0], 2), drawn_labels(3 * X_new[:, 0], 3)
    model = AutoSVC(scoring=name, cv=2).fit(X[:, :2], y)
    assert model.best_score_ == pytest.approx(
        get_scorer(name)(model, X_new[:, :2], y_new), abs=0.06
    )


def test_the_race_drops_no_better_trial_where_the_classes_lie_apart():
    X, y = np.random.default_rng(0).normal(size=(200, 50)), np.arange(200) % 2
    X[:, 0] += 8 * y
    assert AutoSVC().fit(X, y).feature_importances_[0] > 0.95


def test_a_scorer_that_likes_no_trial_still_gets_a_model():
    X = np.linspace(0, 1, 40)[:, np.newaxis]
    assert AutoSVR(scoring=lambda *_: -np.inf, cv=2).fit(X, X[:, 0]).score(X, X[:, 0]) > 0.9
