"""The scores of a search as they arrive, the candidates that they call for, and their table."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import rankdata

from skl_svm._runtime.arrays import Floats
from skl_svm.estimators.callbacks import Printer, Stage, Steps
from skl_svm.estimators.search.grid import Candidate, Grid, Parameters

# A default search goes on while a round gains this share of the distance to a perfect score of 1,
# or of the score itself if that is less. Fits to the default tol can tell no less than its square.
_LEAST_GAIN = 1e-3
# Mean scores this close differ only by the order of their sums.
_TIE = 1e-12


def gains(score: float, last: float) -> bool:
    return score - last > _LEAST_GAIN * min(abs(score), max(abs(1 - score), _LEAST_GAIN))


@dataclass(frozen=True)
class Outcome:
    """What one candidate did on one fold."""

    candidate: Candidate
    fold: int
    test_score: float
    fit_time: float
    score_time: float
    warning: str
    """Why the fit is not a proved optimum, if it is not."""


class Results:
    """Keeps outcomes, reports them, and knows when the search is over."""

    def __init__(self, grid: Grid, n_folds: int, printer: Printer | None) -> None:
        self.grid, self.n_folds, self.is_stopped = grid, n_folds, False
        self.outcomes: dict[Candidate, dict[int, Outcome]] = defaultdict(dict)
        self._means: dict[Candidate, float] = {}
        self._printer, self._n_done, self._n_planned = printer, 0, 0

    def rounds(self, stage: Stage) -> Iterator[list[list[Candidate]]]:
        """Yield the paths to be fitted. The grid then grows around the best, while that gains."""
        name, last_best = "search", -math.inf
        while new := set(self.grid.candidates) - self._means.keys():
            paths, part = self.grid.paths(new), stage.part(name).begin(len(new) * self.n_folds)
            self._first, self._steps = paths[0][0], Steps(part, "fold")
            self._n_planned += len(new) * self.n_folds
            yield paths
            self.is_stopped |= part.end()
            winners, best = self.winners(), self.best_score()
            if self.is_stopped or not gains(best, last_best):
                break
            self.grid, name, last_best = self.grid.around(winners), "extension", best

    def wants(self, candidate: Candidate) -> bool:
        """After a stop, only as much is fitted as gives one candidate all its scores."""
        return not self.is_stopped or (not self._means and candidate == self._first)

    def add(self, outcome: Outcome) -> None:
        """Only the thread that called `fit` may add an outcome. Any may ask `wants`."""
        candidate = outcome.candidate
        self.outcomes[candidate][outcome.fold] = outcome
        if len(self.outcomes[candidate]) == self.n_folds:
            self._means[candidate] = float(np.mean(self._by_fold(candidate, "test_score")))
        self._n_done += 1
        is_last = self._n_done == self._n_planned
        if self._printer is not None and (is_last or self._printer.is_due()):
            best = f", best score {self.best_score():.4g}" if self._means else ""
            self._printer.print(f"{self._n_done} of {self._n_planned} fits{best}")
        self.is_stopped |= self._steps.advance(is_last=is_last)

    @property
    def scored(self) -> list[Candidate]:
        """The candidates that have all their scores, in the grid's order."""
        return [each for each in self.grid.candidates if each in self._means]

    def winners(self) -> list[Candidate]:
        """Return the candidates with the best mean score."""
        if math.isnan(best := self.best_score()):
            raise ValueError(
                "scoring gave NaN on some split for every candidate, so none is the best. "
                "Check that each split holds out all the rows and classes that the metric needs."
            )
        return [each for each in self.scored if math.isclose(self._means[each], best, rel_tol=_TIE)]

    def best(self) -> Candidate:
        return self.grid.simplest(self.winners())

    def warning(self) -> str:
        """Say which fits are not proved optima, and whether the search was cut short."""
        n_scored, n_planned, sentences = len(self._means), len(set(self.grid.candidates)), []
        if n_scored < n_planned:
            sentences.append(
                f"A callback stopped the search after {n_scored} of {n_planned} candidates."
            )
        short = [
            (each, warning)
            for each in dict.fromkeys(self.scored)
            for warning in filter(None, self._by_fold(each, "warning"))
        ]
        if short:
            sentences.append(
                f"{len(short)} of the search's {n_scored * self.n_folds} fits fell short, such as "
                f"that of {self.grid.parameters(short[-1][0])}. {short[-1][1]}"
            )
        return " ".join(sentences)

    def table(self) -> dict[str, Any]:
        """Return the scored candidates as GridSearchCV's `cv_results_`."""
        parameters = [self.grid.parameters(each) for each in self.scored]
        fit_times, score_times, scores = (
            np.array([self._by_fold(each, name) for each in self.scored])
            for name in ("fit_time", "score_time", "test_score")
        )
        table = _summary("fit_time", fit_times) | _summary("score_time", score_times)
        for name in dict.fromkeys(name for each in parameters for name in each):
            table[f"param_{name}"] = _masked_column(parameters, name)
        table["params"] = parameters
        table |= {f"split{fold}_test_score": each for fold, each in enumerate(scores.T)}
        table |= _summary("test_score", scores)
        means = table["mean_test_score"]
        ranks = rankdata(np.where(np.isnan(means), np.inf, -means), method="min")
        return table | {"rank_test_score": ranks.astype(np.int32)}

    def best_score(self) -> float:
        return float(np.fmax.reduce([*self._means.values()]))

    def _by_fold(self, candidate: Candidate, name: str) -> list[Any]:
        return [getattr(self.outcomes[candidate][fold], name) for fold in range(self.n_folds)]


def _summary(name: str, values: Floats) -> dict[str, Any]:
    with np.errstate(invalid="ignore"):  # A scorer may return an infinity.
        return {f"mean_{name}": values.mean(axis=1), f"std_{name}": values.std(axis=1)}


def _masked_column(parameters: list[Parameters], name: str) -> Any:
    given = {row: each[name] for row, each in enumerate(parameters) if name in each}
    is_numeric = all(isinstance(value, Real) for value in given.values())
    dtype = np.array([*given.values()]).dtype if is_numeric else object
    column = np.ma.masked_all(len(parameters), dtype)
    for row, value in given.items():
        column.data[row], column.mask[row] = value, False
    return column
