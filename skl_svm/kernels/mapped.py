"""A kernel under a metric."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from skl_svm.kernels.algebra import Composite, Kernel
from skl_svm.kernels.formula import Formula
from skl_svm.kernels.parameters import literal
from skl_svm.kernels.views import WHOLE_ROWS, LinearMap, View


class Mapped(Composite):
    """k(xL, zL), which gives a Euclidean distance the metric M = LLᵀ

    This is how `kernel_` shows a metric that was learned.

    Parameters
    ----------
    operand : Kernel
    matrix : array-like of shape (n_features,) or (n_features, n_mapped)
        L, or a factor for each column.

    Examples
    --------
    >>> from skl_svm.kernels import Laplacian, Mapped
    >>> Mapped(Laplacian(sigma=1), [0.5, 0])([[0, 0]], [[2, 9]]).round(4)
    array([[0.3679]])
    """

    def __init__(self, operand: Kernel, matrix: Any) -> None:
        self.operand = operand
        self.matrix = matrix

    def _formula(self, view: View) -> Formula:
        return self.operand._recorded(view.on(LinearMap.of(self.matrix)))

    def _parts(self, view: View = WHOLE_ROWS) -> Iterator[tuple[Kernel, View]]:
        return super()._parts(view.on(LinearMap.of(self.matrix)))

    def _with_positions(self, names: Sequence[str]) -> Kernel:
        return super()._with_positions(names if np.ndim(self.matrix) == 1 else ())

    def _check(self) -> None:
        L = np.asarray(self.matrix)
        if not (L.ndim in (1, 2) and L.size and L.dtype.kind in "biuf" and np.isfinite(L).all()):
            raise ValueError("Mapped takes a matrix or a vector of finite numbers.")
        super()._check()

    def __repr__(self) -> str:
        return f"Mapped({self.operand!r}, {literal(self.matrix)})"
