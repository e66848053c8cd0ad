"""A fit that is checked and laid out, and can be solved for one objective after another."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Indices
from skl_svm.fitting.bound import Bound
from skl_svm.fitting.machines import Machines
from skl_svm.fitting.model import Model
from skl_svm.fitting.objectives import Objective
from skl_svm.fitting.report import Report, shortfall
from skl_svm.fitting.weights import with_fitted_weights
from skl_svm.gram import LinearGram
from skl_svm.solvers.budget import Budget, Watch
from skl_svm.solvers.fit import Fit

Observer: TypeAlias = Callable[[int], Watch]
"""Hears how many optimisation problems are to come, and returns what is to watch each."""


def unobserved(n_problems: int) -> Watch:
    return nullcontext


@dataclass(frozen=True)
class Settings:
    """What to fit, and by which method. The last three apply to classes alone."""

    objective: Objective
    solver: str = "auto"
    multiclass: str = "ovo"
    hierarchy: Any = None
    probability: bool = False


@dataclass(frozen=True, eq=False)
class Plan(ABC):
    """All of a fit that does not depend on its objective's numbers."""

    bound: Bound
    rows: Indices
    """The training rows that carry weight, which are those of the Gram."""
    solver: str
    is_definite: bool

    @abstractmethod
    def solve(
        self,
        objective: Any,
        budget: Budget,
        start: Model | None = None,
        observer: Observer = unobserved,
    ) -> Model:
        """Fit the machines. `start` is a model of the same training rows, or of the first ones."""

    def _gathered(
        self, fit: Fit, runs: Indices, n_runs: int, C: float, tol: float, *, is_sparse: bool = False
    ) -> tuple[Machines, Report]:
        """Read a fit. `runs` numbers each row of the Gram, and orders the support vectors."""
        used, beta, intercepts = fit.rows, fit.beta, fit.intercepts
        support = np.flatnonzero(np.bincount(used))
        support = support[np.argsort(runs[support], kind="stable")]
        column_of = np.empty(len(runs), np.intp)
        column_of[support] = np.arange(len(support))
        places, shape = (fit.machines, column_of[used]), (len(intercepts), len(support))
        if is_sparse:
            coefficients = sparse.csr_array((beta, places), shape)
        else:
            coefficients = np.zeros(shape)
            coefficients[places] = beta
        machines = Machines(
            kernel=self.bound.kernel,
            support=self.rows[support].astype(np.int32),
            vectors=self.bound.vectors(support),
            counts=np.bincount(runs[support], minlength=n_runs).astype(np.int32),
            coefficients=coefficients,
            origin=self.bound.gram.row_origin(),
            intercepts=intercepts,
            weights=None,
            scoring_gram=self.bound.scoring_gram,
        )
        if isinstance(self.bound.gram, LinearGram):
            machines = with_fitted_weights(machines, self.bound.gram, fit)
        words = shortfall(fit.proofs, fit.statuses, tol, self.is_definite)
        return machines, Report(
            self.solver, C, fit.margins, fit.n_iter, fit.proofs, self.is_definite, words
        )
