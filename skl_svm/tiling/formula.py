"""A built-in kernel as a list of steps, which one compiled loop can follow.

The kernel writes the list itself. It is given a tile that records what is asked of it.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import exprel

from skl_svm.kernels import Kernel
from skl_svm.tiling.loops import ADD, AFFINE, EXP2, MULTIPLY

_STEP = np.dtype(
    [(name, np.intp) for name in ("kind", "first", "second")]
    + [(name, np.float64) for name in ("scale", "by_norms", "by_shifts", "offset")]
)
"""Block 0 holds the centred products, and step s makes block s + 1. It is the sum or the product
of the blocks `first` and `second`, or else t (AFFINE) or 2ᵗ (EXP2) for

    t = scale · first + by_norms · (norm(x) + norm(z)) + by_shifts · (shift(x) + shift(z)) + offset.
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


class _Recorder:
    """Answers as a `Tile` does, with the names of blocks in place of arrays."""

    def __init__(self) -> None:
        self.steps: list[tuple[float, ...]] = []

    def step(
        self,
        kind: int,
        first: int = 0,
        second: int = 0,
        *,
        scale: float = 1.0,
        by_norms: float = 0.0,
        by_shifts: float = 0.0,
        offset: float = 0.0,
    ) -> "_Block":
        self.steps.append((kind, first, second, scale, by_norms, by_shifts, offset))
        return _Block(self, len(self.steps))

    def centred_products(self) -> "_Block":
        return self.step(AFFINE)

    def products(self, scale: float = 1.0, offset: float = 0.0) -> "_Block":
        return self.step(AFFINE, scale=scale, by_shifts=scale, offset=offset)

    def exp_of_squared_distances(self, scale: float) -> "_Block":
        return self.step(EXP2, scale=-2 * scale / _LN_2, by_norms=scale / _LN_2)

    def exp(self, values: "_Block") -> "_Block":
        return self.step(EXP2, values.number, scale=1 / _LN_2)


@dataclass(frozen=True)
class _Block:
    recorder: _Recorder
    number: int

    def __add__(self, other: Self | float) -> "_Block":
        if isinstance(other, _Block):
            return self.recorder.step(ADD, self.number, other.number)
        return self.recorder.step(AFFINE, self.number, offset=other)

    def __mul__(self, other: Self | float) -> "_Block":
        if isinstance(other, _Block):
            return self.recorder.step(MULTIPLY, self.number, other.number)
        return self.recorder.step(AFFINE, self.number, scale=other)

    def __pow__(self, exponent: Literal[0]) -> "_Block":
        return self.recorder.step(AFFINE, scale=0.0, offset=1.0)


def steps_of(kernel: Kernel) -> Any:
    """Return the steps of a kernel whose leaves all read points. The last gives its values."""
    recorder: Any = _Recorder()
    kernel._on_tile(recorder)
    return np.array(recorder.steps, _STEP)


def steepness(steps: Any) -> float:
    """Return 1/σ² of the narrowest Gaussian among the steps, or 0."""
    return -_LN_2 * float(steps["by_norms"].min())
