"""A scheme's machines of two sides each, as problems on one Gram."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.threads import parallel_map, team_size
from skl_svm.gram import Gram, Variables
from skl_svm.model.schemes import Sides
from skl_svm.problems import Problem
from skl_svm.problems.builders import margin, squared
from skl_svm.problems.overlap import ClassesOverlap
from skl_svm.solvers import policy
from skl_svm.solvers.budget import Budget, Watch
from skl_svm.solvers.machines import Machines, fit_machines

Starts: TypeAlias = Callable[[Indices, Indices], Floats]
"""Gives any guess at the coefficients of these machines on these rows, pair by pair."""


@dataclass(frozen=True)
class BinaryMachines:
    """A Gram, each row's class and its limit on α, which is above 0, and who meets whom."""

    gram: Gram
    codes: Indices
    limits: Floats
    sides: Sides
    build: Callable[..., Problem] = margin
    """Makes a problem from its variables' signs and limits, and where each machine's end."""
    is_squared: bool = False

    @cached_property
    def counts(self) -> Indices:
        """The number of rows in each class."""
        return np.bincount(self.codes)

    @cached_property
    def _by_class(self) -> Indices:
        return self.codes.argsort(kind="stable")

    def fit(self, solver: str, budget: Budget, starts: Starts | None, watch: Watch) -> Machines:
        """Fit the machines in parallel: small ones in batches, and the others one by one."""
        is_batched = policy.batched(self.gram, machine_sizes(self.sides, self.codes), solver)
        groups = self._batches(np.flatnonzero(is_batched))
        groups += list(np.flatnonzero(~is_batched)[:, np.newaxis])
        share = replace(budget, cache_bytes=budget.cache_bytes / min(team_size(), len(groups)))
        fit_group = partial(self._fit, solver, share, starts, watch)
        return Machines.joined(parallel_map(fit_group, groups, in_turns=True), groups)

    def _fit(
        self, solver: str, budget: Budget, starts: Starts | None, watch: Watch, machines: Indices
    ) -> Machines:
        """Fit one machine, or several as a batch."""
        rows, signs, ends = self._variables(machines)
        if len(machines) == 1:  # Its rows keep their order.
            order = rows.argsort(kind="stable")
            used = rows[order]
            problem = self.build(signs[order], self.limits[used], ends=ends)
        else:
            used, variables = Variables(rows).compacted(len(self.codes))
            problem = self.build(signs, self.limits[rows], ends=ends)
            problem = replace(problem, variables=variables[problem.rows])
        problem = squared(problem) if self.is_squared else problem
        guess = starts and starts(machines.repeat(problem.sizes), used[problem.rows])
        gram = self.gram if len(used) == len(self.codes) else self.gram.subset(used)
        try:
            fit = fit_machines(gram, problem, solver, budget, guess, watch)
        except ClassesOverlap as failure:
            raise failure.among(used) from None
        return replace(fit, rows=used[fit.rows])

    def _variables(self, machines: Indices) -> tuple[Indices, Floats, Indices]:
        """Return each variable's row and sign, and where each machine's end."""
        sides = self.sides
        n_entries = sides.starts[machines + 1] - sides.starts[machines]
        entries = _ranges(sides.starts[machines], n_entries)
        classes = sides.classes[entries]
        counts = self.counts[classes]
        rows = self._by_class[_ranges(self.counts.cumsum()[classes] - counts, counts)]
        return rows, sides.signs[entries].repeat(counts), counts.cumsum()[n_entries.cumsum() - 1]

    def _batches(self, machines: Indices) -> list[Indices]:
        """Group machines so that each group is on about as many rows as a batch stores."""
        sides, most_rows = self.sides, policy.BATCH_ROWS
        if len(self.codes) <= 2 * most_rows or len(machines) == 0:
            return [machines] if len(machines) else []
        block = self.counts.cumsum() // (most_rows // 2)
        first = block[sides.classes[sides.starts[machines]]]
        last = block[sides.classes[sides.starts[machines + 1] - 1]]
        keys = first * len(self.codes) + last
        order = keys.argsort(kind="stable")
        return np.split(machines[order], np.flatnonzero(np.diff(keys[order])) + 1)


def _ranges(starts: Indices, lengths: Indices) -> Indices:
    """Return range(start, start + length) for each, one after another."""
    ends = lengths.cumsum()
    return np.arange(ends[-1]) + (starts - ends + lengths).repeat(lengths)


def machine_sizes(sides: Sides, codes: Indices) -> Indices:
    """Return the number of rows in each machine."""
    return np.add.reduceat(np.bincount(codes)[sides.classes], sides.starts[:-1])
