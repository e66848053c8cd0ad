"""What a graph gives for each kind of estimator, under skl2onnx's options."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, helper
from skl2onnx.common.data_types import (
    DictionaryType,
    FloatTensorType,
    SequenceType,
    guess_data_type,
)
from sklearn.base import is_classifier, is_outlier_detector
from sklearn.utils.validation import check_is_fitted

from skl_svm.model import Classes
from skl_svm.onnx.classes import (
    class_scores,
    expit,
    labelled,
    positive,
    probabilities,
    winners,
    with_no_class,
)
from skl_svm.onnx.graph import Tensor, side_by_side


@dataclass(frozen=True)
class Output:
    name: str
    read: Callable[[Tensor], Tensor] = lambda values: values
    """Takes the machines' scores, or the features."""
    n_columns: int = 1
    labels: NDArray[Any] | None = None
    """If there are any, `read` gives positions among them. The last is for NaN scores."""
    dtype: type | None = None
    """The type of the values, if it is not that of the input."""

    def record(self, values: Tensor, precision: type) -> Tensor:
        if self.labels is None:
            return self.read(values).astype(self.dtype or precision)
        return labelled(self.read(values), self.labels, values.sum())

    def last_node(self, given: str, name: str) -> NodeProto:
        return helper.make_node("Identity", [given], [name])

    def declared_type(self, precision: type) -> Any:
        example: Any = np.empty(0, self.dtype or precision) if self.labels is None else self.labels
        ((_, found),) = guess_data_type(example)
        return type(found)([None, self.n_columns] if self.labels is None else [None])


class ClassLabels(Output):
    """All the labels, whatever the rows."""

    def record(self, values: Tensor, precision: type) -> Tensor:
        return values.graph.constant(self.labels, cast(Any, self.labels).dtype)


class ZipMap(Output):
    """A map from each label to its value, for each row. ONNX has one for float32 alone."""

    def record(self, values: Tensor, precision: type) -> Tensor:
        return self.read(values).astype(np.float32)

    def last_node(self, given: str, name: str) -> NodeProto:
        labels: Any = self.labels
        keys = {f"classlabels_{'strings' if labels.dtype == object else 'int64s'}": labels.tolist()}
        return helper.make_node("ZipMap", [given], [name], domain="ai.onnx.ml", **keys)

    def declared_type(self, precision: type) -> Any:
        return SequenceType(DictionaryType(super().declared_type(precision), FloatTensorType([])))


def _outputs_of(estimator: Any) -> list[Output]:
    check_is_fitted(estimator)
    if hasattr(estimator, "transform"):
        return [Output("variable", n_columns=estimator.n_components_)]
    if is_outlier_detector(estimator):
        label = Output("label", lambda scores: positive(-scores), labels=np.array([1, -1, -1]))
        return [label, Output("scores")]
    if not is_classifier(estimator):
        n_columns = len(
            estimator.intercept_ if hasattr(estimator, "_model") else np.atleast_2d(estimator.coef_)
        )
        return [Output("variable", n_columns=n_columns)]
    if hasattr(estimator, "_model"):
        return _of_classifier(estimator, estimator._model.classes)
    n_machines, labels = np.shape(estimator.coef_)[0], with_no_class(np.asarray(estimator.classes_))
    if hasattr(estimator, "label_matrix_"):
        label = Output("label", positive, n_machines, dtype=np.int64)
        return [label, Output("scores", n_columns=n_machines)]
    label = Output("label", positive if n_machines == 1 else Tensor.argmax, labels=labels)
    return [label, Output("scores", n_columns=n_machines)]


def _of_classifier(estimator: Any, classes: Classes) -> list[Output]:
    k, by_votes_alone = len(classes.labels), False
    scores = Output("scores", partial(class_scores, classes), 1 if k == 2 else k)
    if estimator._is_libsvm and classes.is_pairwise:
        by_votes_alone = not estimator.break_ties
        if estimator.decision_function_shape == "ovo":
            scores = Output("scores", lambda pairs: -pairs, len(estimator.intercept_))
    winner = partial(winners, classes, by_votes_alone=by_votes_alone)
    label = Output("label", winner, labels=with_no_class(classes.labels[classes.present]))
    if classes.sigmoids is None or not hasattr(estimator, "predict_proba"):
        return [label, scores]
    return [label, Output("probabilities", partial(probabilities, classes), k), scores]


def asked_outputs(estimator: Any, options: dict[str, Any], *, is_wrapped: bool) -> list[Output]:
    """A wrapper's converter takes a label and one matrix, which has a column for each class."""
    outputs = _outputs_of(estimator)
    if not is_classifier(estimator) or outputs[0].labels is None:
        return outputs
    label, *shares, scores = outputs
    classes, labels = with_no_class(np.asarray(estimator.classes_))[:-1], cast(Any, label.labels)
    if options.get("nocl"):
        label = replace(label, labels=np.append(np.flatnonzero(np.isin(classes, labels[:-1])), -1))
    if options.get("raw_scores"):
        shares = []
    if is_wrapped and len(classes) == 2:
        link = expit if not options.get("raw_scores") else lambda f: f  # Wrappers then cut at ½.
        scores = Output("scores", lambda f: link(side_by_side([-f, f])), 2)
    if is_wrapped:
        return [label, [*shares, scores][0]]
    if options.get("zipmap") and shares:
        keys = np.arange(len(classes)) if options.get("nocl") else classes
        keys = keys if keys.dtype in (np.int64, object) else keys.astype(str).astype(object)
        shares = [ZipMap("probabilities", shares[0].read, labels=keys)]
    listed = [ClassLabels("class_labels", labels=classes)] * bool(
        options.get("output_class_labels")
    )
    return [label, *shares, scores, *listed]
