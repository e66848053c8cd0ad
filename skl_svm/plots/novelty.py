"""A novelty detector's region, and the rows by the part that they play."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from skl_svm._runtime.arrays import Floats
from skl_svm.estimators.detectors import SVDD, BaseDetector
from skl_svm.inspection import margins
from skl_svm.inspection.unwrapped import Unwrapped
from skl_svm.plots import style
from skl_svm.plots.slice import Slice

# The boundary wraps around the outermost rows, so the view reaches this share of their range past.
_PADDING = 0.22
_LEVEL: dict[str, Any] = {"color": "0.72", "linewidth": 0.6, "linestyle": "solid"}


@dataclass(kw_only=True, eq=False, repr=False)
class NoveltyDisplay(style.Display):
    """The region that a detector accepts, its boundary, and the support vectors marked by role.

    Make one with `from_estimator`.

    Parameters
    ----------
    xx0, xx1, scores : ndarray of shape (grid_resolution, grid_resolution)
        The coordinates of the grid, and `decision_function` on it.
    points : ndarray of shape (n_samples, 2)
    roles : ndarray of shape (n_samples,)
        Each row's `skl_svm.inspection.EdgeRole`.
    is_round : bool, default=False
        Whether the region is a disc, which needs equal axes.
    xlabel, ylabel, title : str

    Attributes
    ----------
    ax_, figure_, legend_ : matplotlib Axes, Figure and Legend
    boundary_, levels_ : ContourSet
        Where the score is 0, and its contours outside.
    rows_ : dict of Line2D
        The markers of each role that has any.

    Examples
    --------
    >>> from skl_svm import SVDD
    >>> X = [[-1, 0], [0, 0.5], [1, 0]]
    >>> display = NoveltyDisplay.from_estimator(SVDD(kernel="linear", nu=0.1).fit(X), X)
    >>> display.rows_["on the edge"].get_xdata()
    array([-1.,  1.])
    """

    xx0: Floats
    xx1: Floats
    scores: Floats
    points: Floats
    roles: NDArray[np.str_]
    is_round: bool = False
    xlabel: str = ""
    ylabel: str = ""
    title: str = ""

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        features: Sequence[int | str] = (0, 1),
        grid_resolution: int = 200,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a fitted detector over its rows.

        Parameters
        ----------
        estimator : OneClassSVM or SVDD, or a Pipeline or search that ends in one
        X : array-like
            The training rows, or others. The axes are in its units.
        features : pair of int or str, default=(0, 1)
            The two columns to show, as in `BoundaryDisplay.from_estimator`.
        grid_resolution : int, default=200
            The number of grid points along each axis.
        ax : matplotlib Axes, default=None
            By default, a new figure's.

        Returns
        -------
        NoveltyDisplay
        """
        found = Unwrapped.of(estimator, BaseDetector)
        model, plane = found.model, Slice(found, X, features)
        roles = margins(estimator, X).role
        is_plain_ball = isinstance(model, SVDD) and not found.steps
        is_round = is_plain_ball and model._model.expansion.is_linear
        xx0, xx1 = plane.grid(grid_resolution, is_square=is_round, padding=_PADDING)
        return cls(
            xx0=xx0,
            xx1=xx1,
            scores=plane.evaluate(model.decision_function, xx0, xx1),
            points=plane.points,
            roles=roles,
            is_round=is_round,
            **plane.labels,
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure, and return this display."""
        ax = self._open(ax, 7.4, 4.8)
        surface, color = (ax, self.xx0, self.xx1, self.scores), style.color(0)
        levels = np.asarray(MaxNLocator(5).tick_values(min(self.scores.min(), 0), 0))
        style.shade(*surface, color)
        self.levels_ = style.contour(*surface, levels[levels < 0], _LEVEL)
        self.boundary_ = style.contour(*surface, [0], style.BOUNDARY)
        self.rows_ = style.counted_rows(ax, self.points, self.roles)
        if self.is_round:
            ax.set_aspect("equal")
        style.label(ax, self.xlabel, self.ylabel, self.title)
        keys = [
            Patch(label="inside, predicted +1", color=color, alpha=style.REGION_OPACITY, lw=0),
            Line2D([], [], label="boundary", **style.BOUNDARY),
            Line2D([], [], label="lower scores", **_LEVEL),
        ]
        self.legend_ = style.legend(ax, [*keys, *self.rows_.values()], beside=True)
        return self
