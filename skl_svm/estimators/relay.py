"""A user's scorers and callbacks run on the user's thread, while ours do the fitting."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from skl_svm._runtime import blas
from skl_svm._runtime.threads import check_cancelled, team, team_size

Result = TypeVar("Result")

# A waiting thread looks up this often, for Ctrl-C or for another thread's failure.
_SECONDS_ASLEEP = 0.05


class Relay:
    """Makes calls on the thread that created it, for the threads of the work that it runs."""

    def __init__(self) -> None:
        self._home = threading.get_ident()
        self._calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()

    def run(self, work: Callable[[], Result], *, parallel: bool) -> Result:
        """Do the work on a team of threads, and stand by for the calls that it submits."""
        # On an error the team is left first, which cancels the work that the pool then waits for.
        with (
            ThreadPoolExecutor(1, "skl_svm", blas.limit_this_thread) as pool,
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
