"""Fitted estimators as ONNX graphs. Only skl2onnx's calls to an estimator import this package.

ONNX's two SVM operators are float32 and know four kernels, so the graph is made of plain operators
in float64 instead. skl2onnx converts in three calls, which name, shape and write the outputs.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from onnx import TensorProto, helper
from skl2onnx import update_registered_converter
from skl2onnx.common.data_types import FloatTensorType, SequenceType, StringTensorType

from skl_svm._runtime.arrays import dense
from skl_svm.onnx.graph import OLDEST_OPSET, Graph, Tensor, side_by_side
from skl_svm.onnx.outputs import Output, asked_outputs
from skl_svm.onnx.scores import features, linear, model_scores, refuse_strings

_OPTIONS = ("nocl", "output_class_labels", "raw_scores", "zipmap")


def _outputs_for(operator: Any, options: Any) -> Iterator[tuple[Any, Output]]:
    """Only its own parser names an output "scores"."""
    is_wrapped = not any(each.raw_name.startswith("scores") for each in operator.outputs)
    asked = options.get_options(operator.raw_operator, fail=False) or {}
    asked = asked | {
        "zipmap": any(isinstance(each.type, SequenceType) for each in operator.outputs)
    }
    outputs = asked_outputs(operator.raw_operator, asked, is_wrapped=is_wrapped)
    return zip(operator.outputs, outputs, strict=True)


def declare_outputs(estimator: Any, scope: Any, inputs: list[Any]) -> list[Any]:
    # A pipeline turns "zipmap" on for its last step, unasked. So only the whole model's counts.
    zipmap = (scope.options or {}).get("zipmap")
    options = (scope.get_options(estimator, fail=False) or {}) | {"zipmap": zipmap}
    return [
        scope.declare_local_variable(output.name, output.declared_type(_precision(inputs)))
        for output in asked_outputs(estimator, options, is_wrapped=False)
    ]


def shape_outputs(operator: Any) -> None:
    """Only now are the types of a pipeline's earlier steps settled."""
    for variable, output in _outputs_for(operator, operator.scope_inst):
        variable.set_type(output.declared_type(_precision(operator.inputs)))


def convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < OLDEST_OPSET:
        raise ValueError(f"skl-svm's graphs need a target_opset of {OLDEST_OPSET} or more.")
    graph = Graph(container.target_opset, scope.get_unique_variable_name)
    estimator, inputs = operator.raw_operator, operator.inputs
    values = _values(estimator, _rows(graph, estimator, inputs))
    for variable, output in _outputs_for(operator, container):
        if isinstance(variable.type, SequenceType) and not variable.is_leaf:
            raise ValueError("zipmap cannot pass through a search. Export its best_estimator_.")
        result = output.record(values, _precision(inputs))
        graph.nodes.append(output.last_node(result.name, variable.full_name))
    _add_to(container, graph)


def register(kinds: Iterable[type]) -> None:
    """The converters of wrappers look their estimators' classes up."""

    def parse(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
        operator = scope.declare_local_operator(model.alias, model)
        operator.inputs = inputs
        operator.outputs.extend(model.onnx_parser()(scope=scope, inputs=inputs))
        return operator.outputs

    options = {name: [False, True] for name in _OPTIONS}
    for kind in kinds:
        update_registered_converter(kind, "SklSvm", shape_outputs, convert, True, parse, options)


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
        version = 1 if node.domain else graph.least_opset
        container.add_node(node.op_type, *ends, node.domain, version, **attributes)
