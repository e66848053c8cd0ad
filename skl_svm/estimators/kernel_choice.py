"""From the parameters `kernel`, `sigma`, `gamma`, `degree` and `coef0` to one kernel object."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from skl_svm._runtime.arrays import Floats, Rows
from skl_svm.estimators.base import check_choice, check_positive
from skl_svm.kernels import Gaussian, Kernel, Linear, Polynomial
from skl_svm.kernels.algebra import as_kernel
from skl_svm.kernels.base import OVERFLOW

PRECOMPUTED = "precomputed"
_NAMES = ("linear", "poly", "rbf", "gaussian", PRECOMPUTED)
_USE_A_CALLABLE = "To use it all the same, pass it as a callable: kernel=lambda X, Z: ..."


@dataclass(frozen=True)
class KernelChoice:
    """The parameters of an estimator that choose its kernel."""

    kernel: Any
    sigma: Any
    gamma: Any
    degree: Any
    coef0: Any

    def is_named(self, *names: str) -> bool:
        return isinstance(self.kernel, str) and self.kernel in names

    @property
    def has_default_width(self) -> bool:
        """Whether this is the Gaussian, with its width left to us."""
        return self.is_named("rbf", "gaussian") and self.sigma is None and self.gamma is None

    @property
    def needs_vectors(self) -> bool:
        return isinstance(self.kernel, str) or as_kernel(self.kernel)._needs_vectors

    def check(self) -> None:
        if self.is_named("sigmoid"):
            raise ValueError(
                '"sigmoid" is not a valid kernel: it is not positive semidefinite. '
                + _USE_A_CALLABLE
            )
        if isinstance(self.coef0, Real) and self.coef0 < 0:
            raise ValueError(
                "A negative coef0 does not give a valid kernel: it is not positive semidefinite. "
                + _USE_A_CALLABLE
            )
        check_positive("coef0", self.coef0, or_zero=True)
        check_positive("degree", self.degree, or_zero=True, whole=True)
        if self.sigma is not None and self.gamma is not None:
            raise ValueError(
                "sigma and gamma both set the width (gamma = 1/sigma²). Give sigma alone, or gamma "
                "alone, and leave the other as None."
            )
        if self.sigma is not None:
            check_positive("sigma", self.sigma)
        if isinstance(self.gamma, str):
            check_choice("gamma", self.gamma, ("scale", "auto"))
        elif self.gamma is not None:
            check_positive("gamma", self.gamma, or_zero=True)

        if not callable(self.kernel):
            check_choice("kernel, unless it is a kernel object or a callable,", self.kernel, _NAMES)
            return
        as_kernel(self.kernel)._check()
        if self.sigma is not None or self.gamma is not None:
            names = self.kernel.get_params() if hasattr(self.kernel, "get_params") else {}
            keys = " or ".join(f"kernel__{name}" for name in names) or "the kernel itself"
            raise ValueError(
                f"{'gamma' if self.sigma is None else 'sigma'} applies only to a kernel given by "
                f"name, not to {self.kernel!r}. Set its parameters through {keys}."
            )

    def resolve(self, X: Rows, sample_weight: Floats) -> Kernel | str:
        """Return a new kernel object for these rows, or "precomputed"."""
        if not isinstance(self.kernel, str):
            return as_kernel(self.kernel)
        if self.kernel == PRECOMPUTED:
            return PRECOMPUTED
        if self.kernel == "linear":
            return Linear()
        gamma = self._gamma(X, sample_weight)
        kernel: Kernel
        if gamma == 0:
            kernel = Polynomial(degree=0)  # A constant, as in SVC.
        elif self.kernel == "poly":
            kernel = Polynomial(self.degree, scale=gamma, offset=self.coef0)
        else:
            kernel = Gaussian(gamma**-0.5 if self.sigma is None else self.sigma)
        kernel._check()
        return kernel

    def _gamma(self, X: Rows, sample_weight: Floats) -> float:
        if self.sigma is not None:
            Gaussian(self.sigma)._check()
            return float(self.sigma) ** -2
        if self.gamma == "auto":
            return 1 / X.shape[1]
        if self.gamma == "scale":
            means, variances = _column_moments(X, np.ones(X.shape[0]))
            return 1 / (X.shape[1] * float(variances.mean() + means.var()) or 1.0)
        return 1 / total_variance(X, sample_weight) if self.gamma is None else float(self.gamma)


def total_variance(X: Rows, sample_weight: Floats) -> float:
    """Return the default σ²: the sum of the weighted column variances, or 1 if rows are equal."""
    return float(_column_moments(X, sample_weight)[1].sum()) or 1.0


def _column_moments(X: Rows, weights: Floats) -> tuple[Floats, Floats]:
    if not weights.all():
        X, weights = X[weights > 0], weights[weights > 0]
    shares = weights / weights.sum()
    with np.errstate(over="ignore", invalid="ignore"):
        if sparse.issparse(X):
            means, variances = mean_variance_axis(X, axis=0, weights=shares)
        else:
            deviations = X - X[0]  # A constant column then has exactly no variance.
            shift = shares @ deviations
            deviations -= shift
            means, variances = X[0] + shift, shares @ np.square(deviations, out=deviations)
    if not np.isfinite(variances.sum()):
        raise ValueError(OVERFLOW)
    return means, variances
