"""Threads that belong to one call.

Inside ``with team():`` BLAS runs on one thread, and `parallel_map` spreads work over as many
threads as BLAS had. So ``OMP_NUM_THREADS``, ``threadpool_limits`` and joblib govern us too.
Nothing outlives the block: a global pool would hang after a fork.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (The controller must see SciPy's own BLAS.)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _BlasLimit:
    """Holds BLAS to one thread for as long as any team is at work."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: set[object] = set()
        self._original: list[tuple[Any, int]] = []

    def hold(self, holder: object) -> int:
        """Return the number of threads that BLAS had before the first holder came."""
        with self._lock:
            self._holders.add(holder)
            if not self._original:
                # A library that was built without threads says nothing about the user's wishes.
                self._original = [
                    (library, library.num_threads)
                    for library in _blas_libraries()
                    if getattr(library, "threading_layer", None) != "disabled"
                ]
                for library, _ in self._original:
                    library.set_num_threads(1)
            return min((count for _, count in self._original), default=_usable_cores())

    def release(self, holder: object) -> None:
        with self._lock:
            self._holders.discard(holder)
            if not self._holders:
                for library, count in self._original:
                    library.set_num_threads(count)
                self._original = []

    def forget_holders(self) -> None:
        """Start afresh in a forked child, where the holders' threads do not exist."""
        self._lock = threading.Lock()
        self._holders.clear()
        self.release(None)


def _usable_cores() -> int:
    """Stand in for a BLAS that cannot be asked, such as Apple's Accelerate."""
    return int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)


class _Team:
    """A pool whose callers work too, so that maps can nest without oversubscribing."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.failure: BaseException | None = None
        self.pool = ThreadPoolExecutor(2 * size, thread_name_prefix="skl_svm")
        self._idle_cores = size - 1
        self._lock = threading.Lock()

    def _claim_cores(self, wanted: int) -> int:
        with self._lock:
            granted = max(0, min(wanted, self._idle_cores))
            self._idle_cores -= granted
        return granted

    def _free_cores(self, count: int) -> None:
        with self._lock:
            self._idle_cores += count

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

        helpers = [
            self.pool.submit(copy_context().run, work)
            for _ in range(self._claim_cores(len(items) - 1))
        ]
        work()
        if helpers:
            wait(helpers)
        self._free_cores(-1)
        if self.failure is not None:
            raise self.failure
        return results


_blas_limit = _BlasLimit()
_current: ContextVar[_Team | None] = ContextVar("team", default=None)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas_limit.forget_holders)


@contextmanager
def team(*, parallel: bool = True) -> Iterator[None]:
    """Own threads for the length of the block, or join the team that is already at work.

    With ``parallel=False`` all work stays on the calling thread. An error that escapes a
    `parallel_map` ends the whole team, so catch it outside this block or before it escapes.
    """
    outer = _current.get()
    if outer is not None and (parallel or outer.size == 1):
        yield
        return
    holder = object()
    try:
        size = _blas_limit.hold(holder)
        members = _Team(size if parallel else 1)
        token = _current.set(members)
        try:
            yield
        finally:
            members.failure = CancelledError()
            _current.reset(token)
            members.pool.shutdown()
    finally:
        _blas_limit.release(holder)


def team_size() -> int:
    """Return the number of threads that may be at work at once."""
    members = _current.get()
    return 1 if members is None else members.size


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
