"""Fewer vectors that give nearly the same scores (Burges, "Simplified support vector decision
rules", 1996).

For given vectors the coefficients are a weighted least-squares fit to the model's scores on some
rows. The vectors then move down the gradient of what that fit leaves. Explicit features cost no
vectors, and stay as they are.
"""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from scipy.optimize import minimize

from skl_svm._runtime.arrays import CACHED_VALUES, Floats, Rows, dense, spans
from skl_svm._runtime.threads import parallel_map
from skl_svm.fitting.least_squares import LeastSquares
from skl_svm.kernels import Kernel
from skl_svm.kernels.formula import evaluate
from skl_svm.kernels.gradients import weighted_gradients
from skl_svm.model import Expansion, Model, Report
from skl_svm.model.gradients import has_gradient
from skl_svm.prepare import cells_read
from skl_svm.prepare.frame import Frames
from skl_svm.tiling.plain import leaves_between

_MOST_STEPS = 40
# A vector that moves is dense, so on more columns the vectors stay rows.
_MOST_MOVING_COLUMNS = 2048


def reduced(model: Model, X: Rows, n_vectors: int, random: np.random.RandomState) -> Model:
    """Return the model on so many vectors, or itself if it has no more that cost anything."""
    held, is_matrix = model.expansion, not isinstance(model.expansion.kernel, Kernel)
    if len(held.support) <= n_vectors or not (is_matrix or held.space.split.rest):
        return model
    chosen = np.sort(random.choice(len(held.support), n_vectors, replace=False))
    fit = LeastSquares(model, X)
    if is_matrix:
        Z, blocks = held.vectors, [dense(X[:, held.support[chosen]])]
    else:
        Z, blocks = _moved(held, X, held.vectors[chosen], fit.summarised())
    B, b = fit.by_machine(blocks)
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


def _moved(held: Expansion, X: Rows, Z: Rows, fit: LeastSquares) -> tuple[Rows, list[Floats]]:
    """Return the vectors, moved if they can be, and blocks of the rows' kernel values."""
    formula: Any = held.space.split.rest
    can_move = (
        has_gradient(held.kernel) and X.dtype != object and X.shape[1] <= _MOST_MOVING_COLUMNS
    )
    X = dense(cells_read(cast(Kernel, held.kernel), X)) if can_move else X
    frames = Frames(X)
    rows = spans(X.shape[0], max(4 * CACHED_VALUES // Z.shape[0], Z.shape[0]))
    blocks = [frames.place(formula, X[at]) for at in rows]

    def leaves_at(Z: Rows) -> list[Any]:
        points = frames.place(formula, Z)
        return [leaves_between(points, block) for block in blocks]

    def values(leaves: list[Any]) -> list[Floats]:
        return parallel_map(lambda leaf: evaluate(formula, leaf).T, leaves)

    if not can_move:
        return Z, values(leaves_at(Z))
    start, unit = dense(Z), float(X.std(axis=0).max()) or 1.0

    is_signed = all(leaf.view.term is None or leaf.view.term.is_signed for leaf in formula.leaves)

    def moved(moves: Floats) -> tuple[Floats, Any]:
        """Return the vectors, and the sign of their slope. Histograms are reflected at 0."""
        Z = start + unit * moves.reshape(start.shape)
        return (Z, 1.0) if is_signed else (np.abs(Z), np.sign(Z))

    def loss(moves: Floats) -> tuple[float, Floats]:
        Z, signs = moved(moves)
        B, _, residuals = fit.shared(values(leaves := leaves_at(Z)))
        pulls = fit.shares[:, np.newaxis] * residuals / fit.size

        def gradient(block: int) -> Floats:
            at = rows[block]
            return weighted_gradients(formula, leaves[block], Z, X[at], B @ pulls[at].T)

        slopes = np.sum(parallel_map(gradient, range(len(blocks))), axis=0)
        return float(np.sum(pulls * residuals)) / 2, unit * np.ravel(signs * slopes)

    options = {"maxiter": _MOST_STEPS, "ftol": 0, "gtol": 0}
    found = minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options)
    return (Z := moved(found.x)[0]), values(leaves_at(Z))
