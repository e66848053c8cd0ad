"""Rows made ready for a whole kernel: the points of each view that its formula reads."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from skl_svm._runtime.arrays import Floats, Rows
from skl_svm.kernels.blocks import checked_diagonal
from skl_svm.kernels.operations import BlockFunction
from skl_svm.kernels.points import WHOLE_ROWS, Frame, Points
from skl_svm.kernels.rows import OVERFLOW
from skl_svm.kernels.terms import Term
from skl_svm.kernels.tile import DiagonalTile
from skl_svm.kernels.views import Form, View, Viewer

if TYPE_CHECKING:
    from skl_svm.kernels.base import Kernel


class Survey(Viewer):
    """A tile that computes nothing, and notes what formulas ask of it."""

    def __init__(self, kernel: "Kernel | None" = None) -> None:
        self.views: list[View] = []
        """The linear term's comes first."""
        self.terms: list[tuple[View, Term]] = []
        self.diagonal_keys: list[tuple[View, Kernel]] = []
        """Each comes after those that it needs."""
        if kernel is not None:
            kernel._on_tile(self)

    def _note(self, view: View) -> float:
        self.views.append(view)
        return 0.0

    def products(self) -> float:
        return self._note(self._view)

    def centred_products(self) -> float:
        self.views.insert(0, self._view.centred)
        return 0.0

    def squared_distances(self, sigma: float | Floats) -> float:
        return self._note(self._distance_view(sigma)[0])

    def summed(self, term: Term) -> float:
        self.terms.append((self._view, term))
        return self._note(self._view)

    def diagonals(self, kernel: "Kernel") -> tuple[float, float]:
        kernel._on_tile(self)
        self.diagonal_keys.append((self._view, kernel))
        return 0.0, 0.0

    def of_rows(self, function: BlockFunction) -> float:
        return self._note(self._view.as_given)

    def exp(self, values: float) -> float:
        return 0.0

    sqrt = exp

    def ratio(self, top: float, bottom: float, otherwise: float) -> float:
        return 0.0


@dataclass(frozen=True)
class Layout(Frame):
    """The frame of a kernel's first view, its linear term's if it has one, with all the others."""

    others: tuple[Frame, ...] = ()
    survey: Survey = field(default_factory=Survey)

    @classmethod
    def of(cls, survey: Survey, X: Rows) -> Self | None:
        """Return the layout that suits the rows `X`, or None where they are read only as given."""
        views = [view for view in dict.fromkeys(survey.views) if view != WHOLE_ROWS]
        if not views and not survey.diagonal_keys:
            return None
        first = next((view for view in views if view.form is not Form.ROWS), WHOLE_ROWS)
        others = tuple(Frame.around(X, view) for view in views if view != first)
        return cls(**vars(Frame.around(X, first)), others=others, survey=survey)

    def place(self, X: Rows) -> Points:
        others = {frame.view: frame.place(X) for frame in self.others}
        if not all(np.isfinite(2 * each.norms.max(initial=0)) for each in others.values()):
            raise ValueError(OVERFLOW)
        reads_rows = any(view.form is Form.ROWS for view in self.survey.views)
        points = super().place(X)
        if others or reads_rows:
            points = replace(points, others=others, rows=X if reads_rows else None)

        for view, term in dict.fromkeys(self.survey.terms):
            for part in points.of(view).parts:
                term.check(part)
        for view, kernel in dict.fromkeys(self.survey.diagonal_keys):
            diagonal = kernel._on_tile(DiagonalTile(points).seeing(view))
            points.diagonals[view, kernel] = checked_diagonal(kernel, diagonal)
        return points
