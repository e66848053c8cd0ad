"""The gradients of a model's scores, and the metric that they teach.

A kernel under the metric M = mean ∇f∇fᵀ spends its capacity where the last model's scores vary
(Radhakrishnan, Beaglehole, Pandit and Belkin, "Mechanism for feature learning", 2024).
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import BLOCK_VALUES, Floats, Rows, dense, spans
from skl_svm._runtime.memory import check_memory
from skl_svm._runtime.threads import parallel_map
from skl_svm.kernels import Kernel, Mapped
from skl_svm.kernels.distances import spread
from skl_svm.kernels.formula import Formula
from skl_svm.kernels.gradients import diagonal_gradients, gradients_of
from skl_svm.kernels.terms import Term
from skl_svm.kernels.views import LinearMap
from skl_svm.model import Expansion, Model
from skl_svm.model.expansion import totals_of

METRICS = ("diagonal", "full")
MOST_ROUNDS = 5
# The mean is over at most so many rows. More change the held-out scores by less than their noise.
_ROWS_IN_MEAN = 256


def has_gradient(kernel: Kernel | str) -> bool:
    if not isinstance(kernel, Kernel) or not (formula := kernel._recorded()).is_built_in:
        return False
    return not any(leaf.view.substring_length for leaf in formula.leaves)


def differentiable(kernel: Any) -> Formula:
    """Return a kernel's formula, or refuse one that has no gradient."""
    if not has_gradient(kernel):
        raise ValueError(
            f"Gradients and metrics need a built-in kernel on numbers, not {kernel!r}."
        )
    return kernel._recorded()


def score_gradients(model: Model, X: Rows) -> Floats:
    """Return ∇f, whose axes are rows, machines and columns."""
    expansion = model.expansion
    check_memory(
        16 * len(expansion.intercepts) * math.prod(X.shape), "These gradients", "Give fewer rows."
    )
    found = np.concatenate(_by_blocks(expansion, X, np.asarray))
    if model.ball is None:
        return found
    own = diagonal_gradients(differentiable(expansion.kernel), dense(X))
    return 2 * found / model.total - own[:, np.newaxis]


def _by_blocks(expansion: Expansion, X: Rows, summary: Callable[[Floats], Floats]) -> list[Floats]:
    """Return a summary of each block of rows' gradients of Σβk(z, x)."""
    formula, B = differentiable(expansion.kernel), expansion.coefficients
    if X.dtype == object:
        raise ValueError("Gradients and metrics need a number in every column of X.")
    if expansion.is_linear and not totals_of(B).any():  # Its w has digits that β lacks.
        W = dense(expansion.linear_weights())
        return [summary(np.broadcast_to(W, (X.shape[0], *W.shape)))]
    if expansion.support.min(initial=0) < 0 and expansion.space.weights:
        raise ValueError("A compressed model has gradients only if its kernel has no linear term.")
    n_vectors, n_columns = expansion.vectors.shape
    check_memory(8 * n_vectors * n_columns, "A dense copy of the vectors", "Use fewer columns.")
    Z: Any = dense(expansion.vectors)
    blocks = spans(X.shape[0], 2 * BLOCK_VALUES // (4 * n_vectors + B.shape[0] * n_columns))
    with expansion.team(X):
        return parallel_map(lambda at: summary(gradients_of(formula, dense(X[at]), Z, B)), blocks)


def mean_outer_product(expansion: Expansion, X: Rows, kind: str) -> Floats:
    """Return a multiple of the mean of ∇f∇fᵀ over rows and machines, or of its diagonal."""

    def products(found: Floats) -> Floats:
        G = found.reshape(-1, X.shape[1])
        return G.T @ G if kind == "full" else np.square(G).sum(axis=0)

    if kind == "full":
        check_memory(32 * X.shape[1] ** 2, "A full metric", 'Use metric="diagonal".')
    return np.sum(_by_blocks(expansion, X[:: -(-X.shape[0] // _ROWS_IN_MEAN)], products), axis=0)


def learned_root(expansion: Expansion, X: Rows, kind: str) -> Floats:
    """Return the root L of the metric that a model teaches on its training rows."""
    return _root(mean_outer_product(expansion, X, kind), X)


def mean_root(roots: list[Any], X: Rows) -> Any:
    """Return the root of the mean of these metrics. None stands for the plain one."""
    if roots[0] is None:
        return None
    return _root(np.mean([L @ L if L.ndim == 2 else L * L for L in roots], axis=0), X)


def under(root: Floats | None, kernel: Any) -> Any:
    return kernel if root is None else Mapped(kernel, root)


def _root(M: Floats, X: Rows) -> Floats:
    """Return the symmetric L with LL ∝ M that keeps the rows' variance, and so a kernel's width."""
    if M.ndim == 1:
        L = np.sqrt(M)
    else:
        eigenvalues, V = np.linalg.eigh(M)
        L = V * np.sqrt(eigenvalues.clip(min=0)) @ V.T
    before, after = (
        spread(Term.SQUARED_DIFFERENCE, rows, np.ones(X.shape[0]))
        for rows in (X, LinearMap.of(L).take(X))
    )
    if not after:  # A constant model teaches nothing.
        return np.ones(len(M)) if M.ndim == 1 else np.eye(len(M))
    return L * (before / after) ** 0.5
