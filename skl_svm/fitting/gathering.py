"""From solved machines to a model, and from an earlier model to a guess at the next one."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skl_svm._runtime.arrays import CACHED_VALUES, EPSILON, Floats, Indices, Rows
from skl_svm._runtime.memory import check_memory
from skl_svm.gram import Gram
from skl_svm.kernels.rows import OVERFLOW
from skl_svm.model import Expansion, Model, Report
from skl_svm.model.expansion import combinations
from skl_svm.model.report import warning_of
from skl_svm.prepare import Choices, Prepared, Space
from skl_svm.problems import Problem
from skl_svm.solvers.machines import Machines

MOST_DENSE_CLASSES = 10
"""One-vs-one on more classes leaves the coefficients mostly zeros, and they are sparse."""


def gathered(
    prepared: Prepared,
    machines: Machines,
    rows: Indices,
    runs: Indices,
    n_runs: int = 1,
    total: float = 0.0,
    *,
    is_sparse: bool = False,
) -> Expansion:
    """Return the machines as a function of new rows.

    `rows` has the position of each row of the Gram among the training rows, and `runs` its class.
    `total` is the Σβ of a machine that is to have the whole kernel's w, and not the Gram's.
    """
    support = np.flatnonzero(np.bincount(machines.rows))
    support = support[np.argsort(runs[support], kind="stable")]
    column_of = np.empty(len(runs), np.intp)
    column_of[support] = np.arange(len(support))
    places, b = (machines.machines, column_of[machines.rows]), machines.intercepts
    if is_sparse:
        coefficients = sparse.csr_array((machines.beta, places), (len(b), len(support)))
    else:
        coefficients = np.zeros((len(b), len(support)))
        coefficients[places] = machines.beta
    space, vectors = prepared.space, prepared.vectors(support)
    w, columns, shifts = None, None, np.zeros(len(b))
    if space is not None and machines.weights is not None:
        if total or _holds_weights(prepared, machines, vectors):
            w = _weights(prepared.gram, machines.weights, coefficients, support)
        if prepared.scoring_gram is None:
            shifts = coefficients @ prepared.offsets(support) if w is None else w @ space.at_origin
        if prepared.scoring_gram is None and w is not None:
            w, columns = space.on_coordinates(w + total * space.at_origin if total else w)
    return Expansion(
        prepared.kernel,
        Choices() if space is None else space.choices,
        vectors,
        coefficients,
        intercepts=b,
        plain_intercepts=b - shifts - (total * space.level if total and space else 0.0),
        support=rows[support].astype(np.int32),
        counts=np.bincount(runs[support], minlength=n_runs).astype(np.int32),
        weights=w,
        columns=columns,
        scoring_gram=prepared.scoring_gram,
    )


def _holds_weights(prepared: Prepared, machines: Machines, vectors: Rows) -> bool:
    """Weights that were carried have digits that β lacks. Others are left out if they are many."""
    if any(w is not None for w in cast(Any, machines.weights)):
        return True
    if prepared.scoring_gram is not None:
        return False
    frame, n_weights = (
        cast(Space, prepared.space).linear_frame,
        len(machines.multipliers) * prepared.gram.width,
    )
    is_large = n_weights > max(CACHED_VALUES / 2, vectors.size + len(machines.beta))
    return not (is_large and frame is not None and not frame.is_mapped and len(machines.beta))


def _weights(gram: Gram, carried: NDArray[Any], coefficients: Any, support: Indices) -> Floats:
    cure = 'Use multiclass="ovr", which has a machine for each class and not for each pair.'
    check_memory(8 * len(carried) * gram.width, "The weights of these machines", cure)
    if all(w is not None for w in carried):
        return np.stack(list(carried))
    weights = combinations(coefficients, gram.features[support])
    for machine, w in enumerate(carried):
        if w is not None:
            weights[machine] = w
    return weights


def report_of(machines: Machines, solver: str, C: float, tol: float, is_definite: bool) -> Report:
    if not (np.isfinite(machines.multipliers).all() and np.isfinite(machines.beta).all()):
        raise ValueError(OVERFLOW)
    with np.errstate(divide="ignore"):
        margins = np.maximum(machines.squared_norms, 0.0) ** -0.5
    warning = warning_of(machines.proofs, machines.statuses, tol, is_definite)
    return Report(solver, C, margins, machines.n_iter, machines.proofs, is_definite, warning)


def earlier_beta(earlier: Model, weights: Floats, machines: Indices, rows: Indices) -> Floats:
    """Return the β of these machines on these of the rows that carry weight, pair by pair."""
    support, rows = earlier.expansion.support, np.flatnonzero(weights)[rows]
    column_of = np.full(len(weights), -1)
    column_of[support] = np.arange(len(support))
    columns, beta = column_of[rows], np.zeros(len(rows))
    if (is_support := columns >= 0).any():
        beta[is_support] = earlier.expansion.coefficients[machines[is_support], columns[is_support]]
    return beta


def guess(earlier: Model, weights: Floats, C: float, machines: Indices, rows: Indices) -> Floats:
    """Return the `earlier_beta` of a classifier, moved to a new C."""
    beta, s = earlier_beta(earlier, weights, machines, rows), weights[weights > 0][rows]
    return beta if np.isinf(C) else _followed(beta, earlier.report.C * s, C * s)


def following(beta: Floats, problem: Problem, ratio: float) -> Floats:
    """Move a β to a problem's C, from one that was `ratio` times that."""
    limits = problem.unit * np.where(beta > 0, problem.upper, -problem.lower)
    return _followed(beta, ratio * limits, limits)


def _followed(beta: Floats, earlier_limits: Floats, limits: Floats) -> Floats:
    """Let rows on their bound follow it to a new C, while free rows stay.

    Scaling all of β would overshoot wherever C has stopped binding, which costs more steps.
    """
    was_bound = np.abs(np.abs(beta) - earlier_limits) <= 16 * EPSILON * np.abs(beta)
    return np.where(was_bound, np.sign(beta) * limits, beta)
