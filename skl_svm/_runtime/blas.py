"""Holding BLAS to one thread while ours are at work, and putting it back afterwards."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (The controller must see SciPy's own BLAS.)
from threadpoolctl import OpenBLASController, ThreadpoolController

Limits = list[tuple[Any, int]]


@cache
def _libraries(*, per_thread: bool) -> list[Any]:
    """Return the libraries whose limit belongs to a thread, or those with one for the process."""
    found = []
    for library in ThreadpoolController().select(user_api="blas").lib_controllers:
        layer = getattr(library, "threading_layer", None)
        # One that was built without threads says nothing about the user's wishes.
        if layer != "disabled" and per_thread == (
            layer == "openmp" or library.internal_api == "mkl"
        ):
            found.append(library)
    return found


def _current(*, per_thread: bool) -> Limits:
    return [(library, library.num_threads) for library in _libraries(per_thread=per_thread)]


def _apply(limits: Limits) -> None:
    for library, count in limits:
        library.set_num_threads(count)
    if limits:  # Otherwise threadpoolctl would ignore every other thread, even to restore.
        OpenBLASController.clear_controlling_thread()


def limit_this_thread() -> None:
    """Hold BLAS to one thread for a worker, where each thread has a limit of its own."""
    _apply([(library, 1) for library in _libraries(per_thread=True)])


class _ProcessLimit:
    """Counts its holders, since overlapping limits would restore each other's 1 for good."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: set[object] = set()
        self._original: Limits = []

    def hold(self, holder: object) -> Limits:
        with self._lock:
            self._holders.add(holder)
            if not self._original:
                self._original = _current(per_thread=False)
                _apply([(library, 1) for library, _ in self._original])
            return self._original

    def release(self, holder: object) -> None:
        with self._lock:
            self._holders.discard(holder)
            if self._original and not self._holders:
                _apply(self._original)
                self._original = []

    def forget_holders(self) -> None:
        """Start afresh in a forked child, where the holders' threads do not exist."""
        self._lock = threading.Lock()
        self._holders.clear()
        self.release(None)


_process_limit = _ProcessLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process_limit.forget_holders)


@contextmanager
def single_threaded() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number that it had."""
    holder, own = object(), _current(per_thread=True)
    try:
        counts = [count for _, count in own + _process_limit.hold(holder)]
        limit_this_thread()
        yield min(counts) if counts else _cores_allowed()
    finally:
        _apply(own)
        _process_limit.release(holder)


def _cores_allowed() -> int:
    """Stand in for a BLAS that cannot be asked, such as Apple's Accelerate."""
    return int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)
