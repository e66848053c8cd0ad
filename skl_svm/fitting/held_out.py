"""Scores of held-out rows, read from the Gram that their model was fitted on."""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm.gram import Gram, LinearGram
from skl_svm.gram.expansion import Expansion
from skl_svm.gram.wide import WideGram


class GramExpansion(Expansion):
    """An expansion whose support vectors and new rows are both positions in one Gram."""

    def __init__(
        self, gram: Gram, support: Indices, coefficients: Floats, intercepts: Floats
    ) -> None:
        self._gram, self._support = gram, support
        self._coefficients, self.intercepts = coefficients, intercepts

    def intercept_shifts(self) -> Floats:
        return self._coefficients @ self._gram.dropped_terms(self._support)

    def only(self, machine: int) -> Expansion:
        used = np.flatnonzero(self._coefficients[machine])
        beta = self._coefficients[[machine]][:, used]
        return GramExpansion(self._gram, self._support[used], beta, self.intercepts[[machine]])

    def _scores(self, X: Rows, *, float32: bool, n_rows: int) -> tuple[Floats, Floats | float]:
        gram = self._gram.in_float32() if float32 else self._gram
        if isinstance(gram, WideGram):
            gram = gram.stored()
        beta = self._coefficients[0] if len(self.intercepts) == 1 else self._coefficients.T
        scores = np.atleast_2d(gram.product(self._support, beta, X).T)
        scores += self.intercepts[:, np.newaxis]
        if gram.dtype == np.float64:
            return scores, 0.0
        vectors, rows = gram.scales[self._support], gram.scales[X]
        reach = np.abs(self._coefficients) @ np.column_stack([vectors.noise, vectors.sizes])
        return scores, reach @ np.stack([rows.sizes, rows.noise])


class FeatureExpansion(Expansion):
    """The same by weights on the Gram's features, for machines whose β does not hold w's digits."""

    def __init__(self, gram: LinearGram, weights: Floats, intercepts: Floats) -> None:
        self._gram, self._weights, self.intercepts = gram, weights, intercepts

    def intercept_shifts(self) -> Floats:
        return self._weights @ self._gram.origin

    def only(self, machine: int) -> Expansion:
        return FeatureExpansion(self._gram, self._weights[[machine]], self.intercepts[[machine]])

    def _scores(self, X: Rows, *, float32: bool, n_rows: int) -> tuple[Floats, float]:
        return (self._gram.features_at(X).times(self._weights.T) + self.intercepts).T, 0.0
