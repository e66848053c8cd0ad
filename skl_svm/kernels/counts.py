"""Kernels that measure what two rows have in common: for histograms, fingerprints and strings."""

from typing import Any

from skl_svm.kernels.base import BuiltInKernel, check_number
from skl_svm.kernels.operations import AnyTile, Values
from skl_svm.kernels.rounding import sum_roundings
from skl_svm.kernels.standard import Linear
from skl_svm.kernels.terms import Term
from skl_svm.kernels.tile import DiagonalTile

_LINEAR = Linear()


class Intersection(BuiltInKernel):
    """k(x, z) = Σ min(xⱼ, zⱼ), for histograms x, z ≥ 0

    Examples
    --------
    >>> from skl_svm.kernels import Intersection
    >>> Intersection()([[1, 2], [3, 0]])
    array([[3., 1.],
           [1., 3.]])
    """

    def _formula(self, tile: AnyTile) -> Values:
        return tile.summed(Term.MINIMUM)

    def _roundings(self, tile: DiagonalTile, exact: bool) -> Any:
        return sum_roundings(tile.points)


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

    def _formula(self, tile: AnyTile) -> Values:
        products, (left, right) = tile.products(), tile.diagonals(_LINEAR)
        return tile.ratio(products, left + right + products * -1.0, otherwise=1.0)

    def _roundings(self, tile: DiagonalTile, exact: bool) -> Any:
        return 2 + 3 * sum_roundings(tile.points)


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

    def _formula(self, tile: AnyTile) -> Values:
        return tile.substring_counts(int(self.length)).products()

    def _roundings(self, tile: DiagonalTile, exact: bool) -> Any:
        return 1.0

    @property
    def _needs_vectors(self) -> bool:
        return False

    def _check(self) -> None:
        check_number("length", self.length, whole=True)
