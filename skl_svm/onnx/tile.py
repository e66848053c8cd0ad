"""Tiles on which a kernel's own formula writes its graph. See `kernels.operations`."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, NoReturn

import numpy as np
from sklearn.metrics.pairwise import polynomial_kernel, sigmoid_kernel
from sklearn.utils.extmath import row_norms

from skl_svm._runtime.arrays import Floats, Rows
from skl_svm.gram.origin import Origin
from skl_svm.kernels import Bilinear, Function, Kernel
from skl_svm.kernels.layout import Survey
from skl_svm.kernels.operations import BlockFunction, Values
from skl_svm.kernels.plain import PlainTile
from skl_svm.kernels.points import Frame
from skl_svm.kernels.reduction import linear_slope, reduced
from skl_svm.kernels.standard import whole_power
from skl_svm.kernels.terms import Term
from skl_svm.kernels.views import Stack, View, Viewer
from skl_svm.onnx.graph import Tensor, side_by_side

# While each stored row has ‖z − m‖²/σ² below this, distances by matrix product keep 11 digits.
# Beyond it they are taken from differences, which is several times slower.
_FARTHEST_PRODUCT = 1e4


def refuse_strings() -> NoReturn:
    raise ValueError(
        "The ONNX graph takes numbers, so a kernel on strings or other objects cannot be exported. "
        "Turn them into numbers in an earlier step, or ship the model as a pickle or by skops."
    )


def centred(rows: Tensor, origin: Origin, n_columns: int) -> Tensor:
    """Return the rows x − m."""
    return rows - origin.row(n_columns) if len(origin.columns) else rows


class _GraphTile(Viewer, ABC):
    """What does not depend on how the graph's rows are paired."""

    def __init__(self, rows: Tensor, stored: Rows, origin: Origin) -> None:
        """`stored` are a model's support vectors or landmarks, and `origin` is its fit's."""
        self._rows, self._stored, self._origin = rows, stored, origin

    @abstractmethod
    def _products(self, x: Tensor, z: Any) -> Tensor:
        """Return x·z for each pair."""

    @abstractmethod
    def _sides(self) -> tuple[Tensor, Any]:
        """Return the left and the right rows, as the view reads them."""

    @abstractmethod
    def centred_products(self) -> Tensor: ...

    def _read(self, view: View) -> Tensor:
        return _selected(self._rows, self._stored.shape[1], view)[0]

    def _mapped(self, rows: Any) -> Any:
        """Return centred rows, the graph's or stored ones, times the linear terms' matrix L."""
        if (root := self._view.root(self._stored)) is None:
            return rows
        if root.ndim == 1:
            return rows * root
        return rows.dot_rows(root.T) if isinstance(rows, Tensor) else rows @ root

    def substring_counts(self, length: int) -> NoReturn:
        refuse_strings()

    def products(self) -> Tensor:
        return self._products(*self._sides())

    def of_rows(self, function: BlockFunction) -> Values:
        """Answer for the few kernels of ours that are functions of whole rows."""
        kernel: Any = getattr(function, "__self__", function)
        if isinstance(kernel, Bilinear) and kernel._is_built_in:
            x, z = self._sides()
            return self._products(x.dot_rows(kernel._matrix(np.shape(kernel.A)[0])), z)
        if type(kernel) is Function and isinstance(call := kernel.function, partial):
            settings = call.keywords  # These are LIBSVM's kernels that need not be valid.
            is_whole = settings.get("gamma") is not None and "coef0" in settings
            if is_whole and call.func in (sigmoid_kernel, polynomial_kernel):
                values = self.products() * settings["gamma"] + settings["coef0"]
                if call.func is sigmoid_kernel:
                    return np.tanh(values)
                if float(degree := settings.get("degree", 3)).is_integer():
                    return whole_power(values, int(degree))
        raise ValueError(
            f"{kernel!r} is a kernel of your own, and ONNX cannot hold its Python code. Compose it "
            "from those in skl_svm.kernels, or ship the model as a pickle or by skops."
        )

    def exp(self, values: Values) -> Values:
        return np.exp(values)

    def sqrt(self, values: Values) -> Values:
        return np.sqrt(values)

    def ratio(self, top: Values, bottom: Values, otherwise: float) -> Values:
        return np.where(bottom > 0, top / bottom, otherwise)


