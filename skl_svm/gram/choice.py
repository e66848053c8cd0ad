"""Which kind of Gram a kernel gets."""

from skl_svm._runtime.arrays import Rows
from skl_svm.gram.base import Gram
from skl_svm.gram.computed import ComputedGram
from skl_svm.gram.linear import LinearGram
from skl_svm.gram.monomials import power_series
from skl_svm.gram.polynomial import PolynomialGram, needs_features
from skl_svm.kernels import Kernel
from skl_svm.kernels.reduction import is_linear


def gram_of(kernel: Kernel, X: Rows) -> Gram:
    """Bind a kernel to rows."""
    if is_linear(kernel):
        return LinearGram(kernel, X)
    series = power_series(kernel)
    if series is not None and needs_features(series, X):
        return PolynomialGram(kernel, series, X)
    return ComputedGram(kernel, X)
