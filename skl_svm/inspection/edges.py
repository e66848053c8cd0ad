"""Where rows stand against the edge of a regressor's tube or of a detector's region."""

from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats, Rows
from skl_svm.estimators.inputs import checked_responses
from skl_svm.estimators.kernel_estimator import KernelEstimator
from skl_svm.estimators.libsvm.detector import BaseDetector
from skl_svm.estimators.libsvm.regressor import BaseSVR
from skl_svm.fitting import BallModel
from skl_svm.inspection.rows import alphas, holds_support_vectors
from skl_svm.inspection.table import EdgeRole, Margins, TubeMargins
from skl_svm.problems import spread_of


def tube_margins(model: BaseSVR, X: Any, y: Any) -> TubeMargins:
    """A row's margin is the room that it leaves in the tube."""
    X, tube = model._new_rows(X), model._model
    y = checked_responses(y, None, X.shape[0]).y
    residual = y - tube.scores(X)
    room = tube.epsilon - np.abs(residual)
    tol = model.tol * spread_of(y, np.ones(len(y))) if np.ptp(y) else model.tol * tube.epsilon
    found = _against_edge(model, X, room, room * tube.report.margins[0], (-tol, tol))
    return TubeMargins(**vars(found), residual=residual)


def region_margins(model: BaseDetector, X: Any) -> Margins:
    """A row's margin is its score. The edge lies wholly inside, as it does for `predict`."""
    X, region = model._new_rows(X), model._model
    total = region.machines.coefficients.sum()
    tol = model.tol * model._model.report.unit
    if not isinstance(region, BallModel):
        scores = region.scores(X)
        return _against_edge(model, X, scores, scores * _plane_width(model), (0, tol))
    is_gram = isinstance(model.kernel_, str) and holds_support_vectors(model, X)
    scores = region.scores(X, X.diagonal() if is_gram and region.diagonal is None else None)
    distances = np.sqrt(np.maximum(region.radius**2 - scores, 0))
    return _against_edge(model, X, scores, region.radius - distances, (0, 2 * tol / total))


def _plane_width(model: Any) -> float:
    """Return 1/‖w‖. The dual objective of the one-class machine is −½‖w‖²."""
    squared_norm = -2 * float(model._model.report.proofs["dual"][0])
    return squared_norm**-0.5 if squared_norm > 0 else np.inf


def _against_edge(
    model: KernelEstimator, X: Rows, room: Floats, distance: Floats, edge: tuple[float, float]
) -> Margins:
    """Rows are on the `edge` if their `room` lies between its two numbers."""
    machine, (outer, inner) = np.zeros(len(room), np.intp), edge
    if not holds_support_vectors(model, X):
        alpha, is_support = np.full(len(room), np.nan), room <= inner
    else:
        alpha = alphas(model, machine)
        # Without support vectors, nothing tells other rows from those of the fit.
        is_support = alpha > 0 if len(model.support_) else room < outer
    role = np.select(
        [~is_support, room >= outer],
        [EdgeRole.NOT_SUPPORT.value, EdgeRole.ON_EDGE.value],
        EdgeRole.OUTSIDE.value,
    )
    return Margins(room, distance, np.maximum(0.0, -room), role, machine, alpha)
