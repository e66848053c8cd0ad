"""A second opinion on a fitted model: its certificate, from the scores that its user gets.

Nothing here uses a Gram, a tiling, a solver or a fit's origin. `statements` says again what each
machine's problem is, `plain` checks that the scores are those of the dual coefficients, and
`judgement` has the one formula for the gap and the violation.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skl_svm._runtime.arrays import Floats, Indices, Rows, dense
from skl_svm._runtime.caller import default_errstate
from skl_svm.estimators.fit import Machine
from skl_svm.estimators.inputs import checked_sample_weight
from skl_svm.estimators.linear import LinearMachine
from skl_svm.inspection.unwrapped import Unwrapped, checked_rows_and_codes
from skl_svm.problems.certificate import Certificate, without_duality, worst_of
from skl_svm.verification import statements
from skl_svm.verification.judgement import judged
from skl_svm.verification.linear import certify_linear
from skl_svm.verification.plain import PlainKernel
from skl_svm.verification.statements import Statement

Part = tuple[Indices, slice, Statement]
"""A problem's rows, its machines and its statement."""


@default_errstate
def certify(
    model: Any, X: Any, y: Any = None, sample_weight: ArrayLike | None = None
) -> Certificate:
    """Work out a model's certificate again, from its scores and plain float64 kernel values.

    The scores and the dual coefficients must meet the optimality conditions. The scores must also
    be those that the coefficients give, as far as the rounding of plain kernel values can tell, and
    what they miss by counts towards the violation. A linear model's objective is that of `coef_`,
    which makes its predictions, and `dual_coef_` gives the dual bound.

    It evaluates the kernel pair by pair, so it takes several times as long as a prediction.

    Parameters
    ----------
    model : estimator
        A fitted classifier, regressor or novelty detector of this package other than `SGDHinge`,
        or a Pipeline or a refitted search that ends in one.
    X, y, sample_weight
        What the model was fitted on, in the same order. A novelty detector needs no y.

    Returns
    -------
    Certificate

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skl_svm import SoftMarginSVC, certify
    >>> X, y = load_iris(return_X_y=True)
    >>> proof = certify(SoftMarginSVC().fit(X, y), X, y)
    >>> proof.converged, proof.gap < 1e-9, len(proof.machines)
    (True, True, 3)
    """
    found = Unwrapped.of(model, Machine)
    model, given = found.model, found.rows(X)
    if isinstance(model, LinearMachine):
        return certify_linear(model, given, y, sample_weight)
    model._model.report.check_proved()
    X = model._new_rows(given)
    if not model._model.expansion.finds_vectors_in(X):
        raise ValueError("certify needs the rows that the model was fitted on, in the same order.")
    weights, settings = checked_sample_weight(sample_weight, X.shape[0]), model._settings()
    is_ball = settings.machine == "ball"
    kernel = PlainKernel(model.kernel_, X, moves_freely=is_ball)
    if settings.machine == "classifier":
        codes = checked_rows_and_codes(model, given, y)[1]
        weights = weights * model.class_weight_[codes]
        parts = _classifier_parts(model, X, codes, weights)
    elif settings.machine == "regressor":
        parts = _regressor_parts(model, X, model._targets(y, weights, X.shape[0]))
    else:
        parts = [_detector_part(model, given, weights, kernel)]

    is_plain = kernel.is_linear and not is_ball
    coef = model._model.expansion.linear_weights() if is_plain else None
    proofs = []
    for rows, machines, statement in parts:
        if settings.is_squared and np.isfinite(settings.C):
            statement = statements.squared(statement)
        w = None if coef is None else dense(coef[machines]).T
        proofs.append(judged(statement, kernel.compare(rows, statement, w), model.tol))
    is_definite = kernel.looks_definite(np.flatnonzero(weights))
    is_whole = weights[model.support_].all()  # A row without weight may have no coefficient.
    return worst_of(proofs if is_definite and is_whole else [*map(without_duality, proofs)])


