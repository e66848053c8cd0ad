"""The certificate of a linear model, from its weights, its scores and its dual coefficients."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, dense
from skl_svm.estimators.inputs import numeric_rows
from skl_svm.fitting import LabelMatrix, Labels, Targets
from skl_svm.kernels import Linear
from skl_svm.problems.certificate import Certificate, without_duality, worst_of
from skl_svm.verification import statements
from skl_svm.verification.judgement import judged
from skl_svm.verification.plain import PlainKernel
from skl_svm.verification.statements import Statement


def certify_linear(model: Any, given: Any, y: Any, sample_weight: Any) -> Certificate:
    X, settings = numeric_rows(model, given, reset=False), model._settings()
    if getattr(model, "dual_coef_", np.empty((0, 0))).shape[1] != X.shape[0]:
        raise ValueError("certify needs dual_coef_, and the rows that the model was fitted on.")
    targets = copy.copy(model)._targets(y, sample_weight, X.shape[0])
    W, scaling = np.atleast_2d(dense(model.coef_)), settings.intercept_scaling
    if scaling:
        constant, W = np.full((X.shape[0], 1), scaling), np.c_[W, model.intercept_ / scaling]
        X = sparse.hstack([X, constant], "csr") if sparse.issparse(X) else np.c_[X, constant]
    kernel, rows = PlainKernel(Linear(), X, has_b=scaling is None), np.flatnonzero(targets.weights)
    scores = getattr(model, "decision_function", model.predict)(given).reshape(-1, len(W))[rows]
    proofs = []
    for machines, statement in _statements(model, targets, rows, scores):
        statement = statements.squared(statement) if settings.is_squared else statement
        if scaling or (scaling == 0 and not np.any(model.intercept_)):
            statement = replace(statement, sum=None)
        found = kernel.compare(rows, statement, W[machines].T, is_l1=settings.is_l1)
        proofs.append(judged(statement, found, model.tol))
    is_whole = targets.weights[model.dual_coef_.indices].all()
    return worst_of(proofs if is_whole else [*map(without_duality, proofs)])


def _statements(
    model: Any, targets: Targets, rows: Indices, scores: Floats
) -> Iterator[tuple[slice, Statement]]:
    settings, weights, B = model._settings(), targets.weights[rows], model.dual_coef_[:, rows]
    if not isinstance(targets, Labels | LabelMatrix):
        numbers = settings.C, settings.epsilon, settings.intercept_scaling is None
        for m, (f, y) in enumerate(zip(scores.T, targets.columns, strict=True)):
            yield slice(m, m + 1), statements.svr(dense(B[[m]])[0], f, y, weights, *numbers)
        return
    if isinstance(targets, Labels) and not np.isin(y := targets.y[rows], model.classes_).all():
        raise ValueError("y holds labels that the model was not fitted on.")
    if settings.multiclass == "crammer_singer" and len(model.classes_) > 2:
        own, limits = model.classes_.searchsorted(y), settings.C * weights
        yield slice(None), statements.crammer_singer(dense(B).T, scores, own, limits)
        return
    for m, f in enumerate(scores.T):
        if isinstance(targets, Labels):
            is_positive, s = y == model.classes_[m - B.shape[0]], weights
        else:
            is_positive = dense(targets.y[:, [m]])[rows, 0] > 0
            s = weights * targets.class_weight[m, is_positive.astype(np.intp)]
        signs, C = np.where(is_positive, 1.0, -1.0), settings.C * settings.binary_factor
        yield slice(m, m + 1), statements.svc(dense(B[[m]])[0], f, signs, s, C)
