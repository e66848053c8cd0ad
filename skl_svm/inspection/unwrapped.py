"""Our estimator, found inside the Pipelines and searches that hold it, and its training rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skl_svm._runtime.arrays import Indices, Rows
from skl_svm.estimators.auto.estimators import BaseAuto
from skl_svm.estimators.classifiers import BaseSVC
from skl_svm.estimators.detectors import BaseDetector
from skl_svm.estimators.fit import Machine
from skl_svm.estimators.inputs import checked_labels
from skl_svm.estimators.machine import KernelMachine
from skl_svm.estimators.regressors import BaseSVR

_DESCRIPTIONS: dict[Any, str] = {
    BaseSVC: "SoftMarginSVC, HardMarginSVC, SVC or NuSVC",
    BaseSVR: "SVR or NuSVR",
    BaseDetector: "OneClassSVM or SVDD",
    BaseAuto: "AutoSVC or AutoSVR",
    KernelMachine | BaseAuto: "kernel machine, AutoSVC or AutoSVR",
    KernelMachine: "kernel machine",
    Machine: "kernel machine, LinearSVC or LinearSVR",
}


@dataclass(frozen=True)
class Unwrapped:
    """The last step of a fitted estimator, and the steps that lead to it."""

    model: Any
    steps: tuple[Pipeline, ...] = ()

    @classmethod
    def of(cls, estimator: Any, kind: Any = BaseSVC) -> "Unwrapped":
        """Open Pipelines and searches until an estimator of this `kind` appears."""
        steps = []
        while not isinstance(estimator, kind):
            if isinstance(estimator, Pipeline):
                steps += [estimator[:-1]] if len(estimator) > 1 else []
                estimator = estimator[-1]
            elif hasattr(estimator, "best_estimator_"):
                estimator = estimator.best_estimator_
            else:
                wanted = _DESCRIPTIONS.get(kind) or kind.__name__
                raise ValueError(
                    f"This needs a fitted {wanted} of skl_svm, or a Pipeline or a refitted search "
                    f"that ends in one, not {type(estimator).__name__}."
                )
        check_is_fitted(estimator)
        return cls(estimator, tuple(steps))

    def rows(self, X: Any) -> Any:
        """Return `X` as it reaches the model."""
        for step in self.steps:
            X = step.transform(X)
        return X


def checked_rows_and_codes(model: BaseSVC, X: Any, y: Any) -> tuple[Rows, Indices]:
    """Return the rows as the model takes them, and each label's position in `classes_`."""
    X = model._new_rows(X)
    labels, inverse = np.unique(checked_labels(y, X.shape[0]), return_inverse=True)
    code_of = {label: code for code, label in enumerate(model.classes_.tolist())}
    if unknown := [label for label in labels.tolist() if label not in code_of]:
        raise ValueError(f"y holds labels that the model was not fitted on: {unknown}.")
    return X, np.array([code_of[label] for label in labels.tolist()])[inverse]
