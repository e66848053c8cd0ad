"""Kernels that grow with what two rows have in common."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from skl_svm._runtime.arrays import EPSILON32
from skl_svm.kernels.algebra import BuiltInKernel
from skl_svm.kernels.formula import Diagonal, Dot, Formula, Summed, ratio
from skl_svm.kernels.parameters import check_number
from skl_svm.kernels.terms import Term
from skl_svm.kernels.views import View


class Linear(BuiltInKernel):
    """k(x, z) = x·z

    Examples
    --------
    >>> from skl_svm.kernels import Linear
    >>> Linear()([[1, 2]], [[3, 4], [0, 1]])
    array([[11.,  2.]])
    """

    def _formula(self, view: View) -> Formula:
        return Dot(view)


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

    def _formula(self, view: View) -> Formula:
        return (Dot(view) * float(self.scale) + float(self.offset)) ** int(self.degree)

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

    def _formula(self, view: View) -> Formula:
        A = np.asarray(self.A, dtype=np.float64)
        return Dot(view.under((A + A.T) / 2))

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


class Intersection(BuiltInKernel):
    """k(x, z) = Σ min(xⱼ, zⱼ), for histograms x, z ≥ 0

    Examples
    --------
    >>> from skl_svm.kernels import Intersection
    >>> Intersection()([[1, 2], [3, 0]])
    array([[3., 1.],
           [1., 3.]])
    """

    def _formula(self, view: View) -> Formula:
        return Summed(view._replace(term=Term.MINIMUM))


class Tanimoto(BuiltInKernel):
    """k(x, z) = x·z / (‖x‖² + ‖z‖² − x·z), and 1 for two zero rows

    On rows of bits, such as molecular fingerprints, this is the Jaccard index: the bits that are
    set in both, over those that are set in either.

    Examples
    --------
    >>> from skl_svm.kernels import Tanimoto
    >>> Tanimoto()([[1, 1, 1, 0]], [[0, 1, 1, 1], [0, 0, 0, 0]])
    array([[0.5, 0. ]])
    """

    def _formula(self, view: View) -> Formula:
        products = Dot(view)
        squares = Diagonal(products, is_left=True) + Diagonal(products, is_left=False)
        return products.map(ratio, squares + products * -1.0, 1.0)


class Spectrum(BuiltInKernel):
    """The dot product of two strings' counts of substrings of one length

    Each row is one string. Letters are compared as they are, so case matters. Where the strings
    differ in length, `Normalized` keeps the long ones from dominating.

    Parameters
    ----------
    length : int, default=3
        The length of the substrings. A longer one raises capacity.

    Examples
    --------
    >>> from skl_svm.kernels import Spectrum
    >>> Spectrum(2)(["banana"], ["ananas", "band", "x"])
    array([[8., 3., 0.]])
    """

    def __init__(self, length: int = 3) -> None:
        self.length = length

    def _formula(self, view: View) -> Formula:
        return Dot(view._replace(substring_length=int(self.length)))

    def _check(self) -> None:
        check_number("length", self.length, whole=True)
