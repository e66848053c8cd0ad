"""Kernels that fall from 1 to 0 as two rows move apart, over a width σ."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skl_svm._runtime.arrays import Floats
from skl_svm.kernels.base import BuiltInKernel, check_number, literal
from skl_svm.kernels.operations import AnyTile, Values
from skl_svm.kernels.rounding import PRODUCT_ROUNDINGS, sum_roundings
from skl_svm.kernels.terms import Term
from skl_svm.kernels.tile import FAR_FROM_ORIGIN, DiagonalTile

# Beyond these, σ² or its reciprocal leaves float64.
_NARROWEST, _WIDEST = 1e-150, 1e150


class Gaussian(BuiltInKernel):
    """k(x, z) = exp(−‖x − z‖² / σ²)

    There is no factor 2, so scikit-learn's `gamma` is 1/σ².

    Parameters
    ----------
    sigma : float or array-like of shape (n_features,), default=1.0
        The width σ. A smaller one raises capacity. With one for each column, the kernel is
        exp(−Σ (xⱼ − zⱼ)² / σⱼ²).

    Examples
    --------
    >>> from skl_svm.kernels import Gaussian
    >>> Gaussian(sigma=5)([[0, 0]], [[0, 0], [3, 4]]).round(4)
    array([[1.    , 0.3679]])
    >>> Gaussian(sigma=[3, 4])([[0, 0]], [[3, 4]]).round(4)
    array([[0.1353]])
    """

    def __init__(self, sigma: float | ArrayLike = 1.0) -> None:
        self.sigma = sigma

    @property
    def _sigma(self) -> float | Floats:
        sigma = np.asarray(self.sigma, np.float64)
        return sigma if sigma.ndim else float(sigma)

    def _formula(self, tile: AnyTile) -> Values:
        exponents = tile.squared_distances(self._sigma)
        exponents *= -1.0
        return tile.exp(exponents)

    def _roundings(self, tile: DiagonalTile, exact: bool) -> Any:
        reach = tile.reach(self._sigma)
        return 1 + 2 * PRODUCT_ROUNDINGS * (np.minimum(reach, FAR_FROM_ORIGIN) if exact else reach)

    def _check(self) -> None:
        widths: Any = self.sigma
        for sigma in widths if np.ndim(widths) == 1 and len(widths) else [widths]:
            _check_width(sigma)


class _Decay(BuiltInKernel):
    """exp(−Σ term(xⱼ, zⱼ) / σ)"""

    _term: Term
    _steepest_slope: float
    """Of the term in x, which magnifies the rounding of x to float32."""

    def __init__(self, sigma: float = 1.0) -> None:
        self.sigma = sigma

    def _formula(self, tile: AnyTile) -> Values:
        return tile.exp(tile.summed(self._term) * (-1 / float(self.sigma)))

    def _roundings(self, tile: DiagonalTile, exact: bool) -> Any:
        sizes = 0.0 if exact else tile.points.row_sums(np.abs)
        return 1 + sum_roundings(tile.points) + self._steepest_slope * sizes / float(self.sigma)

    def _check(self) -> None:
        _check_width(self.sigma)


class Laplacian(_Decay):
    """k(x, z) = exp(−‖x − z‖₁ / σ)

    One column that differs much counts for less than under the Gaussian.

    Parameters
    ----------
    sigma : float, default=1.0
        The width σ. scikit-learn's `gamma` is 1/σ.

    Examples
    --------
    >>> from skl_svm.kernels import Laplacian
    >>> Laplacian(sigma=7)([[0, 0]], [[0, 0], [3, -4]]).round(4)
    array([[1.    , 0.3679]])
    """

    _term, _steepest_slope = Term.ABSOLUTE_DIFFERENCE, 1.0


class ChiSquared(_Decay):
    """k(x, z) = exp(−Σ (xⱼ − zⱼ)² / (xⱼ + zⱼ) / σ), for histograms x, z ≥ 0

    A bin that is empty in both adds nothing.

    Parameters
    ----------
    sigma : float, default=1.0
        The width σ. scikit-learn's `gamma` is 1/σ.

    Examples
    --------
    >>> from skl_svm.kernels import ChiSquared
    >>> ChiSquared(sigma=2)([[1, 0, 0]], [[3, 1, 0]]).round(4)
    array([[0.3679]])
    """

    _term, _steepest_slope = Term.CHI_SQUARED, 3.0


class Matern(BuiltInKernel):
    """k(x, z) = e⁻ᵗ, (1 + t) e⁻ᵗ or (1 + t + t²/3) e⁻ᵗ, with t = √(2ν) ‖x − z‖ / σ

    Its functions are rougher than the Gaussian's, and its tail is longer.

    Parameters
    ----------
    sigma : float, default=1.0
        The width σ. scikit-learn's Gaussian-process kernel calls it `length_scale`.
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness ν, which chooses among the three formulas.

    Examples
    --------
    >>> from skl_svm.kernels import Matern
    >>> Matern(sigma=5, nu=0.5)([[0, 0]], [[0, 0], [3, 4]]).round(4)
    array([[1.    , 0.3679]])
    """

    def __init__(self, sigma: float = 1.0, nu: float = 1.5) -> None:
        self.sigma = sigma
        self.nu = nu

    @property
    def _rate(self) -> float:
        return (2 * float(self.nu)) ** 0.5 / float(self.sigma)

    def _formula(self, tile: AnyTile) -> Values:
        # A root would magnify the rounding of distances that come from x·z.
        t = tile.sqrt(tile.summed(Term.SQUARED_DIFFERENCE)) * self._rate
        values = tile.exp(t * -1.0)
        if self.nu > 1:
            values *= t + 1.0 if self.nu < 2 else t * (t * (1 / 3) + 1.0) + 1.0
        return values

    def _roundings(self, tile: DiagonalTile, exact: bool) -> Any:
        sizes = 0.0 if exact else np.sqrt(tile.points.norms)
        return 3 + sum_roundings(tile.points) + self._rate * sizes

    def _check(self) -> None:
        _check_width(self.sigma)
        if self.nu not in (0.5, 1.5, 2.5):
            raise ValueError(f"nu must be 0.5, 1.5 or 2.5, not {literal(self.nu)}.")


def _check_width(sigma: Any) -> None:
    check_number("sigma", sigma)
    if not _NARROWEST < float(sigma) < _WIDEST:
        raise ValueError(f"sigma = {sigma} overflows when squared. Scale the features.")
