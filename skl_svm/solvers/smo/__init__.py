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
from skl_svm.gram import Gram, Part
from skl_svm.problems import Problem
from skl_svm.problems.overlap import proves_overlap
from skl_svm.problems.solution import Solution, Status
from skl_svm.solvers import costs
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.precision import is_too_coarse
from skl_svm.solvers.smo.block import Block
from skl_svm.solvers.smo.level import MOST_ROWS, Level, Survey
from skl_svm.solvers.smo.working_set import (
    WorkingSet,
    next_working_set,
    outlook,
    working_set,
)

# From this size on, a cold start first solves one row in so many, loosely. That puts the boundary
# near its place at a ninth of the cost, and lets shrinking begin at once.
_SAMPLED_ROWS, _SAMPLE_STRIDE, _SAMPLE_TOL = 6000, 3, 0.2
# Those set aside come back after the violation falls by this factor, in case they were wanted.
_REVISIT = 1000.0
# Where a whole row of K costs less than this, they come back sooner, and after a single round.
# A round whose goal is within this many times tol goes all the way, which saves the last one.
_CHEAP_ROW, _CHEAP_REVISIT, _NEAR = 2**17, 30.0, 10


def solve(Q: Gram, problem: Problem, budget: Budget, start: Solution) -> Solution:
    """Improve β until its violation is at most `budget.tol`, as far as Q's precision tells."""
    beta, gradient = start.beta.copy(), start.gradient.copy()
    top = Level(Q, problem, beta, gradient, budget.cache_bytes)
    rounds = _Rounds(budget, start.n_iter, len(Q.distinct()))
    status = rounds.run(top, budget.tol)
    return Solution(beta, gradient, start.error, rounds.n_steps, status)


class _Rounds:
    """Counts steps and work across the levels."""

    def __init__(self, budget: Budget, n_steps: int, n_rows: int) -> None:
        self._budget, self.n_steps, self._work = budget, n_steps, 0.0
        self._kernel_work, self._outgrows_cache = 0.0, 8 * n_rows**2 > budget.cache_bytes

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def run(self, level: Level, tol: float) -> Status:
        status = Status.DONE if level.beta.any() else self._start(level)
        while status is Status.DONE:
            if level.problem.is_hard and level.beta.any() and not _rescale(level):
                return Status.COARSE
            survey = level.survey()
            if survey.violation <= tol:
                break
            if reason := self._reason_to_stop(level.Q, survey):
                return reason
            if (active := _shrunk(level, survey)) is None:
                status = self._take_rounds(level, working_set(level, survey), tol)
            elif len(active) <= MOST_ROWS and _revisits_soon(level):
                is_near = survey.violation / _CHEAP_REVISIT < _NEAR * tol
                chosen = WorkingSet(active, 0.0 if is_near else 1 / _CHEAP_REVISIT)
                status = self._take_round(level, chosen, tol)
            else:
                goal, part = survey.violation / _REVISIT, _part(level, active)
                status = self._run_on(level, active, part, goal if goal > 3 * tol else tol)
        return status

    def _take_round(self, level: Level, chosen: WorkingSet, tol: float) -> Status:
        block = Block(level, chosen)
        run(block.steps(tol, self._budget.max_iter - self.n_steps))
        return self._apply(level, block)

    def _take_rounds(self, level: Level, chosen: WorkingSet, tol: float) -> Status:
        """Take rounds that overlap, until it is time to look at all variables afresh.

        A move reaches the next round's candidates at once, and the others during that round.
        """
        if not _looks_ahead(level, chosen):
            return self._take_round(level, chosen, tol)
        block = Block(level, chosen)
        with level.lagging():
            while True:
                with meanwhile(block.steps(tol, self._budget.max_iter - self.n_steps)):
                    level.catch_up()
                    survey, ahead = level.survey(), None
                    if _shrunk(level, survey) is None:
                        ahead = outlook(level, survey, block.variables, self._rng)
                status = self._apply(level, block, ahead.candidates if ahead else None)
                if ahead is None or status is not Status.DONE:
                    return status
                block = Block(level, next_working_set(level, ahead))
                if block.violation <= tol:
                    return Status.DONE
                survey = survey._replace(violation=block.violation)  # The latest that is known.
                if reason := self._reason_to_stop(level.Q, survey):
                    return reason

    def _apply(self, level: Level, block: Block, first: Mask | None = None) -> Status:
        """Count a round's work and make its move, unless rounding has left it none."""
        move, size = block.move(), len(block.variables)
        self.n_steps += block.n_steps
        self._work += costs.PAIR_STEP * block.n_steps * size + costs.CALL
        if level.Q.dtype == np.float64 and self._outgrows_cache:
            self._kernel_work += costs.EXACT_ENTRY * (size**2 + len(move.beta) * len(level.Q))
        if len(move.beta) == 0:
            return Status.COARSE
        level.apply(move, first)
        return Status.DONE

    def _start(self, level: Level) -> Status:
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

    def _run_on(self, level: Level, rows: Indices, part: Problem, tol: float) -> Status:
        """Solve for these variables alone, then bring the others' gradient up to date."""
        Q, beta, gradient = level.Q, level.beta, level.gradient
        room = level.cache_bytes - Q.shrink_to(level.cache_bytes / 2)
        below = Level(Q.subset(rows), part, beta[rows], gradient[rows], room)
        status = self.run(below, tol)

        change = np.zeros(len(beta))
        change[rows] = below.beta - beta[rows]
        beta[rows], gradient[rows] = below.beta, below.gradient
        if status not in (Status.SLOW, Status.COARSE):  # What follows those starts from β alone.
            others = np.delete(np.arange(len(beta)), rows)
            Q.retain(rows[part.is_free(below.beta)], Part(rows, below.Q))
            gradient[others] -= Q.times(change, others)
        return status

    def _reason_to_stop(self, Q: Gram, survey: Survey) -> Status | None:
        if status := self._budget.spent(self.n_steps, survey.violation):
            return status
        self._budget.check_work(self._work + self._kernel_work)
        if is_too_coarse(Q, survey.noise, survey.violation):
            return Status.COARSE
        is_slow = self._work > self._budget.next_cost(len(survey.free), self._work)
        return Status.SLOW if is_slow else None


