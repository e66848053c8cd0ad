"""Kernels that wrap another, or a callable, and have no operator of their own."""

from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Rows
from skl_svm.kernels.algebra import Composite, Function, Kernel, as_kernel
from skl_svm.kernels.formula import BlockFunction, Diagonal, Formula, ratio
from skl_svm.kernels.rows import in_container
from skl_svm.kernels.views import View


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

    def _formula(self, view: View) -> Formula:
        return self.operand._recorded(view).map(np.exp)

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

    def _formula(self, view: View) -> Formula:
        k = self.operand._recorded(view)
        lengths = Diagonal(k, is_left=True, is_root=True) * Diagonal(k, is_left=False, is_root=True)
        return k.map(ratio, lengths, 0.0)

    def __repr__(self) -> str:
        return f"Normalized({self.operand!r})"


class AsGiven(Function):
    """A callable on blocks of the kind of `like`. `SVC` and its kin wrap one for you.

    Parameters
    ----------
    function : callable
        ``function(X, Z)`` returns the matrix of k(x, z).
    like : ndarray, sparse matrix, or pandas frame or series
        It gives the container, the types and the column names, and needs no rows.

    Examples
    --------
    >>> import numpy as np
    >>> from skl_svm.kernels import AsGiven
    >>> table = np.array([[2.0, 1.0], [1.0, 3.0]])
    >>> AsGiven(lambda i, j: table[np.ix_(i, j)], like=np.empty(0, int))([1], [0, 1])
    array([[1., 3.]])
    """

    def __init__(self, function: BlockFunction, like: Any) -> None:
        self.function = function
        self.like = like

    def block(self, X: Rows, Z: Rows) -> Any:
        return self.function(in_container(X, self.like), in_container(Z, self.like))
