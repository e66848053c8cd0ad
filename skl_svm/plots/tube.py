"""A regressor's tube, and the rows by the part that they play."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from skl_svm._runtime.arrays import Floats, dense
from skl_svm.estimators.inputs import checked_numbers, is_matrix
from skl_svm.estimators.regressors import BaseSVR
from skl_svm.inspection import EdgeRole, margins
from skl_svm.inspection.unwrapped import Unwrapped
from skl_svm.plots import style
from skl_svm.plots.geometry import draw_slacks
from skl_svm.plots.slice import Slice


@dataclass(kw_only=True, eq=False, repr=False)
class TubeDisplay(style.Display):
    """The function f, the tube f ± ε, and the support vectors marked by role.

    Make one with `from_estimator`.

    Parameters
    ----------
    grid, curve : ndarray of shape (grid_resolution,)
        Points across, and f at each.
    epsilon : float
    quantiles : ndarray of shape (n_quantiles,), default=None
        If there are any, `curve` has a row for each, and they are drawn in place of a tube.
    points : ndarray of shape (n_samples, 2)
        Each row's place across, and its y.
    roles : ndarray of shape (n_samples,)
        Each row's `skl_svm.inspection.EdgeRole`.
    residual : ndarray of shape (n_samples,), default=None
        y − f(x). If given, a segment joins each row outside the tube to its edge.
    xlabel, ylabel, title : str

    Attributes
    ----------
    ax_, figure_, legend_ : matplotlib Axes, Figure and Legend
    line_ : Line2D or None
    edges_ : list of Line2D
        The tube's lower and upper edge, or a line for each quantile.
    rows_ : dict of Line2D
        The markers of each role that has any.
    slacks_ : LineCollection or None

    Examples
    --------
    >>> from skl_svm import SVR
    >>> X, y = [[0], [1], [4]], [0, 1, 4]
    >>> display = TubeDisplay.from_estimator(SVR(kernel="linear", epsilon=1).fit(X, y), X, y)
    >>> display.rows_["on the edge"].get_xdata()
    array([0., 4.])
    """

    grid: Floats
    curve: Floats
    epsilon: float
    points: Floats
    roles: NDArray[np.str_]
    quantiles: Floats | None = None
    residual: Floats | None = None
    xlabel: str = ""
    ylabel: str = ""
    title: str = ""

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        feature: int | str | None = None,
        show_slacks: bool = False,
        grid_resolution: int = 400,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a fitted regressor over its rows.

        Parameters
        ----------
        estimator : SVR, NuSVR or QuantileSVR, or a Pipeline or search that ends in one
        X, y : array-like
            The training rows, or others.
        feature : int or str, default=None
            The column across, by position or name. Any others are held at their median, so rows
            need not meet the tube of such a slice. By default it is the only column. With more, y
            is drawn against f(x), where each row stands as it does against the real tube.
        show_slacks : bool, default=False
            Join each row outside the tube to its edge. The segment's length is the slack.
        grid_resolution : int, default=400
            The number of points on the curve.
        ax : matplotlib Axes, default=None
            By default, a new figure's.

        Returns
        -------
        TubeDisplay
        """
        found = Unwrapped.of(estimator, BaseSVR)
        model, ylabel = found.model, str(getattr(y, "name", None) or "y")
        quantiles = model._model.quantiles if np.ndim(model._model.quantiles) else None
        if is_matrix(y) or (show_slacks and quantiles is not None):
            raise ValueError("A tube is drawn for one column of y, and slacks for one machine.")
        table = margins(estimator, X, y, machine=0)
        y = checked_numbers("y", y, len(table.role))
        if feature is None and not _is_one_number(X) and quantiles is not None:
            scores, labels = estimator.predict(X), {"xlabel": "Mean of the predicted quantiles"}
            across = scores.mean(axis=1)
            grid, curve = np.sort(across), scores[across.argsort()].T
        elif feature is None and not _is_one_number(X):
            across, labels = y - table["residual"], {"xlabel": "Prediction, f(x)"}
            grid = curve = np.array([min(across.min(), y.min()), max(across.max(), y.max())])
        else:
            line = Slice(found, X, [feature or 0], n_shown=1)
            if show_slacks and len(line.names) > 1:
                raise ValueError("show_slacks needs feature=None here: rows lie off a slice.")
            (grid,) = line.grid(grid_resolution)
            curve = line.evaluate(lambda rows: model.predict(rows).T, grid)
            across, labels = line.points[:, 0], line.labels
        return cls(
            grid=grid,
            curve=curve,
            epsilon=model._model.epsilon,
            points=np.column_stack([across, y]),
            roles=table.role,
            quantiles=quantiles,
            residual=table["residual"] if show_slacks else None,
            ylabel=ylabel,
            **labels,
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure, and return this display."""
        ax = self._open(ax, 8.4, 4.4)
        keys = self._tube(ax) if self.quantiles is None else self._quantiles(ax, self.quantiles)
        style.label(ax, self.xlabel, self.ylabel, self.title)
        self.legend_ = style.legend(ax, keys, beside=True)
        return self

    def _shade(self, ax: Axes, edges: Floats) -> None:
        band = edges.min(axis=0), edges.max(axis=0)
        ax.fill_between(self.grid, *band, color=style.color(0), alpha=style.REGION_OPACITY, lw=0)

    def _quantiles(self, ax: Axes, quantiles: Floats) -> list[Any]:
        """Nearly every row is a support vector of some quantile, so none is marked."""
        self._shade(ax, self.curve)
        ax.plot(*self.points.T, **style.look(EdgeRole.NOT_SUPPORT, "o", "0.6"))
        self.line_: Any = None
        self.rows_: dict[EdgeRole, Any] = {}
        self.slacks_: Any = None
        self.edges_ = [
            ax.plot(self.grid, curve, label=f"quantile {quantile:g}", **style.curve(m))[0]
            for m, (quantile, curve) in enumerate(zip(quantiles, self.curve, strict=True))
        ]
        return self.edges_

    def _tube(self, ax: Axes) -> list[Any]:
        edges, name = np.add.outer([-self.epsilon, self.epsilon], self.curve), f"{self.epsilon:.3g}"
        self._shade(ax, edges)
        (self.line_,) = ax.plot(self.grid, self.curve, label="f(x)", **style.BOUNDARY)
        self.edges_ = ax.plot(self.grid, edges.T, label=f"tube, ε = {name}", **style.MARGIN)
        self.rows_ = style.counted_rows(ax, self.points, self.roles)
        keys: list[Any] = [self.line_, self.edges_[0], *self.rows_.values()]
        self.slacks_ = None
        if self.residual is not None:
            is_outside = self.roles == EdgeRole.OUTSIDE
            starts, residual = self.points[is_outside], self.residual[is_outside]
            excess = residual - np.copysign(self.epsilon, residual)
            self.slacks_ = draw_slacks(ax, starts, starts - np.outer(excess, [0, 1]), abs(excess))
            keys.append(self.slacks_)
        return keys


def _is_one_number(X: Any) -> bool:
    """Tell whether each row is one number. Rows may also be texts, or objects of any shape."""
    shape = X.shape if hasattr(X, "shape") else np.asarray(X, object).shape
    return shape[1:] == (1,) and all(isinstance(x, Real) for x in np.ravel(dense(X)))