def _looks_ahead(level: Level, chosen: WorkingSet) -> bool:
    """Tell whether each round computes its pass anew. A hard margin rescales β between rounds."""
    is_computed = level.Q.is_streamed or level.Q.is_remote
    return is_computed and len(chosen.variables) < len(level.problem) and not level.problem.is_hard


def _shrunk(level: Level, survey: Survey) -> Indices | None:
    """Return the variables to go on with, if they are few enough to repay a new cache."""
    if len(level.Q.distinct()) <= MOST_ROWS or len(level.problem) < 2 * len(survey.active):
        return None
    is_active = np.zeros(len(level.problem), dtype=bool)
    is_active[survey.active] = True
    active = level.Q.with_repeats(is_active).nonzero()[0]
    return None if len(level.problem) < 2 * len(active) else active


def _part(level: Level, rows: Indices) -> Problem:
    """The rounds read the targets only for the hard margin, where the other variables are 0."""
    problem = level.problem
    return replace(problem.on(rows, level.beta, problem.targets[rows]), is_hard=problem.is_hard)


def _standing_for(problem: Problem, sample: Problem) -> Problem:
    """Give a sample the whole problem's totals, and each of its groups the whole group's room."""
    whole, own = (each.equalities.sums(each.upper - each.lower) for each in (problem, sample))
    factors = sample.equalities.spread(whole / np.where(own > 0, own, 1.0))
    equalities = replace(sample.equalities, totals=problem.equalities.totals)  # type: ignore[type-var]
    return Problem(sample.targets, factors * sample.lower, factors * sample.upper, equalities)


def _revisits_soon(level: Level) -> bool:
    """Tell whether rows are cheap. On an ill-conditioned problem, revisits would free ever more."""
    is_benign = level.Q.dtype == np.float32 and not level.problem.is_hard
    return is_benign and len(level.Q.distinct()) * level.Q.entry_cost <= _CHEAP_ROW


def _rescale(level: Level) -> bool:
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
