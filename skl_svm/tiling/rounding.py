"""A formula's diagonal, and from it how large its values are and how far rounding can move them.

Errors are counted in roundings. They are carried from the leaves through each scalar map, to first
order.
"""

import operator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from skl_svm._runtime.arrays import EPSILON32, Floats, Indices
from skl_svm.kernels.formula import (
    Called,
    Diagonal,
    Distance,
    Dot,
    Formula,
    evaluate,
    ratio,
    whole_power,
)
from skl_svm.kernels.memory import asked
from skl_svm.kernels.terms import Term
from skl_svm.tiling.points import Features, Points

FAR_FROM_ORIGIN = 64.0
"""Where ‖x − m‖²/σ² passes this for both rows of a pair, their distance by matrix product has
lost two digits, and where that shows, float64 takes it from their difference. Lower is slower."""
LEAST_REMAINDER = 1 / 4
"""A sum over sparse columns may be found by subtraction while this share of its size remains.
Otherwise it is taken again term by term. A smaller share is faster, and loses more digits."""

# What a value of a user's kernel is taken to be off by, and a distance, beside the norms in it.
_ROUNDINGS = 4.0
# float32 is tried where sums of products stay in its range, and it keeps this much of every entry.
_SINGLE_RANGE, _SINGLE_ERROR = 1e15, 1e-3


