"""Every builder under every solver, against the general problem solved by a plain dense QP."""

import numpy as np
import pytest
from cvxopt import matrix, solvers
from numpy.testing import assert_allclose
from scipy import linalg
from scipy.spatial.distance import cdist

from skl_svm import Certificate
from skl_svm.kernels import Gaussian, Linear
from skl_svm.prepare import prepare
from skl_svm.problems import builders
from skl_svm.problems.overlap import ClassesOverlap
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.machines import fit_machines
from tests.seams import gram_of

C, NU, EPSILON = 3.0, 0.6, 0.2
KINDS = ["epsilon regression", "nu regression", "nu margin", "one class", "smallest ball"]
SETUPS = [("linear", "cvxopt"), ("linear", "smo"), ("linear", "cd")]
SETUPS += [("gaussian", "cvxopt"), ("gaussian", "smo")]


def data(n_rows):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, 3)) + np.array([3, 0, 0])
    return X, X[:, 1] + 0.4 * rng.normal(size=n_rows), rng.uniform(0.5, 3, n_rows)


def built(kind, prepared, y, s, nu=NU):
    gram, level = prepared.gram, prepared.space.level
    apart = builders.typical_squared_distance(gram)
    return {
        "epsilon regression": lambda: builders.epsilon_regression(7 + y, s, C, EPSILON),
        "nu regression": lambda: builders.nu_regression(7 + y, s, C, nu),
        "nu margin": lambda: builders.nu_margin(np.sign(y), s, nu),
        "one class": lambda: builders.one_class(gram, s, nu, apart, prepared.offsets(), level),
        "smallest ball": lambda: builders.smallest_ball(gram, s, nu, apart),
    }[kind]()


def stated(kind, K, y, s):
    """Return each variable's row, t, the signed limits, A and the totals."""
    n, half, ones = len(y), NU * s.sum() / 2, np.ones((1, len(y)))
    once, twice, limits = np.arange(n), np.tile(np.arange(n), 2), C * np.r_[s, -s]
    return {
        "epsilon regression": (
            twice,
            7 + np.r_[y - EPSILON, y + EPSILON],
            limits,
            np.c_[ones, ones],
            [0.0],
        ),
        "nu regression": (
            twice,
            7 + y[twice],
            limits,
            linalg.block_diag(ones, ones),
            [C * half, -C * half],
        ),
        "nu margin": (once, 0 * y, np.sign(y) * s, 1.0 * np.array([y > 0, y < 0]), [half, -half]),
        "one class": (once, 0 * y, s, ones, [2 * half]),
        "smallest ball": (once, half * K.diagonal(), s, ones, [2 * half]),
    }[kind]


def kernel_and_matrix(name, X):
    return (
        (Linear(), X @ X.T)
        if name == "linear"
        else (Gaussian(2), np.exp(-cdist(X, X, "sqeuclidean") / 4))
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("kernel", "solver"), SETUPS)
def test_optimum_is_that_of_a_plain_qp(kind, kernel, solver):
    X, y, s = data(50)
    kernel, K = kernel_and_matrix(kernel, X)
    rows, t, limits, A, totals = stated(kind, K, y, s)
    G, h = np.vstack([np.eye(len(t)), -np.eye(len(t))]), np.r_[limits.clip(0), (-limits).clip(0)]
    options = {"show_progress": False, "abstol": 1e-11, "reltol": 1e-12}
    found = solvers.qp(*map(matrix, (K[np.ix_(rows, rows)], -t, G, h, A, totals)), options=options)
    b = np.ravel(found["y"])
    rho = (b[1] - b[0]) / 2 if kind == "nu margin" else 1.0

    prepared = prepare(kernel, X)
    machine = fit_machines(prepared.gram, built(kind, prepared, y, s), solver, Budget())
    expected = K[:, rows] @ np.ravel(found["x"]) / rho
    assert_allclose(K[:, machine.rows] @ machine.beta, expected, atol=1e-4, rtol=1e-6)
    proof = Certificate(*machine.proofs[0])
    assert proof.kkt_violation < 1e-7
    assert [proof.primal, proof.dual] == pytest.approx([-found["primal objective"] / rho**2] * 2)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("kernel", "solver", "n_rows"),
    [
        ("linear", "cd", 1500),
        ("linear", "cvxopt", 600),
        ("gaussian", "smo", 1500),
        ("gaussian", "smo", 6100),
    ],
)
def test_large_fits_meet_the_kkt_conditions_cold_and_warm(kind, kernel, solver, n_rows):
    X, y, s = data(n_rows)
    kernel, K = kernel_and_matrix(kernel, X)
    prepared, (rows, t, limits, A, totals) = prepare(kernel, X), stated(kind, K, y, s)
    problem, guess = built(kind, prepared, y, s), None
    for _ in range(2):
        machine = fit_machines(prepared.gram, problem, solver, Budget(), guess)
        start = np.bincount(machine.rows, machine.beta, n_rows)
        guess = start[problem.rows]
        beta = np.where(start[rows] * limits > 0, start[rows], 0.0)
        scale = np.abs(beta).sum() / np.abs(totals).sum() if kind == "nu margin" else 1.0
        assert_allclose(A @ beta, scale * np.array(totals), atol=1e-9 * np.abs(beta).sum())
        gradient, shares = t - (K @ start)[rows], beta / (scale * limits)
        is_full, is_empty = shares > 1 - 1e-9, shares == 0
        can_rise, can_fall = ~np.where(limits > 0, [is_full, is_empty], [is_empty, is_full])
        for group in A.astype(bool):
            violation = gradient[can_rise & group].max() - gradient[can_fall & group].min()
            assert violation / problem.unit <= machine.proofs["kkt_violation"][0] + 1e-9 <= 1e-3


@pytest.mark.parametrize("solver", ["cvxopt", "smo", "cd"])
@pytest.mark.parametrize("n_rows", [60, 600])
def test_reduced_hulls_that_meet_are_proved_to(solver, n_rows):
    X, y, s = data(n_rows)
    signs = np.sign(y) * np.resize([1, 1, 1, -1], n_rows)
    with pytest.raises(ClassesOverlap) as caught:
        fit_machines(gram_of(Linear(), X), builders.nu_margin(signs, s, 0.1), solver, Budget())
    proof = caught.value.overlap
    assert np.linalg.norm(signs[proof.rows] * proof.weights @ X[proof.rows]) < 1e-8


@pytest.mark.parametrize(("kernel", "solver"), SETUPS)
@pytest.mark.parametrize("n_rows", [30, 400])
def test_a_feasible_set_of_one_point(kernel, solver, n_rows):
    X, y, s = data(n_rows)
    prepared = prepare(kernel_and_matrix(kernel, X)[0], X)
    machine = fit_machines(
        prepared.gram, built("one class", prepared, y, s, nu=1.0), solver, Budget()
    )
    assert_allclose(machine.beta, s)
    assert machine.proofs["converged"].all()
