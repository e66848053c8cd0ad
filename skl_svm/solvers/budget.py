"""What a method may spend."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from skl_svm._runtime.threads import check_cancelled
from skl_svm.gram import Gram
from skl_svm.problems import Problem
from skl_svm.problems.solution import Solution, Status


class TooMuchWork(Exception):
    """A problem is given up, for a caller that has an easier one to try."""


@dataclass(frozen=True)
class Budget:
    """When a method stops, and how much memory it may keep."""

    tol: float = 1e-3
    max_iter: float = math.inf
    deadline: float = math.inf
    """On the clock `time.monotonic`."""
    cache_bytes: float = 2**30
    report: Callable[[int, float], bool] | None = None
    """Hears the iterations and the violation so far, and returns True to stop the fit."""
    needs_proof: bool = True
    """Whether a stop in float32 is to be checked. A pass that others follow needs no check."""
    next_cost: Callable[[int, float], float] = lambda n_free, work: math.inf
    """Gives the work that the next method would take, from so many free variables. It may give
    any lower bound that exceeds the work done so far."""
    most_work: float = math.inf
    """On a kernel, a method raises `TooMuchWork` rather than spend more, in the unit of `costs`."""

    def check_work(self, work: float) -> None:
        if work > self.most_work:
            raise TooMuchWork

    def spent(self, n_iter: int, violation: float) -> Status | None:
        """Report progress, and return the reason to stop early if there is one."""
        check_cancelled()
        if self.report is not None and self.report(n_iter, violation):
            return Status.CALLBACK
        if n_iter >= self.max_iter:
            return Status.MAX_ITER
        return Status.MAX_TIME if time.monotonic() >= self.deadline else None


Watch: TypeAlias = Callable[[Budget], AbstractContextManager[Budget]]
"""Surrounds the solving of one problem, and gives the budget to solve it with."""


class Method(Protocol):
    def __call__(self, Q: Gram, problem: Problem, budget: Budget, start: Solution, /) -> Solution:
        """Go on from `start`, and say why it stopped. It neither warns nor calls another."""
