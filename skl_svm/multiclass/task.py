"""What a scheme is given to fit, and the problems of its binary machines."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Mask
from skl_svm.gram import Gram
from skl_svm.gram.repeated import compacted
from skl_svm.problems import Problem, Variables, margin
from skl_svm.problems.overlap import ClassesOverlap
from skl_svm.solvers.budget import Budget, Watch
from skl_svm.solvers.fit import Fit
from skl_svm.solvers.machine import fit_machines

Starts: TypeAlias = Callable[[Indices, Indices], Floats]
"""Gives any guess at the coefficients of these machines on these rows, pair by pair."""


class Sides(NamedTuple):
    """The entries of a code matrix that are not 0, machine by machine."""

    starts: Indices
    """Where each machine's entries start, and where the last one's end."""
    classes: Indices
    signs: Floats


@dataclass(frozen=True)
class Task:
    """A Gram, each row's class, and each row's limit on α, which is above 0."""

    gram: Gram
    codes: Indices
    limits: Floats
    build: Callable[[Floats, Floats, Indices], Problem] = margin
    """Makes a problem from its variables' signs and limits, and where each machine's end."""

    @cached_property
    def counts(self) -> Indices:
        """The number of rows in each class."""
        return np.bincount(self.codes)

    @cached_property
    def _by_class(self) -> Indices:
        return self.codes.argsort(kind="stable")

    def fit(
        self,
        sides: Sides,
        machines: Indices,
        solver: str,
        budget: Budget,
        starts: Starts | None,
        watch: Watch,
    ) -> Fit:
        """Fit one machine, or several as a batch."""
        rows, signs, ends = self._variables(sides, machines)
        if len(machines) == 1:  # Its rows keep their order.
            order = rows.argsort(kind="stable")
            used = rows[order]
            problem = self.build(signs[order], self.limits[used], ends)
        else:
            used, places = compacted(rows, len(self.codes))
            problem = self.build(signs, self.limits[rows], ends)
            problem = replace(problem, variables=Variables(problem.variables.of_rows(places)))
        guess = None
        if starts is not None:
            owners = machines.repeat(problem.sizes)
            guess = starts(owners, problem.variables.of_rows(used))
        gram = self.gram if len(used) == len(self.codes) else self.gram.subset(used)
        try:
            fit = fit_machines(gram, problem, solver, budget, guess, watch)
        except ClassesOverlap as failure:
            raise failure.among(used) from None
        return replace(fit, rows=used[fit.rows])

    def _variables(self, sides: Sides, machines: Indices) -> tuple[Indices, Floats, Indices]:
        """Return each variable's row and sign, and where each machine's end."""
        n_entries = sides.starts[machines + 1] - sides.starts[machines]
        entries = _ranges(sides.starts[machines], n_entries)
        classes = sides.classes[entries]
        counts = self.counts[classes]
        rows = self._by_class[_ranges(self.counts.cumsum()[classes] - counts, counts)]
        return rows, sides.signs[entries].repeat(counts), counts.cumsum()[n_entries.cumsum() - 1]

    def batches(self, sides: Sides, is_batched: Mask, most_rows: int) -> list[Indices]:
        """Group the marked machines so that each group is on about `most_rows` rows at most."""
        machines = np.flatnonzero(is_batched)
        if len(self.codes) <= 2 * most_rows or len(machines) == 0:
            return [machines] if len(machines) else []
        block = self.counts.cumsum() // (most_rows // 2)
        first, last = (
            block[sides.classes[at]]
            for at in (sides.starts[machines], sides.starts[machines + 1] - 1)
        )
        keys = first * len(self.codes) + last
        order = keys.argsort(kind="stable")
        return np.split(machines[order], np.flatnonzero(np.diff(keys[order])) + 1)


def _ranges(starts: Indices, lengths: Indices) -> Indices:
    """Return range(start, start + length) for each, one after another."""
    ends = lengths.cumsum()
    return np.arange(ends[-1]) + (starts - ends + lengths).repeat(lengths)
