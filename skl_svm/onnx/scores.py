"""From rows to the scores of a `Model`, or to the features of a `FeatureMap`.

A graph cannot raise an error, so a row that `predict` would refuse gets NaN throughout.
"""

import operator
from functools import partial, reduce
from itertools import combinations
from typing import Any, NoReturn, cast

import numpy as np
from sklearn.metrics.pairwise import polynomial_kernel, sigmoid_kernel

from skl_svm._runtime.arrays import Floats, Indices, Rows, spans
from skl_svm.kernels import Function, Kernel
from skl_svm.kernels.formula import Called, Diagonal, Distance, Dot, Formula, Leaf, evaluate, nodes
from skl_svm.kernels.plain import plain_diagonal
from skl_svm.kernels.terms import Term
from skl_svm.kernels.views import LinearMap, View
from skl_svm.lowrank.explicit import ExplicitMap
from skl_svm.lowrank.feature_map import FeatureMap
from skl_svm.lowrank.nystroem import NystroemMap
from skl_svm.model import Model
from skl_svm.onnx.graph import Tensor, side_by_side
from skl_svm.prepare import Space
from skl_svm.prepare.monomials import Basis
from skl_svm.prepare.origin import Origin

# While each stored row has ‖z − m‖²/σ² below this, distances by matrix product keep 11 digits.
# Beyond it they are taken from differences, which is several times slower.
_FARTHEST_PRODUCT = 1e4
# A batch holds the kernel's values for so many vectors at a time.
_VECTORS_AT_ONCE = 512


def refuse_strings() -> NoReturn:
    raise ValueError(
        "The ONNX graph takes numbers, so a kernel on strings or other objects cannot be exported. "
        "Turn them into numbers in an earlier step, or ship the model as a pickle or by skops."
    )


def model_scores(model: Model, rows: Tensor) -> Tensor:
    """Return a column of scores for each machine, or for a ball R² − ‖φ(x) − c‖²."""
    expansion, ball = model.expansion, model.ball
    beta, scores = expansion.coefficients, cast(Any, expansion.intercepts)
    diagonal: Any = ball and ball.diagonal
    if isinstance(expansion.kernel, Kernel):
        space = expansion.space
        if space.weights:
            weights = expansion.linear_weights() if expansion.weights is None else expansion.weights
            scores = scores + _explicit(space, rows, weights, expansion.columns)
        if (rest := space.split.rest) is not None:
            scores = scores + _faults_in(rest, space, rows)
        for span in spans(beta.shape[1], _VECTORS_AT_ONCE) if rest is not None else ():
            scores = scores + _pairs(cast(Formula, rest), space, rows, span).dot_rows(beta[:, span])
        diagonal = ball and _own(space.split.formula, space, rows)
    else:
        scores = scores + linear(rows, beta, expansion.support)
    if ball is not None and diagonal is None:
        raise ValueError(
            "A distance needs k(x, x), which this precomputed kernel varies from row to row, and "
            "the ONNX graph has no input for it. Fit with a kernel from skl_svm.kernels."
        )
    if np.ndim(model.quantiles):
        return _uncrossed(scores, model.quantiles)
    return scores if ball is None else scores * (2 / model.total) - diagonal


def _uncrossed(scores: Tensor, quantiles: Floats) -> Tensor:
    """Sort each row by exchanges."""
    columns: list[Any] = [scores.columns([m]) for m in range(len(quantiles))]
    for i, j in combinations(range(len(columns)), 2):
        columns[i], columns[j] = (
            np.minimum(columns[i], columns[j]),
            np.maximum(columns[i], columns[j]),
        )
    return side_by_side(columns).columns(quantiles.argsort().argsort())


def features(feature_map: FeatureMap, rows: Tensor) -> Tensor:
    """Return φ(x)."""
    projection = feature_map.projection
    if isinstance(feature_map, ExplicitMap):
        return _monomials(feature_map.basis, rows).dot_rows(projection) + _faults(rows)
    assert isinstance(feature_map, NystroemMap)
    space, offset, formula = feature_map.space, feature_map.offset, feature_map.formula
    parts = [_pairs(formula, space, rows)] if feature_map.landmarks.shape[0] else []
    if offset and space.weights:
        along_offset = space.on_coordinates(space.at_origin[np.newaxis] / offset)
        parts.insert(0, _explicit(space, rows, *along_offset))
    elif offset:
        parts.insert(0, rows.filled(0.0))
    values = side_by_side(parts).dot_rows(projection) + _faults_in(formula, space, rows)
    return values + offset * np.eye(1, len(projection)) if offset else values


def linear(x: Tensor, weights: Any, columns: Indices | None = None) -> Tensor:
    """Return Wx, for weights on some of the columns of x, or on all."""
    if columns is not None:
        faults = _faults(x)
        return x.columns(columns).dot_rows(weights) + faults if len(columns) else faults
    scores = x.dot_rows(weights)
    # A dense product has met every value, so its few scores tell what a second pass over x would.
    return scores + (_faults(x) if x.graph.keeps_sparse(weights) else scores - scores)


def _faults(x: Tensor) -> Tensor:
    """Return a column that is NaN for the rows with a NaN or an infinity, and 0 for the others."""
    return x.sum() * 0


def _faults_in(formula: Formula, space: Space, rows: Tensor) -> Tensor:
    """Find them in the columns that a formula reads, and a histogram's negative values too."""
    faults = []
    for view in dict.fromkeys(node.view for node in nodes(formula) if isinstance(node, Leaf)):
        x: Any = _read(view, space, rows)
        faults.append(_faults(x if view.term is None or view.term.is_signed else np.sqrt(x)))
    return reduce(operator.add, faults)


