"""Where each row stands against a fitted model's margin, tube or region."""

from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm._runtime.caller import default_errstate
from skl_svm.estimators.classifiers import BaseSVC
from skl_svm.estimators.detectors import BaseDetector
from skl_svm.estimators.machine import KernelMachine
from skl_svm.estimators.regressors import BaseSVR
from skl_svm.inspection.table import EdgeRole, Margins, Role, TubeMargins
from skl_svm.inspection.unwrapped import Unwrapped, checked_rows_and_codes
from skl_svm.losses import hinge
from skl_svm.model.gradients import score_gradients
from skl_svm.problems.builders import spread_of

__all__ = ["EdgeRole", "Margins", "Role", "TubeMargins", "gradients", "margins"]


@default_errstate
def gradients(model: Any, X: Any) -> Floats:
    """Return the exact gradient of each machine's score at each row.

    Parameters
    ----------
    model : estimator
        A fitted kernel machine with a built-in kernel on numbers, or a Pipeline or a refitted
        search that ends in one. The gradients are in the columns that reach that last step.
    X : array-like of shape (n_samples, n_features)

    Returns
    -------
    ndarray of shape (n_samples, n_features), or (n_samples, n_machines, n_features) for several
        At a kink of the kernel, as where a row is a support vector, both sides count equally.

    Examples
    --------
    >>> from skl_svm import SVR
    >>> model = SVR(kernel="poly", degree=2, C=1e4, epsilon=0).fit([[0], [1], [2]], [0, 1, 4])
    >>> gradients(model, [[3]]).round(3)
    array([[6.]])
    """
    inner = Unwrapped.of(model, KernelMachine)
    found = score_gradients(inner.model._model, inner.model._new_rows(inner.rows(X)))
    return found[:, 0] if found.shape[1] == 1 else found


@default_errstate
def margins(
    model: Any, X: Any, y: ArrayLike | None = None, *, machine: int | None = None
) -> Margins:
    """Return each row's functional margin, geometric margin, slack, role and α.

    Parameters
    ----------
    model : estimator
        A fitted classifier, regressor or novelty detector of this package other than `SGDHinge`,
        or a Pipeline or a refitted search that ends in one.
    X, y : array-like
        The training rows, or others. Those get the role that their margin would give them.
        A novelty detector needs no y.
    machine : int, default=None
        A row of a classifier's ``coding_``. Rows of a class that takes no part in it get NaN. By
        default each row is judged in the machine where its margin is least. In a joint model it
        is the rival class's row, and that class's own rows get NaN. A regressor of several targets
        or quantiles needs the position of one.

    Returns
    -------
    Margins
        For a regressor, `TubeMargins`.

    Examples
    --------
    >>> from skl_svm import SoftMarginSVC
    >>> X, y = [[0], [1], [3], [4], [0.5]], [0, 0, 1, 1, 1]
    >>> found = margins(SoftMarginSVC(kernel="linear").fit(X, y), X, y)
    >>> found.slack.round(3)
    array([0.   , 0.667, 0.   , 0.   , 1.667])
    >>> found.role[2:].tolist()
    ['on the margin', 'not a support vector', 'misclassified']
    """
    found = Unwrapped.of(model, KernelMachine)
    model, X = found.model, found.rows(X)
    model._model.report.check_proved()
    machines = range(len(model._model.expansion.intercepts))
    if machine is not None and machine not in machines:
        raise ValueError(f"machine must be between 0 and {machines[-1]}, not {machine!r}.")
    with np.errstate(invalid="ignore"):  # Where w = 0 there is no boundary to measure from.
        if isinstance(model, BaseSVC):
            return _class_margins(model, X, y, machine)
        if isinstance(model, BaseSVR):
            if machine is None and len(machines) > 1:
                raise ValueError("This regressor has several machines. Choose one by machine=.")
            return _tube_margins(model, X, y, machine or 0)
        return _region_margins(model, X)


def _class_margins(model: BaseSVC, X: Any, y: Any, machine: int | None) -> Margins:
    """Judge each row in this `machine`, or else in the one where its margin is least."""
    X, codes = checked_rows_and_codes(model, X, y)
    functional, machine_of = np.full(len(codes), np.nan), np.full(len(codes), machine or 0)
    geometric = functional.copy()
    for code in np.unique(codes):
        rows = np.flatnonzero(codes == code)
        machines, found, widths = _of_one_class(model, X[rows], code, machine)
        if len(machines):
            closest = found.argmin(axis=1)
            functional[rows], machine_of[rows] = found.min(axis=1), machines[closest]
            geometric[rows] = functional[rows] * widths[closest]

    if model._model.expansion.finds_vectors_in(X):
        alpha = np.where(np.isnan(functional), np.nan, _alphas(model, machine_of))
        in_any = np.isin(np.arange(len(codes)), model.support_) & ~np.isnan(functional)
        is_support = in_any if machine is None else alpha > 0
    else:
        alpha, is_support = np.full(len(codes), np.nan), functional <= 1 + model.tol
    role = np.select(
        [~is_support, functional >= 1 - model.tol, functional > 0],
        [Role.NOT_SUPPORT.value, Role.ON_MARGIN.value, Role.INSIDE.value],
        Role.MISCLASSIFIED.value,
    )
    return Margins(functional, geometric, hinge(functional), role, machine_of, alpha)


