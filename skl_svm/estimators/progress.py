"""How far a kernel fit has come: as printed lines, and as stages for callbacks."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TypeVar

from skl_svm._runtime.threads import team
from skl_svm.estimators.callbacks import Stage, Steps
from skl_svm.estimators.relay import Relay
from skl_svm.solvers.budget import Budget, Watch

Result = TypeVar("Result")

_SECONDS_BETWEEN_LINES = 1.0
# Up to this many machines each report their rounds, and so get a progress bar of their own.
_MOST_DETAILED_MACHINES = 10


class Printer:
    """Prints the violation against `tol`: at the start, and then about once a second."""

    def __init__(self, name: str, tol: float) -> None:
        self._name, self._tol = name, tol
        self._start, self._next_line = time.monotonic(), 0.0
        self._has_compiled = False

    def __call__(self, n_iter: int, violation: float) -> bool:
        if self.is_due():
            self.print(f"iteration {n_iter}", violation)
        return False

    def compiling(self, function: str) -> None:
        if not self._has_compiled or self.is_due():
            self._has_compiled = True
            self.print(f"compiling {function}, which later runs read from Numba's cache")

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_line

    def print(self, stage: str, violation: float = math.nan) -> None:
        self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
        state = "" if math.isnan(violation) else f", violation {violation:.3g} (tol {self._tol:g})"
        print(f"[{self._name}] {time.monotonic() - self._start:.1f} s, {stage}{state}", flush=True)


class Monitor:
    """Tells callbacks of a fit's machines and their rounds, on the thread that called `fit`.

    Once one of them asks for a stop, every machine ends at its next round.
    """

    def __init__(self, stage: Stage, *, may_stop: bool = True) -> None:
        self.stage, self._may_stop = stage, may_stop
        self._relay, self._n_problems, self._is_stopped = Relay(), 1, False

    def run(self, fit: Callable[[], Result], *, parallel: bool) -> Result:
        """Run a fit on a team of threads."""
        if self.stage.is_observed:
            return self._relay.run(fit, parallel=parallel)
        with team(parallel=parallel):
            return fit()

    def observe(self, n_problems: int) -> Watch:
        """Begin the stage. The rounds of a single problem are its own parts."""
        if not self.stage.is_observed:
            return nullcontext
        self._n_problems = n_problems
        self._relay.call(partial(self.stage.begin, n_problems if n_problems > 1 else None))
        return self._watch

    @contextmanager
    def _watch(self, budget: Budget) -> Iterator[Budget]:
        """Yield the budget for one problem, through which its solver reports."""
        machine, rounds = self._relay.call(self._begin_problem)

        def report(n_iter: int, violation: float) -> bool:
            if budget.report is not None:
                budget.report(n_iter, violation)
            if rounds is not None and n_iter > 0:
                self._hear(rounds.advance)
            return self._is_stopped

        yield replace(budget, report=report)
        if rounds is not None:
            self._hear(partial(rounds.advance, is_last=True))
        if machine is not None:
            self._hear(machine.end)

    def _begin_problem(self) -> tuple[Stage | None, Steps | None]:
        if self._is_stopped:
            return None, None
        if self._n_problems == 1:
            return None, Steps(self.stage, "round")
        if self._n_problems > _MOST_DETAILED_MACHINES:
            return self.stage.part("machine").begin(), None
        machine = self.stage.part("machine").begin(None)
        return machine, Steps(machine, "round")

    def _hear(self, end: Callable[[], bool]) -> None:
        if self._relay.call(end) and self._may_stop:
            self._is_stopped = True
