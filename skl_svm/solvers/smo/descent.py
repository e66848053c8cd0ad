"""The rounds of SMO, with shrinking."""

from dataclasses import replace
from enum import Enum, auto

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram, cached
from skl_svm.solvers import chunking
from skl_svm.solvers.overlap import proves_overlap
from skl_svm.solvers.problem import Problem
from skl_svm.solvers.solution import Budget, Status

# A subproblem is solved to this share of the whole violation. Tighter wastes steps on rows that
# the next rounds move again; looser takes more rounds.
_INNER_SHARE = 0.1
# A round ends after this many steps per row, which keeps Ctrl-C prompt.
_STEPS_PER_ROW = 16
# Shrinking copies the active rows, so it must drop this share of a problem of at least this size.
_SHRINK_SHARE = 0.4
_SHRINK_ROWS = 2048
# A bounded row is set aside once its g is this share of the violation inside its bound's side.
_FIRMNESS = 0.25
# Rows set aside come back after the violation falls by this factor, in case they were wanted.
_REVISIT = 100.0
# float32 gives way once its typical error in g reaches this.
_COARSE = 0.1
# The QP's cost in passes over one entry of a working set: per cubed row, and per call.
_QP_CUBE, _QP_CALL = 0.5, 3e7


class Outcome(Enum):
    REACHED = auto()
    COARSE = auto()
    """The Gram's precision cannot carry this β."""
    SLOW = auto()
    """The QP would have been cheaper than the steps taken so far."""


def working_set_size(n_rows: int) -> int:
    """Balance the square block and its pairs against the pass over all rows."""
    return n_rows if n_rows <= 400 else min(1024, 64 * round(n_rows**0.5 / 12 + 1))


class Descent:
    """Counts steps across the precisions, passes and levels of shrinking of one solve."""

    def __init__(self, problem: Problem, budget: Budget) -> None:
        self._problem, self._budget = problem, budget
        self.n_steps = 0
        self._pair_work = 0

    def run(self, gram: Gram, beta: Floats, gradient: Floats, tol: float) -> Outcome | Status:
        """Improve `beta` and its `gradient` in place until the violation is at most `tol`."""
        return self._rounds(gram, self._problem, beta, gradient, tol, self._budget.cache_bytes / 2)

    def _rounds(
        self, gram: Gram, problem: Problem, beta: Floats, gradient: Floats, tol: float, room: float
    ) -> Outcome | Status:
        from skl_svm.solvers.smo import loops

        size = working_set_size(len(problem))
        gram = cached(gram, room) if size < len(problem) else gram
        state = beta, gradient, problem.lower, problem.upper
        rows = np.empty(0, np.intp)
        while True:
            rows, violation, n_free, n_firm = loops.choose(*state, rows, size, _FIRMNESS)
            if violation <= tol:
                return Outcome.REACHED
            if reason := self._reason_to_stop(gram, beta, violation, n_free):
                return reason
            if len(problem) >= _SHRINK_ROWS and n_firm >= _SHRINK_SHARE * len(problem):
                goal = tol if violation < _REVISIT * 2 * tol else violation / _REVISIT
                active = loops.unsettled(*state, _FIRMNESS)
                outcome = self._on_active_rows(
                    gram, problem, beta, gradient, active, goal, room / 2
                )
                if outcome is not Outcome.REACHED:
                    return outcome
                continue

            goal = tol if len(rows) == len(problem) else max(tol / 2, _INNER_SHARE * violation)
            most_steps = int(min(_STEPS_PER_ROW * len(rows), self._budget.max_iter - self.n_steps))
            moved, changes, free, n_steps = loops.solve_by_pairs(
                gram.square(rows), rows, *state, goal, most_steps
            )
            self.n_steps += n_steps
            self._pair_work += n_steps * len(rows)
            if len(moved) == 0:
                return Outcome.COARSE
            gram.retain(free)
            gradient -= gram.product(moved, changes)
            if problem.is_hard and not _rescale(gram, problem, beta, gradient):
                return Outcome.COARSE

    def _on_active_rows(
        self,
        gram: Gram,
        problem: Problem,
        beta: Floats,
        gradient: Floats,
        active: Indices,
        tol: float,
        room: float,
    ) -> Outcome | Status:
        """Solve on the active rows alone, then bring the other rows' gradient up to date."""
        # The rounds read the targets only for the hard margin, where idle rows have β = 0.
        part = problem.on_rows(active, beta, problem.targets[active])
        part = replace(part, is_hard=problem.is_hard)
        part_beta, part_gradient = beta[active], gradient[active]
        outcome = self._rounds(gram.subset(active), part, part_beta, part_gradient, tol, room)

        change = np.zeros(len(problem))
        change[active] = part_beta - beta[active]
        idle = np.delete(np.arange(len(problem)), active)
        beta[active], gradient[active] = part_beta, part_gradient
        if outcome not in (Outcome.SLOW, Outcome.COARSE):  # Those start afresh from β.
            gradient[idle] -= gram.times(change, idle)
        return outcome

    def _reason_to_stop(
        self, gram: Gram, beta: Floats, violation: float, n_free: int
    ) -> Outcome | Status | None:
        if status := self._budget.spent(self.n_steps, violation):
            return status
        rounding = np.linalg.norm(beta * gram.scales.noise) * gram.scales.sizes.min()
        if not rounding < (_COARSE if gram.dtype == np.float32 else violation / 8):
            return Outcome.COARSE
        chunk = min(len(self._problem), n_free + max(chunking.NEW_ROWS, n_free // 2))
        n_chunks = 1 if chunk == len(self._problem) else 4 + 4 * len(self._problem) / chunk
        is_slow = self._pair_work > n_chunks * (_QP_CUBE * chunk**3 + _QP_CALL)
        return Outcome.SLOW if is_slow and chunk <= chunking.largest_chunk(self._budget) else None


def _rescale(gram: Gram, problem: Problem, beta: Floats, gradient: Floats) -> bool:
    """Move a hard-margin β to the best point on its own ray, or return False if rounding hides it.

    Where the classes overlap, β then grows geometrically and not by a step at a time.
    """
    scores = problem.targets - gradient
    if gram.dtype == np.float64 and proves_overlap(gram, beta, scores):
        return False
    squared_norm = beta @ scores
    if not squared_norm > 0:
        return False
    factor = np.abs(beta).sum() / squared_norm
    beta *= factor
    gradient[:] = problem.targets - factor * scores
    return True
