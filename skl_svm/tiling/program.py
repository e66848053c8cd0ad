"""A formula as a list of steps, which one compiled loop can follow."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import exprel

from skl_svm.kernels.formula import Diagonal, Distance, Dot, Formula, evaluate, ratio
from skl_svm.tiling.loops import ADD, AFFINE, DIVIDE, EXP2, EXP2M1, MULTIPLY, ROOT

STEP = np.dtype(
    [(name, np.intp) for name in ("kind", "first", "second", "row_value")]
    + [(name, np.float64) for name in ("scale", "by_left", "by_right", "offset")]
)
"""The first blocks hold the pairwise quantities, and each step makes one more. It is the sum or
the product of the blocks `first` and `second`, their ratio or else `offset` (DIVIDE), the root of
`first`, or else t (AFFINE), 2ᵗ (EXP2) or 2ᵗ − 1 (EXP2M1) for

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


class Program:
    """The last step gives the formula's values."""

    def __init__(self, formula: Formula) -> None:
        views = dict.fromkeys(leaf.view for leaf in formula.leaves)
        self.views = sorted(views, key=lambda view: view.term is not None)
        """One for each pairwise quantity. The loop's own product is the first."""
        self.row_values: dict[Hashable, int] = {}
        """Numbers the keys of `Points.values` that the steps read."""
        self.steps: list[tuple[float, ...]] = []
        maps = {
            np.exp: lambda values: (values * (1 / _LN_2)).step(EXP2),
            np.expm1: lambda values: (values * (1 / _LN_2)).step(EXP2M1),
            np.sqrt: lambda values: self.step(ROOT, values.number),
            ratio: lambda top, bottom, other: self.step(DIVIDE, top.number, bottom.number, other),
        }
        values = evaluate(formula, self._leaf, maps)
        if values.number != self.n_blocks - 1:
            values.step(AFFINE)

    @property
    def n_blocks(self) -> int:
        return len(self.views) + len(self.steps)

    @property
    def only_exponentiates(self) -> bool:
        return all(step[0] == EXP2 for step in self.steps)

    def step(self, kind: int, first: int, second: int = 0, offset: float = 0.0) -> "_Values":
        self.steps.append((kind, first, second, 0, 0.0, 0.0, 0.0, offset))
        return _Values(self, self.n_blocks - 1)

    def _leaf(self, node: Any) -> "_Values":
        if isinstance(node, Diagonal):
            return _Values(self, 0, 0.0, node.key, float(node.is_left), float(not node.is_left))
        block = self.views.index(node.view)
        if isinstance(node, Distance):
            return _Values(self, block, -2.0, node.view, 1.0, 1.0) * node.scale
        return _Values(self, block, 1.0 if isinstance(node, Dot) else node.scale)


@dataclass(frozen=True, eq=False)
class _Values:
    """A step's t, which takes in further factors and addends until a block must hold it."""

    program: Program
    first: int
    scale: float = 1.0
    row_value: Hashable = None
    by_left: float = 0.0
    by_right: float = 0.0
    offset: float = 0.0

    def step(self, kind: int) -> "_Values":
        program, weights = self.program, (self.scale, self.by_left, self.by_right, self.offset)
        known = program.row_values
        row_value = 0 if self.row_value is None else known.setdefault(self.row_value, len(known))
        program.steps.append((kind, self.first, 0, row_value, *weights))
        return _Values(program, program.n_blocks - 1)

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
        return self.program.step(ADD, self.number, other.number)

    def __mul__(self, other: Self | float) -> "_Values":
        if isinstance(other, _Values):
            return self.program.step(MULTIPLY, self.number, other.number)
        names = "scale", "by_left", "by_right", "offset"
        return replace(self, **{name: other * getattr(self, name) for name in names})

    def __pow__(self, exponent: Literal[0]) -> "_Values":
        return _Values(self.program, 0, scale=0.0, offset=1.0)
