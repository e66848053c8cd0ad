"""The base class of all kernels."""

from collections.abc import Iterator, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_array

from skl_svm._runtime.arrays import Floats, Rows
from skl_svm._runtime.caller import default_errstate
from skl_svm.kernels.blocks import checked_block
from skl_svm.kernels.layout import Layout, Survey
from skl_svm.kernels.operations import AnyTile, BlockFunction, Values
from skl_svm.kernels.plain import PlainTile
from skl_svm.kernels.points import Frame, Points, opaque_points
from skl_svm.kernels.rows import OVERFLOW, as_rows, canonical, column_names
from skl_svm.kernels.tile import DiagonalTile

# What a value of a user's kernel is taken to be off by.
_USER_ROUNDINGS = 4.0


class Kernel(BaseEstimator):
    """A kernel k(x, z). Subclass it and write `block`.

    Kernels combine with ``+``, ``*`` and ``**``. As with any scikit-learn estimator, `__init__`
    stores each argument under its own name, which makes it searchable.

    Examples
    --------
    >>> import numpy as np
    >>> from skl_svm.kernels import Kernel
    >>> class Matches(Kernel):
    ...     def block(self, X, Z):
    ...         return np.sum(X[:, None] == Z[None], axis=2)
    >>> (1 + Matches())([[1, 2], [3, 2]])
    array([[3., 2.],
           [2., 3.]])
    """

    __array_ufunc__ = None  # A NumPy scalar on the left then defers to __rmul__ and __radd__.

    def block(self, X: Rows, Z: Rows) -> Any:
        """Return the matrix of k(x, z), with a row for each x in `X` and a column for each z.

        Numeric rows arrive as float64 matrices, dense or CSR as the training rows were. Other
        rows arrive as an array of objects. They may hold NaN, and the values must be finite. Calls
        come from one thread.
        """
        raise NotImplementedError(f"{type(self).__name__} must define block(self, X, Z).")

    @default_errstate
    def __call__(self, X: Any, Z: Any = None) -> Floats:
        """Return the float64 matrix of k(x, z) for the rows of `X` and of `Z` (by default `X`)."""
        Z = X if Z is None else Z
        if self._is_built_in:
            return self.block(X, Z)
        self._check()
        kernel = self._for_tables(X, Z)
        return checked_block(kernel.block, self._checked_rows(X), self._checked_rows(Z))

    def on(self, columns: Any) -> "Kernel":
        """Return this kernel on some columns alone.

        Parameters
        ----------
        columns : int, str, slice, or a list of int or of str
            Positions, or a data frame's column names. A slice of names includes its end.

        Returns
        -------
        Kernel

        Examples
        --------
        >>> from skl_svm.kernels import Gaussian, Spectrum
        >>> Gaussian().on(["age", "income"]) * Spectrum(3).on("title")
        Gaussian(sigma=1.0).on(['age', 'income']) * Spectrum(length=3).on('title')
        """
        from skl_svm.kernels.columns import On

        return On(clone(self), columns)

    # What the package asks of a kernel. These defaults suit one that a user wrote.

    _precedence = 4

    @property
    def _is_built_in(self) -> bool:
        return False

    def _on_tile(self, tile: AnyTile) -> Values:
        """Return the kernel's values, which the caller may overwrite."""
        return tile.of_rows(self.block if type(self).__call__ is Kernel.__call__ else self)

    def _roundings_on(self, tile: DiagonalTile, exact: bool) -> Any:
        return _USER_ROUNDINGS

    def _amplification(self, points: Points, exact: bool) -> Any:
        """Return how many roundings a value is off by, for each row, in float64 or float32."""
        return self._roundings_on(DiagonalTile(points), exact)

    def _check(self) -> None:
        """Refuse parameters that would not make a valid kernel."""

    def _leaves(self) -> Iterator["Kernel"]:
        yield self

    @property
    def _is_trusted(self) -> bool:
        """Whether the kernel is all ours, and so valid and safe to call from threads."""
        return all(leaf._is_built_in for leaf in self._leaves())

    @property
    def _needs_vectors(self) -> bool:
        """Whether every column must hold finite numbers."""
        return self._is_built_in

    def _with_positions(self, names: Sequence[str] | None) -> "Kernel":
        """Return the kernel for a table with these column names, once they are stripped from it."""
        return self

    def _for_tables(self, X: Any, Z: Any) -> "Kernel":
        ours, theirs = column_names(X), column_names(Z)
        if ours and theirs and ours != theirs:
            raise ValueError("X and Z must have the same column names, in the same order.")
        return self._with_positions(ours or theirs)

    def _checked_rows(self, X: Any) -> Rows:
        X = X if self._needs_vectors else as_rows(X)
        if not (self._needs_vectors or sparse.issparse(X) or X.dtype != object):
            return X
        rules = {"ensure_all_finite": self._needs_vectors, "ensure_min_samples": 0}
        return canonical(check_array(X, "csr", dtype=np.float64, **rules))

    def _frame(self, X: Rows) -> Frame | None:
        return Layout.of(Survey(self), X)

    def _place(self, X: Rows, frame: Frame | None) -> Points:
        return opaque_points(X) if frame is None else frame.place(X)

    # The algebra imports this module, so the operators import it late.

    def __add__(self, other: Any) -> "Kernel":
        from skl_svm.kernels.algebra import add

        return add(self, other)

    def __radd__(self, other: Any) -> "Kernel":
        from skl_svm.kernels.algebra import add

        return add(other, self)

    def __mul__(self, other: Any) -> "Kernel":
        from skl_svm.kernels.algebra import multiply

        return multiply(self, other)

    def __rmul__(self, other: Any) -> "Kernel":
        from skl_svm.kernels.algebra import multiply

        return multiply(other, self)

    def __pow__(self, exponent: Any) -> "Kernel":
        from skl_svm.kernels.algebra import power

        return power(self, exponent)

    def __truediv__(self, divisor: Any) -> "Kernel":
        if not isinstance(divisor, Real):
            raise ValueError("A quotient of kernels need not be positive semidefinite.")
        return self * (1 / divisor)

    def __sub__(self, other: Any = None) -> "Kernel":
        raise ValueError("A negative term can make a kernel lose positive semidefiniteness.")

    __rsub__ = __neg__ = __sub__

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Kernel) or type(other) is not type(self):
            return False
        ours, theirs = self.get_params(deep=False), other.get_params(deep=False)
        return all(_same(ours[name], theirs[name]) for name in ours)

    def __hash__(self) -> int:
        return hash(type(self))  # Parameters can change, and a hash must not.

    def __repr__(self) -> str:
        parameters = self.get_params(deep=False).items()
        arguments = ", ".join(f"{name}={literal(value)}" for name, value in parameters)
        return f"{type(self).__name__}({arguments})"


