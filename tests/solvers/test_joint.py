"""The joint machine, against its primal solved directly and against its own definitions."""

import numpy as np
import pytest
from cvxopt import matrix, solvers
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning

from skl_svm import HardMarginSVC, NotSeparableError, SGDHinge, SoftMarginSVC, certify
from skl_svm._runtime.threads import team
from skl_svm.inspection import margins
from skl_svm.kernels import Gaussian
from skl_svm.losses import multiclass_hinge
from skl_svm.problems import Solution
from skl_svm.problems.builders import joint_margin
from skl_svm.solvers import chunking, newton
from skl_svm.solvers.budget import Budget
from tests.seams import gram_of

SOLVERS = ["cvxopt", "smo", "cd"]


def joint(C=1.0, **parameters):
    return SoftMarginSVC(C, multiclass="joint", **{"kernel": "linear", **parameters})


def blobs(n_rows, n_classes=4, spread=3.0, seed=0):
    return make_blobs(n_rows, centers=n_classes, cluster_std=spread, random_state=seed)


def objective(model, X, y, limits):
    losses = multiclass_hinge(X @ model.coef_.T + model.intercept_, y)
    return (model.coef_**2).sum() / 2 + (limits * losses).sum()


def primal_optimum(X, y, limits):
    """Minimise over W, b and the slacks, with the last intercept held at 0."""
    k, d = y.max() + 1, X.shape[1]
    rows, rivals = np.nonzero(y[:, np.newaxis] != np.arange(k))
    leads, slacks = np.eye(k)[y[rows]] - np.eye(k)[rivals], np.eye(len(rows))
    found = np.hstack([np.einsum("vc,vd->vcd", leads, X[rows]).reshape(-1, k * d), leads[:, :-1]])
    G = -np.block([[found, slacks], [0 * found, slacks]])
    h = np.repeat([-1.0, 0.0], len(rows))
    P = np.diag(np.arange(G.shape[1]) < k * d).astype(float)
    q = np.append(np.zeros(found.shape[1]), limits[rows])
    options = {"show_progress": False, "abstol": 1e-10, "reltol": 1e-9}
    return solvers.qp(*map(matrix, (P, q, G, h)), options=options)["primal objective"]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("seed", range(5))
def test_objective_is_that_of_the_primal(solver, seed):
    rng = np.random.default_rng(seed)
    X, y = blobs(30, 3 + seed % 3, seed=seed)
    X, C, weights = X.round(seed % 2), 10.0 ** (seed - 3), rng.uniform(0.2, 3, 30)
    model = joint(C, solver=solver).fit(X, y, weights)
    optimum = primal_optimum(X, y, C * weights)
    assert objective(model, X, y, C * weights) == pytest.approx(optimum, rel=1e-7)
    for proof in (model.certificate_, certify(model, X, y, weights)):
        assert [proof.dual, proof.primal] == pytest.approx([optimum, optimum], rel=1e-7)
    assert abs(model.intercept_.sum()) < 1e-10


@pytest.mark.parametrize("solver", ["cvxopt", "smo"])
def test_kernel_objective_is_that_of_the_primal_on_its_features(solver):
    X, y = blobs(24)
    values, vectors = np.linalg.eigh(Gaussian(4)(X))
    optimum = primal_optimum(vectors * np.sqrt(values.clip(0)), y, np.full(24, 5.0))
    proof = joint(5, kernel=Gaussian(4), solver=solver).fit(X, y).certificate_
    assert [proof.dual, proof.primal] == pytest.approx([optimum, optimum], rel=1e-7)


def test_sgd_comes_near_the_same_objective():
    X, y = blobs(300)
    rough = SGDHinge(alpha=1 / 300, random_state=0).fit(X, y)
    assert 1 - 1e-4 < objective(rough, X, y, 1) / objective(joint().fit(X, y), X, y, 1) < 1.05


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_hard_margin_worked_by_hand(solver, offset):
    # Neighbours are 2 apart, so their weights differ by 1 and they meet at ±1.
    X = offset + np.array([[-2], [0], [2]])
    model = HardMarginSVC(kernel="linear", multiclass="joint", solver=solver).fit(X, [0, 1, 2])
    assert_allclose(model.coef_.ravel(), [-1, 0, 1], atol=1e-9)
    assert_allclose(model.decision_function(X[1:2]), [[-1 / 3, 2 / 3, -1 / 3]], atol=1e-6)
    assert_allclose(model.margin_[0, 1:], [1, 0.5])
    against_last = margins(model, X, [0, 1, 2], machine=2)
    assert_allclose(against_last.functional, [4, 1, np.nan], atol=1e-6)
    assert_allclose(against_last.geometric, [2, 1, np.nan], atol=1e-6)


def test_margins_between_classes_come_from_the_kernel():
    X, y = blobs(40)
    model = joint(kernel=Gaussian(4)).fit(X, y)
    difference = model.dual_coef_[0] - model.dual_coef_[2]
    squared_norm = difference @ model.kernel_(model.support_vectors_) @ difference
    assert model.margin_[0, 2] == pytest.approx(squared_norm**-0.5)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("offset", [0, 30])
def test_intercepts_have_the_least_norm(solver, offset):
    # Every α is at C, so b is optimal as long as no margin passes 1.
    X, y = offset + np.array([[0.0], [1], [5]]), np.arange(3)
    model = joint(0.01, solver=solver).fit(X, y)
    assert_allclose(model.coef_.ravel(), [-0.06, -0.03, 0.09])
    assert_allclose(model.decision_function(X) - X * model.coef_.T, [model.intercept_] * 3)

    def room(b):
        z = X * model.coef_.T + b
        return (1 - z.diagonal()[:, np.newaxis] + z).ravel()

    limits = {"type": "ineq", "fun": room}
    least = optimize.minimize(lambda b: b @ b, np.zeros(3), constraints=limits, tol=1e-12).x
    assert_allclose(model.intercept_, least, atol=1e-6)


