"""Our solvers, SVC and the primal QP, against each other."""

import numpy as np
import pytest
from cvxopt import matrix, solvers
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, load_wine, make_classification, make_moons
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from skl_svm import HardMarginSVC, SoftMarginSVC, certify
from skl_svm.kernels import Gaussian, Linear, Polynomial


def primal_qp(features, signs, C=None):
    """Minimise ½‖w‖² + CΣξ over (w, b, ξ), with no ξ where C is None."""
    n, d = features.shape
    n_slacks = 0 if C is None else n
    margins = np.column_stack([signs[:, None] * features, signs, np.eye(n, n_slacks)])
    result = solvers.qp(
        matrix(np.diag([1.0] * d + [0.0] * (1 + n_slacks))),
        matrix([0.0] * (d + 1) + [C] * n_slacks),
        matrix(-np.vstack([margins, np.eye(n_slacks, d + 1 + n_slacks, d + 1)])),
        matrix([-1.0] * n + [0.0] * n_slacks),
        options={"show_progress": False, "abstol": 1e-10, "reltol": 1e-10},
    )
    solution = np.ravel(result["x"])
    return features @ solution[:d] + solution[d], result["primal objective"]


def violation(model, X, y, C):
    """The KKT violation, straight from its definition."""
    signs, beta = 2.0 * y - 1, np.zeros(len(y))
    beta[model.support_] = model.dual_coef_[0]
    assert beta.sum() == pytest.approx(0, abs=1e-11 * abs(beta).sum())
    assert np.all((signs * beta >= 0) & (signs * beta <= C))
    gradient = signs - model.kernel_(X, model.support_vectors_) @ model.dual_coef_[0]
    return gradient[beta < C * (signs > 0)].max() - gradient[beta > -C * (signs < 0)].min()


@pytest.mark.parametrize("solver", ["cvxopt", "smo"])
@pytest.mark.parametrize("C", [0.1, 10.0, None])
def test_dual_agrees_with_the_primal_on_an_explicit_feature_map(solver, C):
    X = np.random.default_rng(0).normal(size=(80, 2))
    X = X[abs((X**2).sum(axis=1) - 1.5) > 0.2]
    y = (X**2).sum(axis=1) > 1.5
    features = np.column_stack([X[:, 0] ** 2, 2**0.5 * X.prod(axis=1), X[:, 1] ** 2])
    scores, optimum = primal_qp(features, 2.0 * y - 1, C)

    model = HardMarginSVC() if C is None else SoftMarginSVC(C)
    model.set_params(kernel=Polynomial(2, offset=0), solver=solver).fit(X, y)
    assert_allclose(model.decision_function(X), scores, atol=1e-5)
    assert model.certificate_.primal == pytest.approx(optimum, rel=1e-8)
    assert model.certificate_.dual == pytest.approx(optimum, rel=1e-8)


@pytest.mark.parametrize("solver", ["cvxopt", "smo"])
@pytest.mark.parametrize(
    "kernel",
    [
        {"kernel": "linear"},
        {"kernel": "rbf", "gamma": "scale"},
        {"kernel": "rbf", "gamma": "auto"},
        {"kernel": "poly", "gamma": 0.2, "degree": 2, "coef0": 1.0},
    ],
    ids=str,
)
def test_attributes_mean_what_those_of_svc_do(solver, kernel):
    X, y = make_classification(400, 6, flip_y=0.05, shift=0.5, random_state=0)
    shared = {"C": 2, "tol": 1e-7, "class_weight": {0: 1, 1: 3}, **kernel}
    ours, theirs = SoftMarginSVC(solver=solver, **shared).fit(X, y), SVC(**shared).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    for name in ("classes_", "support_", "support_vectors_", "n_support_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name))
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=2e-2)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-3)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert hasattr(ours, "coef_") == hasattr(theirs, "coef_")
    if hasattr(theirs, "coef_"):
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)


@pytest.mark.parametrize("solver", ["cvxopt", "smo"])
def test_one_vs_one_agrees_with_svc(solver):
    X, y = load_wine(return_X_y=True)
    X = scale(X)
    ours, theirs = (
        SoftMarginSVC(gamma=0.1, solver=solver).fit(X, y),
        SVC(gamma=0.1, tol=1e-8).fit(X, y),
    )
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)
    rebuilt = ours.dual_coef_ @ ours.kernel_(ours.support_vectors_, X) + ours.intercept_[:, None]
    theirs.decision_function_shape = "ovo"
    assert_allclose(rebuilt.T, -theirs.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("C", [0.01, 1, 100])
def test_cvxopt_is_exact(C):
    X, y = make_moons(300, noise=0.3, random_state=0)
    model = SoftMarginSVC(C, solver="cvxopt").fit(X, y)
    assert violation(model, X, y, C) < 1e-8


def test_cvxopt_is_exact_where_the_diagonal_spans_many_orders():
    X = np.array([
        144.1943733735221, 72.09171612932214, -39.752648700507784, -11.628011499002847,
        -39.256266030807794, -95.72748737401169, -11.062779786644478, 20.50827332187455,
        326.91710669231463, 60.24313433095924, 51.44072015101583, -37.308496989891665,
        -169.32591648597668,
    ])[:, None]  # fmt: skip
    y, weights = [1, 1, 0, 0, 1, 0, 0, 0, 1, 1, 1, 1, 0], [1, 2, 1, 1, 2, 1, 2, 2, 1, 1, 1, 3, 3]
    kernel = Polynomial(degree=2, offset=0, scale=4.67837156222325e-06) ** 3
    model = SoftMarginSVC(1e-3, kernel=kernel, solver="cvxopt").fit(X, y, weights)
    assert model.certificate_.kkt_violation < 1e-12


@pytest.mark.parametrize(
    ("C", "kernel", "cache_size"),
    [
        (1e-4, Gaussian(1), 1024),
        (10, Gaussian(0.1), 1024),
        (10, Gaussian(0.1), 1),
        (3, Gaussian(1) + Linear() * Polynomial(2), 1024),
        (1e6, Gaussian(1), 1024),
    ],
    ids=str,
)
def test_smo_reaches_tol_through_shrinking_caching_and_handing_over(C, kernel, cache_size):
    X, y = make_moons(6000 if C < 1e6 else 1500, noise=0.25, random_state=0)
    model = SoftMarginSVC(C, kernel=kernel, cache_size=cache_size).fit(X, y)
    assert violation(model, X, y, C) <= model.certificate_.kkt_violation <= 1e-3


def test_smo_reaches_a_tol_far_below_float32():
    X, y = load_digits(return_X_y=True)
    model = SoftMarginSVC(10, tol=1e-10).fit(X, y % 2)
    assert violation(model, X, y % 2, 10) <= 1e-10


def test_wide_sparse_rows_give_the_dense_model():
    X = sparse.random_array((1600, 400), density=0.02, rng=0, format="csr")
    y = X[:, :200].sum(axis=1) > X[:, 200:].sum(axis=1)
    model, dense = (SoftMarginSVC(tol=1e-6).fit(rows, y) for rows in (X, X.toarray()))
    assert sparse.issparse(model.support_vectors_)
    assert certify(model, X, y).converged
    for rows in (X, X.toarray()):
        assert_allclose(model.decision_function(rows), dense.decision_function(rows), atol=1e-5)