def _of_one_class(
    model: BaseSVC, X: Rows, code: int, only: int | None
) -> tuple[Indices, Floats, Floats]:
    """Return the machines where rows of this class have a margin, those margins, and each 1/‖w‖."""
    sides, widths = model._model.classes.coding[:, code], np.atleast_1d(model.margin_)
    is_joint, own = model.multiclass_ == "joint", sides.argmax()
    machines = np.flatnonzero(sides < 0 if is_joint else sides)
    machines = machines if only is None else machines[machines == only]

    def signed(scores: Floats, error: Floats | float) -> Floats:
        if is_joint:
            return (scores[own] - scores[machines]).T
        return sides[machines] * scores[machines].T

    found = model._model.expansion.decode(X, signed) if len(machines) else np.empty((0, 0))
    return machines, found, widths[own, machines] if is_joint else widths[machines]


def _tube_margins(model: BaseSVR, X: Any, y: Any, machine: int) -> TubeMargins:
    """A row's margin is the room that it leaves in the tube."""
    X, fitted = model._new_rows(X), model._model
    columns = cast(Any, model._targets(y, None, X.shape[0])).columns
    y = columns[machine if fitted.quantiles is None else 0]
    epsilon = np.broadcast_to(fitted.epsilon, fitted.report.margins.shape)[machine]
    residual = y - fitted.machine_scores(X)[:, machine]
    room = epsilon - np.abs(residual)
    tol = model.tol * (spread_of(y, np.ones(len(y))) if np.ptp(y) else epsilon)
    found = _against_edge(
        model, X, room, room * fitted.report.margins[machine], (-tol, tol), machine
    )
    return TubeMargins(**found, residual=residual)


def _region_margins(model: BaseDetector, X: Any) -> Margins:
    """A row's margin is its score. The edge lies wholly inside, as it does for `predict`."""
    X, fitted = model._new_rows(X), model._model
    ball, expansion, tol = fitted.ball, fitted.expansion, model.tol * fitted.expansion.unit
    if ball is None:
        scores, squared_norm = fitted.scores(X), -2 * float(fitted.report.proofs["dual"][0])
        width = squared_norm**-0.5 if squared_norm > 0 else np.inf  # The dual is −½‖w‖².
        return _against_edge(model, X, scores, scores * width, (0, tol))
    is_gram = isinstance(model.kernel_, str) and expansion.finds_vectors_in(X)
    scores = fitted.scores(X, X.diagonal() if is_gram and ball.diagonal is None else None)
    depths = ball.radius - np.sqrt(np.maximum(ball.radius**2 - scores, 0))
    return _against_edge(model, X, scores, depths, (0, 2 * tol / fitted.total))


def _against_edge(
    model: KernelMachine,
    X: Rows,
    room: Floats,
    distance: Floats,
    edge: tuple[float, float],
    m: int = 0,
) -> Margins:
    """Rows are on the `edge` if their `room` lies between its two numbers."""
    machine, (outer, inner) = np.full(len(room), m), edge
    if not model._model.expansion.finds_vectors_in(X):
        alpha, is_support = np.full(len(room), np.nan), room <= inner
    else:
        alpha = _alphas(model, machine)
        # Without support vectors, nothing tells other rows from those of the fit.
        is_support = alpha > 0 if len(model.support_) else room < outer
    role = np.select(
        [~is_support, room >= outer],
        [EdgeRole.NOT_SUPPORT.value, EdgeRole.ON_EDGE.value],
        EdgeRole.OUTSIDE.value,
    )
    return Margins(room, distance, np.maximum(0.0, -room), role, machine, alpha)


def _alphas(model: KernelMachine, machine_of: Indices) -> Floats:
    """Return the α of each training row in its own machine."""
    machines, alpha = model._model.expansion, np.zeros(len(machine_of))
    entries = sparse.coo_array(machines.coefficients)
    rows = machines.support[entries.col]
    is_own = entries.row == machine_of[rows]
    alpha[rows[is_own]] = np.abs(entries.data[is_own])
    return alpha
