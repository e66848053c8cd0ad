"""The parts of a kernel that a free intercept absorbs.

Since Σβ = 0, adding u(x) + u(z) to a kernel moves only the intercept. So a constant term can go,
and a linear term can be measured from the rows' own origin, where an offset costs no digits.
"""

from collections.abc import Iterator

import numpy as np

from skl_svm._runtime.arrays import EPSILON, Floats
from skl_svm.kernels.algebra import Power, Scaled, Shifted, Sum
from skl_svm.kernels.base import Kernel
from skl_svm.kernels.columns import On
from skl_svm.kernels.operations import AnyTile, Values
from skl_svm.kernels.standard import Bilinear, Linear, Polynomial
from skl_svm.kernels.views import AS_NUMBERS, Stack, View


class CentredLinear(Linear):
    """k(x, z) = (x − m)·(z − m), for the origin m of the tile's frame"""

    def _formula(self, tile: AnyTile) -> Values:
        return tile.centred_products()


def _terms(kernel: Kernel, weight: float = 1.0) -> Iterator[tuple[float, Kernel]]:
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


def _linear_view(term: Kernel, view: View) -> View | None:
    """Return the columns on which a term is x·z, or None if it is something else."""
    if type(term) is On:
        return _linear_view(term.operand, view.on(term._selection))
    return view if type(term) is Linear else None


def _linear_weights(kernel: Kernel) -> dict[View, float]:
    weights: dict[View, float] = {}
    for weight, term in _terms(kernel):
        if (view := _linear_view(term, AS_NUMBERS)) is not None:
            weights[view] = weights.get(view, 0.0) + weight
    return weights


def linear_slope(kernel: Kernel) -> float:
    """Return the weight of the centred term in `reduced(kernel)`."""
    weights = _linear_weights(kernel)
    return sum(weights.values()) if len(weights) < 2 else 1.0


def reduced(kernel: Kernel) -> Kernel:
    """Return the kernel without its constant, and with its terms x·z as one, which is centred."""
    terms = [(w, term) for w, term in _terms(kernel) if _linear_view(term, AS_NUMBERS) is None]
    if weights := _linear_weights(kernel):
        linear: Kernel = CentredLinear()
        if list(weights) != [AS_NUMBERS]:
            factors = [1.0] if len(weights) == 1 else [w**0.5 for w in weights.values()]
            linear = On(linear, Stack(tuple(zip(weights, factors, strict=True))))
        terms.append((linear_slope(kernel), linear))
    operands = [term if weight == 1 else Scaled(term, weight) for weight, term in terms]
    return operands[0] if len(operands) == 1 else Sum(operands)


def is_linear(kernel: Kernel) -> bool:
    """Tell whether the kernel is xᵀAz plus a constant, for some A."""
    return all(type(term) in (Linear, Bilinear) for _, term in _terms(kernel))


def linear_map(kernel: Kernel, n_columns: int) -> float | Floats:
    """Return the number or matrix L for which a linear kernel is (xL)·(zL) plus a constant."""
    matrices = [w * term._matrix(n_columns) for w, term in _terms(kernel) if type(term) is Bilinear]
    if not matrices:
        return linear_slope(kernel) ** 0.5
    A = sum(matrices, linear_slope(kernel) * np.eye(n_columns))
    sizes = np.sqrt(np.abs(A.diagonal()))
    sizes[sizes == 0] = 1.0
    eigenvalues, eigenvectors = np.linalg.eigh(A / np.outer(sizes, sizes))
    # The root of an eigenvalue that is only rounding would be a feature of size 1e-8.
    rank = max(1, int(np.sum(eigenvalues > 4 * n_columns * EPSILON * eigenvalues[-1])))
    return sizes[:, np.newaxis] * eigenvectors[:, -rank:] * np.sqrt(eigenvalues[-rank:].clip(min=0))
