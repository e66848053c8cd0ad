"""The interior point's systems where K ≈ ZZᵀ has few columns, with no matrix on the variables.

Z is a linear kernel's d features, or an incomplete Cholesky factor of another kernel (Fine and
Scheinberg, "Efficient SVM training using low-rank kernel representations", 2001).

Then Q = ΦΦᵀ, where a variable's row of Φ is a ⊗ x. By Woodbury's identity, with S = D⁻¹,

    (D + Q)⁻¹ = S − SΦ(I + ΦᵀSΦ)⁻¹ΦᵀS,

and the matrix in the middle has side kd. Each pair of classes adds to four of its d×d blocks.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from skl_svm._runtime.arrays import Floats, spans
from skl_svm._runtime.threads import check_cancelled
from skl_svm.gram import Gram, LinearGram
from skl_svm.solvers.active_set import cholesky
from skl_svm.solvers.joint.problem import Rivalries

# The identity cancels digits as D falls, so D is kept above this share of Q's diagonal.
_FLOOR = 1e-11


def diagonal_of(gram: Gram) -> Floats:
    if isinstance(gram, LinearGram):
        return gram.points.norms
    rows = np.arange(len(gram))
    return np.concatenate([gram.square(rows[span]).diagonal() for span in spans(len(rows), 64)])


def features_of(gram: Gram, flat: float, most_columns: int) -> Floats:
    """Return a Z that leaves at most `flat` of any row's curvature, if `most_columns` can."""
    if isinstance(gram, LinearGram):
        return gram.features.toarray()
    origin = gram.scales.sizes.argmin()
    shifts = gram.block(np.array([origin]))[0]
    shifts = shifts - shifts[origin] / 2
    left, columns = diagonal_of(gram) - 2 * shifts, np.zeros((most_columns, len(gram)))
    for rank in range(most_columns):
        check_cancelled()
        pivot = left.argmax()
        if left[pivot] <= flat:
            return columns[: max(rank, 1)].T.copy()
        entries = gram.block(np.array([pivot]))[0] - shifts - shifts[pivot]
        columns[rank] = (entries - columns[:rank, pivot] @ columns[:rank]) / np.sqrt(left[pivot])
        left -= columns[rank] ** 2
    return columns.T.copy()


class LowRankHessian:
    """Q, for all the variables of a problem."""

    def __init__(self, Z: Floats, rivalries: Rivalries, sizes: Floats) -> None:
        self._Z, self._rivalries, self.sizes = Z, rivalries, sizes

    def _pull(self, alpha: Floats) -> Floats:
        """Return Φᵀα, which is W."""
        return self._rivalries.coefficients(alpha, len(self._Z)).T @ self._Z

    def _margins(self, W: Floats) -> Floats:
        """Return ΦW."""
        return self._rivalries.margins(self._Z @ W.reshape(-1, self._Z.shape[1]).T)

    def times(self, beta: Floats) -> Floats:
        return self._margins(self._pull(beta))

    def inverse(self, diagonal: Floats) -> Callable[[Floats], Floats]:
        S = 1 / (diagonal + _FLOOR * self.sizes**2)
        k, d = self._rivalries.n_classes, self._Z.shape[1]
        # Column j holds −S against rival j, and the row's own column is positive.
        stiffness = self._rivalries.coefficients(S, len(self._Z))
        blocks = np.zeros((k, d, k, d))
        for own in range(k):
            members = stiffness[:, own] > 0
            Z, weights = self._Z[members], stiffness[members]
            for rival in np.delete(np.arange(k), own):
                link = (Z.T * weights[:, rival]) @ Z
                blocks[own, :, rival] += link
                blocks[rival, :, own] += link
                blocks[own, :, own] -= link
                blocks[rival, :, rival] -= link
        middle = blocks.reshape(k * d, k * d)
        factor = cholesky(middle, np.sqrt(middle.diagonal()), 1.0)

        def solve(right_side: Floats) -> Floats:
            W = linalg.lapack.dpotrs(factor, self._pull(S * right_side).ravel(), lower=True)[0]
            return S * (right_side - self._margins(W))

        return solve
