"""Each machine as a `Problem`. Every weight sᵢ is above 0, and S is their sum."""

from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Contrasts, Gram, Variables
from skl_svm.problems.equalities import GroupSums, NoSums
from skl_svm.problems.flows import ClassFlows
from skl_svm.problems.problem import Problem
from skl_svm.problems.shared_slack import SharedSlack

# A detector's tol is relative to at least this share of a typical score.
_FINEST_UNIT = 1e-8
# A normal variable's standard deviation is this many times its median distance from its median.
_SPREAD_PER_DEVIATION = 1.4826


def margin(signs: Floats, limits: Floats, ends: Indices | None = None) -> Problem:
    """Two classes y = ±1, with β = αy and 0 ≤ α ≤ Csᵢ. Infinite limits make the hard margin.

    For a batch of machines, `ends` tells where the rows of each end.
    """
    ends = np.array([len(signs)]) if ends is None else ends
    equalities, is_hard = GroupSums(ends, np.zeros(len(ends))), bool(np.isinf(limits[0]))
    return Problem(
        signs, *_bounds(signs, limits), equalities, n_machines=len(ends), is_hard=is_hard
    )


def joint_margin(codes: Indices, limits: Floats, n_classes: int) -> Problem:
    """All classes at once, with 0 ≤ α ≤ Csᵢ for each row and each of its rival classes."""
    variables = Contrasts.of(codes, n_classes)
    ones, flows = np.ones(len(variables.rows)), ClassFlows(variables, np.zeros(n_classes))
    bounds = _bounds(ones, limits[variables.rows])
    return Problem(ones, *bounds, flows, variables, is_hard=bool(np.isinf(limits[0])))


def crammer_singer(codes: Indices, limits: Floats, n_classes: int) -> Problem:
    """All classes at once, with α ≥ 0 and Σα ≤ Csᵢ over each row's rival classes."""
    return SharedSlack(**vars(joint_margin(codes, limits, n_classes)))


def squared(problem: Problem) -> Problem:
    """The same margin or tube with its slacks squared: the ridge 1/(2Csᵢ) stands for the bounds.

    At the optimum |β| = 2Csᵢξᵢ, and Csᵢξᵢ² is at most the objective at w = 0. So these new bounds
    are never reached. They spare the methods infinities.
    """
    prices = problem.unit * (problem.upper - problem.lower)
    prices /= 1 + ((problem.lower < 0) & (problem.upper > 0))
    far = 4 * np.sqrt(prices) * np.sqrt(prices @ (1 + problem.targets**2))
    lower, upper = np.where(problem.lower < 0, -far, 0.0), np.where(problem.upper > 0, far, 0.0)
    return replace(problem, lower=lower, upper=upper, ridge=1 / (2 * prices))


def without_intercept(problem: Problem) -> Problem:
    """The same machine with b = 0, so that β has no sum to keep."""
    targets = problem.targets + problem.level / problem.unit
    return replace(problem, targets=targets, level=0.0, equalities=NoSums.like(problem.equalities))


def nu_margin(signs: Floats, weights: Floats, nu: float, ends: Indices | None = None) -> Problem:
    """Two classes with 0 ≤ α ≤ sᵢ, and Σα = νS/2 in each. The multipliers are b − ρ and b + ρ."""
    ends = np.array([len(signs)]) if ends is None else ends
    groups = 2 * ends.searchsorted(np.arange(len(signs)), side="right") + (signs < 0)
    rows, weights = groups.argsort(kind="stable"), weights / weights.mean()
    by_class = np.bincount(groups, weights).reshape(-1, 2)
    # At the largest ν, rounding must not ask a class for more than it has.
    halves = np.minimum(nu * by_class.sum(axis=1) / 2, by_class.min(axis=1))
    return Problem(
        np.zeros(len(rows)),
        *_bounds(signs[rows], weights[rows]),
        GroupSums(np.bincount(groups).cumsum(), np.outer(halves, [1, -1]).ravel()),
        Variables(rows),
        n_machines=len(ends),
        has_free_scale=True,
    )


def epsilon_regression(y: Floats, weights: Floats, C: float, epsilon: float) -> Problem:
    """A tube of radius ε: a variable for each row's upper side, then one for its lower side."""
    if epsilon > 0:
        return _regression(y, weights, C, epsilon, [(2 * len(y), 0.0)])
    return quantile_regression(y, weights, 2 * C, 0.5)  # The two sides are one.


