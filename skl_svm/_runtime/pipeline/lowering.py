"""Shorter LLVM code for what loops consist of: entries of arrays, and arithmetic on numbers.

Numba copies an array's description to the stack to read one entry, and counts references to
arguments that the caller holds anyway. LLVM removes all that again, but writing, parsing and
removing it takes longer than the rest.
"""

import operator
from collections import Counter
from functools import cache, cached_property
from typing import Any

from numba import types
from numba.core import ir, lowering

_SCALARS = types.Number, types.Boolean


def field(context: Any, builder: Any, kind: Any, array: Any, name: str) -> Any:
    """Return a part of an array's description, such as its "data" or its "shape"."""
    return builder.extract_value(array, context.data_model_manager[kind].get_field_position(name))


@cache
def _resolved(rules: Any, operation: Any, kinds: Any) -> tuple[Any, Any]:
    function = rules.resolve_value_type(operation)
    return function, function.get_call_type(rules, kinds, {})


class Lower(lowering.Lower):
    """Leaves whatever it has no short form for to Numba."""

    def init(self) -> None:
        super().init()
        self._borrowed: dict[str, Any] = {}

    def pre_lower(self) -> None:
        super().pre_lower()
        if not self.fndesc.inline:  # Each copy would be optimised anew.
            self.function.attributes.add("noinline")

    @cached_property
    def _n_assignments(self) -> Counter[str]:
        blocks = self.blocks.values()
        return Counter(each.target.name for block in blocks for each in block.find_insts(ir.Assign))

    def lower_inst(self, inst: Any) -> None:
        if isinstance(inst, ir.Assign) and self._is_lasting_argument(inst):
            self._borrowed[inst.target.name] = self.fnargs[inst.value.index]
        elif not isinstance(inst, ir.Del) or self._holds_memory(inst.value):
            super().lower_inst(inst)

    def _is_lasting_argument(self, inst: Any) -> bool:
        return (
            isinstance(inst.value, ir.Arg)
            and self._n_assignments[inst.target.name] == 1
            and self.typeof(inst.target.name) == self.typeof(f"arg.{inst.value.name}")
        )

    def _holds_memory(self, name: str) -> bool:
        model = self.context.data_model_manager[self.typeof(name)]
        return (
            self.context.enable_nrt and name not in self._borrowed and model.contains_nrt_meminfo()
        )

    def loadvar(self, name: str) -> Any:
        return self._borrowed[name] if name in self._borrowed else super().loadvar(name)

    def incref(self, typ: Any, val: Any) -> None:
        for memory in self._memories(typ, val):
            super().incref(*memory)

    def decref(self, typ: Any, val: Any) -> None:
        for memory in self._memories(typ, val):
            super().decref(*memory)

    def _memories(self, kind: Any, value: Any) -> list[tuple[Any, Any]]:
        """List the parts of a value whose references are counted, with their types."""
        if not (
            self.context.enable_nrt and self.context.data_model_manager[kind].contains_nrt_meminfo()
        ):
            return []
        if isinstance(kind, types.Array):
            memory = field(self.context, self.builder, kind, value, "meminfo")
            return [(types.MemInfoPointer(kind.dtype), memory)]
        return [(kind, value)]

    def _as(self, variable: Any, kind: Any) -> Any:
        value, given = self.loadvar(variable.name), self.typeof(variable.name)
        return self.context.cast(self.builder, value, given, kind)

    def _shape(self, array: Any) -> Any:
        kind, described = self.typeof(array.name), self.loadvar(array.name)
        return field(self.context, self.builder, kind, described, "shape")

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        if expr.op == "getattr" and expr.attr == "shape" and self._is_array(expr.value):
            return self._shape(expr.value)
        is_len = expr.op == "call" and getattr(self.typeof(expr.func.name), "typing_key", 0) is len
        if is_len and resty == types.intp and self._is_array(expr.args[0]):
            return self.builder.extract_value(self._shape(expr.args[0]), 0)
        return super().lower_expr(resty, expr)

    def _is_array(self, variable: Any) -> bool:
        return isinstance(self.typeof(variable.name), types.Array)

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        context, signature = self.context, self.fndesc.calltypes[expr]
        # Numba turns a constant power into products.
        if op is operator.pow or not all(isinstance(each, _SCALARS) for each in signature.args):
            return super().lower_binop(resty, expr, op)
        emit = context.get_function(*_resolved(context.typing_context, op, signature.args))
        result = emit(self.builder, list(map(self._as, (expr.lhs, expr.rhs), signature.args)))
        return context.cast(self.builder, result, signature.return_type, resty)

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        if (address := self._address(value, index, *signature.args)) is None:
            return super().lower_getitem(resty, expr, value, index, signature)
        entry = self.context.unpack_value(self.builder, signature.return_type, address)
        return self.context.cast(self.builder, entry, signature.return_type, resty)

    def lower_setitem(self, target_var: Any, index_var: Any, value_var: Any, signature: Any) -> Any:
        if (address := self._address(target_var, index_var, *signature.args[:2])) is None:
            return super().lower_setitem(target_var, index_var, value_var, signature)
        dtype = signature.args[0].dtype
        return self.context.pack_value(self.builder, dtype, self._as(value_var, dtype), address)

    def _address(self, array: Any, index: Any, kind: Any, index_kind: Any) -> Any:
        """Point at array[index], if that is one number in a C-ordered array."""
        context, builder = self.context, self.builder
        is_tuple = isinstance(index_kind, types.BaseTuple)
        kinds = list(index_kind) if is_tuple else [index_kind]
        if not (
            isinstance(kind, types.Array)
            and isinstance(kind.dtype, _SCALARS)
            and (kind.layout, kind.ndim, kind.aligned) == ("C", len(kinds), True)
            and all(isinstance(each, types.Integer) for each in kinds)
            and not context.enable_boundscheck
        ):
            return None
        described, indices = self._as(array, kind), self._as(index, index_kind)
        shape, offset = field(context, builder, kind, described, "shape"), None
        for axis, each in enumerate(kinds):
            place = builder.extract_value(indices, axis) if is_tuple else indices
            place = context.cast(builder, place, each, types.intp)
            length = builder.extract_value(shape, axis)
            if each.signed:
                is_negative = builder.icmp_signed("<", place, place.type(0))
                place = builder.select(is_negative, builder.add(place, length), place)
            offset = place if offset is None else builder.add(builder.mul(offset, length), place)
        return builder.gep(field(context, builder, kind, described, "data"), [offset])
