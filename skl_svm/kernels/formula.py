"""A kernel's formula, recorded once as a tree.

The leaves are quantities of a pair of rows (x, z), and the other nodes are scalar maps. NumPy's
tiles, the compiled loop, the bound on rounding and ONNX each `evaluate` that tree with their own
reading of the leaves.
"""

import operator
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from skl_svm._runtime.arrays import Floats, Rows
from skl_svm.kernels.rows import OVERFLOW
from skl_svm.kernels.views import View

Values: TypeAlias = Any
"""A number for each pair of rows: an array, or whatever a reader of formulas has for one."""
BlockFunction: TypeAlias = Callable[[Rows, Rows], Any]


class Formula:
    """A function of two rows. It takes ``+`` and ``*``, with another or a float on the right."""

    def __add__(self, other: "Formula | float") -> "Formula":
        return Apply(operator.add, (self, other))

    def __mul__(self, other: "Formula | float") -> "Formula":
        return Apply(operator.mul, (self, other))

    def __pow__(self, exponent: int) -> "Formula":
        return Apply(whole_power, (self, exponent))

    def map(self, function: Callable[..., Values], *others: "Formula | float") -> "Formula":
        """Apply `np.exp`, `np.expm1`, `np.sqrt` or `ratio`."""
        return Apply(function, (self, *others))

    @property
    def leaves(self) -> list["Leaf"]:
        return [node for node in nodes(self) if isinstance(node, Leaf)]

    @property
    def is_built_in(self) -> bool:
        """Whether it is all ours, and so valid and safe to run on threads."""
        return not any(isinstance(leaf, Called) for leaf in self.leaves)


@dataclass(frozen=True, eq=False)
class Apply(Formula):
    function: Callable[..., Values]
    operands: tuple[Any, ...]
    """Formulas and numbers."""


@dataclass(frozen=True, eq=False)
class Leaf(Formula):
    view: View


class Dot(Leaf):
    """x·z, or xᵀMz under the view's metric"""


@dataclass(frozen=True, eq=False)
class Distance(Leaf):
    """d = scale ‖x − z‖². It may come from x·z, and need only be right in exp(−d)."""

    scale: float


@dataclass(frozen=True, eq=False)
class Summed(Leaf):
    """scale Σ term(xⱼ, zⱼ) for the view's term, right to its own last digits"""

    scale: float = 1.0


@dataclass(frozen=True, eq=False)
class Called(Leaf):
    """A user's function of two blocks of rows."""

    function: BlockFunction


@dataclass(frozen=True, eq=False)
class Diagonal(Formula):
    """k(x, x) or k(z, z) for the formula k, or its root."""

    formula: Formula
    is_left: bool
    is_root: bool = False

    @property
    def key(self) -> Hashable:
        """It is the same for both sides."""
        return self.formula, self.is_root

    def of(self, diagonal: Floats) -> Floats:
        """Return its value for each row, given k(x, x)."""
        if not np.isfinite(2 * diagonal).all():
            raise ValueError(OVERFLOW)
        if not self.formula.is_built_in and (diagonal < 0).any():
            raise ValueError("This kernel cannot be normalized: its k(x, x) is negative for a row.")
        return np.maximum(diagonal, 0) ** (0.5 if self.is_root else 1)


def ratio(top: Values, bottom: Values, otherwise: float) -> Values:
    """Return top / bottom where bottom is positive, and else `otherwise`."""
    return np.where(bottom > 0, top / bottom, otherwise)


def whole_power(values: Values, exponent: int) -> Values:
    """Raise `values` to a power by squaring, which vectorises where `pow` does not."""
    if exponent < 2:
        return values if exponent else values**0
    result = whole_power(values * values, exponent // 2)
    return result * values if exponent % 2 else result


def evaluate(
    formula: Formula, leaf: Callable[[Any], Values], maps: Mapping[Any, Any] | None = None
) -> Values:
    """Return a formula's values, given those of each `Leaf` and `Diagonal`. They may overflow.

    `maps` has stand-ins for the scalar maps, where the values are not NumPy's.
    """
    with np.errstate(all="ignore"):
        return _value(formula, leaf, maps or {}, {})


_DERIVATIVES: dict[Any, Callable[..., tuple[Values, ...]]] = {
    operator.add: lambda f, a, b: (1.0, 1.0),
    operator.mul: lambda f, a, b: (b, a),
    whole_power: lambda f, a, p: (p * whole_power(a, max(p - 1, 0)), None),
    np.exp: lambda f, a: (f,),
    np.expm1: lambda f, a: (f + 1,),
    np.sqrt: lambda f, a: (ratio(0.5, f, 0.0),),  # At a kink, a row's own term is left out.
    ratio: lambda f, top, bottom, _: (ratio(1.0, bottom, 0.0), ratio(-f, bottom, 0.0), None),
}
"""Of each map's value f, by each of its operands."""


@np.errstate(all="ignore")
def derivatives(
    formula: Formula, leaf: Callable[[Any], Values], factors: Values = 1.0
) -> dict[Formula, Values]:
    """Return the derivative of factors × formula by each `Leaf` and `Diagonal`."""
    values: dict[Formula, Values] = {}
    _value(formula, leaf, {}, values)
    found: dict[Formula, Values] = {formula: np.broadcast_to(factors, values[formula].shape)}
    for node in [node for node in reversed(values) if isinstance(node, Apply)]:
        outer, operands = found.pop(node), [values.get(each, each) for each in node.operands]
        inner = _DERIVATIVES[node.function](values[node], *operands)
        for operand, slope in zip(node.operands, inner, strict=True):
            if isinstance(operand, Formula):
                part = outer * slope
                found[operand] = found[operand] + part if operand in found else part
    return found


def _value(node: Any, leaf: Any, maps: Mapping[Any, Any], known: dict[Formula, Values]) -> Values:
    if not isinstance(node, Formula):
        return node
    if node not in known and isinstance(node, Apply):
        operands = [_value(operand, leaf, maps, known) for operand in node.operands]
        known[node] = maps.get(node.function, node.function)(*operands)
    elif node not in known:
        known[node] = leaf(node)
    return known[node]


def nodes(formula: Any) -> Iterator[Formula]:
    """Yield the nodes of a formula, each after those that it needs."""
    if isinstance(formula, Apply):
        for operand in formula.operands:
            yield from nodes(operand)
    elif isinstance(formula, Diagonal):
        yield from nodes(formula.formula)
    if isinstance(formula, Formula):
        yield formula
