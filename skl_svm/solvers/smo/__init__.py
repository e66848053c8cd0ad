"""Working-set SMO, for a problem whose equalities are the sums of groups.

Each round takes a few hundred violating variables, solves their subproblem by pairs, and updates
the gradient with one pass over kernel tiles (Wen and others, "ThunderSVM", 2018). Pairs are chosen
by second-order gain (Fan, Chen and Lin, "Working set selection using second order information",
2005). Shrinking is the same rounds on fewer variables, and so is the cold start.

The steps are serial. So they run beside the last round's pass, which every other thread shares.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from skl_svm._runtime.arrays import Indices, Mask
from skl_svm._runtime.threads import meanwhile, run
from skl_svm.gram import Gram
from skl_svm.problems import Problem, Solution, Status
from skl_svm.problems.overlap import proves_overlap
from skl_svm.solvers import costs
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.precision import is_too_coarse
from skl_svm.solvers.smo.active import MOST_ROWS, ActiveSet, Optimality
from skl_svm.solvers.smo.working_set import (
    Block,
    WorkingSet,
    candidates_for,
    next_working_set,
    working_set,
)

# From this size on, a cold start first solves one row in so many, loosely. That puts the boundary
# near its place at a ninth of the cost, and lets shrinking begin at once.
_SAMPLED_ROWS, _SAMPLE_STRIDE, _SAMPLE_TOL = 6000, 3, 0.2
# Those set aside come back after the violation falls by this factor, in case they were wanted.
_REVISIT = 1000.0
# Where a whole row of K costs less than this, they come back sooner, and after a single round.
_CHEAP_ROW, _CHEAP_REVISIT = 2**17, 30.0


def solve(Q: Gram, problem: Problem, budget: Budget, start: Solution) -> Solution:
    """Improve β until its violation is at most `budget.tol`, as far as Q's precision tells."""
    beta, gradient = start.beta.copy(), start.gradient.copy()
    top = ActiveSet(Q, problem, beta, gradient, budget.cache_bytes)
    rounds = _Rounds(budget, start.n_iter, len(Q.distinct()))
    status = rounds.run(top, budget.tol)
    return Solution(beta, gradient, start.error, rounds.n_steps, status)


class _Rounds:
    """Counts steps and work across the active sets."""

    def __init__(self, budget: Budget, n_steps: int, n_rows: int) -> None:
        self._budget, self.n_steps, self._work = budget, n_steps, 0.0
        self._kernel_work, self._outgrows_cache = 0.0, 8 * n_rows**2 > budget.cache_bytes

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def run(self, current: ActiveSet, tol: float) -> Status:
        status = Status.DONE if current.beta.any() else self._start(current)
        while status is Status.DONE:
            if current.problem.is_hard and current.beta.any() and not _rescale(current):
                return Status.COARSE
            kkt = current.optimality()
            if kkt.violation <= tol:
                break
            if reason := self._reason_to_stop(current.Q, kkt):
                return reason
            if (active := _shrunk(current, kkt)) is None:
                status = self._take_rounds(current, working_set(current, kkt), tol)
            elif len(active) <= MOST_ROWS and _revisits_soon(current):
                status = self._take_round(current, WorkingSet(active, 1 / _CHEAP_REVISIT), tol)
            else:
                goal, part = kkt.violation / _REVISIT, _part(current, active)
                status = self._run_on(current, active, part, goal if goal > 3 * tol else tol)
        return status

    def _take_round(self, current: ActiveSet, chosen: WorkingSet, tol: float) -> Status:
        block = Block(current, chosen)
        run(block.steps(tol, self._budget.max_iter - self.n_steps))
        return self._apply(current, block)

    def _take_rounds(self, current: ActiveSet, chosen: WorkingSet, tol: float) -> Status:
        """Take rounds that overlap, until it is time to look at all variables afresh.

        A move reaches the next round's candidates at once, and the others during that round.
        """
        if not _looks_ahead(current, chosen):
            return self._take_round(current, chosen, tol)
        block = Block(current, chosen)
        with current.lagging():
            while True:
                with meanwhile(block.steps(tol, self._budget.max_iter - self.n_steps)):
                    current.catch_up()
                    kkt, ahead = current.optimality(), None
                    if _shrunk(current, kkt) is None:
                        ahead = candidates_for(current, kkt, block.variables, self._rng)
                status = self._apply(current, block, ahead.marks if ahead else None)
                if ahead is None or status is not Status.DONE:
                    return status
                block = Block(current, next_working_set(current, ahead))
                if block.violation <= tol:
                    return Status.DONE
                kkt = kkt._replace(violation=block.violation)  # The latest that is known.
                if reason := self._reason_to_stop(current.Q, kkt):
                    return reason

    def _apply(self, current: ActiveSet, block: Block, first: Mask | None = None) -> Status:
        """Count a round's work and make its move, unless rounding has left it none."""
        move, size = block.move(), len(block.variables)
        self.n_steps += block.n_steps
        self._work += costs.PAIR_STEP * block.n_steps * size + costs.CALL
        if current.Q.dtype == np.float64 and self._outgrows_cache:
            self._kernel_work += costs.EXACT_ENTRY * (size**2 + len(move.beta) * len(current.Q))
        if len(move.beta) == 0:
            return Status.COARSE
        current.apply(move, first)
        return Status.DONE

    def _start(self, current: ActiveSet) -> Status:
        """Move from zeros to a feasible β, through the solution on a sample if there are many."""
        problem, status = current.problem, Status.DONE
        has_totals = problem.equalities.totals.any()
        if len(current.Q.distinct()) >= _SAMPLED_ROWS:
            sample = current.Q.every(_SAMPLE_STRIDE)
            part = _part(current, sample)
            if has_totals:
                part = _standing_for(problem, part)
            if len(part.equalities.independent()) == len(part.equalities.ends):
                status = self._run_on(current, sample, part, _SAMPLE_TOL)
        if has_totals:
            feasible = problem.feasible(current.beta, current.gradient)
            current.gradient[:] -= current.Q.times(feasible - current.beta)
            current.beta[:] = feasible
        return status

    def _run_on(self, current: ActiveSet, rows: Indices, part: Problem, tol: float) -> Status:
        """Solve for these variables alone, then bring the others' gradient up to date."""
        Q, beta, gradient = current.Q, current.beta, current.gradient
        room = current.cache_bytes - Q.shrink_to(current.cache_bytes / 2)
        below = ActiveSet(Q.subset(rows), part, beta[rows], gradient[rows], room)
        status = self.run(below, tol)

        change = np.zeros(len(beta))
        change[rows] = below.beta - beta[rows]
        beta[rows], gradient[rows] = below.beta, below.gradient
        if status not in (Status.SLOW, Status.COARSE):  # What follows those starts from β alone.
            others = np.delete(np.arange(len(beta)), rows)
            below.Q.shrink_to(0)  # Its rows and ours share one budget.
            Q.retain(rows[part.is_free(below.beta)])
            gradient[others] -= Q.times(change, others)
        return status

    def _reason_to_stop(self, Q: Gram, kkt: Optimality) -> Status | None:
        if status := self._budget.spent(self.n_steps, kkt.violation):
            return status
        self._budget.check_work(self._work + self._kernel_work)
        if is_too_coarse(Q, kkt.noise, kkt.violation):
            return Status.COARSE
        is_slow = self._work > self._budget.next_cost(len(kkt.free), self._work)
        return Status.SLOW if is_slow else None


