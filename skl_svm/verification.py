"""A fitted model's certificate, recomputed from its public attributes with no solver code."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skl_svm._runtime.arrays import Floats
from skl_svm._runtime.threads import parallel_map
from skl_svm.estimators.classifier import BaseSVC
from skl_svm.estimators.inputs import checked_sample_weight
from skl_svm.fitting import Bound, Labels, Settings
from skl_svm.fitting.classification import ClassPlan
from skl_svm.gram import Gram, LinearGram
from skl_svm.gram.joint import Factored
from skl_svm.inspection import checked_rows_and_codes, holds_support_vectors
from skl_svm.multiclass.scheme import Task
from skl_svm.problems import Problem, joint_margin, margin
from skl_svm.problems.certificate import Certificate, certificate_of, without_duality, worst_of
from skl_svm.problems.primal import Primal
from skl_svm.problems.solution import Solution
from skl_svm.solvers.budget import Budget

# A β that misses its constraints by more than this share of Σα is not a dual solution.
_FEASIBILITY = 1e-9


def certify(
    model: BaseSVC, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> Certificate:
    """Recompute a model's certificate from scratch, in float64.

    It costs about as much as `decision_function` on the training rows. A linear model is judged by
    `coef_` and `intercept_`, which make its predictions, and `dual_coef_` gives the dual bound.

    Parameters
    ----------
    model : SoftMarginSVC or HardMarginSVC
        A fitted model. For a Pipeline, pass its last step and the rows that reach it.
    X, y, sample_weight
        What the model was fitted on, in the same order.

    Returns
    -------
    Certificate

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skl_svm import SoftMarginSVC, certify
    >>> X, y = load_iris(return_X_y=True)
    >>> proof = certify(SoftMarginSVC().fit(X, y), X, y)
    >>> proof.converged, proof.gap < 1e-9, len(proof.machines)
    (True, True, 3)
    """
    X, codes = checked_rows_and_codes(model, X, y)
    if not holds_support_vectors(model, X):
        raise ValueError("certify needs the rows that the model was fitted on, in the same order.")
    weights = checked_sample_weight(sample_weight, len(codes))
    targets = Labels(model.classes_, codes, weights, model.class_weight_)
    coefficients = sparse.csr_array(model.dual_coef_)

    with model._model.machines.team(X):
        bound = Bound.of(model.kernel_, X, np.flatnonzero(targets.weights))
        plan = ClassPlan.of(bound, targets, Settings(model._objective(), "smo"), Budget())
        task = model._objective().task(bound.gram, plan.codes, targets.weights[plan.rows])

        def certify_machine(m: int) -> Certificate:
            beta = np.zeros(len(codes))
            beta[model.support_] = coefficients[[m]].toarray()[0]
            return _certify_binary(model, m, plan, task, beta)

        if model.multiclass_ == "joint":
            proofs = [_certify_joint(model, plan, task, len(codes))]
        else:
            proofs = parallel_map(certify_machine, range(len(model.coding_)))
        return worst_of(proofs if plan.is_definite else [*map(without_duality, proofs)])


def _certify_binary(
    model: BaseSVC, m: int, plan: ClassPlan, task: Task, all_beta: Floats
) -> Certificate:
    signs = model.coding_[m, plan.present][task.codes].astype(np.float64)
    rows = np.flatnonzero(signs)
    problem = margin(signs[rows], task.limits[rows])
    gram, beta = task.gram.subset(rows), all_beta[plan.rows[rows]]
    w = gram.from_columns(model.coef_[m]) if isinstance(gram, LinearGram) else None
    shift = gram.origin @ w if isinstance(gram, LinearGram) else gram.dropped_terms() @ beta
    found = _solution(gram, problem, beta, w)
    proof = certificate_of(problem, found, model.intercept_[[m]] + shift, model.tol)

    total = np.abs(all_beta).sum()
    miss = total - np.abs(beta.clip(problem.lower, problem.upper)).sum() + abs(beta.sum())
    return proof if miss <= _FEASIBILITY * total else without_duality(proof)


def _certify_joint(model: BaseSVC, plan: ClassPlan, task: Task, n_rows: int) -> Certificate:
    all_B = np.zeros((n_rows, len(model.coding_)))
    all_B[model.support_] = model.dual_coef_.T
    gram, B = task.gram, all_B[plan.rows]
    problem = joint_margin(task.codes, task.limits, len(model.coding_))
    alpha, w, shifts = problem.variables.guess(B), None, gram.dropped_terms() @ B
    if isinstance(gram, LinearGram):
        W = np.array([gram.from_columns(w) for w in model.coef_])
        w, shifts = (W.T @ problem.equalities.basis()).ravel(), W @ gram.origin
    found = _solution(problem.variables.hessian(gram), problem, alpha, w)
    proof = certificate_of(problem, found, model.intercept_ + shifts, model.tol)

    total = np.abs(all_B).sum()
    allowed = problem.variables.coefficients(alpha.clip(0, problem.upper), len(B))
    miss = total - np.abs(B).sum() + np.abs(B - allowed).sum() + np.abs(B.sum(axis=0)).sum()
    return proof if miss <= _FEASIBILITY * total else without_duality(proof)


def _solution(Q: Gram, problem: Problem, beta: Floats, w: Floats | None) -> Solution:
    if not isinstance(Q, Factored):
        return Solution(beta, problem.targets - Q.times(beta), Q.scales.product_error(beta))
    primal = Primal.of(Q, problem.targets, beta, w)
    return Solution(beta, primal.gradient, primal.error + primal.drift, primal=primal)
