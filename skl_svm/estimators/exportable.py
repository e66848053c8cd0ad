"""The methods that skl2onnx looks for on an estimator that nobody has registered with it."""

from collections.abc import Callable
from functools import partial
from typing import Any


class Exportable:
    """Makes `skl2onnx.to_onnx` work. ONNX is optional, so each method imports the converter."""

    alias = "SklSvm"
    """The name under which skl2onnx looks up the options that the converter takes."""

    def onnx_parser(self) -> Callable[..., Any]:
        """Return the function by which skl2onnx names the outputs."""
        from skl_svm.onnx.converter import declare_outputs

        return partial(declare_outputs, self)

    def onnx_shape_calculator(self) -> Callable[..., None]:
        """Return the function by which skl2onnx finds the outputs' types and shapes."""
        from skl_svm.onnx.converter import shape_outputs

        return shape_outputs

    def onnx_converter(self) -> Callable[..., None]:
        """Return the function by which skl2onnx writes the graph."""
        from skl_svm.onnx.converter import convert

        return convert
