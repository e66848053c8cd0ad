"""Working-set SMO, for a problem whose equalities are the sums of groups.

Each round takes a few hundred violating variables, solves their subproblem by pairs, and updates
the gradient with one pass over kernel tiles (Wen and others, "ThunderSVM", 2018). Pairs are chosen
by second-order gain (Fan, Chen and Lin, "Working set selection using second order information",
2005). Shrinking is the same rounds on fewer variables, and so is the cold start.
"""

from dataclasses import dataclass, replace

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram, Part, cached
from skl_svm.problems import Problem
from skl_svm.problems.overlap import proves_overlap, within_resolution
from skl_svm.problems.solution import Solution, Status
from skl_svm.solvers import costs
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.precision import is_too_coarse
from skl_svm.solvers.smo.working_set import MOST_ROWS, WorkingSet, working_set

# A round ends after this many steps per variable, which keeps Ctrl-C prompt.
_STEPS_PER_VARIABLE = 16
# A round may end this far inside tol, so that the variables which it left out do not undo it.
_ROUND_TOL = 0.85
# From this size on, a cold start first solves one row in so many, loosely. That puts the boundary
# near its place at a ninth of the cost, and lets shrinking begin at once.
_SAMPLED_ROWS, _SAMPLE_STRIDE, _SAMPLE_TOL = 6000, 3, 0.2
# A bounded variable is set aside once its g is on its bound's side of b by this share of the
# violation, or by this much. Less sets aside more, and more of them come back.
_FIRM_SHARE, _FIRM_DISTANCE = 0.25, 0.4
# Shrinking starts a new cache, so it must halve a problem of at least this size.
_SHRUNK_ROWS = 2048
# Those set aside come back after the violation falls by this factor, in case they were wanted.
_REVISIT = 1000.0
# Where a whole row of K costs less than this, they come back sooner, and after a single round.
# A round whose goal is within this many times tol goes all the way, which saves the last one.
_CHEAP_ROW, _CHEAP_REVISIT, _NEAR = 2**17, 30.0, 10


def solve(Q: Gram, problem: Problem, budget: Budget, start: Solution) -> Solution:
    """Improve β until its violation is at most `budget.tol`, as far as Q's precision tells."""
    beta, gradient = start.beta.copy(), start.gradient.copy()
    top = _Level(cached(Q, budget.cache_bytes), problem, beta, gradient, budget.cache_bytes)
    rounds = _Rounds(budget, start.n_iter, len(Q.distinct()))
    status = rounds.run(top, budget.tol)
    return Solution(beta, gradient, start.error, rounds.n_steps, status)


@dataclass(frozen=True)
class _Level:
    """The variables in play, with the β and g that the rounds change in place."""

    Q: Gram
    problem: Problem
    beta: Floats
    gradient: Floats
    cache_bytes: float
    """For this level and those below it."""


