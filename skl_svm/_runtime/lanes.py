"""A short vector that compiled loops hold in registers, with arithmetic as on a number.

Numba's own vectoriser takes every intermediate array through memory. LLVM splits these vectors
into whatever registers the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from skl_svm._runtime.arrays import MOST_LANE_BYTES
from skl_svm._runtime.compiler import config
from skl_svm._runtime.intrinsics import CACHE_LINE, call, intrinsic, maximum, minimum


def _compiles_for_avx512() -> bool:
    if config.CPU_FEATURES is not None:
        return "+avx512f" in config.CPU_FEATURES.split(",")
    try:
        return config.ENABLE_AVX and binding.get_host_cpu_features().get("avx512f", False)
    except RuntimeError:  # LLVM cannot ask every system.
        return False


LANE_BYTES = MOST_LANE_BYTES if _compiles_for_avx512() else MOST_LANE_BYTES // 2
"""Four registers of AVX-512 or of AVX2, and eight of ARM's. Two sums of that width then hide a
multiply-add's latency, and leave registers for their terms."""
SQUARE = 4
"""The side of a square that registers transpose. Eight is slower on AVX2."""
_POSITIONS = 2**16


class Lanes(types.Type):
    """As many floats of one precision as fill `LANE_BYTES`."""

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, 8 * LANE_BYTES // dtype.bitwidth
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def _splat(builder: Any, number: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _place(matrix: Any) -> tuple[Any, ...]:
    return matrix.copy(layout="C"), types.intp, types.intp


def _address(context: Any, builder: Any, signature: Any, place: Any, count: int = 0) -> Any:
    """Point at lanes, or at `count` entries, for arguments that begin with a `_place`."""
    kind = signature.args[0]
    matrix = cgutils.create_struct_proxy(kind)(context, builder, place[0])
    row = builder.mul(place[1], builder.extract_value(matrix.shape, 1))
    vector = ir.VectorType(context.get_value_type(kind.dtype), count or Lanes(kind.dtype).count)
    start = builder.gep(matrix.data, [builder.add(row, place[2])])
    return builder.bitcast(start, vector.as_pointer())


@intrinsic(lambda matrix, i, j: Lanes(matrix.dtype)(*_place(matrix)))
def load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Return the lanes that begin at matrix[i, j]."""
    return builder.load(_address(context, builder, signature, arguments), align=1)


@intrinsic(lambda matrix, i, j, lanes: types.void(*_place(matrix), Lanes(matrix.dtype)))
def store(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """Write lanes from matrix[i, j] on."""
    builder.store(arguments[3], _address(context, builder, signature, arguments), align=1)


@intrinsic(lambda matrix, i, j, source, row, column: types.void(*_place(matrix) * 2))
def store_transposed(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """Write to matrix[i, j] on the transpose of the `SQUARE` at source[row, column]."""

    def addresses(matrix: Any, i: Any, j: Any) -> list[Any]:
        places = [(matrix, builder.add(i, i.type(k)), j) for k in range(SQUARE)]
        return [_address(context, builder, signature, place, SQUARE) for place in places]

    def zipped(x: Any, y: Any, first: int) -> Any:
        order = [first + k // 2 + k % 2 * SQUARE for k in range(SQUARE)]
        return builder.shuffle_vector(x, y, ir.VectorType(ir.IntType(32), SQUARE)(order))

    rows, half = [builder.load(each, align=1) for each in addresses(*arguments[3:])], SQUARE // 2
    for _ in range(half.bit_length()):
        rows = [zipped(rows[k], rows[k + half], at) for k in range(half) for at in (0, half)]
    for row, address in zip(rows, addresses(*arguments[:3]), strict=True):
        builder.store(row, address, align=1)


@intrinsic(lambda matrix, i, j, lanes: types.void(*_place(types.float64[:, :]), lanes))
def add_to(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """Add lanes to a float64 matrix, from [i, j] on."""
    address = _address(context, builder, signature, arguments, signature.args[3].count)
    totals = builder.load(address, align=1)
    builder.store(builder.fadd(totals, builder.fpext(arguments[3], totals.type)), address, align=1)


@intrinsic(lambda array, place, n_bytes: types.void(array, types.intp, types.intp))
def prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """Ask for so many bytes from array.flat[place] on to be cached. They need not exist."""
    (array, place, stop), number = arguments, ir.IntType(32)
    data = cgutils.create_struct_proxy(signature.args[0])(context, builder, array).data
    start = builder.bitcast(builder.gep(data, [place]), cgutils.voidptr_t)
    to_read_as_near_data = number(0), number(3), number(1)
    with cgutils.for_range_slice(builder, stop.type(0), stop, stop.type(CACHE_LINE)) as (at, _):
        line = builder.gep(start, [at])
        call(builder, "llvm.prefetch.p0", ir.VoidType(), line, *to_read_as_near_data)


@intrinsic(lambda array: types.intp)
def count(context: Any, _: Any, signature: Any, __: Any) -> Any:
    """Return the number of lanes in an array's precision, as a constant."""
    return context.get_constant(types.intp, Lanes(signature.args[0].dtype).count)


@intrinsic(lambda array: Lanes(array.dtype))
def zeros_like(context: Any, _: Any, signature: Any, __: Any) -> Any:
    """Return lanes of zeros, in an array's precision."""
    return context.get_value_type(signature.return_type)(None)


def _lanewise(operation: Callable[[Any, Any, Any], Any], function: Any = None) -> Any:
    """Define a function of two lanes, of which either may be given as a number.

    A function that is new, as opposed to one that numbers already have, also takes two floats.
    """
    function = function or operation

    def spread(context: Any, builder: Any, value: Any, given: Any, kind: Lanes) -> Any:
        if given == kind:
            return value
        number = context.cast(builder, value, given, kind.dtype)
        return _splat(builder, number, context.get_value_type(kind))

    @lower_builtin(function, Lanes, Lanes)
    @lower_builtin(function, Lanes, types.Number)
    @lower_builtin(function, types.Number, Lanes)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands, kind = zip(arguments, signature.args, strict=True), signature.return_type
        return operation(builder, *(spread(context, builder, *each, kind) for each in operands))

    type_callable(function)(lambda _: lambda x, y: _if_lanes(x) or _if_lanes(y))
    if function is operation:
        type_callable(function)(lambda _: lambda x, y: x if x == y == types.float64 else None)
        lower_builtin(function, types.float64, types.float64)(emit)
    return function


def _if_lanes(kind: Any) -> Lanes | None:
    return kind if isinstance(kind, Lanes) else None


def _from_llvm(name: str, function: Any) -> Any:
    """Let a function of one number take lanes."""

    @lower_builtin(function, Lanes)
    def emit(_: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        suffix = f"v{signature.args[0].count}f{signature.args[0].dtype.bitwidth}"
        return call(builder, f"llvm.{name}.{suffix}", arguments[0].type, *arguments)

    type_callable(function)(lambda _: _if_lanes)
    return function


# A product and a sum may fuse. Nothing is reordered.
for _operator in (operator.add, operator.iadd):
    _lanewise(lambda builder, x, y: builder.fadd(x, y, flags=["contract"]), _operator)
_lanewise(lambda builder, x, y: builder.fsub(x, y, flags=["contract"]), operator.sub)
_lanewise(lambda builder, x, y: builder.fmul(x, y, flags=["contract"]), operator.mul)
_lanewise(lambda builder, x, y: builder.fdiv(x, y), operator.truediv)
_lanewise(lambda builder, x, y: builder.select(builder.fcmp_ordered("<", y, x), y, x), minimum)
_lanewise(lambda builder, x, y: builder.select(builder.fcmp_ordered(">", y, x), y, x), maximum)
_from_llvm("fabs", abs)
rint, sqrt = _from_llvm("rint", lambda x: None), _from_llvm("sqrt", lambda x: None)


@_lanewise
def where_positive(builder: Any, test: Any, x: Any) -> Any:
    """Return x where `test` is positive, and else 0."""
    return builder.select(builder.fcmp_ordered(">", test, x.type(None)), x, x.type(None))


def _bits(builder: Any, x: Any) -> Any:
    width = 8 * LANE_BYTES // x.type.count
    return builder.bitcast(x, ir.VectorType(ir.IntType(width), x.type.count))


@_lanewise
def ldexp(builder: Any, x: Any, n: Any) -> Any:
    """Return x · 2ⁿ by adding to x's exponent bits, for a whole n that leaves them in range."""
    fraction = 23 if x.type.element == ir.FloatType() else 52
    in_last_bits = _bits(builder, builder.fadd(n, n.type(1.5 * 2**fraction)))
    exponent = builder.shl(in_last_bits, in_last_bits.type(fraction))
    return builder.bitcast(builder.add(_bits(builder, x), exponent), x.type)


@_lanewise
def roughly_over_root(builder: Any, x: Any, y: Any) -> Any:
    """Return about x / √y, to within 9%, by halving the bits of a positive y."""
    bits = _bits(builder, y)
    one = builder.lshr(_bits(builder, y.type(1.0)), bits.type(1))
    inverse = builder.sub(builder.mul(one, bits.type(3)), builder.lshr(bits, bits.type(1)))
    return builder.fmul(x, builder.bitcast(inverse, y.type))


@intrinsic(lambda best, keys, position: best(best, best, types.intp))
def keep_largest(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
    """Return the larger of `best` and `keys`, with the keys' position in their last bits.

    `best` starts as zeros, and `position` is a multiple of the lanes below 2¹⁶. An argmax
    then costs little more than a max, and in float32 it is right to within 1% of the key.
    """
    held, new = _bits(builder, arguments[0]), _bits(builder, arguments[1])
    words = ir.VectorType(ir.IntType(16), LANE_BYTES // 2)
    tags = _splat(builder, builder.trunc(arguments[2], words.element), words)
    is_last = builder.icmp_signed("!=", builder.bitcast(new.type(1), words), words(None))
    new = builder.bitcast(builder.select(is_last, tags, builder.bitcast(new, words)), held.type)
    larger = builder.select(builder.icmp_signed(">", new, held), new, held)
    return builder.bitcast(larger, arguments[0].type)


@intrinsic(lambda best: types.intp)
def position_of_largest(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
    """Return the position of the largest key that `best` has met, or -1 if none was positive."""
    keys = _bits(builder, arguments[0])
    n_lanes, number = keys.type.count, keys.type.element
    keys = builder.or_(keys, keys.type(list(range(n_lanes))))
    key = call(builder, f"llvm.vector.reduce.smax.v{n_lanes}i{number.width}", number, keys)
    is_positive = builder.icmp_signed(">=", key, number(_POSITIONS))
    position = builder.select(is_positive, builder.and_(key, number(_POSITIONS - 1)), number(-1))
    return builder.sext(position, context.get_value_type(types.intp))
