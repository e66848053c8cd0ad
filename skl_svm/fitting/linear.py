"""The fit of a linear model: machines on the same rows, of which only the weights are kept."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import EPSILON, Floats, Indices, dense
from skl_svm._runtime.memory import check_memory
from skl_svm._runtime.threads import parallel_map, team_size
from skl_svm.fitting.gathering import following, report_of
from skl_svm.fitting.task import LabelMatrix, Labels, Observer, Settings, Targets, check_limits
from skl_svm.gram import ComputedGram, Contrasts, Gram, shared
from skl_svm.model import Hyperplanes
from skl_svm.prepare import Prepared, Space
from skl_svm.problems import Problem, builders
from skl_svm.problems.certificate import proofs_of
from skl_svm.solvers import costs, policy
from skl_svm.solvers.budget import Budget, Watch
from skl_svm.solvers.machines import Machines, fit_machines, solved
from skl_svm.tiling import Features

# Where a pass over the rows costs less than so many rounds of Python, threads wait for the GIL.
_CALLS_OF_A_PASS = 4


def fit_linear(
    prepared: Prepared,
    targets: Targets,
    settings: Settings,
    budget: Budget,
    start: Hyperplanes | None,
    observer: Observer,
) -> Hyperplanes:
    """`start` is any earlier model. One of another shape is of no use."""
    gram, space, rows = prepared.gram, cast(Space, prepared.space), np.flatnonzero(targets.weights)
    if scaling := settings.intercept_scaling:
        constant = Features(np.full((len(rows), 1), scaling))
        gram = ComputedGram.on_features(Features.side_by_side([constant, gram.features]))
    check_limits(settings.C, targets.weights[rows])
    labels, builds = _classes(targets), list(_builds(targets, rows, settings))
    is_joint = settings.multiclass == "crammer_singer" and len(labels) > 2
    shape = len(labels) if is_joint else len(builds), prepared.X.shape[1]
    check_memory(8 * shape[0] * shape[1], f"coef_, of shape {shape},", "Use fewer columns.")
    layout, sizes = _Layout.of(space, gram.width, scaling), (shape[0], len(targets.weights))
    if start is not None and (start.weights.shape, start.coefficients.shape) != (shape, sizes):
        start = None

    solver = "cd"
    is_plain = not (is_joint or settings.is_l1 or scaling is not None)
    gram = shared(gram, 0, budget.cache_bytes)[0] if is_plain else gram
    if is_plain and (gram.is_stored or not settings.is_squared):
        each = np.full(len(builds), len(rows))
        solver = policy.chosen_solver(settings.solver, gram, True, budget, each, len(rows))
        gram = gram.stored() if solver == "smo" else gram
    share = replace(budget, cache_bytes=budget.cache_bytes / min(team_size(), len(builds)))
    fit = _Fit(gram, rows, settings, solver, share, layout, start, observer(len(builds)))
    is_brief = costs.sweep(len(rows), len(rows) * gram.row_entries) < _CALLS_OF_A_PASS * costs.CALL
    spread: Any = map if is_brief and not gram.is_stored else parallel_map
    parts = [*spread(lambda m: fit.machine(m, builds[m]()), range(len(builds)))]
    machines = Machines.joined(parts, np.arange(len(builds))[:, np.newaxis])  # type: ignore[arg-type]

    weights, intercepts = layout.plain(cast(Floats, machines.weights), machines.intercepts, shape)
    places = machines.machines, rows[machines.rows]
    return Hyperplanes(
        weights,
        intercepts - intercepts.mean() * (is_joint and scaling is None),
        sparse.csr_array((machines.beta, places), sizes),
        report_of(machines, solver, settings.C, budget.tol, is_definite=True),
        labels,
    )


def _classes(targets: Targets) -> Any:
    """A class without weight is left out, as its rows are."""
    if isinstance(targets, Labels):
        return targets.classes[np.flatnonzero(np.bincount(targets.codes, targets.weights))]
    return np.arange(targets.y.shape[1]) if isinstance(targets, LabelMatrix) else None


def _builds(targets: Targets, rows: Indices, settings: Settings) -> Iterator[Callable[[], Problem]]:
    """Yield what builds each problem, with a free intercept and the plain loss."""
    C, weights = settings.C, targets.weights[rows]
    if isinstance(targets, LabelMatrix):

        def of_label(m: int) -> Problem:
            codes = targets.y[:, [m]].toarray()[rows, 0].astype(np.intp)
            limits = weights * targets.class_weight[m, codes]
            check_limits(C, limits)
            return builders.margin(2.0 * codes - 1, C * limits)

        yield from (partial(of_label, m) for m in range(targets.y.shape[1]))
    elif isinstance(targets, Labels):
        codes, present = targets.codes[rows], np.flatnonzero(np.bincount(targets.codes[rows]))
        is_joint = settings.multiclass == "crammer_singer"
        if is_joint and len(present) > 2:
            codes = present.searchsorted(codes)
            yield partial(builders.crammer_singer, codes, C * weights, len(present))
            return
        limits = C * weights * settings.binary_factor
        for c in present[1:] if len(present) == 2 else present:
            yield partial(lambda c: builders.margin(np.where(codes == c, 1.0, -1.0), limits), c)
    else:
        for y in targets.columns:
            yield partial(builders.epsilon_regression, y, weights, C, settings.epsilon)


@dataclass(frozen=True)
class _Layout:
    """Where the columns of X are among a Gram's features, of which the first may be a constant."""

    columns: Indices | slice
    features: Indices
    origin: Floats
    """The features of the row that the others are measured from."""
    scaling: float

    @classmethod
    def of(cls, space: Space, width: int, scaling: float | None) -> "_Layout":
        first = int(bool(scaling))
        places, columns = space.on_coordinates(np.arange(first, width)[np.newaxis])
        origin = np.zeros(width) if first else space.at_origin
        return cls(slice(None) if columns is None else columns, places[0], origin, scaling or 0.0)

    def plain(self, w: Floats, b: Floats, shape: tuple[int, int]) -> tuple[Floats, Floats]:
        """Return W, in the order in which sparse rows read it, and the intercepts about 0."""
        weights = np.zeros(shape, order="F")
        weights[:, self.columns] = w[:, self.features]
        return weights, b + self.scaling * w[:, 0] - w @ self.origin

    def on_features(self, weights: Floats, b: float) -> Floats:
        w = np.zeros(len(self.origin))
        w[0] = self.scaling and b / self.scaling
        w[self.features] = weights[self.columns]
        return w


