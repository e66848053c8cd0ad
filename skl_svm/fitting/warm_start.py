"""From an earlier model to a guess at the next one's coefficients."""

import numpy as np

from skl_svm._runtime.arrays import Floats, Rows, dense
from skl_svm.fitting.machines import Machines
from skl_svm.fitting.model import Model
from skl_svm.kernels import Kernel
from skl_svm.kernels.rows import same_entries


def guess(earlier: Model, weights: Floats, C: float, machine: int) -> Floats:
    """Return a machine's β on the rows whose weight is not 0. The solver makes it feasible.

    Rows on their bound follow it to the new C, and free rows stay. Scaling all of β would
    overshoot wherever C has stopped binding, which costs more steps than it saves.
    """
    row, beta = earlier.machines.coefficients[[machine]], np.zeros(len(weights))
    beta[earlier.machines.support] = dense(row)[0]
    beta, weights = beta[weights > 0], weights[weights > 0]
    if np.isfinite(C):
        was_bound = np.abs(beta) == earlier.report.C * weights
        beta = np.where(was_bound, np.sign(beta) * (C * weights), beta)
    return beta


def still_applies(earlier: Machines, kernel: Kernel | str, X: Rows) -> bool:
    """Tell whether the kind of kernel and the support vectors are in place, as far as is known.

    From a solution for other rows, a solver is right all the same, but slower than from none.
    """
    support, vectors = earlier.support, earlier.vectors
    if type(kernel) is not type(earlier.kernel) or len(support) == 0 or support.max() >= X.shape[0]:
        return False
    if vectors.shape[0] == 0 or object in (X.dtype, vectors.dtype):
        return True
    found = X[support]
    return found.shape == vectors.shape and same_entries(found, vectors)
