"""Taking parts from the board, and waiting at it."""

from skl_svm._runtime import signals
from skl_svm._runtime.arrays import Indices
from skl_svm._runtime.board import ANY_SLOT, FAILED, NO_TICKET, SEATS, TURN, UNCLAIMED, UNFINISHED
from skl_svm._runtime.jit import Part, compiled, inlined

# A watcher gives way after each look in vain, and leaves after so many: 3 ms on an idle core.
_PATIENCE = 10_000
# On a busy core, giving way costs a whole slice of time. A thread that waits to go on with its own
# work does so only once in this many looks, which take about a nanosecond each.
_LOOKS_IN_A_ROW = 2**15
# A thread that keeps its turn for so many is taken to be in some long call, without the GIL.
_LONGEST_TURN = 2**20
# A job's own thread returns to Python after so many parts, which keeps Ctrl-C prompt.
_PARTS_AT_ONCE = 64
# The unclaimed parts are a range, whose start and stop share one word.
_HALF_WORD = 32


@inlined
def share_of(part: Part, length: int, unit: int) -> tuple[int, int]:
    """Return where a part's share of a range starts and stops. It starts at a whole unit."""
    number, n_parts = part
    n_units = (length + unit - 1) // unit
    first, last = number * n_units // n_parts, (number + 1) * n_units // n_parts
    return first * unit, min(last * unit, length)


@inlined
def _take_part(board: Indices, slot: int, is_own: bool) -> bool:
    """Run one of a job's unclaimed parts, or return False if it has none.

    Its own thread takes the last and the others the first, so that it keeps to its own memory.
    """
    unclaimed = signals.read(board, slot, UNCLAIMED)
    first, stop = unclaimed >> _HALF_WORD, unclaimed & ((1 << _HALF_WORD) - 1)
    part, rest = (stop - 1, unclaimed - 1) if is_own else (first, unclaimed + (1 << _HALF_WORD))
    # The job is read only after the claim, since its slot may change hands until then.
    if first < stop and signals.replace(board, slot, UNCLAIMED, unclaimed, rest):
        if signals.run_part(board, slot, part):
            signals.add(board, slot, FAILED, 1)
        signals.add(board, slot, UNFINISHED, -1)
    return first < stop


@inlined
def _watch(board: Indices, seat: int) -> None:
    n_looks = 0
    while n_looks < _PATIENCE and seat < signals.read(board, 0, SEATS):
        for slot in range(1, len(board)):
            if _take_part(board, slot, False):
                n_looks = 0
                break
        else:
            n_looks += 1
            signals.give_way()


@inlined
def _await_turn(board: Indices, ticket: int) -> None:
    holder = n_looks = 0
    while True:
        seen = signals.read(board, 0, TURN)
        holder, n_looks = seen, n_looks + 1 if seen == holder else 0
        is_due = seen == NO_TICKET or n_looks > _LONGEST_TURN
        if is_due and signals.replace(board, 0, TURN, seen, ticket):
            return
        if (n_looks + 1) % _LOOKS_IN_A_ROW == 0:
            signals.give_way()


@compiled
def work(board: Indices, slot: int, seat: int, ticket: int) -> bool:
    """Do `Board.watch` or `Board.advance`. As one loop, one thread's fit compiles it for all."""
    if slot == ANY_SLOT:
        _watch(board, seat)
        return False
    if ticket != NO_TICKET:
        signals.replace(board, 0, TURN, ticket, NO_TICKET)
    for _ in range(_PARTS_AT_ONCE):
        if not _take_part(board, slot, True):
            n_looks = 0
            while signals.read(board, slot, UNFINISHED) > 0:
                n_looks += 1
                if n_looks % _LOOKS_IN_A_ROW == 0:
                    signals.give_way()
            if ticket != NO_TICKET:
                _await_turn(board, ticket)
            return True
    return False
