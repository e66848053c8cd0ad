"""Kernels that fall from 1 to 0 as two rows move apart, and the width σ that rows give them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import CACHED_VALUES, Floats, Rows, spans
from skl_svm.kernels.algebra import BuiltInKernel, Composite, Kernel
from skl_svm.kernels.formula import Distance, Formula, Summed
from skl_svm.kernels.parameters import check_number, literal
from skl_svm.kernels.rows import OVERFLOW, RemoteRows, on_columns, used_columns
from skl_svm.kernels.terms import Term
from skl_svm.kernels.views import View

# Beyond this, σ² or its reciprocal leaves float64.
_WIDEST = 1e150


class DistanceKernel(BuiltInKernel):
    """A function of Σ term(xⱼ, zⱼ), in units of a width."""

    _term = Term.SQUARED_DIFFERENCE

    def __init__(self, sigma: Any = None) -> None:
        self.sigma = sigma

    @property
    def _sigma(self) -> Any:
        return 1.0 if self.sigma is None else self.sigma

    def _formula(self, view: View) -> Formula:
        return (Summed(view._replace(term=self._term), 1 / float(self._sigma)) * -1.0).map(np.exp)

    def _check(self) -> None:
        _check_width(self._sigma)


class Gaussian(DistanceKernel):
    """k(x, z) = exp(−‖x − z‖² / σ²)

    There is no factor 2, so scikit-learn's `gamma` is 1/σ².

    Parameters
    ----------
    sigma : float or array-like of shape (n_features,), default=None
        The width σ. A smaller one raises capacity. With one for each column, the kernel is
        exp(−Σ (xⱼ − zⱼ)² / σⱼ²). By default a fit sets σ² to the sum of the variances of the
        columns that this kernel reads, and outside a fit it is 1.

    Examples
    --------
    >>> from skl_svm.kernels import Gaussian
    >>> Gaussian(sigma=5)([[0, 0]], [[0, 0], [3, 4]]).round(4)
    array([[1.    , 0.3679]])
    >>> Gaussian(sigma=[3, 4])([[0, 0]], [[3, 4]]).round(4)
    array([[0.1353]])
    """

    def _formula(self, view: View) -> Formula:
        view, scale = view._replace(is_centred=True), np.asarray(self._sigma, np.float64) ** -2
        distance = Distance(view.under(scale), 1.0) if scale.ndim else Distance(view, float(scale))
        return (distance * -1.0).map(np.exp)

    def _check(self) -> None:
        widths = self._sigma
        for sigma in widths if np.ndim(widths) == 1 and len(widths) else [widths]:
            _check_width(sigma)


class Laplacian(DistanceKernel):
    """k(x, z) = exp(−‖x − z‖₁ / σ)

    One column that differs much counts for less than under the Gaussian.

    Parameters
    ----------
    sigma : float, default=None
        The width σ. scikit-learn's `gamma` is 1/σ. By default a fit sets it to the rows' mean
        distance from their mean, and outside a fit it is 1.

    Examples
    --------
    >>> from skl_svm.kernels import Laplacian
    >>> Laplacian(sigma=7)([[0, 0]], [[0, 0], [3, -4]]).round(4)
    array([[1.    , 0.3679]])
    """

    _term = Term.ABSOLUTE_DIFFERENCE


class ChiSquared(DistanceKernel):
    """k(x, z) = exp(−Σ (xⱼ − zⱼ)² / (xⱼ + zⱼ) / σ), for histograms x, z ≥ 0

    A bin that is empty in both adds nothing.

    Parameters
    ----------
    sigma : float, default=None
        The width σ. scikit-learn's `gamma` is 1/σ. By default a fit sets it to the rows' mean
        distance from their mean, and outside a fit it is 1.

    Examples
    --------
    >>> from skl_svm.kernels import ChiSquared
    >>> ChiSquared(sigma=2)([[1, 0, 0]], [[3, 1, 0]]).round(4)
    array([[0.3679]])
    """

    _term = Term.CHI_SQUARED


class Matern(DistanceKernel):
    """k(x, z) = e⁻ᵗ, (1 + t) e⁻ᵗ or (1 + t + t²/3) e⁻ᵗ, with t = √(2ν) ‖x − z‖ / σ

    Its functions are rougher than the Gaussian's, and its tail is longer.

    Parameters
    ----------
    sigma : float, default=None
        The width σ. scikit-learn's Gaussian-process kernel calls it `length_scale`. Its default
        is the `Gaussian`'s.
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness ν, which chooses among the three formulas.

    Examples
    --------
    >>> from skl_svm.kernels import Matern
    >>> Matern(sigma=5, nu=0.5)([[0, 0]], [[0, 0], [3, 4]]).round(4)
    array([[1.    , 0.3679]])
    """

    def __init__(self, sigma: float | None = None, nu: float = 1.5) -> None:
        self.sigma = sigma
        self.nu = nu

    def _formula(self, view: View) -> Formula:
        # A root would magnify the rounding of distances that come from x·z.
        scale = 2 * float(self.nu) / float(self._sigma) ** 2
        t = Summed(view._replace(term=self._term), scale).map(np.sqrt)
        decay = (t * -1.0).map(np.exp)
        if self.nu < 1:
            return decay
        return decay * (t + 1.0 if self.nu < 2 else t * (t * (1 / 3) + 1.0) + 1.0)

    def _check(self) -> None:
        super()._check()
        if self.nu not in (0.5, 1.5, 2.5):
            raise ValueError(f"nu must be 0.5, 1.5 or 2.5, not {literal(self.nu)}.")


def _check_width(sigma: Any) -> None:
    check_number("sigma", sigma)
    if not 1 / _WIDEST < float(sigma) < _WIDEST:
        raise ValueError(f"sigma = {sigma} overflows when squared. Scale the features.")


def set_unsaid_widths(kernel: Kernel, X: Rows, weights: Floats) -> None:
    """Give each part that has no σ the rows' mean distance from their mean."""
    for part, sigma in _unsaid(kernel, X, weights):
        _check_width(sigma)
        part.sigma = sigma


