"""What compiled code needs to share a `board` between threads: atomic words, and stored calls."""

import os
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils

from skl_svm._runtime.board import (
    ARGUMENTS,
    FAILED,
    FUNCTION,
    N_PARTS,
    ROW_WORDS,
    UNCLAIMED,
    UNFINISHED,
)
from skl_svm._runtime.lanes import intrinsic
from skl_svm._runtime.pipeline.lowering import field

_BOARD, _WORD = types.int64[:, ::1], ir.IntType(64)
# Takes a job's slot and the number of a part, and tells whether the part failed.
_RUNNER = ir.FunctionType(ir.IntType(1), [_WORD.as_pointer(), _WORD])


def _word(context: Any, builder: Any, board: Any, slot: Any, column: Any) -> Any:
    offset = builder.add(builder.mul(slot, _WORD(ROW_WORDS)), column)
    return builder.gep(field(context, builder, _BOARD, board, "data"), [offset])


@intrinsic
def read(_: Any, board: Any, slot: Any, column: Any) -> Any:
    """Return a word, and see all that was written before it."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load_atomic(_word(context, builder, *arguments), "acquire", 8)

    return types.int64(_BOARD, types.int64, types.int64), emit


@intrinsic
def add(_: Any, board: Any, slot: Any, column: Any, term: Any) -> Any:
    """Add to a word, after all that this thread has written."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.atomic_rmw("add", _word(context, builder, *arguments[:3]), arguments[3], "acq_rel")

    return types.void(_BOARD, *[types.int64] * 3), emit


@intrinsic
def replace(_: Any, board: Any, slot: Any, column: Any, old: Any, new: Any) -> Any:
    """Set a word if it still has its old value, and tell whether it had."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        word = _word(context, builder, *arguments[:3])
        return builder.extract_value(builder.cmpxchg(word, *arguments[3:], "acq_rel", "acquire"), 1)

    return types.boolean(_BOARD, *[types.int64] * 4), emit


@intrinsic
def give_way(_: Any) -> Any:
    """Let any other thread have this core, in case there are more threads than cores."""

    def emit(context: Any, builder: Any, *_: Any) -> None:
        name = "SwitchToThread" if os.name == "nt" else "sched_yield"
        kind = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])

    return types.void(), emit


@intrinsic
def run_part(_: Any, board: Any, slot: Any, part: Any) -> Any:
    """Run one part of the job in a slot, and tell whether it failed."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        row = _word(context, builder, arguments[0], arguments[1], _WORD(0))
        runner = builder.inttoptr(builder.load(_at(builder, row, FUNCTION)), _RUNNER.as_pointer())
        return builder.call(runner, [row, arguments[2]])

    return types.boolean(_BOARD, types.int64, types.int64), emit


def poster(translated: Callable[..., Any]) -> Any:
    """Return the intrinsic that posts a function, given a way to its code for some types."""

    @intrinsic
    def post(_: Any, board: Any, slot: Any, n_parts: Any, given: Any) -> Any:
        helper = translated(types.UniTuple(types.int64, 2), *given)

        def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
            row, count = _word(context, builder, arguments[0], arguments[1], _WORD(0)), arguments[2]
            values = _borrowed(context, builder, given, arguments[3])
            assert context.get_abi_sizeof(values.type) <= 8 * (ROW_WORDS - ARGUMENTS)
            builder.store(values, _at(builder, row, ARGUMENTS, values.type), 8)
            runner = builder.ptrtoint(_runner(context, builder.module, helper, values.type), _WORD)
            fields = {FUNCTION: runner, N_PARTS: count, UNFINISHED: count, FAILED: _WORD(0)}
            for column, value in fields.items():
                builder.store(value, _at(builder, row, column))
            builder.atomic_rmw("xchg", _at(builder, row, UNCLAIMED), count, "release")

        return types.void(_BOARD, types.int64, types.int64, given), emit

    return post


def _at(builder: Any, row: Any, column: int, kind: Any = _WORD) -> Any:
    return builder.bitcast(builder.gep(row, [_WORD(column)]), kind.as_pointer())


def _borrowed(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Return a value whose arrays count no references. Their counters end with the posting call."""
    if isinstance(kind, types.BaseTuple):
        for place, each in enumerate(cast(Any, kind)):
            member = _borrowed(context, builder, each, builder.extract_value(value, place))
            value = builder.insert_value(value, member, place)
    elif isinstance(kind, types.Array):
        place = context.data_model_manager[kind].get_field_position("meminfo")
        value = builder.insert_value(value, value.type.elements[place](None), place)
    return value


def _runner(context: Any, module: Any, helper: Any, layout: Any) -> Any:
    """Define the function that calls a helper with the arguments in a slot."""
    runner = ir.Function(module, _RUNNER, module.get_unique_name("run_part"))
    runner.linkage, builder = "internal", ir.IRBuilder(runner.append_basic_block())
    (row, number), signature = runner.args, helper.signature
    part = context.make_tuple(
        builder, signature.args[0], [number, builder.load(_at(builder, row, N_PARTS))]
    )
    values = builder.load(_at(builder, row, ARGUMENTS, layout), align=8)
    arguments = [part, *cgutils.unpack_tuple(builder, values, len(signature.args) - 1)]
    context.add_linking_libs([helper.library])
    status, _ = context.call_internal_no_propagate(builder, helper.fndesc, signature, arguments)
    builder.ret(status.is_error)
    return runner
