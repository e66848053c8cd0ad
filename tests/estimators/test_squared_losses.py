"""The kernel machines with a squared loss, judged by its optimality conditions and by LIBSVM."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV

from skl_svm import SVC, SVR, SVRCV, SoftMarginSVC, SoftMarginSVCCV, certify

HINGE, TUBE = {"loss": "squared_hinge"}, {"loss": "squared_epsilon_insensitive"}
every_route = pytest.mark.parametrize(
    ("n_rows", "solver"), [(80, "cvxopt"), (80, "smo"), (400, "cvxopt"), (1500, "auto")]
)


def drawn(n_rows):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, 3))
    return (
        X,
        np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=n_rows),
        rng.random(n_rows) + 0.5,
    )


def by_row(model, n_rows):
    return np.bincount(model.support_, model.dual_coef_[0], n_rows)


@every_route
@pytest.mark.parametrize("kind", [SoftMarginSVC, SVC])
def test_the_squared_hinge_is_the_hard_margin_with_a_diagonal(kind, n_rows, solver):
    X, y, s = drawn(n_rows)
    model = kind(C=3, gamma=0.5, solver=solver, **HINGE).fit(X, y > 0, s)
    K = rbf_kernel(X, gamma=0.5)
    peer = svm.SVC(C=1e9, kernel="precomputed", tol=1e-6).fit(K + np.diag(1 / (6 * s)), y > 0)
    assert_allclose(model.decision_function(X), peer.decision_function(K), atol=3e-3)
    beta, slack = by_row(model, n_rows), 1 - np.sign(y) * model.decision_function(X)
    primal = beta @ K @ beta / 2 + 3 * s @ slack.clip(0) ** 2
    for proof in model.certificate_, certify(model, X, y > 0, s):
        assert proof.converged
        assert proof.dual <= primal * (1 + 1e-9)
        assert primal * (1 - 1e-9) <= proof.primal <= primal * (1 + 1e-3)


@every_route
@pytest.mark.parametrize("epsilon", [0, 0.2])
def test_a_coefficient_of_the_squared_tube_is_its_slack(epsilon, n_rows, solver):
    X, y, s = drawn(n_rows)
    model = SVR(C=3, epsilon=epsilon, solver=solver, **TUBE).fit(X, y, s)
    residuals, beta = y - model.predict(X), by_row(model, n_rows)
    assert_allclose(beta / (6 * s), residuals - residuals.clip(-epsilon, epsilon), atol=2e-3)
    assert beta.sum() == pytest.approx(0, abs=1e-8)
    assert certify(model, X, y, s).converged


def test_without_a_tube_it_is_kernel_ridge_regression():
    X, y, _ = drawn(100)
    model = SVR(C=2, epsilon=0, gamma=0.5, **TUBE).fit(X, y)
    K = rbf_kernel(X, gamma=0.5) + 1e6  # A large constant frees the intercept.
    assert_allclose(
        model.predict(X), KernelRidge(1 / 4, kernel="precomputed").fit(K, y).predict(K), atol=1e-5
    )


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("multiclass", ["ovo", "ovr", "hierarchical"])
def test_every_scheme_of_binary_machines_is_certified(kernel, multiclass):
    X, y, s = drawn(500)
    y = np.digitize(y, [-1, 0, 1])
    model = SoftMarginSVC(kernel=kernel, multiclass=multiclass, probability=True, **HINGE)
    assert model.fit(X, y, s).certificate_.converged
    assert certify(model, X, y, s).converged
    assert not certify(model.set_params(loss="hinge"), X, y, s).converged


def test_the_joint_machine_refuses_it():
    with pytest.raises(ValueError, match="joint"):
        SoftMarginSVC(multiclass="joint", **HINGE).fit([[0], [1], [2]], [0, 1, 2])


def test_the_searches_score_as_gridsearchcv_does():
    X, y, _ = drawn(300)
    grid = {"C": [0.1, 1, 10], "sigma": [1]}
    for ours, single, targets in [
        (SoftMarginSVCCV(grid["C"], sigmas=[1], **HINGE), SoftMarginSVC(**HINGE), y > 0),
        (SVRCV(grid["C"], sigmas=[1], epsilons=[0.1], **TUBE), SVR(**TUBE), y),
    ]:
        theirs = GridSearchCV(single, grid).fit(X, targets).cv_results_["mean_test_score"]
        assert_allclose(ours.fit(X, targets).cv_results_["mean_test_score"], theirs, atol=1e-3)
