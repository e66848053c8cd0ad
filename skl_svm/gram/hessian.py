"""A problem's variables, each on a row, and the Hessian Q that they make of the rows' Gram K."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import BLOCK_VALUES, Floats, Indices, Mask, spans
from skl_svm._runtime.threads import check_cancelled
from skl_svm.gram.base import Gram
from skl_svm.tiling import Features, Scales


@dataclass(frozen=True)
class Variables:
    """Q_vw = K_ii', and a row's coefficient is the sum of its variables, as in regression."""

    rows: Indices
    """Each variable's row i."""

    n_scores: ClassVar[int] = 1
    """How many free scores each row has."""
    squared_length: ClassVar[int] = 1
    """Q_vv / K_ii"""

    def __getitem__(self, variables: Indices | None) -> Self:
        return self if variables is None else replace(self, rows=self.rows[variables])

    def compacted(self, n_rows: int) -> tuple[Indices, Self]:
        """Return the rows that the variables are on, and the variables by position among those."""
        is_used, places = np.zeros(n_rows, dtype=bool), np.empty(n_rows, np.intp)
        is_used[self.rows] = True
        used = np.flatnonzero(is_used)
        places[used] = np.arange(len(used))
        return used, replace(self, rows=places[self.rows])

    def hessian(self, gram: Gram) -> Gram:
        """Return Q. Each of the Gram's rows must have a variable."""
        if len(self.rows) > len(gram):
            return Hessian(gram, self)
        return gram if (self.rows[1:] > self.rows[:-1]).all() else gram.subset(self.rows)

    def coefficients(self, beta: Floats, n_rows: int) -> Floats:
        """Return the coefficient of each row's kernel in the scores."""
        return np.bincount(self.rows, beta, n_rows)

    def of_rows(self, scores: Floats) -> Floats:
        """Return each variable's score, given those of the rows."""
        return scores[self.rows]

    def couple(self, block: Floats, others: Self) -> Floats:
        """Turn a block of K into one of Q, in place."""
        return block

    def features(self, Z: Features) -> Any:
        """Return the features of Q, given those of K."""
        return Z[self.rows]


@dataclass(frozen=True)
class Contrasts(Variables):
    """The joint machine's: each has a contrast a = e_own − e_rival, and Q_vw = K_ii' a_v·a_w."""

    own: Indices
    rival: Indices
    n_classes: int

    squared_length = 2

    @classmethod
    def of(cls, codes: Indices, n_classes: int) -> Self:
        """Give each row a variable for each class but its own."""
        rows, rival = np.nonzero(codes[:, np.newaxis] != np.arange(n_classes))
        return cls(rows, codes[rows], rival, n_classes)

    @property
    def n_scores(self) -> int:  # type: ignore[override]
        return self.n_classes - 1

    def __getitem__(self, variables: Indices | None) -> Self:
        if variables is None:
            return self
        rows, own, rival = self.rows[variables], self.own[variables], self.rival[variables]
        return type(self)(rows, own, rival, self.n_classes)

    def basis(self) -> Floats:
        """Return an orthonormal basis E of the contrasts. Its first column rises evenly."""
        k = self.n_classes
        return np.linalg.qr(np.column_stack([np.ones(k), np.arange(k), np.eye(k)]))[0][:, 1:]

    def hessian(self, gram: Gram) -> Gram:
        return Hessian(gram, self)

    def coefficients(self, beta: Floats, n_rows: int, sign: float = -1.0) -> Floats:
        """Return B = Σ α eᵢaᵀ. `sign` is that of the rival in a."""
        first, size = self.rows * self.n_classes, n_rows * self.n_classes
        own, rival = (np.bincount(first + each, beta, size) for each in (self.own, self.rival))
        return (own + sign * rival).reshape(n_rows, self.n_classes)

    def of_rows(self, scores: Floats, sign: float = -1.0) -> Floats:
        """Return the margins a·zᵢ, given a row of scores z for each row."""
        return scores[self.rows, self.own] + sign * scores[self.rows, self.rival]

    def couple(self, block: Floats, others: Self) -> Floats:
        unit = np.eye(self.n_classes)
        block *= (unit[self.own] - unit[self.rival]) @ (unit[others.own] - unit[others.rival]).T
        return block

    def features(self, Z: Features) -> "JointFeatures":
        """Their weights V give the classes' W = EVᵀ."""
        return JointFeatures(Z, self, self.basis())


