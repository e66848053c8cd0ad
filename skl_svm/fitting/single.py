"""The fit of machines that each take all rows: regressors, or a novelty detector."""

import math
from dataclasses import replace
from typing import cast

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm._runtime.threads import parallel_map, team_size
from skl_svm.fitting.gathering import earlier_beta, following, gathered, report_of
from skl_svm.fitting.task import Observer, Responses, Settings, check_limits
from skl_svm.gram import Gram
from skl_svm.gram.cached import USES_OF_A_FIT
from skl_svm.model import Ball, Model
from skl_svm.prepare import Prepared
from skl_svm.problems import Problem
from skl_svm.problems.builders import (
    epsilon_regression,
    nu_regression,
    one_class,
    quantile_regression,
    smallest_ball,
    spread_of,
    squared,
    typical_squared_distance,
)
from skl_svm.solvers import policy
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.machines import Machines, fit_machines

# A diagonal that varies by less than this share is constant, but for rounding to float32.
_LEVEL = 1e-6
# Past this many times y's spread, the rounding of a score's terms nears the default tol.
_LARGEST_TERM = 1e10
# Where all coefficients together move a score by under this share of y's spread, R² stays near 0.
_LEAST_REACH = 0.25

_NO_PLANE = (
    "With this kernel and nu, the origin of the feature space lies among the rows. So the optimum "
    "is w = 0, which tells no rows apart. Use SVDD, or the Gaussian kernel."
)
_CONSTANT = (
    "The kernel is constant on these rows, to the precision of float64, so the fit cannot tell "
    "them apart. Scale the features, or give a smaller width."
)


def fit_regressor(
    prepared: Prepared,
    targets: Responses,
    settings: Settings,
    budget: Budget,
    start: Model | None,
    observer: Observer,
) -> Model:
    """Fit a machine for each column of y, or for each quantile."""
    weights, sizes = targets.weights[targets.weights > 0], prepared.gram.scales.sizes
    columns, C = targets.columns, settings.C
    if is_hard := math.isinf(C):  # It has the optimum of any finite C that no coefficient reaches.
        spread = max(spread_of(y, weights) for y in columns)
        C = float(_LARGEST_TERM * spread / sizes.min() ** 2 / weights.min())
    check_limits(C, weights)
    settings = replace(settings, C=C, is_squared=settings.is_squared and not is_hard)
    problems = [problem for y in columns for problem in _regressions(y, weights, settings)]
    machines, model = _solved(prepared, targets, settings, problems, budget, start, observer)
    if is_hard and np.abs(machines.beta).max(initial=0) > C * weights.min() / 2:
        raise ValueError(
            f"With C=inf every row must lie within epsilon={settings.epsilon:g} of the fit, and "
            "this kernel has no such function that float64 can resolve. Give a finite C."
        )
    unit = max(problem.unit for problem in problems)
    reach = C * (weights @ sizes) * sizes.max() / unit
    if reach < _LEAST_REACH and len(machines.beta) and not settings.is_squared:
        advice = (
            f"C={C:g} is too small for the units of y, whose spread is {unit:.3g}, to "
            "allow much but a constant. Raise C to about that spread, scale y, or use SVRCV."
        )
        model = replace(model, report=replace(model.report, advice=advice))
    if settings.nu is None:
        return replace(model, epsilon=settings.epsilon, quantiles=settings.quantiles)
    radii = (machines.multipliers @ [0.5, -0.5]).clip(min=0)
    return replace(model, epsilon=radii if len(radii) > 1 else float(radii[0]))


def _regressions(y: Floats, weights: Floats, settings: Settings) -> list[Problem]:
    """A tube has the radius ε, or whichever leaves a share ν of the weight outside."""
    if settings.quantiles is not None:
        return [
            quantile_regression(y, weights, settings.C, t) for t in np.ravel(settings.quantiles)
        ]
    if settings.nu is not None:
        return [nu_regression(y, weights, settings.C, settings.nu)]
    problem = epsilon_regression(y, weights, settings.C, settings.epsilon)
    return [squared(problem) if settings.is_squared else problem]


