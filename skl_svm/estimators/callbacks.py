"""How far a fit has come, told to scikit-learn's callbacks or printed.

A fit is a tree of stages. Callbacks hear each one begin and end, and may then ask for a stop.
"""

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
from typing import Any, Self, TypeVar

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from skl_svm._runtime.blas import limit_this_thread
from skl_svm._runtime.threads import check_cancelled, team, team_size
from skl_svm.estimators.releases import CALLBACKS_MAKE_REQUESTS, Observable
from skl_svm.solvers.budget import Budget, Watch

Result = TypeVar("Result")

_BEGIN, _END = "on_fit_task_begin", "on_fit_task_end"

_SECONDS_BETWEEN_LINES = 1.0
# Up to this many machines each report their rounds, and so get a progress bar of their own.
_MOST_DETAILED_MACHINES = 10
# A waiting thread looks up this often, for Ctrl-C or for another thread's failure.
_SECONDS_ASLEEP = 0.05


def _metadata_by_hook(estimator: Observable, callbacks: Any, sample_weight: Any) -> dict[str, Any]:
    metadata = None if sample_weight is None else {"sample_weight": sample_weight}
    # From scikit-learn 1.10 on, callbacks request their metadata as scorers do.
    is_routed = CALLBACKS_MAKE_REQUESTS
    if not (metadata and is_routed and get_config()["enable_metadata_routing"]):
        return {_BEGIN: metadata, _END: metadata}
    hooks = MethodMapping().add(caller="fit", callee=_BEGIN).add(caller="fit", callee=_END)
    router = MetadataRouter(estimator).add(callbacks=callbacks, method_mapping=hooks)
    return router.route_params(caller="fit", params=metadata)["callbacks"]


class Stage:
    """One task of a fit. Only the thread that called `fit` may use it.

    Where no callback listens it has no context, and does nothing.
    """

    def __init__(self, context: Any, arguments: dict[str, Any]) -> None:
        self._context, self._arguments = context, arguments
        self._has_begun = False

    @classmethod
    def root(cls, estimator: Observable, X: Any, y: Any, sample_weight: Any) -> Self:
        """Set up the callbacks. Call this before a draft is made, so that the draft keeps them."""
        # No public call tells this. scikit-learn's own estimators ask in the same way.
        if not (callbacks := getattr(estimator, "_skl_callbacks", None)):
            return cls(None, {})
        arguments = {
            hook: {"estimator": estimator, "X": X, "y": y, "metadata": metadata}
            for hook, metadata in _metadata_by_hook(estimator, callbacks, sample_weight).items()
        }
        return cls(estimator._init_callback_context(max_subtasks=None), arguments)

    @property
    def is_observed(self) -> bool:
        return self._context is not None

    def part(self, name: str) -> "Stage":
        """Return this stage's next part, which has yet to begin."""
        if self._context is None:
            return self
        return Stage(self._context.subcontext(name, max_subtasks=None), self._arguments)

    def begin(self, n_parts: int | None = 0) -> Self:
        """Begin, unless that is done. `n_parts` is the most parts to come, or None if unknown."""
        if self._context is not None and not self._has_begun:
            self._has_begun, self._context.max_subtasks = True, n_parts
            self._context.call_on_fit_task_begin(**self._arguments[_BEGIN])
        return self

    def end(self, attributes: Callable[[], dict[str, Any]] | None = None) -> bool:
        """End, and tell whether to stop. `attributes` turn the estimator into the model so far."""
        return self._context is not None and self._context.call_on_fit_task_end(
            **self._arguments[_END], reconstruction_attributes=attributes
        )


class Steps:
    """Parts of a stage that follow one another without a gap."""

    def __init__(self, stage: Stage, name: str) -> None:
        self._stage, self._name = stage, name
        self._current: Stage | None = stage.part(name).begin()

    def advance(
        self, attributes: Callable[[], dict[str, Any]] | None = None, *, is_last: bool = False
    ) -> bool:
        """End the step under way and begin the next, or return True if asked to stop."""
        step, self._current = self._current, None
        must_stop = step is not None and step.end(attributes)
        if step is not None and not (must_stop or is_last):
            self._current = self._stage.part(self._name).begin()
        return must_stop


class Monitor:
    """Tells callbacks of a fit's machines and their rounds, on the thread that called `fit`.

    Once one of them asks for a stop, every machine ends at its next round.
    """

    def __init__(self, stage: Stage, *, may_stop: bool = True) -> None:
        self.stage, self._may_stop = stage, may_stop
        self._caller, self._n_problems, self._is_stopped = CallingThread(), 1, False

    def run(self, fit: Callable[[], Result], *, parallel: bool) -> Result:
        """Run a fit on a team of threads."""
        if self.stage.is_observed:
            return self._caller.run(fit, parallel=parallel)
        with team(parallel=parallel):
            return fit()

    def observe(self, n_problems: int) -> Watch:
        """Begin the stage. The rounds of a single problem are its own parts."""
        if not self.stage.is_observed:
            return nullcontext
        self._n_problems = n_problems
        self._caller.call(partial(self.stage.begin, n_problems if n_problems > 1 else None))
        return self._watch

    @contextmanager
    def _watch(self, budget: Budget) -> Iterator[Budget]:
        """Yield the budget for one problem, through which its solver reports."""
        machine, rounds = self._caller.call(self._begin_problem)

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
        if self._caller.call(end) and self._may_stop:
            self._is_stopped = True


class CallingThread:
    """Makes calls on the thread that created it, for the threads of the work that it runs.

    So a user's scorers and callbacks run on the user's thread, while ours do the fitting.
    """

    def __init__(self) -> None:
        self._ident = threading.get_ident()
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
        if threading.get_ident() == self._ident:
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
