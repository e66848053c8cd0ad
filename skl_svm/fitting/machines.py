"""Fitted machines that share a kernel and support vectors.

Far from 0, the b of f(x) = Σβⱼk(xⱼ, x) + b is a huge number that cancels the rest of the score, and
holds too few of the digits that matter. So machines keep their fit's origin and their intercepts
about that point, and work out the plain b when it is asked for.
"""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Rows, dense
from skl_svm._runtime.caller import default_errstate
from skl_svm._runtime.threads import team
from skl_svm.fitting.bound import may_use_threads
from skl_svm.fitting.held_out import GramExpansion
from skl_svm.gram import Gram
from skl_svm.gram.expansion import (
    Decoder,
    Expansion,
    LinearExpansion,
    coefficient_sums,
    expansion_of,
)
from skl_svm.gram.origin import Origin
from skl_svm.kernels import Kernel
from skl_svm.kernels.reduction import is_linear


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
    """Each machine's w on the columns, or on a polynomial's monomials. It then makes the scores."""
    is_centred: bool = False
    """Whether the scores are those of the Gram's K alone, even if Σβ is not 0."""
    scoring_gram: Gram | None = None
    """If there is one, `vectors` and new rows are positions in it."""

    @cached_property
    def expansion(self) -> Expansion:
        if self.scoring_gram is not None:
            return GramExpansion(
                self.scoring_gram, self.vectors, self.coefficients, self.intercepts
            )
        if not isinstance(self.kernel, Kernel):
            return LinearExpansion(self.coefficients, self.intercepts, Origin(), self.support)
        parts = self.vectors, self.coefficients, self.intercepts, self.counts
        return expansion_of(self.kernel, self.origin, *parts, self._sums, self.weights)

    @cached_property
    def _sums(self) -> Floats:
        sums = coefficient_sums(self.coefficients)
        return np.zeros_like(sums) if self.is_centred else sums

    def check_linear(self) -> None:
        """Refuse to show weights on the columns, unless the kernel has them."""
        if not (isinstance(self.kernel, Kernel) and is_linear(self.kernel)):
            raise AttributeError("This model has no coef_: only a linear kernel has one.")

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
        if self.weights is not None and self._sums.any():  # A constant term does not cancel.
            assert isinstance(self.kernel, Kernel)
            shifts = shifts + self._sums * self.kernel(np.zeros((1, self.vectors.shape[1])))[0, 0]
        return self.intercepts - shifts

    def with_intercepts(self, plain_intercepts: Floats) -> Self:
        return replace(
            self, intercepts=self.intercepts + (plain_intercepts - self.plain_intercepts)
        )

    def with_weights(self, weights: Floats) -> Self:
        changed = replace(self, weights=np.asfortranarray(dense(weights)))
        return changed.with_intercepts(self.plain_intercepts)

    def with_coefficients(self, coefficients: Any) -> Self:
        """A linear model goes on predicting by w, and its β gives `certify` the dual bound."""
        keeps_weights = isinstance(self.kernel, Kernel) and is_linear(self.kernel)
        weights = self.weights if keeps_weights else None
        changed = replace(self, coefficients=coefficients, weights=weights)
        return changed.with_intercepts(self.plain_intercepts)
