"""Which method starts, and which takes over when one stops short.

    solver      where the kernel has a rest          on features alone (a linear kernel)
    "cvxopt"    interior point                       interior point, low-rank where that is smaller
    "smo"       SMO, in float32 and then float64     the same
    "cd"                                             coordinate descent

Where that is too slow or too coarse, Newton's method takes over, which carries the weights w of any
features. On a kernel without features, it may run on features that span the kernel, and chunks
follow it or take its place, whichever is cheapest.

Under "cd", a squared loss on few features takes whole Newton steps in place of the sweeps. L1 and
most small problems begin with Newton's method.

Small problems are finished exactly. Under "smo", small machines start together in a compiled batch,
and those that it leaves unsettled go on as above. The joint machine has block ascent in place of
SMO and coordinate descent, since its equalities leave no pair of variables that can move alone.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Mask
from skl_svm._runtime.jit import repays_compiler
from skl_svm.gram import SMALL_ROWS, Contrasts, Gram
from skl_svm.problems import Problem, Solution, Status
from skl_svm.problems.overlap import hulls_meet, is_unresolved
from skl_svm.solvers import (
    active_set,
    block_ascent,
    chunking,
    coordinate,
    costs,
    interior_point,
    newton,
    smo,
    unit_steps,
)
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.precision import in_rising_precision

SOLVERS = ("cvxopt", "smo", "cd")

BATCH_ROWS = 1024
"""A batch stores the Gram of about this many rows. A fit of twice as many is still one batch."""
# CVXOPT takes about so long over a small machine.
_SMALL_SECONDS = 0.01
# About a tenth of a second. Many classes on many columns cost more, however few the rows.
_QUICK_NEWTON = 5e9


def solve(Q: Gram, problem: Problem, solver: str, budget: Budget, start: Solution) -> Solution:
    """Solve to `budget.tol`, or exactly where the problem is small or the solver is "cvxopt"."""
    exact, is_exact = costs.ExactMethods(Q, problem, budget), solver == "cvxopt" or is_small(Q)
    solution = _first(Q, problem, solver, replace(budget, next_cost=exact.least), start)
    if costs.carries_weights(Q):
        return _with_weights(Q, problem, budget, solution, is_exact)
    if solution.status in (Status.SLOW, Status.COARSE):
        solution = _by_cheapest(Q, problem, budget, solution, exact)
    is_suspect = problem.is_hard and solution.status is Status.DONE
    if is_suspect and is_unresolved(Q, problem, solution, budget.tol):
        return replace(solution, status=Status.OVERLAP)
    return solution


def _first(Q: Gram, problem: Problem, solver: str, budget: Budget, start: Solution) -> Solution:
    is_joint = isinstance(problem.variables, Contrasts)
    if solver == "cvxopt":
        is_low_rank = not Q.has_rest and Q.width < len(Q)
        method = interior_point.on_features if is_low_rank else interior_point.on_entries
        return method(Q, problem, budget, start)
    if solver == "cd":
        return _on_features(Q, problem, budget, start)
    by_entries = block_ascent.by_entries if is_joint else smo.solve
    solution = in_rising_precision(by_entries, Q, problem, budget, start, single=not is_small(Q))
    if solution.status is not Status.DONE or not is_small(Q):
        return solution
    is_affordable = problem.is_free(solution.beta).sum() <= costs.largest_chunk(0)
    return active_set.finish(Q, problem, solution) if is_affordable else solution


def _on_features(Q: Gram, problem: Problem, budget: Budget, start: Solution) -> Solution:
    is_squared, n_entries = problem.ridge is not None, len(Q) * Q.row_entries
    is_narrow = Q.width <= min(max(len(Q), SMALL_ROWS), costs.LARGEST_SIDE)
    if is_squared and is_narrow and (Q.compiled or repays_compiler(1e-3)):
        by_steps = costs.system(Q.width, Q.row_entries, len(Q))
        if by_steps < costs.FEWEST_SWEEPS * costs.sweep(len(Q), n_entries):
            return unit_steps.solve(Q, problem, budget, start)
    if problem.is_l1 or (is_small(Q) and budget.next_cost(len(Q), math.inf) < _QUICK_NEWTON):
        return replace(start, status=Status.SLOW)
    if is_small(Q):
        budget = replace(budget, tol=min(budget.tol, newton.NEAR_ROUNDING))
    if not isinstance(problem.variables, Contrasts):
        return coordinate.solve(Q, problem, budget, start)
    return in_rising_precision(block_ascent.by_columns, Q, problem, budget, start)


def _with_weights(
    Q: Gram, problem: Problem, budget: Budget, solution: Solution, is_exact: bool
) -> Solution:
    def is_final(solution: Solution) -> bool:
        if solution.status is not Status.DONE:
            return solution.status.is_limit
        return bool(is_proved(solution.violation(problem), budget, is_exact))

    if solution.status is Status.OVERLAP and hulls_meet(Q, problem, solution.beta):
        return solution
    # Beside a rest, reading the scores from w takes a pass in float64, which a proof has spared.
    if solution.primal is None and not (Q.has_rest and is_final(solution)):
        solution = solution.with_weights(Q, problem)
    if is_final(solution):
        return solution
    return newton.solve(Q, problem, budget, solution, is_exact=is_exact)


def _by_cheapest(
    Q: Gram, problem: Problem, budget: Budget, solution: Solution, exact: "costs.ExactMethods"
) -> Solution:
    n_free = int(problem.is_free(solution.beta).sum())
    in_chunks, by_newton = exact.chunking(n_free), exact.newton(n_free)
    if exact.low_rank(n_free) < min(in_chunks, by_newton):
        features, nearby, start = exact.pivots.approximation(Q, solution, exact.most_features)
        found = newton.solve(features, nearby, replace(budget, needs_proof=False), start)
        solution = Solution.at(Q, problem, found.beta, found.n_iter, found.status)
    elif by_newton < in_chunks:
        solution = newton.solve(Q, problem, budget, solution)
    return solution if solution.status.is_limit else chunking.solve(Q, problem, budget, solution)


def is_proved(violation: Any, budget: Budget, is_exact: Any) -> Any:
    """Tell whether a violation is small enough, for one machine or for each of several."""
    return violation <= np.where(is_exact, min(budget.tol, newton.NEAR_ROUNDING), budget.tol)


def is_small(Q: Gram) -> bool:
    """Tell whether the problem has so few rows that it is solved exactly."""
    return len(Q.distinct()) <= SMALL_ROWS


def starting_point(Q: Gram, problem: Problem, beta: Floats | None, n_iter: int = 0) -> Solution:
    """Return zeros, or a guess made feasible. Its gradient is in the first method's precision."""
    zeros = np.zeros(len(problem))
    if beta is None:
        return Solution(zeros, problem.targets, zeros, n_iter)
    beta = problem.feasible(beta)
    scores = (Q if is_small(Q) else Q.in_float32()).times(beta)
    return Solution(beta, problem.targets - scores, zeros, n_iter)


