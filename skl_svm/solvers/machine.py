"""From a problem to its machines' coefficients, intercepts and certificates."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import EPSILON, Floats, Indices
from skl_svm.gram import Gram, LinearGram
from skl_svm.gram.expansion import HARMLESS_OFFSET
from skl_svm.problems import Problem
from skl_svm.problems.certificate import proofs_of
from skl_svm.problems.overlap import ClassesOverlap, evidence
from skl_svm.problems.primal import sum_rounding
from skl_svm.problems.solution import Solution, Status
from skl_svm.solvers import batch, policy
from skl_svm.solvers.budget import Budget, Watch
from skl_svm.solvers.fit import Fit
from skl_svm.solvers.free_scale import in_own_scale, solve_in_own_scale

# Scores that move by less than this are as exact as they were.
_NEGLIGIBLE = 1e-9


def fit_machines(
    gram: Gram,
    problem: Problem,
    solver: str,
    budget: Budget,
    guess: Floats | None = None,
    watch: Watch = nullcontext,
) -> Fit:
    """Fit a machine with one score, or a batch of them. `guess` is any β, in the user's units."""
    if guess is not None:
        guess = guess / problem.unit
    if not policy.starts_in_batch(gram, problem, solver):
        with watch(budget) as watched:
            return _fit_alone(gram, problem, solver, watched, guess)

    is_exact = policy.exact_in_batch(gram, problem)
    if problem.has_free_scale:  # An earlier fit's β is in another scale.
        guess = None
    solution, n_steps = batch.solve(gram, problem, budget, guess, is_exact, watch)
    if problem.has_free_scale:
        problem, solution = in_own_scale(problem, solution)
    if isinstance(gram, LinearGram):  # Scores will come from w, whose two sums round once more.
        rounding = (sum_rounding(len(gram)) + sum_rounding(gram.row_entries)) / EPSILON
        solution = replace(
            solution, error=rounding * solution.error + EPSILON * HARMLESS_OFFSET / 2
        )
    fit = _fit_of(gram, problem, solution, budget, n_steps)
    is_left = policy.left_by_batch(fit, is_exact, budget)
    if not is_left.any():
        return fit

    parts, numbers = [fit.only(~is_left)], [np.flatnonzero(~is_left)]
    for m in np.flatnonzero(is_left).tolist():
        rows, own, variables = problem.of_machine(m)
        try:
            beta = None if own.is_hard or own.has_free_scale else solution.beta[variables]
            part = _fit_alone(
                gram.subset(rows), own, policy.after_batch(gram), budget, beta, n_steps[m]
            )
        except ClassesOverlap as failure:
            raise failure.among(rows) from None
        parts.append(replace(part, rows=rows[part.rows]))
        numbers.append(np.array([m]))
    return Fit.joined(parts, numbers)


def solved(
    gram: Gram, problem: Problem, solver: str, budget: Budget, guess: Floats | None, n_iter: int = 0
) -> tuple[Problem, Solution]:
    """Return one problem in its final scale with its solution, or raise `ClassesOverlap`."""
    Q = problem.variables.hessian(gram)
    if problem.has_free_scale:
        problem, solution = solve_in_own_scale(Q, problem, solver, budget, guess)
    else:
        start = policy.starting_point(Q, problem, guess, n_iter)
        solution = policy.solve(Q, problem, solver, budget, start)
    if solution.status is Status.OVERLAP:
        raise ClassesOverlap(evidence(gram, problem, solution.beta))
    return problem, solution


def _fit_alone(
    gram: Gram, problem: Problem, solver: str, budget: Budget, guess: Floats | None, n_iter: int = 0
) -> Fit:
    problem, solution = solved(gram, problem, solver, budget, guess, int(n_iter))
    return _fit_of(gram, problem, solution, budget, np.array([solution.n_iter]))


def _fit_of(
    gram: Gram, problem: Problem, solution: Solution, budget: Budget, n_iter: Indices
) -> Fit:
    b, unit = _multipliers(gram, problem, solution), problem.unit
    machines, rows, beta = problem.coefficients(solution.beta, len(gram))
    weights = np.full(problem.n_machines, None) if isinstance(gram, LinearGram) else None
    if isinstance(gram, LinearGram) and (primal := solution.primal) is not None:
        assert weights is not None
        rounding = _rounding_without_w(gram, problem, solution)
        if rounding.max() < _NEGLIGIBLE:
            solution = replace(solution, error=solution.error + rounding)
        else:
            weights[0] = unit * primal.w
    with np.errstate(divide="ignore"):
        margins = np.maximum(solution.squared_norms(problem), 0.0) ** -0.5 / unit
    return Fit(
        machines,
        rows,
        unit * beta,
        multipliers=(unit * b + problem.level).reshape(problem.n_machines, -1),
        margins=margins,
        weights=weights,
        n_iter=n_iter,
        statuses=np.where(n_iter < budget.max_iter, solution.status, Status.MAX_ITER),
        proofs=proofs_of(problem, solution, b, budget.tol),
    )


def _rounding_without_w(gram: LinearGram, problem: Problem, solution: Solution) -> Floats:
    """Bound how far the scores move if β alone makes them. Only a long w is worth leaving out."""
    assert solution.primal is not None
    if gram.width <= len(gram) or solution.status is not Status.DONE:
        return np.array(np.inf)
    scales = gram.scales[problem.variables.of_rows(np.arange(len(gram)))]
    return solution.primal.drift + scales.product_error(solution.beta)


def _multipliers(gram: Gram, problem: Problem, solution: Solution) -> Floats:
    beta, gradient, b = solution.beta, solution.gradient, solution.multipliers(problem)
    if not problem.boundary_is_inside:
        return b
    # A prediction rounds in its own way, by as much again.
    rounding = gram.scales.product_error(beta) + 4 * EPSILON * (np.abs(problem.targets) + np.abs(b))
    rising, falling = problem.rising_and_falling(beta, gradient, solution.error + 2 * rounding)
    if np.isinf(rising).all():  # Every row may be outside, but those on the boundary are not.
        rising = (gradient + solution.error + 2 * rounding)[[falling.argmin()]]
    return np.maximum(b, rising.max())
