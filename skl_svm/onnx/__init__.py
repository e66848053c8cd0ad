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
from skl2onnx.common.data_types import FloatTensorType, StringTensorType, guess_data_type
from sklearn.base import is_classifier, is_outlier_detector
from sklearn.utils.validation import check_is_fitted

from skl_svm._runtime.arrays import dense
from skl_svm.model import Classes
from skl_svm.onnx.classes import (
    class_scores,
    labelled,
    positive,
    probabilities,
    winners,
    with_no_class,
)
from skl_svm.onnx.graph import OLDEST_OPSET, Graph, Tensor, side_by_side
from skl_svm.onnx.scores import features, linear, model_scores, refuse_strings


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

    def declared_type(self, precision: type) -> Any:
        example: Any = np.empty(0, self.dtype or precision) if self.labels is None else self.labels
        ((_, found),) = guess_data_type(example)
        return type(found)([None, self.n_columns] if self.labels is None else [None])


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


def declare_outputs(estimator: Any, scope: Any, inputs: list[Any]) -> list[Any]:
    return [
        scope.declare_local_variable(output.name, output.declared_type(_precision(inputs)))
        for output in _outputs_of(estimator)
    ]


def shape_outputs(operator: Any) -> None:
    """Only now are the types of a pipeline's earlier steps settled."""
    for variable, output in zip(operator.outputs, _outputs_of(operator.raw_operator), strict=True):
        variable.set_type(output.declared_type(_precision(operator.inputs)))


def convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < OLDEST_OPSET:
        raise ValueError(f"skl-svm's graphs need a target_opset of {OLDEST_OPSET} or more.")
    graph = Graph(container.target_opset, scope.get_unique_variable_name)
    estimator, inputs = operator.raw_operator, operator.inputs
    values = _values(estimator, _rows(graph, estimator, inputs))
    for variable, output in zip(operator.outputs, _outputs_of(estimator), strict=True):
        result = output.record(values, _precision(inputs))
        graph.nodes.append(helper.make_node("Identity", [result.name], [variable.full_name]))
    _add_to(container, graph)


def _values(estimator: Any, rows: Tensor) -> Tensor:
    """Return the machines' scores, or the features."""
    if hasattr(estimator, "transform"):
        return features(estimator._feature_map(), rows)
    if hasattr(estimator, "_model"):
        return model_scores(estimator._model, rows)
    return linear(rows, np.atleast_2d(dense(estimator.coef_))) + estimator.intercept_


def _rows(graph: Graph, estimator: Any, inputs: list[Any]) -> Tensor:
    """Join the inputs into one float64 matrix. A data frame comes as an input for each column."""
    is_text = any(isinstance(each.type, StringTensorType) for each in inputs)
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


def _precision(inputs: list[Any]) -> type:
    is_single = all(isinstance(each.type, FloatTensorType) for each in inputs)
    return np.float32 if is_single else np.float64


def _add_to(container: Any, graph: Graph) -> None:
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
