"""The constructions that give a valid kernel from valid kernels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from skl_svm.kernels.base import Function, Kernel, check_number
from skl_svm.kernels.composite import Composite
from skl_svm.kernels.operations import AnyTile, Values
from skl_svm.kernels.standard import whole_power
from skl_svm.kernels.tile import DiagonalTile

_SUM, _PRODUCT, _POWER = 1, 2, 3


class Sum(Composite):
    """k₁ + k₂ + …, as ``+`` makes it.

    Parameters
    ----------
    operands : tuple of Kernel

    Examples
    --------
    >>> from skl_svm.kernels import Gaussian, Linear
    >>> sum([Linear(), Gaussian(2), Gaussian(4)]).get_params()
    {'gaussian_1__sigma': 2, 'gaussian_2__sigma': 4}
    """

    _precedence = _SUM

    def __init__(self, operands: Sequence[Kernel]) -> None:
        self.operands = operands

    @property
    def _operands(self) -> Sequence[Kernel]:
        return self.operands

    def _formula(self, tile: AnyTile) -> Values:
        values = self.operands[0]._on_tile(tile)
        for operand in self.operands[1:]:
            values += operand._on_tile(tile)
        return values

    def _roundings(self, tile: DiagonalTile, exact: bool) -> Any:
        # Each term's error counts in proportion to its size.
        sizes = np.abs([each._on_tile(tile) for each in self.operands])
        totals = sizes.sum(axis=0)
        shares = sizes / np.maximum(totals, np.median(totals) or totals.max() or 1.0)
        terms = zip(self.operands, shares, strict=True)
        return np.sqrt(1 + sum(share * k._roundings_on(tile, exact) ** 2 for k, share in terms))

    def __repr__(self) -> str:
        return self._written("+", *self.operands)


class Product(Composite):
    """k₁ · k₂ · …, as ``*`` makes it.

    Parameters
    ----------
    operands : tuple of Kernel

    Examples
    --------
    >>> from skl_svm.kernels import Linear
    >>> (Linear() * Linear())([[3]])
    array([[81.]])
    """

    _precedence = _PRODUCT

    def __init__(self, operands: Sequence[Kernel]) -> None:
        self.operands = operands

    @property
    def _operands(self) -> Sequence[Kernel]:
        return self.operands

    def _formula(self, tile: AnyTile) -> Values:
        values = self.operands[0]._on_tile(tile)
        for operand in self.operands[1:]:
            values *= operand._on_tile(tile)
        return values

    def __repr__(self) -> str:
        return self._written("*", *self.operands)


class Scaled(Composite):
    """c · k for c > 0, as ``c * k`` makes it.

    Parameters
    ----------
    operand : Kernel
    factor : float

    Examples
    --------
    >>> from skl_svm.kernels import Linear
    >>> (2 * Linear()).set_params(factor=5)
    5 * Linear()
    """

    _precedence = _PRODUCT

    def __init__(self, operand: Kernel, factor: float) -> None:
        self.operand = operand
        self.factor = factor

    def _formula(self, tile: AnyTile) -> Values:
        values = self.operand._on_tile(tile)
        values *= float(self.factor)
        return values

    def _check(self) -> None:
        check_number("A kernel's factor", self.factor)
        super()._check()

    def __repr__(self) -> str:
        return self._written("*", self.factor, self.operand)


class Shifted(Composite):
    """c + k for c ≥ 0, as ``c + k`` makes it.

    Parameters
    ----------
    operand : Kernel
    constant : float

    Examples
    --------
    >>> from skl_svm.kernels import Linear
    >>> (1 + Linear())([[3]])
    array([[10.]])
    """

    _precedence = _SUM

    def __init__(self, operand: Kernel, constant: float) -> None:
        self.operand = operand
        self.constant = constant

    def _formula(self, tile: AnyTile) -> Values:
        values = self.operand._on_tile(tile)
        values += float(self.constant)
        return values

    def _check(self) -> None:
        check_number("A constant added to a kernel", self.constant, or_zero=True)
        super()._check()

    def __repr__(self) -> str:
        return self._written("+", self.constant, self.operand)


class Power(Composite):
    """kᵖ for a whole p ≥ 0, as ``k ** p`` makes it.

    Parameters
    ----------
    operand : Kernel
    exponent : int

    Examples
    --------
    >>> from skl_svm.kernels import Linear
    >>> k = Linear()
    >>> (1 + 2 * k + 3 * k**2)([[2]])
    array([[57.]])
    """

    _precedence = _POWER

    def __init__(self, operand: Kernel, exponent: int) -> None:
        self.operand = operand
        self.exponent = exponent

    def _formula(self, tile: AnyTile) -> Values:
        return whole_power(self.operand._on_tile(tile), int(self.exponent))

    def _roundings(self, tile: DiagonalTile, exact: bool) -> Any:
        return 1 + self.exponent * super()._roundings(tile, exact)

    def _check(self) -> None:
        check_number("A kernel's exponent", self.exponent, or_zero=True, whole=True)
        super()._check()

    def __repr__(self) -> str:
        return self._written("**", self.operand, self.exponent)


class Exp(Composite):
    """exp(k), as `exp` makes it.

    Parameters
    ----------
    operand : Kernel

    Examples
    --------
    >>> from skl_svm.kernels import Exp, Linear
    >>> Exp(Linear())
    exp(Linear())
    """

    def __init__(self, operand: Kernel) -> None:
        self.operand = operand

    def _formula(self, tile: AnyTile) -> Values:
        return tile.exp(self.operand._on_tile(tile))

    def _roundings(self, tile: DiagonalTile, exact: bool) -> Any:
        # An absolute error in the exponent is a relative one in the value.
        exponents = np.abs(self.operand._on_tile(tile))
        return 1 + exponents * super()._roundings(tile, exact)

    def __repr__(self) -> str:
        return f"exp({self.operand!r})"


def exp(kernel: Kernel) -> Kernel:
    """Return the kernel exp(k(x, z)).

    Parameters
    ----------
    kernel : Kernel

    Returns
    -------
    Kernel

    Examples
    --------
    >>> from skl_svm.kernels import Linear, exp
    >>> exp(Linear())([[1]], [[0], [1]]).round(3)
    array([[1.   , 2.718]])
    """
    return Exp(as_kernel(kernel))


class Normalized(Composite):
    """k(x, z) / √(k(x, x) k(z, z)), and 0 where either is 0

    This is the cosine between two rows' features, so the size of a row no longer counts.

    Parameters
    ----------
    operand : Kernel

    Examples
    --------
    >>> from skl_svm.kernels import Linear, Normalized
    >>> Normalized(Linear())([[3, 4]], [[6, 8], [1, 0], [0, 0]])
    array([[1. , 0.6, 0. ]])
    """

    def __init__(self, operand: Kernel) -> None:
        self.operand = operand

    def _formula(self, tile: AnyTile) -> Values:
        left, right = tile.diagonals(self.operand)
        lengths = tile.sqrt(left) * tile.sqrt(right)
        return tile.ratio(self.operand._on_tile(tile), lengths, otherwise=0.0)

    def _roundings(self, tile: DiagonalTile, exact: bool) -> Any:
        return 2 + 2 * super()._roundings(tile, exact)

    def __repr__(self) -> str:
        return f"Normalized({self.operand!r})"


def as_kernel(kernel: Any) -> Kernel:
    """Return a copy of a kernel or a callable, as a kernel."""
    if isinstance(kernel, type) or not callable(kernel):
        raise ValueError(f"Expected a kernel object, such as Gaussian(), but got {kernel!r}.")
    return clone(kernel if isinstance(kernel, Kernel) else Function(kernel))


def add(first: Any, second: Any) -> Kernel:
    if callable(first) and callable(second):
        return Sum((*_flattened(first, Sum), *_flattened(second, Sum)))
    operand, constant = (first, second) if callable(first) else (second, first)
    check_number("A constant added to a kernel", constant, or_zero=True)
    kernel = as_kernel(operand)
    if type(kernel) is Shifted:
        return Shifted(kernel.operand, constant + kernel.constant)
    return Shifted(kernel, constant) if constant else kernel


def multiply(first: Any, second: Any) -> Kernel:
    if callable(first) and callable(second):
        return Product((*_flattened(first, Product), *_flattened(second, Product)))
    operand, factor = (first, second) if callable(first) else (second, first)
    check_number("A kernel's factor", factor)
    kernel = as_kernel(operand)
    if type(kernel) is Scaled:
        return Scaled(kernel.operand, factor * kernel.factor)
    return Scaled(kernel, factor)


def power(kernel: Kernel, exponent: Any) -> Kernel:
    check_number("A kernel's exponent", exponent, or_zero=True, whole=True)
    return Power(as_kernel(kernel), exponent)


def _flattened(operand: Any, kind: type[Composite]) -> Sequence[Kernel]:
    kernel = as_kernel(operand)
    return kernel._operands if type(kernel) is kind else (kernel,)
