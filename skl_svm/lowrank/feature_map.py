"""The features φ(x) = L⁻¹ k(S, x), for landmarks S whose matrix is k(S, S) = LLᵀ.

They are the coordinates of x's projection onto the landmarks' span, in the kernel's feature
space. So φ(x)·φ(z) is the Nyström approximation of k(x, z), and is exact where z is a landmark.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import EPSILON, EPSILON32, Floats, Indices, Rows, spans
from skl_svm._runtime.threads import check_cancelled, parallel_map
from skl_svm.gram.base import Scales
from skl_svm.kernels import Kernel, check_mercer
from skl_svm.kernels.base import OVERFLOW
from skl_svm.kernels.points import Frame, Points
from skl_svm.kernels.reduction import reduced
from skl_svm.kernels.tile import DiagonalTile
from skl_svm.lowrank.cholesky import pivoted_cholesky
from skl_svm.lowrank.offset import along_offset, large_offset
from skl_svm.tiling import Batch, Tiling, single_precision_error, tiling_for

# A pivot must be this many times its rounding. Less finds false features, and more loses true ones.
_PIVOT_MARGIN = 16
# A smaller residual counts as zero, since sums of its reciprocal would overflow.
_LEAST_PIVOT = 1e-290
# A user's kernel is judged on this many rows. The cost is cubic.
_JUDGED_ROWS = 512
# Below this many kernel entries, compiled passes save too little to load Numba for.
_COMPILED_ENTRIES = 2**20
_BLOCK_ROWS = 512
# L⁻¹ is applied in panels that skip its zeros. Narrow ones skip more, and wide ones run faster.
_PANEL_WIDTH = 64
# float32 is used where a cautious estimate of its error is below this share of ‖φ(x)‖.
_SINGLE_ERROR = 1e-3


@dataclass(frozen=True)
class FeatureMap:
    """φ(x) = projection · k(S, x).

    With an offset a (see `offset.py`), the projection applies to (h(x), r(S, x)) instead, and a
    is added to the first feature.
    """

    kernel: Kernel
    frame: Frame | None
    offset: float
    landmarks: Rows
    projection: Floats
    """L⁻¹, a lower triangle."""

    @classmethod
    def of(cls, kernel: Kernel, X: Rows, most: int, rng: np.random.RandomState) -> Self:
        """Return a map of at most `most` features, with landmarks among the rows `X`."""
        frame = kernel._frame(X)
        with np.errstate(over="ignore", invalid="ignore"):
            points = kernel._place(X, frame)
            diagonal = kernel._on_tile(DiagonalTile(points))
            if not np.isfinite(diagonal.sum() + 2 * points.norms.max()):
                raise ValueError(OVERFLOW)
        offset = large_offset(kernel, frame, points, diagonal)
        rest, h = reduced(kernel) if offset else kernel, along_offset(kernel, frame, points, offset)
        if offset:
            diagonal = rest._on_tile(DiagonalTile(points))
        compiled = len(points) * min(most, len(points)) > _COMPILED_ENTRIES
        tiling = tiling_for(rest, points, compiled=compiled)
        batch = Batch(tiling.source(points))

        def block(rows: Indices | slice, columns: Indices) -> Floats:
            values = tiling.block(batch[rows], batch[columns])
            return values - np.outer(h[rows], h[columns]) if offset else values

        rounding = _rounding(rest, points, diagonal)
        factor = pivoted_cholesky(block, diagonal - h * h, rounding, most - bool(offset), rng)
        inverse = factor.inverse
        if offset:  # h is a column of the factor that came before the others, with a pivot of 1.
            first_column = -inverse @ h[factor.pivots, np.newaxis]
            inverse = np.block([[np.ones(1), np.zeros(len(inverse))], [first_column, inverse]])
        if len(inverse) == 0:
            raise ValueError("The kernel is zero on these rows, or too small for float64.")
        return cls(kernel, frame, offset, X[factor.pivots], inverse)

    def __call__(self, X: Rows) -> Floats:
        """Return a row of features for each row of `X`: float32 if it is, and else float64."""
        dtype = np.float32 if X.dtype == np.float32 else np.float64
        features = np.empty((X.shape[0], len(self.projection)), dtype)
        compiled = features.size > _COMPILED_ENTRIES
        tiling = tiling_for(self._rest, self._points, compiled=compiled)
        exact = Batch(tiling.source(self._points))
        may_be_single = compiled and dtype == np.float32 and self._single_reach is not None
        single = Batch(exact.source.in_single_precision()) if may_be_single else None

        def fill(span: slice) -> None:
            with np.errstate(over="ignore", invalid="ignore"):
                points = self._placed(X[span])
                landmarks = single if single is not None and self._suits_single(points) else exact
                self._write(tiling, landmarks, points, features[span])
            if not np.isfinite(features[span]).all():
                raise ValueError(OVERFLOW)

        parallel_map(fill, spans(len(features), _BLOCK_ROWS))
        return features

    def missed_trace(self, X: Rows) -> float:
        """Return the share of Σk(x, x) that Σ‖φ(x)‖² lacks, over the rows `X`."""
        features = self(X)
        diagonal = self.kernel._on_tile(DiagonalTile(self._placed(X)))
        missed = np.abs(diagonal - np.einsum("ij,ij->i", features, features)).sum()
        return float(missed / (diagonal.sum() or 1.0))

    def _placed(self, X: Rows) -> Points:
        if self._points.rows is not None and sparse.issparse(X) != sparse.issparse(self.landmarks):
            X = X.toarray() if sparse.issparse(X) else sparse.csr_array(X)
        return self.kernel._place(X.astype(self.landmarks.dtype, copy=False), self.frame)

    def _write(self, tiling: Tiling, landmarks: Batch, points: Points, features: Floats) -> None:
        source, projection = tiling.source(points), self.projection
        if landmarks.source.dtype == np.float32:
            source, projection = source.in_single_precision(), self._single_projection
        values = np.empty((len(projection), len(points)), projection.dtype)
        if self.offset:
            values[0] = h = along_offset(self.kernel, self.frame, points, self.offset)
        tiling.write(landmarks, Batch(source), values, np.arange(bool(self.offset), len(values)))
        for panel in spans(len(projection), _PANEL_WIDTH):
            check_cancelled()
            used = slice(panel.stop)
            np.matmul(values[used].T, projection[panel, used].T, out=features[:, panel])
        if self.offset:
            features[:, 0] = self.offset + h

    @cached_property
    def _rest(self) -> Kernel:
        return reduced(self.kernel) if self.offset else self.kernel

    @cached_property
    def _points(self) -> Points:
        return self.kernel._place(self.landmarks, self.frame)

    @cached_property
    def _single_projection(self) -> Floats:
        # Entries far below rounding become 0, since arithmetic on subnormal numbers is very slow.
        negligible = EPSILON32**2 * self.projection.diagonal().min()
        return np.where(np.abs(self.projection) > negligible, self.projection, 0).astype(np.float32)

    def _single_scales(self, points: Points) -> Scales | None:
        if points.rows is not None or len(points) == 0:
            return None
        diagonal = self._rest._on_tile(DiagonalTile(points))
        error = single_precision_error(self._rest, points, diagonal)
        return None if error is None else Scales.of(diagonal, error)

    @cached_property
    def _single_reach(self) -> Floats | None:
        """The length to which L⁻¹ stretches independent errors of the landmarks' noise and size."""
        if (scales := self._single_scales(self._points)) is None:
            return None
        stretch = np.square(self.projection[:, bool(self.offset) :]).sum(axis=0)
        return np.sqrt(np.square([scales.noise, scales.sizes]) @ stretch)

    def _suits_single(self, points: Points) -> bool:
        """Tell whether float32 will do. Nearly dependent landmarks magnify its rounding."""
        if self._single_reach is None or (scales := self._single_scales(points)) is None:
            return False
        error = self._single_reach @ [1, (scales.noise / scales.sizes).max()] / 2
        return bool(error < _SINGLE_ERROR)


def _rounding(kernel: Kernel, points: Points, diagonal: Floats) -> Floats:
    """Return the residual below which a row is spent. Refuse a user's kernel that is not valid."""
    scales = Scales.of(diagonal, EPSILON * kernel._amplification(points, exact=True))
    rounding = _PIVOT_MARGIN * scales.noise * scales.sizes + _LEAST_PIVOT
    if kernel._is_trusted:
        return rounding
    report = check_mercer(kernel, points.rows[:: -(-len(points) // _JUDGED_ROWS)])
    if not report.valid:
        fault = "positive semidefinite" if report.symmetric else "symmetric"
        raise ValueError(f"The kernel is not {fault} on these rows, so no features can give it.")
    # Its arithmetic may be rougher than ours, and an eigenvalue below zero shows by how much.
    return np.maximum(rounding, -report.smallest_eigenvalue)
