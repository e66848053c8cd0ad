"""Where each row stands against a fitted model's margin, tube or region."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skl_svm._runtime.caller import default_errstate
from skl_svm.estimators.classifier import BaseSVC
from skl_svm.estimators.kernel_estimator import KernelEstimator
from skl_svm.estimators.libsvm.regressor import BaseSVR
from skl_svm.estimators.unwrapped import Unwrapped
from skl_svm.inspection.classes import class_margins
from skl_svm.inspection.edges import region_margins, tube_margins
from skl_svm.inspection.table import EdgeRole, Margins, Role, TubeMargins

__all__ = ["EdgeRole", "Margins", "Role", "TubeMargins", "margins"]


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
        is the rival class's row, and that class's own rows get NaN.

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
    found = Unwrapped.of(model, KernelEstimator)
    model, X = found.model, found.rows(X)
    machines = range(len(model._model.machines.intercepts))
    if machine is not None and machine not in machines:
        raise ValueError(f"machine must be between 0 and {machines[-1]}, not {machine!r}.")
    with np.errstate(invalid="ignore"):  # Where w = 0 there is no boundary to measure from.
        if isinstance(model, BaseSVC):
            return class_margins(model, X, y, machine)
        if isinstance(model, BaseSVR):
            return tube_margins(model, X, y)
        return region_margins(model, X)
