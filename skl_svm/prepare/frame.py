"""From rows to the features that a formula's leaves read.

A distance taken as ‖x‖² + ‖z‖² − 2x·z loses the digits that an offset occupies, so for distances
and explicit features the rows are first moved to an origin m among them. For any other x·z they
stay where they are, or a row near 0 would lose its own digits. Sparse input is split: its frequent
columns become a dense part, which may be centred, and the rest stay sparse.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from skl_svm._runtime.arrays import BLOCK_VALUES, EPSILON, Floats, Indices, Mask, Rows, dense
from skl_svm.kernels.formula import Called, Diagonal, Formula, Leaf, nodes
from skl_svm.kernels.rows import places_among, used_columns
from skl_svm.kernels.substrings import Substrings
from skl_svm.kernels.terms import Term
from skl_svm.kernels.views import View
from skl_svm.prepare.monomials import LEAST_SIZE, Basis
from skl_svm.prepare.origin import Origin, sample_of
from skl_svm.tiling import Features, Points
from skl_svm.tiling.points import by_blocks
from skl_svm.tiling.rounding import diagonal

# In tiles, a column is faster dense from this share of non-zeros on, while the copy stays small.
_FREQUENT_SHARE, _FREQUENT_VALUES = 1 / 16, 8 * BLOCK_VALUES
# In products with w, all columns are from this share on. An array is then about as small as CSR.
_DENSE_SHARE = 1 / 3
# There, an origin whose ‖m‖² is under this share of a row's ‖x‖² does not repay a split of X.
_SLIGHT_ORIGIN = 0.01


class Frame:
    """How one view turns rows into features.

    Of two rows that meet, one must be among those that the frame was made around.
    """

    def __init__(
        self, view: View, X: Rows, origin: Origin | None = None, *, for_tiles: bool = True
    ) -> None:
        self.view, self._substrings = view, None
        if view.substring_length:
            self._substrings = Substrings.of(view.selected(X), view.substring_length)
        self._X = X = view.numbers(X) if self._substrings is None else self._substrings.counts
        self.n_columns = X.shape[1]
        self._metric: Any = view.metric(self.n_columns)
        self.origin, self.basis = origin or _origin_among(X, view, for_tiles), None
        if view.series:
            self.basis = Basis(self.origin, self.n_columns, len(view.series) - 1)
        self.is_mapped = self.basis is not None or getattr(self._metric, "ndim", 0) == 2
        """Whether each feature mixes the coordinates, and is not just one of them."""
        self.columns: Indices | None = None
        """The columns that are kept, unless that is all. One more then stands for the others."""
        is_dense = self._split(X, for_tiles)
        self._dense, self._rare = np.flatnonzero(is_dense), np.flatnonzero(~is_dense)

    def _split(self, X: Rows, for_tiles: bool) -> Mask:
        """Choose the columns to keep, and mark those of them to hold dense."""
        if self.is_mapped or not sparse.issparse(X):
            return np.ones(self.n_columns, dtype=bool)
        if self._metric is None and self._substrings is None:
            self.columns = used_columns(X, also=np.append(self.origin.columns, 0))
        if not for_tiles:
            width = self.n_columns if self.columns is None else len(self.columns) + 1
            is_dense = np.full(width, X.nnz >= _DENSE_SHARE * X.shape[0] * width)
        elif self.columns is None:
            is_dense = _frequent(np.bincount(X.indices, minlength=self.n_columns), X.shape[0])
        else:
            starts = np.sort(X.indices).searchsorted(self.columns)
            is_dense = _frequent(np.diff(starts, append=[X.nnz, X.nnz]), X.shape[0])
        is_dense[self._centred] = True
        return is_dense

    @property
    def _centred(self) -> Indices:
        """Where the origin's non-zeros are among the kept columns."""
        centred = self.origin.columns
        return centred if self.columns is None else self.columns.searchsorted(centred)

    def _narrowed(self, X: Rows) -> Rows:
        """Fold the other columns into one, whose term against 0 is the sum of theirs."""
        if self.columns is None:
            return X
        X, last = sparse.csr_array(X, copy=True), len(self.columns)
        places = places_among(self.columns, X).astype(X.indices.dtype, copy=False)
        is_other = places == last
        power = 2 if self.view.term in (None, Term.SQUARED_DIFFERENCE) else 1
        X.data[is_other] = np.abs(X.data[is_other]) ** power
        narrow = sparse.csr_array((X.data, places, X.indptr), (X.shape[0], last + 1))
        narrow.sum_duplicates()
        narrow.data[narrow.indices == last] **= 1 / power
        return narrow

    @property
    def n_coordinates(self) -> int:
        return self.n_columns if self.basis is None else len(self.basis) - 1

    def coordinates(self, numbers: Rows) -> Rows:
        """Return ψ(x), which a model's weights are on: x − m, or its monomials other than 1."""
        return self.origin.taken_from(numbers) if self.basis is None else self.basis(numbers)[:, 1:]

    @cached_property
    def root(self) -> tuple[Floats, Floats]:
        """The matrix L for which the features are ψ(x)L, and the features φ(m) that they omit."""
        if self.basis is None:
            L = _matrix_root(self._metric)
            return L, self.origin.row(self.n_columns) @ L
        sizes = self.basis.sizes(self._X)
        sizes[0] = LEAST_SIZE  # The features of m come with the monomial 1.
        R = self.basis.graded(self.basis.taylor(np.array(self.view.series)), sizes)
        return R[:, 1:].T, R[:, 0]

    @cached_property
    def at_origin(self) -> Floats:
        """φ(m), on the dense features. It is 0 on the others."""
        if self.is_mapped:
            return self.root[1]
        point = np.zeros(len(self._dense))
        point[self._dense.searchsorted(self._centred)] = self.origin.values
        return point

    @property
    def n_rare(self) -> int:
        return len(self._rare)

    def place(self, X: Rows) -> tuple[Rows, Features, Floats]:
        """Return the numbers that the view reads of some rows, their features, and each ‖z‖²."""
        if self._substrings is not None:
            found = self._substrings.like(self.view.selected(X), self.view.substring_length)
            counts = found.counts_of(self._substrings.vocabulary)
            return counts, self._features(counts), row_norms(found.counts, squared=True)
        numbers = self.view.numbers(X)
        if self.view.term is not None:
            self.view.term.check(numbers)
        Z = self._features(numbers)
        return numbers, Z, Z.squared_norms()

    def _features(self, X: Rows) -> Features:
        if self.is_mapped:
            L = self.root[0]
            Z = np.empty((X.shape[0], L.shape[1]))
            by_blocks(Z, lambda at: np.copyto(Z[at], self.coordinates(X[at]) @ L))
            return Features(Z)
        X, rare = self._narrowed(X), None
        if self.n_rare and len(self._dense):
            X, rare = X[:, self._dense], sparse.csr_array(X[:, self._rare])
        elif self.n_rare:
            X, rare = np.empty((X.shape[0], 0)), sparse.csr_array(X)
        Z = given = np.ascontiguousarray(dense(X))
        if self.view.is_centred:
            Z, origin = np.empty(given.shape), self.at_origin
            by_blocks(Z, lambda at: np.subtract(given[at], origin, out=Z[at]))
        if self._metric is None:
            return Features(Z, rare)
        # Before centring, the factors would round an offset into the rows.
        return Features(Z, rare).scaled(np.sqrt(self._metric[np.append(self._dense, self._rare)]))

    def weights(self, w: Floats) -> Floats:
        """Turn rows of weights on the features into weights on the kept coordinates."""
        if self.is_mapped:
            return w @ self.root[0].T
        if self.n_rare and len(self._dense):
            w = w.T[np.append(self._dense, self._rare).argsort()].T
        return w if self.columns is None else w[:, :-1]


