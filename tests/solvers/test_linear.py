"""The linear solvers, against the dense QP, a linear programme and exact arithmetic."""

import copy
import tracemalloc
import warnings
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from skl_svm import HardMarginSVC, NotSeparableError, SoftMarginSVC, certify
from skl_svm.kernels import Bilinear, Linear
from skl_svm.problems import Status
from skl_svm.problems.builders import margin
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.machines import fit_machines
from tests.seams import gram_of

own_solvers = pytest.mark.parametrize("solver", ["cd", "cvxopt"])
all_solvers = pytest.mark.parametrize("solver", ["cd", "cvxopt", "smo"])


def soft(**parameters):
    return SoftMarginSVC(**{"kernel": "linear", **parameters})


def noisy(n_rows, n_columns, *, density=1.0, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < density)
    scores = X @ rng.normal(size=n_columns)
    return X, np.where(scores / scores.std() + noise * rng.normal(size=n_rows) > 0.3, 1, -1)


def objective(model, X, y):
    w = model.coef_[0]
    return w @ w / 2 + model.C * np.maximum(0, 1 - y * (X @ w + model.intercept_)).sum()


@own_solvers
@pytest.mark.parametrize("C", [1e-3, 1, 100])
@pytest.mark.parametrize(("n_columns", "density"), [(5, 1), (60, 0.1), (400, 0.02)])
def test_equals_the_dense_qp(solver, C, n_columns, density):
    X, y = noisy(300, n_columns, density=density)
    X[:, 3] += 5
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y))
    dense = soft(kernel="precomputed", solver="cvxopt", C=C).fit(X @ X.T, y, weights)
    model = soft(solver=solver, C=C, tol=1e-7).fit(sparse.csr_array(X), y, weights)
    assert_allclose(model.decision_function(X), dense.decision_function(X @ X.T), atol=1e-5)
    assert_allclose(model.coef_, model.dual_coef_ @ X[model.support_], atol=1e-7)
    assert abs(model.dual_coef_.sum()) < 1e-12 * abs(model.dual_coef_).sum()
    assert certify(model, X, y, weights).converged


@pytest.mark.parametrize(("n_rows", "n_columns", "density"), [(6000, 8, 1), (1000, 3000, 0.01)])
def test_default_objective_is_within_a_tenth_of_tol(n_rows, n_columns, density):
    X, y = noisy(n_rows, n_columns, density=density)
    X = sparse.csr_array(X / np.linalg.norm(X, axis=1, keepdims=True))
    model = soft().fit(X, y)
    assert model.solver_ == "cd"
    assert objective(model, X, y) == pytest.approx(model.certificate_.primal, rel=1e-9)
    assert 0 <= model.certificate_.gap <= 1e-4 * model.certificate_.primal


@own_solvers
@pytest.mark.parametrize("rank", [2, 4])
def test_bilinear_kernel_is_the_linear_one_on_mapped_rows(solver, rank):
    X, y = noisy(400, 4)
    L = np.random.default_rng(1).normal(size=(4, rank))
    model = soft(kernel=3 * Bilinear(L @ L.T) + 2, solver=solver, tol=1e-8).fit(X + 7, y)
    mapped = soft(solver="cvxopt").fit(3**0.5 * X @ L, y)
    assert_allclose(model.coef_, 3**0.5 * mapped.coef_ @ L.T, atol=1e-6)
    assert certify(model, X + 7, y).primal == pytest.approx(mapped.certificate_.primal)


@all_solvers
@pytest.mark.parametrize("spread", [1e5, 1e7, 1e9])
@pytest.mark.parametrize("n_rows", [60, 300])
def test_overlap_along_a_huge_column(solver, spread, n_rows):
    X, y = noisy(n_rows, 3)
    stamped = X * [1, 1, spread] + [0, 0, 1.7e9]
    model = soft(solver=solver).fit(stamped, y)

    # From a spread of 1e3 on, the column's weight is as good as unpenalised.
    tame = soft(solver="cvxopt").fit(X * [1, 1, 1e3], y)
    assert objective(model, stamped, y) == pytest.approx(tame.certificate_.primal, rel=1e-4)
    proof = certify(model, stamped, y)
    assert proof.converged
    assert 0 <= proof.gap < 1e-4 * proof.primal


