"""Each machine in the general form, read from its dual coefficients β and its scores f.

    maximise tᵀa − ½‖w‖²,  with lower ≤ a ≤ upper and some equalities,

where the variables a give β, and w = Σβⱼφ(xⱼ). A variable's residual r is its target less what the
model makes of it, multipliers included. All rows here carry weight.
"""

from dataclasses import dataclass, replace

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.problems.builders import spread_of


@dataclass(frozen=True)
class Statement:
    coefficients: Floats
    """β, as a vector or with a column per machine."""
    scores: Floats
    """What should be Kβ plus a constant, in the same shape."""
    variables: Floats
    targets: Floats
    residuals: Floats
    lower: Floats
    upper: Floats
    sum: float | None = 0.0
    """What each machine's β must add up to. Without an intercept, anything."""
    ridge: Floats | None = None
    """A squared loss takes ½ Σ ridge · a² from the objective, and its slope from the residuals."""
    groups: Indices | None = None
    """Variables with one multiplier are a group, and each group has a violation of its own."""
    unit: float = 1.0
    """The unit of `tol`."""
    miss: float = 0.0
    """By how much any further equality fails."""
    cancelled: float = 0.0
    """How much of Σ|a| may have cancelled in β, and left its rounding there."""
    places: Indices | None = None
    """Where in the flattened scores each residual comes from. Each row here is one of its terms."""


def svc(beta: Floats, f: Floats, y: Floats, weights: Floats, C: float) -> Statement:
    """The soft margin, or with an infinite C the hard one."""
    return Statement(beta, f, beta, y, y - f, *_box(y, C * weights))


def nu_svc(beta: Floats, f: Floats, y: Floats, weights: Floats, nu: float) -> Statement:
    """Divided by ρ, it is the soft margin at the C = 1/ρ that makes Σα = CνS."""
    soft = svc(beta, f, y, weights, (y @ beta) / (nu * weights.sum()))
    return replace(soft, targets=np.zeros(len(y)), groups=(y > 0).astype(np.intp))


def weston_watkins(B: Floats, z: Floats, own: Indices, limits: Floats) -> Statement:
    """A variable for each row and rival class. Equal flows make each column of B add up to 0."""
    rows, rivals = np.nonzero(own[:, np.newaxis] != np.arange(B.shape[1]))
    ones, margins = np.ones(len(rows)), z[rows, own[rows]] - z[rows, rivals]
    box, miss = _box(ones, limits[rows]), np.abs(B.sum(axis=1)).sum()
    places = rows * B.shape[1] + np.stack([own[rows], rivals])
    return Statement(B, z, -B[rows, rivals], ones, 1 - margins, *box, miss=miss, places=places)


def crammer_singer(B: Floats, z: Floats, own: Indices, limits: Floats) -> Statement:
    """A variable for each row and class. A row's add up to its limit, at the price of its slack."""
    is_rival, firsts = own[:, np.newaxis] != np.arange(B.shape[1]), B.shape[1] * np.arange(len(B))
    shares = limits[:, np.newaxis] * ~is_rival - B
    shares[~is_rival] *= np.abs(shares[~is_rival]) > 1e-11 * limits  # The rest is rounding.
    hinges, upper = is_rival + z, limits.repeat(B.shape[1])
    residuals = (hinges - hinges.max(axis=1, keepdims=True)).ravel()
    places = np.stack([np.arange(B.size), (firsts + hinges.argmax(axis=1)).repeat(B.shape[1])])
    miss = np.abs(shares.sum(axis=1) - limits).sum()
    found = Statement(B, z, shares.ravel(), 1.0 * is_rival.ravel(), residuals, 0 * upper, upper)
    return replace(found, miss=miss, places=places, cancelled=limits.sum())


def squared(plain: Statement) -> Statement:
    """The margin or the tube with each slack squared."""
    ridge = 1 / (2 * (plain.upper - plain.lower))
    box = _box(plain.upper + plain.lower, np.full(len(ridge), np.inf))
    residuals = plain.residuals - ridge * plain.variables
    return replace(plain, ridge=ridge, residuals=residuals, lower=box[0], upper=box[1])


def svr(
    beta: Floats,
    f: Floats,
    y: Floats,
    weights: Floats,
    C: float,
    epsilon: float,
    has_b: bool = True,
) -> Statement:
    """A variable for each row's upper side of the tube, then one for its lower side."""
    sides, level = np.repeat([1.0, -1.0], len(y)), np.median(y) * has_b
    variables = np.concatenate([beta.clip(min=0), beta.clip(max=0)])
    targets, residuals = np.tile([y - level, y - f], 2) - sides * epsilon
    box = _box(sides, C * np.tile(weights, 2))
    unit, places = spread_of(y, weights), np.tile(np.arange(len(y)), (1, 2))
    return Statement(beta, f, variables, targets, residuals, *box, unit=unit, places=places)


def quantile(
    beta: Floats, f: Floats, y: Floats, weights: Floats, C: float, tau: float
) -> Statement:
    """The pinball loss."""
    box = C * weights * (tau - 1), C * weights * tau
    return Statement(beta, f, beta, y - np.median(y), y - f, *box, unit=spread_of(y, weights))


def nu_svr(
    beta: Floats, f: Floats, y: Floats, weights: Floats, C: float, nu: float, epsilon: float
) -> Statement:
    """ε is the multiplier of Σ|β| ≤ CνS. One more variable, −Σ|β|, makes that a bound."""
    fixed, budget = svr(beta, f, y, weights, C, epsilon), C * nu * weights.sum()
    return replace(
        fixed,
        variables=np.append(fixed.variables, -np.abs(beta).sum()),
        targets=np.append(np.tile(y - np.median(y), 2), 0.0),
        residuals=np.append(fixed.residuals, -epsilon),
        lower=np.append(fixed.lower, -budget),
        upper=np.append(fixed.upper, 0.0),
        groups=np.repeat([0, 1, 2], [len(y), len(y), 1]),
        cancelled=budget,
        places=np.arange(2 * len(y) + 1)[np.newaxis] % len(y),
    )


def one_class(beta: Floats, f: Floats, weights: Floats, nu: float, unit: float) -> Statement:
    """Σβ = νS, and every target is 0."""
    zeros, total = np.zeros(len(beta)), nu * weights.sum()
    return Statement(beta, f, beta, zeros, -f, zeros, weights, sum=total, unit=unit)


def svdd(
    beta: Floats, f: Floats, diagonal: Floats, weights: Floats, nu: float, unit: float
) -> Statement:
    """The score R² − ‖φ(x) − c‖² is 2Kβ/(νS) − k(x, x) plus a constant."""
    half = nu * weights.sum() / 2
    found = one_class(beta, half * f, weights, nu, unit)
    return replace(found, scores=half * (f + diagonal), targets=half * diagonal)


def _box(signs: Floats, limits: Floats) -> tuple[Floats, Floats]:
    return np.where(signs > 0, 0.0, -limits), np.where(signs > 0, limits, 0.0)
