"""What the graph of each estimator gives: a vector of labels, or matrices of numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from skl_svm.estimators.classifier import BaseSVC
from skl_svm.estimators.features import KernelFeatures
from skl_svm.estimators.libsvm.classifier import LibsvmClassifier
from skl_svm.estimators.libsvm.detector import BaseDetector
from skl_svm.estimators.sgd import SGDHinge
from skl_svm.fitting.model import BallModel
from skl_svm.onnx.classes import class_scores, labelled, positive, winners
from skl_svm.onnx.graph import Tensor
from skl_svm.onnx.probabilities import probabilities
from skl_svm.onnx.scores import ball_scores, features, machine_scores

Step = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Output:
    name: str
    step: Step = lambda values: values
    n_columns: int = 1
    labels: NDArray[Any] | None = None
    """If there are any, the step gives a vector of positions among them."""

    def record(self, values: Tensor) -> Tensor:
        result = self.step(values)
        return result if self.labels is None else labelled(result, self.labels)


def outputs_of(estimator: Any) -> tuple[Step, list[Output]]:
    """Return the step from rows to scores or features, and the outputs that are read from those."""
    check_is_fitted(estimator)
    if isinstance(estimator, KernelFeatures):
        step = partial(features, estimator._feature_map())
        return step, [Output("variable", n_columns=estimator.n_components_)]
    if isinstance(estimator, SGDHinge):
        return _of_sgd(estimator)
    model = estimator._model
    if isinstance(model, BallModel):
        step = partial(ball_scores, model)
    else:
        step = partial(machine_scores, model.machines)
    if isinstance(estimator, BaseSVC):
        return step, _of_classifier(estimator)
    if isinstance(estimator, BaseDetector):
        label = Output("label", lambda scores: positive(-scores), labels=np.array([1, -1]))
        return step, [label, Output("scores")]
    return step, [Output("variable")]


def _of_sgd(estimator: SGDHinge) -> tuple[Step, list[Output]]:
    weights, intercepts = np.asarray(estimator.coef_), estimator.intercept_
    winner = positive if len(weights) == 1 else Tensor.argmax
    label = Output("label", winner, labels=np.asarray(estimator.classes_))
    scores = Output("scores", n_columns=len(weights))
    return lambda rows: rows.dot_rows(weights) + intercepts, [label, scores]


def _of_classifier(estimator: BaseSVC) -> list[Output]:
    model, n_classes = estimator._model, len(estimator.classes_)
    scores = Output("scores", partial(class_scores, model), 1 if n_classes == 2 else n_classes)
    by_votes_alone = False
    if isinstance(estimator, LibsvmClassifier) and model.multiclass == "ovo" and n_classes > 2:
        by_votes_alone = not estimator.break_ties
        if estimator.decision_function_shape == "ovo":
            scores = Output("scores", lambda pairs: -pairs, len(model.machines.intercepts))
    winner = partial(winners, model, by_votes_alone=by_votes_alone)
    label = Output("label", winner, labels=model.classes[model.present])
    if model.sigmoids is None or not hasattr(estimator, "predict_proba"):
        return [label, scores]
    return [label, Output("probabilities", partial(probabilities, model), n_classes), scores]
