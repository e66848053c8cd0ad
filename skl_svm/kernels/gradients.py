"""The gradient of Σⱼ βⱼ k(x, zⱼ) in x, by the chain rule on a kernel's formula."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import CACHED_VALUES, Floats, Indices, spans
from skl_svm.kernels.formula import Diagonal, Dot, Formula, derivatives
from skl_svm.kernels.plain import plain_diagonal, plain_leaf
from skl_svm.kernels.terms import Term
from skl_svm.kernels.views import LinearMap, View

WeightedSum = Callable[[Floats, Indices | slice], Floats]
"""Takes weights wᵢⱼ on some of the zⱼ, and returns Σⱼ wᵢⱼ ∇leaf(xᵢ, zⱼ) for each xᵢ."""


def gradients_of(formula: Formula, X: Floats, Z: Floats, coefficients: Any) -> Floats:
    """Return an array of shape (rows of X, rows of `coefficients`, columns), for dense rows."""
    B, found = sparse.csr_array(coefficients), np.zeros((len(X), coefficients.shape[0], X.shape[1]))
    for slopes, weighted_sum in _terms(derivatives(formula, partial(plain_leaf, X, Z)), X, Z):
        for machine in range(B.shape[0]):
            own = slice(*B.indptr[machine : machine + 2])
            used = B.indices[own]
            found[:, machine] += weighted_sum(slopes[:, used] * B.data[own], used)
    return found


def weighted_gradients(
    formula: Formula, leaf: Any, X: Floats, Z: Floats, weights: Floats
) -> Floats:
    """Return Σⱼ weightᵢⱼ ∇k(xᵢ, zⱼ) for each xᵢ. `leaf` gives the leaves' values on those pairs."""
    terms = _terms(derivatives(formula, leaf, weights), X, Z)
    return np.sum([weighted_sum(slopes, slice(None)) for slopes, weighted_sum in terms], axis=0)


def _terms(slopes: dict[Formula, Floats], X: Floats, Z: Floats) -> Iterator[tuple[Floats, Any]]:
    for node, slope in slopes.items():
        if not isinstance(node, Diagonal):
            yield slope, _of_leaf(node, X, Z)
        elif node.is_left:
            yield slope, _of_diagonal(node, X)


def diagonal_gradients(formula: Formula, X: Floats) -> Floats:
    """Return the gradient of k(x, x), both of whose sides move with x."""
    one = sparse.csr_array(np.ones((1, 1)))
    return 2 * np.array([gradients_of(formula, x, x, one)[0, 0] for x in X[:, np.newaxis]])


def _of_diagonal(node: Diagonal, X: Floats) -> WeightedSum:
    own = diagonal_gradients(node.formula, X)
    if node.is_root:
        lengths = plain_diagonal(node, X)[:, np.newaxis]
        own = own / np.where(lengths > 0, 2 * lengths, np.inf)
    return lambda weights, _: weights.sum(axis=1, keepdims=True) * own


def _of_leaf(node: Any, X: Floats, Z: Floats) -> WeightedSum:
    view, x, z = node.view, node.view.numbers(X), node.view.numbers(Z)
    metric, term = view.metric(x.shape[1]), view.term or Term.SQUARED_DIFFERENCE
    if isinstance(node, Dot):
        z = z if metric is None else z @ metric
    elif term is Term.SQUARED_DIFFERENCE:  # An offset would cancel, and take digits with it.
        x, z = x - (origin := np.median(x[:: -(-len(x) // 15)], axis=0)), z - origin

    def weighted_sum(weights: Floats, used: Indices | slice) -> Floats:
        if isinstance(node, Dot):
            return _on_all_columns(view, weights @ z[used], X)
        if term is Term.SQUARED_DIFFERENCE:
            sums = term.slope(weights.sum(axis=1, keepdims=True) * x, weights @ z[used])
        else:
            own, sums = z[used], np.empty(x.shape)
            for at in spans(len(x), CACHED_VALUES // (own.size + 1)):
                sums[at] = (weights[at, np.newaxis] @ term.slope(x[at, np.newaxis], own))[:, 0]
        return _on_all_columns(view, node.scale * sums * (1 if metric is None else metric), X)

    return weighted_sum


def _on_all_columns(view: View, gradients: Floats, X: Floats) -> Floats:
    """Carry gradients back through a view's selections."""
    for depth, step in reversed([*enumerate(view.selections)]):
        if isinstance(step, LinearMap):
            L = step.matrix
            gradients = gradients * L if L.ndim == 1 else gradients @ L.T
        else:
            width = View(view.selections[:depth]).numbers(X[:1]).shape[1]
            gradients = gradients @ sparse.eye_array(width).tocsr()[View((step,)).positions(width)]
    return gradients