def test_bounds_hold_in_exact_arithmetic():
    X, y = noisy(40, 2)
    X = X * [1, 1e9] + [0, 1.7e9]
    model = soft().fit(X, y)
    exact = np.vectorize(Fraction, otypes=[object])
    Z, w, beta = exact(X), exact(model.coef_[0]), exact(model.dual_coef_[0])
    slacks = np.maximum(0, 1 - y.astype(object) * (Z @ w + Fraction(model.intercept_[0])))
    beta[np.abs(beta).argmin()] -= beta.sum()
    implied = beta @ Z[model.support_]
    for proof in model.certificate_, certify(model, X, y):
        assert proof.primal >= w @ w / 2 + slacks.sum()
        assert proof.dual <= np.abs(beta).sum() - implied @ implied / 2
        assert proof.gap < 1e-6


def test_certify_judges_coef_and_its_tie_to_the_dual():
    X, y = noisy(80, 3)
    model = soft().fit(X, y)
    turned = copy.deepcopy(model)
    turned.coef_ = model.coef_ + np.array([0.1, 0, 0])
    proof = certify(turned, X, y)
    assert not proof.converged
    assert proof.primal == pytest.approx(objective(turned, X, y))
    assert proof.dual == pytest.approx(model.certificate_.dual)

    # Every row is still on its right side of the margin, but this β does not give that w.
    shifted, free = copy.deepcopy(model), np.flatnonzero(abs(model.dual_coef_[0]) < 1)
    beta = model.dual_coef_.copy()
    beta[0, free[:2]] += [0.01, -0.01]
    shifted.dual_coef_ = beta
    proof = certify(shifted, X, y)
    assert not proof.converged
    assert proof.primal == pytest.approx(model.certificate_.primal)
    assert proof.dual < model.certificate_.dual


@own_solvers
def test_thousands_of_equal_rows_on_the_margin(solver):
    X, y = noisy(200, 30, density=0.1)
    X, y = np.vstack([X, np.zeros((3000, 30))]), np.append(y, np.full(3000, -1))
    model = soft(solver=solver, tol=1e-8).fit(sparse.csr_array(X), y)
    merged = soft().fit(X[:201], y[:201], np.append(np.ones(200), 3000))
    assert model.intercept_[0] == pytest.approx(-1)
    assert_allclose(model.coef_, merged.coef_, atol=1e-6)


