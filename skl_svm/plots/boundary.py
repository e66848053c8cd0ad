"""The decision boundary, the margins, and the rows by the part that they play."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.estimators.base import check_positive
from skl_svm.estimators.classifier import BaseSVC
from skl_svm.estimators.unwrapped import Unwrapped
from skl_svm.inspection import Role, checked_rows_and_codes, margins
from skl_svm.plots import style
from skl_svm.plots.plane import Plane

_CROSS: dict[str, Any] = {"ls": "", "marker": "x", "ms": 4.5, "color": "black", "mew": 1.4}
# A region's name needs this share of the width on either side, and `_NAME_ASPECT` times less above.
_LEAST_ROOM, _NAME_ASPECT = 0.025, 1.5


class BoundaryDisplay:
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

    Attributes
    ----------
    ax_, figure_, legend_ : matplotlib Axes, Figure and Legend
    boundaries_, margins_ : dict of ContourSet
        The solid and the dashed lines of each class that has a region in view.
    rows_ : dict of Line2D
        The markers of each pair (class, role) that has any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skl_svm import SoftMarginSVC
    >>> X, y = load_iris(return_X_y=True)
    >>> display = BoundaryDisplay.from_estimator(SoftMarginSVC().fit(X, y), X, y, features=(2, 3))
    >>> display.ax_.get_xlabel(), list(display.margins_)
    ('column 2', [0, 1, 2])
    """

    def __init__(
        self,
        *,
        xx0: Floats,
        xx1: Floats,
        winner: Indices,
        lead: Floats,
        margin: Floats,
        points: Floats,
        codes: Indices,
        roles: NDArray[np.str_],
        classes: NDArray[Any],
        xlabel: str = "",
        ylabel: str = "",
        title: str = "",
    ) -> None:
        self.xx0, self.xx1 = xx0, xx1
        self.winner, self.lead, self.margin = winner, lead, margin
        self.points, self.codes, self.roles, self.classes = points, codes, roles, classes
        self.xlabel, self.ylabel, self.title = xlabel, ylabel, title

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        features: Sequence[int | str] = (0, 1),
        grid_resolution: int = 200,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a fitted model over its rows.

        Parameters
        ----------
        estimator : SoftMarginSVC or HardMarginSVC, or a Pipeline or search that ends in one
        X, y : array-like
            The training rows, or others. The axes are in the units of `X`.
        features : pair of int or str, default=(0, 1)
            The two columns to show, by position or name. Any others are held at their median, or
            if they are not numbers at their most common value. Rows lie off such a slice, so they
            need not meet its lines. Their roles come from all their columns.
        grid_resolution : int, default=200
            The number of grid points along each axis.
        ax : matplotlib Axes, default=None
            By default, a new figure's.

        Returns
        -------
        BoundaryDisplay
        """
        check_positive("grid_resolution", grid_resolution, whole=True)
        if grid_resolution < 2:
            raise ValueError(f"grid_resolution must be at least 2, not {grid_resolution}.")
        found = Unwrapped.of(estimator)
        model, rows = found.model, found.rows(X)
        if isinstance(model.kernel_, str) and not found.steps:
            raise ValueError("A precomputed kernel cannot score the points of a grid.")
        _, codes = checked_rows_and_codes(model, rows, y)
        plane = Plane.through(X, features)
        xx0, xx1 = plane.grid(grid_resolution)
        blocks = [_standing(model, found.rows(table)) for table in plane.tables(xx0, xx1)]
        winner, lead, margin = np.hstack(blocks).reshape(3, *xx0.shape)
        n_columns = len(plane.names)
        return cls(
            xx0=xx0,
            xx1=xx1,
            winner=winner.astype(np.intp),
            lead=lead,
            margin=margin,
            points=plane.points,
            codes=codes,
            roles=margins(model, rows, y).role,
            classes=model.classes_,
            xlabel=str(plane.names[plane.shown[0]]),
            ylabel=str(plane.names[plane.shown[1]]),
            title=f"A slice through 2 of {n_columns} columns" if n_columns > 2 else "",
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure, and return this display."""
        self.ax_ = ax = style.axes(ax, 7.4, 4.8)
        self.figure_ = ax.figure
        self._draw_regions()
        if len(self.classes) > 2:
            self._name_regions()
        self._draw_rows()
        ax.set_xlabel(self.xlabel, **style.AS_TYPED)
        ax.set_ylabel(self.ylabel, **style.AS_TYPED)
        if self.title:
            ax.set_title(self.title, **style.AS_TYPED)
        self.legend_ = style.legend(ax, self._keys(), beside=True)
        return self

    def _draw_regions(self) -> None:
        self.boundaries_, self.margins_ = {}, {}
        for code in np.unique(self.winner):
            # Signed by side, both cross their level smoothly even where the grid is coarse.
            lead = np.where(self.winner == code, self.lead, -self.lead)
            margin = np.where(self.winner == code, self.margin, -abs(self.margin))
            self.ax_.contourf(
                self.xx0, self.xx1, lead, [0, np.inf], colors=[style.color(code)], alpha=0.17
            )
            label = self.classes.tolist()[code]
            self.boundaries_[label] = self._contour(lead, 0, style.BOUNDARY)
            self.margins_[label] = self._contour(margin, 1, style.MARGIN)

    def _contour(self, heights: Floats, level: float, line: dict[str, Any]) -> Any:
        plural = {f"{name}s": value for name, value in line.items()}
        return self.ax_.contour(self.xx0, self.xx1, heights, [level], zorder=1, **plural)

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
                    look = _look(role, style.marker(code), style.color(code))
                    (self.rows_[label, role],) = self.ax_.plot(*points.T, **look)
        self.ax_.plot(*self.points[self.roles == Role.MISCLASSIFIED].T, **_CROSS)

    def _keys(self) -> list[Line2D]:
        classes = [
            Line2D([], [], label=str(label), ls="", marker=style.marker(c), color=style.color(c))
            for c, label in enumerate(self.classes)
        ]
        looks = {role: _look(role, "o", "0.6") for role in Role} | {Role.MISCLASSIFIED: _CROSS}
        return [
            *classes,
            Line2D([], [], label="boundary", **style.BOUNDARY),
            Line2D([], [], label="margin, at ±1", **style.MARGIN),
            *(Line2D([], [], label=role, **looks[role]) for role in Role if role in self.roles),
        ]


def _look(role: Role, shape: str, color: Any) -> dict[str, Any]:
    """Return the properties of a row's marker, whose shape and colour tell its class."""
    size, face, edge, width = {
        Role.NOT_SUPPORT: (4.5, color, color, 0.0),
        Role.ON_MARGIN: (7.5, color, "black", 1.3),
        Role.INSIDE: (6.0, "white", color, 1.4),
        Role.MISCLASSIFIED: (7.5, "white", color, 1.4),  # A cross goes on top.
    }[role]
    return {"ls": "", "marker": shape, "ms": size, "mfc": face, "mec": edge, "mew": width}


def _standing(model: BaseSVC, X: Any) -> Floats:
    """Return three rows: each point's predicted class, that class's lead, and its margin."""
    winner = np.searchsorted(model.classes_, model.predict(X))
    margin = margins(model, X, model.classes_[winner]).functional
    lead = abs(margin)
    if model.multiclass_ == "ovr":  # Its classes meet where two scores tie, not where one is 0.
        second, first = np.sort(model.decision_function(X))[:, -2:].T
        lead = first - second
    return np.stack([winner, lead, margin])
