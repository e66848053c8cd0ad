"""The plain functions, with no estimator: one Gram for many subsets, objectives and starts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import svm

from skl_svm.fitting import Labels, Responses, Settings
from skl_svm.kernels import Gaussian, Linear
from skl_svm.solvers.budget import Budget

X = np.random.default_rng(0).normal(size=(90, 2)) + 3
Y = X[:, 0] - X[:, 1] + np.sin(7 * np.arange(90))
KERNEL = Gaussian() + Linear()


@pytest.mark.parametrize("is_regression", [False, True])
def test_folds_of_one_gram_score_its_other_rows_by_position(is_regression):
    whole, K, budget = Bound.of(KERNEL, X).by_position(), KERNEL(X), Budget(tol=1e-8)
    for test in np.split(np.arange(90), 2):
        train, ones = np.delete(np.arange(90), test), np.ones(45)
        if is_regression:
            y, peer, objectives = Y, svm.SVR, [Tube(1, 0.1), Tube(4, 0.1)]
            targets = Responses(y[train], ones)
        else:
            y, peer, objectives = (Y > 0).astype(int), svm.SVC, [Margin(1), Margin(4)]
            targets = Labels(np.arange(2), y[train], ones, np.ones(2))
        plan, model = planned(whole.subset(train), targets, Settings(objectives[0]), budget), None
        for objective in objectives:
            model = plan.solve(objective, budget, model)
            theirs = peer(C=objective.C, kernel="precomputed", tol=1e-8)
            theirs.fit(K[np.ix_(train, train)], y[train])
            expected = getattr(theirs, "decision_function", theirs.predict)(K[np.ix_(test, train)])
            assert_allclose(model.scores(test), expected, atol=1e-3)