@dataclass(frozen=True)
class _Fit:
    """What the machines share."""

    gram: Gram
    rows: Indices
    settings: Settings
    solver: str
    budget: Budget
    layout: _Layout
    start: Hyperplanes | None
    watch: Watch

    def machine(self, m: int, problem: Problem) -> Machines:
        """Return a fit whose `weights` are a matrix."""
        if self.settings.intercept_scaling is not None:  # First, since the targets set the bounds.
            problem = builders.without_intercept(problem)
        problem = builders.squared(problem) if self.settings.is_squared else problem
        problem = replace(problem, is_l1=self.settings.is_l1)
        is_joint = isinstance(problem.variables, Contrasts)
        fit = self._joint(problem) if is_joint else self._single(m, problem)
        # Predictions take their rows from 0, and lose to rounding what the origin occupies.
        occupied = np.abs(cast(Floats, fit.weights)) @ np.abs(self.layout.origin)
        fit.proofs["kkt_violation"] += 2 * EPSILON * occupied.max() / problem.unit
        fit.proofs["converged"] &= fit.proofs["kkt_violation"] <= self.budget.tol
        return fit

    def _single(self, m: int, problem: Problem) -> Machines:
        guess = w = None
        if (start := self.start) is not None:
            guess = dense(start.coefficients[[m]])[0, self.rows[problem.rows]]
            guess = following(guess, problem, start.report.C / self.settings.C)
            if problem.is_l1:
                w = self.layout.on_features(start.weights[m], start.intercepts[m])
        fit = fit_machines(self.gram, problem, self.solver, self.budget, guess, self.watch, w)
        if (w := cast(Any, fit.weights)[0]) is None:
            w = self.gram.features.combination(np.bincount(fit.rows, fit.beta, len(self.gram)))
        return replace(fit, weights=w[np.newaxis])

    def _joint(self, problem: Problem) -> Machines:
        gram, contrasts, guess = self.gram, cast(Contrasts, problem.variables), None
        if (start := self.start) is not None:
            guess = -dense(start.coefficients)[contrasts.rival, self.rows[contrasts.rows]]
            guess *= self.settings.C / start.report.C
        with self.watch(self.budget) as watched:
            solution = solved(gram, problem, self.solver, watched, guess)[1]
        B, b = problem.by_row(solution.beta, len(gram)).T, solution.multipliers(problem)
        W = contrasts.features(gram.features).class_weights(cast(Any, solution.primal).w).T
        classes, rows = B.nonzero()
        return Machines(
            classes,
            rows,
            B[classes, rows],
            multipliers=b[:, np.newaxis],
            squared_norms=np.square(W).sum(axis=1),
            weights=W,
            n_iter=np.array([solution.n_iter]),
            statuses=np.array([solution.status]),
            proofs=proofs_of(problem, solution, b, self.budget.tol),
        )
