"""LIBLINEAR's file has a row for each column and for any bias, with a weight for each class."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from skl_svm._runtime.arrays import dense
from skl_svm.estimators.detectors import OneClassSVM
from skl_svm.estimators.linear import LinearSVC, LinearSVR
from skl_svm.io.libsvm import holding
from skl_svm.io.text import ModelFile, checked_width, line, whole_labels

_JOINT, _SQUARED_TUBE = "MCSVM_CS", {"loss": "squared_epsilon_insensitive"}
# A model is written as the first whose parameters it has.
_SOLVERS: dict[str, tuple[Any, dict[str, Any]]] = {
    _JOINT: (LinearSVC, {"multi_class": "crammer_singer"}),
    "L1R_L2LOSS_SVC": (LinearSVC, {"penalty": "l1"}),
    "L2R_L2LOSS_SVC": (LinearSVC, {"loss": "squared_hinge"}),
    "L2R_L2LOSS_SVC_DUAL": (LinearSVC, {"loss": "squared_hinge"}),
    "L2R_L2LOSS_SVR": (LinearSVR, _SQUARED_TUBE),
    "L2R_L2LOSS_SVR_DUAL": (LinearSVR, _SQUARED_TUBE),
    "L2R_L1LOSS_SVR_DUAL": (LinearSVR, {"loss": "epsilon_insensitive"}),
    "L2R_L1LOSS_SVC_DUAL": (LinearSVC, {"loss": "hinge"}),
    "ONECLASS_SVM": (OneClassSVM, {"kernel": "linear"}),
}


def read(text: ModelFile, n_features: int | None) -> Any:
    text.allow_only("solver_type nr_class label nr_feature bias rho")
    kind, parameters = _SOLVERS[solver := text.choice("solver_type", _SOLVERS)]
    labels = text.labels() if kind is LinearSVC else np.zeros(1)
    n_named, (bias,) = text.count("nr_feature"), text.values("bias", float, 1)
    n_scores = 1 if len(labels) == 2 and solver != _JOINT else len(labels)
    rows = text.rows(n_named + int(bias >= 0), n_scores, has_pairs=False)[0]
    W = np.pad(rows[:n_named].T, [(0, 0), (0, checked_width(n_features, n_named) - n_named)])
    b = bias * rows[n_named:].sum(axis=0)
    if kind is OneClassSVM:
        return holding(kind(**parameters), W, np.ones((1, 1)), b - text.values("rho", float, 1))
    scaling = float(bias) if bias > 0 else None
    model = kind(fit_intercept=scaling is not None, intercept_scaling=scaling, **parameters)
    if kind is LinearSVC:
        signs = np.eye(len(labels))[labels.argsort()]
        signs = (signs[1:] - signs[:1])[:, :n_scores] if len(labels) == 2 else signs
        W, b, model.classes_ = signs @ W, signs @ b, np.sort(labels)
    model.coef_, model.intercept_ = W if kind is LinearSVC else W[0], b
    model.n_features_in_ = W.shape[1]
    return model


def written(model: Any) -> list[str]:
    W, given = np.atleast_2d(dense(model.coef_)), model.get_params()
    if hasattr(model, "label_matrix_") or (len(W) > 1 and not is_classifier(model)):
        raise ValueError("LIBLINEAR's file holds one column of y. Fit a model for each.")
    names = (name for name, (_, own) in _SOLVERS.items() if own.items() <= given.items())
    solver, rows = (
        next(names, "L2R_L1LOSS_SVC_DUAL"),
        np.vstack([W.T, model.intercept_ + 0 * W[:, 0]]),
    )
    header = [f"solver_type {solver}", f"nr_class {max(len(W), 2)}"]
    if is_classifier(model):  # With two classes, a positive score is the first label's.
        header.append(line("label", whole_labels(model.classes_)[:: -1 if len(W) == 1 else 1]))
    rows = rows * [0.5, -0.5] if solver == _JOINT and len(W) == 1 else rows
    return [*header, f"nr_feature {W.shape[1]}", "bias 1", "w", *(line("", row) for row in rows)]
