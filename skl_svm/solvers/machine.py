"""One machine: from its problem to its coefficients, intercept and certificate."""

import math
from dataclasses import dataclass, replace

import numpy as np

from skl_svm._runtime.arrays import EPSILON, Floats, Indices
from skl_svm.gram import Gram, LinearGram
from skl_svm.problems import Problem
from skl_svm.problems.certificate import Certificate, certificate_of
from skl_svm.problems.overlap import ClassesOverlap, evidence
from skl_svm.problems.solution import Solution, Status
from skl_svm.solvers import policy
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.free_scale import solve_in_own_scale


@dataclass(frozen=True)
class Machine:
    """The score f(x) = ΣβⱼK(xⱼ, x) + b by the Gram, with j over its rows `support`."""

    support: Indices
    beta: Floats
    intercept: float
    multipliers: Floats
    """One for each equality. The intercept is their mean."""
    margin: float
    """1/‖w‖"""
    n_iter: int
    status: Status
    certificate: Certificate
    weights: Floats | None
    """The w of f(x) = w·(x − m) + b, for a linear kernel and the Gram's origin m."""


def fit_machine(
    gram: Gram, problem: Problem, solver: str, budget: Budget, start: Floats | None = None
) -> Machine:
    """Fit a machine with one score. `start` is any guess at each row's coefficient."""
    Q = problem.variables.hessian(gram)
    problem, solution = solved(gram, Q, problem, solver, budget, start)
    b, unit = _multipliers(Q, problem, solution), problem.unit
    beta = problem.variables.coefficients(solution.beta, len(gram))
    support, squared_norm, weights = np.flatnonzero(beta), solution.squared_norm(problem), None
    if isinstance(gram, LinearGram) and solution.primal is not None:
        weights = gram.to_columns(unit * solution.primal.w)
    return Machine(
        support=support,
        beta=unit * beta[support],
        intercept=float(unit * b.mean() + problem.level),
        multipliers=unit * b + problem.level,
        margin=squared_norm**-0.5 / unit if squared_norm > 0 else math.inf,
        n_iter=solution.n_iter,
        status=solution.status,
        certificate=certificate_of(problem, solution, b, budget.tol),
        weights=weights,
    )


def solved(
    gram: Gram, Q: Gram, problem: Problem, solver: str, budget: Budget, start: Floats | None
) -> tuple[Problem, Solution]:
    """Return the problem in its final scale with its solution, or raise `ClassesOverlap`."""
    guess = None if start is None else problem.variables.guess(start) / problem.unit
    if problem.has_free_scale:
        problem, solution = solve_in_own_scale(Q, problem, solver, budget, guess)
    else:
        solution = policy.solve(
            Q, problem, solver, budget, policy.starting_point(Q, problem, guess)
        )
    if solution.status is Status.OVERLAP:
        raise ClassesOverlap(evidence(gram, problem, solution.beta))
    return problem, solution if solution.status.is_limit else replace(solution, status=Status.DONE)


def _multipliers(Q: Gram, problem: Problem, solution: Solution) -> Floats:
    beta, gradient = solution.beta, solution.gradient
    b = solution.multipliers(problem)
    if not problem.boundary_is_inside:
        return b
    # A prediction rounds in its own way, by as much again.
    rounding = Q.scales.product_error(beta) + 4 * EPSILON * (
        np.abs(problem.targets) + np.abs(b).max()
    )
    rising, falling = problem.rising_and_falling(beta, gradient, solution.error + 2 * rounding)
    if np.isinf(rising).all():  # Every row may be outside, but those on the boundary are not.
        rising = (gradient + solution.error + 2 * rounding)[[falling.argmin()]]
    return np.maximum(b, rising.max())