@own_solvers
@pytest.mark.parametrize("scale", [1e-6, 1e6])
@pytest.mark.parametrize("n_rows", [40, 3000])
def test_thin_hard_margin(solver, scale, n_rows):
    rng, y = np.random.default_rng(0), np.resize([1, -1], n_rows)
    X = rng.normal(size=(n_rows // 2, 3)).repeat(2, axis=0)
    X[:, 0] = y * (1e-5 + abs(X[:, 0]) * (np.arange(n_rows) >= 20))
    X = scale * X @ np.linalg.qr(rng.normal(size=(3, 3)))[0]
    model = HardMarginSVC(kernel="linear", solver=solver).fit(X, y)
    assert model.margin_ == pytest.approx(1e-5 * scale, rel=1e-3)


@own_solvers
def test_hard_margin_on_raw_breast_cancer(solver):
    X, y = load_breast_cancer(return_X_y=True)
    model = HardMarginSVC(kernel="linear", solver=solver).fit(X, y)
    assert ((2 * y - 1) * model.decision_function(X)).min() > 0.999
    assert certify(model, X, y).gap < 1e-3 * model.certificate_.primal


@own_solvers
@pytest.mark.parametrize("seed", range(8))
def test_hard_verdict_matches_a_linear_programme(solver, seed):
    X, y = noisy(300, 6, noise=0.03, seed=seed)
    rows = -y[:, np.newaxis] * np.column_stack([X, np.ones(len(y))])
    is_separable = optimize.linprog(
        np.zeros(7), rows, -np.ones(len(y)), bounds=(None, None)
    ).success
    scales = np.array([1, 1, 1, 1, 1e4, 1e8])
    model = HardMarginSVC(kernel="linear", solver=solver)
    if is_separable:
        assert model.fit(X * scales, y).score(X * scales, y) == 1
        return
    with pytest.raises(NotSeparableError) as caught:
        model.fit(X * scales, y)
    rows, weights = caught.value.rows, caught.value.weights
    between_hulls = (weights * y[rows]) @ X[rows]
    assert abs(between_hulls).max() < 1e-9
    assert np.linalg.norm(between_hulls * scales) <= 2 * caught.value.margin_bound


@pytest.mark.parametrize(
    ("solver", "shape", "density"), [("cvxopt", (6000, 5), 1), ("cd", (3000, 50_000), 2e-4)]
)
def test_forms_no_square_and_densifies_nothing(solver, shape, density):
    X = sparse.random_array(shape, density=density, format="csr", rng=0)
    y = np.arange(shape[0]) % 2
    soft(solver=solver).fit(X[:300], y[:300])
    tracemalloc.start()
    soft(solver=solver, cache_size=20).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < shape[0] ** 2


def test_cvxopt_refuses_by_the_width():
    X = sparse.random_array((3000, 2000), density=1e-3, format="csr", rng=0)
    with pytest.raises(ValueError, match=r'would need 123 MB.*solver="cd"'):
        soft(solver="cvxopt", cache_size=50).fit(X, np.arange(3000) % 2)


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_cd_refuses_other_kernels(kernel):
    with pytest.raises(ValueError, match="needs a linear kernel"):
        soft(kernel=kernel, solver="cd").fit(np.eye(4), [0, 0, 1, 1])


@own_solvers
def test_every_max_iter_gives_a_feasible_model_with_true_bounds(solver):
    X, y = noisy(400, 4)
    X *= [1, 1, 30, 1e4]
    whole = soft(solver=solver, tol=1e-9).fit(X, y)
    for max_iter in {1, 2, *np.linspace(3, whole.n_iter_[0], 8, dtype=int).tolist()}:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = soft(solver=solver, max_iter=max_iter).fit(X, y)
        proof = certify(model, X, y)
        assert model.n_iter_[0] <= max_iter
        assert [each.category for each in caught] == [ConvergenceWarning] * (not proof.converged)
        assert -np.inf < proof.dual <= whole.certificate_.primal
        assert proof.primal == pytest.approx(objective(model, X, y))


@own_solvers
def test_deadline_and_report_stop_a_solve(solver):
    X, y = noisy(400, 4)
    gram, problem = gram_of(Linear(), X * 100), margin(y * 1.0, np.ones(400))
    assert fit_machines(gram, problem, solver, Budget(deadline=0)).statuses == Status.MAX_TIME
    heard = []
    budget = Budget(report=lambda n_iter, violation: heard.append(n_iter) or len(heard) == 5)
    assert fit_machines(gram, problem, solver, budget).statuses == Status.CALLBACK
    assert heard == sorted(heard)


def test_a_start_saves_work_on_a_subset():
    X, y = noisy(1200, 2000, density=0.01)
    rows = np.arange(0, 1200, 2)
    gram = gram_of(Linear(), sparse.csr_array(X)).subset(rows)
    problem = margin(y[rows] * 1.0, np.ones(600))
    cold = fit_machines(gram, problem, "cd", Budget(tol=1e-6))
    beta = np.bincount(cold.rows, cold.beta, 600)
    start = beta.copy()
    warm = fit_machines(gram, problem, "cd", Budget(), start)
    assert warm.n_iter == 1 < cold.n_iter
    assert_array_equal(start, beta)
    expected = soft(tol=1e-6).fit(X[rows], y[rows]).coef_[0]
    assert_allclose(warm.beta @ X[rows[warm.rows]], expected, atol=1e-4)


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
def test_many_machines_do_not_depend_on_the_threads(multiclass):
    X, y = (each[:600] for each in load_digits(return_X_y=True))
    models = []
    for n_threads in 1, 2:
        with threadpool_limits(n_threads):
            models.append(soft(multiclass=multiclass).fit(X, y))
    assert_array_equal(models[0].coef_, models[1].coef_)
    assert certify(models[0], X, y).converged
