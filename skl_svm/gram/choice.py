"""Which kind of Gram a kernel gets."""

from skl_svm._runtime.arrays import Rows
from skl_svm.gram.computed import ComputedGram
from skl_svm.gram.linear import LinearGram
from skl_svm.gram.monomials import power_series
from skl_svm.gram.polynomial import PolynomialGram, needs_features
from skl_svm.kernels import Kernel
from skl_svm.kernels.reduction import is_linear


def gram_of(kernel: Kernel, X: Rows, n_rows: int | None = None) -> ComputedGram:
    """Bind a kernel to rows. If they are a sample of `n_rows`, choose as for so many."""
    if is_linear(kernel):
        return LinearGram(kernel, X)
    series = power_series(kernel)
    if series is not None and needs_features(series, X, n_rows or X.shape[0]):
        return PolynomialGram(kernel, series, X)
    return ComputedGram(kernel, X)
