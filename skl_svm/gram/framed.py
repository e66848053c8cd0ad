"""A kernel bound to a frame and to some rows in it. Grams, expansions and feature maps use one."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import EPSILON, Floats, Rows
from skl_svm.gram.base import Scales
from skl_svm.gram.origin import Origin
from skl_svm.kernels.base import Kernel
from skl_svm.kernels.points import Points
from skl_svm.kernels.reduction import linear_slope, reduced
from skl_svm.kernels.tile import DiagonalTile
from skl_svm.tiling import Batch, Tiling, single_precision_error, tiling_for


class FramedKernel:
    """K(x, z) = k(x, z) − u(x) − u(z), between any rows and its own.

    Its own are a fit's training rows, a model's support vectors or a map's landmarks.
    """

    def __init__(
        self,
        kernel: Kernel,
        rows: Rows,
        origin: Origin | None = None,
        *,
        whole: bool = False,
        around: Rows = None,
    ) -> None:
        """The frame is made `around` some rows, by default its own, and has its origin among them
        unless one is given. If `whole`, no terms are dropped, and K is k.
        """
        self.kernel = kernel if whole else reduced(kernel)
        self._whole_kernel, self._rows = kernel, rows
        self._slope = 0.0 if whole else linear_slope(kernel)
        self._frame = self.kernel._frame(rows if around is None else around)
        if origin is not None and self._frame is not None:
            self._frame = origin.in_frame(self._frame)
        with np.errstate(over="ignore", invalid="ignore"):
            self.points = self.kernel._place(rows, self._frame)
        self._tilings: dict[tuple[bool, bool], tuple[Tiling, Batch]] = {}

    @property
    def origin(self) -> Origin:
        return Origin.of(self._frame)

    def whole(self) -> "FramedKernel":
        """Return the kernel with no terms dropped, on the same rows."""
        if self.kernel is self._whole_kernel:
            return self
        return FramedKernel(self._whole_kernel, self._rows, whole=True)

    def place(self, X: Rows) -> Points:
        """Return other rows as points that can meet its own."""
        if self.points.rows is not None and sparse.issparse(X) != sparse.issparse(self._rows):
            X = X.toarray() if sparse.issparse(X) else sparse.csr_array(X)
        with np.errstate(over="ignore", invalid="ignore"):
            return self.kernel._place(X, self._frame)

    def diagonal(self, points: Points) -> Floats:
        """Return K(x, x), which may have overflowed."""
        with np.errstate(over="ignore", invalid="ignore"):
            return self.kernel._on_tile(DiagonalTile(points))

    def dropped_terms(self, points: Points) -> Floats:
        """Return u(x) − u(m), for the origin m."""
        if not self._slope or self._frame is None:
            return np.zeros(len(points))
        return self._slope * self._frame.along_origin(points)

    @cached_property
    def own_dropped_terms(self) -> Floats:
        return self.dropped_terms(self.points)

    def summed_dropped_terms(self, coefficients: Any) -> Floats:
        """Return Σβⱼ(u(xⱼ) − u(m)) over its own rows, for each row β of the coefficients.

        The rows are summed first, as format 1 had it, so that its models keep their scores.
        """
        if not self._slope:
            return np.zeros(coefficients.shape[0])
        sums = coefficients @ self.points.dense
        return self.dropped_terms(Points(sums, None, np.zeros(len(sums))))

    def dropped_at_origin(self) -> float:
        """Return u(m), by way of the row whose own kernel value rounds the least."""
        if self.kernel is self._whole_kernel:
            return 0.0
        diagonal = self.diagonal(self.points)
        row = int(np.abs(diagonal).argmin())
        dropped = self._whole_kernel(self._rows[row : row + 1])[0, 0] - diagonal[row]
        return float(dropped / 2 - self.own_dropped_terms[row])

    def scales(self, points: Points, diagonal: Floats) -> Scales:
        """Return the size and the rounding of entries in float64."""
        return Scales.of(diagonal, EPSILON * self.kernel._amplification(points, exact=True))

    def float32_scales(self, points: Points, diagonal: Floats | None = None) -> Scales | None:
        """Return the same in float32, or None if float32 is not to be used."""
        if points.rows is not None or len(points) == 0:
            return None
        diagonal = self.diagonal(points) if diagonal is None else diagonal
        error = single_precision_error(self.kernel, points, diagonal)
        return None if error is None else Scales.of(diagonal, error)

    def tiled(self, *, compiled: bool, float32: bool = False) -> tuple[Tiling, Batch]:
        """Return a tiling, and its own rows made ready for it. Each kind is prepared once."""
        if (compiled, float32) not in self._tilings:
            if float32:
                tiling, own = self.tiled(compiled=compiled)
                source = own.source.in_single_precision()
            else:
                tiling = tiling_for(self.kernel, self.points, compiled=compiled)
                source = tiling.source(self.points)
            self._tilings[compiled, float32] = tiling, Batch(source)
        return self._tilings[compiled, float32]

    def facing(
        self, points: Points, *, compiled: bool, float32: bool
    ) -> tuple[Tiling, Batch, Batch]:
        """Return a tiling, with its own rows and other points made ready for it."""
        tiling, own = self.tiled(compiled=compiled, float32=float32)
        source = tiling.source(points)
        return tiling, own, Batch(source.in_single_precision() if float32 else source)