def fit_detector(
    prepared: Prepared,
    targets: Responses,
    settings: Settings,
    budget: Budget,
    start: Model | None,
    observer: Observer,
) -> Model:
    """Fit a plane or a ball that leaves at most a share ν of the weight outside."""
    gram, space, nu = prepared.gram, prepared.space, cast(float, settings.nu)
    weights, level = targets.weights[targets.weights > 0], 0.0 if space is None else space.level
    check_limits(1.0, weights)
    apart = typical_squared_distance(gram)
    if is_ball := settings.machine == "ball":
        problem = smallest_ball(gram, weights, nu, apart)
    else:
        problem = one_class(gram, weights, nu, apart, prepared.offsets(), level)
    machines, model = _solved(
        prepared, targets, replace(settings, C=1.0), [problem], budget, start, observer
    )
    report, proof = model.report, model.report.proofs[0]
    if apart == 0 and space and any(np.ptp(space.points.values[v]) for v in space.points.features):
        proof["converged"], report = False, replace(report, warning=_CONSTANT)
    if is_ball:
        return _with_ball(replace(model, report=report), machines, gram, level)
    # The objective is −½‖w‖². Only one that is surely not 0 shows a plane.
    if proof["converged"] and proof["dual"] <= 0 <= proof["primal"] and report.is_definite:
        report = replace(report, advice=_NO_PLANE)
    return replace(model, report=report)


def _solved(
    prepared: Prepared,
    targets: Responses,
    settings: Settings,
    problems: list[Problem],
    budget: Budget,
    start: Model | None,
    observer: Observer,
) -> tuple[Machines, Model]:
    rows, C, n_machines = np.flatnonzero(targets.weights), settings.C, len(problems)
    policy.check_size(settings.solver, prepared.gram, len(problems[0]), budget)
    is_definite = prepared.judged_on(len(rows) if settings.solver == "cvxopt" else 0).is_definite
    sizes, watch = np.full(n_machines, len(rows)), observer(n_machines)
    solver = policy.chosen_solver(
        settings.solver, prepared.gram, is_definite, budget, sizes, len(problems[0])
    )
    if n_machines > 1:
        prepared, cache_bytes = prepared.shared(USES_OF_A_FIT * n_machines, budget.cache_bytes)
        budget = replace(budget, cache_bytes=cache_bytes / min(team_size(), n_machines))

    def machine(m: int) -> Machines:
        problem, beta = problems[m], None
        if start is not None and len(start.expansion.intercepts) == n_machines:
            beta = earlier_beta(start, targets.weights, np.full(len(problem), m), problem.rows)
            beta = following(beta, problem, start.report.C / C)
        return fit_machines(prepared.gram, problem, solver, budget, beta, watch)

    parts = parallel_map(machine, range(n_machines), in_turns=True)
    machines = Machines.joined(parts, [np.array([m]) for m in range(n_machines)])
    report = report_of(machines, solver, C, budget.tol, is_definite)
    total = machines.beta.sum() if settings.machine == "one_class" else 0.0
    expansion = gathered(prepared, machines, rows, np.zeros_like(rows), total=total)
    return machines, Model(replace(expansion, unit=min(each.unit for each in problems)), report)


def _with_ball(model: Model, machines: Machines, gram: Gram, level: float) -> Model:
    """R² is the score at the centre, where ‖c‖ = ‖w‖/Σβ."""
    expansion, total, constant = model.expansion, machines.beta.sum(), None
    squared_radius = 2 * machines.intercepts[0] / total + machines.squared_norms[0] / total**2
    if isinstance(expansion.kernel, str):
        diagonal = gram.diagonal()
        constant = float(diagonal.min()) if np.allclose(diagonal, diagonal[0], _LEVEL, 0) else None
    expansion = replace(expansion, plain_intercepts=expansion.plain_intercepts - total * level / 2)
    return replace(
        model, expansion=expansion, ball=Ball(float(max(squared_radius, 0.0) ** 0.5), constant)
    )
