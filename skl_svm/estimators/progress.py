"""How far a kernel fit has come: as printed lines, and as stages for callbacks."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from skl_svm._runtime.blas import limit_this_thread
from skl_svm._runtime.threads import check_cancelled, team, team_size
from skl_svm.estimators.callbacks import Stage, Steps
from skl_svm.solvers.budget import Budget, Watch

Result = TypeVar("Result")

_SECONDS_BETWEEN_LINES = 1.0
# Up to this many machines each report their rounds, and so get a progress bar of their own.
_MOST_DETAILED_MACHINES = 10

# A waiting thread looks up this often, for Ctrl-C or for another thread's failure.
_SECONDS_ASLEEP = 0.05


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


class Relay:
    """Makes calls on the thread that created it, for the threads of the work that it runs.

    So a user's scorers and callbacks run on the user's thread, while ours do the fitting.
    """

    def __init__(self) -> None:
        self._home = threading.get_ident()
        self._calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()

    def run(self, work: Callable[[], Result], *, parallel: bool) -> Result:
        """Do the work on a team of threads, and stand by for the calls that it submits."""
        # On an error the team is left first, which cancels the work that the pool then waits for.
        with (
            ThreadPoolExecutor(1, "skl_svm", limit_this_thread) as pool,
            team(parallel=parallel),
        ):
            if team_size() == 1:
                return work()
            outcome = pool.submit(copy_context().run, work)
            outcome.add_done_callback(lambda _: self._calls.put(None))
            with team(parallel=False):
                self._serve()
            return outcome.result()

    def _serve(self) -> None:
        while True:
            try:
                call = self._calls.get(timeout=_SECONDS_ASLEEP)
            except Empty:
                continue
            if call is None:
                return
            future, function = call
            future.set_result(function())

    def submit(self, function: Callable[[], Result]) -> Callable[[], Result]:
        """Queue a call, and return a function that waits for its result."""
        future: Future[Result] = Future()
        if threading.get_ident() == self._home:
            future.set_result(function())
        else:
            self._calls.put((future, function))

        def result() -> Result:
            while not wait([future], _SECONDS_ASLEEP).done:
                check_cancelled()
            return future.result()

        return result

    def call(self, function: Callable[[], Result]) -> Result:
        return self.submit(function)()