class Frames(dict[View, Frame]):
    """A frame for each view, made around some rows when it is first asked for."""

    def __init__(self, X: Rows) -> None:
        self.X = X

    def __missing__(self, view: View) -> Frame:
        return self.setdefault(view, Frame(view, self.X))

    def place(self, formula: Formula, X: Rows) -> Points:
        """Return rows, dense or sparse, as points for a formula."""
        points = Points(np.arange(X.shape[0]), {})
        with np.errstate(over="ignore", invalid="ignore"):
            for node in nodes(formula):
                if isinstance(node, Called):
                    points.rows[node.view] = node.view.rows(self._like_own(X))
                elif isinstance(node, Leaf) and (view := node.view) not in points.features:
                    placed = self[view].place(X)
                    points.given[view], points.features[view], points.values[view] = placed
                elif isinstance(node, Diagonal) and node.key not in points.values:
                    points.values[node.key] = node.of(diagonal(node.formula, points).values)
        return points

    def _like_own(self, X: Rows) -> Rows:
        """A user's kernel gets both of its blocks dense, or both sparse."""
        return sparse.csr_array(X) if sparse.issparse(self.X) else dense(X)


def _matrix_root(A: Any) -> Floats:
    """Return an L with A = LLᵀ, of as few columns as A's rank."""
    sizes = np.sqrt(np.abs(A.diagonal()))
    sizes[sizes == 0] = 1.0
    eigenvalues, eigenvectors = np.linalg.eigh(A / np.outer(sizes, sizes))
    # The root of an eigenvalue that is only rounding would be a feature of size 1e-8.
    rank = max(1, int(np.sum(eigenvalues > 4 * len(A) * EPSILON * eigenvalues[-1])))
    return sizes[:, np.newaxis] * eigenvectors[:, -rank:] * np.sqrt(eigenvalues[-rank:].clip(min=0))


def _origin_among(X: Rows, view: View, for_tiles: bool) -> Origin:
    if view.series:
        return Basis.around(X, len(view.series) - 1).origin
    origin = Origin.among(X) if view.is_centred else Origin()
    if for_tiles or not sparse.issparse(X) or len(origin.columns) == 0:
        return origin
    typical = np.median(row_norms(sample_of(X), squared=True))
    return Origin() if origin.values @ origin.values < _SLIGHT_ORIGIN * typical else origin


def _frequent(counts: Indices, n_rows: int) -> Mask:
    """Mark the columns to hold dense. A mostly non-zero one always is: it may carry an offset."""
    is_dense = counts > n_rows / 2
    candidates = np.flatnonzero(counts >= max(1, _FREQUENT_SHARE * n_rows))
    fullest_first = candidates[np.argsort(-counts[candidates], kind="stable")]
    is_dense[fullest_first[: _FREQUENT_VALUES // max(n_rows, 1)]] = True
    return is_dense
