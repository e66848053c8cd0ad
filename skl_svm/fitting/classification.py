"""The fit of a classifier: a scheme's machines on the classes that carry weight."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.exceptions import NotSeparableError
from skl_svm.fitting.binary import BinaryMachines, Starts, machine_sizes
from skl_svm.fitting.gathering import MOST_DENSE_CLASSES, gathered, guess, report_of
from skl_svm.fitting.hierarchy import coded_tree, hierarchical, learned_tree
from skl_svm.fitting.joint import fit_joint
from skl_svm.fitting.refusals import (
    INDEFINITE_AND_HARD,
    not_separable,
    refuse_large_nu,
    refuse_too_many_classes,
    too_small,
)
from skl_svm.fitting.task import Labels, Settings, check_limits
from skl_svm.gram.cached import USES_OF_A_FIT
from skl_svm.kernels import Gaussian
from skl_svm.model import Classes, Model
from skl_svm.model.schemes import Hierarchical, Scheme, one_vs_one
from skl_svm.prepare import Prepared
from skl_svm.problems.builders import margin, nu_margin
from skl_svm.problems.overlap import ClassesOverlap
from skl_svm.solvers import policy
from skl_svm.solvers.budget import Budget, TooMuchWork, Watch
from skl_svm.solvers.machines import Machines

# Each try halves σ. After this many, distinct rows differ only in their last bits.
_MOST_NARROWINGS = 50
# The work that each method may spend on one machine of a try: about a second, and so much for each
# entry of the Gram. More keeps a wider σ on some noisy data, after a longer wait.
_LEAST_PATIENCE, _PATIENCE_PER_ENTRY = 3e10, 20
# Until one is given up, tries get this many times as much, so that quick fits keep the widest σ.
_FIRST_PATIENCE = 3
# After so many tries have run out of work, even the width that succeeds would take long.
_MOST_GIVEN_UP = 6


@dataclass(frozen=True, eq=False)
class Classification:
    """A classifier's fit, checked and laid out."""

    prepared: Prepared
    labels: Labels
    settings: Settings
    """With the solver that was chosen."""
    classes: Classes
    codes: Indices
    """The class of each of the Gram's rows, as a position among those that are present."""

    @classmethod
    def of(cls, prepared: Prepared, labels: Labels, settings: Settings, budget: Budget) -> Self:
        """Lay out the machines, and choose their solver."""
        gram, rows = prepared.gram, np.flatnonzero(labels.weights)
        weights, present = labels.weights[rows], np.flatnonzero(np.bincount(labels.codes[rows]))
        codes, names = np.searchsorted(present, labels.codes[rows]), labels.classes[present]
        check_limits(settings.C, weights)
        k, is_tree = len(present), settings.multiclass == "hierarchical"
        is_given = is_tree and settings.hierarchy is not None
        tree = coded_tree(settings.hierarchy, names) if is_given else None
        multiclass = settings.multiclass if k > 2 else "ovo"
        refuse_too_many_classes(multiclass, len(rows), k)
        if multiclass == "hierarchical":
            scheme: Scheme = hierarchical(tree or learned_tree(gram, codes, weights), k)
        else:
            scheme = (
                one_vs_one(k) if multiclass == "ovo" else Scheme(2 * np.eye(k, dtype=np.int8) - 1)
            )
        hierarchy = Hierarchical(scheme.coding).tree(names.tolist()) if is_tree else None
        if settings.nu is not None and is_tree:  # A tree that is learned is known only now.
            refuse_large_nu(settings.nu, labels, multiclass, hierarchy)
        sizes, n_scores = machine_sizes(scheme.sides, codes), k - 1 if multiclass == "joint" else 1
        n_variables = n_scores * int(sizes.max())
        policy.check_size(settings.solver, gram, n_variables, budget, n_scores)
        if settings.solver == "cvxopt":
            prepared = prepared.judged_on(sizes.max())
        each = None if multiclass == "joint" else sizes
        solver = policy.chosen_solver(
            settings.solver, gram, prepared.is_definite, budget, each, n_variables
        )
        classes = Classes(
            labels.classes, labels.class_weight, present, multiclass, scheme, hierarchy
        )
        return cls(
            prepared, labels, replace(settings, solver=solver, hierarchy=hierarchy), classes, codes
        )

    @property
    def n_problems(self) -> int:
        """The number of optimisation problems."""
        return (
            1 if self.classes.multiclass == "joint" else len(self.classes.scheme.sides.starts) - 1
        )

    @property
    def uses(self) -> float:
        """About how often the machines would compute each entry of the Gram between them."""
        if self.classes.multiclass == "joint":  # Its solver keeps entries, stage by stage.
            return 0.0
        sizes = machine_sizes(self.classes.scheme.sides, self.codes)
        sizes = sizes[~policy.batched(self.prepared.gram, sizes, self.settings.solver)]
        return USES_OF_A_FIT * float(sizes @ sizes) / len(self.codes) ** 2

    def shared(self, uses: float, budget: Budget) -> tuple[Self, Budget]:
        """Store the Gram's entries if so many uses repay it."""
        prepared, cache_bytes = self.prepared.shared(uses, budget.cache_bytes, self.codes)
        if prepared is self.prepared:
            return self, budget
        return replace(self, prepared=prepared), replace(budget, cache_bytes=cache_bytes)

    def solve(self, budget: Budget, start: Model | None, watch: Watch) -> Model:
        """`start` is a model of the same training rows, or of the first ones."""
        labels, classes, settings = self.labels, self.classes, self.settings
        rows, starts = np.flatnonzero(labels.weights), None
        if start is not None and _has_the_machines_of(classes, start.classes):
            starts = partial(guess, start, labels.weights, settings.C)
        fit, budget = self.shared(self.uses, budget)
        try:
            machines = fit._machines(labels.weights[rows], budget, starts, watch)
        except ClassesOverlap as failure:
            if settings.nu is not None:
                raise too_small(settings.nu, rows[failure.overlap.rows], labels) from None
            if not self.prepared.is_definite:
                raise ValueError(INDEFINITE_AND_HARD) from None
            raise not_separable(failure.overlap, rows[failure.overlap.rows], labels) from None
        report = report_of(
            machines, settings.solver, settings.C, budget.tol, self.prepared.is_definite
        )
        k = len(labels.classes)
        is_sparse = classes.multiclass == "ovo" and k > MOST_DENSE_CLASSES
        expansion = gathered(
            self.prepared, machines, rows, labels.codes[rows], k, is_sparse=is_sparse
        )
        return Model(expansion, report, classes)

    def _machines(
        self, weights: Floats, budget: Budget, starts: Starts | None, watch: Watch
    ) -> Machines:
        gram, settings, scheme = self.prepared.gram, self.settings, self.classes.scheme
        if self.classes.multiclass == "joint":
            pairs = BinaryMachines(
                gram, self.codes, settings.C * weights, one_vs_one(scheme.n_classes).sides
            )
            return fit_joint(self.prepared, pairs, settings.solver, budget, starts, watch)
        limits = settings.C * weights if settings.nu is None else weights
        build = margin if settings.nu is None else partial(nu_margin, nu=settings.nu)
        is_squared = settings.is_squared and not settings.is_hard_margin
        binary = BinaryMachines(gram, self.codes, limits, scheme.sides, build, is_squared)
        return binary.fit(settings.solver, budget, starts, watch)


