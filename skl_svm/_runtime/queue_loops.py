"""The queue on which a team's threads post compiled jobs, and take parts of them without the GIL.

A sleeping thread takes a tenth of a millisecond to wake and to get the GIL, which is as long as
many jobs are. A worker that polls the queue starts within a microsecond.

The queue is a row of slots, each known by its address. The first has the number of workers that may
poll, and the thread whose turn it is at Python. Each other slot holds one job.
"""

import ast
import inspect
import os
import threading
from bisect import insort
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from skl_svm._runtime.compiler import Loop, register_inlined, statements_of
from skl_svm._runtime.intrinsics import call, intrinsic, minimum

# Where the first slot has its words, and where the others have theirs, in bytes.
_N_WORKERS, _TURN = 0, 64
_RUNNER, _N_PARTS, _UNCLAIMED, _UNFINISHED, _FAILED, _ARGUMENTS = *range(0, 40, 8), 128
_SLOT_BYTES = 2048
# The unclaimed parts are a range, whose start and stop share one word.
_HALF_WORD = 32
# A worker yields its core after each poll in vain, and leaves after so many: 3 ms on an idle core.
_IDLE_POLLS = 10_000
# On a busy core, yielding costs a whole slice of time. A thread that waits to go on with its own
# work does so only once in this many polls, which take about a nanosecond each.
_POLLS_IN_A_ROW = 2**15
# A thread that keeps its turn for so many is taken to be in some long call, without the GIL.
_LONGEST_TURN = 2**20
# A job's own thread returns to Python after so many parts, which keeps Ctrl-C prompt.
_PARTS_AT_ONCE = 64

_WORD, _word = ir.IntType(64), types.int64
# Takes a job's slot and the number of a part, and tells whether the part failed.
_RUNNER_TYPE = ir.FunctionType(ir.IntType(1), [_WORD, _WORD])


