"""From the parameters `kernel`, `sigma`, `gamma`, `degree` and `coef0` to one kernel object."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics.pairwise import polynomial_kernel, sigmoid_kernel

from skl_svm._runtime.arrays import Floats, Rows
from skl_svm.estimators.base import check_choice, check_positive
from skl_svm.kernels import (
    ChiSquared,
    Function,
    Gaussian,
    Kernel,
    Laplacian,
    Linear,
    Normalized,
    Polynomial,
)
from skl_svm.kernels.algebra import as_kernel
from skl_svm.kernels.distances import DistanceKernel, spread, unsaid_widths, variance_of_entries
from skl_svm.kernels.terms import Term
from skl_svm.prepare import fitted_kernel

PRECOMPUTED = "precomputed"
_GAUSSIAN = ("rbf", "gaussian")
_DISTANCES = {"rbf": Gaussian, "gaussian": Gaussian, "laplacian": Laplacian, "chi2": ChiSquared}
_NAMES = ("linear", "poly", *_DISTANCES, "cosine", PRECOMPUTED)


@dataclass(frozen=True)
class KernelChoice:
    """The parameters of an estimator that choose its kernel."""

    kernel: Any
    sigma: Any
    gamma: Any
    degree: Any
    coef0: Any
    libsvm: bool = False
    """Whether to read them as `sklearn.svm` does, which allows kernels that are not valid."""

    def is_named(self, *names: str) -> bool:
        return isinstance(self.kernel, str) and self.kernel in names

    @property
    def takes_width(self) -> bool:
        """Whether `sigma` and `gamma` apply."""
        return self.is_named("poly", "sigmoid", *_DISTANCES)

    @property
    def has_default_width(self) -> bool:
        """Whether the kernel falls with distance, over a width that is left to us."""
        # A variance, which "scale" goes by, is in the wrong units for all but the Gaussian.
        is_unsaid = self.gamma is None or (self.gamma == "scale" and not self.is_named(*_GAUSSIAN))
        return self.is_named(*_DISTANCES) and self.sigma is None and is_unsaid

    @property
    def is_default_gaussian(self) -> bool:
        if isinstance(self.kernel, str):
            return self.is_named(*_GAUSSIAN) and self.has_default_width
        return type(self.kernel) is Gaussian and self.kernel.sigma is None

    @property
    def scales_with_rows(self) -> bool:
        """Whether the kernel takes its scale from the rows, so that each fold has its own."""
        if isinstance(self.kernel, Kernel):
            parts = (part for part, _ in self.kernel._parts())
            return any(isinstance(part, DistanceKernel) and part.sigma is None for part in parts)
        return self.takes_width and self.sigma is None and self.gamma in (None, "scale")

    @property
    def needs_vectors(self) -> bool:
        return isinstance(self.kernel, str) or getattr(self.kernel, "_needs_vectors", False)

    @property
    def is_built_in(self) -> bool:
        """Whether it resolves to a kernel that is all ours."""
        if not isinstance(self.kernel, str):
            return getattr(self.kernel, "_is_trusted", False)
        is_indefinite = self.is_named("sigmoid") or (self.is_named("poly") and self.coef0 < 0)
        return not (is_indefinite or self.is_named(PRECOMPUTED))

    def check(self) -> None:
        self._check_validity()
        check_positive("degree", self.degree, or_zero=True, whole=True)
        if isinstance(self.gamma, str):
            check_choice("gamma", self.gamma, ("scale", "auto"))
        elif self.gamma is not None:
            check_positive("gamma", self.gamma, or_zero=True)
        is_gamma_given = self.gamma is not None and not (self.libsvm and self.gamma == "scale")
        if self.sigma is not None and is_gamma_given:
            raise ValueError(
                "sigma and gamma both set the width (gamma = 1/sigma²). Give sigma alone, or gamma "
                "alone, and leave the other as None."
            )
        if self.sigma is not None:
            is_per_column = self.is_named(*_GAUSSIAN) and np.ndim(self.sigma) == 1
            for sigma in self.sigma if is_per_column else [self.sigma]:
                check_positive("sigma", sigma)

        if not callable(self.kernel):
            names = (*_NAMES, "sigmoid") if self.libsvm else _NAMES
            check_choice("kernel, unless it is a kernel object or a callable,", self.kernel, names)
            return
        as_kernel(self.kernel)._check()
        ignores_gamma = self.libsvm and not isinstance(self.kernel, Kernel)
        if self.sigma is not None or (is_gamma_given and not ignores_gamma):
            parameters = self.kernel.get_params() if hasattr(self.kernel, "get_params") else {}
            keys = " or ".join(f"kernel__{name}" for name in parameters) or "the kernel itself"
            raise ValueError(
                f"{'gamma' if self.sigma is None else 'sigma'} applies only to a kernel given by "
                f"name, not to {self.kernel!r}. Set its parameters through {keys}."
            )

    def _check_validity(self) -> None:
        is_negative = isinstance(self.coef0, Real) and self.coef0 < 0
        is_sigmoid = self.is_named("sigmoid")
        if (is_sigmoid or is_negative) and not self.libsvm:
            fault = '"sigmoid" is not' if is_sigmoid else "A negative coef0 does not give"
            raise ValueError(
                f"{fault} a valid kernel: it is not positive semidefinite. To use it all the same, "
                "pass it as a callable: kernel=lambda X, Z: ..."
            )
        check_positive("coef0", -self.coef0 if is_negative else self.coef0, or_zero=True)

    def default_widths(self, X: Rows, weights: Floats, names: Sequence[str]) -> dict[str, float]:
        """Return the widths that are left to the rows, by the estimator's names for them."""
        if isinstance(self.kernel, Kernel):
            widths = unsaid_widths(as_kernel(self.kernel)._with_positions(names), X, weights)
            return {f"kernel__{name}": width for name, width in widths.items()}
        if self.has_default_width:
            return unsaid_widths(_DISTANCES[self.kernel](), X, weights)
        return {}

    def resolve(self, X: Rows, sample_weight: Floats, names: Sequence[str]) -> Kernel | str:
        """Return a new kernel object for these rows and column names, or "precomputed"."""
        if not isinstance(self.kernel, str):
            return fitted_kernel(self.kernel, X, sample_weight, names)
        if self.kernel == PRECOMPUTED:
            return PRECOMPUTED
        named = self._named(X, sample_weight)
        named._check()
        return named

    def _named(self, X: Rows, sample_weight: Floats) -> Kernel:
        if not self.takes_width:
            return Linear() if self.kernel == "linear" else Normalized(Linear())
        if self.has_default_width:
            return _DISTANCES[self.kernel](**self.default_widths(X, sample_weight, ()))
        if self.sigma is not None and self.kernel in _DISTANCES:
            return _DISTANCES[self.kernel](clone(self.sigma, safe=False))
        gamma = self._gamma(X, sample_weight)
        if self.kernel == "sigmoid":
            return Function(partial(sigmoid_kernel, gamma=gamma, coef0=self.coef0))
        if gamma == 0 or (self.kernel == "poly" and self.degree == 0 > self.coef0):
            return Polynomial(degree=0)  # A constant, as in SVC.
        if self.kernel in _DISTANCES:
            return _DISTANCES[self.kernel](gamma**-0.5 if self.kernel in _GAUSSIAN else 1 / gamma)
        if self.coef0 < 0:
            arguments = {"degree": self.degree, "gamma": gamma, "coef0": self.coef0}
            return Function(partial(polynomial_kernel, **arguments))
        return Polynomial(self.degree, scale=gamma, offset=self.coef0)

    def _gamma(self, X: Rows, sample_weight: Floats) -> float:
        if self.sigma is not None:
            Gaussian(self.sigma)._check()
            return float(self.sigma) ** -2
        if self.gamma == "auto":
            return 1 / X.shape[1]
        if self.gamma not in (None, "scale"):
            return float(self.gamma)
        if self.gamma is None:
            return 1 / (spread(Term.SQUARED_DIFFERENCE, X, sample_weight) or 1.0)
        weights = sample_weight if self.libsvm else np.ones(X.shape[0])
        return 1 / (X.shape[1] * variance_of_entries(X, weights) or 1.0)
