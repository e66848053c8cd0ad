"""The matrix interface between kernels and solvers, and the Gram that is plainly a matrix."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from skl_svm._runtime.arrays import CACHED_VALUES, EPSILON, Floats, Indices, Mask, empty_rows, spans
from skl_svm._runtime.threads import Job, run
from skl_svm.tiling import Scales

SMALL_ROWS = 256
"""Up to this many rows, NumPy and CVXOPT are done sooner than Numba loads."""
READ_COST = 16
"""Reading an entry back from memory, in the units of `Gram.entry_cost`."""
# A thread sums at least so many whole rows, into one of so many partial sums at most.
_ROWS_OF_A_SUM, _MOST_PARTIAL_SUMS = 192, 32


class Gram(ABC):
    """The matrix K = ZZᵀ + R of a kernel on n rows, up to terms uᵢ + uⱼ that b absorbs.

    Z are its explicit `features` and R is its `rest`. Either may be missing.

    It holds no labels, so machines, folds and values of C can share it. Every result is the same
    whatever the number of threads. A subclass defines `block` or `write`, and gets the other.
    """

    scales: Scales
    dtype: np.dtype
    entry_cost: float
    """The work to produce one entry, in multiply-adds of a matrix product."""
    compiled: bool
    """Whether the whole fit is large enough to repay compiled loops."""
    width, row_entries = 0, 0.0
    """The number of features, and how many values of them the average row stores."""
    has_rest = True
    is_stored = False
    """Whether every entry is in memory."""
    is_streamed = False
    """Whether a product computes its entries, so that it costs no more for being cut in two."""
    is_remote = False
    """Whether the rows are on other machines. Each call is then dear, and nothing may keep a copy
    of all the rows or of their entries."""

    def __len__(self) -> int:
        return len(self.scales.sizes)

    @property
    def features(self) -> Any:
        """Z, which answers as `Features` does. Only a Gram with some `width` has it."""
        raise NotImplementedError

    @property
    def rest(self) -> "Gram":
        """R. Only a Gram that `has_rest` has it."""
        return self

    def rebuilt(self, distinct: "Gram") -> "Gram":
        """Return this matrix as it would be if that were the Gram of its distinct rows."""
        return distinct

    def distinct(self) -> "Gram":
        """Return the Gram of the rows of data, of which each may stand here several times."""
        return self

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        """Return K[rows, columns] as a new array. By default, take all columns."""
        result = np.empty((len(rows), len(self if columns is None else columns)), self.dtype)
        self.write(rows, columns, result, np.arange(len(rows)))
        return result

    def write(self, rows: Indices, columns: Indices | None, target: Floats, slots: Indices) -> None:
        """Set the first columns of target[slots] to K[rows, columns]."""
        block = self.block(rows, columns)
        target[slots, : block.shape[1]] = block

    def write_square(self, rows: Indices, target: Floats) -> None:
        """Set the first columns of `target` to K[rows, rows]."""
        self.write(rows, rows, target, np.arange(len(rows)))

    def square(self, rows: Indices) -> Floats:
        """Return K[rows, rows] as a new array."""
        result = np.empty((len(rows), len(rows)), self.dtype)
        self.write_square(rows, result)
        return result

    def held(self, rows: Indices) -> tuple[Floats, Indices]:
        """Return a matrix that holds K[rows, rows], and the places of these rows in it.

        A new one is padded to rows of whole lanes, which a compiled loop can read where they are.
        """
        matrix = empty_rows(len(rows), len(rows), self.dtype)
        self.write_square(rows, matrix)
        matrix[:, len(rows) :] = 0  # Done first, this would fetch every page on one thread.
        return matrix, np.arange(len(rows))

    @abstractmethod
    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        """Return K[rows, columns] @ coefficients, a vector or matrix in float64."""

    def start_product(
        self, columns: Indices, coefficients: Floats, rows: Indices
    ) -> Callable[[], Floats]:
        """Return a function that gives a vector's `product`. Idle threads may begin it before."""
        return partial(self.product, columns, coefficients, rows)

    def times(self, coefficients: Floats, rows: Indices | None = None) -> Floats:
        """Return K[rows] @ β for a whole vector β, skipping its zeros."""
        support = np.flatnonzero(coefficients != 0)
        if len(support) == 0:
            return np.zeros(len(self) if rows is None else len(rows))
        return self.product(support, coefficients[support], rows)

    @abstractmethod
    def subset(self, rows: Indices) -> "Gram":
        """Return the Gram of these rows."""

    @abstractmethod
    def diagonal(self) -> Floats:
        """Return each Kᵢᵢ."""

    def stored(self) -> "Gram":
        """Compute every entry once, and keep them."""
        if (distinct := self.distinct()) is not self:
            return self.rebuilt(distinct.stored())
        matrix = Gram.held(self, np.arange(len(self)))[0]
        return StoredGram(matrix, self.scales, self.compiled, source=self)

    def centred(self, most_bytes: float = np.inf) -> "Gram":
        """Return it with its distinct rows as a `CentredGram`, stored if that takes no more."""
        centred = CentredGram.of(self.distinct())
        if 8 * len(centred) ** 2 > most_bytes:
            return self.rebuilt(centred)
        K = centred.square(np.arange(len(centred)))
        return self.rebuilt(StoredGram(K, centred.scales, self.compiled))

    def every(self, stride: int) -> Indices:
        """Return one row in so many, each with its repeats."""
        return np.arange(0, len(self), stride)

    def with_repeats(self, marks: Mask) -> Mask:
        """Mark these rows and their repeats, whose entries cost nothing more."""
        return marks

    def in_float32(self) -> "Gram":
        """Return the same matrix in float32 where that is faster and safe, and else this one."""
        return self

    def sharing(self, single: "Gram") -> "Gram":
        """Return this Gram with `single`, which has its stored entries, as `in_float32`."""
        return self

    def retain(self, rows: Indices) -> None:  # noqa: B027
        """Take the hint that these rows of K will be needed again."""

    def shrink_to(self, most_bytes: float) -> int:
        """Forget the retained rows if they take more than this, and return the bytes in use."""
        return 0