@dataclass(frozen=True)
class Scales:
    """How large each row's entries are, and how far rounding can move them.

    |Kᵢⱼ| is at most sizeᵢ sizeⱼ, and is off by at most ½(noiseᵢ sizeⱼ + sizeᵢ noiseⱼ).
    """

    sizes: Floats
    noise: Floats

    @classmethod
    def of(cls, diagonal: Floats, relative_error: Floats | float) -> Self:
        sizes = np.sqrt(np.abs(diagonal))
        # A row at the origin still meets the rounding of the typical row.
        typical = np.partition(sizes, len(sizes) // 2)[len(sizes) // 2] or sizes.max() or 1.0
        sizes = np.maximum(sizes, typical)
        return cls(sizes, relative_error * sizes)

    def __getitem__(self, rows: Indices) -> "Scales":
        return Scales(self.sizes[rows], self.noise[rows])

    def product_error(self, coefficients: Floats) -> Floats:
        """Bound the rounding in each entry of Kβ."""
        magnitudes = np.abs(coefficients)
        return (self.noise * (self.sizes @ magnitudes) + self.sizes * (self.noise @ magnitudes)) / 2


class Rounded(NamedTuple):
    """Values, and by how many roundings of 1 they may be off."""

    values: Any
    errors: Any = 0.0

    def relative_errors(self) -> Floats:
        """Return them in roundings of the values themselves."""
        sizes, unknown = np.abs(self.values), np.full(len(self.values), _ROUNDINGS)
        return np.maximum(np.divide(self.errors, sizes, out=unknown, where=sizes > 0), 1.0)


def diagonal(formula: Formula, points: Points, *, single: bool = False) -> Rounded:
    """Return k(x, x), which may have overflowed, with its error in float64 or in float32."""
    return evaluate(formula, partial(_leaf, points, single), _MAPS)


def float32_scales(formula: Formula, points: Points) -> Scales | None:
    """Return the size and the rounding of entries in float32, or None if it is not to be used."""
    if points.rows or len(points) == 0:
        return None
    found = diagonal(formula, points, single=True)
    sizes = [found.values.max()]
    for key, values in points.values.items():  # A diagonal is divided by, so none may be tiny.
        least = 1.0 if key in points.features else values.min(where=values > 0, initial=1.0)
        sizes += [least, values.max()]
    if not 1 / _SINGLE_RANGE < min(sizes) <= max(sizes) < _SINGLE_RANGE:
        return None
    errors = EPSILON32 * found.relative_errors()
    return Scales.of(found.values, errors) if errors.max() < _SINGLE_ERROR else None


def _leaf(points: Points, single: bool, node: Any) -> Rounded:
    if isinstance(node, Diagonal):
        whole = diagonal(node.formula, points, single=single)
        return Rounded(points.values[node.key], (_root(whole) if node.is_root else whole).errors)
    view = node.view
    if isinstance(node, Called):
        values = asked(node).diagonal(points.rows[view])
        return Rounded(values, _ROUNDINGS * np.abs(values))
    Z, norms = points.features[view], points.values[view]
    if isinstance(node, Dot):
        # Counts are whole, and the roundings of centred terms have both signs and mostly cancel.
        is_kind = view.is_centred or view.substring_length
        return Rounded(norms, norms if is_kind else _sum_roundings(Z) * norms)
    if isinstance(node, Distance):
        reach = node.scale * norms
        if single:  # An exponent that is off by 1 has no bound, even beside a far larger term.
            reach = np.where(_ROUNDINGS * EPSILON32 * reach < 1, reach, _SINGLE_RANGE**3)
        else:
            reach = np.minimum(reach, FAR_FROM_ORIGIN)
        return Rounded(np.zeros(len(norms)), _ROUNDINGS * reach)
    if view.term is Term.MINIMUM:
        values = Z.row_sums(np.abs)
        return Rounded(values, _sum_roundings(Z) * values)
    # float32 also rounds the rows themselves, and the term's slope magnifies that.
    errors: Any = _sum_roundings(Z)
    if single and view.term is Term.SQUARED_DIFFERENCE:
        errors += np.sqrt(node.scale * norms)
    elif single:
        errors += (3 if view.term is Term.CHI_SQUARED else 1) * node.scale * Z.row_sums(np.abs)
    return Rounded(np.zeros(len(norms)), errors)


def _sum_roundings(Z: Features) -> float:
    """Return the roundings in Σ term(xⱼ, zⱼ), which grow as the root of the number of terms."""
    roundings = 2 + Z.dense.shape[1] ** 0.5 / 2
    if Z.sparse is None:
        return roundings
    return roundings + (1 + (Z.sparse.nnz / max(len(Z), 1)) ** 0.5 / 2) / LEAST_REMAINDER


def _add(x: Rounded, y: Rounded | float) -> Rounded:
    y = y if isinstance(y, Rounded) else Rounded(y)
    return Rounded(x.values + y.values, x.errors + y.errors)


def _multiply(x: Rounded, y: Rounded | float) -> Rounded:
    if not isinstance(y, Rounded):
        return Rounded(x.values * y, x.errors * abs(y))
    return Rounded(x.values * y.values, np.abs(x.values) * y.errors + np.abs(y.values) * x.errors)


def _power(x: Rounded, exponent: int) -> Rounded:
    values, slopes = (whole_power(x.values, max(each, 0)) for each in (exponent, exponent - 1))
    return Rounded(values, np.abs(values) + exponent * np.abs(slopes) * x.errors)


def _exp(x: Rounded) -> Rounded:
    values = np.exp(x.values)
    return Rounded(values, values * (1 + x.errors))


def _root(x: Rounded) -> Rounded:
    """At 0 the operand is a squared distance, whose error was counted for its root."""
    values = np.sqrt(x.values)
    return Rounded(values, x.errors / np.where(values > 0, 2 * values, 1.0))


def _ratio(top: Rounded, bottom: Rounded, otherwise: float) -> Rounded:
    values = ratio(top.values, bottom.values, otherwise)
    carried = ratio(top.errors + np.abs(values) * bottom.errors, bottom.values, 0.0)
    return Rounded(values, np.abs(values) + carried)


_MAPS = {
    operator.add: _add,
    operator.mul: _multiply,
    whole_power: _power,
    np.exp: _exp,
    np.expm1: lambda x: Rounded(np.expm1(x.values), x.errors),
    np.sqrt: _root,
    ratio: _ratio,
}