def unsaid_widths(kernel: Kernel, X: Rows, weights: Floats) -> dict[str, float]:
    """Return those widths, by their parameters' names."""
    widths = {(id(part), "sigma"): sigma for part, sigma in _unsaid(kernel, X, weights)}
    owners = kernel._owners() if isinstance(kernel, Composite) else {"sigma": (kernel, "sigma")}
    places = {key: (id(part), name) for key, (part, name) in owners.items()}
    return {key: widths[place] for key, place in places.items() if place in widths}


def _unsaid(kernel: Kernel, X: Rows, weights: Floats) -> Iterator[tuple[DistanceKernel, float]]:
    for part, view in kernel._parts():
        if isinstance(part, DistanceKernel) and part.sigma is None:
            rows = X.read(view) if isinstance(X, RemoteRows) else view.numbers(X)
            mean = spread(part._term, rows, weights) or 1.0
            yield part, mean**0.5 if part._term is Term.SQUARED_DIFFERENCE else mean


def spread(term: Term, X: Rows, weights: Floats) -> float:
    """Return the weighted mean of Σⱼ term(xⱼ, meanⱼ). For squares it is the total variance."""
    return float(_by_column(term, X, weights)[1].sum())


def variance_of_entries(X: Rows, weights: Floats) -> float:
    """Return ``X.var()``, with each row repeated by its weight."""
    means, variances = _by_column(Term.SQUARED_DIFFERENCE, X, weights)
    mean, n_unused = means.sum() / X.shape[1], X.shape[1] - len(means)
    return float((variances.sum() + np.sum((means - mean) ** 2) + n_unused * mean**2) / X.shape[1])


@np.errstate(over="ignore", invalid="ignore")
def _by_column(term: Term, X: Rows, weights: Floats) -> tuple[Floats, Floats]:
    """Return each used column's mean, and the mean of its terms against that."""
    X = on_columns(X, used_columns(X))
    if not (weights.all() or isinstance(X, RemoteRows)):
        X, weights = X[weights > 0], weights[weights > 0]
    means, spreads = (_sparse if sparse.issparse(X) else _dense)(term, X, weights / weights.sum())
    if not np.isfinite(spreads.sum()):
        raise ValueError(OVERFLOW)
    return means, spreads


def _dense(term: Term, X: Rows, shares: Floats) -> tuple[Floats, Floats]:
    # Measured from its first row, a constant column has exactly no spread.
    first = X[np.flatnonzero(shares)[:1]][0]
    means = first + _averaged(np.subtract, first, X, shares)
    return means, _averaged(term, means, X, shares)


@np.errstate(over="ignore", invalid="ignore")
def _averaged(term: Callable[..., Floats], point: Floats, X: Rows, shares: Floats) -> Floats:
    """Return each column's mean of term(xⱼ, pointⱼ)."""
    zeros = np.zeros(X.shape[1])
    if isinstance(X, RemoteRows):
        return sum(X.in_parts(partial(_averaged, term, point), shares), zeros)
    if isinstance(term, Term):
        term.check(X)
    blocks = spans(len(X), CACHED_VALUES // X.shape[1])
    return sum((shares[rows] @ term(X[rows], point) for rows in blocks), zeros)


def _sparse(term: Term, X: Rows, shares: Floats) -> tuple[Floats, Floats]:
    term.check(X)
    entry_shares = np.repeat(shares, np.diff(X.indptr))

    def averaged(values: Floats | float) -> Floats:
        return np.bincount(X.indices, entry_shares * values, X.shape[1])

    is_full = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
    first = np.where(is_full, X[[0]].toarray()[0], 0.0)
    means = first + averaged(X.data - first[X.indices])
    share_of_zeros = np.where(is_full, 0.0, np.maximum(1 - averaged(1.0), 0))
    return means, averaged(term(X.data, means[X.indices])) + share_of_zeros * term(0.0, means)
