"""The one form of every fitted machine: f(x) = Wψ(x) + B r(Z, x) + b.

ψ are the coordinates of the kernel's explicit features, r is its rest, and Z are any vectors.
Either part may be missing. Far from 0, the b of f(x) = Σβⱼk(zⱼ, x) + b is a huge number that
cancels the rest of the score. So scores use the intercepts about the fit's origin, and the plain
ones are kept only to be shown.
"""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self, TypeAlias, cast

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import BLOCK_VALUES, Floats, Indices, Rows, dense, spans
from skl_svm._runtime.jit import repays_compiler
from skl_svm._runtime.memory import check_memory
from skl_svm._runtime.threads import parallel_map, team
from skl_svm.gram import Gram
from skl_svm.kernels import Kernel
from skl_svm.kernels.formula import Formula
from skl_svm.kernels.rows import OVERFLOW, on_columns, same_entries, used_columns
from skl_svm.prepare import Choices, Space, cells_read, may_use_threads
from skl_svm.prepare.frame import Frame
from skl_svm.problems.primal import HARMLESS_OFFSET
from skl_svm.tiling import TILE_ENTRIES, TILE_SIDE, Features, Scales, Tiling, tiling_for
from skl_svm.tiling.plain import tile
from skl_svm.tiling.rounding import float32_scales

# Compiled tiles pay from this many kernel entries in a job. NumPy takes a second for the latter.
_COMPILED_ENTRIES, _ENTRIES_A_SECOND = 2**18, 2**25
# With fewer vectors in a run than this, one sparse product beats a call for each run.
_SHORT_RUN = 16
# One-vs-one on text has a weight for each word and pair of classes. Past this many for each value
# of the vectors and their coefficients, scores go by those.
_MOST_WEIGHTS = 32
# A Σβ within this share of Σ|β| is the rounding of 0.
_BALANCED = 1e-9

Decoder: TypeAlias = Callable[[Floats, Floats | float], Any]
"""Takes scores, with a row per machine, and their error. Returns an entry per column."""


