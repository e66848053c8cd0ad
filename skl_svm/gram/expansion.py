"""Fitted machines as one function of new rows, measured from the origin m of their fit.

With k(x, z) = K(x, z) + u(x) + u(z) as in the fit's Gram, each machine's score is
f(x) = ΣβⱼK(xⱼ, x) + (Σβ)(u(x) − u(m)) + b.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from skl_svm._runtime.arrays import Floats, Indices, Rows, spans
from skl_svm._runtime.threads import parallel_map
from skl_svm.gram.base import SMALL_ROWS, Scales
from skl_svm.gram.origin import Origin
from skl_svm.kernels.base import OVERFLOW, Kernel
from skl_svm.kernels.points import Points
from skl_svm.kernels.reduction import is_linear, linear_map, linear_slope, reduced
from skl_svm.kernels.tile import DiagonalTile, Tile
from skl_svm.tiling import (
    TILE_ENTRIES,
    TILE_SIDE,
    Batch,
    Tiling,
    single_precision_error,
    tiling_for,
)

# Numba is loaded for jobs of this many kernel entries, and sooner for a model whose fit needed it.
_COMPILED_ENTRIES, _COMPILED_ENTRIES_IF_LARGE = 2**23, 2**18
# The scores of one block of rows, for all machines, stay under this many numbers.
_BLOCK_SCORES = 2**21
# A block's rows and scores hold about this many values, unless the rows would be too few.
_BLOCK_VALUES = 2**18
# Long blocks save Python calls, but a short job must still spread over the threads.
_FEWEST_BLOCKS = 4
# Up to this Σ|wⱼmⱼ|, w·x − w·m keeps 13 digits of a score, and spares the pass that takes x − m.
_HARMLESS_OFFSET = 1e3
# A Σβ within this share of Σ|β| is the rounding of 0.
_BALANCED = 1e-9

Decoder = Callable[[Floats, Floats | float], Any]
"""Takes scores, with a row per machine, and their error. Returns an entry per column."""


class Expansion(ABC):
    """The scores of all machines. Coefficients have a row per machine, and may be sparse."""

    intercepts: Floats
    _block_rows = 8192
    _fewest_block_rows = TILE_SIDE

    @abstractmethod
    def _scores(self, X: Rows, *, rough: bool, n_rows: int) -> tuple[Floats, Floats | float]:
        """Return the scores and their error for `X`, one block of a job of `n_rows`."""

    @abstractmethod
    def only(self, machine: int) -> "Expansion":
        """Return the expansion of one machine."""

    @abstractmethod
    def intercept_shifts(self) -> Floats:
        """Return each b, less the intercept that the whole kernel k would have."""

    def decode(self, X: Rows, decoder: Decoder, *, rough: bool = False) -> Any:
        """Decode the scores of `X` block by block. Unless `rough`, their error is given as 0."""

        def decode_block(span: slice) -> Any:
            with np.errstate(over="ignore", invalid="ignore"):
                scores, error = self._scores(X[span], rough=rough, n_rows=X.shape[0])
            if not np.isfinite(scores).all():
                raise ValueError(OVERFLOW)
            return decoder(scores, error)

        shared_evenly = max(self._fewest_block_rows, -(-X.shape[0] // _FEWEST_BLOCKS))
        longest = min(self._block_rows, shared_evenly, _BLOCK_SCORES // len(self.intercepts))
        return np.concatenate(parallel_map(decode_block, spans(X.shape[0], longest)))


class LinearExpansion(Expansion):
    """Scores W(x − m) + b, on all the columns of x or some. A precomputed kernel's are such too."""

    def __init__(
        self, weights: Any, intercepts: Floats, origin: Origin, columns: Indices | None = None
    ) -> None:
        self._weights, self.intercepts = weights, intercepts
        self._origin, self._columns = origin, columns
        self._terms_at_origin = _dense(weights[:, origin.columns]) * origin.values
        self._is_far = np.abs(self._terms_at_origin).sum(axis=1).max() > _HARMLESS_OFFSET
        self._offsets = intercepts if self._is_far else intercepts - self.intercept_shifts()
        if columns is not None:
            self._block_rows = TILE_SIDE

    def intercept_shifts(self) -> Floats:
        return self._terms_at_origin.sum(axis=1)

    def _scores(self, X: Rows, *, rough: bool, n_rows: int) -> tuple[Floats, float]:
        X = X if self._columns is None else X[:, self._columns]
        X = self._origin.taken_from(X) if self._is_far else X
        weights = self._weights
        if sparse.issparse(X) and not (sparse.issparse(weights) or weights.flags.f_contiguous):
            used = np.unique(X.indices)  # SciPy would copy all of the weights.
            X, weights = X[:, used], weights[:, used]
        return _dense(X @ weights.T).T + self._offsets[:, np.newaxis], 0.0

    def only(self, machine: int) -> Expansion:
        one = slice(machine, machine + 1)
        return LinearExpansion(
            self._weights[one], self.intercepts[one], self._origin, self._columns
        )


