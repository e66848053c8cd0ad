"""One problem for all classes (Weston and Watkins): a score per class, and the highest wins."""

from contextlib import nullcontext

import numpy as np
from scipy.spatial.distance import pdist, squareform

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram
from skl_svm.gram.joint import JointHessian, JointLinearHessian
from skl_svm.multiclass.one_vs_one import OneVsOne
from skl_svm.multiclass.one_vs_rest import OneVsRest
from skl_svm.multiclass.scheme import Classes
from skl_svm.multiclass.task import Starts, Task
from skl_svm.problems import Problem, class_graph, joint_margin
from skl_svm.problems.certificate import proofs_of
from skl_svm.problems.joint import ClassFlows
from skl_svm.problems.solution import Solution
from skl_svm.solvers import policy
from skl_svm.solvers.budget import Budget, Watch
from skl_svm.solvers.fit import Fit
from skl_svm.solvers.machine import solved


class Joint(OneVsRest):
    """Machine c is class c's score. Its β is column c of B, which is positive on that class."""

    @property
    def n_problems(self) -> int:
        return 1

    def gram_uses(self, gram: Gram, codes: Indices, solver: str) -> float:
        return 0.0  # The solver keeps the entries that it needs, stage by stage.

    def check_size(self, solver: str, task: Task, budget: Budget) -> None:
        n_rivals = len(self.coding) - 1
        policy.check_size(solver, task.gram, len(task.gram) * n_rivals, budget, n_rivals)

    def chosen_solver(self, solver: str, task: Task, is_definite: bool, budget: Budget) -> str:
        n_variables = len(task.gram) * (len(self.coding) - 1)
        return policy.chosen_solver(solver, task.gram, is_definite, budget, None, n_variables)

    def fit(
        self,
        task: Task,
        solver: str,
        budget: Budget,
        starts: Starts | None = None,
        watch: Watch = nullcontext,
    ) -> Fit:
        """Solve the one problem."""
        n_classes = len(self.coding)
        problem = joint_margin(task.codes, task.limits, n_classes)
        Q = problem.variables.hessian(task.gram)
        assert isinstance(Q, JointHessian)
        rivals, rows = Q.contrasts.rival, Q.contrasts.rows
        guess = None if starts is None else -starts(rivals, rows)
        with watch(budget) as watched:
            if problem.is_hard:
                # Two classes that overlap are the usual obstacle, and have the plainest evidence.
                pairs = OneVsOne.plan(task, Classes(n_classes, np.ones(len(task.codes))))
                pairs.fit(task, solver, watched)
            solution = solved(task.gram, problem, solver, watched, guess)[1]
        return _fitted(Q, problem, solution, budget.tol)


def _fitted(Q: JointHessian, problem: Problem, solution: Solution, tol: float) -> Fit:
    b = _intercepts(Q, problem, solution, tol)
    if solution.violation(problem) > tol and (factor := _best_factor(problem, solution, b)) < 1:
        solution, b = solution.scaled(problem, factor), factor * b
    B, W = Q.contrasts.coefficients(solution.beta, len(Q.gram)), _weights(Q, solution)
    distances = _distances(Q, B, solution.gradient) if W is None else squareform(pdist(W))
    with np.errstate(divide="ignore"):
        margins = 1 / distances  # Only a pair of classes has a boundary.
    classes, rows = B.T.nonzero()
    return Fit(
        classes,
        rows,
        B[rows, classes],
        multipliers=b[:, np.newaxis],
        margins=margins,
        weights=W,
        n_iter=np.array([solution.n_iter]),
        statuses=np.array([solution.status]),
        proofs=proofs_of(problem, solution, b, tol),
    )


def _weights(Q: Gram, solution: Solution) -> Floats | None:
    """Return a row of weights on the features for each class, if the kernel is linear."""
    if not isinstance(Q, JointLinearHessian) or solution.primal is None:
        return None
    return Q.features.class_weights(solution.primal.w).T


def _intercepts(Q: JointHessian, problem: Problem, solution: Solution, tol: float) -> Floats:
    """Return the optimal b whose `intercept_` has the least norm, or the best fit if none is."""
    flows, beta = problem.equalities, solution.beta
    assert isinstance(flows, ClassFlows)
    if problem.violation(beta, solution.gradient) > tol:
        fitted = flows.fitted(solution.gradient, problem.is_free(beta))
        return fitted if solution.b is None else solution.b
    if isinstance(Q, JointLinearHessian) and (W := _weights(Q, solution)) is not None:
        shifts = W @ Q.gram.origin
    else:
        shifts = Q.gram.dropped_terms() @ Q.contrasts.coefficients(beta, len(Q.gram))
    leads = flows.least_leads(*problem.rising_and_falling(beta, solution.gradient, solution.error))
    b = class_graph.nearest_admissible(class_graph.relaxed(leads), shifts)
    return b - b.mean().round(12)  # A mean of mere rounding would spoil an intercept of exactly 0.


def _best_factor(problem: Problem, solution: Solution, b: Floats) -> float:
    """A fit that stopped short may be worse than no model. Scaled down, it predicts the same."""
    if problem.is_hard:
        return 1.0
    squared_norm = solution.squared_norms(problem)[0]
    margins = 1 - solution.gradient + problem.equalities.spread(b)

    def objective(factor: float) -> float:
        return float(factor**2 * squared_norm / 2 + problem.losses(1 - factor * margins).sum())

    if objective(1.0) <= objective(0.0):
        return 1.0
    return float(min(np.append(0.5 ** np.arange(1, 64), 0.0), key=objective))


def _distances(Q: JointHessian, B: Floats, gradient: Floats) -> Floats:
    """Return ‖wₚ − w_q‖. A row's scores less that of its own class are enough for it."""
    scores = np.zeros_like(B)
    scores[Q.contrasts.rows, Q.contrasts.rival] = gradient - 1
    inner = B.T @ scores
    squared = inner.diagonal() + inner.diagonal()[:, np.newaxis] - inner - inner.T
    return np.sqrt(np.maximum((squared + squared.T) / 2, 0.0))
