"""Tensors that take NumPy's arithmetic, and record it as the nodes of an ONNX graph."""

import hashlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike
from onnx import NodeProto, TensorProto, checker, helper, numpy_helper
from scipy import sparse

from skl_svm._runtime.arrays import dense

OLDEST_OPSET = 12
"""Other steps of a pipeline may raise the file's, so we use no operator that has changed since."""
_SCATTER_ADDS = 16
# A product goes by the non-zeros of a matrix that is emptier than this. That is much slower for
# each of them, so it must also spare the file this many entries.
_SPARSE_SHARE, _SPARED_ENTRIES = 1 / 32, 2**16

_OPERATORS: dict[Any, str] = {
    np.absolute: "Abs",
    np.add: "Add",
    np.divide: "Div",
    np.exp: "Exp",
    np.greater: "Greater",
    np.less: "Less",
    np.isnan: "IsNaN",
    np.log: "Log",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.multiply: "Mul",
    np.negative: "Neg",
    np.power: "Pow",
    np.sign: "Sign",
    np.sqrt: "Sqrt",
    np.subtract: "Sub",
    np.tanh: "Tanh",
    np.where: "Where",
}


class Graph:
    """Nodes and constants. One that is asked for twice is recorded once."""

    def __init__(self, opset: int, unique_name: Callable[[str], str]) -> None:
        self.opset, self._unique_name = opset, unique_name
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._sizes: list[int] = []
        """Of the constants in the whole file, in bytes."""
        self.least_opset = OLDEST_OPSET
        self._known: dict[bytes, Tensor] = {}

    def constant(self, value: Any, dtype: DTypeLike = np.float64) -> "Tensor":
        if sum(self._sizes) + (size := 8 * math.prod(np.shape(value))) > checker.MAXIMUM_PROTOBUF:
            raise ValueError("This model's matrices take more than the 2 GB of an ONNX file.")
        constant = numpy_helper.from_array(np.asarray(dense(value), dtype))
        if (key := _digest(constant)) not in self._known:
            constant.name = self._unique_name("constant")
            self.constants.append(constant)
            self._sizes.append(size)
            self._known[key] = Tensor(self, constant.name)
        return self._known[key]

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> "Tensor":
        """Apply an operator. An input that is not a tensor becomes a float64 matrix."""
        # That goes for a number too: onnxruntime would fold a scalar into a product, as a float32.
        tensors = [x if isinstance(x, Tensor) else self.constant(_matrix(x)) for x in inputs]
        node = helper.make_node(operator, [x.name for x in tensors], [], **attributes)
        if (key := _digest(node)) not in self._known:
            node.output.append(self._unique_name(operator.lower()))
            self.nodes.append(node)
            self._known[key] = Tensor(self, node.output[0])
        return self._known[key]

    def keeps_sparse(self, matrix: Any) -> bool:
        """Tell whether a product with this matrix goes by its non-zeros."""
        size = math.prod(matrix.shape)
        count = matrix.nnz if sparse.issparse(matrix) else np.count_nonzero(matrix)
        is_sparse = size > _SPARED_ENTRIES and 0 < count < _SPARSE_SHARE * size
        return bool(is_sparse) and self.opset >= _SCATTER_ADDS

    def by_row(self, function: Callable[["Tensor"], "Tensor"], rows: "Tensor") -> "Tensor":
        """Apply `function` to one row at a time, so that its memory does not grow with the rows."""
        body = Graph(self.opset, self._unique_name)
        body._sizes = self._sizes
        row = Tensor(body, self._unique_name("row"))
        result = function(row.reshape(1, -1)).reshape(-1)
        self.least_opset = max(self.least_opset, body.least_opset)
        given, made = (
            [helper.make_tensor_value_info(x.name, TensorProto.DOUBLE, [None])]
            for x in (row, result)
        )
        loop = helper.make_graph(body.nodes, row.name, given, made, body.constants)
        # A scan refuses an empty batch, so it gets a row of zeros that is dropped again.
        padded = self.node("Pad", rows, self.constant([0, 0, 1, 0], np.int64))
        found = self.node("Scan", padded, body=loop, num_scan_inputs=1)
        return self.node("Slice", found, *(self.constant([at], np.int64) for at in (0, -1)))


class Tensor(NDArrayOperatorsMixin):
    """A value in a graph: as a rule a float64 matrix, with a row for each row of the input."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None) -> "Tensor":
        if ufunc is np.multiply and isinstance(inputs[1], float) and inputs[1] == 1:
            return self
        if ufunc is np.square:
            return self * self
        if ufunc is np.expm1:
            half = np.tanh(self * 0.5)
            return 2 * half / (1 - half)
        return self.graph.node(_OPERATORS[ufunc], *inputs)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> "Tensor":
        return self.graph.node(_OPERATORS[function], *inputs)

    def astype(self, dtype: DTypeLike) -> "Tensor":
        return self.graph.node("Cast", self, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reshape(self, *shape: int) -> "Tensor":
        """Change the shape. A 0 keeps the length that an axis has."""
        return self.graph.node("Reshape", self, self.graph.constant(shape, np.int64))

    def columns(self, positions: ArrayLike, axis: int = 1) -> "Tensor":
        return self.graph.node("Gather", self, self.graph.constant(positions, np.int64), axis=axis)

    def filled(self, value: ArrayLike) -> "Tensor":
        """Return a number, or a row of them, for each row."""
        return self.graph.node("Expand", value, self.graph.node("Shape", self.columns([0])))

    def sum(self) -> "Tensor":
        """Add up the last axis, and leave it with one entry."""
        graph = self.graph
        width = graph.node("Shape", self).columns([-1], axis=0)
        shape = graph.node("Concat", width, graph.constant([1], np.int64), axis=0)
        return self @ graph.node("Expand", 1.0, shape)

    def min(self) -> "Tensor":
        least = self.graph.node("ArgMin", self, axis=-1)
        return self.graph.node("GatherElements", self, least, axis=-1)

    def argmax(self) -> "Tensor":
        """Return the first column in which each row is highest."""
        return self.graph.node("ArgMax", self, axis=1)

    def dot_rows(self, matrix: Any) -> "Tensor":
        """Return ``self @ matrix.T``, for a dense or sparse matrix."""
        if not self.graph.keeps_sparse(matrix):
            return self.graph.node("MatMul", self, matrix.T)
        entries, self.graph.least_opset = sparse.coo_array(matrix), _SCATTER_ADDS

        def products(row: Tensor) -> Tensor:
            terms = row.columns(entries.col) * entries.data
            owners = row.graph.constant([entries.row], np.int64)
            sums = row.filled(np.zeros(matrix.shape[0]))
            return row.graph.node("ScatterElements", sums, owners, terms, axis=1, reduction="add")

        return self.graph.by_row(products, self)


def side_by_side(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else parts[0].graph.node("Concat", *parts, axis=1)


def _matrix(value: Any) -> Any:
    return value if sparse.issparse(value) else np.atleast_2d(value)


def _digest(message: Any) -> bytes:
    return hashlib.sha256(message.SerializeToString()).digest()