@dataclass(frozen=True, eq=False)
class Expansion:
    """The scores of machines that share a kernel and vectors."""

    kernel: Kernel | str
    choices: Choices
    vectors: Rows
    coefficients: Any
    """B, with a row per machine. It is sparse where most of it is 0."""
    intercepts: Floats
    plain_intercepts: Floats
    """Those of the scores ``coefficients @ kernel(vectors, X)``."""
    support: Indices
    """The vectors' positions among the training rows, by which a precomputed kernel is read.
    They are −1 in a compressed model of any other kernel."""
    counts: Indices
    """They cut the vectors into runs that share machines: the classes."""
    weights: Floats | None = None
    """W, in column order. Where it outweighs the vectors it is left out, and is then Bψ(Z)."""
    columns: Indices | None = None
    """The coordinates that W is on, or None for all. The other weights are 0."""
    unit: float = 1.0
    """The unit of `tol`, in that of the scores."""
    scoring_gram: Gram | None = None
    """If there is one, vectors and new rows are positions in it, and W is on its features."""

    @cached_property
    def space(self) -> Space:
        assert isinstance(self.kernel, Kernel)
        return Space(self.kernel, self.vectors, self.choices)

    @property
    def is_linear(self) -> bool:
        return isinstance(self.kernel, Kernel) and self.space.linear_frame is not None

    @cached_property
    def is_trusted(self) -> bool:
        return may_use_threads(self.kernel)

    @cached_property
    def needs_vectors(self) -> bool:
        return not isinstance(self.kernel, Kernel) or self.kernel._needs_vectors

    def team(self, X: Rows) -> AbstractContextManager[None]:
        """One row has no use for threads, and is scored sooner than a team forms."""
        return nullcontext() if X.shape[0] == 1 else team(parallel=self.is_trusted)

    def decode(self, X: Rows, decoder: Decoder, *, float32: bool = False) -> Any:
        """Decode the scores of `X` block by block. Unless `float32`, their error is given as 0."""
        n_rows, n_machines = X.shape[0], len(self.intercepts)
        scores_of: Callable[[Rows], tuple[Floats, Any]]
        if self.scoring_gram is not None:
            scores_of, row_values = partial(self._by_position, float32=float32), 0.0
        elif isinstance(self.kernel, Kernel):
            tiling = self._tiling_for(n_rows)
            scores_of = partial(self._by_kernel, tiling=tiling, float32=float32)
            row_values = X.size / n_rows + self._row_values
        else:
            scores_of, row_values = self._precomputed, len(self.support)

        def decode_block(span: slice) -> Any:
            with np.errstate(over="ignore", invalid="ignore"):
                scores, error = scores_of(X if span == slice(0, n_rows) else X[span])
                scores = scores + self.intercepts[:, np.newaxis]
            if not np.isfinite(scores).all():
                raise ValueError(OVERFLOW)
            return decoder(scores, error)

        longest = max(2 * TILE_SIDE, int(BLOCK_VALUES / (row_values + 2 * n_machines + 32)))
        blocks = spans(n_rows, min(longest, 2 * BLOCK_VALUES // n_machines))
        with self.team(X):
            return np.concatenate(parallel_map(decode_block, blocks))

    def only(self, machine: int) -> "Expansion":
        """Return the expansion of one machine, on its own vectors."""
        if machine not in self._single_machines:
            one, beta = slice(machine, machine + 1), dense(self.coefficients[[machine]])
            used = np.flatnonzero(beta)
            self._single_machines[machine] = replace(
                self,
                vectors=self.vectors[used] if self.vectors.shape[0] else self.vectors,
                coefficients=beta[:, used],
                intercepts=self.intercepts[one],
                plain_intercepts=self.plain_intercepts[one],
                support=self.support[used],
                counts=np.array([len(used)]),
                weights=None if self.weights is None else self.weights[one].copy(),
            )
        return self._single_machines[machine]

    @cached_property
    def _single_machines(self) -> dict[int, "Expansion"]:
        return {}

    # The three ways in which rows meet the vectors. Each returns f − b, and its error.

    def _precomputed(self, X: Rows) -> tuple[Floats, float]:
        return dense(X[:, self.support] @ self.coefficients.T).T, 0.0

    def _by_position(self, X: Indices, float32: bool) -> tuple[Floats, Floats | float]:
        gram: Any = self.scoring_gram
        scores = 0.0 if self.weights is None else gram.features[X].times(self.weights.T).T
        if self.weights is not None and not gram.has_rest:
            return cast(Floats, scores), 0.0
        gram = gram.rest if self.weights is not None else gram.in_float32() if float32 else gram
        beta = self.coefficients[0] if len(self.intercepts) == 1 else self.coefficients.T
        scores = scores + np.atleast_2d(gram.product(self.vectors, beta, X).T)
        if gram.dtype == np.float64:
            return scores, 0.0
        return scores, self._error(gram.scales[self.vectors], gram.scales[X])

    def _by_kernel(self, X: Rows, tiling: Tiling | None, float32: bool) -> tuple[Floats, Any]:
        scores = (
            self._explicit(X)
            if self.space.weights
            else np.zeros((len(self.intercepts), X.shape[0]))
        )
        if tiling is None:
            return scores, 0.0
        points, own = self.space.frames.place(tiling.formula, X), tiling.points
        is_tiny = tiling is tiling.in_numpy and len(points) * len(own) <= TILE_ENTRIES
        if is_tiny or len(own) < _SHORT_RUN * len(self.counts):
            return scores + self.coefficients @ tile(tiling.formula, own, points), 0.0
        float32 = float32 and tiling is not tiling.in_numpy and self._float32_scales is not None
        scales = float32_scales(tiling.formula, points) if float32 else None
        float32 = scales is not None
        vectors, rows = tiling.own(float32=float32), tiling.batch(points, float32=float32)
        for span, machines, beta in self._runs:
            scores[machines] += tiling.product(vectors.part(span), beta, rows).T
        return scores, 0.0 if scales is None else self._error(self._float32_scales, scales)

    def _error(self, vectors: Any, rows: Scales) -> Floats:
        reach = abs(self.coefficients) @ np.column_stack([vectors.noise, vectors.sizes])
        return reach @ np.stack([rows.sizes, rows.noise])

    # The rest

    def _tiling_for(self, n_rows: int) -> Tiling | None:
        if self.space.split.rest is None or self.vectors.shape[0] == 0:
            return None
        n_entries = n_rows * self.vectors.shape[0]
        is_large = n_entries > _COMPILED_ENTRIES and repays_compiler(n_entries / _ENTRIES_A_SECOND)
        return self._compiled if is_large else self._in_numpy

    @cached_property
    def _in_numpy(self) -> Tiling:
        rest = cast(Formula, self.space.split.rest)
        return Tiling(rest, self.space.frames.place(rest, self.vectors))

    @cached_property
    def _compiled(self) -> Tiling:
        return tiling_for(self._in_numpy.formula, self._in_numpy.points, compiled=True)

    @cached_property
    def _float32_scales(self) -> Scales | None:
        is_in_range = 1e-20 < abs(self.coefficients).max() < 1e20
        return (
            float32_scales(self._in_numpy.formula, self._in_numpy.points) if is_in_range else None
        )

    @cached_property
    def _runs(self) -> list[tuple[slice, Indices, Floats]]:
        """Some vectors, the machines that use them, and a column of β for each machine."""
        runs = []
        for first, last in pairwise([0, *np.cumsum(self.counts).tolist()]):
            columns = self.coefficients[:, first:last]
            machines = np.flatnonzero(abs(columns).sum(axis=1))
            runs.append((slice(first, last), machines, dense(columns[machines]).T.copy()))
        return runs

    # The explicit features

    @cached_property
    def _row_values(self) -> int:
        """What a row's explicit features take beside the row."""
        if self.is_linear or not self.space.weights:
            return self.vectors.shape[0] if self.is_linear and self._factors[2] is not None else 0
        return self._factors[1].shape[0]

    def _explicit(self, X: Rows) -> Floats:
        """Return Wψ(x). Where the origin is harmless, w·x − w·m spares a pass over the rows."""
        if self._at_harmless_origin is None:
            return self._weighted(self.space.coordinates(X))
        return self._weighted(X) - self._at_harmless_origin

    def _weighted(self, coordinates: Rows) -> Floats:
        columns, transposed, B = self._factors
        scores = dense(on_columns(coordinates, columns) @ transposed).T
        return scores if B is None else B @ scores

    @cached_property
    def _factors(self) -> tuple[Indices | None, Rows, Any]:
        """The coordinates in use, and Wᵀ on them. If that is too large, ψ(Z)ᵀ and then B."""
        if self.weights is not None:
            return self.columns, self.weights.T, None
        (slope,), coordinates = self.space.weights.values(), self.space.coordinates(self.vectors)
        columns, B = used_columns(coordinates), self.coefficients
        V = slope * on_columns(coordinates, columns)
        if B.shape[0] * V.shape[1] <= _MOST_WEIGHTS * (V.size + B.size):
            return columns, np.ascontiguousarray(dense(B @ V).T), None
        return columns, V.T.tocsr() if sparse.issparse(V) else V.T, B

    @cached_property
    def _at_harmless_origin(self) -> Floats | None:
        if not self.is_linear:
            return None
        (columns, transposed, B), origin = self._factors, -self.space.coordinates(None)
        used = sparse.csr_array(on_columns(origin, columns))
        sizes = np.abs(used.data) @ abs(transposed[used.indices])
        is_harmless = (sizes if B is None else abs(B) @ sizes).max() <= HARMLESS_OFFSET * self.unit
        return self._weighted(origin) if is_harmless else None

    def linear_weights(self) -> Any:
        """Return a linear model's w on all columns. It is sparse where it is not held whole."""
        if not self.is_linear:
            raise AttributeError("This model has no coef_: only a linear kernel has one.")
        columns, transposed, B = self._factors
        weights = transposed.T if B is None else B @ transposed.T
        if columns is None:
            return weights
        narrow = sparse.csr_array(weights)
        entries = narrow.data, columns[narrow.indices], narrow.indptr
        return sparse.csr_array(entries, (narrow.shape[0], self.vectors.shape[1]))

    # Changed copies. Each keeps the other plain parts as they are shown.

    def with_intercepts(self, plain: Floats) -> Self:
        intercepts = self.intercepts + (plain - self.plain_intercepts)
        return replace(self, intercepts=intercepts, plain_intercepts=plain)

    def with_weights(self, weights: Any) -> Self:
        """Take a linear model's w on all columns."""
        whole = sparse.csr_array(weights)
        columns = used_columns(whole)
        if columns is not None:
            columns = np.union1d(columns, cast(Frame, self.space.linear_frame).origin.columns)
        return self._replaced(weights=dense_weights(on_columns(whole, columns)), columns=columns)

    def with_coefficients(self, coefficients: Any) -> Self:
        """A linear model goes on predicting by w, and its β gives `certify` the dual bound."""
        if self.is_linear:
            return self.with_weights(self.linear_weights())._replaced(coefficients=coefficients)
        if not isinstance(self.kernel, Kernel):
            return replace(self, coefficients=coefficients)
        weights, columns = self.implied_weights(coefficients, totals_of(coefficients))
        return self._replaced(coefficients=coefficients, weights=weights, columns=columns)

    def implied_weights(self, coefficients: Any, totals: Floats) -> tuple[Any, Indices | None]:
        """Return the `weights` and `columns` of Σβφ(z), where each machine's Σβ is its total."""
        space = self.space
        if not space.weights:
            return None, None
        w = combinations(coefficients, space.split.features(space.points))
        return space.on_coordinates(w + np.outer(totals, space.at_origin))

    def shifts(self, totals: Floats) -> Floats:
        """Return each b less the plain one."""
        at_zero = self._weighted(self.space.coordinates(None))[:, 0] if self.space.weights else 0.0
        return totals * self.space.constant - at_zero

    def _replaced(self, **parts: Any) -> Self:
        changed = replace(self, **parts)
        before, after = (each.shifts(totals_of(each.coefficients)) for each in (self, changed))
        return replace(changed, intercepts=self.intercepts + (after - before))

    def finds_vectors_in(self, X: Rows) -> bool:
        """Tell whether `X` has the vectors where the training rows had them."""
        if X.shape[0] <= self.support.max(initial=-1):
            return False
        if not isinstance(self.kernel, Kernel):
            return X.shape[0] == X.shape[1]
        found, own = X[self.support], self.vectors
        if (found.shape, found.dtype) != (own.shape, own.dtype):
            return False
        if own.dtype == object:  # Objects need not compare, so judge them by their kernel values.
            return np.allclose(self.kernel(found, own[:1]), self.kernel(own, own[:1]))
        return same_entries(cells_read(self.kernel, found), cells_read(self.kernel, own))


def combinations(coefficients: Any, Z: Features) -> Floats:
    """Return BZ, for a B that may be sparse."""
    w = coefficients @ Z.dense
    if Z.sparse is None:
        return w
    rare = dense_weights(sparse.csr_array(coefficients) @ Z.sparse)
    return np.hstack([w, rare]) if w.size else rare


def totals_of(coefficients: Any) -> Floats:
    """Return each machine's Σβ, as exactly 0 where it is meant to be. An offset multiplies it."""
    sums = coefficients.sum(axis=1)
    return np.where(np.abs(sums) > _BALANCED * abs(coefficients).sum(axis=1), sums, 0.0)


def dense_weights(weights: Any) -> Floats:
    """Return weights as an array in the order in which sparse rows read them."""
    if not sparse.issparse(weights):
        return np.asfortranarray(weights)
    cure = "Predictions do not need it, and SVC gives it as a sparse matrix after a sparse fit."
    check_memory(8 * math.prod(weights.shape), f"A dense coef_ of shape {weights.shape}", cure)
    return weights.toarray(order="F")