class Function(Kernel):
    """A callable on two blocks of rows, as a kernel. Estimators and operators wrap one for you.

    Parameters
    ----------
    function : callable
        ``function(X, Z)`` returns the matrix of k(x, z).

    Examples
    --------
    >>> from skl_svm.kernels import Function
    >>> (2 * Function(lambda X, Z: X @ Z.T))([[1, 2]], [[3, 4]])
    array([[22.]])
    """

    def __init__(self, function: BlockFunction) -> None:
        self.function = function

    def block(self, X: Rows, Z: Rows) -> Any:
        return self.function(X, Z)


class BuiltInKernel(Kernel):
    """A kernel whose formula is written in a tile's operations, which fits run in fast passes.

    A subclass that overrides `block` or `__call__` is a user's kernel, and those give its values.
    """

    def _formula(self, tile: AnyTile) -> Values:
        raise NotImplementedError

    def _roundings(self, tile: DiagonalTile, exact: bool) -> Any:
        """Return the `_amplification` of the formula."""
        raise NotImplementedError

    def block(self, X: Rows, Z: Rows) -> Any:
        self._check()
        kernel: Any = self._for_tables(X, Z)
        with np.errstate(all="ignore"):
            values = kernel._formula(PlainTile(self._checked_rows(X), self._checked_rows(Z)))
        if not np.isfinite(values).all():
            raise ValueError(OVERFLOW)
        return values

    @property
    def _is_built_in(self) -> bool:
        return type(self).block is BuiltInKernel.block and type(self).__call__ is Kernel.__call__

    def _on_tile(self, tile: AnyTile) -> Values:
        return self._formula(tile) if self._is_built_in else super()._on_tile(tile)

    def _roundings_on(self, tile: DiagonalTile, exact: bool) -> Any:
        return self._roundings(tile, exact) if self._is_built_in else _USER_ROUNDINGS


def check_number(name: str, value: Any, *, or_zero: bool = False, whole: bool = False) -> None:
    """Refuse a number that would make a kernel invalid."""
    if not isinstance(value, Real) or isinstance(value, bool) or not np.isfinite(float(value)):
        raise ValueError(f"{name} must be a finite number, not {value!r}.")
    if whole and not (isinstance(value, Integral) or float(value).is_integer()):
        rule = "a whole number"
    elif value < 0 or (value == 0 and not or_zero):
        rule = "at least 0" if or_zero else "positive"
    else:
        return
    raise ValueError(
        f"{name} must be {rule} for a valid (positive semidefinite) kernel, not {literal(value)}."
    )


def literal(value: Any) -> str:
    """Return a parameter as one would type it."""
    is_small_array = isinstance(value, np.generic | np.ndarray) and value.size <= 100
    return repr(value.tolist() if is_small_array else value)


def _same(first: Any, second: Any) -> bool:
    if hasattr(first, "__array__") or hasattr(second, "__array__"):
        return np.array_equal(first, second)
    return bool(first == second)
