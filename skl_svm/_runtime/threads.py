"""Threads that belong to one call.

Inside ``with team():`` BLAS runs on one thread, and work is spread over as many threads as BLAS
had, within any CPU quota. So ``OMP_NUM_THREADS``, ``threadpool_limits`` and joblib govern us too.
`parallel_map` spreads Python's work, and the cores that it leaves take parts of compiled jobs.
Nothing outlives the block: a global pool would hang after a fork.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, TypeVar

from skl_svm._runtime import blas
from skl_svm._runtime.board import NO_TICKET, PART_WORK, Board, Job

Item = TypeVar("Item")
Result = TypeVar("Result")

# It takes this much work to repay waking a thread. One that is awake takes any.
_WAKING_WORK = 24 * PART_WORK
# A thread may have left two jobs to others, and be running a third.
_JOBS_PER_THREAD = 3


class _Team:
    """A pool whose callers work too, so that maps can nest without oversubscribing."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.failure: BaseException | None = None
        self._idle_cores, self._most_helpers = size - 1, 2 * size
        self._lock = threading.RLock()
        # Small work needs none of these, and is spared them.
        self._pool: ThreadPoolExecutor | None = None
        self._board: Board | None = None
        self._watchers: dict[int, Future[None]] = {}

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], in_turns: bool
    ) -> list[Result]:
        results: list[Any] = [None] * len(items)
        waiting = iter(range(len(items)))

        def work() -> None:
            token = _ticket.set(threading.get_native_id() if in_turns else NO_TICKET)
            try:
                for position in waiting:
                    check_cancelled()
                    results[position] = function(items[position])
            except BaseException as error:
                self.failure = self.failure or error
            finally:
                self._end_turn()
                _ticket.reset(token)
                self._free_cores(1)

        self._end_turn()
        with self._lock:
            n_helpers = max(0, min(len(items) - 1, self._n_free()))
            self._free_cores(-n_helpers)
        helpers = [self._submit(work) for _ in range(n_helpers)]
        work()
        if helpers:
            wait(helpers)
        self._free_cores(-1)
        if self.failure is not None:
            raise self.failure
        return results

    def post(self, job: Job, n_woken: int, *, is_urgent: bool) -> Callable[[], None]:
        with self._lock:
            if self._board is None:
                self._board = Board(_JOBS_PER_THREAD * (self._most_helpers + 1))
        board, slot = self._board, self._board.post(job, is_urgent=is_urgent)
        self._seat_watchers(board, n_woken)

        def finish() -> None:
            while not board.advance(slot, _ticket.get()):
                check_cancelled()
                self._seat_watchers(board, n_woken)

        return finish

    def disband(self) -> None:
        self.failure = CancelledError()
        if self._board is not None:
            self._board.set_seats(0)
        if self._pool is not None:
            self._pool.shutdown()

    def _submit(self, work: Callable[[], None]) -> Future[None]:
        with self._lock:
            if self._pool is None:
                self._pool = ThreadPoolExecutor(
                    self._most_helpers, "skl_svm", blas.limit_this_thread
                )
        return self._pool.submit(copy_context().run, work)

    def _free_cores(self, count: int) -> None:
        with self._lock:
            self._idle_cores += count
            if self._board is not None:
                self._board.set_seats(self._n_free())

    def _n_free(self) -> int:
        """Return the idle cores, less the share of any other fits that the process is running."""
        others_share = self.size - self.size // max(blas.n_callers(), 1)
        return self._idle_cores - others_share if self.failure is None else 0

    def _seat_watchers(self, board: Board, wanted: int) -> None:
        if wanted == 0 or self.size == 1:
            return
        with self._lock:
            board.set_seats(n_seats := self._n_free())
            for seat in range(min(wanted, n_seats)):
                if seat not in self._watchers or self._watchers[seat].done():
                    self._watchers[seat] = self._submit(partial(board.watch, seat))

    def _end_turn(self) -> None:
        if self._board is not None:
            self._board.end_turn(_ticket.get())


_current: ContextVar[_Team | None] = ContextVar("team", default=None)
_ticket: ContextVar[int] = ContextVar("ticket", default=NO_TICKET)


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
            _current.reset(token)
            members.disband()


def team_size() -> int:
    """Return the number of threads that may be at work at once."""
    members = _current.get()
    return 1 if members is None else members.size


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], *, in_turns: bool = False
) -> list[Result]:
    """Return ``function(item)`` for each item, on whichever of the team's threads are idle.

    `in_turns` is for a function of jobs with short NumPy calls between them. The threads then take
    turns at those calls, each of which would otherwise wake another thread to offer it the GIL.
    """
    members = _current.get()
    if members is None or members.size == 1 or len(items) < 2:
        return [function(item) for item in items]
    return members.map(function, items, in_turns)


def run(job: Job) -> None:
    """Run a job's parts, here and on any idle threads."""
    (_current.get() or _Team(1)).post(job, _worth_waking(job), is_urgent=True)()


def start(job: Job) -> Callable[[], None]:
    """Leave a job to threads that have nothing else to do. Return the function that finishes it."""
    return (_current.get() or _Team(1)).post(job, _worth_waking(job), is_urgent=False)


@contextmanager
def meanwhile(job: Job) -> Iterator[None]:
    """Have an idle thread run a job during the block. If there is none, it runs at the end."""
    finish = (_current.get() or _Team(1)).post(job, 1, is_urgent=True)
    try:
        yield
    finally:
        finish()


def _worth_waking(job: Job) -> int:
    return min(int(job.work / _WAKING_WORK), job.n_parts - 1)


def check_cancelled() -> None:
    """Abandon this thread's work if another has failed or met Ctrl-C. Long loops call this."""
    members = _current.get()
    if members is not None and members.failure is not None:
        raise CancelledError
