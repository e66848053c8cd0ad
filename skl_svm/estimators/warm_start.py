"""From an earlier model to a guess at the next one's coefficients."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows


@dataclass(frozen=True)
class Start:
    """An earlier fit's β, with a row per machine of `coding` and a column per row in `support`."""

    coefficients: Any
    support: Indices
    coding: Any
    C: float

    def guess(self, weights: Floats, C: float, machine: int) -> Floats:
        """Return a machine's β on the rows whose weight is not 0. The scheme makes it feasible.

        Rows on their bound follow it to the new C, and free rows stay. Scaling all of β would
        overshoot wherever C has stopped binding, which costs more steps than it saves.
        """
        earlier, beta = self.coefficients[[machine]], np.zeros(len(weights))
        beta[self.support] = earlier.toarray()[0] if sparse.issparse(earlier) else earlier[0]
        was_bound = np.abs(beta) == self.C * weights
        return np.where(was_bound, np.sign(beta) * (C * weights), beta)[weights > 0]


def still_holds(X: Rows, support: Indices, vectors: Rows) -> bool:
    """Tell whether `X` has an earlier fit's support vectors in their places, as far as is known.

    From a solution for other rows, a solver is right all the same, but slower than from none.
    """
    if len(support) == 0 or support.max() >= X.shape[0]:
        return False
    if vectors.shape[0] == 0 or object in (X.dtype, vectors.dtype):
        return True
    found = X[support]
    return found.shape == vectors.shape and not (found != vectors).sum()
