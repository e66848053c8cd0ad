"""The `Kernel`, and the composites that its operators make."""

import copy
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from skl_svm._runtime.arrays import Floats, Rows
from skl_svm._runtime.caller import default_errstate
from skl_svm.kernels.formula import BlockFunction, Called, Formula
from skl_svm.kernels.parameters import check_number, literal, same
from skl_svm.kernels.plain import checked_block, plain_values
from skl_svm.kernels.rows import OVERFLOW, checked_rows, column_names
from skl_svm.kernels.views import WHOLE_ROWS, Columns, View

_SUM, _PRODUCT, _POWER, _CALL = range(4)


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
        kernel, X, Z = self._checked_call(X, Z)
        return checked_block(kernel.block, X, Z)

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
        Gaussian().on(['age', 'income']) * Spectrum(length=3).on('title')
        """
        return On(clone(self), columns)

    # What the package asks of a kernel. These defaults suit one that a user wrote.

    _precedence = _CALL

    @property
    def _is_built_in(self) -> bool:
        return False

    def _recorded(self, view: View = WHOLE_ROWS) -> Formula:
        """Return the kernel on these columns, as a formula."""
        return Called(view, self.block if type(self).__call__ is Kernel.__call__ else self)

    def _check(self) -> None:
        """Refuse parameters that would not make a valid kernel."""

    def _parts(self, view: View = WHOLE_ROWS) -> Iterator[tuple["Kernel", View]]:
        """Yield the kernels in it that are made of no others, each with the columns it reads."""
        yield self, view

    @property
    def _is_trusted(self) -> bool:
        """Whether the kernel is all ours, and so valid and safe to call from threads."""
        return self._recorded().is_built_in

    @property
    def _needs_vectors(self) -> bool:
        """Whether every column must hold finite numbers."""
        leaves = [leaf for leaf in self._recorded().leaves if not isinstance(leaf, Called)]
        return any(not (leaf.view.picks or leaf.view.substring_length) for leaf in leaves)

    def _with_positions(self, names: Sequence[str]) -> "Kernel":
        """Return the kernel for a table with these column names, once they are stripped from it."""
        return self

    def _checked_call(self, X: Any, Z: Any) -> tuple[Any, Rows, Rows]:
        """Return the kernel with positions for column names, and both sides as it takes them."""
        self._check()
        ours, theirs = column_names(X), column_names(Z)
        if ours and theirs and ours != theirs:
            raise ValueError("X and Z must have the same column names, in the same order.")
        kernel, needs_vectors = self._with_positions(ours or theirs), self._needs_vectors
        return kernel, checked_rows(X, needs_vectors), checked_rows(Z, needs_vectors)

    def __add__(self, other: Any) -> "Kernel":
        return _add(self, other)

    def __radd__(self, other: Any) -> "Kernel":
        return _add(other, self)

    def __mul__(self, other: Any) -> "Kernel":
        return _multiply(self, other)

    def __rmul__(self, other: Any) -> "Kernel":
        return _multiply(other, self)

    def __pow__(self, exponent: Any) -> "Kernel":
        check_number("A kernel's exponent", exponent, or_zero=True, whole=True)
        return Power(as_kernel(self), exponent)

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
        return all(same(ours[name], theirs[name]) for name in ours)

    def __hash__(self) -> int:
        return hash(type(self))  # Parameters can change, and a hash must not.

    def __repr__(self) -> str:
        parameters = self.get_params(deep=False)
        if parameters.get("sigma", 0) is None:  # An unsaid width stays unsaid.
            del parameters["sigma"]
        arguments = ", ".join(f"{name}={literal(value)}" for name, value in parameters.items())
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
    """A kernel with a `_formula`, which fits run in fast passes.

    A subclass that overrides `block` or `__call__` is a user's kernel, and those give its values.
    """

    def _formula(self, view: View) -> Formula:
        raise NotImplementedError

    def block(self, X: Rows, Z: Rows) -> Any:
        kernel, X, Z = self._checked_call(X, Z)
        values = plain_values(kernel._formula(WHOLE_ROWS), X, Z)
        if not np.isfinite(values).all():
            raise ValueError(OVERFLOW)
        return values

    @property
    def _is_built_in(self) -> bool:
        return type(self).block is BuiltInKernel.block and type(self).__call__ is Kernel.__call__

    def _recorded(self, view: View = WHOLE_ROWS) -> Formula:
        return self._formula(view) if self._is_built_in else super()._recorded(view)


class Composite(BuiltInKernel):
    """A kernel made of kernels. Its parameters are named after their nodes' types."""

    @property
    def _operands(self) -> Sequence[Kernel]:
        return self.operands if hasattr(self, "operands") else (self.operand,)

    def _nodes(self) -> Iterator[Kernel]:
        yield self
        for operand in self._operands:
            yield from operand._nodes() if isinstance(operand, Composite) else (operand,)

    def _with_positions(self, names: Sequence[str]) -> Kernel:
        return self._with_each_operand(lambda operand: operand._with_positions(names))

    def _with_each_operand(self, change: Callable[[Kernel], Kernel]) -> Kernel:
        twin, operands = copy.copy(self), [*map(change, self._operands)]
        if hasattr(self, "operands"):
            twin.operands = type(self.operands)(operands)
        else:
            (twin.operand,) = operands
        return twin

    def _parts(self, view: View = WHOLE_ROWS) -> Iterator[tuple[Kernel, View]]:
        for operand in self._operands:
            yield from operand._parts(view)

    def _check(self) -> None:
        if not self._operands or not all(isinstance(k, Kernel) for k in self._operands):
            raise ValueError(f"{type(self).__name__} takes kernels, not {self._operands!r}.")
        for operand in self._operands:
            operand._check()

    def _owners(self) -> dict[str, tuple[Kernel, str]]:
        """Map each searchable name to the node that owns it, and its name there."""
        nodes = list(self._nodes())
        kinds = [type(node).__name__.lower() for node in nodes]
        totals, seen = Counter(kinds), Counter[str]()
        owners = {}
        for node, kind in zip(nodes, kinds, strict=True):
            seen[kind] += 1
            prefix = f"{kind}_{seen[kind]}" if totals[kind] > 1 else kind
            is_leaf = not isinstance(node, Composite)
            for name in node.get_params(deep=is_leaf):
                if is_leaf or name not in ("operand", "operands"):
                    owners[f"{prefix}__{name}"] = node, name
        return owners

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters. Deep ones have names such as ``gaussian__sigma``."""
        if not deep:
            return super().get_params(deep=False)
        return {
            key: node.get_params(deep=not isinstance(node, Composite))[name]
            for key, (node, name) in self._owners().items()
        }

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters by their deep names, or by any ending that only one of them has."""
        for key, value in parameters.items():
            owners = self._owners()
            candidates = [name for name in owners if f"__{name}".endswith(f"__{key}")]
            if not candidates and key in self.get_params(deep=False):
                setattr(self, key, value)
                continue
            if len(candidates) != 1:
                fault = "is ambiguous in" if candidates else "is not a parameter of"
                choices = ", ".join(candidates or owners)
                raise ValueError(f"{key!r} {fault} {self!r}. Use one of: {choices}.")
            node, name = owners[candidates[0]]
            if isinstance(node, Composite):
                setattr(node, name, value)
            else:
                node.set_params(**{name: value})
        return self

    def _written(self, symbol: str, *parts: Any) -> str:
        """Join the parts with the brackets that Python needs to read the same tree back."""
        texts = []
        for position, part in enumerate(parts):
            weakest = self._precedence + (position > 0 or symbol == "**")
            is_weak = isinstance(part, Kernel) and part._precedence < weakest
            texts.append(f"({part!r})" if is_weak else literal(part))
        return f" {symbol} ".join(texts)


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

    def _formula(self, view: View) -> Formula:
        return reduce(operator.add, (each._recorded(view) for each in self.operands))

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

    def _formula(self, view: View) -> Formula:
        return reduce(operator.mul, (each._recorded(view) for each in self.operands))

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

    def _formula(self, view: View) -> Formula:
        return self.operand._recorded(view) * float(self.factor)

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

    def _formula(self, view: View) -> Formula:
        return self.operand._recorded(view) + float(self.constant)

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

    def _formula(self, view: View) -> Formula:
        return self.operand._recorded(view) ** int(self.exponent)

    def _check(self) -> None:
        check_number("A kernel's exponent", self.exponent, or_zero=True, whole=True)
        super()._check()

    def __repr__(self) -> str:
        return self._written("**", self.operand, self.exponent)


