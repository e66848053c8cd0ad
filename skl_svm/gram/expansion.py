"""Fitted machines as one function of new rows, measured from the origin m of their fit.

With k(x, z) = K(x, z) + u(x) + u(z) as in the fit's Gram, each machine's score is
f(x) = ΣβⱼK(xⱼ, x) + (Σβ)(u(x) − u(m)) + b.
"""

import copy
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.utils.extmath import row_norms

from skl_svm._runtime.arrays import Floats, Indices, Rows, dense, spans
from skl_svm._runtime.threads import parallel_map
from skl_svm.gram.basis import Basis
from skl_svm.gram.framed import FramedKernel
from skl_svm.gram.monomials import power_series
from skl_svm.gram.origin import Origin
from skl_svm.kernels.base import OVERFLOW, Kernel
from skl_svm.kernels.points import Points
from skl_svm.kernels.reduction import is_linear, linear_map
from skl_svm.kernels.tile import Tile
from skl_svm.tiling import TILE_ENTRIES, TILE_SIDE

# Compiled tiles pay from this many kernel entries in a job.
_COMPILED_ENTRIES = 2**18
# If no fit has loaded them, NumPy first does this many in all: about the time that loading takes.
_ENTRIES_BEFORE_LOADING = 2**25
# The scores of one block of rows, for all machines, stay under this many numbers.
BLOCK_SCORES = 2**21
# A block's rows and scores hold about this many values, unless the rows would be too few.
# Tiles take a call for each class, and so longer blocks.
_BLOCK_VALUES, _TILED_BLOCK_VALUES = 2**18, 2**20
# With fewer support vectors in a class than this, one sparse product beats a call for each class.
_SHORT_RUN = 16
# Up to this Σ|wⱼmⱼ|, w·x − w·m keeps 13 digits of a score, and spares the pass that takes x − m.
HARMLESS_OFFSET = 1e3
# A Σβ within this share of Σ|β| is the rounding of 0.
_BALANCED = 1e-9

Decoder = Callable[[Floats, Floats | float], Any]
"""Takes scores, with a row per machine, and their error. Returns an entry per column."""


