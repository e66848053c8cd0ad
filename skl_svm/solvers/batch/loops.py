"""The rounds of a batch. A machine's Q is matrix[places, places], and is read where it is.

Indices are unsigned where that spares Numba's check for negative ones.
"""

import numpy as np

from skl_svm._runtime.arrays import EPSILON, Floats, Indices, Mask
from skl_svm._runtime.intrinsics import empty, maximum, minimum
from skl_svm._runtime.jit import compiled, inlined
from skl_svm.problems.equalities import ROUNDINGS_OF_A_SUM
from skl_svm.solvers.smo.pair_loops import solve_block

MOST_ROUNDS = 48
"""Those of SMO and those of Newton's method, which take turns where a machine is to be exact."""
# A round takes at most so many steps of SMO for each variable.
_STEPS_PER_VARIABLE = 8
# SMO aims at this share of tol. Before a Newton step it stops at this violation, or once the last
# one has fallen by this factor. Looser takes fewer steps, but more often ends on the wrong face.
_TOL_SHARE, _FIRST_GOAL, _FALL = 0.7, 3e-3, 30.0
# Under a hard margin, β stops where its rounding would move a score by this much.
_HARD_BOUND = 1e-2


@inlined
def _restore_sums(
    beta: Floats, lower: Floats, upper: Floats, ends: Indices, totals: Floats
) -> None:
    """Give each group its total: through free variables, then through any."""
    first = 0
    for group in range(len(ends)):
        missing = totals[group]
        for i in range(first, ends[group]):
            missing -= beta[i]
        for attempt in range(2):
            for i in range(first, ends[group]):
                if attempt == 1 or lower[i] < beta[i] < upper[i]:
                    wanted = beta[i] + missing
                    beta[i] = minimum(maximum(wanted, lower[i]), upper[i])
                    missing = wanted - beta[i]
        first = ends[group]


@inlined
def _update(
    matrix: Floats,
    places: Indices,
    scales: tuple[Floats, Floats],
    box: tuple[Floats, Floats, Floats],
    beta: Floats,
    gradient: Floats,
    error: Floats,
) -> None:
    """Put on its bound each β that only rounding keeps off it, and compute the gradient anew."""
    (sizes, noise), (targets, lower, upper) = scales, box
    total = by_size = by_noise = 0.0
    for i in range(len(beta)):
        gradient[i], total = targets[i], total + abs(beta[i])
    for j in range(len(beta)):
        bound = lower[j] if beta[j] - lower[j] < upper[j] - beta[j] else upper[j]
        if abs(beta[j] - bound) <= ROUNDINGS_OF_A_SUM * EPSILON * total:
            beta[j] = bound
        if beta[j] != 0:
            row, weight = np.uintp(places[j]), beta[j]
            by_size, by_noise = by_size + abs(weight) * sizes[j], by_noise + abs(weight) * noise[j]
            for i in range(len(beta)):
                gradient[i] -= weight * matrix[row, np.uintp(places[i])]
    for i in range(len(beta)):
        error[i] = (noise[i] * by_size + sizes[i] * by_noise) / 2


@inlined
def _violation(
    beta: Floats,
    gradient: Floats,
    error: Floats,
    sign: float,
    lower: Floats,
    upper: Floats,
    ends: Indices,
) -> float:
    """Return the KKT violation, with each gradient off by `sign` times its error."""
    violation, first = 0.0, 0
    for group in range(len(ends)):
        highest, lowest = -np.inf, np.inf
        for i in range(first, ends[group]):
            slack = sign * (error[i] + 4 * EPSILON * abs(gradient[i]))
            if beta[i] < upper[i]:
                highest = maximum(highest, gradient[i] + slack)
            if beta[i] > lower[i]:
                lowest = minimum(lowest, gradient[i] - slack)
        violation, first = maximum(highest - lowest, violation), ends[group]
    return violation


@inlined
def _dot(x: Floats, i: int, y: Floats, j: int, length: int) -> float:
    total = 0.0
    for k in range(np.uintp(length)):
        total += x[np.uintp(i), k] * y[np.uintp(j), k]
    return total


@inlined
def _factor(
    matrix: Floats, places: Indices, sizes: Floats, free: Indices, origin: int, L: Floats
) -> None:
    """Write the Cholesky factor of the free variables' Q, centred as `Gram.centred` does.

    A pivot that is only rounding is raised to that size, which shortens the step along it.
    """
    centre = places[origin]
    level = matrix[centre, centre] + sizes[origin] ** 2
    for i in range(len(L)):
        row = places[free[i]]
        for j in range(i + 1):
            column = places[free[j]]
            entry = matrix[row, column] - matrix[centre, row] - matrix[centre, column] + level
            entry -= _dot(L, i, L, j, j)
            if j < i:
                L[i, j] = entry / L[j, j]
            else:
                ridge = 16 * EPSILON * len(L) * sizes[free[i]] ** 2
                L[i, i] = np.sqrt(abs(entry) + ridge)


@compiled
def _whiten(L: Floats, vectors: Floats, at: int, n_normals: int) -> None:
    """Multiply a vector by L⁻¹, and take out its parts along the first `n_normals` vectors."""
    for i in range(len(L)):
        vectors[at, i] = (vectors[at, i] - _dot(L, i, vectors, at, i)) / L[i, i]
    for normal in range(n_normals):
        _take_out(vectors, at, normal)


@compiled
def _take_out(vectors: Floats, at: int, normal: int) -> None:
    length = vectors.shape[1]
    share = _dot(vectors, at, vectors, normal, length) / _dot(
        vectors, normal, vectors, normal, length
    )
    for i in range(length):
        vectors[at, i] -= share * vectors[normal, i]


