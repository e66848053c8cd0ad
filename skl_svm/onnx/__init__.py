"""Fitted estimators as ONNX graphs. Only skl2onnx's calls to an estimator import this package.

ONNX's two SVM operators are float32 and know four kernels, so the graph is made of plain operators
in float64 instead. skl2onnx converts in three calls, which name, shape and write the outputs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper
from skl2onnx import update_registered_converter
from skl2onnx.common import data_types
from sklearn.base import is_classifier, is_outlier_detector
from sklearn.utils.validation import check_is_fitted

from skl_svm.model import Classes
from skl_svm.onnx.classes import (
    class_scores,
    label_type,
    labelled,
    positive,
    probabilities,
    winners,
    with_no_class,
)
from skl_svm.onnx.graph import OLDEST_OPSET, Graph, Tensor, side_by_side
from skl_svm.onnx.scores import features, linear_scores, model_scores, refuse_strings

_TENSOR_TYPES: dict[type, Any] = {
    np.bool_: data_types.BooleanTensorType,
    np.float32: data_types.FloatTensorType,
    np.float64: data_types.DoubleTensorType,
    np.int64: data_types.Int64TensorType,
    object: data_types.StringTensorType,
}


Step = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Output:
    name: str
    step: Step = lambda values: values
    n_columns: int = 1
    labels: NDArray[Any] | None = None
    """If there are any, the step gives a vector of positions among them. The last is for a row
    that has no scores."""

    def record(self, values: Tensor) -> Tensor:
        result = self.step(values)
        return result if self.labels is None else labelled(result, self.labels, values)


def outputs_of(estimator: Any) -> tuple[Step, list[Output]]:
    """Return the step from rows to scores or features, and the outputs that are read from those."""
    check_is_fitted(estimator)
    if hasattr(estimator, "transform"):
        step = partial(features, estimator._feature_map())
        return step, [Output("variable", n_columns=estimator.n_components_)]
    if not hasattr(estimator, "_model"):
        weights = np.asarray(estimator.coef_)
        winner = positive if len(weights) == 1 else Tensor.argmax
        label = Output("label", winner, labels=with_no_class(np.asarray(estimator.classes_)))
        step = partial(linear_scores, weights, estimator.intercept_)
        return step, [label, Output("scores", n_columns=len(weights))]
    step = partial(model_scores, estimator._model)
    if is_classifier(estimator):
        return step, _of_classifier(estimator, estimator._model.classes)
    if is_outlier_detector(estimator):
        label = Output("label", lambda scores: positive(-scores), labels=np.array([1, -1, -1]))
        return step, [label, Output("scores")]
    return step, [Output("variable")]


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


def declare_outputs(estimator: Any, scope: Any, inputs: list[Any]) -> list[Any]:
    _, outputs = outputs_of(estimator)
    return [scope.declare_local_variable(each.name, _type_of(each, inputs)) for each in outputs]


def shape_outputs(operator: Any) -> None:
    """Only now are the types of a pipeline's earlier steps settled."""
    _, outputs = outputs_of(operator.raw_operator)
    for variable, output in zip(operator.outputs, outputs, strict=True):
        variable.set_type(_type_of(output, operator.inputs))


def convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < OLDEST_OPSET:
        raise ValueError(f"skl-svm's graphs need a target_opset of {OLDEST_OPSET} or more.")
    graph = Graph(container.target_opset, scope.get_unique_variable_name)
    step, outputs = outputs_of(operator.raw_operator)
    values = step(_rows(graph, operator.raw_operator, operator.inputs))
    for variable, output in zip(operator.outputs, outputs, strict=True):
        result = output.record(values)
        if output.labels is None:
            result = result.astype(_precision(operator.inputs))
        graph.nodes.append(helper.make_node("Identity", [result.name], [variable.full_name]))
    _hand_over(graph, container)


def _rows(graph: Graph, estimator: Any, inputs: list[Any]) -> Tensor:
    """Join the inputs into one float64 matrix. A data frame comes as an input for each column."""
    is_text = any(isinstance(each.type, data_types.StringTensorType) for each in inputs)
    if is_text or not hasattr(estimator, "n_features_in_"):
        refuse_strings()
    by_name = {each.raw_name: each for each in inputs}
    if by_name.keys() == set(names := getattr(estimator, "feature_names_in_", ())):
        inputs = [by_name[name] for name in names]
    widths = [each.get_second_dimension() for each in inputs]
    if all(isinstance(width, int) for width in widths) and sum(widths) != estimator.n_features_in_:
        raise ValueError(
            f"X has {sum(widths)} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input."
        )
    return side_by_side([Tensor(graph, each.full_name).astype(np.float64) for each in inputs])


def _precision(inputs: list[Any]) -> type[np.floating[Any]]:
    is_single = all(isinstance(each.type, data_types.FloatTensorType) for each in inputs)
    return np.float32 if is_single else np.float64


def _type_of(output: Output, inputs: list[Any]) -> Any:
    if output.labels is None:
        return _TENSOR_TYPES[_precision(inputs)]([None, output.n_columns])
    return _TENSOR_TYPES[label_type(output.labels)]([None])


def _hand_over(graph: Graph, container: Any) -> None:
    for constant in graph.constants:
        content = constant.string_data if constant.data_type == TensorProto.STRING else constant
        container.add_initializer(constant.name, constant.data_type, constant.dims, content)
    for node in graph.nodes:
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        ends = list(node.input), list(node.output)
        container.add_node(node.op_type, *ends, op_version=graph.opset, **attributes)


# skl2onnx refuses an option that is not declared, and a pipeline passes this one to its classifier.
# It changes nothing here: ZipMap is float32 only, so probabilities are always a matrix.
update_registered_converter(
    Output, "SklSvm", shape_outputs, convert, options={"zipmap": [False, True]}
)
