"""The interior point's systems for a linear kernel on d columns, with no matrix on the variables.

Here Q = ΦΦᵀ, where a variable's row of Φ is a ⊗ x. By Woodbury's identity, with S = D⁻¹,

    (D + Q)⁻¹ = S − SΦ(I + ΦᵀSΦ)⁻¹ΦᵀS,

and the matrix in the middle has side kd. Each pair of classes adds to four of its d×d blocks.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from skl_svm._runtime.arrays import Floats
from skl_svm.gram import LinearGram
from skl_svm.solvers.active_set import cholesky
from skl_svm.solvers.joint.problem import Rivalries

# The identity cancels digits as D falls, so D is kept above this share of Q's diagonal.
_FLOOR = 1e-11


class LowRankHessian:
    """Q, for all the variables of a problem."""

    def __init__(self, gram: LinearGram, rivalries: Rivalries, sizes: Floats) -> None:
        self._Z, self._rivalries, self.sizes = gram.features.toarray(), rivalries, sizes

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
