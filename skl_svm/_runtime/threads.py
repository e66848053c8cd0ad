"""Threads that belong to one call.

Inside ``with team():`` BLAS runs on one thread, and work is spread over as many threads as BLAS
had, within any CPU quota. So ``OMP_NUM_THREADS``, ``threadpool_limits`` and joblib govern us too.
`parallel_map` spreads Python's work, and the cores that it leaves take parts of compiled jobs.
Nothing outlives the block: a global pool would hang after a fork.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, NamedTuple, TypeVar

from skl_svm._runtime import blas

Item = TypeVar("Item")
Result = TypeVar("Result")

# A thread takes about this much work at a time: some tens of microseconds.
PART_WORK = 2**20
# It takes this much work to repay waking a thread. One that is awake takes any.
_WAKING_WORK = 24 * PART_WORK
# A thread may have left two jobs to others, and be running a third.
_JOBS_PER_THREAD = 3
# Windows lets Ctrl-C in only between waits, so none is longer than this.
_WAIT_SECONDS = 0.1


class Job(NamedTuple):
    """A call of a loop that is compiled `in_parts`."""

    loop: Any
    arguments: tuple[Any, ...]
    work: float = 0.0
    """In multiply-adds of a matrix product."""
    most_parts: int = 1

    @property
    def n_parts(self) -> int:
        """The threads have no say in it, and so none in the result."""
        return max(1, min(int(self.work / PART_WORK), self.most_parts))


class _Team:
    """A pool whose callers work too, so that maps can nest without oversubscribing."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.failure: BaseException | None = None
        self._idle_cores, self._most_helpers = size - 1, 2 * size
        self._lock = threading.RLock()
        self._running: set[Future[None]] = set()
        self._workers: dict[int, Future[None]] = {}
        # Small work needs neither of these, and is spared them.
        self._pool: ThreadPoolExecutor | None = None
        self._queue: Any = None

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], in_turns: bool
    ) -> list[Result]:
        results: list[Any] = [None] * len(items)
        waiting = deque(range(len(items)))

        def next_position() -> int | None:
            with self._lock:
                return waiting.popleft() if waiting else None

        def work() -> None:
            token = _turn_taker.set(threading.get_native_id() if in_turns else 0)
            try:
                while (position := next_position()) is not None:
                    check_cancelled()
                    results[position] = function(items[position])
            except BaseException as error:
                self.failure = self.failure or error
            finally:
                self._end_turn()
                _turn_taker.reset(token)
                self._free_cores(1)

        self._end_turn()
        with self._lock:
            n_helpers = max(0, min(len(items) - 1, self._n_free()))
            self._free_cores(-n_helpers)
        helpers = [self._submit(work) for _ in range(n_helpers)]
        work()
        _wait_for(helpers)
        self._free_cores(-1)
        if self.failure is not None:
            raise self.failure
        return results

    def post(self, job: Job, n_woken: int, *, is_urgent: bool) -> Callable[[], None]:
        with self._lock:
            if self._queue is None:
                from skl_svm._runtime.queue_loops import Queue

                self._queue = Queue(_JOBS_PER_THREAD * (self._most_helpers + 1))
        slot = self._queue.post(job.loop, job.arguments, job.n_parts, is_urgent)
        self._wake_workers(n_woken)

        def finish() -> None:
            while not self._queue.advance(slot, _turn_taker.get()):
                check_cancelled()
                self._wake_workers(n_woken)

        return finish

    def disband(self) -> None:
        self.failure = CancelledError()
        if self._pool is not None:
            self._free_cores(0)
            _wait_for(self._running.copy())
            self._pool.shutdown()

    def _submit(self, work: Callable[[], None]) -> Future[None]:
        with self._lock:
            if self._pool is None:
                self._pool = ThreadPoolExecutor(
                    self._most_helpers, "skl_svm", blas.limit_this_thread
                )
            self._running.add(future := self._pool.submit(copy_context().run, work))
        future.add_done_callback(self._running.discard)
        return future

    def _free_cores(self, count: int) -> None:
        with self._lock:
            self._idle_cores += count
            if self._queue is not None:
                self._queue.allow_workers(self._n_free())

    def _n_free(self) -> int:
        """Return the idle cores, less the share of any other fits that the process is running."""
        others_share = self.size - self.size // max(blas.process_limit.n_callers(), 1)
        return self._idle_cores - others_share if self.failure is None else 0

    def _wake_workers(self, wanted: int) -> None:
        if wanted == 0 or self.size == 1:
            return
        with self._lock:
            self._queue.allow_workers(n_free := self._n_free())
            for number in range(min(wanted, n_free)):
                if number not in self._workers or self._workers[number].done():
                    self._workers[number] = self._submit(partial(self._queue.serve, number))

    def _end_turn(self) -> None:
        if self._queue is not None:
            self._queue.end_turn(_turn_taker.get())


def _wait_for(futures: Iterable[Future[None]]) -> None:
    while futures:
        futures = wait(futures, _WAIT_SECONDS).not_done


_current: ContextVar[_Team | None] = ContextVar("team", default=None)
_turn_taker: ContextVar[int] = ContextVar("turn_taker", default=0)
"""This thread's number if it takes turns at Python, and else 0."""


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
