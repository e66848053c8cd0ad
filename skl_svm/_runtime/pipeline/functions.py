"""What the functions that a loop calls mean.

Numba has `min`, `max`, `np.empty` and `np.zeros` in Python, and compiles each anew for each list
of types. Their stand-ins here are a few instructions, and take arguments by position only.
"""

import operator
from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin
from numba.np.arrayobj import populate_array

CACHE_LINE = 64
_NUMBAS_RULES = cpu_target.typing_context


def define(function: Any, signature_for: Callable[..., Any], emit: Callable[..., Any]) -> Any:
    """Give compiled code a function, by its signature for some types and by its LLVM code."""

    class Typing(AbstractTemplate):
        key = function

        def generic(self, args: Any, kws: Any) -> Any:
            return None if kws else signature_for(*map(types.unliteral, args))

    infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(emit)
    return function


def _extreme(beats: Any) -> Any:
    def signature_for(*kinds: Any) -> Any:
        common = _NUMBAS_RULES.unify_types(*kinds)
        return common(*[common] * len(kinds)) if isinstance(common, types.Number) else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        test = context.get_function(beats, types.boolean(*signature.args[:2]))
        return reduce(lambda best, x: builder.select(test(builder, (x, best)), x, best), arguments)

    return define(lambda *_: None, signature_for, emit)


def new_array(context: Any, builder: Any, kind: Any, shape: list[Any], *, zeroed: bool) -> Any:
    """Allocate a C-ordered array that starts on a line of the cache. No length may be negative."""
    itemsize = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    strides = [shape[0].type(itemsize)]
    for length in reversed(shape):
        strides.insert(0, builder.mul(strides[0], length))
    n_bytes = strides.pop(0)
    memory = context.nrt.meminfo_alloc_aligned(builder, n_bytes, CACHE_LINE)
    data = context.nrt.meminfo_data(builder, memory)
    if zeroed:
        cgutils.memset(builder, data, n_bytes, 0)
    array = context.make_array(kind)(context, builder)
    populate_array(array, builder.bitcast(data, array.data.type), shape, strides, itemsize, memory)
    return array._getvalue()


def _allocator(*, zeroed: bool) -> Any:
    def signature_for(shape: Any, *given: Any) -> Any:
        dtype = given[0].dtype if given else types.float64
        if isinstance(shape, types.BaseTuple):
            kind = types.Array(dtype, len(shape), "C")
            return kind(types.UniTuple(types.intp, len(shape)), *given)
        return types.Array(dtype, 1, "C")(types.intp, *given)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_tuple = isinstance(signature.args[0], types.BaseTuple)
        shape = cgutils.unpack_tuple(builder, arguments[0]) if is_tuple else [arguments[0]]
        return new_array(context, builder, signature.return_type, shape, zeroed=zeroed)

    return define(lambda *_: None, signature_for, emit)


_STAND_INS = {
    min: _extreme(operator.lt),
    max: _extreme(operator.gt),
    np.empty: _allocator(zeroed=False),
    np.zeros: _allocator(zeroed=True),
}


class _Rules:
    """Numba's rules of typing, with our stand-ins. It would search them anew for each operation."""

    def __init__(self) -> None:
        self._signatures: dict[Any, Any] = {}
        self.resolve_setitem = cache(_NUMBAS_RULES.resolve_setitem)

    def __getattr__(self, name: str) -> Any:
        return getattr(_NUMBAS_RULES, name)

    def resolve_function_type(self, function: Any, args: Any, kws: Any) -> Any:
        key = function, tuple(args), tuple(dict(kws).items())
        if key not in self._signatures:
            self._signatures[key] = _NUMBAS_RULES.resolve_function_type(function, args, kws)
        return self._signatures[key]

    def resolve_value_type(self, value: Any) -> Any:
        if callable(value):  # A dispatcher's function is called as a helper.
            value = _STAND_INS.get(value, getattr(value, "py_func", value))
        return _NUMBAS_RULES.resolve_value_type(value)

    def resolve_getattr(self, kind: Any, name: str) -> Any:
        if isinstance(kind, types.Module):
            return self.resolve_value_type(getattr(kind.pymod, name))
        return _NUMBAS_RULES.resolve_getattr(kind, name)


RULES = _Rules()
"""Only our loops are compiled by these. A user's own Numba code does not see them."""
