"""Threads that belong to one call.

Inside ``with team():`` BLAS runs on one thread, and `parallel_map` spreads work over as many
threads as BLAS had, within any CPU quota. So ``OMP_NUM_THREADS``, ``threadpool_limits`` and
joblib govern us too.
Nothing outlives the block: a global pool would hang after a fork.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from skl_svm._runtime import blas

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Team:
    """A pool whose callers work too, so that maps can nest without oversubscribing."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.failure: BaseException | None = None
        self.pool: ThreadPoolExecutor | None = None
        self.idle_cores = size - 1
        self._lock = threading.Lock()

    def _start_helpers(self, work: Callable[[], None], wanted: int) -> list[Future[None]]:
        with self._lock:
            granted = max(0, min(wanted, self.idle_cores))
            self.idle_cores -= granted
            if self.pool is None:  # Small work never comes here, and is spared the pool.
                self.pool = ThreadPoolExecutor(2 * self.size, "skl_svm", blas.limit_this_thread)
        return [self.pool.submit(copy_context().run, work) for _ in range(granted)]

    def _free_cores(self, count: int) -> None:
        with self._lock:
            self.idle_cores += count

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        results: list[Any] = [None] * len(items)
        waiting = iter(range(len(items)))

        def work() -> None:
            try:
                for position in waiting:
                    check_cancelled()
                    results[position] = function(items[position])
            except BaseException as error:
                self.failure = self.failure or error
            finally:
                self._free_cores(1)

        helpers = self._start_helpers(work, len(items) - 1)
        work()
        if helpers:
            wait(helpers)
        self._free_cores(-1)
        if self.failure is not None:
            raise self.failure
        return results


_current: ContextVar[_Team | None] = ContextVar("team", default=None)


@contextmanager
def team(*, parallel: bool = True, size: int | None = None) -> Iterator[None]:
    """Own threads for the length of the block, or join the team that is already at work.

    There are as many as BLAS had, unless `size` is given. With ``parallel=False`` all work stays on
    the calling thread. An error that escapes a `parallel_map` ends the whole team, so catch it
    outside this block or before it escapes.
    """
    outer = _current.get()
    if outer is not None and (parallel or outer.size == 1):
        yield
        return
    with blas.single_threaded() as allowed:
        members = _Team((size or allowed) if parallel else 1)
        token = _current.set(members)
        try:
            yield
        finally:
            members.failure = CancelledError()
            _current.reset(token)
            if members.pool is not None:
                members.pool.shutdown()


def team_size() -> int:
    """Return the number of threads that may be at work at once."""
    members = _current.get()
    return 1 if members is None else members.size


def idle_threads() -> int:
    """Return the number of threads that a `parallel_map` could start just now."""
    members = _current.get()
    return 0 if members is None else max(members.idle_cores, 0)


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return ``function(item)`` for each item, on whichever of the team's threads are idle."""
    members = _current.get()
    if members is None or members.size == 1 or len(items) < 2:
        return [function(item) for item in items]
    return members.map(function, items)


def check_cancelled() -> None:
    """Abandon this thread's work if another has failed or met Ctrl-C. Long loops call this."""
    members = _current.get()
    if members is not None and members.failure is not None:
        raise CancelledError
