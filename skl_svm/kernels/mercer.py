"""Whether a kernel is valid on given rows: its Gram matrix symmetric and positive semidefinite."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from skl_svm._runtime.arrays import EPSILON, EPSILON32, Floats
from skl_svm._runtime.caller import default_errstate
from skl_svm.kernels.algebra import as_kernel
from skl_svm.kernels.plain import is_symmetric

JUDGED_ROWS = 512
"""A fit judges a user's kernel on this many rows, spread over the data. The cost is cubic."""
# Rounding is never taken to move an eigenvalue by more than this share of the centred matrix.
_LARGEST_EXCUSE = 1e-3
_TINY = float(np.finfo(np.float64).tiny)


@dataclass(frozen=True)
class MercerReport:
    """What `check_mercer` found. The verdicts allow for float32, and for noise between calls.

    Attributes
    ----------
    symmetric : bool
    asymmetry : float
        The largest difference between k(x, z) and k(z, x).
    smallest_eigenvalue : float
        Of the Gram matrix's symmetric part.
    valid : bool
        Whether the matrix is symmetric and positive semidefinite.

    Examples
    --------
    >>> from skl_svm.kernels import Linear, check_mercer
    >>> check_mercer(Linear(), [[1, 0], [0, 2]])
    MercerReport(symmetric=True, asymmetry=0.0, smallest_eigenvalue=1.0, valid=True)
    """

    symmetric: bool
    asymmetry: float
    smallest_eigenvalue: float
    valid: bool


@default_errstate
def check_mercer(kernel: Any, X: Any) -> MercerReport:
    """Test a kernel on the rows `X`. One failure refutes it; passing is evidence, not proof.

    Parameters
    ----------
    kernel : Kernel or callable
    X : array-like, sparse matrix or sequence of objects
        The whole matrix is formed and decomposed, so a few hundred rows serve best.

    Returns
    -------
    MercerReport

    Examples
    --------
    >>> import numpy as np
    >>> from skl_svm.kernels import check_mercer
    >>> check_mercer(lambda X, Z: np.tanh(X @ Z.T - 1), [[0], [1], [2]]).valid
    False
    """
    kernel = as_kernel(kernel)
    matrix = kernel(X)
    smallest = float(linalg.eigvalsh((matrix + matrix.T) / 2, subset_by_index=(0, 0))[0])
    symmetric, least = is_symmetric(matrix), -_eigenvalue_rounding(matrix)
    if not (symmetric and smallest >= least):
        noise = matrix - kernel(X)
        symmetric, least = is_symmetric(matrix, np.abs(noise).max()), least - linalg.norm(noise, 2)
    return MercerReport(
        symmetric=symmetric,
        asymmetry=float(np.abs(matrix - matrix.T).max()),
        smallest_eigenvalue=smallest,
        valid=symmetric and bool(smallest >= least),
    )


def is_semidefinite_when_centred(matrix: Floats) -> bool:
    """Tell whether βᵀKβ ≥ 0 wherever Σβ = 0, which is all that makes an SVM's dual concave."""
    means = matrix.mean(axis=0)
    centred = matrix - means
    centred -= (means - means.mean())[:, np.newaxis]
    rounding = _eigenvalue_rounding(matrix)
    # A large constant in a float64 kernel must not excuse a fault of the size of the signal.
    least = rounding * EPSILON / EPSILON32 + _TINY
    allowed = np.clip(_LARGEST_EXCUSE * np.linalg.norm(centred), least, rounding + _TINY)
    centred.flat[:: len(matrix) + 1] += allowed
    return linalg.lapack.dpotrf(centred.T, overwrite_a=True)[1] == 0


def _eigenvalue_rounding(matrix: Floats) -> float:
    """Bound how far a few float32 roundings of each entry can move an eigenvalue."""
    return 4 * EPSILON32 * float(np.linalg.norm(matrix))
