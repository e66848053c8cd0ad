"""The fit of a classifier: a scheme's machines on the classes that carry weight."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from skl_svm._runtime.arrays import Indices
from skl_svm.fitting.bound import MOST_DENSE_CLASSES, Bound
from skl_svm.fitting.hard_margin import INDEFINITE_AND_HARD, not_separable
from skl_svm.fitting.model import ClassModel, Model
from skl_svm.fitting.nu import too_small
from skl_svm.fitting.objectives import Margin, NuMargin
from skl_svm.fitting.plan import Observer, Plan, Settings, unobserved
from skl_svm.fitting.sizes import refuse_too_many_classes
from skl_svm.fitting.targets import Labels
from skl_svm.fitting.warm_start import guess
from skl_svm.multiclass import SCHEMES
from skl_svm.multiclass.hierarchical import Hierarchical, coded_tree
from skl_svm.multiclass.scheme import Classes, Scheme, Tree
from skl_svm.problems.overlap import ClassesOverlap
from skl_svm.solvers.budget import Budget


@dataclass(frozen=True, eq=False)
class ClassPlan(Plan):
    labels: Labels
    present: Indices
    """The classes that carry weight."""
    codes: Indices
    """The class of each of the Gram's rows, as a position in `present`."""
    multiclass: str
    scheme: Scheme
    hierarchy: Tree

    @classmethod
    def of(cls, bound: Bound, labels: Labels, settings: Settings, budget: Budget) -> Self:
        """Lay out the machines, and choose their solver."""
        rows = np.flatnonzero(labels.weights)
        weights, present = labels.weights[rows], np.flatnonzero(np.bincount(labels.codes[rows]))
        codes, names = np.searchsorted(present, labels.codes[rows]), labels.classes[present]
        assert isinstance(settings.objective, Margin | NuMargin)
        task = settings.objective.task(bound.gram, codes, weights)

        is_tree = settings.multiclass == "hierarchical"
        is_given = is_tree and settings.hierarchy is not None
        tree = coded_tree(settings.hierarchy, names) if is_given else None
        multiclass = settings.multiclass if len(present) > 2 else "ovo"
        refuse_too_many_classes(multiclass, len(rows), len(present))
        scheme = SCHEMES[multiclass].plan(task, Classes(len(present), weights, tree))
        hierarchy = Hierarchical(scheme.coding).tree(names.tolist()) if is_tree else None

        scheme.check_size(settings.solver, task, budget)
        largest = scheme.machine_sizes(codes).max() if settings.solver == "cvxopt" else 0
        is_definite = bound.looks_definite(largest)
        solver = scheme.chosen_solver(settings.solver, task, is_definite, budget)
        layout = labels, present, codes, multiclass, scheme, hierarchy
        return cls(bound, rows, solver, is_definite, *layout)

    def solve(
        self,
        objective: Margin | NuMargin,
        budget: Budget,
        start: Model | None = None,
        observer: Observer = unobserved,
    ) -> ClassModel:
        labels, scheme, watch = self.labels, self.scheme, observer(self.scheme.n_problems)
        starts = None
        if isinstance(start, ClassModel) and self._has_the_machines_of(start):
            starts = partial(guess, start, labels.weights, objective.C)
        uses = scheme.gram_uses(self.bound.gram, self.codes, self.solver)
        bound, cache_bytes = self.bound.shared(uses, budget.cache_bytes, self.codes)
        task = objective.task(bound.gram, self.codes, labels.weights[self.rows])
        try:
            fit = scheme.fit(
                task, self.solver, replace(budget, cache_bytes=cache_bytes), starts, watch
            )
        except ClassesOverlap as failure:
            rows = self.rows[failure.overlap.rows]
            if isinstance(objective, NuMargin):
                raise too_small(objective.nu, rows, labels) from None
            if not self.is_definite:
                raise ValueError(INDEFINITE_AND_HARD) from None
            raise not_separable(failure.overlap, rows, labels) from None

        n_classes = len(labels.classes)
        is_sparse = self.multiclass == "ovo" and n_classes > MOST_DENSE_CLASSES
        machines, report = self._gathered(
            fit, labels.codes[self.rows], n_classes, objective.C, budget.tol, is_sparse=is_sparse
        )
        layout = self.present, self.multiclass, scheme, self.hierarchy
        return ClassModel(machines, report, labels.classes, labels.class_weight, *layout)

    def _has_the_machines_of(self, model: ClassModel) -> bool:
        ours, theirs = (self.multiclass, self.hierarchy), (model.multiclass, model.hierarchy)
        return ours == theirs and np.array_equal(self.present, model.present)