def batched(gram: Gram, sizes: Indices, solver: str) -> Mask:
    """Mark the machines, of so many rows each, that are to start in a batch."""
    if solver != "smo" or (gram.is_stored and not gram.has_rest):
        return np.full(len(sizes), solver == "smo")
    if len(sizes) == 1 or not (gram.has_rest or gram.width <= SMALL_ROWS):
        return sizes <= SMALL_ROWS
    # Past this size, float32 repays a machine's Python, unless all the machines share one Gram.
    return sizes <= (BATCH_ROWS if len(gram) <= 2 * BATCH_ROWS else BATCH_ROWS // 2)


def chosen_solver(
    name: str,
    gram: Gram,
    is_definite: bool,
    budget: Budget,
    sizes: Indices | None,
    n_variables: int,
) -> str:
    """Resolve "auto", and refuse a kernel that the named solver cannot take.

    `sizes` has the rows of each machine, or is None for the joint one, and the largest machine has
    `n_variables`. "warm" is "auto" for fits that start from each other, which CVXOPT cannot do.
    """
    if name in ("auto", "warm"):
        # On so few variables, CVXOPT is done sooner than Numba loads. Either way the fit is exact,
        # but an iteration is not the same in both, so a limit on them keeps to one.
        is_quick = is_definite and is_small(gram) and n_variables <= 3 * SMALL_ROWS
        if is_quick and sizes is not None:
            is_due = name == "warm" or repays_compiler(_SMALL_SECONDS * len(sizes))
            is_quick = not is_due or (name == "auto" and budget.max_iter < math.inf)
        if is_quick and interior_point.is_installed():
            return "cvxopt"
        is_batch = sizes is not None and batched(gram, sizes, "smo").all()
        return "smo" if gram.has_rest or is_batch or gram.is_remote else "cd"
    if name == "cd" and gram.has_rest:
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
    if not gram.has_rest:
        width, other = n_scores * gram.width, "cd"
        n_bytes = costs.low_rank_bytes(n_variables, width) if width < n_variables else n_bytes
    if n_bytes > budget.cache_bytes:
        raise ValueError(
            f'solver="cvxopt" would need {n_bytes / 2**20:,.0f} MB of memory for a problem of '
            f"{n_variables:,} variables, and cache_size allows {budget.cache_bytes / 2**20:,.0f} "
            f'MB. Use solver="{other}" or "auto", which never need the whole Gram matrix.'
        )
