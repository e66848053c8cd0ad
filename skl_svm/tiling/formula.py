"""A built-in kernel as a list of steps, which one compiled loop can follow.

The kernel writes the list itself. It is given a tile that records what is asked of it.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import exprel

from skl_svm._runtime.arrays import Floats
from skl_svm.kernels import Kernel
from skl_svm.kernels.points import Points
from skl_svm.kernels.terms import Term
from skl_svm.kernels.views import View, Viewer
from skl_svm.tiling.loops import ADD, AFFINE, DIVIDE, EXP2, MULTIPLY, ROOT

STEP = np.dtype(
    [(name, np.intp) for name in ("kind", "first", "second", "row_value")]
    + [(name, np.float64) for name in ("scale", "by_left", "by_right", "offset")]
)
"""The first blocks hold the pairwise quantities, and each step makes one more. It is the sum or
the product of the blocks `first` and `second`, their ratio or else `offset` (DIVIDE), the root of
`first`, or else t (AFFINE) or 2ᵗ (EXP2) for

    t = scale · first + by_left · v(x) + by_right · v(z) + offset,

where v is one of the numbers that each row has.
"""
_LN_2 = math.log(2)


def _single_series() -> tuple[float, ...]:
    slope = Chebyshev.interpolate(lambda r: _LN_2 * exprel(_LN_2 * r), 5, (-0.5, 0.5))
    return (*slope.convert(kind=Polynomial).coef[::-1].tolist(), 1.0)


EXP2_CONSTANTS = {
    np.dtype(np.float32): (_single_series(), -80.0, 128.0),
    np.dtype(np.float64): (
        tuple(_LN_2**power / math.factorial(power) for power in range(12, -1, -1)),
        -960.0,
        1024.0,
    ),
}
"""For each precision: a polynomial for 2ʳ on [−½, ½], highest power first, that is exactly 1 at 0;
the t below which 2ᵗ is taken as 0, since subnormal numbers are very slow; and where it overflows.
"""


class Quantity(NamedTuple):
    """Σ term(xⱼ, zⱼ) in a view, or x·z if there is no term."""

    view: View
    term: Term | None = None


class RowValue(NamedTuple):
    """k(x, x) in a view or its root, or ‖x‖² if there is no kernel."""

    view: View
    kernel: Kernel | None = None
    is_root: bool = False

    def of(self, points: Points) -> Floats:
        if self.kernel is None:
            return points.of(self.view).norms
        diagonal = points.diagonals[self.view, self.kernel]
        return np.sqrt(diagonal) if self.is_root else diagonal


@dataclass
class Formula:
    """What a kernel asked of the recorder."""

    quantities: list[Quantity] = field(default_factory=list)
    row_values: list[RowValue] = field(default_factory=list)
    steps: list[tuple[float, ...]] = field(default_factory=list)
    steepness: dict[View, float] = field(default_factory=dict)
    """1/σ² of the narrowest Gaussian in each view that has one."""

    @classmethod
    def of(cls, kernel: Kernel) -> Self:
        """Record a kernel whose leaves all read points. The last step gives its values."""
        draft = cls()
        kernel._on_tile(_Recorder(draft))
        # Steps are numbered after the quantities, of which the loop's own product is the first.
        formula = cls(sorted(draft.quantities, key=lambda quantity: quantity.term is not None))
        values = kernel._on_tile(_Recorder(formula))
        if values.number != formula.n_blocks - 1:
            values.step(AFFINE)
        return formula

    @property
    def n_blocks(self) -> int:
        return len(self.quantities) + len(self.steps)

    @property
    def only_exponentiates(self) -> bool:
        return all(step[0] == EXP2 for step in self.steps)

    def step(self, kind: int, first: int, second: int = 0, offset: float = 0.0) -> "_Values":
        self.steps.append((kind, first, second, 0, 0.0, 0.0, 0.0, offset))
        return _Values(self, self.n_blocks - 1)


class _Recorder(Viewer):
    """A tile that answers with the names of blocks in place of arrays."""

    def __init__(self, formula: Formula) -> None:
        self._formula = formula

    def _quantity(self, view: View, term: Term | None = None) -> "_Values":
        return _Values(self._formula, _position(Quantity(view, term), self._formula.quantities))

    def products(self) -> "_Values":
        return self._quantity(self._view)

    def centred_products(self) -> "_Values":
        return self._quantity(self._view.centred)

    def squared_distances(self, sigma: float | Floats) -> "_Values":
        (view, scale), steepness = self._distance_view(sigma), self._formula.steepness
        steepness[view] = max(scale, steepness.get(view, 0.0))
        products = self._quantity(view) * -2.0
        return replace(products, row_value=RowValue(view), by_left=1.0, by_right=1.0) * scale

    def summed(self, term: Term) -> "_Values":
        return self._quantity(self._view, term)

    def diagonals(self, kernel: Kernel) -> tuple["_Values", "_Values"]:
        nothing = _Values(self._formula, 0, scale=0.0, row_value=RowValue(self._view, kernel))
        return replace(nothing, by_left=1.0), replace(nothing, by_right=1.0)

    def of_rows(self, function: Any) -> "_Values":
        raise NotImplementedError("A compiled loop cannot call a function of the rows.")

    def exp(self, values: "_Values") -> "_Values":
        return (values * (1 / _LN_2)).step(EXP2)

    def sqrt(self, values: "_Values") -> "_Values":
        row_value, weights = values.row_value, (values.by_left, values.by_right)
        is_diagonal = values.scale == values.offset == 0 and weights in ((1, 0), (0, 1))
        if is_diagonal and row_value is not None and row_value.kernel and not row_value.is_root:
            return replace(values, row_value=row_value._replace(is_root=True))
        return self._formula.step(ROOT, values.number)

    def ratio(self, top: "_Values", bottom: "_Values", otherwise: float) -> "_Values":
        return self._formula.step(DIVIDE, top.number, bottom.number, otherwise)


@dataclass(frozen=True, eq=False)
class _Values:
    """A step's t, which takes in further factors and addends until a block must hold it."""

    formula: Formula
    first: int
    scale: float = 1.0
    row_value: RowValue | None = None
    by_left: float = 0.0
    by_right: float = 0.0
    offset: float = 0.0

    def step(self, kind: int) -> "_Values":
        formula, weights = self.formula, (self.scale, self.by_left, self.by_right, self.offset)
        row_value = 0 if self.row_value is None else _position(self.row_value, formula.row_values)
        formula.steps.append((kind, self.first, 0, row_value, *weights))
        return _Values(formula, formula.n_blocks - 1)

    @cached_property
    def number(self) -> int:
        """The block that holds these values."""
        is_as_is = self.scale == 1 and self.offset == 0 and self.row_value is None
        return self.first if is_as_is else self.step(AFFINE).first

    def __add__(self, other: Self | float) -> "_Values":
        if not isinstance(other, _Values):
            return replace(self, offset=self.offset + other)
        if self.scale == self.offset == 0 and other.row_value in (None, self.row_value):
            by_left, by_right = self.by_left + other.by_left, self.by_right + other.by_right
            return replace(other, row_value=self.row_value, by_left=by_left, by_right=by_right)
        return self.formula.step(ADD, self.number, other.number)

    def __mul__(self, other: Self | float) -> "_Values":
        if isinstance(other, _Values):
            return self.formula.step(MULTIPLY, self.number, other.number)
        names = "scale", "by_left", "by_right", "offset"
        return replace(self, **{name: other * getattr(self, name) for name in names})

    def __pow__(self, exponent: Literal[0]) -> "_Values":
        return _Values(self.formula, 0, scale=0.0, offset=1.0)


def _position(item: Any, items: list[Any]) -> int:
    """Return an item's place in a list, to which it is added if it is new."""
    if item not in items:
        items.append(item)
    return items.index(item)
