"""One binary machine: from its rows and labels to its coefficients and certificate."""

import math
from dataclasses import dataclass

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram, LinearGram
from skl_svm.solvers.certificate import Certificate, certificate_of, linear_certificate
from skl_svm.solvers.overlap import Overlap, ends_unresolved, evidence
from skl_svm.solvers.primal import Primal
from skl_svm.solvers.problem import Problem
from skl_svm.solvers.solution import Budget, Solver, Status


@dataclass(frozen=True)
class Task:
    """What to fit: a Gram, each row's class, and each row's limit Csᵢ > 0 on α."""

    gram: Gram
    codes: Indices
    limits: Floats


@dataclass(frozen=True)
class Machine:
    """The score f(x) = ΣβⱼK(xⱼ, x) + b by the task's Gram, with j over its rows `support`."""

    support: Indices
    beta: Floats
    intercept: float
    margin: float
    n_iter: int
    status: Status
    certificate: Certificate
    weights: Floats | None
    """The w of f(x) = w·(x − m) + b, for a linear kernel and the Gram's origin m."""


class ClassesOverlap(Exception):
    """Ends a hard-margin fit at the first machine that has no margin."""

    def __init__(self, overlap: Overlap) -> None:
        super().__init__()
        self.overlap = overlap


def binary_problem(task: Task, sides: Floats) -> tuple[Indices, Problem]:
    """Return the rows and the problem of the machine that gives each class the label in `sides`."""
    signs = sides[task.codes]
    rows = np.flatnonzero(signs != 0)
    return rows, Problem.binary(signs[rows].astype(np.float64), task.limits[rows])


def fit_machine(
    task: Task, sides: Floats, solver: Solver, budget: Budget, start: Floats | None = None
) -> Machine:
    """Fit one machine. `start` is any guess at β, with an entry for each of the task's rows."""
    rows, problem = binary_problem(task, sides)
    gram = task.gram if len(rows) == len(task.gram) else task.gram.subset(rows)
    if start is not None:
        start = problem.feasible(start[rows], problem.targets)
    solution = solver(gram, problem, budget, start)
    beta, gradient = solution.beta, solution.gradient
    if solution.status is Status.OVERLAP or ends_unresolved(gram, problem, solution, budget.tol):
        overlap = evidence(gram, beta)
        raise ClassesOverlap(Overlap(rows[overlap.rows], overlap.weights, overlap.margin_bound))

    support, weights = np.flatnonzero(beta != 0), None
    if isinstance(gram, LinearGram):
        primal = solution.primal or Primal.of(gram, problem.targets, beta)
        intercept = problem.intercept(beta, primal.gradient)
        certificate = linear_certificate(problem, beta, primal, intercept, budget.tol)
        squared_norm = primal.w @ primal.w
        weights = gram.to_columns(primal.w)
    else:
        intercept = problem.intercept(beta, gradient)
        certificate = certificate_of(problem, beta, gradient, solution.error, intercept, budget.tol)
        squared_norm = beta @ (problem.targets - gradient)
    return Machine(
        support=rows[support],
        beta=beta[support],
        intercept=intercept,
        margin=float(squared_norm**-0.5) if squared_norm > 0 else math.inf,
        n_iter=solution.n_iter,
        status=solution.status,
        certificate=certificate,
        weights=weights,
    )
