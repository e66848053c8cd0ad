"""The Gram of a polynomial kernel by its explicit features, and when that is the better way."""

import numpy as np
from numpy.polynomial.polynomial import polyval
from sklearn.utils.extmath import row_norms

from skl_svm._runtime.arrays import Floats, Rows, dense, spans
from skl_svm._runtime.threads import parallel_map
from skl_svm.gram.basis import LEAST_SIZE, Basis
from skl_svm.gram.computed import LARGEST_ENTRY
from skl_svm.gram.linear import Features, LinearGram
from skl_svm.gram.monomials import count_monomials
from skl_svm.kernels import Kernel
from skl_svm.kernels.points import ORIGIN_SAMPLE

# Past this many features, or this many values of theirs, their time and memory are too much.
_MOST_FEATURES, _MOST_VALUES = 2048, 2**26
# The range of a kernel is its largest value over the finest detail that a fit must resolve. From a
# wide one on, features are faster if they are few. From the widest on, only they keep the digits.
_WIDE_RANGE, _WIDEST_RANGE = 1e3, 1e6
# Where classes overlap β is about C, so the margin tells details of 1/C. These are C = 1e6 and 1.
_DETAILS = 1e-6, 1.0
# Features are few from this many rows for each.
_ROWS_PER_FEATURE = 10
_BLOCK_VALUES = 2**18


def features_fit(n_rows: int, n_columns: int, degree: int) -> bool:
    """Tell whether explicit features are few enough to hold."""
    count = count_monomials(n_columns, degree)
    return count <= _MOST_FEATURES and n_rows * count <= _MOST_VALUES


def needs_features(series: Floats, X: Rows, n_rows: int) -> bool:
    """Tell whether the kernel Σ cₚ(x·z)ᵖ is badly scaled on `X`, and has features few enough."""
    n_columns, degree = X.shape[1], len(series) - 1
    if degree < 1 or not features_fit(n_rows, n_columns, degree):
        return False
    sample, varying = X[:: max(1, X.shape[0] // ORIGIN_SAMPLE)], np.append(0.0, series[1:])
    with np.errstate(over="ignore", invalid="ignore"):
        largest = polyval(row_norms(X, squared=True).max(), varying)
    if not largest < LARGEST_ENTRY:
        return False  # Any Gram refuses it.
    K = polyval(dense(sample @ sample.T), varying)
    typical_distance = np.median(K.diagonal() + K.diagonal()[:, np.newaxis] - 2 * K)
    detail = np.clip(typical_distance, *_DETAILS)
    rows_per_feature = n_rows / count_monomials(n_columns, degree)
    if rows_per_feature >= _ROWS_PER_FEATURE:
        return bool(largest > _WIDE_RANGE * detail)
    if rows_per_feature < 2 and largest > _WIDEST_RANGE * detail:
        # So few rows can be separated (Cover, 1965), with a β that shrinks as the kernel grows.
        detail = max(detail, np.linalg.eigvalsh(K)[0])
    return bool(largest > _WIDEST_RANGE * detail)


class PolynomialGram(LinearGram):
    """The kernel Σ cₚ(x·z)ᵖ. The rows of Z are its rotated features, less those of the origin m.

    Its "columns" are the coordinates of a `Basis`, other than 1.
    """

    def __init__(self, kernel: Kernel, series: Floats, X: Rows) -> None:
        self._kernel, self._n_columns = kernel, X.shape[1]
        with np.errstate(over="ignore", invalid="ignore"):
            psi, sizes = Basis.around(X, len(series) - 1)
            sizes[0] = LEAST_SIZE  # Z leaves out the features of m, which come with the monomial 1.
            graded = psi.graded(psi.taylor(np.append(0.0, series[1:])), sizes)
        at_origin, R = graded[:, 0], graded[:, 1:]
        Z = np.empty((X.shape[0], len(R)))

        def fill(span: slice) -> None:
            with np.errstate(over="ignore", invalid="ignore"):
                np.matmul(psi(X[span])[:, 1:], R.T, out=Z[span])

        parallel_map(fill, spans(len(Z), _BLOCK_VALUES // len(psi)))
        self._basis, self._root, self._order = psi, R.T, slice(None)
        self._bind(Features(Z, None), psi.origin, at_origin)

    def _coordinates(self, X: Floats) -> Floats:
        return self._basis(X)[:, 1:]