class _Rounds:
    """Counts steps and work across the levels."""

    def __init__(self, budget: Budget, n_steps: int, n_rows: int) -> None:
        self._budget, self.n_steps, self._work = budget, n_steps, 0.0
        self._kernel_work, self._outgrows_cache = 0.0, 8 * n_rows**2 > budget.cache_bytes

    def run(self, level: _Level, tol: float) -> Status:
        from skl_svm.solvers import loops

        Q, problem, beta, gradient = level.Q, level.problem, level.beta, level.gradient
        state = beta, gradient, problem.lower, problem.upper, problem.equalities.ends
        status = Status.DONE if beta.any() else self._start(level)
        last_free = np.empty(0, np.intp)
        while status is Status.DONE:
            if problem.is_hard and beta.any() and not _rescale(level):
                return Status.COARSE
            violation, noise, free, active = loops.survey(
                *state, Q.scales.noise, _FIRM_SHARE, _FIRM_DISTANCE
            )
            if violation <= tol:
                break
            if reason := self._reason_to_stop(Q, violation, noise, len(free)):
                return reason
            active = Q.with_repeats(active)
            if len(Q.distinct()) < _SHRUNK_ROWS or len(problem) < 2 * len(active):
                chosen = working_set(Q, problem, beta, gradient, free, last_free)
            elif len(active) <= MOST_ROWS and _revisits_soon(level):
                is_near = violation / _CHEAP_REVISIT < _NEAR * tol
                chosen = WorkingSet(active, 0.0 if is_near else 1 / _CHEAP_REVISIT)
            else:
                goal, part = violation / _REVISIT, _part(level, active)
                status = self._run_on(level, active, part, goal if goal > 3 * tol else tol)
                continue
            goal = max(_ROUND_TOL * tol, chosen.share * violation)
            moved, changes, last_free = self._solve_block(level, chosen.rows, goal)
            Q.retain(last_free)
            gradient -= Q.product(moved, changes)
            if len(moved) == 0:
                return Status.COARSE
        return status

    def _solve_block(
        self, level: _Level, rows: Indices, tol: float
    ) -> tuple[Indices, Floats, Indices]:
        from skl_svm.solvers.smo.pair_loops import solve_by_pairs

        problem, lower, upper = level.problem, level.problem.lower, level.problem.upper
        if problem.is_hard:  # Where rounding hides a pair's curvature, its steps need some bound.
            boxed = within_resolution(level.Q, problem)
            lower, upper = (
                np.minimum(boxed.lower, 2 * level.beta),
                np.maximum(boxed.upper, 2 * level.beta),
            )
        state = level.beta, level.gradient, lower, upper, problem.equalities.ends
        most_steps = int(min(_STEPS_PER_VARIABLE * len(rows), self._budget.max_iter - self.n_steps))
        moved, changes, free, n_steps = solve_by_pairs(
            *level.Q.held(rows), rows, *state, tol, most_steps
        )
        self.n_steps += n_steps
        self._work += costs.PAIR_STEP * n_steps * len(rows) + costs.CALL
        if level.Q.dtype == np.float64 and self._outgrows_cache:
            self._kernel_work += costs.EXACT_ENTRY * (len(rows) ** 2 + len(moved) * len(level.Q))
        return moved, changes, free

    def _start(self, level: _Level) -> Status:
        """Move from zeros to a feasible β, through the solution on a sample if there are many."""
        problem, status = level.problem, Status.DONE
        has_totals = problem.equalities.totals.any()
        if len(level.Q.distinct()) >= _SAMPLED_ROWS:
            sample = level.Q.every(_SAMPLE_STRIDE)
            part = _part(level, sample)
            if has_totals:
                part = _standing_for(problem, part)
            if len(part.equalities.independent()) == len(part.equalities.ends):
                status = self._run_on(level, sample, part, _SAMPLE_TOL)
        if has_totals:
            feasible = problem.feasible(level.beta, level.gradient)
            level.gradient[:] -= level.Q.times(feasible - level.beta)
            level.beta[:] = feasible
        return status

    def _run_on(self, level: _Level, rows: Indices, part: Problem, tol: float) -> Status:
        """Solve for these variables alone, then bring the others' gradient up to date."""
        Q, beta, gradient = level.Q, level.beta, level.gradient
        room = level.cache_bytes - Q.shrink_to(level.cache_bytes / 2)
        below = _Level(cached(Q.subset(rows), room), part, beta[rows], gradient[rows], room)
        status = self.run(below, tol)

        change = np.zeros(len(beta))
        change[rows] = below.beta - beta[rows]
        beta[rows], gradient[rows] = below.beta, below.gradient
        if status not in (Status.SLOW, Status.COARSE):  # What follows those starts from β alone.
            others = np.delete(np.arange(len(beta)), rows)
            Q.retain(rows[part.is_free(below.beta)], Part(rows, below.Q))
            gradient[others] -= Q.times(change, others)
        return status

    def _reason_to_stop(
        self, Q: Gram, violation: float, noise: float, n_free: int
    ) -> Status | None:
        if status := self._budget.spent(self.n_steps, violation):
            return status
        self._budget.check_work(self._work + self._kernel_work)
        if is_too_coarse(Q, noise, violation):
            return Status.COARSE
        return Status.SLOW if self._work > self._budget.next_cost(n_free, self._work) else None


def _part(level: _Level, rows: Indices) -> Problem:
    """The rounds read the targets only for the hard margin, where the other variables are 0."""
    problem = level.problem
    return replace(problem.on(rows, level.beta, problem.targets[rows]), is_hard=problem.is_hard)


def _standing_for(problem: Problem, sample: Problem) -> Problem:
    """Give a sample the whole problem's totals, and each of its groups the whole group's room."""
    whole, own = (each.equalities.sums(each.upper - each.lower) for each in (problem, sample))
    factors = sample.equalities.spread(whole / np.where(own > 0, own, 1.0))
    equalities = replace(sample.equalities, totals=problem.equalities.totals)  # type: ignore[type-var]
    return Problem(sample.targets, factors * sample.lower, factors * sample.upper, equalities)


def _revisits_soon(level: _Level) -> bool:
    """Tell whether rows are cheap. On an ill-conditioned problem, revisits would free ever more."""
    is_benign = level.Q.dtype == np.float32 and not level.problem.is_hard
    return is_benign and len(level.Q.distinct()) * level.Q.entry_cost <= _CHEAP_ROW


def _rescale(level: _Level) -> bool:
    """Move a hard-margin β to the best point on its own ray, or return False if rounding hides it.

    Where the classes overlap, β then grows geometrically and not by a step at a time.
    """
    Q, beta, targets = level.Q, level.beta, level.problem.targets
    scores = targets - level.gradient
    squared_norm = beta @ scores
    if not squared_norm > 0 or (Q.dtype == np.float64 and proves_overlap(Q, beta, scores)):
        return False
    factor = targets @ beta / squared_norm
    beta *= factor
    level.gradient[:] = targets - factor * scores
    return True
