"""The features φ(x) = L⁻¹ k(S, x), for landmarks S whose matrix is k(S, S) = LLᵀ.

Where constant and linear terms dwarf the rest, they get a first feature of their own. With
k(x, z) = K(x, z) + u(x) + u(z) + a², as a `Space` has it, let h = u/a. Subtracting a² by
elimination would leave only its rounding. But the square can be completed exactly:

    k(x, z) = (a + h(x)) (a + h(z)) + [K(x, z) − h(x) h(z)]

The bracket is positive semidefinite, and holds no large number.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.utils.extmath import row_norms

from skl_svm._runtime.arrays import BLOCK_VALUES, EPSILON, EPSILON32, Floats, Indices, Rows, spans
from skl_svm._runtime.threads import check_cancelled
from skl_svm.kernels import Kernel, check_mercer
from skl_svm.kernels.formula import Formula
from skl_svm.kernels.mercer import JUDGED_ROWS
from skl_svm.lowrank.cholesky import pivoted_cholesky
from skl_svm.lowrank.feature_map import FeatureMap
from skl_svm.prepare import Choices, Space, check_range
from skl_svm.tiling import Points, Scales, Tiling, tiling_for
from skl_svm.tiling.rounding import Rounded, diagonal, float32_scales

# A pivot must be this many times its rounding. Less finds false features, and more loses true ones.
_PIVOT_MARGIN = 16
# A smaller residual counts as zero, since sums of its reciprocal would overflow.
_LEAST_PIVOT = 1e-290
# A row outside the sample is worth another fit where the features miss this share of its k(x, x).
_NOTABLE_RESIDUAL = 1e-6
# The square is completed where a² is this many times the typical K(x, x). Below that, elimination
# loses few digits, and finds the kernel's rank where the first feature could add one to it.
_DWARFS = 1e4
# L⁻¹ is applied in panels that skip its zeros. Narrow ones skip more, and wide ones run faster.
_PANEL_WIDTH = 64
# float32 is used where a cautious estimate of its error is below this share of ‖φ(x)‖.
_FLOAT32_ERROR = 1e-3


@dataclass(frozen=True)
class NystroemMap(FeatureMap):
    """φ(x) = projection · k(S, x), where the projection is the lower triangle L⁻¹.

    With an offset a, the projection applies to (h(x), K(S, x)) instead, and a
    is added to the first feature.
    """

    offset: float

    @classmethod
    def of(cls, kernel: Kernel, X: Rows, most: int, rng: np.random.RandomState) -> Self:
        """Return a map of at most `most` features, with landmarks among the rows `X`."""
        space = Space(kernel, X, Choices())
        check_range(space.points)
        typical = np.median(np.abs(diagonal(space.split.formula, space.points).values))
        offset = space.level**0.5 if space.level > _DWARFS * typical else 0.0
        formula = space.split.formula if offset else kernel._recorded()
        points = space.frames.place(formula, X)
        h, own = _along_offset(space, points, offset), diagonal(formula, points)
        tiling = tiling_for(formula, points, compiled=len(h) * min(most, len(h)) > BLOCK_VALUES)

        def block(rows: Indices | slice, columns: Indices) -> Floats:
            values = tiling.block(batch[rows], batch[columns])
            return values - np.outer(h[rows], h[columns]) if offset else values

        batch, rounding = tiling.own(), _rounding(kernel, X, own)
        factor = pivoted_cholesky(block, own.values - h * h, rounding, most - bool(offset), rng)
        inverse = factor.inverse
        if offset:  # h is a column of the factor that came before the others, with a pivot of 1.
            first_column = -inverse @ h[factor.pivots, np.newaxis]
            inverse = np.block([[np.ones(1), np.zeros(len(inverse))], [first_column, inverse]])
        if len(inverse) == 0:
            raise ValueError("The kernel is zero on these rows, or too small for float64.")
        return cls(kernel, space.choices, X[factor.pivots], inverse, offset)

    def residuals(self, X: Rows, whole: Floats) -> tuple[Floats, Floats]:
        features = self(X)
        if self.offset:  # The first feature holds it exactly, so only the rest can be missed.
            whole = self.space.diagonal(X)
            features[:, 0] = _along_offset(self.space, self.space.place(X), self.offset)
        return np.abs(whole - row_norms(features, squared=True)), _NOTABLE_RESIDUAL * whole

    def _write(self, X: Rows, features: Floats, n_rows: int) -> None:
        points = self.space.frames.place(self.formula, X)
        tiling = self._compiled if n_rows * len(self) > BLOCK_VALUES else self._in_numpy
        is_single = features.dtype == np.float32 and tiling is not tiling.in_numpy
        float32 = is_single and self._suits_float32(points)
        landmarks, rows = tiling.own(float32=float32), tiling.batch(points, float32=float32)
        projection = self._float32_projection if float32 else self.projection
        values = np.empty((len(projection), len(points)), projection.dtype)
        if self.offset:
            values[0] = h = _along_offset(self.space, points, self.offset)
        tiling.write(landmarks, rows, values, np.arange(bool(self.offset), len(values)))
        for panel in spans(len(projection), _PANEL_WIDTH):
            check_cancelled()
            used = slice(panel.stop)
            np.matmul(values[used].T, projection[panel, used].T, out=features[:, panel])
        if self.offset:
            features[:, 0] = self.offset + h

    @cached_property
    def space(self) -> Space:
        return Space(self.kernel, self.landmarks, self.choices)

    @cached_property
    def formula(self) -> Formula:
        """That of the kernel values which the projection applies to."""
        return self.space.split.formula if self.offset else self.kernel._recorded()

    @cached_property
    def _in_numpy(self) -> Tiling:
        return Tiling(self.formula, self.space.frames.place(self.formula, self.landmarks))

    @cached_property
    def _compiled(self) -> Tiling:
        return tiling_for(self.formula, self._in_numpy.points, compiled=True)

    @cached_property
    def _float32_projection(self) -> Floats:
        # Entries far below rounding become 0, since arithmetic on subnormal numbers is very slow.
        negligible = EPSILON32**2 * self.projection.diagonal().min()
        return np.where(np.abs(self.projection) > negligible, self.projection, 0).astype(np.float32)

    @cached_property
    def _float32_reach(self) -> Floats | None:
        """The length to which L⁻¹ stretches independent errors of the landmarks' noise and size."""
        if (scales := float32_scales(self.formula, self._in_numpy.points)) is None:
            return None
        stretch = np.square(self.projection[:, bool(self.offset) :]).sum(axis=0)
        return np.sqrt(np.square([scales.noise, scales.sizes]) @ stretch)

    def _suits_float32(self, points: Points) -> bool:
        """Tell whether float32 will do. Nearly dependent landmarks magnify its rounding."""
        if self._float32_reach is None or (scales := float32_scales(self.formula, points)) is None:
            return False
        error = self._float32_reach @ [1, (scales.noise / scales.sizes).max()] / 2
        return bool(error < _FLOAT32_ERROR)


def _along_offset(space: Space, points: Points, offset: float) -> Floats:
    """Return h(x), given a. Without an offset it is 0."""
    if not (offset and space.weights):
        return np.zeros(len(points))
    return space.split.features(points).times(space.at_origin) / offset


def _rounding(kernel: Kernel, X: Rows, own: Rounded) -> Floats:
    """Return the residual below which a row is spent. Refuse a user's kernel that is not valid."""
    scales = Scales.of(own.values, EPSILON * own.relative_errors())
    rounding = _PIVOT_MARGIN * scales.noise * scales.sizes + _LEAST_PIVOT
    if kernel._is_trusted:
        return rounding
    report = check_mercer(kernel, X[:: -(-X.shape[0] // JUDGED_ROWS)])
    if not report.valid:
        fault = "positive semidefinite" if report.symmetric else "symmetric"
        raise ValueError(f"The kernel is not {fault} on these rows, so no features can give it.")
    # Its arithmetic may be rougher than ours, and an eigenvalue below zero shows by how much.
    return np.maximum(rounding, -report.smallest_eigenvalue)
