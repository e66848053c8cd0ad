"""From data and settings to a fitted model, with nothing of scikit-learn's interface."""

from typing import Any, cast

import numpy as np

from skl_svm._runtime.arrays import Rows
from skl_svm.fitting.calibration import calibrated
from skl_svm.fitting.classification import Classification
from skl_svm.fitting.linear import fit_linear
from skl_svm.fitting.refusals import refuse_equal_rows, refuse_large_nu
from skl_svm.fitting.relocation import relocated
from skl_svm.fitting.single import fit_detector, fit_regressor
from skl_svm.fitting.task import (
    LabelMatrix,
    Labels,
    Observer,
    Responses,
    Settings,
    Targets,
    unobserved,
)
from skl_svm.kernels import Kernel
from skl_svm.model import Model
from skl_svm.prepare import Prepared, prepare
from skl_svm.solvers.budget import Budget

__all__ = ["LabelMatrix", "Labels", "Responses", "Settings", "Targets", "fit", "fit_prepared"]


def fit(
    kernel: Kernel | str,
    X: Rows,
    targets: Targets,
    settings: Settings,
    budget: Budget,
    start: Any = None,
    observer: Observer = unobserved,
) -> Any:
    """Fit a `Model`, or a linear model's `Hyperplanes`, to checked input on the current team.

    `start` is any earlier model.
    """
    # Some problems can be seen to have no solution before any kernel value is computed.
    if isinstance(targets, Labels) and settings.nu is not None:
        refuse_large_nu(settings.nu, targets, settings.multiclass, settings.hierarchy)
    if settings.is_hard_margin and isinstance(kernel, Kernel) and X.dtype != object:
        refuse_equal_rows(X, cast(Labels, targets))
    if isinstance(start, Model):
        start = relocated(start, kernel, X, targets)
    rows = np.flatnonzero(targets.weights)
    prepared = prepare(kernel, X, rows, is_centred=settings.intercept_scaling is None)
    return fit_prepared(prepared, targets, settings, budget, start, observer)


def fit_prepared(
    prepared: Prepared,
    targets: Targets,
    settings: Settings,
    budget: Budget,
    start: Any = None,
    observer: Observer = unobserved,
) -> Any:
    """Fit on a Gram that others may share. It has the rows of `targets` that carry weight."""
    if settings.is_linear_model:
        return fit_linear(prepared, targets, settings, budget, start, observer)
    if not prepared.gram.has_rest:  # The choice of a solver depends on what is stored.
        prepared = prepared.shared(0, budget.cache_bytes)[0]
    if isinstance(targets, Responses):
        single = fit_regressor if settings.machine == "regressor" else fit_detector
        return single(prepared, targets, settings, budget, start, observer)
    classification = Classification.of(prepared, cast(Labels, targets), settings, budget)
    if settings.probability:
        return calibrated(classification, budget, start, observer)
    return classification.solve(budget, start, observer(classification.n_problems))
