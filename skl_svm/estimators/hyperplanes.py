"""Predictions from an estimator's plain `coef_` and `intercept_`, whoever has set them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from skl_svm._runtime.arrays import Floats, dense
from skl_svm.estimators.inputs import numeric_rows


def linear_scores(estimator: Any, X: Any) -> Floats:
    """Return a column for each machine, or for one machine a vector."""
    if "coef_" not in vars(estimator):
        check_is_fitted(estimator, "coef_")
    coef = estimator.coef_
    scores = dense(numeric_rows(estimator, X, reset=False) @ coef.T) + estimator.intercept_
    return scores[:, 0] if scores.shape[1:] == (1,) else scores


def linear_classes(classes: NDArray[Any], scores: Floats) -> NDArray[Any]:
    """Return the class with the highest score."""
    return np.asarray(classes)[
        (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(1)
    ]
