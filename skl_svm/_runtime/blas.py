"""Holding BLAS to one thread while ours are at work, and putting it back afterwards."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

import joblib
import scipy.linalg  # noqa: F401  (The controller must see SciPy's own BLAS.)
from threadpoolctl import ThreadpoolController

Limits = list[tuple[Any, int]]

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "BLIS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@cache
def _libraries(api: str) -> list[Any]:
    """Return the libraries that have threads. Others say nothing about the user's wishes."""
    return [
        library
        for library in ThreadpoolController().select(user_api=api).lib_controllers
        if getattr(library, "threading_layer", None) != "disabled" and library.num_threads
    ]


@cache
def _blas(*, per_thread: bool) -> list[Any]:
    """Return the libraries whose limit belongs to a thread, or those with one for the process."""
    return [
        library
        for library in _libraries("blas")
        if per_thread
        == (getattr(library, "threading_layer", None) == "openmp" or library.internal_api == "mkl")
    ]


def _current(*, per_thread: bool) -> Limits:
    return [(library, library.num_threads) for library in _blas(per_thread=per_thread)]


def _apply(limits: Limits) -> None:
    for library, count in limits:
        library.set_num_threads(count)
        # threadpoolctl now ignores every other thread, even one that comes to restore the limit.
        # Its public way to undo that is a `with` block, which one thread must enter and leave.
        if library.internal_api == "openblas":
            library.clear_controlling_thread()


def limit_this_thread() -> None:
    """Hold BLAS to one thread for a worker, where each thread has a limit of its own."""
    _apply([(library, 1) for library in _blas(per_thread=True)])


class _ProcessLimit:
    """Counts its holders, since overlapping limits would restore each other's 1 for good."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: dict[object, int] = {}
        """Each one's thread."""
        self._original: Limits = []

    def hold(self, holder: object) -> Limits:
        with self._lock:
            self._holders[holder] = threading.get_ident()
            if not self._original:
                self._original = _current(per_thread=False)
                _apply([(library, 1) for library, _ in self._original])
            return self._original

    def release(self, holder: object) -> None:
        with self._lock:
            self._holders.pop(holder, None)
            if self._original and not self._holders:
                _apply(self._original)
                self._original = []

    def n_callers(self) -> int:
        """Return how many threads hold the limit, and so share the process's cores."""
        with self._lock:
            return len(set(self._holders.values()))

    def forget_holders(self) -> None:
        """Start afresh in a forked child, where the holders' threads do not exist."""
        self._lock = threading.Lock()
        self._holders.clear()
        self.release(None)


process_limit = _ProcessLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=process_limit.forget_holders)


@contextmanager
def single_threaded() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number of threads that we may use in its place."""
    holder, own = object(), _current(per_thread=True)
    try:
        wanted = _threads_wanted(own + process_limit.hold(holder))
        limit_this_thread()
        yield min(wanted, _quota(second=int(time.monotonic())) or wanted)
    finally:
        _apply(own)
        process_limit.release(holder)


def _threads_wanted(limits: Limits) -> int:
    # BLIS has one thread unless it is told otherwise, so its 1 is no wish of the user's.
    counts = [count for library, count in limits if count > 1 or library.internal_api != "blis"]
    if not counts:  # Apple's Accelerate cannot be asked at all.
        counts = [library.num_threads for library in _libraries("openmp")]
        # OpenMP takes a list, of which the first number is for the outermost level.
        fields = (os.environ.get(name, "").split(",")[0].strip() for name in _THREAD_VARIABLES)
        counts += [int(field) for field in fields if field.isdecimal() and int(field) > 0]
    return min(counts) if counts else os.cpu_count() or 1


@lru_cache(maxsize=1)
def _quota(second: int) -> int | None:
    """Return the cores that this process may use, if they are fewer than the machine's.

    BLAS does not know of a container's quota. It can change, but is slow to read, so an
    answer serves for one `second`.
    """
    allowed = joblib.cpu_count()
    return allowed if allowed < (os.cpu_count() or 1) else None
