"""The decision boundary, the margins, and the rows by the part that they play."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.estimators.classifiers import BaseSVC
from skl_svm.inspection import Role, margins
from skl_svm.inspection.unwrapped import Unwrapped, checked_rows_and_codes
from skl_svm.plots import style
from skl_svm.plots.geometry import Line, draw_slacks, draw_w, lines_of, nearest_on
from skl_svm.plots.slice import Slice

_CROSS: dict[str, Any] = {"ls": "", "marker": "x", "ms": 4.5, "color": "black", "mew": 1.4}
_ARROW: dict[str, Any] = {"ls": "", "marker": r"$\rightarrow$", "ms": 14, "color": "black"}
# A region's name needs this share of the width on either side, and `_NAME_ASPECT` times less above.
_LEAST_ROOM, _NAME_ASPECT = 0.025, 1.5


@dataclass(kw_only=True, eq=False, repr=False)
class BoundaryDisplay(style.Display):
    """Each class's region, the margins, and the support vectors marked by role.

    With two classes the dashed lines are f(x) = ±1. With more, they are where a class's least
    margin over its machines is 1, so the rows on the margin lie on them in every scheme.
    Make one with `from_estimator`.

    Parameters
    ----------
    xx0, xx1 : ndarray of shape (grid_resolution, grid_resolution)
        The coordinates of the grid.
    winner, lead, margin : ndarray of shape (grid_resolution, grid_resolution)
        At each point, the predicted class as a position in `classes`; a measure of its lead that
        falls to 0 at the boundary; and the functional margin that a row of that class would have.
    points : ndarray of shape (n_samples, 2)
    codes, roles : ndarray of shape (n_samples,)
        Each row's class, as a position in `classes`, and its `skl_svm.inspection.Role`.
    classes : ndarray of shape (n_classes,)
    xlabel, ylabel, title : str
    slack : ndarray of shape (n_samples,), default=None
        If given, a segment joins each row that has slack to its own margin.
    line : tuple (w, point), default=None
        A straight boundary between two classes, as in f(x) = w·(x − point).
    show_w, is_linear : bool, default=False
        Whether to draw the w of `line`, and whether to make the axes equal.

    Attributes
    ----------
    ax_, figure_, legend_ : matplotlib Axes, Figure and Legend
    boundaries_, margins_ : dict of ContourSet
        The solid and the dashed lines of each class that has a region in view.
    rows_ : dict of Line2D
        The markers of each pair (class, role) that has any.
    slacks_ : LineCollection or None
    w_ : FancyArrowPatch or None

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skl_svm import SoftMarginSVC
    >>> X, y = load_iris(return_X_y=True)
    >>> display = BoundaryDisplay.from_estimator(SoftMarginSVC().fit(X, y), X, y, features=(2, 3))
    >>> display.ax_.get_xlabel(), list(display.margins_)
    ('column 2', [0, 1, 2])
    """

    xx0: Floats
    xx1: Floats
    winner: Indices
    lead: Floats
    margin: Floats
    points: Floats
    codes: Indices
    roles: NDArray[np.str_]
    classes: NDArray[Any]
    xlabel: str = ""
    ylabel: str = ""
    title: str = ""
    slack: Floats | None = None
    line: Line | None = None
    show_w: bool = False
    is_linear: bool = False

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        features: Sequence[int | str] = (0, 1),
        show_slacks: bool = False,
        show_w: bool = False,
        grid_resolution: int = 200,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a fitted model over its rows.

        Parameters
        ----------
        estimator : kernel classifier, or a Pipeline or search that ends in one
        X, y : array-like
            The training rows, or others. The axes are in the units of `X`.
        features : pair of int or str, default=(0, 1)
            The two columns to show, by position or name. Any others are held at their median, or
            if they are not numbers at their most common value. Rows lie off such a slice, so they
            need not meet its lines. Their roles come from all their columns.
        show_slacks : bool, default=False
            Join each row that has slack to the nearest point of its own margin. `X` must have two
            columns. For two classes and a linear model, the segment's length is ξ/‖w‖.
        show_w : bool, default=False
            Draw the direction of w, in the units of `X`, for two classes and a linear model.
            With either option a linear model gets equal axes, so that right angles look right.
        grid_resolution : int, default=200
            The number of grid points along each axis.
        ax : matplotlib Axes, default=None
            By default, a new figure's.

        Returns
        -------
        BoundaryDisplay
        """
        found = Unwrapped.of(estimator)
        model, rows, plane = found.model, found.rows(X), Slice(found, X, features)
        _, codes = checked_rows_and_codes(model, rows, y)
        if show_slacks and len(plane.names) > 2:
            raise ValueError("show_slacks needs X to have two columns: rows lie off a slice.")
        lines = lines_of(model, plane) if show_slacks or show_w else []
        if show_w and len(lines) != 1:
            raise ValueError("show_w needs two classes, and a model that is linear with w ≠ 0.")
        xx0, xx1 = plane.grid(grid_resolution, is_square=bool(lines))
        winner, lead, margin = plane.evaluate(partial(_winner_lead_and_margin, model), xx0, xx1)
        table = margins(model, rows, y)
        return cls(
            xx0=xx0,
            xx1=xx1,
            winner=winner.astype(np.intp),
            lead=lead,
            margin=margin,
            points=plane.points,
            codes=codes,
            roles=table.role,
            classes=model.classes_,
            slack=table.slack if show_slacks else None,
            line=lines[0] if len(lines) == 1 else None,
            show_w=show_w,
            is_linear=bool(lines),
            **plane.labels,
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure, and return this display."""
        ax = self._open(ax, 7.4, 4.8)
        self._draw_regions()
        if len(self.classes) > 2:
            self._name_regions()
        self._draw_rows()
        self.slacks_ = None if self.slack is None else self._draw_slacks(self.slack)
        self.w_ = draw_w(ax, self.line, self.points) if self.show_w and self.line else None
        if self.is_linear:
            ax.set_aspect("equal")
        style.label(ax, self.xlabel, self.ylabel, self.title)
        self.legend_ = style.legend(ax, self._keys(), beside=True)
        return self

    def _draw_regions(self) -> None:
        self.boundaries_, self.margins_ = {}, {}
        contour = partial(style.contour, self.ax_, self.xx0, self.xx1)
        for code in np.unique(self.winner):
            # Signed by side, both cross their level smoothly even where the grid is coarse.
            lead = np.where(self.winner == code, self.lead, -self.lead)
            margin = np.where(self.winner == code, self.margin, -abs(self.margin))
            style.shade(self.ax_, self.xx0, self.xx1, lead, style.color(code))
            label = self.classes.tolist()[code]
            self.boundaries_[label] = contour(lead, [0], style.BOUNDARY)
            self.margins_[label] = contour(margin, [1], style.MARGIN)

    def _name_regions(self) -> None:
        """Write the class in each piece of its region, where edges and rows leave most room."""
        free = np.ones(self.winner.shape, bool)
        across = np.searchsorted(self.xx0[0, :-1], self.points[:, 0])
        up = np.searchsorted(self.xx1[:-1, 0], self.points[:, 1])
        free[up, across] = False
        for code in np.unique(self.winner):
            inside = np.pad(free & (self.winner == code), 1)
            room = ndimage.distance_transform_edt(inside, sampling=(_NAME_ASPECT, 1))[1:-1, 1:-1]
            pieces, n_pieces = ndimage.label(self.winner == code)
            for spot in ndimage.maximum_position(room, pieces, range(1, n_pieces + 1)):
                if room[spot] > _LEAST_ROOM * len(room):
                    x, y, name = self.xx0[spot], self.xx1[spot], str(self.classes[code])
                    self.ax_.text(x, y, name, ha="center", va="center", size=9, **style.AS_TYPED)

    def _draw_rows(self) -> None:
        self.rows_ = {}
        for role in Role:
            for code, label in enumerate(self.classes.tolist()):
                points = self.points[(self.codes == code) & (self.roles == role)]
                if len(points):
                    look = style.look(role, style.marker(code), style.color(code))
                    (self.rows_[label, role],) = self.ax_.plot(*points.T, **look)
        self.ax_.plot(*self.points[self.roles == Role.MISCLASSIFIED].T, **_CROSS)

    def _draw_slacks(self, slack: Floats) -> LineCollection:
        has_slack = np.isin(self.roles, [Role.INSIDE, Role.MISCLASSIFIED])
        has_slack &= ~np.isnan(self.points).any(axis=1)
        starts, codes = self.points[has_slack], self.codes[has_slack]
        if self.line:
            ends = self.line.projected(starts, 2.0 * codes - 1)
        else:
            ends = np.full_like(starts, np.nan)
            for code, label in enumerate(self.classes.tolist()):
                if label in self.margins_:
                    ends[codes == code] = nearest_on(self.margins_[label], starts[codes == code])
        return draw_slacks(self.ax_, starts, ends, slack[has_slack])

    def _keys(self) -> list[Artist]:
        classes = [
            Line2D([], [], label=str(label), ls="", marker=style.marker(c), color=style.color(c))
            for c, label in enumerate(self.classes)
        ]
        looks = {role: style.look(role, "o", "0.6") for role in Role} | {Role.MISCLASSIFIED: _CROSS}
        return [
            *classes,
            Line2D([], [], label="boundary", **style.BOUNDARY),
            Line2D([], [], label="margin, at ±1", **style.MARGIN),
            *(Line2D([], [], label=role, **looks[role]) for role in Role if role in self.roles),
            *([self.slacks_] if self.slacks_ else []),
            *([Line2D([], [], label=self.w_.get_label(), **_ARROW)] if self.w_ else []),
        ]


def _winner_lead_and_margin(model: BaseSVC, X: Any) -> Floats:
    """Return three rows: each point's predicted class, that class's lead, and its margin."""
    winner = np.searchsorted(model.classes_, model.predict(X))
    margin = margins(model, X, model.classes_[winner]).functional
    lead = abs(margin)
    if model.multiclass_ == "ovr":  # Its classes meet where two scores tie, not where one is 0.
        second, first = np.sort(model.decision_function(X))[:, -2:].T
        lead = first - second
    return np.stack([winner, lead, margin])
