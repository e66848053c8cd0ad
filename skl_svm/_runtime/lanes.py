"""A short vector that compiled loops hold in registers, with arithmetic as on a number.

Numba's own vectoriser takes every intermediate array through memory. LLVM splits these vectors
into whatever registers the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from skl_svm._runtime.arrays import MOST_LANE_BYTES
from skl_svm._runtime.pipeline import processor_features
from skl_svm._runtime.pipeline.functions import CACHE_LINE, new_array
from skl_svm._runtime.pipeline.lowering import field

LANE_BYTES = MOST_LANE_BYTES if "+avx512f" in processor_features() else MOST_LANE_BYTES // 2
"""Four registers of AVX-512 or of AVX2, and eight of ARM's. Two sums of that width then hide a
multiply-add's latency, and leave registers for their terms."""
SQUARE = 4
"""The side of a square that registers transpose. Eight is slower on AVX2."""
_POSITIONS = 2**16
# An intrinsic is called without its first argument, which a type checker cannot know.
intrinsic: Any = extending.intrinsic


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


def _spread(context: Any, builder: Any, value: Any, given: Any, kind: Lanes) -> Any:
    """Return lanes as they are, and a number in every lane."""
    if given == kind:
        return value
    number = context.cast(builder, value, given, kind.dtype)
    return _splat(builder, number, context.get_value_type(kind))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> Any:
    """Point at `count` entries of a C-ordered matrix, for arguments that begin (matrix, i, j)."""
    matrix = context, builder, signature.args[0], arguments[0]
    data, width = field(*matrix, "data"), builder.extract_value(field(*matrix, "shape"), 1)
    start = builder.gep(data, [builder.add(builder.mul(arguments[1], width), arguments[2])])
    element = context.get_value_type(signature.args[0].dtype)
    return builder.bitcast(start, ir.VectorType(element, count).as_pointer())


@intrinsic
def load(_: Any, matrix: Any, i: Any, j: Any) -> Any:
    """Return the lanes that begin at matrix[i, j]."""
    kind = Lanes(matrix.dtype)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, kind.count), align=1)

    return kind(matrix.copy(layout="C"), types.intp, types.intp), emit


@intrinsic
def store(_: Any, matrix: Any, i: Any, j: Any, lanes: Any) -> Any:
    """Write lanes from matrix[i, j] on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, lanes.count)
        builder.store(arguments[3], address, align=1)

    return types.void(matrix.copy(layout="C"), types.intp, types.intp, Lanes(matrix.dtype)), emit


@intrinsic
def store_transposed(
    _: Any, matrix: Any, i: Any, j: Any, source: Any, row: Any, column: Any
) -> Any:
    """Write to matrix[i, j] on the transpose of the `SQUARE` at source[row, column]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(array: Any, top: Any, down: int, left: Any) -> Any:
            place = array, builder.add(top, top.type(down)), left
            return _address(context, builder, signature, place, SQUARE)

        def zipped(x: Any, y: Any, first: int) -> Any:
            order = [first + k // 2 + k % 2 * SQUARE for k in range(SQUARE)]
            return builder.shuffle_vector(x, y, ir.VectorType(ir.IntType(32), SQUARE)(order))

        (target, i, j, source, row, column), half = arguments, SQUARE // 2
        rows = [builder.load(address(source, row, k, column), align=1) for k in range(SQUARE)]
        for _ in range(half.bit_length()):
            rows = [zipped(rows[k], rows[k + half], at) for k in range(half) for at in (0, half)]
        for k in range(SQUARE):
            builder.store(rows[k], address(target, i, k, j), align=1)

    place = matrix.copy(layout="C"), types.intp, types.intp
    return types.void(*place, *place), emit


@intrinsic
def add_to(_: Any, matrix: Any, i: Any, j: Any, lanes: Any) -> Any:
    """Add lanes to a float64 matrix, from [i, j] on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, lanes.count)
        totals, terms = builder.load(address, align=1), arguments[3]
        terms = terms if terms.type == totals.type else builder.fpext(terms, totals.type)
        builder.store(builder.fadd(totals, terms), address, 1)

    return types.void(types.float64[:, ::1], types.intp, types.intp, lanes), emit


@intrinsic
def prefetch(_: Any, array: Any, place: Any, n_bytes: Any) -> Any:
    """Ask for so many bytes from array.flat[place] on to be cached. They need not exist."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        data = field(context, builder, signature.args[0], arguments[0], "data")
        start = builder.bitcast(builder.gep(data, [arguments[1]]), pointer)
        to_read_as_near_data = [number(0), number(3), number(1)]
        stop = arguments[2]
        with cgutils.for_range_slice(builder, stop.type(0), stop, stop.type(CACHE_LINE)) as (at, _):
            builder.call(function, [builder.gep(start, [at]), *to_read_as_near_data])

    return types.void(array, types.intp, types.intp), emit


@intrinsic
def count(_: Any, array: Any) -> Any:
    """Return the number of lanes in an array's precision, as a constant."""
    n_lanes = Lanes(array.dtype).count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, n_lanes)


@intrinsic
def zeros_like(_: Any, array: Any) -> Any:
    """Return lanes of zeros, in an array's precision."""
    kind = Lanes(array.dtype)
    return kind(array), lambda context, *_: context.get_value_type(kind)(None)


