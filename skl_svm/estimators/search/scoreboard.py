"""The outcomes of a search as they arrive, and the table that is made of them."""

from collections import defaultdict
from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import rankdata

from skl_svm._runtime.arrays import Floats
from skl_svm.estimators.callbacks import Stage, Steps
from skl_svm.estimators.progress import Printer
from skl_svm.estimators.search.grid import Candidate, Grid
from skl_svm.estimators.search.paths import Outcome

# Mean scores this close differ only by the order of their sums.
_TIE = 1e-12


class Scoreboard:
    """Keeps outcomes, reports them, and knows when a callback has had enough."""

    def __init__(self, n_folds: int, printer: Printer | None) -> None:
        self.is_stopped = False
        self._n_folds, self._printer = n_folds, printer
        self._outcomes: dict[Candidate, dict[int, Outcome]] = defaultdict(dict)
        self._means: dict[Candidate, float] = {}
        self._n_heard = self._n_expected = 0
        self._first: Candidate | None = None

    def expect(self, candidates: list[Candidate], stage: Stage) -> None:
        """Begin a stage with a part for each fit of these candidates, the first fitted first."""
        self._first = self._first or candidates[0]
        self._n_expected += len(candidates) * self._n_folds
        self._steps = Steps(stage.begin(len(candidates) * self._n_folds), "fold")

    def wants(self, candidate: Candidate) -> bool:
        """After a stop, only as much is fitted as gives one candidate all its scores."""
        return not self.is_stopped or (not self._means and candidate == self._first)

    def hear(self, outcome: Outcome) -> None:
        by_fold = self._outcomes[outcome.candidate]
        by_fold[outcome.fold] = outcome
        if len(by_fold) == self._n_folds:
            self._means[outcome.candidate] = float(
                np.mean(self._column(outcome.candidate, "score"))
            )
        self._n_heard += 1
        is_last = self._n_heard == self._n_expected
        if self._printer is not None and (is_last or self._printer.is_due()):
            best = f", best score {self.best_score:.4g}" if self._means else ""
            self._printer.print(f"{self._n_heard} of {self._n_expected} fits{best}")
        self.is_stopped |= self._steps.advance(is_last=is_last)

    def has_heard(self, candidate: Candidate, fold: int) -> bool:
        return fold in self._outcomes.get(candidate, ())

    def is_scored(self, candidate: Candidate) -> bool:
        return candidate in self._means

    @property
    def best_score(self) -> float:
        return float(np.fmax.reduce([*self._means.values()]))

    def winners(self, grid: Grid) -> list[Candidate]:
        """Return the candidates with the best mean score, in the grid's order."""
        if np.isnan(best := self.best_score):
            raise ValueError(
                "scoring gave NaN on some split for every candidate, so none is the best. "
                "Check that each split holds out all the rows and classes that the metric needs."
            )
        return [
            each
            for each in grid.candidates
            if np.isclose(self._means.get(each, np.nan), best, rtol=_TIE, atol=0)
        ]

    def warning(self, grid: Grid) -> str:
        """Say which fits are not proved optima, and whether the search was cut short."""
        candidates = dict.fromkeys(filter(self.is_scored, grid.candidates))
        fits = [self._outcomes[each][fold] for each in candidates for fold in range(self._n_folds)]
        sentences = []
        if len(candidates) < (n_planned := len(set(grid.candidates))):
            sentences.append(
                f"A callback stopped the search after {len(candidates)} of {n_planned} candidates."
            )
        if short := [fit for fit in fits if fit.warning]:
            sentences.append(
                f"{len(short)} of the search's {len(fits)} fits fell short, such as that of "
                f"{grid.parameters(short[-1].candidate)}. {short[-1].warning}"
            )
        return " ".join(sentences)

    def table(self, grid: Grid) -> dict[str, Any]:
        """Return the candidates that have all their scores, as GridSearchCV's `cv_results_`."""
        candidates = list(filter(self.is_scored, grid.candidates))
        parameters = [grid.parameters(each) for each in candidates]

        def columns(field: str) -> Floats:
            return np.array([self._column(each, field) for each in candidates])

        table = _summary("fit_time", columns("fit_time"))
        table |= _summary("score_time", columns("score_time"))
        for name in dict.fromkeys(name for each in parameters for name in each):
            table[f"param_{name}"] = _masked_column(parameters, name)
        table["params"], scores = parameters, columns("score")
        table |= {f"split{fold}_test_score": each for fold, each in enumerate(scores.T)}
        table |= _summary("test_score", scores)
        means = table["mean_test_score"]
        ranks = rankdata(np.where(np.isnan(means), np.inf, -means), method="min")
        return table | {"rank_test_score": ranks.astype(np.int32)}

    def _column(self, candidate: Candidate, field: str) -> list[float]:
        return [getattr(self._outcomes[candidate][fold], field) for fold in range(self._n_folds)]


def _summary(name: str, values: Floats) -> dict[str, Any]:
    with np.errstate(invalid="ignore"):  # A scorer may return an infinity.
        return {f"mean_{name}": values.mean(axis=1), f"std_{name}": values.std(axis=1)}


def _masked_column(parameters: list[dict[str, Any]], name: str) -> Any:
    given = {row: each[name] for row, each in enumerate(parameters) if name in each}
    is_numeric = all(isinstance(value, Real) for value in given.values())
    column = np.ma.masked_all(
        len(parameters), np.array([*given.values()]).dtype if is_numeric else object
    )
    for row, value in given.items():
        column.data[row], column.mask[row] = value, False
    return column
