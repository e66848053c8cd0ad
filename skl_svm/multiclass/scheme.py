"""What a multiclass scheme provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skl_svm._runtime.arrays import Floats, Indices, Mask, Rows
from skl_svm._runtime.threads import parallel_map, team_size
from skl_svm.gram.expansion import Expansion
from skl_svm.multiclass.machine import Machine, Task, fit_machine
from skl_svm.solvers.solution import Budget, Solver

_UNSETTLED = -1


class Scheme(ABC):
    """Machines, given by a code matrix, and the rule that reads their scores.

    `coding[m, c]` is the label ±1 of class c in machine m, or 0 where it takes no part. Scores
    have a row per machine and a column per row of data.
    """

    def __init__(self, coding: NDArray[np.int8]) -> None:
        self.coding = coding

    @classmethod
    @abstractmethod
    def plan(cls, task: Task, n_classes: int) -> Self:
        """Lay out the machines for a task."""

    @abstractmethod
    def class_scores(self, scores: Floats) -> Floats:
        """Return a row of scores per class. The highest wins."""

    @abstractmethod
    def is_settled(self, scores: Floats, error: Floats, winners: Indices) -> Mask:
        """Tell where the winner stands however each score moves within its error."""

    def machine_sizes(self, codes: Indices) -> Indices:
        """Return the number of rows in each machine."""
        return np.abs(self.coding) @ np.bincount(codes, minlength=self.coding.shape[1])

    def fit(
        self, task: Task, solver: Solver, budget: Budget, starts: Any = None
    ) -> Sequence[Machine]:
        """Fit the machines in parallel. `starts` is a sparse guess at β, a row per machine."""
        share = replace(budget, cache_bytes=budget.cache_bytes / min(team_size(), len(self.coding)))

        def fit_one(m: int) -> Machine:
            start = None if starts is None else starts[[m]].toarray()[0]
            return fit_machine(task, self.coding[m], solver, share, start)

        return parallel_map(fit_one, range(len(self.coding)))

    def predict(self, expansion: Expansion, X: Rows) -> Indices:
        """Return each row's class. Rows that float32 cannot settle are scored again in float64."""

        def winners(scores: Floats, error: Floats | float) -> Indices:
            best = self.class_scores(scores).argmax(axis=0)
            if not isinstance(error, np.ndarray):
                return best
            return np.where(self.is_settled(scores, error, best), best, _UNSETTLED)

        classes = expansion.decode(X, winners, rough=True)
        doubtful = np.flatnonzero(classes == _UNSETTLED)
        if len(doubtful):
            classes[doubtful] = expansion.decode(X[doubtful], winners)
        return classes