def _read(view: View, space: Space, rows: Tensor) -> Tensor:
    if view.substring_length:
        refuse_strings()
    width = space.frames.X.shape[1]
    for step in view.selections:
        if isinstance(step, LinearMap):
            L = step.matrix
            rows, width = rows * L if L.ndim == 1 else rows.dot_rows(L.T), L.shape[-1]
        else:
            columns = View((step,)).positions(width)
            rows, width = rows.columns(columns), len(columns)
    return rows


def _explicit(space: Space, rows: Tensor, weights: Any, columns: Indices | None) -> Tensor:
    """Return Wψ(x)."""
    psi = side_by_side([_coordinates(view, space, rows) for view in space.weights])
    return linear(psi, weights, columns)


def _coordinates(view: View, space: Space, rows: Tensor) -> Tensor:
    frame, x = space.frames[view], _read(view, space, rows)
    if frame.basis is None:
        return _centred(x, frame.origin, frame.n_columns)
    return _monomials(frame.basis, x).columns(range(1, len(frame.basis)))


def _centred(x: Tensor, origin: Origin, n_columns: int) -> Tensor:
    return x - origin.row(n_columns) if len(origin.columns) else x


def _monomials(psi: Basis, rows: Tensor) -> Tensor:
    """Return ψ(x), with the monomial 1."""
    x, values = _centred(rows, psi.origin, psi.n_columns), rows.filled(1.0)
    for parents, columns in psi.monomials.factors():
        values = side_by_side([values, values.columns(parents) * x.columns(columns)])
    for terms, pivot in zip(psi.origin.far_terms, psi.origin.far_pivots, strict=True):
        multiples, at_pivot = values.columns([pivot]) / terms[pivot], np.eye(1, len(psi), pivot)
        values = (values - multiples * terms) * (1 - at_pivot) + multiples * at_pivot
    return values


def _pairs(formula: Formula, space: Space, rows: Tensor, span: slice = slice(None)) -> Tensor:
    """Return a formula for every pair of a row of the graph and one of the space's own."""
    stored = space.frames.X[span]

    def leaf(node: Any) -> Any:
        if isinstance(node, Diagonal):
            return _diagonal(node, space, rows) if node.is_left else plain_diagonal(node, stored)
        if isinstance(node, Called):
            return _pairs(_libsvm_formula(node), space, rows, span)
        view, frame = node.view, space.frames[node.view]
        x, z = _coordinates(view, space, rows), frame.coordinates(view.numbers(stored))
        metric = view.metric(frame.n_columns)
        if isinstance(node, Dot):
            return (x if metric is None else x.dot_rows(metric)).dot_rows(z)
        weights = np.ones(frame.n_columns) if metric is None else metric
        norms = z**2 @ weights
        if isinstance(node, Distance) and node.scale * norms.max() <= _FARTHEST_PRODUCT:
            weighted = x if metric is None else x * metric
            return ((weighted * x).sum() + norms + (-2 * weighted).dot_rows(z)) * node.scale
        term = view.term or Term.SQUARED_DIFFERENCE
        return _summed(term, _read(view, space, rows), view.numbers(stored), weights) * node.scale

    return evaluate(formula, leaf)


def _own(formula: Formula, space: Space, rows: Tensor) -> Tensor:
    """Return a formula for each row of the graph paired with itself, as one column."""

    def leaf(node: Any) -> Any:
        if isinstance(node, Diagonal):
            return _diagonal(node, space, rows)
        if isinstance(node, Called):
            return _own(_libsvm_formula(node), space, rows)
        frame, x = space.frames[node.view], _coordinates(node.view, space, rows)
        if isinstance(node, Dot):
            x = x.dot_rows(frame.root[0].T) if frame.is_mapped else x
            return (x * x).sum()
        return x.sum() if node.view.term is Term.MINIMUM else rows.filled(0.0)

    return evaluate(formula, leaf)


def _diagonal(node: Diagonal, space: Space, rows: Tensor) -> Any:
    values: Any = _own(node.formula, space, rows)
    return np.sqrt(values) if node.is_root else values


def _libsvm_formula(node: Called) -> Formula:
    """Record those of LIBSVM's kernels that need not be valid, and so are functions of the rows."""
    kernel: Any = getattr(node.function, "__self__", node.function)
    if type(kernel) is Function and isinstance(call := kernel.function, partial):
        settings = call.keywords
        is_whole = settings.get("gamma") is not None and "coef0" in settings
        if is_whole and call.func in (sigmoid_kernel, polynomial_kernel):
            values = Dot(node.view) * settings["gamma"] + settings["coef0"]
            if call.func is sigmoid_kernel:
                return values.map(np.tanh)
            if float(degree := settings.get("degree", 3)).is_integer():
                return values ** int(degree)
    raise ValueError(
        f"{kernel!r} is a kernel of your own, and ONNX cannot hold its Python code. Compose it "
        "from those in skl_svm.kernels, or ship the model as a pickle or by skops."
    )


def _summed(term: Term, x: Tensor, z: Rows, weights: Floats) -> Tensor:
    """Return Σⱼ weightⱼ term(xⱼ, zⱼ). Columns where all stored rows are 0 are summed once."""
    is_used = np.asarray(abs(z).sum(axis=0)).ravel() > 0
    is_used[0] = True  # Runtimes differ over empty tensors.
    used, unused = np.flatnonzero(is_used), np.flatnonzero(~is_used)

    def of_row(row: Tensor) -> Any:
        return term(row, row.graph.constant(z[:, used])) @ weights[used, np.newaxis]

    sums = x.graph.by_row(of_row, x.columns(used))
    if len(unused):
        sums += term(x.columns(unused), 0.0) @ weights[unused, np.newaxis]
    return sums
