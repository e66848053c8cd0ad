"""Fewer vectors that give nearly the same scores (Burges, "Simplified support vector decision
rules", 1996).

For given vectors the coefficients are a weighted least-squares fit to the model's scores on some
rows. The vectors then move down the gradient of what that fit leaves. Explicit features cost no
vectors, and stay as they are.
"""

from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any, cast

import numpy as np
from scipy import linalg
from scipy.optimize import minimize

from skl_svm._runtime.arrays import BLOCK_VALUES, CACHED_VALUES, Floats, Rows, dense, spans
from skl_svm._runtime.threads import parallel_map
from skl_svm.kernels import Kernel
from skl_svm.kernels.gradients import weighted_gradients
from skl_svm.model import Expansion, Model, Report
from skl_svm.model.gradients import has_gradient
from skl_svm.model.schemes import Scheme
from skl_svm.prepare import cells_read
from skl_svm.prepare.frame import Frames
from skl_svm.tiling.plain import leaves_between, tile

_MOST_STEPS = 40
# A vector that moves is dense, so on more columns the vectors stay rows.
_MOST_MOVING_COLUMNS = 2048
# As a share of the mean diagonal. It keeps vectors that meet from making the system singular.
_RIDGE = 1e-9
# The weight, in a machine, of the rows of classes that take no part in it.
_BYSTANDERS = 0.01


def reduced(model: Model, X: Rows, n_vectors: int, random: np.random.RandomState) -> Model:
    """Return the model on so many vectors, or itself if it has no more."""
    held = model.expansion
    if len(held.support) <= n_vectors or (
        isinstance(held.kernel, Kernel) and not held.space.split.rest
    ):
        return model
    chosen = np.sort(random.choice(len(held.support), n_vectors, replace=False))
    scores, is_matrix = model.machine_scores(X), not isinstance(held.kernel, Kernel)
    bare = replace(held, coefficients=0 * held.coefficients).decode(X, lambda f, _: f.T)
    # Far from its vectors a detector's score is its intercept, which must stay an alarm.
    has_b = model.classes is not None or model.epsilon is not None
    fit = _LeastSquares(scores - bare, _weights(model, scores), has_b)
    if is_matrix:
        Z, blocks = held.vectors, [dense(X[:, held.support[chosen]])]
    else:
        Z, blocks = _moved(held, X, held.vectors[chosen], fit)
    if model.classes is None or len(model.classes.present) * n_vectors**2 > 128 * BLOCK_VALUES:
        B, b, _ = fit.solved(blocks)
    else:
        B, b = _by_machine(
            np.vstack(blocks), scores - bare, fit.shares, model.classes.scheme, scores
        )
    fewer = replace(
        held,
        vectors=Z,
        coefficients=np.ascontiguousarray(B.T),
        intercepts=held.intercepts + b,
        plain_intercepts=held.plain_intercepts + b,
        support=held.support[chosen] if is_matrix else np.full(n_vectors, -1, np.int32),
        counts=np.array([n_vectors], np.int32),
    )
    ball = model.ball and replace(model.ball, total=model.total)
    return replace(model, expansion=fewer, report=Report.unproved(len(b)), ball=ball)


def _weights(model: Model, scores: Floats) -> Floats:
    """Rows count for less the further they are from changing their class."""
    if model.classes is None:
        return np.ones(len(scores))
    scheme = model.classes.scheme
    sides = scheme.by_class[scheme.class_scores(scores.T).argmax(axis=0)].toarray()
    return 1 / (1 + np.where(sides != 0, np.abs(scores), np.inf).min(axis=1) ** 2)


def _by_machine(
    K: Floats, targets: Floats, weights: Floats, scheme: Scheme, scores: Floats
) -> tuple[Floats, Floats]:
    """Return B and b, where each machine spends them on the rows of the classes that it parts."""
    mean, codes = weights @ K, scheme.class_scores(scores.T).argmax(axis=0)
    A, roots = np.c_[K - mean, np.ones(len(K))], np.sqrt(weights)[:, np.newaxis]
    A, F = A * roots, targets * roots
    parts = [(A[codes == c], F[codes == c]) for c in range(scheme.n_classes)]
    grams, rights = [A.T @ A for A, _ in parts], [A.T @ F for A, F in parts]
    shared, (starts, classes, _) = _BYSTANDERS * reduce(np.add, grams), scheme.sides
    shared[np.diag_indices(len(shared))] += (
        _RIDGE * shared.diagonal()[:-1].mean() / _BYSTANDERS or 1.0
    )
    right = _BYSTANDERS * reduce(np.add, rights)

    def machine(m: int) -> Floats:
        own = classes[starts[m] : starts[m + 1]]
        factor = linalg.cho_factor(sum((grams[c] for c in own), shared), check_finite=False)
        return linalg.cho_solve(factor, sum((rights[c][:, m] for c in own), right[:, m]))

    B = np.column_stack(parallel_map(machine, range(targets.shape[1])))
    return B[:-1], B[-1] - mean @ B[:-1]


