"""What a multiclass scheme provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from skl_svm._runtime.arrays import Floats, Indices, Mask, Rows
from skl_svm._runtime.threads import parallel_map, team_size
from skl_svm.gram import Gram
from skl_svm.gram.expansion import Expansion
from skl_svm.problems import Problem, margin
from skl_svm.problems.overlap import ClassesOverlap
from skl_svm.solvers import policy
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.machine import Machine, fit_machine

UNSETTLED = -1
# A machine computes about this share of its own Gram: the rows that it ever moves.
_SHARE_COMPUTED = 0.4

Tree: TypeAlias = Any
"""A class, or a pair of trees."""

Starts: TypeAlias = Callable[[int], Floats]
"""Gives any guess at a machine's β, with an entry for each of the task's rows."""

Watch: TypeAlias = Callable[[Budget], AbstractContextManager[Budget]]
"""Surrounds the solving of one problem, and gives the budget to solve it with."""


@dataclass(frozen=True)
class Task:
    """What to fit: a Gram, each row's class, and each row's limit on α, which is above 0."""

    gram: Gram
    codes: Indices
    limits: Floats
    build: Callable[[Floats, Floats], Problem] = margin
    """Makes a binary machine's problem from its rows' signs and limits."""


@dataclass(frozen=True)
class Classes:
    """What a scheme may lay out its machines by, beside the task."""

    count: int
    row_weights: Floats
    tree: Tree = None
    """The user's hierarchy, if there is one."""


@dataclass(frozen=True)
class Fit:
    """A scheme's machines, once they are fitted."""

    machines: Sequence[Machine]
    problems: Sequence[Machine]
    """One machine of each optimisation problem, to give its certificate and iterations."""
    margins: Floats


class Scheme(ABC):
    """Machines, given by a code matrix, and the rule that reads their scores.

    `coding[m, c]` is the label ±1 of class c in machine m, or 0 where it takes no part. Scores
    have a row per machine and a column per row of data.
    """

    def __init__(self, coding: NDArray[np.int8]) -> None:
        self.coding = coding

    @classmethod
    @abstractmethod
    def plan(cls, task: Task, classes: Classes) -> Self:
        """Lay out the machines for a task."""

    @abstractmethod
    def class_scores(self, scores: Floats) -> Floats:
        """Return a row of scores per class. The highest wins."""

    @abstractmethod
    def is_settled(self, scores: Floats, error: Floats, winners: Indices) -> Mask:
        """Tell where the winner stands however each score moves within its error."""

    @property
    def n_problems(self) -> int:
        """The number of optimisation problems."""
        return len(self.coding)

    def machine_sizes(self, codes: Indices) -> Indices:
        """Return the number of rows in each machine."""
        return np.abs(self.coding) @ np.bincount(codes, minlength=self.coding.shape[1])

    def gram_uses(self, codes: Indices) -> float:
        """Estimate how often the machines would compute each entry of the Gram between them."""
        sizes = self.machine_sizes(codes)
        return _SHARE_COMPUTED * float(sizes @ sizes) / len(codes) ** 2

    def check_size(self, solver: str, task: Task, budget: Budget) -> None:
        """Refuse a task that is too large for the named solver."""
        policy.check_size(solver, task.gram, self.machine_sizes(task.codes).max(), budget)

    def chosen_solver(self, solver: str, task: Task, is_definite: bool) -> str:
        """Resolve "auto", and refuse a kernel that the named solver cannot take."""
        return policy.chosen_solver(solver, task.gram, is_definite)

    def fit(
        self,
        task: Task,
        solver: str,
        budget: Budget,
        starts: Starts | None = None,
        watch: Watch = nullcontext,
    ) -> Fit:
        """Fit the machines in parallel."""
        share = replace(budget, cache_bytes=budget.cache_bytes / min(team_size(), len(self.coding)))

        def fit_one(m: int) -> Machine:
            start = None if starts is None else starts(m)
            with watch(share) as watched:
                return _fit_binary(task, self.coding[m], solver, watched, start)

        machines = parallel_map(fit_one, range(len(self.coding)))
        return Fit(machines, machines, np.array([machine.margin for machine in machines]))

    def predict(self, expansion: Expansion, X: Rows) -> Indices:
        """Return each row's class. Rows that a quick look cannot settle are scored in full."""
        classes = self._screen(expansion, X)
        doubtful = np.flatnonzero(classes == UNSETTLED)
        if len(doubtful):
            classes[doubtful] = expansion.decode(X[doubtful], self._winners)
        return classes

    def _screen(self, expansion: Expansion, X: Rows) -> Indices:
        """Return each row's class, or UNSETTLED, from scores that may be in float32."""
        return expansion.decode(X, self._winners, rough=True)

    def _winners(self, scores: Floats, error: Floats | float) -> Indices:
        best = self.class_scores(scores).argmax(axis=0)
        if not isinstance(error, np.ndarray):
            return best
        return np.where(self.is_settled(scores, error, best), best, UNSETTLED)


def _fit_binary(
    task: Task, sides: Floats, solver: str, budget: Budget, start: Floats | None
) -> Machine:
    """Fit the machine that gives each class the label in `sides`."""
    signs = sides[task.codes]
    rows = np.flatnonzero(signs)
    problem = task.build(signs[rows].astype(np.float64), task.limits[rows])
    gram = task.gram if len(rows) == len(task.gram) else task.gram.subset(rows)
    try:
        machine = fit_machine(gram, problem, solver, budget, None if start is None else start[rows])
    except ClassesOverlap as failure:
        raise ClassesOverlap(replace(failure.overlap, rows=rows[failure.overlap.rows])) from None
    return replace(machine, support=rows[machine.support])
