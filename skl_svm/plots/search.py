"""The heat map of a search over C and the kernel's width."""

from collections.abc import Mapping
from typing import Any, Self

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from sklearn.pipeline import Pipeline

from skl_svm.plots import style
from skl_svm.plots.score_table import ScoreTable

# Scores below this quantile share the darkest colour, which leaves more shades for the good ones.
_DARKEST_QUANTILE = 0.3
# A table with more rows or columns than this has no room for a figure in each cell.
_MOST_WRITTEN = 16


class SearchDisplay:
    """The mean test score over two parameters of a search, with the best cells framed.

    A cell shows the best score over any other parameters. It is grey where there is no score.

    Parameters
    ----------
    cv_results : dict or pandas DataFrame
        The `cv_results_` of a search.
    x, y : str, default=None
        The parameters across and up. Prefixes such as ``svc__`` may be left out. By default
        they are sigma or gamma, and C, or else others that were varied.
    metric : str, default=None
        Which score to show, if the search had several.

    Attributes
    ----------
    scores_ : ndarray of shape (n_y_values, n_x_values)
        The table, with both parameters rising. It is NaN where there is no score.
    ax_, figure_, im_, colorbar_ : matplotlib Axes, Figure, AxesImage and Colorbar

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skl_svm import SoftMarginSVC
    >>> search = GridSearchCV(SoftMarginSVC(), {"C": [1, 10], "sigma": [1, 2, 4]}, cv=2)
    >>> display = SearchDisplay.from_estimator(search.fit(*load_iris(return_X_y=True)))
    >>> display.scores_.shape, display.ax_.get_xlabel()
    ((2, 3), 'sigma')
    """

    def __init__(
        self,
        *,
        cv_results: Mapping[str, Any],
        x: str | None = None,
        y: str | None = None,
        metric: str | None = None,
    ) -> None:
        self.cv_results, self.x, self.y, self.metric = cv_results, x, y, metric

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        x: str | None = None,
        y: str | None = None,
        metric: str | None = None,
        ax: Axes | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the scores of a fitted search.

        Parameters
        ----------
        estimator : SoftMarginSVCCV, SVRCV or GridSearchCV, or a Pipeline that ends in one
            Anything with `cv_results_` will do.
        x, y : str, default=None
            As in `SearchDisplay`.
        metric : str, default=None
            Which of several scores to show. By default, the one that `refit` names.
        ax : matplotlib Axes, default=None
            By default, a new figure's.
        **kwargs
            Passed to `imshow`: `cmap` and `vmin`, for instance.

        Returns
        -------
        SearchDisplay
        """
        while isinstance(estimator, Pipeline):
            estimator = estimator[-1]
        if not hasattr(estimator, "cv_results_"):
            raise ValueError(
                f"This picture needs a fitted search, and this {type(estimator).__name__} has no "
                "cv_results_."
            )
        results, refit = estimator.cv_results_, getattr(estimator, "refit", None)
        if metric is None and f"mean_test_{refit}" in results:
            metric = refit
        return cls(cv_results=results, x=x, y=y, metric=metric).plot(ax, **kwargs)

    def plot(self, ax: Axes | None = None, **kwargs: Any) -> Self:
        """Draw on `ax`, or on a new figure, passing `kwargs` to `imshow`."""
        table = ScoreTable.of(self.cv_results, self.x, self.y, self.metric)
        self.scores_ = scores = table.scores
        n_rows, n_columns = np.minimum(scores.shape, _MOST_WRITTEN)
        self.ax_ = ax = style.axes(ax, max(6.4, 2 + 0.55 * n_columns), max(4.4, 1.4 + 0.3 * n_rows))
        self.figure_ = ax.figure

        options: dict[str, Any] = {"cmap": mpl.colormaps["viridis"].with_extremes(bad="0.85")}
        darkest = np.nanquantile(scores, _DARKEST_QUANTILE)
        if "norm" not in kwargs and darkest < kwargs.get("vmax", np.nanmax(scores)):
            options["vmin"] = darkest
        self.im_ = ax.imshow(scores, origin="lower", **{"aspect": "auto", **options, **kwargs})
        is_cut = np.nanmin(scores) < self.im_.get_clim()[0]
        self.colorbar_ = ax.figure.colorbar(self.im_, ax=ax, extend="min" if is_cut else "neither")
        self.colorbar_.set_label(f"Mean test {table.metric}", **style.AS_TYPED)

        for row, column in np.argwhere(table.best):
            corner = (column - 0.5, row - 0.5)
            ax.add_patch(Rectangle(corner, 1, 1, fill=False, color="black", lw=2, clip_on=False))
        if max(scores.shape) <= _MOST_WRITTEN:
            self._write_scores(table)
        self._label(table)
        return self

    def _write_scores(self, table: ScoreTable) -> None:
        for row, column in np.argwhere(table.tried):
            score = table.scores[row, column]
            red, green, blue, _ = self.im_.cmap(self.im_.norm(score))
            is_dark = np.isfinite(score) and 0.3 * red + 0.59 * green + 0.11 * blue < 0.45
            self.ax_.text(
                column,
                row,
                "failed" if np.isnan(score) else f"{score:{'.3f' if abs(score) < 10 else '.3g'}}",
                color="white" if is_dark else "black",
                ha="center",
                va="center",
                size=8,
            )

    def _label(self, table: ScoreTable) -> None:
        ax = self.ax_
        for axis, parameter in ((ax.xaxis, table.x), (ax.yaxis, table.y)):
            step = -(-len(parameter.labels) // _MOST_WRITTEN)
            ticks = range(0, len(parameter.labels), step)
            axis.set_ticks(ticks, parameter.labels[::step], **style.AS_TYPED)
            axis.set_label_text(parameter.name, **style.AS_TYPED)
        if max(map(len, table.x.labels)) > 6:
            for text in ax.get_xticklabels():
                text.set(rotation=35, ha="right", rotation_mode="anchor")
        if table.others:
            ax.set_title(f"Best over {', '.join(table.others)}", **style.AS_TYPED)
