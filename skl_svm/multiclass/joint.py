"""One problem for all classes (Weston and Watkins): a score per class, and the highest wins."""

import math
from contextlib import nullcontext

import numpy as np
from scipy.spatial.distance import pdist, squareform

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import SMALL_ROWS, LinearGram
from skl_svm.multiclass.machine import ClassesOverlap, Machine, Task
from skl_svm.multiclass.one_vs_one import OneVsOne
from skl_svm.multiclass.one_vs_rest import OneVsRest
from skl_svm.multiclass.scheme import Classes, Fit, Starts, Watch
from skl_svm.solvers import chunking, qp
from skl_svm.solvers.joint import costs, exact, refined, solve_by_blocks
from skl_svm.solvers.joint.curvature import Curvature
from skl_svm.solvers.joint.forms import KernelForm, LinearForm
from skl_svm.solvers.joint.overlap import evidence
from skl_svm.solvers.joint.problem import JointProblem
from skl_svm.solvers.joint.weights import LinearCurvature
from skl_svm.solvers.solution import Budget, Solution, Status

# Up to this many variables, CVXOPT is done sooner than Numba loads.
_SMALL_VARIABLES = 3 * SMALL_ROWS


class Joint(OneVsRest):
    """Machine c is class c's score. Its β is column c of B, which is positive on that class."""

    @property
    def n_problems(self) -> int:
        return 1

    def gram_uses(self, codes: Indices) -> float:
        return 0.0  # The solver keeps the entries that it needs, stage by stage.

    def check_size(self, solver: str, task: Task, budget: Budget) -> None:
        n_bytes = costs.bytes_needed(task.gram, len(self.coding))
        allowed = max(budget.cache_bytes, qp.bytes_needed(chunking.largest_chunk(budget)))
        if solver == "cvxopt" and n_bytes > allowed:
            raise ValueError(
                f'solver="cvxopt" would need {n_bytes / 2**20:,.0f} MB of memory for the joint '
                f"problem of {len(task.gram):,} rows and {len(self.coding)} classes, and "
                f'cache_size allows {budget.cache_bytes / 2**20:,.0f} MB. Use solver="smo" or '
                '"auto", which never need the whole Gram matrix.'
            )

    def chosen_solver(self, solver: str, task: Task, is_definite: bool) -> str:
        is_linear = isinstance(task.gram, LinearGram)
        if solver == "cd" and not is_linear:
            raise ValueError('solver="cd" needs a linear kernel. For this one use solver="auto".')
        if solver == "auto" and len(task.gram) * (len(self.coding) - 1) > _SMALL_VARIABLES:
            return "cd" if is_linear else "smo"
        return super().chosen_solver(solver, task, is_definite)

    def fit(
        self,
        task: Task,
        solver: str,
        budget: Budget,
        starts: Starts | None = None,
        watch: Watch = nullcontext,
    ) -> Fit:
        """Solve the one problem. `starts` gives a guess at each column of B."""
        with watch(budget) as watched:
            return self._solve(task, solver, watched, starts)

    def _solve(self, task: Task, solver: str, budget: Budget, starts: Starts | None) -> Fit:
        problem = JointProblem.of(task.codes, task.limits, len(self.coding))
        rivalries = problem.rivalries
        if problem.box.is_hard:
            # Two classes that overlap are the usual obstacle, and have the plainest evidence.
            pairs = OneVsOne.plan(task, Classes(len(self.coding), np.ones(len(task.codes))))
            pairs.fit(task, solver, budget)

        Q = (LinearCurvature if isinstance(task.gram, LinearGram) else Curvature)(
            task.gram, rivalries
        )
        if solver == "cvxopt":
            solution = exact.solve_whole(Q, problem, budget)
        else:
            start = np.zeros(len(problem))
            if starts is not None:
                B = np.column_stack([starts(c) for c in range(len(self.coding))])
                guess = -B[rivalries.rows, rivalries.rival]
                start = problem.feasible(guess, np.where(guess > 0, 0.0, -1.0))
            form = LinearForm if solver == "cd" else KernelForm
            solution = solve_by_blocks(form, Q, problem, budget, start)
        if isinstance(Q, LinearCurvature):
            solution = refined(Q, problem, budget, solution)
        if solution.status is Status.OVERLAP:
            raise ClassesOverlap(evidence(Q, problem, solution.beta))
        return _fitted(Q, problem, solution, budget.tol)


def _fitted(Q: Curvature, problem: JointProblem, solution: Solution, tol: float) -> Fit:
    shifts = Q.intercept_shifts(solution)
    b = problem.intercepts(solution.beta, solution.gradient, shifts, tol)
    # A fit that stopped short may be worse than no model. Scaled down, it predicts the same.
    is_short = problem.violation(solution.beta, solution.gradient, solution.error) > tol
    if is_short and (scale := problem.best_scale(solution, b)) < 1:
        solution, b = Q.scaled(solution, scale), scale * b
    B = problem.rivalries.coefficients(solution.beta, len(Q.gram))
    if isinstance(Q, LinearCurvature):
        W = Q.weights(solution)
        weights, distances = [Q.gram.to_columns(w) for w in W], squareform(pdist(W))
    else:
        weights, distances = None, _distances(problem, B, solution.gradient)
    certificate = problem.certificate(solution, b, tol)

    def machine(c: int) -> Machine:
        rows = np.flatnonzero(B[:, c])
        return Machine(
            support=rows,
            beta=B[rows, c],
            intercept=float(b[c]),
            margin=math.nan,  # Only a pair of classes has a boundary.
            n_iter=solution.n_iter,
            status=solution.status,
            certificate=certificate,
            weights=None if weights is None else weights[c],
        )

    machines = [machine(c) for c in range(B.shape[1])]
    with np.errstate(divide="ignore"):
        return Fit(machines, machines[:1], 1 / distances)


def _distances(problem: JointProblem, B: Floats, gradient: Floats) -> Floats:
    """Return ‖wₚ − w_q‖. A row's scores less that of its own class are enough for it."""
    scores = np.zeros_like(B)
    scores[problem.rivalries.rows, problem.rivalries.rival] = gradient - 1
    inner = B.T @ scores
    squared = inner.diagonal() + inner.diagonal()[:, np.newaxis] - inner - inner.T
    return np.sqrt(np.maximum((squared + squared.T) / 2, 0.0))