@compiled
def _newton(
    matrix: Floats,
    places: Indices,
    sizes: Floats,
    lower: Floats,
    upper: Floats,
    ends: Indices,
    beta: Floats,
    gradient: Floats,
) -> None:
    """Follow the Newton step of the free variables to its end, bending it at each bound.

    With Q = LLᵀ the step is L⁻ᵀy, for y = L⁻¹g less its parts along L⁻¹a for each constraint a.
    """
    free, group_of = empty(len(beta), np.intp), empty(len(beta), np.intp)
    n = group = origin = 0
    for i in range(len(beta)):
        while i >= ends[group]:
            group += 1
        if lower[i] < beta[i] < upper[i]:
            origin = i if n == 0 or sizes[i] < sizes[origin] else origin
            free[n], group_of[n], n = i, group, n + 1
    L, vectors = empty((n, n), np.float64), empty((n + 2, n), np.float64)
    _factor(matrix, places, sizes, free, origin, L)

    y, step, n_normals, level = n, n + 1, 0, 0.0
    for i in range(n):
        if i == 0 or group_of[i] != group_of[i - 1]:
            for j in range(n):
                vectors[n_normals, j] = group_of[j] == group_of[i]
            _whiten(L, vectors, n_normals, n_normals)
            n_normals, level = n_normals + 1, gradient[free[i]]
        vectors[y, i] = gradient[free[i]] - level
    _whiten(L, vectors, y, n_normals)

    while n_normals < n:
        for i in range(n):
            vectors[step, i] = vectors[y, i]
        for i in range(n - 1, -1, -1):
            vectors[step, i] = value = vectors[step, i] / L[i, i]
            for j in range(np.uintp(i)):
                vectors[step, j] -= value * L[i, j]
        length, blocker, stop = 1.0, -1, 0.0
        for i in range(n):
            bound = upper[free[i]] if vectors[step, i] > 0 else lower[free[i]]
            if group_of[i] >= 0 and abs(bound - beta[free[i]]) < length * abs(vectors[step, i]):
                length, blocker, stop = abs((bound - beta[free[i]]) / vectors[step, i]), i, bound
        for i in range(n):
            beta[free[i]] += length * vectors[step, i] if group_of[i] >= 0 else 0.0
            vectors[y, i] *= 1 - length
            vectors[n_normals, i] = i == blocker
        if blocker < 0:
            return
        beta[free[blocker]], group_of[blocker] = stop, -1
        _whiten(L, vectors, n_normals, n_normals)
        _take_out(vectors, y, n_normals)
        n_normals += 1


@compiled
def solve_machines(
    matrix: Floats,
    all_places: Indices,
    all_sizes: Floats,
    all_noise: Floats,
    all_targets: Floats,
    all_lower: Floats,
    all_upper: Floats,
    all_ends: Indices,
    totals: Floats,
    is_exact: Mask | None,
    tol: float,
    goals: Floats,
    all_beta: Floats,
    all_gradient: Floats,
    all_error: Floats,
    n_steps: Indices,
    machines: tuple[int, int],
    rounds: tuple[int, int],
    most_steps: int,
) -> bool:
    """Take a range of machines through a range of rounds, and tell whether the last one has ended.

    The arrays from `goals` on change in place. Only a machine that has ended has its gradient.
    `all_ends` and `totals` have a row for each machine, and a column for each of its groups.
    `is_exact` may be None if no machine is, and Newton's method is then not compiled.
    """
    ends, has_ended = empty(all_ends.shape[1], np.intp), False
    steps_taken = empty(1, np.intp)
    for m in range(machines[0], machines[1]):
        first, last = all_ends[m - 1, -1] if m else 0, all_ends[m, -1]
        places, sizes, noise = all_places[first:last], all_sizes[first:last], all_noise[first:last]
        beta, targets = all_beta[first:last], all_targets[first:last]
        gradient, error = all_gradient[first:last], all_error[first:last]
        lower, upper = empty(len(beta), np.float64), empty(len(beta), np.float64)
        for i in range(len(beta)):
            cap = _HARD_BOUND / (noise[i] * sizes[i])
            lower[i] = -cap if all_lower[first + i] == -np.inf else all_lower[first + i]
            upper[i] = cap if all_upper[first + i] == np.inf else all_upper[first + i]
        for group in range(len(ends)):
            ends[group] = all_ends[m, group] - first

        ends_exactly = is_exact is not None and is_exact[m]
        for number in range(rounds[0], rounds[1]):
            _restore_sums(beta, lower, upper, ends, totals[m])
            _update(matrix, places, (sizes, noise), (targets, lower, upper), beta, gradient, error)
            sign, enough = (-1.0, 0.0) if ends_exactly else (1.0, _TOL_SHARE**0.5 * tol)
            violation = _violation(beta, gradient, error, sign, lower, upper, ends)
            has_ended = violation <= enough or n_steps[m] >= most_steps or number == MOST_ROUNDS
            if has_ended:
                break
            if is_exact is not None and ends_exactly and number % 2:
                _newton(matrix, places, sizes, lower, upper, ends, beta, gradient)
                continue
            goal = _TOL_SHARE * tol
            if ends_exactly:
                goals[m] = goal = minimum(goals[m], violation / _FALL) if number else _FIRST_GOAL
            allowed = minimum(_STEPS_PER_VARIABLE * len(beta), most_steps - n_steps[m])
            block = matrix, places, beta, gradient, lower, upper, ends, goal, allowed
            solve_block((0, 1), block, steps_taken)
            n_steps[m] += steps_taken[0]
    return has_ended