@dataclass(frozen=True)
class _Run:
    """Some support vectors, the machines that use them, and a column of β for each machine."""

    span: slice
    machines: Indices
    coefficients: Floats


class KernelExpansion(Expansion):
    """Scores through kernel tiles. Each support vector is evaluated once, for all its machines."""

    def __init__(
        self,
        kernel: Kernel,
        origin: Origin,
        vectors: Rows,
        coefficients: Any,
        intercepts: Floats,
        counts: Indices,
        sums: Floats,
    ) -> None:
        """`counts` cuts the vectors into runs that share machines. `sums` are the machines' Σβ."""
        self._origin, self._sums, self._slope = origin, sums, linear_slope(kernel)
        self._whole_kernel, self._kernel = kernel, reduced(kernel)
        self._vectors, self._coefficients, self.intercepts = vectors, coefficients, intercepts
        self._counts = counts
        self._single_machines: dict[int, Expansion] = {}
        self._frame = self._kernel._frame(vectors)
        if self._frame is not None:
            self._frame = origin.in_frame(self._frame, vectors.shape[1])
        self._points = self._kernel._place(vectors, self._frame)
        row_values = self._points.dense.shape[1] + 2 * len(intercepts) + 32
        self._block_rows = max(2 * TILE_SIDE, _BLOCK_VALUES // row_values)
        self._tilings: dict[tuple[bool, bool], tuple[Tiling, Batch]] = {}

    def _dropped_terms(self, points: Points) -> Floats:
        if not self._slope or self._frame is None:
            return np.zeros(len(points))
        return self._slope * (points.dense @ self._frame.origin)

    def intercept_shifts(self) -> Floats:
        dropped = self._dropped_terms(self._points)
        shifts = self._coefficients @ dropped
        if not self._sums.any():
            return shifts
        whole = self._whole_kernel(self._vectors[:1])[0]
        centred = self._kernel._on_tile(DiagonalTile(self._points[:1]))
        return shifts + self._sums * (whole - centred - 2 * dropped[0])  # That is 2u(m).

    def only(self, machine: int) -> Expansion:
        if machine not in self._single_machines:
            beta = _dense(self._coefficients[[machine]])
            used = np.flatnonzero(beta)
            self._single_machines[machine] = KernelExpansion(
                self._whole_kernel,
                self._origin,
                self._vectors[used],
                beta[:, used],
                self.intercepts[[machine]],
                np.array([len(used)]),
                self._sums[[machine]],
            )
        return self._single_machines[machine]

    def _scores(self, X: Rows, *, rough: bool, n_rows: int) -> tuple[Floats, Floats | float]:
        if sparse.issparse(X) != sparse.issparse(self._vectors) and self._points.rows is not None:
            X = X.toarray() if sparse.issparse(X) else sparse.csr_array(X)
        points = self._kernel._place(X, self._frame)
        is_large = len(self._points) > SMALL_ROWS
        least = _COMPILED_ENTRIES_IF_LARGE if is_large else _COMPILED_ENTRIES
        compiled = n_rows * len(self._points) > least
        error = self._single_error(points) if rough and compiled else None
        scores = np.repeat(self.intercepts[:, np.newaxis], len(points), axis=1)
        if self._slope and self._sums.any():
            scores += np.outer(self._sums, self._dropped_terms(points))
        if not compiled and 0 < len(points) * len(self._points) <= TILE_ENTRIES:
            values = self._kernel._on_tile(Tile(points, self._points))
            return scores + self._coefficients @ values.T, 0.0

        tiling, vectors = self._tiled(compiled, is_single=error is not None)
        source = tiling.source(points)
        rows = Batch(source if error is None else source.in_single_precision())
        for run in self._runs:
            scores[run.machines] += tiling.product(vectors.part(run.span), run.coefficients, rows).T
        return scores, 0.0 if error is None else error

    def _tiled(self, compiled: bool, *, is_single: bool) -> tuple[Tiling, Batch]:
        """Return the tiling and the support vectors for it, which are prepared once."""
        if (compiled, is_single) not in self._tilings:
            if is_single:
                tiling, vectors = self._tiled(compiled, is_single=False)
                source = vectors.source.in_single_precision()
            else:
                tiling = tiling_for(self._kernel, self._points, compiled=compiled)
                source = tiling.source(self._points)
            self._tilings[compiled, is_single] = tiling, Batch(source)
        return self._tilings[compiled, is_single]

    @cached_property
    def _runs(self) -> list[_Run]:
        runs = []
        for first, last in pairwise([0, *np.cumsum(self._counts).tolist()]):
            columns = self._coefficients[:, first:last]
            machines = np.flatnonzero(abs(columns).sum(axis=1))
            beta = _dense(columns[machines])
            runs.append(_Run(slice(first, last), machines, beta.T.copy()))
        return runs

    def _single_scales(self, points: Points) -> Scales | None:
        if points.rows is not None:
            return None
        diagonal = self._kernel._on_tile(DiagonalTile(points))
        error = single_precision_error(self._kernel, points, diagonal)
        return None if error is None else Scales.of(diagonal, error)

    @cached_property
    def _single_reach(self) -> Floats | None:
        """Each machine's sums of |β| · noise and |β| · size, in float32."""
        scales, magnitudes = self._single_scales(self._points), abs(self._coefficients)
        if scales is None or not 1e-20 < magnitudes.max() < 1e20:
            return None
        return magnitudes @ np.column_stack([scales.noise, scales.sizes])

    def _single_error(self, points: Points) -> Floats | None:
        """Bound the error of float32 scores, or return None if they are not to be used."""
        scales = None if self._single_reach is None else self._single_scales(points)
        if scales is None:
            return None
        return self._single_reach @ np.stack([scales.sizes, scales.noise])


def coefficient_sums(coefficients: Any) -> Floats:
    """Return each machine's Σβ, as exactly 0 where it is meant to be. An offset multiplies it."""
    sums = coefficients.sum(axis=1)
    return np.where(np.abs(sums) > _BALANCED * abs(coefficients).sum(axis=1), sums, 0.0)


def centred_diagonal(kernel: Kernel, origin: Origin, X: Rows) -> Floats:
    """Return K(x, x) for each row, as the Gram of a fit about this origin has it."""
    if is_linear(kernel):
        root, X = linear_map(kernel, X.shape[1]), origin.taken_from(X)
        return row_norms(X @ root if np.ndim(root) else X * root, squared=True)
    kernel = reduced(kernel)
    frame = kernel._frame(X)
    points = kernel._place(X, None if frame is None else origin.in_frame(frame, X.shape[1]))
    return kernel._on_tile(DiagonalTile(points))


def _dense(matrix: Any) -> Floats:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
