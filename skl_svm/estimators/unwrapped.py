"""Our estimator, found inside the Pipelines and searches that hold it."""

from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skl_svm.estimators.classifier import BaseSVC
from skl_svm.estimators.kernel_estimator import KernelEstimator
from skl_svm.estimators.libsvm.detector import BaseDetector
from skl_svm.estimators.libsvm.regressor import BaseSVR

_DESCRIPTIONS: dict[type, str] = {
    BaseSVC: "SoftMarginSVC, HardMarginSVC, SVC or NuSVC",
    BaseSVR: "SVR or NuSVR",
    BaseDetector: "OneClassSVM or SVDD",
    KernelEstimator: "kernel machine",
}


@dataclass(frozen=True)
class Unwrapped:
    """The last step of a fitted estimator, and the steps that lead to it."""

    model: Any
    steps: tuple[Pipeline, ...] = ()

    @classmethod
    def of(cls, estimator: Any, kind: type = BaseSVC) -> "Unwrapped":
        """Open Pipelines and searches until an estimator of this `kind` appears."""
        steps = []
        while not isinstance(estimator, kind):
            if isinstance(estimator, Pipeline):
                steps += [estimator[:-1]] if len(estimator) > 1 else []
                estimator = estimator[-1]
            elif hasattr(estimator, "best_estimator_"):
                estimator = estimator.best_estimator_
            else:
                wanted = _DESCRIPTIONS.get(kind, kind.__name__)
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
