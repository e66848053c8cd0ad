"""Kernels that are functions of a product of two rows."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from skl_svm._runtime.arrays import EPSILON32, Floats, Rows
from skl_svm.kernels.base import BuiltInKernel, check_number
from skl_svm.kernels.operations import AnyTile, Values
from skl_svm.kernels.rounding import PRODUCT_ROUNDINGS, sum_roundings
from skl_svm.kernels.tile import DiagonalTile


class Linear(BuiltInKernel):
    """k(x, z) = x·z

    Examples
    --------
    >>> from skl_svm.kernels import Linear
    >>> Linear()([[1, 2]], [[3, 4], [0, 1]])
    array([[11.,  2.]])
    """

    def _formula(self, tile: AnyTile) -> Values:
        return tile.products()

    def _roundings(self, tile: DiagonalTile, exact: bool) -> Any:
        return sum_roundings(tile.points)


class Polynomial(BuiltInKernel):
    """k(x, z) = (scale x·z + offset)^degree

    Parameters
    ----------
    degree : int, default=3
        A higher degree raises capacity.
    scale : float, default=1.0
        Positive. scikit-learn calls it `gamma`.
    offset : float, default=1.0
        At least 0. scikit-learn calls it `coef0`.

    Examples
    --------
    >>> from skl_svm.kernels import Polynomial
    >>> Polynomial(degree=2, offset=0)([[1, 2]], [[3, 4]])
    array([[121.]])
    """

    def __init__(self, degree: int = 3, scale: float = 1.0, offset: float = 1.0) -> None:
        self.degree = degree
        self.scale = scale
        self.offset = offset

    def _formula(self, tile: AnyTile) -> Values:
        values = tile.products()
        values *= float(self.scale)
        values += float(self.offset)
        return whole_power(values, int(self.degree))

    def _roundings(self, tile: DiagonalTile, exact: bool) -> Any:
        return 1.0 + PRODUCT_ROUNDINGS * self.degree

    def _check(self) -> None:
        check_number("degree", self.degree, or_zero=True, whole=True)
        check_number("scale", self.scale)
        check_number("offset", self.offset, or_zero=True)


class Bilinear(BuiltInKernel):
    """k(x, z) = xᵀAz

    Parameters
    ----------
    A : array-like of shape (n_features, n_features)
        Symmetric and positive semidefinite.

    Examples
    --------
    >>> from skl_svm.kernels import Bilinear
    >>> Bilinear([[2, 0], [0, 1]])([[1, 2]], [[3, 4]])
    array([[14.]])
    """

    def __init__(self, A: ArrayLike) -> None:
        self.A = A

    def _formula(self, tile: AnyTile) -> Values:
        return tile.of_rows(self._products)

    def _roundings(self, tile: DiagonalTile, exact: bool) -> Any:
        return 4.0

    def _products(self, X: Rows, Z: Rows) -> Floats:
        X, Z = self._checked_rows(X), self._checked_rows(Z)
        return (Z @ (X @ self._matrix(X.shape[1])).T).T

    def _matrix(self, n_columns: int) -> Floats:
        A = np.asarray(self.A, dtype=np.float64)
        if len(A) != n_columns:
            raise ValueError(f"A has shape {A.shape}, but the rows have {n_columns} columns.")
        return (A + A.T) / 2

    def _check(self) -> None:
        A = check_array(self.A, dtype=np.float64, input_name="A")
        if A.shape[0] != A.shape[1]:
            raise ValueError(f"A must be square, but its shape is {A.shape}.")
        # Judged at unit diagonal, so that a large entry cannot hide a negative direction.
        sizes = np.sqrt(np.abs(A.diagonal()))
        sizes[sizes == 0] = np.sqrt(np.abs(A[sizes == 0]).max(initial=0)) or 1.0
        unit = A / np.outer(sizes, sizes)
        if np.abs(unit - unit.T).max() > 8 * EPSILON32:
            raise ValueError("A must be symmetric for a valid kernel.")
        if np.linalg.eigvalsh(unit)[0] < -len(A) * EPSILON32:
            raise ValueError(
                "A must be positive semidefinite for a valid kernel, but it has the eigenvalue "
                f"{np.linalg.eigvalsh(A)[0]:.3g}."
            )


def whole_power(values: Values, exponent: int) -> Values:
    """Raise `values` to a power by squaring, which vectorises where `pow` does not."""
    if exponent < 2:
        return values if exponent else values**0
    result = whole_power(values * values, exponent // 2)
    if exponent % 2:
        result *= values
    return result
