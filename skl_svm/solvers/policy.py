"""Which method starts, and which takes over when one stops short.

    solver      on a kernel                          on features (a linear kernel)
    "cvxopt"    interior point                       interior point, low-rank where that is smaller
    "smo"       SMO, in float32 and then float64     the same
    "cd"                                             coordinate descent
    too slow    Newton's method, on the kernel or    Newton's method, which carries w
    or coarse   on features that span it, if that
                is cheaper; then chunks
    small       the active-set finish                the same, or Newton's method

Under "smo", small machines start together in a compiled batch, and those that it leaves unsettled
go on as above. The joint machine has block ascent in place of SMO and coordinate descent,
since its equalities leave no pair of variables that can move alone.
"""

import math
from dataclasses import replace

import numpy as np

from skl_svm._runtime import jit
from skl_svm._runtime.arrays import Floats, Indices, Mask
from skl_svm.gram import SMALL_ROWS, Gram, LinearGram
from skl_svm.gram.joint import Factored, JointHessian
from skl_svm.gram.wide import WideGram
from skl_svm.problems import Problem
from skl_svm.problems.overlap import hulls_meet, is_unresolved
from skl_svm.problems.solution import Solution, Status
from skl_svm.solvers import active_set, block_ascent, chunking, coordinate, costs, newton, smo
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.fit import Fit
from skl_svm.solvers.interior_point import dense, low_rank
from skl_svm.solvers.precision import in_rising_precision

SOLVERS = ("cvxopt", "smo", "cd")
# Up to this many variables on few rows, CVXOPT is done sooner than Numba loads.
_SMALL_VARIABLES = 3 * SMALL_ROWS
# What CVXOPT takes for a small machine.
_SECONDS_PER_MACHINE = 0.01
BATCH_ROWS = 1024
"""A batch stores the Gram of about this many rows. A fit of twice as many is still one batch."""


def solve(Q: Gram, problem: Problem, solver: str, budget: Budget, start: Solution) -> Solution:
    """Solve to `budget.tol`, or exactly where the problem is small or the solver is "cvxopt"."""
    if isinstance(Q, Factored):
        return _on_features(Q, problem, solver, budget, start)
    solution = _on_kernel(Q, problem, solver, budget, start)
    is_suspect = problem.is_hard and solution.status is Status.DONE
    if is_suspect and is_unresolved(Q, problem, solution, budget.tol):
        return replace(solution, status=Status.OVERLAP)
    return solution


def _on_kernel(Q: Gram, problem: Problem, solver: str, budget: Budget, start: Solution) -> Solution:
    if solver == "cvxopt":
        return dense.solve(Q, problem, budget, start)
    exact = costs.OnKernel(Q, problem, budget)
    solution = _by_entries(Q, problem, replace(budget, next_cost=exact.least), start)
    if solution.status not in (Status.SLOW, Status.COARSE):
        return solution
    n_free = int(problem.is_free(solution.beta).sum())
    cheapest = exact.least(n_free, math.inf)
    if cheapest == math.inf or cheapest == exact.chunking(n_free):
        return chunking.solve(Q, problem, budget, solution)
    if cheapest == exact.newton(n_free):
        solution = newton.on_kernel(Q, problem, budget, solution)
    else:
        features, nearby, start = exact.pivots.approximation(Q, solution)
        found = newton.on_features(features, nearby, budget, start)
        solution = Solution.at(Q, problem, found.beta, found.n_iter, found.status)
    return solution if solution.status.is_limit else chunking.solve(Q, problem, budget, solution)


def _on_features(
    Q: Factored, problem: Problem, solver: str, budget: Budget, start: Solution
) -> Solution:
    shape = Q.features.width, Q.features.row_entries
    budget = replace(budget, next_cost=lambda n_free, _: costs.newton_on_features(*shape, n_free))
    is_exact = solver == "cvxopt" or is_small(Q)
    if solver == "cvxopt" and Q.features.width < len(Q):
        solution = low_rank.solve(Q, problem, budget, start)
    elif solver == "cvxopt":
        solution = dense.solve(Q, problem, budget, start)
    elif solver == "smo":
        solution = _by_entries(Q, problem, budget, start)
    elif isinstance(Q, JointHessian):
        solution = in_rising_precision(block_ascent.by_columns, Q, problem, budget, start)
    else:
        solution = coordinate.solve(Q, problem, budget, start)

    if solution.status is Status.OVERLAP and hulls_meet(Q, problem, solution.beta):
        return solution
    if solution.primal is None:
        solution = solution.with_weights(Q, problem)
    goal = min(budget.tol, newton.NEAR_ROUNDING) if is_exact else budget.tol
    is_done = solution.status is Status.DONE and solution.violation(problem) <= goal
    if is_done or solution.status.is_limit:
        return solution
    return newton.on_features(Q, problem, budget, solution, is_exact=is_exact)


def _by_entries(Q: Gram, problem: Problem, budget: Budget, start: Solution) -> Solution:
    method = block_ascent.by_entries if isinstance(Q, JointHessian) else smo.solve
    solution = in_rising_precision(method, Q, problem, budget, start, single=not is_small(Q))
    if solution.status is not Status.DONE or not is_small(Q):
        return solution
    is_affordable = problem.is_free(solution.beta).sum() <= costs.largest_chunk(0)
    return active_set.finish(Q, problem, solution) if is_affordable else solution


