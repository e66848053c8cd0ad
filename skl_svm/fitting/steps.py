"""A fit from start to end."""

import numpy as np

from skl_svm._runtime.arrays import Rows
from skl_svm.fitting.bound import Bound
from skl_svm.fitting.calibration import CalibratedPlan
from skl_svm.fitting.classification import ClassPlan
from skl_svm.fitting.hard_margin import refuse_equal_rows
from skl_svm.fitting.model import Model
from skl_svm.fitting.nu import refuse_large_nu
from skl_svm.fitting.objectives import Margin, NuMargin
from skl_svm.fitting.plan import Observer, Plan, Settings, unobserved
from skl_svm.fitting.single import SinglePlan
from skl_svm.fitting.targets import Labels, Targets
from skl_svm.fitting.warm_start import still_applies
from skl_svm.gram import LinearGram
from skl_svm.kernels import Kernel
from skl_svm.solvers.budget import Budget


def fit(
    kernel: Kernel | str,
    X: Rows,
    targets: Targets,
    settings: Settings,
    budget: Budget,
    start: Model | None = None,
    observer: Observer = unobserved,
) -> Model:
    """Fit a model to checked input, on the threads of the current team.

    `start` is any earlier model. It is used if it suits this kernel and these rows.
    """
    if isinstance(targets, Labels):
        _refuse_the_unsolvable(kernel, X, targets, settings)
    if start is not None and not still_applies(start.machines, kernel, X):
        start = None
    bound = Bound.of(kernel, X, np.flatnonzero(targets.weights))
    if isinstance(bound.gram, LinearGram):  # The choice of a solver depends on what is stored.
        bound = bound.shared(0, budget.cache_bytes)[0]
    plan = planned(bound, targets, settings, budget)
    return plan.solve(settings.objective, budget, start, observer)


def planned(bound: Bound, targets: Targets, settings: Settings, budget: Budget) -> Plan:
    """Check a fit and lay it out. `bound` has the rows of `targets` that carry weight."""
    if not isinstance(targets, Labels):
        return SinglePlan.of(bound, targets, settings, budget)
    plan = ClassPlan.of(bound, targets, settings, budget)
    if isinstance(settings.objective, NuMargin):  # A tree that is learned is known only now.
        refuse_large_nu(settings.objective.nu, targets, plan.multiclass, plan.hierarchy)
    return CalibratedPlan.of(plan) if settings.probability else plan


def _refuse_the_unsolvable(
    kernel: Kernel | str, X: Rows, labels: Labels, settings: Settings
) -> None:
    """Some problems can be seen to have no solution before any kernel value is computed."""
    if isinstance(settings.objective, NuMargin):
        refuse_large_nu(settings.objective.nu, labels, settings.multiclass, settings.hierarchy)
    elif settings.objective == Margin() and isinstance(kernel, Kernel) and X.dtype != object:
        refuse_equal_rows(X, labels)
