"""Rows made ready for matrix products, with their norms.

A distance taken as ‖x‖² + ‖z‖² − 2x·z loses the digits that an offset occupies, so for distances
rows are first moved to an origin m among them. For x·z they stay where they are, or a row near 0
would lose its own digits. Sparse input is split: its frequent columns become a dense part, which
may be centred, and the rest stay sparse.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from skl_svm._runtime.arrays import Floats, Indices, Rows, spans
from skl_svm._runtime.threads import parallel_map
from skl_svm.kernels.substrings import Substrings
from skl_svm.kernels.views import AS_NUMBERS, Form, View

# The origin is the median of this many rows: no outlier moves it, and it costs next to nothing.
ORIGIN_SAMPLE = 65
# From this share of non-zeros on, a column is faster dense, while the copy stays this small.
FREQUENT_SHARE = 1 / 16
FREQUENT_ENTRIES = 2**23
_VALUES_AT_ONCE = 2**19

CENTRED, WHOLE_ROWS = AS_NUMBERS.centred, AS_NUMBERS.as_given


@dataclass(frozen=True)
class Points:
    """Rows x as one view reads them, less the origin m if it is centred."""

    dense: Floats
    sparse: Any
    """The rare columns in CSR form, or None."""
    norms: Floats
    """‖x − m‖²"""
    rows: Rows = None
    """The rows as they were given, or None where no kernel reads them."""
    view: View = CENTRED
    before_centring: tuple[Rows, Indices] | None = None
    """A matrix that is never copied, and where each of these rows is in it."""
    others: dict[View, "Points"] = field(default_factory=dict)
    """The same rows in the kernel's other views."""
    diagonals: dict[Any, Floats] = field(default_factory=dict)
    """k(x, x), for each view and part k of the kernel that is divided by it."""

    def __len__(self) -> int:
        return len(self.norms)

    def __getitem__(self, index: Indices | slice) -> "Points":
        before = self.before_centring
        return Points(
            self.dense[index] if isinstance(index, slice) else self.dense.take(index, axis=0),
            None if self.sparse is None else self.sparse[index],
            self.norms[index],
            None if self.rows is None else self.rows[index],
            self.view,
            None if before is None else (before[0], before[1][index]),
            {view: points[index] for view, points in self.others.items()},
            {key: diagonal[index] for key, diagonal in self.diagonals.items()},
        )

    def of(self, view: View) -> "Points":
        """Return the same rows in one of the kernel's views."""
        return self if view in (self.view, WHOLE_ROWS) else self.others[view]

    @property
    def in_each_view(self) -> Iterator["Points"]:
        yield self
        yield from self.others.values()

    @property
    def parts(self) -> list[Rows]:
        return [self.dense] if self.sparse is None else [self.dense, self.sparse]

    def uncentred(self, index: Indices) -> Rows:
        assert self.before_centring is not None
        matrix, positions = self.before_centring
        return matrix[positions[index]]

    def row_sums(self, function: Callable[[Floats], Floats]) -> Floats:
        """Return Σⱼ function(xⱼ) for each row, given a function that keeps 0 at 0."""
        sums = np.empty(len(self))
        for span in spans(len(self), _VALUES_AT_ONCE // (self.dense.shape[1] + 1)):
            sums[span] = function(self.dense[span]).sum(axis=1)
        return sums + self.rare_sums(function)

    def rare_sums(self, function: Callable[[Floats], Floats]) -> Floats:
        """Return the part of `row_sums` that comes from the rare columns."""
        if (rare := self.sparse) is None:
            return np.zeros(len(self))
        mapped = sparse.csr_array((function(rare.data), rare.indices, rare.indptr), rare.shape)
        return mapped.sum(axis=1)


@dataclass(frozen=True)
class Frame:
    """An origin and a split of one view's columns. Points can meet only if one frame placed them.

    With substrings, one of the two that meet must also be a row that the frame was made around.
    """

    origin: Floats
    """m, on the dense columns. It is 0 on the others, and in a view that is not centred."""
    dense_columns: Indices | None = None
    """None where all columns are dense."""
    sparse_columns: Indices | None = None
    view: View = CENTRED
    substrings: Substrings | None = None
    root: Any = None
    """The points are (x − m)L for this L: a matrix, a vector for its diagonal, or None."""

    @classmethod
    def around(cls, X: Rows, view: View = CENTRED) -> "Frame":
        """Return the frame that suits the rows `X` in a view."""
        if view.form is Form.ROWS:
            return Frame(np.empty(0), view=view)
        root, substrings, dense_columns, sparse_columns = view.root(X), None, None, None
        if view.substring_length:
            substrings = Substrings.of(view.selected(X), view.substring_length)
            X = substrings.counts
        else:
            X = view.numbers(X)
        n_rows, n_columns = X.shape
        sample = X[:: max(1, n_rows // ORIGIN_SAMPLE)]
        if sparse.issparse(X):
            is_dense = _frequent(np.bincount(X.indices, minlength=n_columns), n_rows)
            if not is_dense.all():
                dense_columns, sparse_columns = np.flatnonzero(is_dense), np.flatnonzero(~is_dense)
                sample = sample[:, dense_columns]
            sample = sample.toarray()
        origin = _middle(sample) if view.form is Form.CENTRED else np.zeros(sample.shape[1])
        return Frame(origin, dense_columns, sparse_columns, view, substrings, root)

    def about(self, columns: Indices, values: Floats) -> Self:
        """Return the frame whose origin has these non-zeros. Their columns become dense."""
        if self.view.form is not Form.CENTRED:
            return self
        dense, rare = self.dense_columns, self.sparse_columns
        if dense is not None and rare is not None:
            dense, rare = np.union1d(dense, columns), np.setdiff1d(rare, columns, True)
            columns = dense.searchsorted(columns)
        origin = np.zeros(len(self.origin if dense is None else dense))
        origin[columns] = values
        return replace(self, origin=origin, dense_columns=dense, sparse_columns=rare)

    def place(self, X: Rows) -> Points:
        """Return `X`, dense or sparse, as points."""
        view = self.view
        if view.form is Form.ROWS:
            return opaque_points(view.rows(X))
        if self.substrings is not None:
            substrings = self.substrings.like(view.selected(X), view.substring_length)
            dense, rare = self._split(substrings.counts_of(self.substrings.vocabulary))
            return Points(dense, rare, row_norms(substrings.counts, squared=True), view=view)
        X = view.numbers(X)
        if view.form is Form.CENTRED:
            return self._centred(X)
        return Points(*self._split(X), row_norms(X, squared=True), view=view)

    def _split(self, X: Rows) -> tuple[Floats, Any]:
        dense = X if self.dense_columns is None else X[:, self.dense_columns]
        rare = None if self.sparse_columns is None else sparse.csr_array(X[:, self.sparse_columns])
        return np.ascontiguousarray(dense.toarray() if sparse.issparse(dense) else dense), rare

    def _centred(self, X: Rows) -> Points:
        given, rare = self._split(X)
        dense, norms = np.empty(given.shape), np.empty(len(given))

        def centre(span: slice) -> None:
            part = np.subtract(given[span], self.origin, out=dense[span])
            norms[span] = np.einsum("ij,ij->i", part, part)

        parallel_map(centre, spans(len(given), _VALUES_AT_ONCE // (given.shape[1] + 1)))
        if self.root is not None:
            dense, rare = self._mapped(dense, rare)
            norms = row_norms(dense, squared=True)
        norms += 0 if rare is None else row_norms(rare, squared=True)
        return Points(dense, rare, norms, None, self.view, (X, np.arange(len(given))))

    def _mapped(self, dense: Floats, rare: Any) -> tuple[Floats, Any]:
        """Multiply by L. Before centring, that would round an offset into the rows."""
        L = self.root
        of_dense = L if self.dense_columns is None else L[self.dense_columns]
        if L.ndim == 1:
            return dense * of_dense, rare if rare is None else rare.multiply(
                L[self.sparse_columns]
            ).tocsr()
        if rare is None:
            return np.ascontiguousarray(dense @ L), None
        is_filled = abs(of_dense).sum(axis=0) > 0  # The other columns stay sparse.
        dense = dense @ of_dense[:, is_filled]
        rare = sparse.csr_array(rare @ L[self.sparse_columns])
        return np.add(dense, rare[:, is_filled].toarray(), order="C"), rare[:, ~is_filled]

    def along_origin(self, points: Points) -> Floats:
        """Return the product of each point with the origin, mapped as the points are."""
        if self.root is None:
            return points.dense @ self.origin
        rare = (
            None if self.sparse_columns is None else sparse.csr_array((1, len(self.sparse_columns)))
        )
        return points.dense @ self._mapped(self.origin[np.newaxis], rare)[0][0]


def opaque_points(X: Rows) -> Points:
    """Return points for kernels that read nothing but the rows, which may be any objects."""
    return Points(np.empty((X.shape[0], 0)), None, np.zeros(X.shape[0]), X, WHOLE_ROWS)


def _middle(sample: Floats) -> Floats:
    if len(sample) == 0:
        return np.zeros(sample.shape[1])
    return np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2].copy()


def _frequent(counts: Indices, n_rows: int) -> Any:
    """Mark the columns to hold dense. A mostly non-zero one always is: it may carry an offset."""
    is_dense = counts > n_rows / 2
    candidates = np.flatnonzero(counts >= max(1, FREQUENT_SHARE * n_rows))
    fullest_first = candidates[np.argsort(-counts[candidates], kind="stable")]
    is_dense[fullest_first[: FREQUENT_ENTRIES // max(n_rows, 1)]] = True
    return is_dense
