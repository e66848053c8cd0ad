"""What a round of the block solver is: on a kernel's entries, or on a linear kernel's columns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, spans
from skl_svm._runtime.threads import check_cancelled
from skl_svm.gram import Gram, shared
from skl_svm.solvers import costs

BLOCK_ROWS = 768
"""More rows in a block take fewer rounds, each with a dearer square."""
SHRINKING = 0.25
"""A row is set aside once its residuals are this share of the violation inside their bounds."""
# A block is solved to this share of the whole violation, or for this many sweeps.
_INNER_SHARE, _MOST_SWEEPS = 0.2, 16
# A stored entry must still be multiplied by every class, so storing counts as saving it only once.
_USES = 1.0
# A class's part of a visit to a row, as a share of a visit with one score.
_CLASS_VISIT = costs.VISIT / 4
# On columns, one row in so many is revisited so often. A violation counts this much a round later.
_ONE_IN, _REVISITS, _MEMORY = 16, 8, 0.7


@dataclass(frozen=True)
class RowState:
    """What the loops know of each row. `scores` and `alpha` change in place."""

    scores: Floats
    """KB"""
    alpha: Floats
    codes: Indices
    limits: Floats
    """On each α."""
    sums: Floats
    """The limits on Σα. Either these or those above are infinite."""
    centring: Floats
    """u"""
    curvatures: Floats
    """K̃ᵢᵢ"""

    def __getitem__(self, rows: Indices) -> "RowState":
        return RowState(*(each[rows] for each in self.arrays))

    @property
    def arrays(self) -> tuple[Any, ...]:
        return tuple(vars(self).values())


@dataclass
class Multipliers:
    """The state of the equalities."""

    b: Floats
    delta: Floats
    rho: float

    def advance(self) -> None:
        self.b += self.rho * self.delta

    def violations(self, state: RowState) -> Floats:
        """Return how far each row's worst residual is on the wrong side."""
        from skl_svm.solvers.block_ascent import loops

        return loops.violations(*state.arrays[:-1], self.b, self.delta)

    def violation(self, violations: Floats) -> float:
        """Return the worst violation, or how far b still moves in a round if that is more."""
        return float(max(violations.max(), self.rho * np.abs(self.delta).max()))


class Sweeps(ABC):
    """The rounds of one stage, on the rows that are active in it."""

    def __init__(self, gram: Gram, state: RowState, multipliers: Multipliers, room: float) -> None:
        self._state, self._multipliers = state, multipliers
        self._violations = multipliers.violations(state)
        self._random = np.random.default_rng(0)
        self.work = 0.0
        """What the rounds have cost."""

    @abstractmethod
    def round(self, violation: float, goal: float) -> float:
        """Improve α and b, and return about the violation that is left."""

    def scores(self) -> Floats:
        """Return KB."""
        return self._state.scores


class OnEntries(Sweeps):
    """A round sweeps a square block of violators, then updates all scores by one product."""

    def __init__(self, gram: Gram, state: RowState, multipliers: Multipliers, room: float) -> None:
        super().__init__(gram, state, multipliers, room)
        self._gram, self._size = shared(gram, _USES, room)[0], min(BLOCK_ROWS, len(gram))
        self._orders = self._random.random((_MOST_SWEEPS, self._size)).argsort(axis=1)
        self._kept = np.empty(0, np.intp)

    def round(self, violation: float, goal: float) -> float:
        from skl_svm.solvers.block_ascent import loops

        gram, state, multipliers = self._gram, self._state, self._multipliers
        self._violations[self._kept] = np.inf
        rows = np.argpartition(self._violations, -self._size)[-self._size :]
        changes, n_steps = loops.sweep_block(
            gram.square(rows),
            rows,
            self._orders,
            *state.arrays,
            *vars(multipliers).values(),
            max(goal / 2, _INNER_SHARE * violation),
        )
        # Half the block stays for the next round, or the two would undo each other's work.
        moves, is_old = np.abs(changes).max(axis=1), np.isinf(self._violations[rows])
        moved = moves > 0
        self._kept = rows[np.lexsort((-moves, is_old, ~moved))[: self._size // 2]]

        state.scores[:] += gram.product(rows[moved], changes[moved])
        multipliers.advance()
        self._violations = multipliers.violations(state)

        k, n_entries = changes.shape[1], np.count_nonzero(moved) * len(gram) + len(rows) ** 2
        self.work += n_entries * (gram.entry_cost + k) + _CLASS_VISIT * k * (len(gram) + n_steps)
        self.work += costs.SPARSE_ENTRY * n_steps * len(rows)
        return multipliers.violation(self._violations)


class OnColumns(Sweeps):
    """A round sweeps the rows in random order, and keeps what they add to W."""

    def __init__(self, gram: Gram, state: RowState, multipliers: Multipliers, room: float) -> None:
        super().__init__(gram, state, multipliers, room)
        self._Z = Z = gram.features
        self._W = np.zeros((Z.width, len(multipliers.b)))
        self._urgency = np.zeros(len(gram))
        """Each row's worst violation of late."""

    def round(self, violation: float, goal: float) -> float:
        from skl_svm.solvers.block_ascent import loops

        multipliers = self._multipliers
        self._urgency = np.maximum(_MEMORY * self._urgency, self._violations)
        order = self._order(np.flatnonzero(self._violations > -4 * SHRINKING * violation))
        row_work = len(multipliers.b) * (_CLASS_VISIT + costs.SPARSE_ENTRY * self._Z.row_entries)
        for span in spans(len(order), int(costs.LONGEST_CALL / row_work)):
            check_cancelled()
            loops.sweep_rows(
                *self._Z.arrays,
                self._W,
                order[span],
                *self._state.arrays,
                *vars(multipliers).values(),
                goal,
                self._violations,
            )
        multipliers.advance()
        self.work += len(order) * row_work
        return multipliers.violation(self._violations)

    def _order(self, rows: Indices) -> Indices:
        """Visit the most urgent rows several times, each in this same way, and then all.

        Long rows that are alike but differ in class need as many visits as their ‖x‖².
        """
        n_urgent, visits = len(rows) // _ONE_IN, []
        if n_urgent >= _ONE_IN:
            urgent = rows[np.argpartition(-self._urgency[rows], n_urgent)[:n_urgent]]
            visits = [self._order(urgent) for _ in range(_REVISITS)]
        return np.concatenate([*visits, self._random.permutation(rows)])

    def scores(self) -> Floats:
        return self._state.scores + self._Z.times(self._W)