def _has_the_machines_of(ours: Classes, theirs: Classes) -> bool:
    is_alike = (ours.multiclass, ours.hierarchy) == (theirs.multiclass, theirs.hierarchy)
    return is_alike and np.array_equal(ours.present, theirs.present)


def narrowed_until_separable(
    fit: Callable[..., Model], kernel: Gaussian, budget: Budget, n_rows: int
) -> Model:
    """Fit with this Gaussian, or with the first of half its width, a quarter, … that succeeds.

    The widths that barely separate have a thin margin and thousands of support vectors, and take
    minutes where the next takes a second. So a try also fails by taking too much work.
    """
    patience = _LEAST_PATIENCE + _PATIENCE_PER_ENTRY * n_rows**2
    first, n_given_up = kernel, 0
    for _ in range(_MOST_NARROWINGS):
        most_work = patience * (1 if n_given_up else _FIRST_PATIENCE)
        try:
            return fit(kernel, budget=replace(budget, most_work=most_work))
        except NotSeparableError as error:
            if error.margin_bound == 0:  # No width parts equal rows.
                raise
        except TooMuchWork:
            n_given_up += 1
        if n_given_up == _MOST_GIVEN_UP:
            raise ValueError(
                f"No width from sigma={first._sigma:.3g} down to {kernel._sigma:.3g} separates the "
                "classes by a margin that can be found in reasonable time. They overlap as noisy "
                "labels do, and a hard margin could only memorise the rows. Use SoftMarginSVC, "
                "which allows overlap, or give sigma to fit one width however long it takes."
            )
        kernel = Gaussian(kernel._sigma / 2)
    return fit(kernel, budget=budget)
