"""Fitted machines that share a kernel and support vectors.

Far from 0, the b of f(x) = Σβⱼk(xⱼ, x) + b is a huge number that cancels the rest of the score, and
holds too few of the digits that matter. So machines keep their fit's origin and their intercepts
about that point, and work out the plain b when it is asked for.
"""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm._runtime.caller import default_errstate
from skl_svm._runtime.memory import check_memory
from skl_svm._runtime.threads import team
from skl_svm.fitting.bound import may_use_threads
from skl_svm.fitting.held_out import FeatureExpansion, GramExpansion
from skl_svm.gram import Gram, LinearGram
from skl_svm.gram.columns import among_columns, on_columns, used_columns
from skl_svm.gram.expansion import (
    Decoder,
    Expansion,
    KernelExpansion,
    PolynomialExpansion,
    coefficient_sums,
)
from skl_svm.gram.linear_expansion import ImpliedExpansion, LinearExpansion, PrecomputedExpansion
from skl_svm.gram.origin import Origin
from skl_svm.kernels import Kernel
from skl_svm.kernels.reduction import is_linear, linear_map


@dataclass(frozen=True, eq=False)
class Machines:
    """The scores ``coefficients @ kernel(vectors, X) + plain_intercepts[:, None]``."""

    kernel: Kernel | str
    support: Indices
    """The support vectors' positions among the training rows."""
    vectors: Rows
    counts: Indices
    """They cut the support vectors into runs that share machines: the classes."""
    coefficients: Any
    """β, with a row per machine. It is sparse where most of it is 0."""
    origin: Origin
    intercepts: Floats
    weights: Floats | None
    """Each machine's w on the columns, or on a polynomial's monomials. It then makes the scores.

    A linear model may leave out weights that its support vectors imply: see `fitting.weights`.
    """
    is_centred: bool = False
    """Whether the scores are those of the Gram's K alone, even if Σβ is not 0."""
    scoring_gram: Gram | None = None
    """If there is one, `vectors` and new rows are positions in it."""
    columns: Indices | None = None
    """The columns that `weights` are on, or None for all. The other weights are 0."""

    @cached_property
    def expansion(self) -> Expansion:
        kernel, origin, vectors, gram = self.kernel, self.origin, self.vectors, self.scoring_gram
        beta, weights, b = self.coefficients, self.weights, self.intercepts
        if isinstance(gram, LinearGram) and weights is not None:
            return FeatureExpansion(gram, weights, b)
        if gram is not None:
            return GramExpansion(gram, vectors, beta, b)
        if not isinstance(kernel, Kernel):
            return PrecomputedExpansion(beta, b, self.support)
        if self.is_linear and weights is None:
            slope = linear_map(kernel, vectors.shape[1]) ** 2
            return ImpliedExpansion(vectors, slope * beta, slope * self._sums, b, origin)
        if weights is None:
            return KernelExpansion(kernel, origin, vectors, beta, b, self.counts, self._sums)
        if self.is_linear:
            return LinearExpansion(weights, b, origin, self.columns)
        return PolynomialExpansion(kernel, origin, vectors.shape[1], weights, b)

    @property
    def is_linear(self) -> bool:
        return isinstance(self.kernel, Kernel) and is_linear(self.kernel)

    @cached_property
    def _sums(self) -> Floats:
        sums = coefficient_sums(self.coefficients)
        return np.zeros_like(sums) if self.is_centred else sums

    def check_linear(self) -> None:
        """Refuse to show weights on the columns, unless the kernel has them."""
        if not self.is_linear:
            raise AttributeError("This model has no coef_: only a linear kernel has one.")

    def linear_weights(self) -> Any:
        """Return a linear model's w on all columns. It is sparse where it is not held whole."""
        assert isinstance(self.expansion, LinearExpansion)
        return among_columns(
            self.expansion.weights(), self.expansion.columns, self.vectors.shape[1]
        )

    def with_whole_weights(self) -> Self:
        """Return the same linear machines, with dense weights on all columns."""
        if self.weights is not None and self.columns is None:
            return self
        return replace(self, weights=_by_column(self.linear_weights()), columns=None)

    def without_unused_columns(self) -> Self:
        """Return the same machines with no weights on the columns where all are 0, if most are."""
        if self.weights is None or self.columns is not None or not self.is_linear:
            return self
        used = np.union1d(np.flatnonzero(self.weights.any(axis=0)), self.origin.columns)
        if not 0 < 2 * len(used) < self.weights.shape[1]:
            return self
        return replace(self, weights=_by_column(self.weights[:, used]), columns=used)

    def lean_vectors(self) -> Rows:
        """Return the support vectors, without any columns of zeros that the kernel ignores."""
        vectors, kernel = self.vectors, self.kernel
        if not self.is_linear or np.ndim(linear_map(cast(Kernel, kernel), vectors.shape[1])):
            return vectors
        return on_columns(vectors, used_columns(vectors))

    def team(self, X: Rows) -> AbstractContextManager[None]:
        """One row has no use for threads, and is scored sooner than a team forms."""
        return nullcontext() if X.shape[0] == 1 else team(parallel=may_use_threads(self.kernel))

    def decode(self, X: Rows, decoder: Decoder) -> Any:
        """Decode the float64 scores of `X`, block by block."""
        with self.team(X):
            return self.expansion.decode(X, decoder)

    @cached_property
    @default_errstate
    def plain_intercepts(self) -> Floats:
        """The b that goes with the whole kernel, or with w·x."""
        shifts = self.expansion.intercept_shifts()
        has_weights = self.weights is not None or self.is_linear
        if has_weights and self._sums.any():  # A constant term does not cancel.
            assert isinstance(self.kernel, Kernel)
            zero = np.zeros((1, self.lean_vectors().shape[1]))
            shifts = shifts + self._sums * self.kernel(zero)[0, 0]
        return self.intercepts - shifts

    def with_intercepts(self, plain_intercepts: Floats) -> Self:
        return replace(
            self, intercepts=self.intercepts + (plain_intercepts - self.plain_intercepts)
        )

    def with_weights(self, weights: Floats) -> Self:
        changed = replace(self, weights=_by_column(weights), columns=None)
        return changed.with_intercepts(self.plain_intercepts)

    def with_coefficients(self, coefficients: Any) -> Self:
        """A linear model goes on predicting by w, and its β gives `certify` the dual bound."""
        weights, columns = None, None
        if isinstance(self.expansion, LinearExpansion) and self.is_linear:
            weights, columns = _by_column(self.expansion.weights()), self.expansion.columns
        changed = replace(self, coefficients=coefficients, weights=weights, columns=columns)
        return changed.with_intercepts(self.plain_intercepts)


def _by_column(weights: Any) -> Floats:
    """Return weights as an array in the order in which sparse rows read them."""
    if not sparse.issparse(weights):
        return np.asfortranarray(weights)
    cure = "Predictions do not need it, and SVC gives it as a sparse matrix after a sparse fit."
    check_memory(8 * math.prod(weights.shape), f"A dense coef_ of shape {weights.shape}", cure)
    return weights.toarray(order="F")
