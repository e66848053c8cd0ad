"""What a solver may spend, and what it hands back."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Protocol

from skl_svm._runtime.arrays import Floats
from skl_svm._runtime.threads import check_cancelled
from skl_svm.gram import Gram
from skl_svm.solvers.primal import Primal
from skl_svm.solvers.problem import Problem


class Status(Enum):
    """Why a solver stopped. Whether that is the optimum is for the certificate to say."""

    DONE = auto()
    """It reached `tol`, or rounding lets it come no closer."""
    MAX_ITER = auto()
    MAX_TIME = auto()
    CALLBACK = auto()
    OVERLAP = auto()
    """β proves that there is no hard margin wide enough to resolve."""


@dataclass(frozen=True)
class Budget:
    """When a solver stops, and how much memory it may keep."""

    tol: float = 1e-3
    max_iter: float = math.inf
    deadline: float = math.inf
    """On the clock `time.monotonic`."""
    cache_bytes: float = 2**30
    report: Callable[[int, float], bool] | None = None
    """Hears the iterations and the violation so far, and returns True to stop the fit."""

    def spent(self, n_iter: int, violation: float) -> Status | None:
        """Report progress, and return the reason to stop early if there is one."""
        check_cancelled()
        if self.report is not None and self.report(n_iter, violation):
            return Status.CALLBACK
        if n_iter >= self.max_iter:
            return Status.MAX_ITER
        return Status.MAX_TIME if time.monotonic() >= self.deadline else None

    def after(self, n_iter: int) -> "Budget":
        """Return what is left for a second method, which counts its iterations from 0."""
        report = self.report
        later = report and (lambda more, violation: report(n_iter + more, violation))
        return replace(self, max_iter=self.max_iter - n_iter, report=later)


@dataclass(frozen=True)
class Solution:
    """A feasible β with its gradient."""

    beta: Floats
    gradient: Floats
    error: Floats
    """How far each entry of the gradient may be from its true value."""
    n_iter: int
    status: Status
    primal: Primal | None = None
    """The w that the gradient comes from, where a solver carries one beside β."""


class Solver(Protocol):
    def __call__(
        self, gram: Gram, problem: Problem, budget: Budget, start: Floats | None = None
    ) -> Solution:
        """Solve the problem, from the feasible β `start` if the method can use one."""
