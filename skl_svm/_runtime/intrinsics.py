"""Stand-ins for `min`, `max`, `np.empty` and `np.zeros`, which take exactly two arguments.

Numba has those in Python, and compiles each anew for each list of types. These are a few of LLVM's
instructions, written straight into the loop.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

CACHE_LINE = 64


def intrinsic(signature_for: Callable[..., Any]) -> Callable[[Any], Any]:
    """Define a function for loops, by its signature for some types and by what writes its code."""

    def define(emit: Any) -> Any:
        extending.type_callable(emit)(lambda _: signature_for)
        return extending.lower_builtin(emit, types.VarArg(types.Any))(emit)

    return define


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Write a call of a function of LLVM's or of the system's."""
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _extreme(beats: Any) -> Any:
    def extreme(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        test = context.get_function(beats, types.boolean(*signature.args))
        return builder.select(test(builder, arguments[::-1]), *arguments[::-1])

    def signature_for(rules: Any, x: Any, y: Any) -> Any:
        kind = rules.unify_types(x, y)
        return kind(kind, kind) if isinstance(kind, types.Number) else None

    extending.type_callable(extreme)(lambda rules: lambda x, y: signature_for(rules, x, y))
    return extending.lower_builtin(extreme, types.Number, types.Number)(extreme)


def _allocator(*, is_zeroed: bool) -> Any:
    """Its arrays start on a line of the cache. No length may be negative."""

    def signature_for(shape: Any, element: Any) -> Any:
        is_tuple = isinstance(shape, types.BaseTuple)
        shape = types.UniTuple(types.intp, len(shape)) if is_tuple else types.intp
        return types.Array(element.dtype, len(shape) if is_tuple else 1, "C")(shape, element)

    @intrinsic(signature_for)
    def allocate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, shape = signature.return_type, arguments[:1]
        shape = shape if signature.args[0] == types.intp else cgutils.unpack_tuple(builder, *shape)
        strides = [shape[0].type(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
        for length in reversed(shape):
            strides.insert(0, builder.mul(strides[0], length))
        n_bytes, array = strides.pop(0), cgutils.create_struct_proxy(kind)(context, builder)
        array.meminfo = memory = context.nrt.meminfo_alloc_aligned(builder, n_bytes, CACHE_LINE)
        array.data = builder.bitcast(context.nrt.meminfo_data(builder, memory), array.data.type)
        array.itemsize, array.nitems = strides[-1], builder.udiv(n_bytes, strides[-1])
        array.shape, array.strides = (cgutils.pack_array(builder, x) for x in (shape, strides))
        if is_zeroed:
            cgutils.memset(builder, array.data, n_bytes, 0)
        return array._getvalue()

    return allocate


minimum, maximum = _extreme(operator.lt), _extreme(operator.gt)
empty, zeros = _allocator(is_zeroed=False), _allocator(is_zeroed=True)
