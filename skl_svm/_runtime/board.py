"""Where a team's threads post compiled jobs, and take parts of them without the GIL.

A sleeping thread takes a tenth of a millisecond to wake and to get the GIL, which is as long as
many jobs are. One that watches the board starts within a microsecond.

The board is a matrix of integers. Its first row has the number of seats, which are the cores that
nobody needs for Python, and the ticket of the thread whose turn it is at Python. Each other row is
a slot for one job.
"""

import threading
from bisect import insort
from typing import Any, NamedTuple

import numpy as np

# The columns of the first row, and those of a slot.
SEATS, TURN = 0, 8
FUNCTION, N_PARTS, UNCLAIMED, UNFINISHED, FAILED, ARGUMENTS = *range(5), 16
ROW_WORDS = 248
ANY_SLOT = NO_TICKET = 0
# A thread takes about this much work at a time: some tens of microseconds.
PART_WORK = 2**20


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


class Board:
    def __init__(self, n_slots: int) -> None:
        self._rows = np.zeros((1 + n_slots, ROW_WORDS), np.int64)
        self._vacant, self._lock = list(range(1, 1 + n_slots)), threading.Lock()
        # A slot holds addresses alone, so the arrays behind them are kept alive here.
        self._jobs: dict[int, Job] = {}

    def set_seats(self, count: int) -> None:
        """Send away the watchers whose seat's number is not below this."""
        self._rows[0, SEATS] = count

    def end_turn(self, ticket: int) -> None:
        if self._rows[0, TURN] == ticket:
            self._rows[0, TURN] = NO_TICKET

    def post(self, job: Job, *, is_urgent: bool) -> int:
        """Offer a job's parts, and return its slot. Watchers serve the lowest slot first."""
        with self._lock:
            slot = self._vacant.pop(0 if is_urgent else -1)
        self._jobs[slot] = job
        try:
            job.loop(self._rows, slot, job.n_parts, job.arguments)
        except Exception:
            self._vacate(slot)
            raise
        return slot

    def watch(self, seat: int) -> None:
        """Take parts of any job, until none has come for a while or the seat is gone."""
        from skl_svm._runtime.board_loops import work

        work(self._rows, ANY_SLOT, seat, NO_TICKET)

    def advance(self, slot: int, ticket: int) -> bool:
        """Take some parts of one job. Once it is finished, free its slot and return True.

        A thread with a ticket gives up its turn for that time, and then waits for the next.
        """
        from skl_svm._runtime.board_loops import work

        if not work(self._rows, slot, 0, ticket):
            return False
        has_failed = self._rows[slot, FAILED]
        self._vacate(slot)
        if has_failed:  # Our loops raise nothing else.
            raise MemoryError("A compiled loop found no memory for its buffers.")
        return True

    def _vacate(self, slot: int) -> None:
        del self._jobs[slot]
        with self._lock:
            insort(self._vacant, slot)
