"""Small problems on the graph whose nodes are the classes.

The intercepts must meet bₚ − b_q ≥ L[p, q], for a matrix of leads L with zeros on its diagonal.
Such a b exists unless the leads round some cycle add up to more than 0.
"""

import numpy as np

from skl_svm._runtime.arrays import Floats

# The least-norm b may miss a lead by this share of its own size, before it is made admissible.
_LEEWAY = 1e-13


def largest_cycle_mean(leads: Floats) -> float:
    """Return the largest mean of a cycle, which is the least ε for which some b meets L − ε.

    See Karp, "A characterization of the minimum cycle mean in a digraph", 1978.
    """
    k = len(leads)
    walks = np.zeros((k + 1, k))
    for length in range(k):
        walks[length + 1] = (leads + walks[length]).max(axis=1)
    means = (walks[k] - walks[:k]) / np.arange(k, 0, -1)[:, np.newaxis]
    return float(means.min(axis=0).max())


def relaxed(leads: Floats) -> Floats:
    """Lower the leads by just enough that some b meets them."""
    return leads - largest_cycle_mean(leads)


def admissible(leads: Floats, b: Floats) -> Floats:
    """Return the midpoint of the nearest points above and below `b` that meet the leads."""
    return (_raised(leads, b) - _raised(leads.T, -b)) / 2


def _raised(leads: Floats, b: Floats) -> Floats:
    for _ in range(len(b)):
        b, before = np.maximum(b, (leads + b).max(axis=1)), b
        if np.array_equal(b, before):
            break
    return b


def nearest_admissible(leads: Floats, origin: Floats) -> Floats:
    """Return the b nearest to `origin` that meets the leads.

    This is least-distance programming (Lawson and Hanson, "Solving Least Squares Problems",
    chapter 23), on the leads that turn out to matter.
    """
    from scipy.optimize import nnls

    k = len(leads)
    scale = np.linalg.norm(admissible(leads, origin) - origin) or 1.0
    wanted = (leads - origin[:, np.newaxis] + origin) / scale - _LEEWAY
    wanted -= _LEEWAY * np.abs(origin).max() / scale
    unit, x = np.eye(k + 1), np.zeros(k)
    matters = np.zeros((k, k), dtype=bool)
    while True:
        missed = np.where(matters, 0.0, wanted - x[:, np.newaxis] + x)
        worst = (missed == missed.max(axis=0)) | (missed == missed.max(axis=1, keepdims=True))
        if not missed.max() > 0:
            return admissible(leads, origin + scale * x)
        matters |= worst & (missed > 0)
        p, q = np.nonzero(matters)
        columns = unit[p] - unit[q]
        columns[:, k] = wanted[p, q]
        residual = nnls(columns.T, unit[k], maxiter=100 * (k + len(p)))[0] @ columns - unit[k]
        x = -residual[:k] / min(residual[k], -0.25)  # It is −1/(1 + ‖x‖²), and ‖x‖ ≤ 1.


def routed(capacity: Floats, supply: Floats) -> Floats:
    """Return flows within `capacity` that send out as much of each class's `supply` as can go.

    Each step fills a shortest path from a class with supply to one with demand (Edmonds and Karp).
    """
    flow, supply = np.zeros_like(capacity), supply.copy()
    room = capacity.copy()
    while path := _shortest_path(room, supply):
        tails, heads = path[:-1], path[1:]
        amount = min(supply[path[0]], -supply[path[-1]], room[tails, heads].min())
        room[tails, heads] -= amount
        room[heads, tails] += amount
        flow[tails, heads] += amount
        supply[path[0]] -= amount
        supply[path[-1]] += amount
    return (flow - flow.T).clip(0, capacity)


def _shortest_path(room: Floats, supply: Floats) -> list[int]:
    layers, reached = [np.flatnonzero(supply > 0)], supply > 0
    while len(layers[-1]) and supply[layers[-1]].min() >= 0:
        layers.append(np.flatnonzero((room[layers[-1]] > 0).any(axis=0) & ~reached))
        reached[layers[-1]] = True
    if len(last := layers.pop()) == 0:
        return []
    path = [int(last[supply[last].argmin()])]
    for layer in reversed(layers):
        path.append(int(layer[room[layer, path[-1]].argmax()]))
    return path[::-1]