class _LeastSquares:
    """min ½ Σ wᵢ‖Bᵀkᵢ + b − fᵢ‖², on rows of kernel values that come in blocks."""

    def __init__(self, targets: Floats, weights: Floats, has_b: bool) -> None:
        self.shares, self._has_b = weights / weights.sum(), has_b
        self._mean = self.shares @ targets * has_b
        self._targets = targets - self._mean
        self.size = float(np.sum(self.shares @ self._targets**2)) or 1.0
        """The loss of a constant, twice."""

    def solved(self, blocks: list[Floats]) -> tuple[Floats, Floats, Floats]:
        """Return B, b and the residuals."""
        ends = np.cumsum([0, *map(len, blocks)])
        rows = [slice(*pair) for pair in pairwise(ends)]
        parts = [self.shares[at] @ K for at, K in zip(rows, blocks, strict=True)]
        mean = np.sum(parts, axis=0) * self._has_b

        def products(block: int) -> Floats:
            roots = np.sqrt(self.shares[rows[block], np.newaxis])
            A = (blocks[block] - mean) * roots
            return np.hstack([A.T @ A, A.T @ (self._targets[rows[block]] * roots)])

        G, right = np.hsplit(sum(parallel_map(products, range(len(blocks)))), [blocks[0].shape[1]])
        G[np.diag_indices(len(G))] += _RIDGE * G.diagonal().mean() or 1.0
        B = linalg.cho_solve(linalg.cho_factor(G), right)
        residuals = np.vstack(parallel_map(lambda K: K @ B, blocks)) - mean @ B - self._targets
        return B, self._mean - mean @ B, residuals


def _moved(held: Expansion, X: Rows, Z: Rows, fit: _LeastSquares) -> tuple[Rows, list[Floats]]:
    """Return the vectors, moved if they can be, and blocks of the rows' kernel values."""
    formula: Any = held.space.split.rest
    can_move = (
        has_gradient(held.kernel) and X.dtype != object and X.shape[1] <= _MOST_MOVING_COLUMNS
    )
    X = dense(cells_read(cast(Kernel, held.kernel), X)) if can_move else X
    frames = Frames(X)
    rows = spans(X.shape[0], max(4 * CACHED_VALUES // Z.shape[0], Z.shape[0]))
    blocks = [frames.place(formula, X[at]) for at in rows]

    def values(Z: Rows) -> list[Floats]:
        points = frames.place(formula, Z)
        return parallel_map(lambda block: tile(formula, block, points), blocks)

    if not can_move:
        return Z, values(Z)
    start, unit = dense(Z), float(X.std(axis=0).max()) or 1.0

    is_signed = all(leaf.view.term is None or leaf.view.term.is_signed for leaf in formula.leaves)

    def moved(moves: Floats) -> tuple[Floats, Any]:
        """Return the vectors, and the sign of their slope. Histograms are reflected at 0."""
        Z = start + unit * moves.reshape(start.shape)
        return (Z, 1.0) if is_signed else (np.abs(Z), np.sign(Z))

    def loss(moves: Floats) -> tuple[float, Floats]:
        Z, signs = moved(moves)
        (B, _, residuals), points = fit.solved(values(Z)), frames.place(formula, Z)
        pulls = fit.shares[:, np.newaxis] * residuals / fit.size

        def gradient(block: int) -> Floats:
            leaf, at = leaves_between(points, blocks[block]), rows[block]
            return weighted_gradients(formula, leaf, Z, X[at], B @ pulls[at].T)

        slopes = np.sum(parallel_map(gradient, range(len(blocks))), axis=0)
        return float(np.sum(pulls * residuals)) / 2, unit * np.ravel(signs * slopes)

    options = {"maxiter": _MOST_STEPS, "ftol": 0, "gtol": 0}
    Z = moved(minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options).x)[
        0
    ]
    return Z, values(Z)
