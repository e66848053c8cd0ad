"""The fit of one machine on all rows: a regressor or a novelty detector."""

import math
from dataclasses import replace
from typing import cast

import numpy as np

from skl_svm.fitting.gathering import gathered, guess, report_of
from skl_svm.fitting.task import Responses, Settings, check_limits
from skl_svm.gram import Gram
from skl_svm.model import Ball, Model
from skl_svm.prepare import Prepared
from skl_svm.problems import Problem
from skl_svm.problems.builders import (
    epsilon_regression,
    nu_regression,
    one_class,
    smallest_ball,
    spread_of,
    squared,
    typical_squared_distance,
)
from skl_svm.solvers import policy
from skl_svm.solvers.budget import Budget, Watch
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
    watch: Watch,
) -> Model:
    """Fit a tube: of radius ε, or at whichever ε leaves a share ν of the weight outside."""
    is_used, sizes = targets.weights > 0, prepared.gram.scales.sizes
    y, weights, C = targets.y[is_used], targets.weights[is_used], settings.C
    if is_hard := math.isinf(C):  # It has the optimum of any finite C that no coefficient reaches.
        C = float(_LARGEST_TERM * spread_of(y, weights) / sizes.min() ** 2 / weights.min())
    check_limits(C, weights)
    if settings.nu is None:
        problem = epsilon_regression(y, weights, C, settings.epsilon)
    else:
        problem = nu_regression(y, weights, C, settings.nu)
    problem = squared(problem) if settings.is_squared and not is_hard else problem
    settings = replace(settings, C=C)
    machines, model = _solved(prepared, targets, settings, problem, budget, start, watch)
    if is_hard and np.abs(machines.beta).max(initial=0) > C * weights.min() / 2:
        raise ValueError(
            f"With C=inf every row must lie within epsilon={settings.epsilon:g} of the fit, and "
            "this kernel has no such function that float64 can resolve. Give a finite C."
        )
    reach = C * (weights @ sizes) * sizes.max() / problem.unit
    if reach < _LEAST_REACH and len(machines.beta) and not settings.is_squared:
        advice = (
            f"C={C:g} is too small for the units of y, whose spread is {problem.unit:.3g}, to "
            "allow much but a constant. Raise C to about that spread, scale y, or use SVRCV."
        )
        model = replace(model, report=replace(model.report, advice=advice))
    if settings.nu is None:
        return replace(model, epsilon=settings.epsilon)
    upper, lower = machines.multipliers[0]
    return replace(model, epsilon=max(float(upper - lower) / 2, 0.0))


def fit_detector(
    prepared: Prepared,
    targets: Responses,
    settings: Settings,
    budget: Budget,
    start: Model | None,
    watch: Watch,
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
        prepared, targets, replace(settings, C=1.0), problem, budget, start, watch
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
    problem: Problem,
    budget: Budget,
    start: Model | None,
    watch: Watch,
) -> tuple[Machines, Model]:
    gram, rows, C = prepared.gram, np.flatnonzero(targets.weights), settings.C
    policy.check_size(settings.solver, gram, len(problem), budget)
    is_definite = prepared.judged_on(len(rows) if settings.solver == "cvxopt" else 0).is_definite
    solver = policy.chosen_solver(
        settings.solver, gram, is_definite, budget, np.array([len(rows)]), len(problem)
    )
    beta = (
        None if start is None else guess(start, targets.weights, C, 0 * problem.rows, problem.rows)
    )
    machines = fit_machines(gram, problem, solver, budget, beta, watch)
    report = report_of(machines, solver, C, budget.tol, is_definite)
    total = machines.beta.sum() if settings.machine == "one_class" else 0.0
    expansion = gathered(prepared, machines, rows, np.zeros_like(rows), total=total)
    return machines, Model(replace(expansion, unit=problem.unit), report)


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
