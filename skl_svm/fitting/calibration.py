"""A classifier's fit, followed by the fits of its folds and a sigmoid for each machine."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows, spans
from skl_svm.fitting.bound import Bound
from skl_svm.fitting.classification import ClassPlan
from skl_svm.fitting.folds import N_FOLDS, NEVER, dealt
from skl_svm.fitting.model import ClassModel, Model
from skl_svm.fitting.nu import NuTooSmall
from skl_svm.fitting.objectives import Margin, NuMargin
from skl_svm.fitting.plan import Observer, Plan, Settings, unobserved
from skl_svm.fitting.platt import HeldOut, fit_sigmoids
from skl_svm.solvers.budget import Budget

# A fold's Gram is this share of the whole.
_FOLD_SHARE = (1 - 1 / N_FOLDS) ** 2
# A block of held-out rows and their scores hold this many values. Longer ones save Python calls.
_VALUES_AT_ONCE = 2**23
# The most that rounding may move a held-out score, in the worst case, where the margin is 1.
_SCORE_ERROR = 0.01
# A ν that suits all rows can be just too small for a fold. It then grows by this factor.
_NU_GROWTH = 1.1


@dataclass(frozen=True, eq=False)
class CalibratedPlan(Plan):
    """Its model is that of `whole`, with sigmoids."""

    whole: ClassPlan

    @classmethod
    def of(cls, whole: ClassPlan) -> Self:
        return cls(whole.bound, whole.rows, whole.solver, whole.is_definite, whole)

    def solve(
        self,
        objective: Margin | NuMargin,
        budget: Budget,
        start: Model | None = None,
        observer: Observer = unobserved,
    ) -> ClassModel:
        """Only the fit of all rows takes `start`, which has seen the rows that folds hold out."""
        whole, folds = self.whole, self._folds
        n_folds = max(folds.max(), 0) + 1
        watch = observer((1 + n_folds) * whole.scheme.n_problems)
        # The first fit gets the very Gram that it would store by itself, and so the same result.
        uses = whole.scheme.gram_uses(self.bound.gram, whole.codes, self.solver)
        bound, budget = _shared(self.bound, uses, budget, whole.codes)
        model = replace(whole, bound=bound).solve(objective, budget, start, lambda _: watch)

        bound, budget = _shared(bound, uses * n_folds * _FOLD_SHARE, budget, whole.codes)
        if bound.repays_positions(len(whole.present)):
            bound = bound.by_position()
        entries, shortfall = [], model.report.shortfall
        for fold in range(n_folds):
            plan = self._without(bound, np.flatnonzero(folds == fold), objective, budget)
            fitted = _solved(plan, objective, budget, lambda _: watch)
            scored = np.flatnonzero((folds == fold) | ((folds == NEVER) & (fold == 0)))
            entries += self._entries(fitted, bound, scored)
            if fitted is not None and fitted.report.shortfall and not shortfall:
                shortfall = f"A fold for the probabilities fell short. {fitted.report.shortfall}"
        held_out = HeldOut(*map(np.concatenate, zip(*entries, strict=True)))
        sigmoids = fit_sigmoids(held_out.clipped())
        return replace(model, sigmoids=sigmoids, report=replace(model.report, shortfall=shortfall))

    @cached_property
    def _folds(self) -> Indices:
        return dealt(self.bound.gram, self.whole.codes, self.whole.labels.sample_weight[self.rows])

    @cached_property
    def _counts(self) -> Floats:
        """The sample weights. Where they average under 1 they are shares, and count no rows."""
        weights = self.whole.labels.sample_weight[self.rows]
        return weights / min(weights.mean(), 1)

    def _without(
        self, bound: Bound, held_out: Indices, objective: Margin | NuMargin, budget: Budget
    ) -> ClassPlan:
        """Lay out the same machines on the other rows of the Gram."""
        whole, weights = self.whole, self.whole.labels.sample_weight.copy()
        weights[self.rows[held_out]] = 0
        settings = Settings(objective, self.solver, whole.multiclass, whole.hierarchy)
        bound = bound.subset(np.flatnonzero(weights[self.rows]))
        return ClassPlan.of(bound, replace(whole.labels, sample_weight=weights), settings, budget)

    def _entries(
        self, model: ClassModel | None, bound: Bound, rows: Indices
    ) -> list[tuple[Any, ...]]:
        """Score these rows of the Gram by their own machines, as the fields of `HeldOut`."""
        by_class = self.whole.scheme.by_class
        entries, width = [], 1 if sparse.issparse(bound.X) else math.prod(bound.X.shape[1:])
        for span in spans(len(rows), _VALUES_AT_ONCE // (width + by_class.shape[1])):
            block = rows[span]
            sides = by_class[self.whole.codes[block]].tocoo()
            X = bound.X[bound.rows[block]]
            scores = np.zeros(sides.nnz) if model is None else _scores(model, X)[sides.coords]
            entries.append((sides.col, scores, sides.data > 0, self._counts[block[sides.row]]))
        return entries


def _shared(bound: Bound, uses: float, budget: Budget, codes: Indices) -> tuple[Bound, Budget]:
    bound, cache_bytes = bound.shared(uses, budget.cache_bytes, codes)
    return bound, replace(budget, cache_bytes=cache_bytes)


def _solved(
    plan: ClassPlan, objective: Margin | NuMargin, budget: Budget, observer: Observer
) -> ClassModel | None:
    """Return a fold's model, or None if its optimum is w = 0 at every ν."""
    try:
        return plan.solve(objective, budget, None, observer)
    except NuTooSmall:
        assert isinstance(objective, NuMargin)
        if objective.nu >= 1:
            return None
        return _solved(plan, NuMargin(_NU_GROWTH * objective.nu), budget, unobserved)


def _scores(model: ClassModel, X: Rows) -> Floats:
    """Return a column per machine, in float32 for the rows where that is close enough."""

    def if_close(scores: Floats, error: Floats | float) -> Floats:
        return np.where(error <= _SCORE_ERROR, scores, np.nan).T

    scores = model.machines.expansion.decode(X, if_close, float32=True)
    if len(coarse := np.flatnonzero(np.isnan(scores).any(axis=1))):
        scores[coarse] = model.machines.decode(X[coarse], lambda exact, _: exact.T)
    return scores