class PairRecorder(_GraphTile):
    """Every pair of a row of the graph and a stored row."""

    def _sides(self) -> tuple[Tensor, Rows]:
        return self._read(self._view), self._view.numbers(self._stored)

    def _products(self, x: Tensor, z: Rows) -> Tensor:
        return x.dot_rows(z)

    def centred_products(self) -> Tensor:
        x, z = self._sides()
        x, z = centred(x, self._origin, z.shape[1]), self._origin.taken_from(z)
        return self._mapped(x).dot_rows(self._mapped(z))

    def dropped_terms(self, kernel: Kernel) -> Tensor:
        """Return u(x) − u(m), where `kernel` is K(x, z) + u(x) + u(z) and K is `reduced`."""
        if not (slope := linear_slope(kernel)):
            return self._rows.filled(0.0)
        linear = self.seeing(Survey(reduced(kernel)).views[0])
        x, z = linear._sides()
        at_origin = linear._mapped(self._origin.row(z.shape[1])[np.newaxis])
        return linear._mapped(centred(x, self._origin, z.shape[1])).dot_rows(slope * at_origin)

    def squared_distances(self, sigma: float | Floats) -> Tensor:
        x, z = self._sides()
        middle, weights = Origin.of(Frame.around(z)), np.ones(z.shape[1]) / np.square(sigma)
        near_x, near_z = centred(x, middle, z.shape[1]), middle.taken_from(z)
        norms = near_z**2 @ weights
        if norms.max() > _FARTHEST_PRODUCT:
            return _summed(Term.SQUARED_DIFFERENCE, x, z, weights)
        if isinstance(sigma, float):  # Gaussians of several widths then share one product.
            own, products = (near_x * near_x).sum(), near_x.dot_rows(near_z)
            return (own + row_norms(near_z, squared=True) - 2 * products) / sigma**2
        weighted = near_x * weights
        return (weighted * near_x).sum() + norms - 2 * weighted.dot_rows(near_z)

    def summed(self, term: Term) -> Tensor:
        x, z = self._sides()
        return _summed(term, x, z, np.ones(z.shape[1]))

    def diagonals(self, kernel: Kernel) -> tuple[Tensor, Floats]:
        left = DiagonalRecorder(self._rows, self._stored, self._origin).seeing(self._view)
        right = PlainTile(self._stored[:1], self._stored).seeing(self._view)
        return kernel._on_tile(left), right.diagonals(kernel)[1]


class DiagonalRecorder(_GraphTile):
    """Every row of the graph paired with itself. It answers with one column."""

    def _sides(self) -> tuple[Tensor, Tensor]:
        x = self._read(self._view)
        return x, x

    def _products(self, x: Tensor, z: Tensor) -> Tensor:
        return (x * z).sum()

    def centred_products(self) -> Tensor:
        x, n_columns = _selected(self._rows, self._stored.shape[1], self._view)
        x = self._mapped(centred(x, self._origin, n_columns))
        return self._products(x, x)

    def squared_distances(self, sigma: float | Floats) -> Tensor:
        return self._rows.filled(0.0)

    def summed(self, term: Term) -> Values:
        return term(*self._sides()).sum()

    def diagonals(self, kernel: Kernel) -> tuple[Tensor, Tensor]:
        diagonal = kernel._on_tile(self)
        return diagonal, diagonal


def _selected(rows: Tensor, n_columns: int, view: View) -> tuple[Tensor, int]:
    """Return the columns that a view reads, and their number."""
    for selection in view.selections:
        if isinstance(selection, Stack):
            parts = [_selected(rows, n_columns, part) for part in selection.views]
            rows, n_columns = side_by_side([part for part, _ in parts]), sum(n for _, n in parts)
        else:
            positions = np.atleast_1d(np.arange(n_columns)[selection.index])
            rows, n_columns = rows.columns(positions), len(positions)
    return rows, n_columns


def _summed(term: Term, x: Tensor, z: Rows, weights: Floats) -> Tensor:
    """Return Σⱼ weightⱼ term(xⱼ, zⱼ). Columns where all stored rows are 0 are summed once."""
    is_used = np.asarray(abs(z).sum(axis=0)).ravel() > 0
    is_used[0] = True  # Runtimes differ over empty tensors.
    used, unused = np.flatnonzero(is_used), np.flatnonzero(~is_used)

    def of_row(row: Tensor) -> Any:
        return term(row, row.graph.constant(z[:, used])) @ weights[used, np.newaxis]

    sums = x.graph.by_row(of_row, x.columns(used))
    if len(unused):
        sums += term(x.columns(unused), 0.0) @ weights[unused, np.newaxis]
    return sums
