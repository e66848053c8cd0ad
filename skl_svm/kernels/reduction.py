"""The parts of a kernel that a free intercept absorbs.

Since Σβ = 0, adding u(x) + u(z) to a kernel moves only the intercept. So a constant term can go,
and a linear term can be measured from the rows' own origin, where an offset costs no digits.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import EPSILON, Floats
from skl_svm.kernels.algebra import Power, Scaled, Shifted, Sum
from skl_svm.kernels.base import Kernel
from skl_svm.kernels.columns import On
from skl_svm.kernels.operations import AnyTile, Values
from skl_svm.kernels.standard import Bilinear, Linear, Polynomial
from skl_svm.kernels.tile import DiagonalTile
from skl_svm.kernels.views import AS_NUMBERS, Stack, View

Weighted = tuple[float, Kernel]


class CentredLinear(Linear):
    """k(x, z) = (x − m)·(z − m), for the origin m of the tile's frame"""

    def _formula(self, tile: AnyTile) -> Values:
        return tile.centred_products()

    def _roundings(self, tile: DiagonalTile, exact: bool) -> Any:
        return 1.0  # Its terms have both signs, so their roundings mostly cancel.


def _terms(kernel: Kernel, weight: float = 1.0) -> Iterator[Weighted]:
    """Yield the kernel as a weighted sum, less its constant."""
    match kernel:
        case _ if not kernel._is_built_in:
            yield weight, kernel
        case Sum():
            for operand in kernel.operands:
                yield from _terms(operand, weight)
        case Scaled():
            yield from _terms(kernel.operand, weight * float(kernel.factor))
        case Shifted() | Power(exponent=1):
            yield from _terms(kernel.operand, weight)
        case On():
            for inner_weight, term in _terms(kernel.operand, weight):
                yield inner_weight, On(term, kernel.columns)
        case Polynomial(degree=1):
            yield weight * float(kernel.scale), Linear()
        case _:
            yield weight, kernel


def _split_terms(kernel: Kernel) -> tuple[dict[View, list[Weighted]], list[Weighted]]:
    """Return the linear terms, by the columns that they are on, and the other terms."""
    linear: dict[View, list[Weighted]] = {}
    others = []
    for weight, term in _terms(kernel):
        view, inner = AS_NUMBERS, term
        while type(inner) is On:
            view, inner = view.on(inner._selection), inner.operand
        if type(inner) in (Linear, Bilinear):
            linear.setdefault(view, []).append((weight, inner))
        else:
            others.append((weight, term))
    return linear, others


def _as_one(linear: dict[View, list[Weighted]]) -> Weighted:
    """Return the sum of linear terms as one, which is centred."""
    terms = [term for terms in linear.values() for term in terms]
    if len(linear) > 1 or any(type(term) is Bilinear for _, term in terms):
        maps = tuple(partial(_root, terms) for terms in linear.values())
        return 1.0, On(CentredLinear(), Stack(tuple(linear), maps))
    is_whole = linear.keys() <= {AS_NUMBERS}
    return _slope(terms), CentredLinear() if is_whole else On(CentredLinear(), Stack(tuple(linear)))


def _slope(terms: list[Weighted]) -> float:
    return sum(weight for weight, term in terms if type(term) is Linear)


def linear_slope(kernel: Kernel) -> float:
    """Return the weight of the centred term in `reduced(kernel)`."""
    return _as_one(_split_terms(kernel)[0])[0]


def reduced(kernel: Kernel) -> Kernel:
    """Return the kernel without its constant, and with its linear terms as one centred term."""
    linear, terms = _split_terms(kernel)
    if linear:
        terms.append(_as_one(linear))
    operands = [term if weight == 1 else Scaled(term, weight) for weight, term in terms]
    return operands[0] if len(operands) == 1 else Sum(operands)


def is_linear(kernel: Kernel) -> bool:
    """Tell whether the kernel is xᵀAz plus a constant, for some A."""
    return all(type(term) in (Linear, Bilinear) for _, term in _terms(kernel))


def linear_map(kernel: Kernel, n_columns: int) -> float | Floats:
    """Return the number or matrix L for which a linear kernel is (xL)·(zL) plus a constant."""
    return _root(list(_terms(kernel)), n_columns)


def _root(terms: list[Weighted], n_columns: int) -> float | Floats:
    matrices = [w * term._matrix(n_columns) for w, term in terms if type(term) is Bilinear]
    if not matrices:
        return _slope(terms) ** 0.5
    A = sum(matrices, _slope(terms) * np.eye(n_columns))
    sizes = np.sqrt(np.abs(A.diagonal()))
    sizes[sizes == 0] = 1.0
    eigenvalues, eigenvectors = np.linalg.eigh(A / np.outer(sizes, sizes))
    # The root of an eigenvalue that is only rounding would be a feature of size 1e-8.
    rank = max(1, int(np.sum(eigenvalues > 4 * n_columns * EPSILON * eigenvalues[-1])))
    return sizes[:, np.newaxis] * eigenvectors[:, -rank:] * np.sqrt(eigenvalues[-rank:].clip(min=0))