def test_forms_agree_on_sparse_rows_with_an_offset():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 60)) * (rng.random((400, 60)) < 0.1)
    X[:, 7] += 50
    y = (X[:, 8:] @ rng.normal(size=(52, 3)) + rng.normal(size=(400, 3))).argmax(axis=1)
    expected = joint(solver="cvxopt").fit(X, y).decision_function(X)
    for solver in ("smo", "cd"):
        model = joint(solver=solver, tol=1e-8).fit(sparse.csr_array(X), y)
        assert_allclose(model.decision_function(X), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("parameters", "scales"),
    [
        ({"C": 1e-6, "kernel": "rbf"}, 1),
        ({"C": 1e5, "kernel": "rbf"}, 1),
        ({"kernel": "rbf", "tol": 1e-9}, 1),
        ({"C": 1e8}, 1),
        ({}, [1, 1e4]),
    ],
)
def test_hard_inputs_converge(parameters, scales):
    X, y = blobs(400)
    model = joint(**parameters).fit(X * scales, y)
    assert model.solver_ != "cvxopt"
    assert certify(model, X * scales, y).converged


def assert_reaches(method, model, X, y, weights, budget, rel):
    """Hold one method, from zeros, to the optimum of a fitted model."""
    problem = joint_margin(y, model.C * weights, y.max() + 1)
    Q = problem.hessian(gram_of(model.kernel_, X))
    with team():
        found = method.solve(Q, problem, budget, Solution.at(Q, problem, 0 * problem.targets, 0))
    alpha, B = found.beta, problem.variables.coefficients(found.beta, len(y))
    assert np.all((alpha >= 0) & (alpha <= problem.upper))
    assert_allclose(B.sum(axis=0), 0, atol=1e-9 * alpha.sum())
    scores = model.kernel_(X) @ B
    assert problem.violation(alpha, 1 - problem.variables.of_rows(scores)) <= budget.tol
    dual = alpha.sum() - (B * scores).sum() / 2
    assert dual == pytest.approx(model.certificate_.dual, rel=rel)


def test_chunks_reach_the_optimum():
    X, y = blobs(300)  # A chunk holds little more than half of the variables.
    model = joint(1e3, kernel="rbf").fit(X, y)
    assert_reaches(chunking, model, X, y, np.ones(300), Budget(), rel=1e-6)


@pytest.mark.parametrize("C", [10, 1e4])
def test_newton_on_a_kernel_reaches_the_optimum(C):
    X, y = blobs(90)
    weights = np.random.default_rng(0).uniform(0.2, 3, 90)
    model = joint(C, kernel="rbf", solver="cvxopt").fit(X, y, weights)
    assert_reaches(newton, model, X, y, weights, Budget(tol=1e-6), rel=1e-7)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"max_time": 1e-9}])
def test_a_fit_cut_short_says_so_and_keeps_true_bounds(solver, limit):
    X, y = load_iris(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = joint(solver=solver, **limit).fit(X, y)
    assert model.n_iter_ <= 2
    optimum = objective(joint().fit(X, y), X, y, 1)
    for proof in (model.certificate_, certify(model, X, y)):
        assert -np.inf < proof.dual < optimum < proof.primal
        assert proof.primal == pytest.approx(objective(model, X, y, 1))


@pytest.mark.parametrize("name", ["intercept_", "dual_coef_", "coef_"])
def test_certify_notices_a_changed_model(name):
    X, y = blobs(40)
    model = joint().fit(X, y)
    value = getattr(model, name).copy()
    value[0] *= 1.1
    setattr(model, name, value)
    assert not certify(model, X, y).converged


@pytest.mark.parametrize("solver", SOLVERS)
def test_pairs_that_separate_but_not_jointly(solver):
    # A pinwheel: the three gaps do not point at one place, as the boundaries of three scores must.
    turns = [np.exp(2j * np.pi * c / 3) for c in range(3)]
    points = np.concatenate([turn * np.array([1 + 1j, -1.5 + 1j, 9 + 1j]) for turn in turns])
    X, y = np.column_stack([points.real, points.imag]), np.repeat([0, 1, 2], 3)
    HardMarginSVC(kernel="linear").fit(X, y)
    with pytest.raises(NotSeparableError, match="Classes 0, 1 and 2") as caught:
        HardMarginSVC(kernel="linear", multiclass="joint", solver=solver).fit(X, y)
    error = caught.value
    assert np.linalg.norm(error.weights.T @ X[error.rows]) <= error.margin_bound < 1e-4
    assert_allclose(error.weights.sum(axis=0), 0, atol=1e-12)
    assert error.weights.clip(0).sum() == pytest.approx(1)


def test_indefinite_kernel():
    X, y = blobs(60)
    model = joint(kernel=lambda A, B: np.tanh(A @ B.T / 20 - 1))
    with pytest.warns(ConvergenceWarning, match="not positive semidefinite"):
        assert not model.fit(X, y).certificate_.converged
    with pytest.raises(ValueError, match="not positive semidefinite"):
        model.set_params(solver="cvxopt").fit(X, y)


def test_solvers_refuse_what_they_cannot_take():
    with pytest.raises(ValueError, match=r"3,090 MB.*solver=\"smo\""):
        joint(kernel="rbf", solver="cvxopt").fit(*blobs(1000, 10))
    with pytest.raises(ValueError, match="linear kernel"):
        joint(kernel="rbf", solver="cd").fit(*blobs(20))
