"""The features φ(x) = L⁻¹ k(S, x), for landmarks S whose matrix is k(S, S) = LLᵀ."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.utils.extmath import row_norms

from skl_svm._runtime.arrays import EPSILON32, Floats, Indices, Rows, spans
from skl_svm._runtime.threads import check_cancelled
from skl_svm.gram.framed import FramedKernel
from skl_svm.kernels import Kernel, check_mercer
from skl_svm.kernels.base import OVERFLOW
from skl_svm.kernels.points import Points
from skl_svm.lowrank.cholesky import pivoted_cholesky
from skl_svm.lowrank.feature_map import FeatureMap
from skl_svm.lowrank.offset import along_offset, large_offset

# A pivot must be this many times its rounding. Less finds false features, and more loses true ones.
_PIVOT_MARGIN = 16
# A smaller residual counts as zero, since sums of its reciprocal would overflow.
_LEAST_PIVOT = 1e-290
# A row outside the sample is worth another fit where the features miss this share of its k(x, x).
_NOTABLE_RESIDUAL = 1e-6
# A user's kernel is judged on this many rows. The cost is cubic.
_JUDGED_ROWS = 512
# Below this many kernel entries, compiled passes save too little to load Numba for.
_COMPILED_ENTRIES = 2**20
# L⁻¹ is applied in panels that skip its zeros. Narrow ones skip more, and wide ones run faster.
_PANEL_WIDTH = 64
# float32 is used where a cautious estimate of its error is below this share of ‖φ(x)‖.
_FLOAT32_ERROR = 1e-3


@dataclass(frozen=True)
class NystroemMap(FeatureMap):
    """φ(x) = projection · k(S, x), where the projection is the lower triangle L⁻¹.

    With an offset a (see `offset.py`), the projection applies to (h(x), K(S, x)) instead, and a
    is added to the first feature.
    """

    offset: float

    @classmethod
    def of(cls, kernel: Kernel, X: Rows, most: int, rng: np.random.RandomState) -> Self:
        """Return a map of at most `most` features, with landmarks among the rows `X`."""
        framed = FramedKernel(kernel, X)
        if not framed.points.norms.max() < np.finfo(float).max / 2:
            raise ValueError(OVERFLOW)
        if not (offset := large_offset(framed)):
            framed = framed.whole()
        h, diagonal = along_offset(framed, framed.points, offset), framed.diagonal(framed.points)
        tiling, batch = framed.tiled(compiled=len(h) * min(most, len(h)) > _COMPILED_ENTRIES)

        def block(rows: Indices | slice, columns: Indices) -> Floats:
            values = tiling.block(batch[rows], batch[columns])
            return values - np.outer(h[rows], h[columns]) if offset else values

        rounding = _rounding(framed, X, diagonal)
        factor = pivoted_cholesky(block, diagonal - h * h, rounding, most - bool(offset), rng)
        inverse = factor.inverse
        if offset:  # h is a column of the factor that came before the others, with a pivot of 1.
            first_column = -inverse @ h[factor.pivots, np.newaxis]
            inverse = np.block([[np.ones(1), np.zeros(len(inverse))], [first_column, inverse]])
        if len(inverse) == 0:
            raise ValueError("The kernel is zero on these rows, or too small for float64.")
        return cls(kernel, framed.origin, X[factor.pivots], inverse, offset)

    def residuals(self, X: Rows, diagonal: Floats) -> tuple[Floats, Floats]:
        # The first feature holds an offset exactly, so only the rest can be missed.
        at_stake = self._framed.diagonal(self._framed.place(X)) if self.offset else diagonal
        features = self(X)
        if self.offset:
            features[:, 0] = along_offset(self._framed, self._framed.place(X), self.offset)
        return np.abs(at_stake - row_norms(features, squared=True)), _NOTABLE_RESIDUAL * at_stake

    def _write(self, X: Rows, features: Floats, n_rows: int) -> None:
        points, compiled = self._framed.place(X), n_rows * len(self) > _COMPILED_ENTRIES
        float32 = compiled and features.dtype == np.float32 and self._suits_float32(points)
        tiling, landmarks, rows = self._framed.facing(points, compiled=compiled, float32=float32)
        projection = self._float32_projection if float32 else self.projection
        values = np.empty((len(projection), len(points)), projection.dtype)
        if self.offset:
            values[0] = h = along_offset(self._framed, points, self.offset)
        tiling.write(landmarks, rows, values, np.arange(bool(self.offset), len(values)))
        for panel in spans(len(projection), _PANEL_WIDTH):
            check_cancelled()
            used = slice(panel.stop)
            np.matmul(values[used].T, projection[panel, used].T, out=features[:, panel])
        if self.offset:
            features[:, 0] = self.offset + h

    @cached_property
    def _framed(self) -> FramedKernel:
        return FramedKernel(self.kernel, self.landmarks, self.origin, whole=not self.offset)

    @cached_property
    def _float32_projection(self) -> Floats:
        # Entries far below rounding become 0, since arithmetic on subnormal numbers is very slow.
        negligible = EPSILON32**2 * self.projection.diagonal().min()
        return np.where(np.abs(self.projection) > negligible, self.projection, 0).astype(np.float32)

    @cached_property
    def _float32_reach(self) -> Floats | None:
        """The length to which L⁻¹ stretches independent errors of the landmarks' noise and size."""
        if (scales := self._framed.float32_scales(self._framed.points)) is None:
            return None
        stretch = np.square(self.projection[:, bool(self.offset) :]).sum(axis=0)
        return np.sqrt(np.square([scales.noise, scales.sizes]) @ stretch)

    def _suits_float32(self, points: Points) -> bool:
        """Tell whether float32 will do. Nearly dependent landmarks magnify its rounding."""
        if self._float32_reach is None or (scales := self._framed.float32_scales(points)) is None:
            return False
        error = self._float32_reach @ [1, (scales.noise / scales.sizes).max()] / 2
        return bool(error < _FLOAT32_ERROR)


def _rounding(framed: FramedKernel, X: Rows, diagonal: Floats) -> Floats:
    """Return the residual below which a row is spent. Refuse a user's kernel that is not valid."""
    scales = framed.scales(framed.points, diagonal)
    rounding = _PIVOT_MARGIN * scales.noise * scales.sizes + _LEAST_PIVOT
    if framed.kernel._is_trusted:
        return rounding
    report = check_mercer(framed.kernel, X[:: -(-X.shape[0] // _JUDGED_ROWS)])
    if not report.valid:
        fault = "positive semidefinite" if report.symmetric else "symmetric"
        raise ValueError(f"The kernel is not {fault} on these rows, so no features can give it.")
    # Its arithmetic may be rougher than ours, and an eigenvalue below zero shows by how much.
    return np.maximum(rounding, -report.smallest_eigenvalue)
