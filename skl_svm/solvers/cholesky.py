"""The Cholesky factor of a matrix that may be singular."""

import numpy as np
from scipy import linalg

from skl_svm._runtime.arrays import EPSILON, Floats


def cholesky(K: Floats, sizes: Floats, diagonal: Floats | float = 0.0) -> Floats:
    """Return the lower factor of K + diag(diagonal), with the least ridge that allows it.

    K is singular where rows repeat or outnumber the features. The ridge shortens a Newton step
    but leaves the optimum where it is.
    """
    ridge = 16 * EPSILON * np.sqrt(len(K)) * sizes**2
    while np.isfinite(ridge).all():
        matrix = K.copy()
        matrix.flat[:: len(K) + 1] += diagonal + ridge
        factor, failed = linalg.lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if not failed:
            return factor
        with np.errstate(over="ignore"):
            ridge *= 16
    raise ArithmeticError("The matrix is not finite.")