@dataclass(frozen=True)
class JointFeatures:
    """The matrix with a row zᵢ ⊗ Eᵀa for each variable. It answers as `Features` does."""

    Z: Features
    contrasts: Contrasts
    E: Floats
    sign: float = -1.0

    def __len__(self) -> int:
        return len(self.contrasts.rows)

    @property
    def width(self) -> int:
        return self.Z.width * self.E.shape[1]

    @property
    def row_entries(self) -> float:
        return self.Z.row_entries * self.E.shape[1]

    def __getitem__(self, variables: Indices) -> "JointFeatures":
        used, contrasts = self.contrasts[variables].compacted(len(self.Z))
        return replace(self, Z=self.Z[used], contrasts=contrasts)

    def blocks(self, variables: Indices) -> Iterator[tuple[slice, "JointFeatures"]]:
        for span in spans(len(variables), int(2 * BLOCK_VALUES / (self.Z.row_entries + 1))):
            check_cancelled()
            yield span, self[variables[span]]

    def mapped(self, function: Callable[[Floats], Floats]) -> "JointFeatures":
        """Bound each entry's size under a function that keeps products, such as abs."""
        return replace(self, Z=self.Z.mapped(function), E=function(self.E), sign=1.0)

    def class_weights(self, w: Floats) -> Floats:
        """Return a column of weights on Z for each class."""
        return w.reshape(self.Z.width, -1) @ self.E.T

    def times(self, w: Floats) -> Floats:
        return self.contrasts.of_rows(self.Z.times(self.class_weights(w)), self.sign)

    def combination(self, beta: Floats) -> Floats:
        B = self.contrasts.coefficients(beta, len(self.Z), self.sign)
        return (self.Z.combination(B) @ self.E).ravel()

    def explicit(self) -> Features:
        """Return the matrix itself."""
        Z, side = self.Z[self.contrasts.rows], self.E.shape[1]
        leads = self.E[self.contrasts.own] + self.sign * self.E[self.contrasts.rival]
        dense = Z.dense[:, :, np.newaxis] * leads[:, np.newaxis]
        if (rare := Z.sparse) is not None:
            values = rare.data[:, np.newaxis] * leads.repeat(np.diff(rare.indptr), axis=0)
            columns = side * rare.indices[:, np.newaxis].astype(np.intp) + np.arange(side)
            parts = values.ravel(), columns.ravel(), side * rare.indptr.astype(np.intp)
            rare = sparse.csr_array(parts, (len(Z), side * rare.shape[1]))
        return Features(dense.reshape(len(Z), side * Z.dense.shape[1]), rare)


class Hessian(Gram):
    """Q, where rows have several variables. Each entry of K is computed once."""

    def __init__(self, gram: Gram, variables: Variables) -> None:
        self.gram, self.variables = gram, variables
        self.dtype, self.entry_cost, self.compiled = gram.dtype, gram.entry_cost, gram.compiled
        self.has_rest, self.is_stored = gram.has_rest, gram.is_stored
        self.is_streamed = gram.is_streamed
        self.width = gram.width * variables.n_scores
        self.row_entries = gram.row_entries * variables.n_scores
        scales, length = gram.scales[variables.rows], variables.squared_length**0.5
        self.scales = Scales(length * scales.sizes, length * scales.noise)

    @cached_property
    def features(self) -> Any:
        return self.variables.features(self.gram.features)

    @cached_property
    def rest(self) -> Gram:
        return self.rebuilt(self.gram.rest) if self.width else self

    def rebuilt(self, distinct: Gram) -> Gram:
        return self if distinct is self.gram else Hessian(distinct, self.variables)

    def distinct(self) -> Gram:
        return self.gram

    def _compacted(self, variables: Indices | None) -> tuple[Indices, Variables]:
        return self.variables[variables].compacted(len(self.gram))

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        left, right = self.variables[rows], self.variables[columns]
        return left.couple(self.gram.block(left.rows, right.rows), right)

    def square(self, rows: Indices) -> Floats:
        variables = self.variables[rows]
        return variables.couple(self.gram.square(variables.rows), variables)

    def diagonal(self) -> Floats:
        return self.variables.squared_length * self.gram.diagonal()[self.variables.rows]

    def held(self, rows: Indices) -> tuple[Floats, Indices]:
        """Only SMO asks, so the variables are no contrasts."""
        used, variables = self._compacted(rows)
        if len(used) == len(rows):
            return self.gram.held(self.variables.rows[rows])
        matrix, positions = self.gram.held(used)
        return matrix, positions[variables.rows]

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        support, sources = self._compacted(columns)
        wanted, targets = (None, self.variables) if rows is None else self._compacted(rows)
        B = sources.coefficients(coefficients, len(support))
        return targets.of_rows(self.gram.product(support, B, wanted))

    def start_product(
        self, columns: Indices, coefficients: Floats, rows: Indices
    ) -> Callable[[], Floats]:
        (support, sources), (wanted, targets) = self._compacted(columns), self._compacted(rows)
        B = sources.coefficients(coefficients, len(support))
        finish = self.gram.start_product(support, B, wanted)
        return lambda: targets.of_rows(finish())

    def subset(self, rows: Indices) -> Gram:
        used, variables = self._compacted(rows)
        return Hessian(self.gram.subset(used), variables)

    def in_float32(self) -> Gram:
        return self.rebuilt(self.gram.in_float32())

    def every(self, stride: int) -> Indices:
        return np.flatnonzero(self.variables.rows % stride == 0)

    def with_repeats(self, marks: Mask) -> Mask:
        is_used = np.zeros(len(self.gram), dtype=bool)
        is_used[self.variables.rows[marks.nonzero()[0]]] = True
        return is_used.take(self.variables.rows)

    def retain(self, rows: Indices) -> None:
        self.gram.retain(self._compacted(rows)[0])

    def shrink_to(self, most_bytes: float) -> int:
        return self.gram.shrink_to(most_bytes)