def _looks_ahead(current: ActiveSet, chosen: WorkingSet) -> bool:
    """Tell whether each round computes its pass anew. A hard margin rescales β between rounds."""
    is_computed = current.Q.is_streamed or current.Q.is_remote
    return (
        is_computed and len(chosen.variables) < len(current.problem) and not current.problem.is_hard
    )


def _shrunk(current: ActiveSet, kkt: Optimality) -> Indices | None:
    """Return the variables to go on with, if they are few enough to repay a new cache."""
    if len(current.Q.distinct()) <= MOST_ROWS or len(current.problem) < 2 * len(kkt.active):
        return None
    is_active = np.zeros(len(current.problem), dtype=bool)
    is_active[kkt.active] = True
    active = current.Q.with_repeats(is_active).nonzero()[0]
    return None if len(current.problem) < 2 * len(active) else active


def _part(current: ActiveSet, rows: Indices) -> Problem:
    """The rounds read the targets only for the hard margin, where the other variables are 0."""
    problem = current.problem
    return replace(problem.on(rows, current.beta, problem.targets[rows]), is_hard=problem.is_hard)


def _standing_for(problem: Problem, sample: Problem) -> Problem:
    """Give a sample the whole problem's totals, and each of its groups the whole group's room."""
    whole, own = (each.equalities.sums(each.upper - each.lower) for each in (problem, sample))
    factors = sample.equalities.spread(whole / np.where(own > 0, own, 1.0))
    equalities = replace(sample.equalities, totals=problem.equalities.totals)  # type: ignore[type-var]
    return Problem(sample.targets, factors * sample.lower, factors * sample.upper, equalities)


def _revisits_soon(current: ActiveSet) -> bool:
    """Tell whether rows are cheap. On an ill-conditioned problem, revisits would free ever more."""
    is_benign = current.Q.dtype == np.float32 and not current.problem.is_hard
    return is_benign and len(current.Q.distinct()) * current.Q.entry_cost <= _CHEAP_ROW


def _rescale(current: ActiveSet) -> bool:
    """Move a hard-margin β to the best point on its own ray, or return False if rounding hides it.

    Where the classes overlap, β then grows geometrically and not by a step at a time.
    """
    Q, beta, targets = current.Q, current.beta, current.problem.targets
    scores = targets - current.gradient
    squared_norm = beta @ scores
    if not squared_norm > 0 or (Q.dtype == np.float64 and proves_overlap(Q, beta, scores)):
        return False
    factor = targets @ beta / squared_norm
    beta *= factor
    current.gradient[:] = targets - factor * scores
    return True
