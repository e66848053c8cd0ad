"""The scores of a search as they arrive, the fits that they call for, and their table.

A grid of our own is raced, from its middle outward. A candidate is first tried on every second
fold. Only a contender, which is hardly behind the best on those, gets the other folds, and then has
its neighbours tried. So a plateau is searched whole, and the dear fits past a fall are not made.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import rankdata

from skl_svm.estimators.callbacks import Printer, Stage, Steps
from skl_svm.estimators.search.grid import Candidate, Grid, Parameters
from skl_svm.estimators.search.race import TIE, first_folds, gains, leeway

Fits = dict[Candidate, list[int]]
"""The folds on which each candidate is to be fitted."""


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

    def rounds(self, stage: Stage) -> Iterator[Fits]:
        """Yield the fits of each round. The grid grows around the best, while that gains."""
        name, last_best, fits = "search", -math.inf, self._next_fits()
        self._first = self.grid.middle if self.grid.is_raced else self.grid.paths({*fits})[0][0]
        while fits:
            n_fits = sum(map(len, fits.values()))
            part, self._n_planned = stage.part(name).begin(n_fits), self._n_planned + n_fits
            self._steps, name = Steps(part, "fold"), "extension"
            yield fits
            self.is_stopped |= part.end()
            if self.is_stopped:
                break
            if not (fits := self._next_fits()) and gains(best := self.best_score(), last_best):
                self.grid, last_best = self.grid.around(self.winners()), best
                fits = self._next_fits()

    def _next_fits(self) -> Fits:
        grid, folds = self.grid, range(self.n_folds)
        whole, tried = set(grid.candidates), set[Candidate]()
        if grid.is_raced and not self._means:
            whole, tried = {grid.middle}, grid.neighbours(grid.middle) | {grid.narrowest}
        elif grid.is_raced:
            lags = self._lags()
            tried = grid.neighbours(min(lags, key=lags.__getitem__)) - lags.keys()
            whole = set() if tried else lags.keys() - self._behind(lags)
            tried = tried.union(*map(grid.neighbours, whole & self._means.keys()))
        wanted = dict.fromkeys(tried, first_folds(self.n_folds)) | dict.fromkeys(whole, folds)
        return {
            each: missing
            for each in sorted(wanted)
            if (missing := [f for f in wanted[each] if f not in self.outcomes.get(each, ())])
        }

    def _lags(self) -> dict[Candidate, float]:
        """Return how far each candidate is behind the best, on the folds that it has had."""
        scores = self._by_fold(tried := sorted(self.outcomes))
        with np.errstate(invalid="ignore"):  # A scorer may return an infinity.
            gaps = self._by_fold([self._leader()]).data - scores.data
            return dict(zip(tried, gaps.mean(axis=1, where=~scores.mask), strict=True))

    def _behind(self, lags: dict[Candidate, float]) -> set[Candidate]:
        """Return those that are no contenders. A NaN proves nothing."""
        most = leeway(self._by_fold([self._leader()]).data[0])
        return {each for each, lag in lags.items() if lag > most}

    def _leader(self) -> Candidate:
        return self.scored[
            np.nan_to_num([*map(self._means.get, self.scored)], nan=-np.inf).argmax()
        ]

    def wants(self, candidate: Candidate) -> bool:
        """After a stop, only as much is fitted as gives one candidate all its scores."""
        return not self.is_stopped or (not self._means and candidate == self._first)

    def add(self, outcome: Outcome) -> None:
        """Only the thread that called `fit` may add an outcome. Any may ask `wants`."""
        candidate = outcome.candidate
        self.outcomes[candidate][outcome.fold] = outcome
        if len(self.outcomes[candidate]) == self.n_folds:
            self._means[candidate] = float(self._by_fold([candidate]).data.mean())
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

    @property
    def listed(self) -> list[Candidate]:
        """Those, and the ones that a race has dropped."""
        listed = self._means.keys() | (self._behind(self._lags()) if self.grid.is_raced else ())
        return [each for each in self.grid.candidates if each in listed]

    def winners(self) -> list[Candidate]:
        """Return the candidates with the best mean score."""
        if math.isnan(best := self.best_score()):
            raise ValueError(
                "scoring gave NaN on some split for every candidate, so none is the best. "
                "Check that each split holds out all the rows and classes that the metric needs."
            )
        return [each for each in self.scored if math.isclose(self._means[each], best, rel_tol=TIE)]

    def best(self) -> Candidate:
        return self.grid.simplest(self.winners())

    def warning(self) -> str:
        """Say which fits are not proved optima, and whether the search was cut short."""
        n_scored, n_planned, sentences = len(self._means), len(set(self.grid.candidates)), []
        if self._next_fits():
            sentences.append(
                f"A callback stopped the search after {n_scored} of {n_planned} candidates."
            )
        listed = dict.fromkeys(self.listed)
        fits = [fit for each in listed for _, fit in sorted(self.outcomes[each].items())]
        if short := [fit for fit in fits if fit.warning]:
            sentences.append(
                f"{len(short)} of the search's {len(fits)} fits fell short, such as "
                f"that of {self.grid.parameters(short[-1].candidate)}. {short[-1].warning}"
            )
        return " ".join(sentences)

    def table(self) -> dict[str, Any]:
        """Return the listed candidates as GridSearchCV's `cv_results_`."""
        listed, lags = self.listed, self._lags()
        parameters = [self.grid.parameters(each) for each in listed]
        fit_times, score_times, scores = (
            self._by_fold(listed, name) for name in ("fit_time", "score_time", "test_score")
        )
        table = _summary("fit_time", fit_times) | _summary("score_time", score_times)
        for name in dict.fromkeys(name for each in parameters for name in each):
            table[f"param_{name}"] = _masked_column(parameters, name)
        table["params"] = parameters
        table |= {f"split{fold}_test_score": each for fold, each in enumerate(scores.data.T)}
        table |= _summary("test_score", scores)
        # Its own mean would flatter a candidate that has had only easy folds.
        means, is_dropped = table["mean_test_score"], scores.mask.any(axis=1)
        means[is_dropped] = [
            self.best_score() - lags[each] for each in compress(listed, is_dropped)
        ]
        ranks = rankdata(np.where(np.isnan(means), np.inf, -means), method="min")
        table["rank_test_score"] = ranks.astype(np.int32)
        return table | {"is_dropped": is_dropped} if self.grid.is_raced else table

    def best_score(self) -> float:
        return float(np.fmax.reduce([*self._means.values()]))

    def _by_fold(self, candidates: list[Candidate], name: str = "test_score") -> Any:
        """Return a row for each candidate, in which the folds that it lacks are masked NaNs."""
        found = [[*map(self.outcomes[each].get, range(self.n_folds))] for each in candidates]
        values = [[getattr(outcome, name, np.nan) for outcome in row] for row in found]
        return np.ma.array(values, mask=[[outcome is None for outcome in row] for row in found])


def _summary(name: str, values: Any) -> dict[str, Any]:
    with np.errstate(invalid="ignore"):
        mean, std = (each(values.data, axis=1, where=~values.mask) for each in (np.mean, np.std))
    return {f"mean_{name}": mean, f"std_{name}": std}


def _masked_column(parameters: list[Parameters], name: str) -> Any:
    given = {row: each[name] for row, each in enumerate(parameters) if name in each}
    is_numeric = all(isinstance(value, Real) for value in given.values())
    dtype = np.array([*given.values()]).dtype if is_numeric else object
    column = np.ma.masked_all(len(parameters), dtype)
    for row, value in given.items():
        column.data[row], column.mask[row] = value, False
    return column
