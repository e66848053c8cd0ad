"""The one pass over the rows that a step takes. Unsigned indices spare Numba its wraparound."""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.intrinsics import maximum, minimum
from skl_svm._runtime.jit import Part, in_parts


@in_parts
def scan(
    part: Part,
    dense: Floats,
    starts: Indices,
    columns: Indices,
    values: Floats,
    x: Floats,
    box: tuple[Floats, Floats, Floats],
    sigma: Floats,
    beta: Floats,
    sums: Floats,
) -> None:
    """Write β for x = (w, b), and this part's share of Zᵀβ, Σβ and βᵀDβ."""
    (number, n_parts), (targets, lower, upper), n_dense = part, box, dense.shape[1]
    own, b, total, loss = sums[number], x[len(x) - 1], 0.0, 0.0
    rare_w, rare_sums = x[n_dense:], own[n_dense:]
    for j in range(len(own)):
        own[j] = 0.0
    for row in range(number * len(beta) // n_parts, (number + 1) * len(beta) // n_parts):
        i, score = np.uintp(row), b
        entries = range(np.uintp(starts[i]), np.uintp(starts[np.uintp(row + 1)]))
        for j in range(n_dense):
            score += dense[i, j] * x[j]
        for k in entries:
            score += values[k] * rare_w[np.uintp(columns[k])]
        beta[i] = found = minimum(maximum(sigma[i] * (targets[i] - score), lower[i]), upper[i])
        if found != 0:
            total += found
            loss += found * (2 * (targets[i] - score) - found / sigma[i])
            for j in range(n_dense):
                own[j] += found * dense[i, j]
            for k in entries:
                rare_sums[np.uintp(columns[k])] += found * values[k]
    own[len(x) - 1], own[len(x)] = total, loss
