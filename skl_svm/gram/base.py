"""The matrix interface between kernels and solvers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Mask, empty_rows, spans
from skl_svm.gram.origin import Origin

SMALL_ROWS = 256
"""Up to this many rows, NumPy and CVXOPT are done sooner than Numba loads."""

ENTRIES_IN_TRANSIT = 2**21


@dataclass(frozen=True)
class Scales:
    """How large each row's entries are, and how far rounding can move them.

    |Kᵢⱼ| is at most sizeᵢ sizeⱼ, and is off by at most ½(noiseᵢ sizeⱼ + sizeᵢ noiseⱼ).
    """

    sizes: Floats
    noise: Floats

    @classmethod
    def of(cls, diagonal: Floats, relative_error: Floats | float) -> Self:
        sizes = np.sqrt(np.abs(diagonal))
        # A row at the origin still meets the rounding of the typical row.
        typical = np.partition(sizes, len(sizes) // 2)[len(sizes) // 2] or sizes.max() or 1.0
        sizes = np.maximum(sizes, typical)
        return cls(sizes, relative_error * sizes)

    def __getitem__(self, rows: Indices) -> "Scales":
        return Scales(self.sizes[rows], self.noise[rows])

    def product_error(self, coefficients: Floats) -> Floats:
        """Bound the rounding in each entry of Kβ."""
        magnitudes = np.abs(coefficients)
        return (self.noise * (self.sizes @ magnitudes) + self.sizes * (self.noise @ magnitudes)) / 2


class Gram(ABC):
    """The matrix K of a kernel on n rows, up to terms uᵢ + uⱼ that the intercept absorbs.

    It holds no labels, so machines, folds and values of C can share it. Every result is the same
    whatever the number of threads.
    """

    scales: Scales
    dtype: np.dtype
    entry_cost: float
    """The work to produce one entry, in multiply-adds of a matrix product."""
    compiled: bool
    """Whether the whole fit is large enough to repay compiled loops."""
    is_streamed = False
    """Whether a product computes its entries, so that it costs no more for being cut in two."""
    is_remote = False
    """Whether the rows are on other machines. Each call is then dear, and nothing may keep a copy
    of all the rows or of their entries."""

    def __len__(self) -> int:
        return len(self.scales.sizes)

    def rebuilt(self, distinct: "Gram") -> "Gram":
        """Return this matrix as it would be if that were the Gram of its distinct rows."""
        return distinct

    def distinct(self) -> "Gram":
        """Return the Gram of the rows of data, of which each may stand here several times."""
        return self

    @abstractmethod
    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        """Return K[rows, columns] as a new array. By default, take all columns."""

    def write_rows(self, rows: Indices, target: Floats, slots: Indices) -> None:
        """Set target[slots] = K[rows]."""
        for span in spans(len(rows), ENTRIES_IN_TRANSIT // len(self)):
            target[slots[span]] = self.block(rows[span])

    def write_square(self, rows: Indices, target: Floats) -> None:
        """Set the first columns of `target` to K[rows, rows]."""
        target[:, : len(rows)] = self.block(rows, rows)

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

    def diagonal(self) -> Floats:
        """Return each Kᵢᵢ."""
        rows = np.arange(len(self))
        return np.concatenate([self.square(rows[span]).diagonal() for span in spans(len(rows), 64)])

    def stored(self) -> "Gram":
        """Compute every entry once, and keep them."""
        from skl_svm.gram.stored import stored

        return stored(self)

    def centred(self, rows: Indices) -> "Gram":
        """Store these rows' Gram with its curvature along Σβ = 0, and no negative curvature.

        The origin of the feature space moves to the smallest row, and a constant feature is added.
        """
        from skl_svm.gram.stored import StoredGram

        K, scales = self.square(rows), self.scales[rows]
        origin = scales.sizes.argmin()
        shifts = K[origin] - (K[origin, origin] + scales.sizes[origin] ** 2) / 2
        K -= shifts
        K -= shifts[:, np.newaxis]
        return StoredGram(K, scales, compiled=self.compiled)

    def every(self, stride: int) -> Indices:
        """Return one row in so many, each with its repeats."""
        return np.arange(0, len(self), stride)

    def with_repeats(self, marks: Mask) -> Mask:
        """Mark these rows and their repeats, whose entries cost nothing more."""
        return marks

    def in_float32(self) -> "Gram":
        """Return the same matrix in float32 where that is faster and safe, and else this one."""
        return self

    def retain(self, rows: Indices, part: "Part | None" = None) -> None:  # noqa: B027
        """Take the hint that these rows of K will be needed again. `part` includes them."""

    def shrink_to(self, most_bytes: float) -> int:
        """Forget the retained rows if they take more than this, and return the bytes in use."""
        return 0

    def row_origin(self) -> Origin:
        """Return the point m that the rows are measured from, and new rows must be too."""
        return Origin()

    def dropped_at_origin(self) -> float:
        """Return u(m). Where Σβ is not 0, it is part of the objective."""
        return 0.0

    def dropped_terms(self, rows: Indices | None = None) -> Floats:
        """Return u(x) − u(m) for these rows, where k(x, z) = K(x, z) + u(x) + u(z)."""
        return np.zeros(len(self) if rows is None else len(rows))


class Part(NamedTuple):
    """The Gram of some of another's rows, in rising order. It may have kept entries of theirs."""

    rows: Indices
    gram: Gram