def _classifier_parts(model: Any, X: Rows, codes: Indices, weights: Floats) -> Iterable[Part]:
    settings, coding = model._settings(), model._model.classes.coding
    members = [np.flatnonzero((codes == c) & (weights > 0)) for c in range(coding.shape[1])]
    if model.multiclass_ == "joint":
        rows, present = np.flatnonzero(weights), np.flatnonzero(coding.any(axis=0))
        B, z = _coefficients(model, slice(None), rows), _scores(model, X[rows], slice(None))
        own, limits = present.searchsorted(codes[rows]), settings.C * weights[rows]
        yield rows, slice(None), statements.weston_watkins(B, z, own, limits)
        return

    # A class's rows need only the scores of the machines that it takes part in.
    machines_of = [np.flatnonzero(sides) for sides in coding.T]
    scores = [
        _scores(model, X[rows], used) for rows, used in zip(members, machines_of, strict=True)
    ]
    if settings.nu is None:
        state = partial(statements.svc, C=settings.C)
    else:
        state = partial(statements.nu_svc, nu=settings.nu)
    for m, sides in enumerate(coding):
        classes, machine = np.flatnonzero(sides), slice(m, m + 1)
        rows = np.concatenate([members[c] for c in classes])
        f = np.concatenate([scores[c][:, machines_of[c].searchsorted(m)] for c in classes])
        beta = _coefficients(model, machine, rows)[:, 0]
        yield rows, machine, state(beta, f, sides[codes[rows]].astype(float), weights[rows])


def _regressor_parts(model: Any, X: Rows, targets: Any) -> Iterable[Part]:
    settings, rows = model._settings(), np.flatnonzero(targets.weights)
    s, scores, columns = (
        targets.weights[rows],
        _scores(model, X[rows], slice(None)),
        targets.columns,
    )
    if settings.quantiles is None and len(columns) != scores.shape[1]:
        raise ValueError("y must have the columns that the model was fitted on.")
    # An infinite C was solved as a finite one that no row reaches.
    C = settings.C if np.isfinite(settings.C) else model._model.report.C
    for m, f in enumerate(scores.T):
        beta = _coefficients(model, machine := slice(m, m + 1), rows)[:, 0]
        if settings.quantiles is not None:
            found = statements.quantile(beta, f, columns[0], s, C, np.ravel(settings.quantiles)[m])
        elif settings.nu is not None:
            epsilon = np.ravel(model.epsilon_)[m]
            found = statements.nu_svr(beta, f, columns[m], s, C, settings.nu, epsilon)
        else:
            found = statements.svr(beta, f, columns[m], s, C, settings.epsilon)
        yield rows, machine, found


def _detector_part(model: Any, X: Any, weights: Floats, kernel: PlainKernel) -> Part:
    rows, machine = np.flatnonzero(weights), slice(1)
    beta, s = _coefficients(model, machine, rows)[:, 0], weights[rows]
    settings, unit = model._settings(), model._model.expansion.unit
    if settings.machine == "one_class":
        f = model.decision_function(X)[rows]
        return rows, machine, statements.one_class(beta, f, s, settings.nu, unit)
    diagonal = kernel.diagonal(np.arange(len(weights)))
    f = model.decision_function(X, diagonal if isinstance(model.kernel_, str) else None)
    return rows, machine, statements.svdd(beta, f[rows], diagonal[rows], s, settings.nu, unit)


def _scores(model: Any, X: Rows, machines: Indices | slice) -> Floats:
    """Return a column per machine: the scores that `decision_function` is made from."""
    if X.shape[0] == 0:
        return np.empty((0, 0))
    return model._model.expansion.decode(X, lambda scores, _: scores[machines].T)


def _coefficients(model: Any, machines: slice, rows: Indices) -> Floats:
    """Return β, with a column per machine and a row for each of `rows`."""
    held = model._model.expansion
    on_support = dense(held.coefficients[machines]).T
    beta = np.zeros((max(rows.max(), held.support.max(initial=0)) + 1, on_support.shape[1]))
    beta[held.support] = on_support
    return beta[rows]
