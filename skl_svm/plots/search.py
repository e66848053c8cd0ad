"""The heat map of a search over C and the kernel's width."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, Self

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from sklearn.pipeline import Pipeline

from skl_svm._runtime.arrays import Floats, Indices, Mask
from skl_svm.plots import style

_WIDTHS = ("sigma", "gamma", "length_scale")
# Means this close differ only by the order in which their folds were added.
_TIE = 1e-12
# Scores below this quantile share the darkest colour, which leaves more shades for the good ones.
_DARKEST_QUANTILE = 0.3
# A table with more rows or columns than this has no room for a figure in each cell.
_MOST_WRITTEN = 16


class _Parameter(NamedTuple):
    """The values that one parameter took, and which of them each candidate had."""

    name: str
    labels: list[str]
    positions: Indices

    def is_called(self, *names: str) -> bool:
        """Tell whether this is one of `names`, with or without the prefixes of nested steps."""
        return any(f"__{self.name}".endswith(f"__{name}") for name in names)

    def rises_with(self, other: "_Parameter") -> bool:
        """A default search scales all the widths of a kernel together."""
        are_widths = self.is_called(*_WIDTHS) and other.is_called(*_WIDTHS)
        return are_widths and np.array_equal(self.positions, other.positions)


@dataclass(kw_only=True, eq=False, repr=False)
class SearchDisplay(style.Display):
    """The mean test score over two parameters of a search, with the best cells framed.

    A cell shows the best score over any other parameters. It is grey where there is no score.
    A candidate that a race dropped has the estimate that `cv_results_` gives.
    Widths that rose together share an axis, which has the values of the first.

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

    cv_results: Mapping[str, Any]
    x: str | None = None
    y: str | None = None
    metric: str | None = None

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
        results, metric = self.cv_results, _chosen_metric(self.cv_results, self.metric)
        parameters = [_parameter(key, results[key]) for key in results if key.startswith("param_")]
        across, up = _chosen_axes(parameters, self.x, self.y)
        scores, is_tried, is_best = _tables(results, f"mean_test_{metric}", up, across)
        self.scores_ = scores
        n_rows, n_columns = np.minimum(scores.shape, _MOST_WRITTEN)
        ax = self._open(ax, max(6.4, 2 + 0.55 * n_columns), max(4.4, 1.4 + 0.3 * n_rows))

        options: dict[str, Any] = {"cmap": mpl.colormaps["viridis"].with_extremes(bad="0.85")}
        darkest = np.nanquantile(scores, _DARKEST_QUANTILE)
        if "norm" not in kwargs and darkest < kwargs.get("vmax", np.nanmax(scores)):
            options["vmin"] = darkest
        self.im_ = ax.imshow(scores, origin="lower", **{"aspect": "auto", **options, **kwargs})
        is_cut = np.nanmin(scores) < self.im_.get_clim()[0]
        self.colorbar_ = ax.figure.colorbar(self.im_, ax=ax, extend="min" if is_cut else "neither")
        self.colorbar_.set_label(f"Mean test {metric}", **style.AS_TYPED)

        for row, column in np.argwhere(is_best):
            corner = (column - 0.5, row - 0.5)
            ax.add_patch(Rectangle(corner, 1, 1, fill=False, color="black", lw=2, clip_on=False))
        if max(scores.shape) <= _MOST_WRITTEN:
            self._write_scores(is_tried)
        self._label(across, up, parameters)
        return self

    def _write_scores(self, is_tried: Mask) -> None:
        for row, column in np.argwhere(is_tried):
            score = self.scores_[row, column]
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

    def _label(self, across: _Parameter, up: _Parameter, parameters: list[_Parameter]) -> None:
        ax = self.ax_
        others = [p for p in parameters if len(p.labels) > 1 and p is not across and p is not up]
        for axis, parameter in ((ax.xaxis, across), (ax.yaxis, up)):
            step = -(-len(parameter.labels) // _MOST_WRITTEN)
            ticks = range(0, len(parameter.labels), step)
            axis.set_ticks(ticks, parameter.labels[::step], **style.AS_TYPED)
            also = "".join(f"\nand with it {p.name}" for p in others if p.rises_with(parameter))
            axis.set_label_text(parameter.name + also, **style.AS_TYPED)
        if max(map(len, across.labels)) > 6:
            for text in ax.get_xticklabels():
                text.set(rotation=35, ha="right", rotation_mode="anchor")
        if names := [p.name for p in others if not (p.rises_with(across) or p.rises_with(up))]:
            ax.set_title(f"Best over {', '.join(names)}", **style.AS_TYPED)


def _tables(
    results: Mapping[str, Any], key: str, up: _Parameter, across: _Parameter
) -> tuple[Floats, Mask, Mask]:
    """Return each cell's best score, whether it was tried, and whether it is the best of all."""
    means = np.asarray(results[key], np.float64)
    if not len(scored := np.flatnonzero(np.isfinite(means))):
        raise ValueError(f"No candidate has a finite {key}.")
    # A halving search scores a candidate again on more rows, and its last round counts.
    rounds = np.asarray(results.get("iter", np.zeros(len(means))))
    rising = scored[np.lexsort((means[scored], rounds[scored]))]
    scores = np.full((len(up.labels), len(across.labels)), np.nan)
    for candidate in rising:
        scores[up.positions[candidate], across.positions[candidate]] = means[candidate]
    wins = np.isclose(means, means[rising[-1]], rtol=_TIE, atol=0) & (rounds == rounds[rising[-1]])
    is_tried, is_best = np.zeros((2, *scores.shape), bool)
    is_tried[up.positions, across.positions] = True
    is_best[up.positions[wins], across.positions[wins]] = True
    return scores, is_tried, is_best


def _chosen_metric(results: Mapping[str, Any], metric: str | None) -> str:
    metrics = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
    if metric is None and len(metrics) == 1:
        return metrics[0]
    if metric not in metrics:
        raise ValueError(f"metric must be one of the search's, {metrics}, not {metric!r}.")
    return str(metric)


def _chosen_axes(
    parameters: list[_Parameter], x: str | None, y: str | None
) -> tuple[_Parameter, _Parameter]:
    """Take those that are named. Else prefer what was varied, and then C up and a width across."""
    if not parameters:
        raise ValueError("The search has no parameters to put on the axes.")
    across, up = _named(parameters, "x", x), _named(parameters, "y", y)
    if across is not None and across is up:
        raise ValueError(f"x and y must be different parameters, not {x!r} and {y!r}.")

    def preferred(taken: Any, usual: Sequence[str], opposite: Sequence[str]) -> _Parameter:
        return min(
            (p for p in parameters if taken is None or not (p is taken or p.rises_with(taken))),
            key=lambda p: (len(p.labels) == 1, not p.is_called(*usual), p.is_called(*opposite)),
            default=_Parameter("", [""], np.zeros_like(parameters[0].positions)),
        )

    up = up or preferred(across, ["C"], _WIDTHS)
    return across or preferred(up, _WIDTHS, ["C"]), up


def _named(parameters: list[_Parameter], axis: str, name: str | None) -> _Parameter | None:
    if name is None:
        return None
    exact = [each for each in parameters if each.name == name]
    found = exact or [each for each in parameters if each.is_called(name)]
    if len(found) != 1:
        names = [each.name for each in found or parameters]
        raise ValueError(f"{axis} must name one of the parameters {names}, not {name!r}.")
    return found[0]


def _parameter(key: str, column: Sequence[Any]) -> _Parameter:
    """Put numbers in rising order, and other values after them as they first appear."""
    values = [_comparable(value) for value in column]
    numbers = sorted({value for value in values if isinstance(value, float)})
    words = [value for value in dict.fromkeys(values) if isinstance(value, str)]
    position_of = {value: position for position, value in enumerate([*numbers, *words])}
    positions = np.array([position_of[value] for value in values])
    return _Parameter(key.removeprefix("param_"), [*_briefly(numbers), *words], positions)


def _comparable(value: Any) -> float | str:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if value is np.ma.masked or (is_number and np.isnan(float(value))):  # A frame masks with NaN.
        return "not set"
    return float(value) if is_number else str(value)


def _briefly(numbers: list[float]) -> list[str]:
    """Write each with three digits, or with as many as tell them apart."""
    for digits in range(3, 18):
        labels = [f"{float(f'{number:.{digits}g}'):.{max(digits, 5)}g}" for number in numbers]
        if len(set(labels)) == len(labels):
            break
    return labels
