"""One problem for all classes (Weston and Watkins): a score per class, and the highest wins."""

from contextlib import nullcontext
from dataclasses import replace
from typing import cast

import numpy as np
from scipy.spatial.distance import pdist, squareform

from skl_svm._runtime.arrays import Floats
from skl_svm.fitting.binary import BinaryMachines, Starts
from skl_svm.gram import Contrasts
from skl_svm.prepare import Prepared, Space
from skl_svm.problems import Problem, Solution
from skl_svm.problems.builders import joint_margin
from skl_svm.problems.certificate import proofs_of
from skl_svm.problems.flows import ClassFlows, nearest_admissible, relaxed
from skl_svm.solvers.budget import Budget, Watch
from skl_svm.solvers.machines import Machines, solved


def fit_joint(
    prepared: Prepared,
    pairs: BinaryMachines,
    solver: str,
    budget: Budget,
    starts: Starts | None,
    watch: Watch,
) -> Machines:
    """Machine c is class c's score. Its β is column c of B, which is positive on that class."""
    gram, problem = prepared.gram, joint_margin(pairs.codes, pairs.limits, len(pairs.counts))
    contrasts = cast(Contrasts, problem.variables)
    guess = starts and -starts(contrasts.rival, contrasts.rows)
    with watch(budget) as watched:
        if problem.is_hard:
            # Two classes that overlap are the usual obstacle, and have the plainest evidence.
            pairs.fit(solver, watched, None, nullcontext)
        solution = solved(gram, problem, solver, watched, guess)[1]
    if solution.violation(problem) > budget.tol:
        solution = _no_worse_than_none(problem, solution)
    B, W = problem.by_row(solution.beta, len(gram)), None
    if solution.primal is not None:
        W = contrasts.features(gram.features).class_weights(solution.primal.w).T
    if solution.b is None:
        shifts = prepared.offsets() @ B if W is None else W @ cast(Space, prepared.space).at_origin
        solution = replace(solution, b=_least_intercepts(problem, solution, shifts))
    b, (classes, rows) = solution.multipliers(problem), B.T.nonzero()
    return Machines(
        classes,
        rows,
        B[rows, classes],
        multipliers=b[:, np.newaxis],
        squared_norms=_distances(contrasts, B, solution)
        if W is None or gram.has_rest
        else squareform(pdist(W)) ** 2,
        weights=W if W is not None or not gram.width else np.full(len(b), None),
        n_iter=np.array([solution.n_iter]),
        statuses=np.array([solution.status]),
        proofs=proofs_of(problem, solution, b, budget.tol),
    )


def _least_intercepts(problem: Problem, solution: Solution, shifts: Floats) -> Floats:
    """Return the optimal b whose `intercept_` has the least norm."""
    ends = problem.up_and_low(solution.beta, solution.gradient, solution.error)
    b = nearest_admissible(relaxed(cast(ClassFlows, problem.equalities).least_leads(*ends)), shifts)
    return b - b.mean().round(12)  # A mean of mere rounding would spoil an intercept of exactly 0.


def _no_worse_than_none(problem: Problem, solution: Solution) -> Solution:
    """A fit that stopped short may be worse than no model. Scaled down, it predicts the same."""
    if solution.b is None:
        b = problem.equalities.fitted(solution.gradient, problem.is_free(solution.beta))
        solution = replace(solution, b=b)
    squared_norm = solution.squared_norms(problem)[0]
    margins = 1 - solution.gradient + problem.equalities.spread(solution.multipliers(problem))

    def objective(factor: float) -> float:
        losses = problem.losses(solution.beta, 1 - factor * margins)
        return float(factor**2 * squared_norm / 2 + losses.sum())

    if problem.is_hard or objective(1.0) <= objective(0.0):
        return solution
    return solution.scaled(problem, min(np.append(0.5 ** np.arange(1, 64), 0.0), key=objective))


def _distances(contrasts: Contrasts, B: Floats, solution: Solution) -> Floats:
    """Return ‖wₚ − w_q‖². A row's scores less that of its own class are enough for it."""
    scores = np.zeros_like(B)
    scores[contrasts.rows, contrasts.rival] = solution.gradient - 1
    inner = B.T @ scores
    squared = inner.diagonal() + inner.diagonal()[:, np.newaxis] - inner - inner.T
    return (squared + squared.T) / 2