class Queue:
    def __init__(self, n_slots: int) -> None:
        self._words = np.zeros((1 + n_slots) * _SLOT_BYTES // 8, np.int64)
        self._start = self._words.ctypes.data
        self._stop = self._start + self._words.nbytes
        self._vacant = list(range(self._start + _SLOT_BYTES, self._stop, _SLOT_BYTES))
        self._lock = threading.Lock()
        # A slot holds addresses alone, so the arrays behind them are kept alive here.
        self._arguments: dict[int, Any] = {}

    def allow_workers(self, count: int) -> None:
        """Send away the workers whose number is not below this."""
        self._words[_N_WORKERS // 8] = count

    def end_turn(self, thread: int) -> None:
        if self._words[_TURN // 8] == thread:
            self._words[_TURN // 8] = 0

    def post(self, loop: Any, arguments: Any, n_parts: int, is_urgent: bool) -> int:
        """Offer a job's parts, and return its slot. Workers serve the lowest slot first."""
        with self._lock:
            slot = self._vacant.pop(0 if is_urgent else -1)
        self._arguments[slot] = arguments
        try:
            loop((-slot, n_parts), *arguments)
        except Exception:
            self._vacate(slot)
            raise
        return slot

    def serve(self, worker: int) -> None:
        """Take parts of any job, until none has come for a while or the worker is sent away."""
        work(self._start, self._stop, 0, worker)

    def advance(self, slot: int, thread: int) -> bool:
        """Take some parts of one job. Once it is finished, free its slot and return True.

        A `thread` other than 0 gives up its turn for that time, and then waits for the next.
        """
        if not work(self._start, self._stop, slot, thread):
            return False
        has_failed = self._words[(slot + _FAILED - self._start) // 8]
        self._vacate(slot)
        if has_failed:  # Our loops raise nothing else.
            raise MemoryError("A compiled loop found no memory for its buffers.")
        return True

    def _vacate(self, slot: int) -> None:
        del self._arguments[slot]
        with self._lock:
            insort(self._vacant, slot)


def postable(function: Any) -> Any:
    """Return a copy of a function whose new first line posts it, for a part (−slot, n_parts).

    If another function were to post it, Numba would compile it twice. Only a frozen program, which
    has no source, pays for that.
    """
    part, *others = inspect.signature(function).parameters
    name, rest = function.__name__, ", ".join(others)
    scope = function.__globals__ | {"__name__": __name__, "_post": _post}
    try:
        statements = statements_of(function.__module__)
    except (OSError, ImportError):
        statements = ast.parse(f"def {name}({part}, {rest}): _whole({part}, {rest})").body
        scope["_whole"] = Loop(function)
    (copy,) = (each for each in statements if getattr(each, "name", None) == name)
    copy.decorator_list.clear()
    copy.body[:0] = ast.parse(f"if {part}[0] < 0: return _post({part}, ({rest},))").body
    exec(compile(ast.Module([copy], []), inspect.getfile(function), "exec"), scope)
    return scope[name]


def _at(builder: Any, address: Any, offset: int = 0, kind: Any = _WORD) -> Any:
    return builder.inttoptr(builder.add(address, _WORD(offset)), kind.as_pointer())


@intrinsic(lambda part, given: types.void)
def _post(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """Fill a slot with a call of the function that this one is called in."""
    slot, n_parts = cgutils.unpack_tuple(builder, arguments[0])
    slot, given = builder.neg(slot), _borrowed(context, builder, signature.args[1], arguments[1])
    assert context.get_abi_sizeof(given.type) <= _SLOT_BYTES - _ARGUMENTS
    runner = _runner(context, builder.function, *signature.args)
    fields = {_RUNNER: runner, _N_PARTS: n_parts, _UNFINISHED: n_parts, _FAILED: _WORD(0)}
    for offset, value in (fields | {_ARGUMENTS: given}).items():
        builder.store(value, _at(builder, slot, offset, value.type))
    builder.store_atomic(n_parts, _at(builder, slot, _UNCLAIMED), "release", 8)


def _borrowed(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Return a value whose arrays count no references. Their counters end with the posting call."""
    if isinstance(kind, types.BaseTuple):
        members = zip(cast(Any, kind), cgutils.unpack_tuple(builder, value), strict=True)
        return context.make_tuple(builder, kind, [_borrowed(context, builder, *m) for m in members])
    if isinstance(kind, types.Array):
        array = cgutils.create_struct_proxy(kind)(context, builder, value)
        array.meminfo = array.meminfo.type(None)
        return array._getvalue()
    return value


def _runner(context: Any, function: Any, part: Any, given: Any) -> Any:
    """Define what calls a function with the arguments in a slot."""
    runner = ir.Function(function.module, _RUNNER_TYPE, "run_part")
    runner.linkage, builder = "internal", ir.IRBuilder(runner.append_basic_block())
    slot, number = runner.args
    first = context.make_tuple(builder, part, [number, builder.load(_at(builder, slot, _N_PARTS))])
    rest = builder.load(_at(builder, slot, _ARGUMENTS, context.get_value_type(given)))
    values = [first, *cgutils.unpack_tuple(builder, rest)]
    status, _ = context.call_conv.call_function(
        builder, function, types.void, [part, *given], values, attrs=("noinline",)
    )
    builder.ret(status.is_error)
    return runner


@intrinsic(lambda slot, number: types.boolean(_word, _word))
def _run_part(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
    runner = builder.load(_at(builder, arguments[0], _RUNNER, _RUNNER_TYPE.as_pointer()))
    return builder.call(runner, arguments)


@intrinsic(lambda address: _word(_word))
def read(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
    """Return a word, and see all that was written before it."""
    return builder.load_atomic(_at(builder, arguments[0]), "acquire", 8)


@intrinsic(lambda address, term: _word(_word, _word))
def add(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
    """Add to a word, after all that this thread has written."""
    return builder.atomic_rmw("add", _at(builder, arguments[0]), arguments[1], "acq_rel")


@intrinsic(lambda address, old, new: types.boolean(_word, _word, _word))
def _replace(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
    """Set a word if it still has its old value, and tell whether it had."""
    outcome = builder.cmpxchg(_at(builder, arguments[0]), *arguments[1:], "acq_rel", "acquire")
    return builder.extract_value(outcome, 1)


@intrinsic(lambda: types.int32)
def yield_core(_: Any, builder: Any, *__: Any) -> Any:
    """Let any other thread have this core, in case there are more threads than cores."""
    return call(builder, "SwitchToThread" if os.name == "nt" else "sched_yield", ir.IntType(32))


@register_inlined
def share_of(part: tuple[int, int], length: int, unit: int) -> tuple[int, int]:
    """Return where a part's share of a range starts and stops. It starts at a whole unit."""
    number, n_parts = part
    n_units = (length + unit - 1) // unit
    first, last = number * n_units // n_parts, (number + 1) * n_units // n_parts
    return first * unit, minimum(last * unit, length)


@register_inlined
def _take_part(slot: int, is_own: bool) -> bool:
    """Run one of a job's unclaimed parts, or return False if it has none.

    Its own thread takes the last and the others the first, so that it keeps to its own memory.
    """
    unclaimed = read(slot + _UNCLAIMED)
    first, stop = unclaimed >> _HALF_WORD, unclaimed & ((1 << _HALF_WORD) - 1)
    part, rest = (stop - 1, unclaimed - 1) if is_own else (first, unclaimed + (1 << _HALF_WORD))
    # The job is read only after the claim, since its slot may change hands until then.
    if first < stop and _replace(slot + _UNCLAIMED, unclaimed, rest):
        if _run_part(slot, part):
            add(slot + _FAILED, 1)
        add(slot + _UNFINISHED, -1)
    return first < stop


@Loop
def work(start: int, stop: int, own_slot: int, thread: int) -> bool:
    """Do `Queue.serve` or `Queue.advance`. As one loop, one thread's fit compiles it for all."""
    n_polls = n_parts = holder = 0
    if not own_slot:
        while n_polls < _IDLE_POLLS and thread < read(start + _N_WORKERS):
            slot = start + _SLOT_BYTES
            while slot < stop and not _take_part(slot, False):
                slot += _SLOT_BYTES
            n_polls = 0 if slot < stop else n_polls + 1
            if n_polls:
                yield_core()
        return False
    if thread:
        _replace(start + _TURN, thread, 0)
    while _take_part(own_slot, True):
        n_parts += 1
        if n_parts == _PARTS_AT_ONCE:
            return False
    while True:
        if not read(own_slot + _UNFINISHED):
            if not thread:
                return True
            seen = read(start + _TURN)
            holder, n_polls = seen, n_polls if seen == holder else 0
            if (seen == 0 or n_polls > _LONGEST_TURN) and _replace(start + _TURN, seen, thread):
                return True
        n_polls += 1
        if n_polls % _POLLS_IN_A_ROW == 0:
            yield_core()