class On(Composite):
    """A kernel on some columns alone, as ``k.on(columns)`` makes it.

    Parameters
    ----------
    operand : Kernel
    columns : int, str, slice, or a list of int or of str
        Positions, or a data frame's column names. A slice of names includes its end.

    Examples
    --------
    >>> from skl_svm.kernels import Linear
    >>> Linear().on([0, 2])([[1, 5, 2]], [[3, 5, 4]])
    array([[11.]])
    """

    def __init__(self, operand: Kernel, columns: Any) -> None:
        self.operand = operand
        self.columns = columns

    def _formula(self, view: View) -> Formula:
        return self.operand._recorded(view.on(Columns.of(self.columns)))

    def _parts(self, view: View = WHOLE_ROWS) -> Iterator[tuple[Kernel, View]]:
        return super()._parts(view.on(Columns.of(self.columns)))

    def _with_positions(self, names: Sequence[str]) -> Kernel:
        columns, twin = Columns.of(self.columns, names), copy.copy(self)
        if names:
            names = columns.take(np.array([names], dtype=object)).ravel().tolist()
        twin.columns, twin.operand = columns.index, self.operand._with_positions(names)
        return twin

    def _check(self) -> None:
        columns = self.columns
        if isinstance(columns, slice):
            keys = [end for end in (columns.start, columns.stop) if end is not None] or [0]
        else:
            keys = list(columns) if np.ndim(columns) == 1 else [columns]
        are_positions = all(isinstance(k, Integral) and not isinstance(k, bool) for k in keys)
        if not keys or not (are_positions or all(isinstance(key, str) for key in keys)):
            raise ValueError(
                "on() takes a column's position or name, a list of either, or a slice, "
                f"not {columns!r}."
            )
        super()._check()

    def __repr__(self) -> str:
        is_weak = self.operand._precedence < self._precedence
        operand = f"({self.operand!r})" if is_weak else repr(self.operand)
        return f"{operand}.on({literal(self.columns)})"


