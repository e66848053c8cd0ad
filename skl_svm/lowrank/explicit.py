"""Features of a linear or polynomial kernel that come from its own, and need no kernel value.

A kernel value squares the features, so it loses any that is 1e8 times smaller than the largest.
Here the landmarks' span is found in stages. Each pivots among what the last has left, and rotates
that part away, so the next one sees smaller features at full precision.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, cast

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import row_norms

from skl_svm._runtime.arrays import EPSILON, Floats, Indices, Rows
from skl_svm.kernels import Kernel
from skl_svm.kernels.views import WHOLE_ROWS
from skl_svm.lowrank.cholesky import pivoted_cholesky
from skl_svm.lowrank.feature_map import FeatureMap
from skl_svm.prepare import Choices, Space
from skl_svm.prepare.frame import Frame
from skl_svm.prepare.monomials import Basis, count_monomials, features_fit, power_series

# A stage takes pivots down to this share of the largest squared residual. Deeper ones are fewer,
# but their landmarks are nearer to dependent, and leave more rounding.
_STAGE_DEPTH = 1e-6
# What is below this share of the terms that it was summed from is taken for that rounding.
_ROUNDING = 10 * EPSILON / _STAGE_DEPTH**0.5


def highest_rank(kernel: Kernel, X: Rows) -> float:
    """Return the number of a polynomial kernel's features, and for any other infinity."""
    if (series := _series(kernel)) is None:
        return math.inf
    return sum(count_monomials(X.shape[1] - 1, int(degree)) for degree in np.flatnonzero(series))


def has_explicit_features(kernel: Kernel, X: Rows) -> bool:
    """Tell whether the kernel has features of its own that are few enough for these rows."""
    degree = _degree(kernel, X)
    return degree > 0 and features_fit(X.shape[0], X.shape[1], degree)


class _Rest(NamedTuple):
    """The kernel's features that no landmark has taken, as combinations of the monomials."""

    projection: Floats
    magnitudes: Floats
    """The size of the terms that each entry of the projection was summed from."""

    def beyond_rounding(self, values: Floats) -> Floats:
        features = values @ self.projection.T
        return features * (np.abs(features) > _ROUNDING * (np.abs(values) @ self.magnitudes.T))

    def rotated(self, rotation: Floats) -> "_Rest":
        return _Rest(rotation @ self.projection, np.abs(rotation) @ self.magnitudes)


@dataclass(frozen=True)
class ExplicitMap(FeatureMap):
    """φ(x) = projection · ψ(x), where ψ holds the coordinates of a `Basis`."""

    rest: _Rest | None = None
    """Only a fit has it."""

    @classmethod
    def of(cls, kernel: Kernel, X: Rows, most: int, rng: np.random.RandomState) -> Self:
        """Return a map of at most `most` features, with landmarks among the rows `X`."""
        psi = Basis.around(X, _degree(kernel, X))
        values, landmarks = psi(X), np.empty(0, np.intp)
        R = psi.graded(_taylor(kernel, psi, X), psi.sizes(X))
        taken, rest = R[:0], _Rest(R, np.abs(R))
        while len(taken) < most and (residuals := rest.beyond_rounding(values)).any():
            pivots = _pivots(residuals / np.abs(residuals).max(), most - len(taken), rng)
            along, across = np.split(_rotation(residuals[pivots]), [len(pivots)])
            taken, rest = np.vstack([taken, along @ rest.projection]), rest.rotated(across)
            landmarks = np.concatenate([landmarks, pivots])
        return cls(kernel, Choices({"polynomial": psi.origin}), X[landmarks], taken, rest)

    @cached_property
    def basis(self) -> Basis:
        degree = _degree(self.kernel, self.landmarks)
        return Basis(self.choices.origins["polynomial"], self.landmarks.shape[1], degree)

    def _write(self, X: Rows, features: Floats, n_rows: int) -> None:
        features[:] = self.basis(X) @ self.projection.T

    def residuals(self, X: Rows, whole: Floats) -> tuple[Floats, Floats]:
        assert self.rest is not None
        residuals = self.rest.beyond_rounding(self.basis(X))
        return row_norms(residuals, squared=True), np.zeros(len(residuals))


def _series(kernel: Kernel) -> Floats | None:
    found = power_series(kernel._recorded())
    return found[1] if found and found[0] == WHOLE_ROWS else None


def _degree(kernel: Kernel, X: Rows) -> int:
    if (series := _series(kernel)) is not None:
        return len(series) - 1
    return int(Space(kernel, X[:1], Choices()).linear_frame is not None)


def _taylor(kernel: Kernel, psi: Basis, X: Rows) -> Floats:
    """Return the kernel's features, by the monomials of x − m."""
    if (series := _series(kernel)) is not None:
        return psi.taylor(series)
    space, T = Space(kernel, X[:1], Choices()), psi.taylor(np.ones(2))
    return np.vstack(
        [space.constant**0.5 * T[:1], cast(Frame, space.linear_frame).root[0].T @ T[1:]]
    )


def _pivots(Z: Floats, most: int, rng: np.random.RandomState) -> Indices:
    """Choose rows that span the large part of Z, whose largest entry is 1."""
    diagonal = row_norms(Z, squared=True)
    floor = np.full(len(Z), _STAGE_DEPTH * diagonal.max())
    most = min(most, Z.shape[1])
    return pivoted_cholesky(lambda i, j: Z[i] @ Z[j].T, diagonal, floor, most, rng).pivots


def _rotation(landmarks: Floats) -> Floats:
    """Return an orthogonal matrix whose first rows span these, with the signs of Gram-Schmidt."""
    order = np.argsort(-np.abs(landmarks).max(axis=0), kind="stable")
    Q, R, _ = linalg.qr(landmarks.T[order], pivoting=True)
    Q[:, : len(landmarks)] *= np.where(R.diagonal() < 0, -1, 1)
    return Q[order.argsort()].T
