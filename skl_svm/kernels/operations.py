"""The few operations in which every built-in kernel is written.

A kernel is a pairwise quantity and then a scalar map. Its `_formula` asks a tile for both, and
does not know whether the tile answers with arrays or records the steps for a compiled loop.

Values also take ``+`` and ``*``, with each other and with a float on the right, and ``** 0``.
Each operation returns new values, which its caller may overwrite.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeAlias

from skl_svm._runtime.arrays import Floats, Rows
from skl_svm.kernels.terms import Term
from skl_svm.kernels.views import Selection

if TYPE_CHECKING:
    from skl_svm.kernels.base import Kernel

Values: TypeAlias = Any
"""A number for each pair of rows: an array, or a recorder's name for one."""

BlockFunction = Callable[[Rows, Rows], Any]


class AnyTile(Protocol):
    """Pairs of a row x on the left and a row z on the right."""

    # The same pairs, with the rows read in another way

    def on(self, selection: Selection) -> Self:
        """Some columns alone"""

    def substring_counts(self, length: int) -> Self:
        """Strings, as their counts of each substring of this length"""

    # Pairwise quantities

    def products(self) -> Values:
        """x·z"""

    def centred_products(self) -> Values:
        """(x − m)·(z − m), for the origin m of a fit. Only `reduced` kernels ask for it."""

    def squared_distances(self, sigma: float | Floats) -> Values:
        """d = Σ (xⱼ − zⱼ)² / σⱼ². It may come from x·z, and need only be right in exp(−d)."""

    def summed(self, term: Term) -> Values:
        """Σ term(xⱼ, zⱼ), right to its own last digits"""

    def diagonals(self, kernel: "Kernel") -> tuple[Values, Values]:
        """k(x, x) and k(z, z). These may lack an axis, and are not to be overwritten."""

    def of_rows(self, function: BlockFunction) -> Values:
        """function(X, Z), on the rows as they were given"""

    # Scalar maps

    def exp(self, values: Values) -> Values:
        """exp(values)"""

    def sqrt(self, values: Values) -> Values:
        """√values"""

    def ratio(self, top: Values, bottom: Values, otherwise: float) -> Values:
        """top / bottom where bottom is positive, and else `otherwise`"""
