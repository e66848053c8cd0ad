"""The block solver's compiled loops. α has a row per row of data, and is 0 in its own class.

Row i's working scores are z = S[i] − centring[i]·δ + b, where S = KB and δ = 1ᵀB. A step of ΔB
on the row adds (ρ − centring[i])·ΔB to b. Together these give it the centred kernel K̃.
"""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.intrinsics import empty, maximum, minimum, zeros
from skl_svm._runtime.jit import compiled, inlined
from skl_svm.problems.shared_slack import SPENT

_MOST_ROOT_STEPS = 60
# Steps in a block go this much too far, which speeds the slow directions. Below 2 they still gain.
_OVERSHOOT = 1.4


@inlined
def _violation(z: Floats, alpha: Floats, own: int, limit: float, most: float) -> float:
    """Turn scores into residuals in place, and return how far the worst is on the wrong side."""
    level, violation, total, lowest, highest = z[own] - 1, -np.inf, 0.0, np.inf, 0.0
    z[own] = -np.inf
    for j in range(len(z)):
        z[j] -= level
        rise = z[j] if alpha[j] < limit else -np.inf
        fall = -z[j] if alpha[j] > 0 else -np.inf
        violation, total = maximum(violation, maximum(rise, fall)), total + alpha[j]
        lowest = minimum(lowest, -fall)
        highest = maximum(highest, z[j] if alpha[j] < SPENT * most else 0.0)
    return highest - lowest if total >= SPENT * most else violation


@inlined
def _step(
    residual: Floats,
    alpha: Floats,
    own: int,
    limit: float,
    most: float,
    curvature: float,
    change: Floats,
) -> None:
    """Solve for one row's α exactly, and write the row's ΔB into `change`.

    The Hessian is curvature · (I + 11ᵀ), so αⱼ = clip(vⱼ − t), where t is the change in Σα. That
    is a root of a falling, piecewise linear function, which Newton's method finds in its bracket.
    Where Σα would pass `most`, t also has the multiplier of that bound.
    """
    v, inverse, room = residual, 1 / curvature, most
    for j in range(len(v)):
        v[j], room = alpha[j] + v[j] * inverse, room - alpha[j]
    t, low, high = 0.0, -np.inf, np.inf
    for _ in range(_MOST_ROOT_STEPS):
        excess, slope, size = -minimum(t, room), 1.0 * (t <= room), abs(t)
        for j in range(len(v)):
            wanted = v[j] - t
            moved = minimum(maximum(wanted, 0.0), limit)
            excess += moved - alpha[j]
            size += moved
            slope += moved == wanted
        if abs(excess) <= 1e-15 * size:
            break
        low, high = (t, high) if excess > 0 else (low, t)
        t += excess / maximum(slope, 1.0)
        if not low < t < high:
            if high - low == np.inf:
                break
            t = (low + high) / 2
    total = found = 0.0
    for j in range(len(v)):
        v[j] = minimum(maximum(v[j] - t, 0.0), limit)
        found += v[j]
    for j in range(len(v)):
        moved = v[j] / found * most if t > room and found > 0 else v[j]
        change[j] = alpha[j] - moved
        total -= change[j]
        alpha[j] = moved
    change[own] = total


@compiled
def violations(
    scores: Floats,
    alpha: Floats,
    codes: Indices,
    limits: Floats,
    sums: Floats,
    centring: Floats,
    b: Floats,
    delta: Floats,
) -> Floats:
    """Return how far each row's worst residual is on the wrong side."""
    result, z = empty(len(codes), np.float64), empty(len(b), np.float64)
    for i in range(len(codes)):
        for c in range(len(b)):
            z[c] = scores[i, c] - centring[i] * delta[c] + b[c]
        result[i] = _violation(z, alpha[i], codes[i], limits[i], sums[i])
    return result


@compiled
def sweep_block(
    K: Floats,
    rows: Indices,
    orders: Indices,
    scores: Floats,
    alpha: Floats,
    codes: Indices,
    limits: Floats,
    sums: Floats,
    centring: Floats,
    curvatures: Floats,
    b: Floats,
    delta: Floats,
    rho: float,
    goal: float,
) -> tuple[Floats, int]:
    """Sweep the square block K of `rows` in each order, until no violation is over `goal`.

    b rises by ρδ between sweeps. Return the rows' ΔB, and the number of steps.
    """
    m, k, real = len(rows), len(b), K.dtype.type
    changes, z, change = zeros((m, k), np.float64), empty(k, np.float64), empty(k, np.float64)
    gained = zeros((k, m), K.dtype)  # What the block's steps have added to its scores.
    n_steps = 0
    for order in orders:
        worst = 0.0
        for t in order:
            i = rows[t]
            for c in range(k):
                z[c] = scores[i, c] + gained[c, t] - centring[i] * delta[c] + b[c]
            violation = _violation(z, alpha[i], codes[i], limits[i], sums[i])
            worst = maximum(worst, violation)
            if violation <= goal / 4:
                continue
            _step(
                z,
                alpha[i],
                codes[i],
                limits[i],
                sums[i],
                (curvatures[i] + rho) / _OVERSHOOT,
                change,
            )
            n_steps += 1
            for c in range(k):
                if change[c] != 0:
                    changes[t, c] += change[c]
                    delta[c] += change[c]
                    b[c] += (rho - centring[i]) * change[c]
                    length, row, target = real(change[c]), K[t], gained[c]
                    for s in range(m):
                        target[s] += length * row[s]
        if worst <= goal:
            break
        for c in range(k):
            b[c] += rho * delta[c]
    return changes, n_steps


@compiled
def sweep_rows(
    dense: Floats,
    starts: Indices,
    columns: Indices,
    values: Floats,
    W: Floats,
    order: Indices,
    scores: Floats,
    alpha: Floats,
    codes: Indices,
    limits: Floats,
    sums: Floats,
    centring: Floats,
    curvatures: Floats,
    b: Floats,
    delta: Floats,
    rho: float,
    goal: float,
    violations: Floats,
) -> None:
    """Step on each row in `order`, and note its violation. A row's S is `scores` plus xW.

    x is its `dense` columns followed by its sparse ones, and W has a row per column.
    """
    k, n_dense = len(b), dense.shape[1]
    z, change, rare = empty(k, np.float64), empty(k, np.float64), W[n_dense:]
    for i in order:
        for c in range(k):
            z[c] = scores[i, c] - centring[i] * delta[c] + b[c]
        for column in range(n_dense):
            value = dense[i, column]
            for c in range(k):
                z[c] += value * W[column, c]
        for entry in range(starts[i], starts[i + 1]):
            value, weights = values[entry], rare[np.uintp(columns[entry])]
            for c in range(k):
                z[c] += value * weights[c]
        violations[i] = _violation(z, alpha[i], codes[i], limits[i], sums[i])
        if violations[i] <= goal / 4:
            continue
        _step(z, alpha[i], codes[i], limits[i], sums[i], curvatures[i] + rho, change)
        for c in range(k):
            length = change[c]
            if length != 0:
                delta[c] += length
                b[c] += (rho - centring[i]) * length
                for column in range(n_dense):
                    W[column, c] += length * dense[i, column]
                for entry in range(starts[i], starts[i + 1]):
                    rare[np.uintp(columns[entry]), c] += length * values[entry]
