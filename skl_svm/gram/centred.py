"""A Gram with its curvature along Σβ = 0, and no negative curvature."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram.base import Gram


@dataclass
class CentredGram(Gram):
    """Kᵢⱼ − uᵢ − uⱼ: the feature space is measured from the smallest row, and has a constant."""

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
        K = self.whole.block(rows, columns)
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
