"""A user's rows and labels, matched with those of a fit."""

from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm.estimators.classifier import BaseSVC
from skl_svm.estimators.inputs import checked_labels
from skl_svm.estimators.kernel_estimator import KernelEstimator
from skl_svm.kernels.rows import same_entries


def checked_rows_and_codes(model: BaseSVC, X: Any, y: Any) -> tuple[Rows, Indices]:
    """Return the rows as the model takes them, and each label's position in `classes_`."""
    X = model._new_rows(X)
    labels, inverse = np.unique(checked_labels(y, X.shape[0]), return_inverse=True)
    code_of = {label: code for code, label in enumerate(model.classes_.tolist())}
    if unknown := [label for label in labels.tolist() if label not in code_of]:
        raise ValueError(f"y holds labels that the model was not fitted on: {unknown}.")
    return X, np.array([code_of[label] for label in labels.tolist()])[inverse]


def holds_support_vectors(model: KernelEstimator, X: Rows) -> bool:
    """Tell whether `X` has the support vectors where the training rows had them."""
    if X.shape[0] <= model.support_.max(initial=-1):
        return False
    if isinstance(model.kernel_, str):
        return X.shape[0] == X.shape[1]
    found, stored = X[model.support_], model.support_vectors_
    if stored.dtype == object:  # Objects need not compare, so judge them by their kernel values.
        return np.allclose(model.kernel_(found, stored[:1]), model.kernel_(stored, stored[:1]))
    return same_entries(found, stored)


def alphas(model: KernelEstimator, machine_of: Indices) -> Floats:
    """Return the α of each training row in its own machine."""
    machines, alpha = model._model.machines, np.zeros(len(machine_of))
    entries = sparse.coo_array(machines.coefficients)
    rows = machines.support[entries.col]
    is_own = entries.row == machine_of[rows]
    alpha[rows[is_own]] = np.abs(entries.data[is_own])
    return alpha