class Expansion(ABC):
    """The scores of all machines. Coefficients have a row per machine, and may be sparse."""

    intercepts: Floats
    _block_rows = 8192

    @abstractmethod
    def _scores(self, X: Rows, *, float32: bool, n_rows: int) -> tuple[Floats, Floats | float]:
        """Return the scores and their error for `X`, one block of a job of `n_rows`."""

    @abstractmethod
    def only(self, machine: int) -> "Expansion":
        """Return the expansion of one machine."""

    @abstractmethod
    def intercept_shifts(self) -> Floats:
        """Return each b, less the intercept that the whole kernel k would have."""

    def decode(self, X: Rows, decoder: Decoder, *, float32: bool = False) -> Any:
        """Decode the scores of `X` block by block. Unless `float32`, their error is given as 0."""

        def decode_block(span: slice) -> Any:
            with np.errstate(over="ignore", invalid="ignore"):
                rows = X if span == slice(0, X.shape[0]) else X[span]  # Slicing copies sparse rows.
                scores, error = self._scores(rows, float32=float32, n_rows=X.shape[0])
            if not np.isfinite(scores).all():
                raise ValueError(OVERFLOW)
            return decoder(scores, error)

        longest = min(self._block_rows, BLOCK_SCORES // len(self.intercepts))
        return np.concatenate(parallel_map(decode_block, spans(X.shape[0], longest)))


class PolynomialExpansion(Expansion):
    """Scores Wψ(x) + b, where ψ holds the coordinates of a `Basis` other than 1."""

    def __init__(
        self, kernel: Kernel, origin: Origin, n_columns: int, weights: Floats, intercepts: Floats
    ) -> None:
        series = power_series(kernel)
        assert series is not None
        self._basis, self._n_columns = Basis(origin, n_columns, len(series) - 1), n_columns
        self._weights, self.intercepts = weights, intercepts
        self._block_rows = max(1, _BLOCK_VALUES // len(self._basis))

    def intercept_shifts(self) -> Floats:
        return -self._sums_of_terms(np.zeros((1, self._n_columns)))[:, 0]

    def _sums_of_terms(self, X: Rows) -> Floats:
        return self._weights @ self._basis(X)[:, 1:].T

    def _scores(self, X: Rows, *, float32: bool, n_rows: int) -> tuple[Floats, float]:
        return self._sums_of_terms(X) + self.intercepts[:, np.newaxis], 0.0

    def only(self, machine: int) -> Expansion:
        single = copy.copy(self)
        single._weights, single.intercepts = self._weights[[machine]], self.intercepts[[machine]]
        return single


@dataclass(frozen=True)
class _VectorRun:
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
        self._kernel, self._origin, self._vectors = kernel, origin, vectors
        self._coefficients, self.intercepts = coefficients, intercepts
        self._counts, self._sums, self._is_balanced = counts, sums, not sums.any()
        self._single_machines: dict[int, Expansion] = {}
        self._framed, self._n_entries = FramedKernel(kernel, vectors, origin), 0
        row_values = self._framed.points.dense.shape[1] + 2 * len(intercepts) + 32
        self._block_rows = max(2 * TILE_SIDE, _TILED_BLOCK_VALUES // row_values)

    def intercept_shifts(self) -> Floats:
        shifts = self._framed.summed_dropped_terms(self._coefficients)
        if self._is_balanced:
            return shifts
        return shifts + 2 * self._sums * self._framed.dropped_at_origin()

    def decode(self, X: Rows, decoder: Decoder, *, float32: bool = False) -> Any:
        self._n_entries += X.shape[0] * len(self._framed.points)
        return super().decode(X, decoder, float32=float32)

    def only(self, machine: int) -> Expansion:
        if machine not in self._single_machines:
            beta = dense(self._coefficients[[machine]])
            used = np.flatnonzero(beta)
            self._single_machines[machine] = KernelExpansion(
                self._kernel,
                self._origin,
                self._vectors[used],
                beta[:, used],
                self.intercepts[[machine]],
                np.array([len(used)]),
                self._sums[[machine]],
            )
        return self._single_machines[machine]

    def _scores(self, X: Rows, *, float32: bool, n_rows: int) -> tuple[Floats, Floats | float]:
        framed = self._framed
        points, compiled = framed.place(X), self._repays_compiler(n_rows)
        error = self._float32_error(points) if float32 and compiled else None
        scores = np.repeat(self.intercepts[:, np.newaxis], len(points), axis=1)
        if not self._is_balanced:
            scores += np.outer(self._sums, framed.dropped_terms(points))
        if len(framed.points) == 0:
            return scores, 0.0
        is_tiny = not compiled and len(points) * len(framed.points) <= TILE_ENTRIES
        if is_tiny or len(framed.points) < _SHORT_RUN * len(self._counts):
            values = framed.kernel._on_tile(Tile(framed.points, points))
            return scores + self._coefficients @ values, 0.0

        tiling, vectors, rows = framed.facing(points, compiled=compiled, float32=error is not None)
        for run in self._runs:
            scores[run.machines] += tiling.product(vectors.part(run.span), run.coefficients, rows).T
        return scores, 0.0 if error is None else error

    def _repays_compiler(self, n_rows: int) -> bool:
        if n_rows * len(self._framed.points) <= _COMPILED_ENTRIES:
            return False
        return "skl_svm.tiling.loops" in sys.modules or self._n_entries > _ENTRIES_BEFORE_LOADING

    @cached_property
    def _runs(self) -> list[_VectorRun]:
        runs = []
        for first, last in pairwise([0, *np.cumsum(self._counts).tolist()]):
            columns = self._coefficients[:, first:last]
            machines = np.flatnonzero(abs(columns).sum(axis=1))
            beta = dense(columns[machines])
            runs.append(_VectorRun(slice(first, last), machines, beta.T.copy()))
        return runs

    @cached_property
    def _float32_reach(self) -> Floats | None:
        """Each machine's sums of |β| · noise and |β| · size, in float32."""
        scales = self._framed.float32_scales(self._framed.points)
        magnitudes = abs(self._coefficients)
        if scales is None or not 1e-20 < magnitudes.max() < 1e20:
            return None
        return magnitudes @ np.column_stack([scales.noise, scales.sizes])

    def _float32_error(self, points: Points) -> Floats | None:
        """Bound the error of float32 scores, or return None if they are not to be used."""
        scales = None if self._float32_reach is None else self._framed.float32_scales(points)
        if scales is None:
            return None
        return self._float32_reach @ np.stack([scales.sizes, scales.noise])


def coefficient_sums(coefficients: Any) -> Floats:
    """Return each machine's Σβ, as exactly 0 where it is meant to be. An offset multiplies it."""
    sums = coefficients.sum(axis=1)
    return np.where(np.abs(sums) > _BALANCED * abs(coefficients).sum(axis=1), sums, 0.0)


def centred_diagonal(kernel: Kernel, origin: Origin, X: Rows, *, explicit: bool = False) -> Floats:
    """Return K(x, x) as a fit's Gram has it: about this origin, and maybe by explicit features."""
    if is_linear(kernel):
        root, X = linear_map(kernel, X.shape[1]), origin.taken_from(X)
        return row_norms(X @ root if np.ndim(root) else X * root, squared=True)
    if explicit and (series := power_series(kernel)) is not None:
        psi = Basis(origin, X.shape[1], len(series) - 1)
        T, blocks = (
            psi.on_coordinates(psi.taylor(series))[:, 1:],
            spans(X.shape[0], _BLOCK_VALUES // len(psi)),
        )
        return np.concatenate([row_norms(psi(X[at])[:, 1:] @ T.T, squared=True) for at in blocks])
    framed = FramedKernel(kernel, X, origin)
    return framed.diagonal(framed.points)