@intrinsic
def zero_rows(_: Any, n_rows: Any, like: Any) -> Any:
    """Return so many rows of zero lanes, of which no register straddles two lines of the cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = [arguments[0], arguments[0].type(Lanes(like.dtype).count)]
        return new_array(context, builder, signature.return_type, shape, zeroed=True)

    return types.Array(like.dtype, 2, "C")(types.intp, like), emit


def _lanewise(operation: Callable[[Any, Any, Any], Any], function: Any = None) -> Any:
    """Define a function of two lanes, of which either may be given as a number.

    A function of our own, as opposed to one of Python's operators, also takes two floats.
    """
    function = function or operation

    def result_type(x: Any, y: Any) -> Any:
        kinds = (Lanes, types.Float) if function is operation and x == y else Lanes
        return next((each for each in (x, y) if isinstance(each, kinds)), None)

    @lower_builtin(function, Lanes, Lanes)
    @lower_builtin(function, Lanes, types.Number)
    @lower_builtin(function, types.Number, Lanes)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands, kind = zip(arguments, signature.args, strict=True), signature.return_type
        return operation(builder, *(_spread(context, builder, *each, kind) for each in operands))

    type_callable(function)(lambda _: result_type)
    if function is operation:
        lower_builtin(function, types.Float, types.Float)(emit)
    return function


def _call_llvm(builder: Any, name: str, x: Any) -> Any:
    """Apply one of LLVM's functions of one float to lanes, or to a float."""
    is_lanes = isinstance(x.type, ir.VectorType)
    suffix = (
        f"v{x.type.count}{x.type.element.intrinsic_name}" if is_lanes else x.type.intrinsic_name
    )
    kind = ir.FunctionType(x.type, [x.type])
    return builder.call(builder.module.declare_intrinsic(f"llvm.{name}.{suffix}", fnty=kind), [x])


# A product and a sum may fuse. Nothing is reordered.
for _operator in (operator.add, operator.iadd):
    _lanewise(lambda builder, x, y: builder.fadd(x, y, flags=["contract"]), _operator)
_lanewise(lambda builder, x, y: builder.fsub(x, y, flags=["contract"]), operator.sub)
_lanewise(lambda builder, x, y: builder.fmul(x, y, flags=["contract"]), operator.mul)
_lanewise(lambda builder, x, y: builder.fdiv(x, y), operator.truediv)


@_lanewise
def absolute_difference(builder: Any, x: Any, y: Any) -> Any:
    """Return |x − y|."""
    return _call_llvm(builder, "fabs", builder.fsub(x, y))


@_lanewise
def minimum(builder: Any, x: Any, y: Any) -> Any:
    """Return x where it is less than y, and else y."""
    return builder.select(builder.fcmp_ordered("<", x, y), x, y)


@_lanewise
def maximum(builder: Any, x: Any, y: Any) -> Any:
    """Return x where it is greater than y, and else y."""
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


@_lanewise
def where_positive(builder: Any, test: Any, x: Any) -> Any:
    """Return x where `test` is positive, and else 0."""
    return builder.select(builder.fcmp_ordered(">", test, x.type(None)), x, x.type(None))


@intrinsic
def rint(_: Any, lanes: Any) -> Any:
    """Round to the nearest integer."""
    return lanes(lanes), lambda _, builder, __, given: _call_llvm(builder, "rint", *given)


@intrinsic
def sqrt(_: Any, lanes: Any) -> Any:
    """Return the square root."""
    return lanes(lanes), lambda _, builder, __, given: _call_llvm(builder, "sqrt", *given)


def _bits(builder: Any, x: Any) -> Any:
    width = 32 if x.type.element == ir.FloatType() else 64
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


@intrinsic
def keep_largest(_: Any, best: Any, keys: Any, position: Any) -> Any:
    """Return the larger of `best` and `keys`, with the keys' position in their last bits.

    `best` starts as zeros, and `position` is a multiple of the lanes below 2¹⁶. An argmax
    then costs little more than a max, and in float32 it is right to within 1% of the key.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        held, new = _bits(builder, arguments[0]), _bits(builder, arguments[1])
        words = ir.VectorType(ir.IntType(16), LANE_BYTES // 2)
        tags = _splat(builder, builder.trunc(arguments[2], words.element), words)
        last_words = builder.bitcast(new.type(1), words)
        is_last = builder.icmp_signed("!=", last_words, words(None))
        new = builder.select(is_last, tags, builder.bitcast(new, words))
        new = builder.bitcast(new, held.type)
        larger = builder.select(builder.icmp_signed(">", new, held), new, held)
        return builder.bitcast(larger, arguments[0].type)

    return best(best, best, types.intp), emit


@intrinsic
def position_of_largest(_: Any, best: Any) -> Any:
    """Return the position of the largest key that `best` has met, or -1 if none was positive."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        keys = _bits(builder, arguments[0])
        keys, number = builder.or_(keys, keys.type(list(range(best.count)))), keys.type.element
        name = f"llvm.vector.reduce.smax.v{best.count}i{number.width}"
        function = builder.module.declare_intrinsic(name, fnty=ir.FunctionType(number, [keys.type]))
        key = builder.call(function, [keys])
        is_positive = builder.icmp_signed(">=", key, number(_POSITIONS))
        position = builder.select(
            is_positive, builder.and_(key, number(_POSITIONS - 1)), number(-1)
        )
        return builder.sext(position, context.get_value_type(types.intp))

    return types.intp(best), emit