def as_kernel(kernel: Any) -> Kernel:
    """Return a copy of a kernel or a callable, as a kernel."""
    if isinstance(kernel, type) or not callable(kernel):
        raise ValueError(f"Expected a kernel object, such as Gaussian(), but got {kernel!r}.")
    return clone(kernel if isinstance(kernel, Kernel) else Function(kernel))


def _add(first: Any, second: Any) -> Kernel:
    if callable(first) and callable(second):
        return Sum((*_flattened(first, Sum), *_flattened(second, Sum)))
    operand, constant = (first, second) if callable(first) else (second, first)
    check_number("A constant added to a kernel", constant, or_zero=True)
    kernel = as_kernel(operand)
    if type(kernel) is Shifted:
        return Shifted(kernel.operand, constant + kernel.constant)
    return Shifted(kernel, constant) if constant else kernel


def _multiply(first: Any, second: Any) -> Kernel:
    if callable(first) and callable(second):
        return Product((*_flattened(first, Product), *_flattened(second, Product)))
    operand, factor = (first, second) if callable(first) else (second, first)
    check_number("A kernel's factor", factor)
    kernel = as_kernel(operand)
    if type(kernel) is Scaled:
        return Scaled(kernel.operand, factor * kernel.factor)
    return Scaled(kernel, factor)


def _flattened(operand: Any, kind: type[Composite]) -> Sequence[Kernel]:
    kernel = as_kernel(operand)
    return kernel._operands if type(kernel) is kind else (kernel,)
