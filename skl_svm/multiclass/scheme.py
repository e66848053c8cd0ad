"""What a multiclass scheme provides."""

from abc import ABC, abstractmethod
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Mask, Rows
from skl_svm._runtime.threads import parallel_map, team_size
from skl_svm.gram import Gram
from skl_svm.gram.expansion import Expansion
from skl_svm.multiclass.task import Sides, Starts, Task
from skl_svm.solvers import policy
from skl_svm.solvers.budget import Budget, Watch
from skl_svm.solvers.fit import Fit

UNSETTLED = -1
# A machine computes about this share of its own Gram: the rows that it ever moves.
_SHARE_COMPUTED = 0.5

Tree: TypeAlias = Any
"""A class, or a pair of trees."""


@dataclass(frozen=True)
class Classes:
    """What a scheme may lay out its machines by, beside the task."""

    count: int
    row_weights: Floats
    tree: Tree = None
    """The user's hierarchy, if there is one."""


class Scheme(ABC):
    """Machines, given by a code matrix, and the rule that reads their scores.

    `coding[m, c]` is the label ±1 of class c in machine m, or 0 where it takes no part. Scores
    have a row per machine and a column per row of data.
    """

    def __init__(self, coding: NDArray[np.int8]) -> None:
        self.coding = coding

    @classmethod
    def of_coding(cls, coding: NDArray[np.int8]) -> Self:
        return cls(coding)

    @property
    def layout(self) -> Any:
        """The constructor's argument."""
        return self.coding

    @cached_property
    def sides(self) -> Sides:
        machines, classes = self.coding.nonzero()
        starts = machines.searchsorted(np.arange(len(self.coding) + 1))
        return Sides(starts, classes, self.coding[machines, classes].astype(np.float64))

    @cached_property
    def by_class(self) -> Any:
        """The code matrix, transposed and in CSR form."""
        starts, classes, signs = self.sides
        return sparse.csc_array((signs, classes, starts)).tocsr()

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
        return len(self.sides.starts) - 1

    def machine_sizes(self, codes: Indices) -> Indices:
        """Return the number of rows in each machine."""
        return np.add.reduceat(np.bincount(codes)[self.sides.classes], self.sides.starts[:-1])

    def gram_uses(self, gram: Gram, codes: Indices, solver: str) -> float:
        """Estimate how often the machines would compute each entry of the Gram between them."""
        sizes = self.machine_sizes(codes)
        sizes = sizes[~policy.batched(gram, sizes, solver)]  # A batch stores its own.
        return _SHARE_COMPUTED * float(sizes @ sizes) / len(codes) ** 2

    def check_size(self, solver: str, task: Task, budget: Budget) -> None:
        """Refuse a task that is too large for the named solver."""
        if solver == "cvxopt":
            policy.check_size(solver, task.gram, self.machine_sizes(task.codes).max(), budget)

    def chosen_solver(self, solver: str, task: Task, is_definite: bool, budget: Budget) -> str:
        """Resolve "auto", and refuse a kernel that the named solver cannot take."""
        return policy.chosen_solver(
            solver, task.gram, is_definite, budget, self.machine_sizes(task.codes)
        )

    def fit(
        self,
        task: Task,
        solver: str,
        budget: Budget,
        starts: Starts | None = None,
        watch: Watch = nullcontext,
    ) -> Fit:
        """Fit the machines in parallel: small ones in batches, and the others one by one."""
        is_batched = policy.batched(task.gram, self.machine_sizes(task.codes), solver)
        groups = task.batches(self.sides, is_batched, policy.BATCH_ROWS)
        groups += list(np.flatnonzero(~is_batched)[:, np.newaxis])
        share = replace(budget, cache_bytes=budget.cache_bytes / min(team_size(), len(groups)))

        def fit_group(machines: Indices) -> Fit:
            return task.fit(self.sides, machines, solver, share, starts, watch)

        return Fit.joined(parallel_map(fit_group, groups, in_turns=True), groups)

    def predict(self, expansion: Expansion, X: Rows) -> Indices:
        """Return each row's class. Rows that a quick look cannot settle are scored in full."""
        classes = self._screen(expansion, X)
        doubtful = np.flatnonzero(classes == UNSETTLED)
        if len(doubtful):
            classes[doubtful] = expansion.decode(X[doubtful], self._winners)
        return classes

    def _screen(self, expansion: Expansion, X: Rows) -> Indices:
        """Return each row's class, or UNSETTLED, from scores that may be in float32."""
        return expansion.decode(X, self._winners, float32=True)

    def _winners(self, scores: Floats, error: Floats | float) -> Indices:
        best = self.class_scores(scores).argmax(axis=0)
        if not isinstance(error, np.ndarray):
            return best
        return np.where(self.is_settled(scores, error, best), best, UNSETTLED)
