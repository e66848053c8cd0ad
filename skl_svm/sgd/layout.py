"""Rows laid out for descent, in a form that depends on their values alone.

Equal rows are merged and the rest sorted by a hash, so neither their order nor their container
matters, and a weight equals repeats. Columns that are often non-zero go into a dense block, where
they can be centred. The others form a sparse tail, and empty ones are left out.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows, spans

BLOCK_DENSITY = np.exp(-2)
"""The share of non-zeros above which a column is centred. Less spends more work on zeros.
It is irrational so that no column sits on it, at the mercy of rounding."""

WORK_PER_CALL = 2**24
"""Entries that a compiled call may touch: Python's overhead against the wait for Ctrl-C."""

Rotation: TypeAlias = tuple[tuple[Indices, Floats], ...]
"""Turns to take in order: each a group of columns, and the orthonormal axes that replace them."""


def rotate(rows: Floats, rotation: Rotation) -> Floats:
    """Rotate rows in place, and return them."""
    for group, axes in rotation:
        rows[:, group] = rows[:, group] @ axes
    return rows


def columns_of(rotation: Rotation) -> Indices:
    """Return the columns that a rotation changes, in order."""
    return np.unique(np.concatenate([np.empty(0, np.intp), *(group for group, _ in rotation)]))


@dataclass(frozen=True)
class Moments:
    """Each column's weighted share of non-zeros, mean and variance."""

    density: Floats
    mean: Floats
    variance: Floats


class Packed(NamedTuple):
    """A dense block whose column 0 carries the intercept, then a CSR tail. Numba takes tuples."""

    block: Floats
    tail_starts: Any
    tail_columns: Any
    tail_values: Floats


@dataclass(frozen=True)
class Layout:
    """Distinct rows, with weights that sum to 1. Position p > 0 holds ``columns[p - 1]``."""

    rows: Packed
    codes: Indices
    weights: Floats
    columns: Indices
    centre: Floats
    spread: Floats
    """The mean square about `centre`, by position, with earlier batches counted in."""
    density: Floats
    moments: Moments
    trust: Floats
    """The factor on each row's weight in the statistics above."""
    rotation: Rotation = ()
    """What the block has been through. Its groups count in `block_columns`."""

    @property
    def block_columns(self) -> Indices:
        return self.columns[: self.rows.block.shape[1] - 1]

    @cached_property
    def turned(self) -> Indices:
        return columns_of(self.rotation)

    @property
    def entries_per_row(self) -> float:
        return (self.rows.block.size + len(self.rows.tail_values)) / len(self.codes)

    def to_positions(self, model: Floats) -> Floats:
        """Restate rows of (intercept, coefficients) so that they give the packed rows' scores."""
        W = np.ascontiguousarray(model[:, np.append(0, self.columns + 1)])
        W[:, 0] += W @ self.centre
        rotate(W[:, 1:], self.rotation)
        return W

    def to_columns(self, W: Floats) -> Floats:
        """Undo `to_positions`."""
        W = W.copy()
        rotate(W[:, 1:], tuple((group, axes.T) for group, axes in reversed(self.rotation)))
        W[:, 0] -= W @ self.centre
        model = np.zeros((len(W), 1 + len(self.moments.mean)))
        model[:, np.append(0, self.columns + 1)] = W
        return model


@dataclass(frozen=True)
class DistinctRows:
    """The distinct rows of a matrix that carry weight, with weights that sum to 1."""

    arrays: tuple[Floats, Any, Indices]
    rows: Indices
    codes: Indices
    weights: Floats
    pieces: list[slice]