def quantile_regression(y: Floats, weights: Floats, C: float, tau: float) -> Problem:
    """The pinball loss, with Csᵢ(τ − 1) ≤ β ≤ Csᵢτ."""
    level, unit = _median(y, weights), spread_of(y, weights)
    bounds, equalities = np.outer([tau - 1, tau], C / unit * weights), GroupSums.of((len(y), 0.0))
    return Problem((y - level) / unit, bounds[0], bounds[1], equalities, unit=unit, level=level)


def nu_regression(y: Floats, weights: Floats, C: float, nu: float) -> Problem:
    """A tube with Σα = CνS/2 on each side. The multipliers are b + ε and b − ε."""
    # A constant needs no support vector. Any Σα would be spent on pairs of variables that cancel.
    half = C * nu * weights.sum() / 2 if np.ptp(y) else 0.0
    return _regression(y, weights, C, 0.0, [(len(y), half), (len(y), -half)])


def one_class(
    gram: Gram, weights: Floats, nu: float, apart: float, offsets: Floats, level: float
) -> Problem:
    """The plane that leaves at most a share ν of the weight on the side of the zero vector.

    The kernel is the Gram's plus u(x) + u(z) + level, for the `offsets` u. Since Σβ is fixed, those
    terms are linear in β, and go into t.
    """
    total = nu * len(weights)
    return _novelty(gram, -total * offsets, weights, total, apart, constant=-level * total**2 / 2)


def smallest_ball(gram: Gram, weights: Floats, nu: float, apart: float) -> Problem:
    """The smallest ball that leaves out at most a share ν of the weight (Tax and Duin, 2004)."""
    total = nu * len(weights)
    return _novelty(gram, total * gram.diagonal() / 2, weights, total, apart)


def _bounds(signs: Floats, limits: Floats) -> tuple[Floats, Floats]:
    return np.where(signs > 0, 0.0, -limits), np.where(signs > 0, limits, 0.0)


def _regression(
    y: Floats, weights: Floats, C: float, epsilon: float, groups: list[tuple[int, float]]
) -> Problem:
    level, unit = _median(y, weights), spread_of(y, weights)
    signs, rows = np.repeat([1.0, -1.0], len(y)), np.tile(np.arange(len(y)), 2)
    return Problem(
        (y[rows] - level - signs * epsilon) / unit,
        *_bounds(signs, C / unit * weights[rows]),
        GroupSums.of(*((size, total / unit) for size, total in groups)),
        Variables(rows),
        unit=unit,
        level=level,
    )


def _novelty(
    gram: Gram, targets: Floats, weights: Floats, total: float, apart: float, constant: float = 0.0
) -> Problem:
    """All but the weights are given in units of the mean weight.

    That is the unit of tol too, where the rows' `typical_squared_distance`, `apart`, is about 1.
    Where that is less it shrinks with it. Where scores are huge it grows, so that float64 can
    still reach tol, but never past what tells one row's score from another's.
    """
    mean, size = float(weights.mean()), np.median(gram.scales.sizes) ** 2
    along = np.median(np.abs(targets - np.median(targets))) / total
    apart = (apart + along) or size
    scale = float(min(max(min(apart, 1.0), _FINEST_UNIT * total * (size + along)), total * apart))
    return Problem(
        targets / scale,
        np.zeros(len(weights)),
        weights / (mean * scale),
        GroupSums.of((len(weights), total / scale)),
        boundary_is_inside=True,
        unit=mean * scale,
        constant=constant * mean**2,
    )


def typical_squared_distance(gram: Gram) -> float:
    """Return the median ‖φ(x) − φ(z)‖² from one z to the rows that rounding can tell from it."""
    scales, diagonal = gram.scales, gram.diagonal()
    z = scales.sizes.argmin()
    squares = np.abs(diagonal + diagonal[z] - 2 * gram.product(np.array([z]), np.ones(1)))
    squares = squares[squares > 4 * scales.noise * scales.sizes]
    return (
        float(np.partition(squares, len(squares) // 2)[len(squares) // 2]) if len(squares) else 0.0
    )


def spread_of(y: Floats, weights: Floats) -> float:
    """Return a standard deviation that neither a few outliers nor one common value can set."""
    deviations = np.abs(y - _median(y, weights))
    is_other = deviations > 0
    if not is_other.any():
        return 1.0
    robust = _SPREAD_PER_DEVIATION * _median(deviations[is_other], weights[is_other])
    largest = deviations.max()
    shares = weights / weights.sum()
    plain = largest * np.sqrt(shares @ ((y - shares @ y) / largest) ** 2)
    return float(min(robust, plain))


def _median(values: Floats, weights: Floats) -> float:
    """np.quantile takes as long as the rest of a small fit."""
    order = values.argsort()
    below = weights[order].cumsum()
    return float(values[order[below.searchsorted(below[-1] / 2)]])
