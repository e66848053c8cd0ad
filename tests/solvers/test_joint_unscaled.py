"""The joint machine where columns differ hugely in scale, and where a fit stops short."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from skl_svm import HardMarginSVC, NotSeparableError, SoftMarginSVC, certify
from skl_svm.kernels import Linear
from skl_svm.losses import multiclass_hinge
from skl_svm.problems.builders import joint_margin
from skl_svm.solvers.block_ascent import by_columns
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.policy import starting_point
from tests.seams import gram_of

JOINT = {"kernel": "linear", "multiclass": "joint"}


def blobs(n_rows, n_classes=3, width=3):
    rng, y = np.random.RandomState(0), np.arange(n_rows) % n_classes
    return rng.randn(n_rows, width) + rng.randn(n_classes, width)[y], y


def objective(model, X, y):
    return (model.coef_**2).sum() / 2 + multiclass_hinge(model.decision_function(X), y).sum()


@pytest.mark.parametrize("solver", ["cvxopt", "smo", "cd"])
@pytest.mark.parametrize("scale", [1e6, 1e9])
def test_hard_margin_beside_a_huge_column(solver, scale):
    # Neighbours across a boundary are 1 apart, and agree in the huge column.
    X, y = np.c_[0:6, scale * np.array([0, 1, 1, 0, 0, 1])], [0, 0, 1, 1, 2, 2]
    model = HardMarginSVC(solver=solver, **JOINT).fit(X, y)
    assert_allclose(model.coef_[:, 0], [-2, 0, 2], atol=1e-6)
    assert model.certificate_.primal == pytest.approx(4)
    assert certify(model, X, y).converged


@pytest.mark.parametrize("scale", [1e6, 1e9])
def test_overlap_is_proved_in_the_small_column_too(scale):
    turns = np.exp(2j * np.pi * np.arange(3) / 3)
    pinwheel = np.outer(turns, [1 + 1j, -1.5 + 1j, 9 + 1j]).ravel()
    X, y = np.c_[pinwheel.real, scale * pinwheel.imag], np.repeat([0, 1, 2], 3)
    with pytest.raises(NotSeparableError, match="Classes 0, 1 and 2") as caught:
        HardMarginSVC(**JOINT).fit(X, y)
    difference = caught.value.weights.T @ X[caught.value.rows]
    assert_allclose(difference / [1, scale], 0, atol=1e-8)
    assert np.linalg.norm(difference) <= caught.value.margin_bound


@pytest.mark.parametrize("solver", ["cvxopt", "cd"])
@pytest.mark.parametrize(("n_rows", "scale", "offset"), [(45, 3e7, 1.7e9), (600, 1e6, 0)])
def test_huge_column_has_a_free_weight(solver, n_rows, scale, offset):
    # At a scale of 300, the first column's penalty is already next to nothing.
    X, y = blobs(n_rows)
    mild = SoftMarginSVC(solver="cvxopt", **JOINT).fit(X * [300, 1, 1], y)
    X = X * [scale, 1, 1] + [offset, 0, 0]
    model = SoftMarginSVC(solver=solver, **JOINT).fit(X, y)
    assert objective(model, X, y) == pytest.approx(mild.certificate_.primal, rel=1e-5)
    assert certify(model, X, y).converged


def test_wide_sparse_rows_with_a_timestamp():
    X, y = blobs(60, 4, 200)
    X = X * (np.random.default_rng(0).random(X.shape) < 0.02)
    X[:, 5] = 1.7e9 + 3e7 * np.cos(np.arange(60))
    dense, rare = (SoftMarginSVC(**JOINT).fit(each, y) for each in (X, sparse.csr_array(X)))
    assert certify(rare, X, y).converged
    assert_allclose(rare.decision_function(X), dense.decision_function(X), atol=1e-5)


def test_newton_returns_the_best_primal_that_it_saw():
    """A later stop has seen all that an earlier one has, though its own last step may be worse."""
    X, y = blobs(45)
    X, objectives = X * [1e9, 1, 1], []
    n_iter = int(SoftMarginSVC(solver="cd", **JOINT).fit(X, y).n_iter_[0])
    for max_iter in range(n_iter // 4, 3 * n_iter // 4, 2):
        with pytest.warns(ConvergenceWarning, match="max_iter"):
            model = SoftMarginSVC(solver="cd", max_iter=max_iter, **JOINT).fit(X, y)
        objectives.append(objective(model, X, y))
    assert np.all(objectives <= np.minimum.accumulate(objectives) * (1 + 1e-9))
    assert objectives[-1] < objectives[0]


@pytest.mark.parametrize("solver", ["cvxopt", "smo"])
@pytest.mark.parametrize("max_iter", [1, 5])
@pytest.mark.parametrize(("kernel", "scale"), [("linear", 1e6), ("rbf", 1)])
def test_a_fit_cut_short_is_no_worse_than_all_zeros(solver, max_iter, kernel, scale):
    X, y = blobs(90)
    X, C = X * [scale, 1, 1], 1e4
    model = SoftMarginSVC(C, kernel=kernel, multiclass="joint", solver=solver, max_iter=max_iter)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit(X, y)
    assert C * multiclass_hinge(model.decision_function(X), y).sum() <= model.certificate_.primal
    assert model.certificate_.primal <= C * 90 * 2 * (1 + 1e-9)
    assert certify(model, X, y).primal == pytest.approx(model.certificate_.primal)


@pytest.mark.parametrize("seed", range(3))
def test_sweeps_meet_tol_after_a_long_row_has_restored_the_equalities(seed):
    """Newton's method would take over from a miss, and on raw counts it takes minutes."""
    rng, y = np.random.default_rng(seed), np.arange(400) % 8
    X = (rng.random((400, 3000)) < 0.01) * rng.integers(1, 4, (400, 3000)).astype(float)
    X[:8] *= 50
    problem = joint_margin(y, np.full(400, 0.1), 8)
    Q = problem.hessian(gram_of(Linear(), sparse.csr_array(X)))
    found = by_columns(Q, problem, Budget(), starting_point(Q, problem, None))
    gradient = 1 - problem.variables.of_rows(X @ (X.T @ problem.by_row(found.beta, 400)))
    assert problem.violation(found.beta, gradient) <= Budget().tol
