"""The rounds of SMO. Shrinking is the same rounds on fewer rows, and so is the cold start."""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram, Part, cached
from skl_svm.solvers import chunking
from skl_svm.solvers.overlap import proves_overlap
from skl_svm.solvers.problem import Problem
from skl_svm.solvers.smo.working_set import MOST_ROWS, WorkingSet, working_set
from skl_svm.solvers.solution import Budget, Status

# A round ends after this many steps per row, which keeps Ctrl-C prompt.
_STEPS_PER_ROW = 16
# A round may end this far inside tol, so that the rows which it left out do not undo it.
_ROUND_TOL = 0.85
# From this size on, a cold start first solves one row in so many, loosely. That puts the boundary
# near its place at a ninth of the cost, and lets shrinking begin at once.
_SAMPLED_ROWS, _SAMPLE_STRIDE, _SAMPLE_TOL = 6000, 3, 0.2
# A bounded row is set aside once its g is on its bound's side of b by this share of the violation,
# or by this much. Less sets aside more rows, and more of them come back.
_FIRM_SHARE, _FIRM_DISTANCE = 0.25, 0.4
# Shrinking starts a new cache, so it must halve a problem of at least this size.
_SHRUNK_ROWS = 2048
# Rows set aside come back after the violation falls by this factor, in case they were wanted.
_REVISIT = 1000.0
# Where a whole row of K costs less than this, they come back sooner, and after a single round.
# A round whose goal is within this many times tol goes all the way, which saves the last one.
_CHEAP_ROW, _CHEAP_REVISIT, _NEAR = 2**17, 30.0, 10
# What a round costs beside its steps, each of which costs 1 for each row of its block.
_ROUND_WORK = 200_000
# float32 gives way once its typical error in g reaches this.
_COARSE = 0.1


class Outcome(Enum):
    REACHED = auto()
    COARSE = auto()
    """The Gram's precision cannot carry this β."""
    SLOW = auto()
    """The QP would have been cheaper than the steps taken so far."""


@dataclass(frozen=True)
class Level:
    """The rows in play, with the β and g that the rounds change in place."""

    gram: Gram
    problem: Problem
    beta: Floats
    gradient: Floats
    cache_bytes: float
    """For this level and those below it."""

    def with_cache(self) -> "Level":
        gram = cached(self.gram, self.cache_bytes)
        return Level(gram, self.problem, self.beta, self.gradient, self.cache_bytes)


class Descent:
    """Counts steps across the precisions, passes and levels of one solve."""

    def __init__(self, n_rows: int, budget: Budget) -> None:
        self._n_rows, self._budget = n_rows, budget
        self.n_steps = 0
        self._pair_work = 0

    def run(self, level: Level, tol: float) -> Outcome | Status:
        """Improve β until the violation is at most `tol`."""
        from skl_svm.solvers.smo import pair_loops, row_loops

        gram, problem, beta, gradient = level.gram, level.problem, level.beta, level.gradient
        state = beta, gradient, problem.lower, problem.upper
        outcome: Outcome | Status = Outcome.REACHED
        if len(problem) >= _SAMPLED_ROWS and not beta.any():
            outcome = self._run_on(level, np.arange(0, len(problem), _SAMPLE_STRIDE), _SAMPLE_TOL)

        last_free, smallest = np.empty(0, np.intp), gram.scales.sizes.min()
        while outcome is Outcome.REACHED:
            if problem.is_hard and beta.any() and not _rescale(level):
                return Outcome.COARSE
            violation, rounding, free, active = row_loops.survey(
                *state, gram.scales.noise, _FIRM_SHARE, _FIRM_DISTANCE
            )
            if violation <= tol:
                break
            if reason := self._reason_to_stop(gram, violation, rounding * smallest, len(free)):
                return reason
            if len(problem) < max(_SHRUNK_ROWS, 2 * len(active)):
                chosen = working_set(gram, problem, beta, gradient, free, last_free)
            elif len(active) <= MOST_ROWS and _revisits_soon(level):
                is_near = violation / _CHEAP_REVISIT < _NEAR * tol
                chosen = WorkingSet(active, 0.0 if is_near else 1 / _CHEAP_REVISIT)
            else:
                goal = violation / _REVISIT
                outcome = self._run_on(level, active, goal if goal > 3 * tol else tol)
                continue

            goal = max(_ROUND_TOL * tol, chosen.share * violation)
            most_steps = min(
                _STEPS_PER_ROW * len(chosen.rows), self._budget.max_iter - self.n_steps
            )
            moved, changes, last_free, n_steps = pair_loops.solve_by_pairs(
                *gram.held(chosen.rows), chosen.rows, *state, goal, int(most_steps)
            )
            self.n_steps += n_steps
            self._pair_work += n_steps * len(chosen.rows) + _ROUND_WORK
            gram.retain(last_free)
            gradient -= gram.product(moved, changes)
            if len(moved) == 0:
                return Outcome.COARSE
        return outcome

    def _run_on(self, level: Level, rows: Indices, tol: float) -> Outcome | Status:
        """Solve on these rows alone, then bring the other rows' gradient up to date."""
        problem, beta, gradient = level.problem, level.beta, level.gradient
        # The rounds read the targets only for the hard margin, where the other rows have β = 0.
        part = replace(problem.on_rows(rows, beta, problem.targets[rows]), is_hard=problem.is_hard)
        room = level.cache_bytes - level.gram.shrink_to(level.cache_bytes / 2)
        below = Level(level.gram.subset(rows), part, beta[rows], gradient[rows], room).with_cache()
        outcome = self.run(below, tol)

        change = np.zeros(len(problem))
        change[rows] = below.beta - beta[rows]
        beta[rows], gradient[rows] = below.beta, below.gradient
        if outcome not in (Outcome.SLOW, Outcome.COARSE):  # Those start afresh from β.
            others = np.delete(np.arange(len(problem)), rows)
            level.gram.retain(rows[part.is_free(below.beta)], Part(rows, below.gram))
            gradient[others] -= level.gram.times(change, others)
        return outcome

    def _reason_to_stop(
        self, gram: Gram, violation: float, rounding: float, n_free: int
    ) -> Outcome | Status | None:
        if status := self._budget.spent(self.n_steps, violation):
            return status
        if not rounding < (_COARSE if gram.dtype == np.float32 else violation / 8):
            return Outcome.COARSE
        if self._pair_work > chunking.expected_work(self._n_rows, n_free, self._budget):
            return Outcome.SLOW
        return None


def _revisits_soon(level: Level) -> bool:
    """Tell whether rows are cheap. On an ill-conditioned problem, revisits would free ever more."""
    is_benign = level.gram.dtype == np.float32 and not level.problem.is_hard
    return is_benign and len(level.problem) * level.gram.entry_cost <= _CHEAP_ROW


def _rescale(level: Level) -> bool:
    """Move a hard-margin β to the best point on its own ray, or return False if rounding hides it.

    Where the classes overlap, β then grows geometrically and not by a step at a time.
    """
    beta, targets = level.beta, level.problem.targets
    scores = targets - level.gradient
    squared_norm = beta @ scores
    if not squared_norm > 0:
        return False
    if level.gram.dtype == np.float64 and proves_overlap(level.gram, beta, scores):
        return False
    factor = np.abs(beta).sum() / squared_norm
    beta *= factor
    level.gradient[:] = targets - factor * scores
    return True