def distinct_rows(X: Rows, codes: Indices, weights: Floats) -> DistinctRows:
    """Merge the rows that agree in class and values.

    A 64-bit hash decides that. Among ten million rows, the odds that any one is wrongly merged
    are 3 in a million.
    """
    from skl_svm.sgd.layout_loops import fingerprint

    if sparse.issparse(X):
        values, indices, starts = X.data, X.indices, X.indptr.astype(np.intp)
    else:
        values, indices, starts = X.ravel(), None, np.arange(0, X.size + 1, X.shape[1])
    values = values.view()
    values.flags.writeable = False  # Read-only input then needs no compilation of its own.
    rows_per_call = WORK_PER_CALL // (1 + len(values) // len(codes))

    rows = np.flatnonzero(weights)
    hashes = np.empty(len(rows), np.uint64)
    for piece in spans(len(rows), rows_per_call):
        fingerprint(values, indices, starts, rows[piece], codes, hashes[piece])
    order = np.argsort(hashes)
    rows, hashes = rows[order], hashes[order]
    firsts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))
    merged, rows = np.add.reduceat(weights[rows], firsts), rows[firsts]
    pieces = spans(len(rows), rows_per_call)
    return DistinctRows((values, indices, starts), rows, codes[rows], merged / merged.sum(), pieces)


@np.errstate(over="ignore", invalid="ignore")
def lay_out(
    source: DistinctRows,
    past: Moments,
    share: float,
    *,
    in_use: Any,
    fit_intercept: bool,
    trust: Floats | None = None,
    dense: Indices | None = None,
) -> Layout:
    """Pack rows that make up `share` of what is known about the columns; `past` is the rest.

    Columns marked `in_use` get a position even if these rows leave them empty, and `dense` ones
    a position in the block. In the columns' statistics, the weights are multiplied by `trust`.
    """
    from skl_svm.sgd.layout_loops import pack, survey

    trust = np.ones(len(source.rows)) if trust is None else trust / (trust @ source.weights)
    rows, weights = source.rows, source.weights * trust
    counts, mass, first, excess = np.zeros((4, len(in_use)))
    for piece in source.pieces:
        survey(*source.arrays, rows[piece], weights[piece], counts, mass, first, excess)
    is_dense = np.zeros(len(in_use), bool)
    is_dense[[] if dense is None else dense] = True
    used = np.flatnonzero((counts > 0) | in_use | is_dense | (past.density > 0))
    density_here = np.where(counts[used] == len(rows), 1, mass[used])  # Exact when full.
    density = _blend(past.density[used], density_here, share)
    mean = _blend(past.mean[used], first[used] * density_here + excess[used], share)

    in_block = (density > BLOCK_DENSITY) | is_dense[used]
    order = np.argsort(~in_block, kind="stable")
    columns, density, mean = used[order], density[order], mean[order]
    # The centre lags the mean. In a centre that held their full share, rows would pull the
    # intercept the wrong way through each column, and many columns would outweigh its own step.
    lagging = _blend(past.mean[columns], mean, share)
    centre = np.append(0, np.where(in_block[order] & fit_intercept, lagging, 0))
    width, tail_size = 1 + in_block.sum(), int(counts[used[~in_block]].sum())
    positions = np.full(len(in_use), width, np.uint32)
    positions[columns] = np.arange(1, len(centre))

    block, starts = np.empty((len(rows), width)), np.zeros(len(rows) + 1, np.uint64)
    packed = Packed(block, starts, np.empty(tail_size, np.uint32), np.empty(tail_size))
    squares = np.zeros(len(centre))
    for piece in source.pieces:
        target = packed._replace(block=block[piece], tail_starts=starts[piece.start :])
        pack(*source.arrays, rows[piece], weights[piece], *target, positions, centre, squares)
    block[:, 0] = fit_intercept

    past_spread = past.variance[columns] + (past.mean[columns] - centre[1:]) ** 2
    spread = share * squares[1:] + (1 - share) * past_spread
    if not np.isfinite(spread).all():
        raise ValueError(
            f"Column {columns[np.isfinite(spread).argmin()]} of X is too large: its squares "
            "overflow. Scale the features."
        )
    moments = Moments(*np.zeros((3, len(in_use))))
    moments.density[columns], moments.mean[columns] = density, mean
    moments.variance[columns] = np.maximum(spread - (mean - centre[1:]) ** 2, 0)
    spread, density = np.append(1, spread), np.append(1, density)
    return Layout(
        packed, source.codes, source.weights, columns, centre, spread, density, moments, trust
    )


def _blend(old: Floats, new: Floats, share: float) -> Floats:
    return old + share * (new - old)
