"""From an earlier model to a guess at the next one's coefficients."""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm.fitting.machines import Machines
from skl_svm.fitting.model import Model
from skl_svm.kernels import Kernel
from skl_svm.kernels.rows import same_entries


def guess(earlier: Model, weights: Floats, C: float, machines: Indices, rows: Indices) -> Floats:
    """Return the β of these machines on these of the rows that carry weight, pair by pair.

    Rows on their bound follow it to the new C, and free rows stay. Scaling all of β would
    overshoot wherever C has stopped binding, which costs more steps than it saves.
    """
    support, rows = earlier.machines.support, np.flatnonzero(weights)[rows]
    column_of = np.full(len(weights), -1)
    column_of[support] = np.arange(len(support))
    columns, beta = column_of[rows], np.zeros(len(rows))
    if (is_support := columns >= 0).any():
        beta[is_support] = earlier.machines.coefficients[machines[is_support], columns[is_support]]
    if np.isfinite(C):
        was_bound = np.abs(beta) == earlier.report.C * weights[rows]
        beta = np.where(was_bound, np.sign(beta) * (C * weights[rows]), beta)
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
