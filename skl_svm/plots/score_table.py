"""A search's `cv_results_`, arranged as a table over two of its parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Mask

_WIDTHS = ("sigma", "gamma", "length_scale")
_UNSET = "not set"
# Means this close differ only by the order in which their folds were added.
_TIE = 1e-12


@dataclass(frozen=True)
class Parameter:
    """The values that one parameter took, and which of them each candidate had."""

    name: str
    labels: list[str]
    positions: Indices

    @classmethod
    def of(cls, name: str, column: Sequence[Any]) -> "Parameter":
        """Put numbers in rising order, and other values after them as they first appear."""
        values = [_comparable(value) for value in column]
        numbers = sorted({value for value in values if isinstance(value, float)})
        words = [value for value in dict.fromkeys(values) if isinstance(value, str)]
        position_of = {value: position for position, value in enumerate([*numbers, *words])}
        return cls(name, [*_briefly(numbers), *words], np.array([*map(position_of.get, values)]))

    def is_called(self, *names: str) -> bool:
        """Tell whether this is one of `names`, with or without the prefixes of nested steps."""
        return any(f"__{self.name}".endswith(f"__{name}") for name in names)


@dataclass(frozen=True)
class ScoreTable:
    """`scores[i, j]` is for value i of `y` and value j of `x`, at the best of the `others`."""

    x: Parameter
    y: Parameter
    others: list[str]
    metric: str
    scores: Floats
    tried: Mask
    best: Mask

    @classmethod
    def of(
        cls, results: Mapping[str, Any], x: str | None, y: str | None, metric: str | None
    ) -> "ScoreTable":
        metric = _chosen_metric(results, metric)
        means = np.asarray(results[f"mean_test_{metric}"], np.float64)
        scored = np.flatnonzero(np.isfinite(means))
        if not len(scored):
            raise ValueError(f"No candidate has a finite mean_test_{metric}.")
        parameters = [
            Parameter.of(key.removeprefix("param_"), results[key])
            for key in results
            if key.startswith("param_")
        ]
        if not parameters:
            raise ValueError("The search has no parameters to put on the axes.")
        across, up = _chosen_axes(parameters, x, y)
        cells = (up.positions, across.positions)
        # A halving search scores a candidate again on more rows, and its last round counts.
        rounds = np.asarray(results.get("iter", np.zeros(len(means))))
        scores = np.full((len(up.labels), len(across.labels)), np.nan)
        rising = scored[np.lexsort((means[scored], rounds[scored]))]
        for candidate in rising:
            scores[up.positions[candidate], across.positions[candidate]] = means[candidate]
        is_best = np.isclose(means, means[rising[-1]], rtol=_TIE, atol=0)
        is_best &= rounds == rounds[rising[-1]]
        tried, best = np.zeros((2, *scores.shape), bool)
        tried[cells], best[up.positions[is_best], across.positions[is_best]] = True, True
        varied = [each.name for each in parameters if len(each.labels) > 1]
        others = [name for name in varied if name not in (across.name, up.name)]
        return cls(across, up, others, metric, scores, tried, best)


def _chosen_metric(results: Mapping[str, Any], metric: str | None) -> str:
    metrics = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
    if metric is None and len(metrics) == 1:
        return metrics[0]
    if metric not in metrics:
        raise ValueError(f"metric must be one of the search's, {metrics}, not {metric!r}.")
    return str(metric)


def _chosen_axes(parameters: list[Parameter], x: str | None, y: str | None) -> list[Parameter]:
    """Take those that are named. Else prefer what was varied, and then C up and a width across."""
    chosen = {
        axis: _named(parameters, axis, name)
        for axis, name in (("x", x), ("y", y))
        if name is not None
    }
    if len({each.name for each in chosen.values()}) < len(chosen):
        raise ValueError(f"x and y must be different parameters, not {x!r} and {y!r}.")
    for axis, usual, opposite in (("y", ("C",), _WIDTHS), ("x", _WIDTHS, ("C",))):
        taken = {each.name for each in chosen.values()}
        ranked = sorted(
            (each for each in parameters if each.name not in taken),
            key=lambda p: (len(p.labels) == 1, not p.is_called(*usual), p.is_called(*opposite)),
        )
        nothing = Parameter("", [""], np.zeros_like(parameters[0].positions))
        chosen.setdefault(axis, ranked[0] if ranked else nothing)
    return [chosen["x"], chosen["y"]]


def _named(parameters: list[Parameter], axis: str, name: str) -> Parameter:
    exact = [each for each in parameters if each.name == name]
    found = exact or [each for each in parameters if each.is_called(name)]
    if len(found) != 1:
        names = [each.name for each in found or parameters]
        raise ValueError(f"{axis} must name one of the parameters {names}, not {name!r}.")
    return found[0]


def _comparable(value: Any) -> float | str:
    if isinstance(value, Real) and not isinstance(value, bool):
        return _UNSET if np.isnan(float(value)) else float(value)  # A frame masks with NaN.
    return _UNSET if value is np.ma.masked else str(value)


def _briefly(numbers: list[float]) -> list[str]:
    """Write each with three digits, or with as many as tell them apart."""
    for digits in range(3, 18):
        labels = [f"{float(f'{number:.{digits}g}'):.{max(digits, 5)}g}" for number in numbers]
        if len(set(labels)) == len(labels):
            break
    return labels
