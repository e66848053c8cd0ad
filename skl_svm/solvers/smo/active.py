"""The variables in play, and a gradient that may be one move behind on some of them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Mask
from skl_svm.gram import Gram, cached
from skl_svm.problems import Problem

MOST_ROWS = 2304
"""The largest block: 20 MB in float32. An active set of no more rows stores its whole Gram."""
# A bounded variable is set aside once its g is on its bound's side of b by this share of the
# violation, or by this much. Less sets aside more, and more of them come back.
_SHRINKING_SHARE, _SHRINKING_DISTANCE = 0.25, 0.4


class Optimality(NamedTuple):
    violation: float
    noise: float
    """‖β · Q.scales.noise‖"""
    free: Indices
    active: Indices
    """The variables that no bound holds firmly."""
    excess: Floats
    """How far each active variable's g is on the wrong side of b."""


class Move(NamedTuple):
    """The variables that a round has moved."""

    variables: Indices
    beta: Floats


class ActiveSet:
    """β and g change in place. `cache_bytes` is for this set and those within it."""

    def __init__(
        self, Q: Gram, problem: Problem, beta: Floats, gradient: Floats, cache_bytes: float
    ) -> None:
        self.Q = cached(Q, cache_bytes, MOST_ROWS)
        self.problem, self.cache_bytes = problem, cache_bytes
        self.beta, self.gradient = beta, gradient
        self.state = beta, gradient, problem.lower, problem.upper, problem.equalities.ends
        self.last_free: Indices = np.empty(0, np.intp)
        """The variables that the last move left free."""
        self._overdue: tuple[Indices, Callable[[], Floats]] | None = None

    def optimality(self) -> Optimality:
        from skl_svm.solvers import loops

        return Optimality(
            *loops.survey(*self.state, self.Q.scales.noise, _SHRINKING_SHARE, _SHRINKING_DISTANCE)
        )

    def apply(self, move: Move, first: Mask | None = None) -> None:
        """Change β, and g with it. If some are marked, the others' g waits for `catch_up`."""
        moved, beta = move
        changes, self.beta[moved] = beta - self.beta[moved], beta
        is_free = (self.problem.lower[moved] < beta) & (beta < self.problem.upper[moved])
        self.last_free = moved[is_free]
        self.Q.retain(self.last_free)
        if first is None or self.Q.is_remote:  # There, a second call would cost more than it hides.
            self.gradient -= self.Q.product(moved, changes)
        else:
            now, later = first.nonzero()[0], (~first).nonzero()[0]
            self._overdue = later, self.Q.start_product(moved, changes, later)
            self.gradient[now] -= self.Q.product(moved, changes, now)

    @contextmanager
    def lagging(self) -> Iterator[None]:
        """All of g is up to date after the block, unless Ctrl-C ends it."""
        try:
            yield
        except Exception:
            self.catch_up()
            raise
        self.catch_up()

    def catch_up(self) -> None:
        if self._overdue is not None:
            (later, product), self._overdue = self._overdue, None
            self.gradient[later] -= product()
