"""Quantiles against a linear programme and their shares, and several targets against one each."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from skl_svm import SVR, SVRCV, AutoSVR, LinearSVR, LinearSVRCV, NuSVR, QuantileSVR, certify
from skl_svm.inspection import margins


def widening(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 3, (n_rows, 2))
    return X, np.sin(2 * X[:, 1]) + (0.1 + X[:, 0] / 3) * rng.normal(size=n_rows)


@parametrize_with_checks([QuantileSVR(C=10), AutoSVR(quantiles=0.5, cv=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("tau", [0.1, 0.5, 0.97])
@pytest.mark.parametrize("n_rows", [60, 1500])
def test_a_linear_fit_at_a_large_C_is_the_linear_programmes(tau, n_rows):
    X, y = widening(n_rows)
    ours = QuantileSVR(tau, kernel="linear", C=1e4).fit(X, y)
    theirs = QuantileRegressor(quantile=tau, alpha=0).fit(X, y)
    losses = [mean_pinball_loss(y, each.predict(X), alpha=tau) for each in (ours, theirs)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_rows", [80, 1500])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_each_quantile_is_proved_and_keeps_its_share(form, n_rows, kernel):
    (X, y), taus, weights = widening(n_rows), np.array([0.9, 0.1, 0.5]), np.arange(n_rows) % 3
    model = QuantileSVR(taus, C=5, kernel=kernel).fit(form(X), y, weights)
    proof = certify(model, X, y, weights)
    assert proof.converged
    for m, (tau, each) in enumerate(zip(taus, proof.machines, strict=True)):
        r, beta = (
            margins(model, X, y, machine=m)["residual"],
            sparse.csr_array(model.dual_coef_)[[m]],
        )
        assert np.average(r < -2e-3, weights=weights) <= tau
        assert np.average(r > 2e-3, weights=weights) <= 1 - tau
        norm = (beta @ model.kernel_(X[model.support_]) @ beta.T).item()
        primal = norm / 2 + 5 * weights @ np.maximum(tau * r, (tau - 1) * r)
        assert each.primal == pytest.approx(primal, rel=1e-6)
        assert each.dual == pytest.approx(primal, rel=2e-3)


def test_predictions_never_cross_where_the_machines_do():
    (X, y), far = widening(40), np.random.default_rng(0).uniform(-3, 6, (500, 2))
    model = QuantileSVR([0.6, 0.4, 0.5], C=30).fit(X, y)
    raw = model.kernel_(far, model.support_vectors_) @ model.dual_coef_.T + model.intercept_
    assert (raw[:, 0] < raw[:, 1]).any()
    assert_allclose(model.predict(far)[:, [1, 2, 0]], np.sort(raw), atol=1e-9)
    assert QuantileSVR([0.5]).fit(X, y).predict(X).shape == (40, 1)


def test_a_grid_search_goes_by_the_pinball_loss():
    search = GridSearchCV(QuantileSVR([0.1, 0.9]), {"C": [0.01, 10]}).fit(*widening(200))
    assert search.best_params_ == {"C": 10}


def test_an_interval_covers_new_rows_and_follows_the_noise():
    (X, y), (X_new, y_new) = widening(1200), widening(8000, 1)
    low, high = AutoSVR(quantiles=[0.05, 0.95]).fit(X, y).predict(X_new).T
    is_covered = (low <= y_new) & (y_new <= high)
    assert is_covered.mean() == pytest.approx(0.9, abs=0.025)
    for third in range(3):
        assert is_covered[X_new[:, 0] // 1 == third].mean() == pytest.approx(0.9, abs=0.05)


def test_a_refit_on_more_rows_than_its_trials_keeps_its_share(monkeypatch):
    monkeypatch.setattr("skl_svm.estimators.auto.judging._TRIAL_ROWS", 250)
    monkeypatch.setattr("skl_svm.estimators.auto.tasks._ROWS_IN_A_PART", 50)
    X = np.random.default_rng(0).uniform(0, 4, (9000, 3))
    y = np.sin(X.prod(axis=1) / 4)  # Without noise, more rows always narrow the errors.
    model = AutoSVR(quantiles=[0.25, 0.75]).fit(X[:1500], y[:1500])
    low, high = model.predict(X[1500:]).T
    assert model.n_samples_fit_ == 1250
    assert np.mean((low <= y[1500:]) & (y[1500:] <= high)) == pytest.approx(0.5, abs=0.08)


def test_a_large_group_is_not_left_out_of_the_refit():
    (X, y), groups = widening(1200), np.arange(1200).clip(min=1100)
    assert AutoSVR(quantiles=[0.25, 0.75]).fit(X, y, groups).n_samples_fit_ == 1200


def test_an_interval_covers_the_zeros_of_a_count():
    random = np.random.default_rng(0)
    X = random.uniform(-3, 1.5, (3600, 1))
    y = random.poisson(np.exp(X[:, 0]))
    low, high = AutoSVR(quantiles=[0.05, 0.95]).fit(X[:600], y[:600]).predict(X[600:]).T
    assert low.min() == 0
    assert np.array_equal(low, low.round())
    assert np.mean((low <= y[600:]) & (y[600:] <= high)) > 0.87


@pytest.mark.parametrize("kind", [QuantileSVR, AutoSVR])
@pytest.mark.parametrize("bad", [0, 1, 95, [], [0.5, 0.5], [[0.5]], "median", np.nan], ids=repr)
def test_a_bad_quantile_is_named(kind, bad):
    with pytest.raises(ValueError, match="quantiles must be"):
        kind(quantiles=bad).fit(*widening(30))


def test_too_few_rows_for_a_quantile():
    with pytest.raises(ValueError, match="about 1,000 rows"):
        AutoSVR(quantiles=[0.5, 0.999]).fit(*widening(100))


@pytest.mark.parametrize("n_rows", [60, 700])
@pytest.mark.parametrize(
    "model",
    [
        SVR(warm_start=True),
        SVR(loss="squared_epsilon_insensitive"),
        SVR(kernel="linear"),
        NuSVR(),
        LinearSVR(),
        LinearSVR(fit_intercept=False),
    ],
    ids=repr,
)
def test_each_column_of_y_is_fitted_as_if_alone(model, n_rows):
    X, y = widening(n_rows)
    Y, weights = pd.DataFrame({"a": y, "b": 50 - 3 * X[:, 0] ** 2}), np.arange(n_rows) % 3
    alone = [clone(model).fit(X, Y[name], weights).predict(X) for name in Y]
    model = clone(model).fit(X, y).fit(X, Y, weights)
    assert_allclose(model.predict(X).T, alone, atol=0.03)
    assert certify(model, X, Y, weights).converged
    assert not certify(model, X, Y[["b", "a"]], weights).converged


@pytest.mark.parametrize(("kind", "single"), [(SVRCV, SVR(sigma=2)), (LinearSVRCV, LinearSVR())])
def test_a_search_scores_several_targets_as_grid_search_does(kind, single):
    X, y = widening(150)
    Y, own = np.c_[y, X[:, 0] ** 2], {"sigmas": [2]} if kind is SVRCV else {}
    ours = kind([0.1, 10], epsilons=[0.1], **own).fit(X, Y)
    theirs = GridSearchCV(single, {"C": [0.1, 10], "epsilon": [0.1]}).fit(X, Y)
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in (ours, theirs)), atol=1e-3)
    assert ours.predict(X).shape == (150, 2)