def is_small(Q: Gram) -> bool:
    """Tell whether the problem has so few rows that it is solved exactly."""
    return len(Q.distinct()) <= SMALL_ROWS


def starting_point(Q: Gram, problem: Problem, beta: Floats | None, n_iter: int = 0) -> Solution:
    """Return zeros, or a guess made feasible. Its gradient is in the first method's precision."""
    zeros = np.zeros(len(problem))
    if beta is None:
        return Solution(zeros, problem.targets, zeros, n_iter)
    beta = problem.feasible(beta)
    return Solution(
        beta, problem.targets - (Q if is_small(Q) else Q.in_float32()).times(beta), zeros, n_iter
    )


def batched(gram: Gram, sizes: Indices, solver: str) -> Mask:
    """Mark the machines, of so many rows each, that are to start in a batch."""
    if isinstance(gram, WideGram):
        return np.full(len(sizes), solver == "smo")
    is_narrow = not isinstance(gram, LinearGram) or gram.width <= SMALL_ROWS
    if solver != "smo" or len(sizes) == 1 or not is_narrow:
        return sizes <= (SMALL_ROWS if solver == "smo" else 0)
    # Past this size, float32 repays a machine's Python, unless all the machines share one Gram.
    return sizes <= (BATCH_ROWS if len(gram) <= 2 * BATCH_ROWS else BATCH_ROWS // 2)


def starts_in_batch(gram: Gram, problem: Problem, solver: str) -> bool:
    is_stored = is_small(gram) or isinstance(gram, WideGram)
    return problem.n_machines > 1 or (solver == "smo" and is_stored)


def exact_in_batch(gram: Gram, problem: Problem) -> Mask:
    """Mark the machines that go on to rounding. A linear one is promised a small gap too."""
    is_always = is_small(gram) or problem.has_free_scale or isinstance(gram, LinearGram)
    return (problem.sizes <= SMALL_ROWS) | is_always


def left_by_batch(fit: Fit, is_exact: Mask, budget: Budget) -> Mask:
    """Mark the machines that are short of their goal, and have not met a limit."""
    goals = np.where(is_exact, min(budget.tol, newton.NEAR_ROUNDING), budget.tol)
    return ~(fit.proofs["kkt_violation"] <= goals) & (fit.statuses == Status.DONE)


def after_batch(gram: Gram) -> str:
    """Return the solver of a machine that a batch has left."""
    return "cd" if isinstance(gram, LinearGram) else "smo"


def repays_compiler(n_machines: int, budget: Budget) -> bool:
    """Tell whether so many more small machines are to be batched. Either way each is exact.

    An iteration is not the same in both, so a limit on them keeps to one.
    """
    is_due = jit.repays_compiler(_SECONDS_PER_MACHINE * n_machines)
    return is_due and budget.max_iter == math.inf


def chosen_solver(
    name: str,
    gram: Gram,
    is_definite: bool,
    budget: Budget,
    sizes: Indices | None,
    n_variables: int = 0,
) -> str:
    """Resolve "auto", and refuse a kernel that the named solver cannot take.

    `sizes` has the rows of each machine, or is None for the joint one. "warm" is "auto" for one of
    many fits that start from each other, which CVXOPT cannot do.
    """
    has_features = isinstance(gram, Factored)
    if name in ("auto", "warm"):
        is_quick = is_definite and is_small(gram) and n_variables <= _SMALL_VARIABLES
        if is_quick and (
            sizes is None or (name == "auto" and not repays_compiler(len(sizes), budget))
        ):
            return "cvxopt"
        is_batch = sizes is not None and batched(gram, sizes, "smo").all()
        return "cd" if has_features and not (is_batch or gram.is_remote) else "smo"
    if name == "cd" and not has_features:
        raise ValueError(
            'solver="cd" works on the columns of X, so it needs a linear kernel: "linear", Linear, '
            'Bilinear, or a weighted sum of them. For this kernel use solver="auto" or "smo".'
        )
    if name == "cvxopt" and not is_definite:
        raise ValueError(
            "The kernel is not positive semidefinite on these rows, so the dual is not a convex QP "
            'and solver="cvxopt" cannot take it. Mend the kernel (skl_svm.kernels.check_mercer '
            'helps), or use solver="smo" to stop at a stationary point.'
        )
    return name


def check_size(name: str, gram: Gram, n_variables: int, budget: Budget, n_scores: int = 1) -> None:
    """Refuse a problem that is too large for the named solver. It has so many free scores."""
    if name != "cvxopt" or n_variables <= costs.largest_chunk(budget.cache_bytes):
        return
    n_bytes, other = costs.dense_bytes(n_variables), "smo"
    if isinstance(gram, Factored):
        width, other = n_scores * gram.features.width, "cd"
        n_bytes = costs.low_rank_bytes(n_variables, width) if width < n_variables else n_bytes
    if n_bytes > budget.cache_bytes:
        raise ValueError(
            f'solver="cvxopt" would need {n_bytes / 2**20:,.0f} MB of memory for a problem of '
            f"{n_variables:,} variables, and cache_size allows {budget.cache_bytes / 2**20:,.0f} "
            f'MB. Use solver="{other}" or "auto", which never need the whole Gram matrix.'
        )
