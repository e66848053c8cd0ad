"""The Gram of a linear kernel, K = ZZᵀ, which multiplies through w = Zᵀβ."""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm.gram.base import Gram
from skl_svm.gram.computed import ComputedGram
from skl_svm.kernels import Kernel, Linear
from skl_svm.kernels.reduction import is_linear, linear_map


class LinearGram(ComputedGram):
    """The kernel (xL)·(zL). Its `points` are the rows of Z: the features xL, centred."""

    def __init__(self, kernel: Kernel, X: Rows) -> None:
        self._map = linear_map(kernel, X.shape[1])
        if not np.isscalar(self._map):
            X = X @ self._map
        elif self._map != 1:
            X = X * self._map
        super().__init__(Linear(), X)

    def _in_single_precision(self, diagonal: Floats) -> None:
        return None

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        left = self.points if rows is None else self._points_at(rows)
        right = self._points_at(columns)
        result = left.dense @ (right.dense.T @ coefficients)
        if left.sparse is not None:
            result += left.sparse @ (right.sparse.T @ coefficients)
        return result

    def weights(self, columns: Indices, coefficients: Floats) -> Floats:
        """Return the w for which Σβⱼk(xⱼ, x) = w·x, on the columns of the rows as given."""
        points, frame = self._points_at(columns), self.frame
        w = coefficients @ points.dense
        if frame is not None and frame.sparse_columns is not None:
            dense_part, w = w, np.empty(len(w) + len(frame.sparse_columns))
            w[frame.dense_columns] = dense_part
            w[frame.sparse_columns] = points.sparse.T @ coefficients
        return np.dot(self._map, w)


def gram_of(kernel: Kernel, X: Rows) -> Gram:
    """Bind a kernel to rows."""
    return LinearGram(kernel, X) if is_linear(kernel) else ComputedGram(kernel, X)
