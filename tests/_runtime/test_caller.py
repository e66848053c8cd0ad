"""A strict `np.errstate` in the user's program changes nothing in ours."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, is_regressor
from threadpoolctl import threadpool_limits

import skl_svm
from skl_svm._runtime.caller import default_errstate
from skl_svm._runtime.threads import parallel_map, team

PUBLIC = [getattr(skl_svm, name) for name in skl_svm.__all__]
ESTIMATORS = [each for each in PUBLIC if isinstance(each, type) and issubclass(each, BaseEstimator)]
METHODS = ["predict", "decision_function", "transform", "score_samples", "predict_proba"]
OPTIONS = {"random_state": 0, "probability": True, "Cs": [1], "cv": 2}


def outputs(kind):
    """Fit on a column whose squares underflow, and score rows whose kernel values do."""
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    X = (rng.normal(size=(40, 3)) + 4 * y[:, np.newaxis]) * [1, 1, 1e-200]
    model = kind()
    model.set_params(**{name: OPTIONS[name] for name in OPTIONS.keys() & model.get_params()})
    model.fit(X, X[:, 0] if is_regressor(model) else y)
    far = np.geomspace(1, 1e4, 60)[:, np.newaxis] * [1, 1, 1e-200]
    methods = [getattr(model, name) for name in METHODS if hasattr(model, name)]
    return [method(rows) for method in methods for rows in (far, far[-1:])]


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_estimators_give_the_same_under_strict_rules(kind):
    with np.errstate(all="raise"):
        found = outputs(kind)
        assert set(np.geterr().values()) == {"raise"}
    for strict, plain in zip(found, outputs(kind), strict=True):
        assert_array_equal(strict, plain)


def test_threads_inherit_the_rules_and_what_the_user_ignores_stays_ignored():
    @default_errstate
    def rules_of_threads():
        with threadpool_limits(2), team():
            return parallel_map(lambda _: np.geterr(), range(99))

    expected = {"divide": "warn", "over": "ignore", "under": "ignore", "invalid": "warn"}
    with np.errstate(all="raise", over="ignore"):
        assert rules_of_threads() == 99 * [expected]