class StoredGram(Gram):
    """Some rows of a matrix, and the same columns."""

    entry_cost, is_stored = READ_COST, True

    def __init__(
        self,
        matrix: Floats,
        scales: Scales,
        compiled: bool,
        index: Indices | None = None,
        source: Gram | None = None,
    ) -> None:
        """`source` is the Gram whose entries these are. It is kept for its features."""
        self.matrix, self.scales, self.compiled, self.dtype = matrix, scales, compiled, matrix.dtype
        self._index = np.arange(len(scales.sizes)) if index is None else index
        self._source: Any = source if source is not None and source.width else None
        if self._source is not None:
            self.width, self.row_entries = self._source.width, self._source.row_entries
            self.has_rest = self._source.has_rest

    @classmethod
    def of(cls, matrix: Floats) -> Self:
        """Take a user's symmetric float64 matrix."""
        # An indefinite matrix's diagonal need not bound its rows.
        scales = Scales.of(np.maximum(np.abs(matrix.diagonal()), np.abs(matrix[0])), EPSILON)
        return cls(matrix, scales, compiled=len(matrix) > SMALL_ROWS)

    @property
    def features(self) -> Any:
        return self._source.features

    @property
    def rest(self) -> Gram:
        return self._source.rest if self.width else self

    def _positions(self, rows: Indices | None) -> Indices:
        return self._index if rows is None else self._index[rows]

    def write(self, rows: Indices, columns: Indices | None, target: Floats, slots: Indices) -> None:
        rows, columns = self._index[rows], self._positions(columns)
        if self.compiled:
            copy_block(self.matrix, rows, columns, target, slots)
        else:
            target[slots, : len(columns)] = self.matrix.take(rows, axis=0).take(columns, axis=1)

    def diagonal(self) -> Floats:
        return self.matrix[self._index, self._index]

    def stored(self) -> Gram:
        return self

    def held(self, rows: Indices) -> tuple[Floats, Indices]:
        return self.matrix, self._positions(rows)

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        if not self.compiled:
            return self.block(columns, rows).T @ coefficients
        return read_product(self.matrix, self._index[columns], coefficients, self._positions(rows))

    def subset(self, rows: Indices) -> Gram:
        source = self._source.subset(rows) if self.width else None
        return StoredGram(self.matrix, self.scales[rows], self.compiled, self._index[rows], source)


def copy_block(
    matrix: Floats, rows: Indices, columns: Indices, target: Floats, slots: Indices
) -> None:
    """Set target[slots] = matrix[rows, columns], on the idle threads."""
    from skl_svm.gram import loops

    work = READ_COST * len(rows) * len(columns)
    run(Job(loops.gather, (matrix, rows, columns, target, slots), work, len(rows)))


def read_product(matrix: Floats, rows: Indices, weights: Floats, columns: Indices) -> Floats:
    """Return matrix[rows, columns]ᵀ @ weights, in float64."""
    from skl_svm.gram import loops

    if weights.ndim == 1:
        n_sums = min(len(rows) // _ROWS_OF_A_SUM, _MOST_PARTIAL_SUMS)
        sums = np.zeros((max(n_sums, 1), len(columns)))
        arguments = matrix, rows, weights.copy(), columns, sums
        run(Job(loops.weighted_rows, arguments, READ_COST * len(rows) * len(columns), n_sums))
        return sums.sum(axis=0)
    result = np.zeros((len(columns), weights.shape[1]))
    for span in spans(len(rows), 4 * CACHED_VALUES // (len(columns) + 1)):
        block = np.empty((len(rows[span]), len(columns)), matrix.dtype)
        copy_block(matrix, rows[span], columns, block, np.arange(len(block)))
        result += block.T @ weights[span].astype(matrix.dtype)
    return result


@dataclass
class CentredGram(Gram):
    """Kᵢⱼ − uᵢ − uⱼ, which has K's curvature along Σβ = 0, and no negative curvature.

    The feature space is measured from the smallest row, and a constant feature is added.
    """

    whole: Gram
    u: Floats

    def __post_init__(self) -> None:
        self.scales, self.dtype = self.whole.scales, self.whole.dtype
        self.entry_cost, self.compiled = self.whole.entry_cost, self.whole.compiled

    @classmethod
    def of(cls, gram: Gram) -> Self:
        smallest = gram.scales.sizes.argmin(0, keepdims=True)
        row = gram.block(smallest)[0]
        return cls(gram, row - (row[smallest] + gram.scales.sizes[smallest] ** 2) / 2)

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        return self._shifted(self.whole.block(rows, columns), rows, columns)

    def square(self, rows: Indices) -> Floats:
        return self._shifted(self.whole.square(rows), rows, rows)

    def _shifted(self, K: Floats, rows: Indices, columns: Indices | None) -> Floats:
        K -= self.u[rows, np.newaxis]
        K -= self.u if columns is None else self.u[columns]
        return K

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        shifts = np.multiply.outer(self.u if rows is None else self.u[rows], coefficients.sum(0))
        shifts += self.u[columns] @ coefficients
        return self.whole.product(columns, coefficients, rows) - shifts

    def subset(self, rows: Indices) -> Self:
        return type(self)(self.whole.subset(rows), self.u[rows])

    def diagonal(self) -> Floats:
        return self.whole.diagonal() - 2 * self.u
