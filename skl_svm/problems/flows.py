"""The equalities of the joint machine (Weston and Watkins, 1998), on the graph of the classes.

There is a variable α for each row i and each rival class j ≠ yᵢ. With a = e_yᵢ − eⱼ, the variable
adds αa to row i of B, and the scores are z = KB + b. So Q_vw = K_ii' a_v·a_w, and A = (a_v).

Read α as a flow from the row's own class to the rival. Then Aα = 0 says that every class's inflow
equals its outflow. A variable's residual is 1 less its row's margin against that rival.

The intercepts must meet bₚ − b_q ≥ L[p, q], for a matrix of leads L with zeros on its diagonal.
Such a b exists unless the leads round some cycle add up to more than 0.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg
from scipy.optimize import nnls
from scipy.sparse.csgraph import connected_components

from skl_svm._runtime.arrays import EPSILON, Floats, Indices, Mask
from skl_svm.gram import Contrasts
from skl_svm.problems.equalities import Equalities

# To restore Aα, bounded variables are called on in turn as their residual is within these of 0.
_REACHES = (-np.inf, 1e-9, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, np.inf)


# The least-norm b may miss a lead by this share of its own size, before it is made admissible.
_LEEWAY = 1e-13


@dataclass(frozen=True)
class ClassFlows(Equalities):
    """Each class's outflow less its inflow is fixed."""

    contrasts: Contrasts
    totals: Floats

    @property
    def ends(self) -> Indices:  # type: ignore[override]
        return np.array([len(self.contrasts.rows)])

    @cached_property
    def _pairs(self) -> Indices:
        """Each variable's place in a flat matrix of own class by rival."""
        return self.contrasts.own * len(self.totals) + self.contrasts.rival

    def _flows(self, values: Floats) -> Floats:
        """Add up the values by own class and rival."""
        k = len(self.totals)
        return np.bincount(self._pairs, values, k * k).reshape(k, k).astype(np.float64)

    def sums(self, beta: Floats) -> Floats:
        flows = self._flows(beta)
        return (flows - flows.T).sum(axis=1)

    def spread(self, b: Floats) -> Floats:
        return b[self.contrasts.own] - b[self.contrasts.rival]

    def on(self, variables: Indices, beta: Floats) -> Self:
        part = type(self)(self.contrasts[variables], np.empty(len(self.totals)))
        part.totals[:] = part.sums(beta[variables])
        return part

    def independent(self) -> Indices:
        """Take all classes but one of each linked group."""
        groups = connected_components(self._flows(np.ones(len(self._pairs))), directed=False)[1]
        return np.delete(np.arange(len(groups)), np.unique(groups, return_index=True)[1])

    def basis(self) -> Floats:
        return self.contrasts.basis()

    def movable(self, can_rise: Mask, can_fall: Mask) -> Mask:
        """Only a cycle of classes can move."""
        room = self._flows(can_rise) + self._flows(can_fall).T
        groups = connected_components(room, connection="strong")[1]
        return groups[self.contrasts.own] == groups[self.contrasts.rival]

    def least_leads(self, rising: Floats, falling: Floats) -> Floats:
        """Return the matrix L for which the KKT conditions read bₚ − b_q ≥ L[p, q]."""
        k = len(self.totals)
        forward, backward = np.full((2, k * k), -np.inf)
        np.maximum.at(forward, self._pairs, rising)
        np.maximum.at(backward, self._pairs, -falling)
        forward[:: k + 1] = 0.0
        return np.maximum(forward.reshape(k, k), backward.reshape(k, k).T)

    def violation(self, rising: Floats, falling: Floats) -> float:
        return 2 * largest_cycle_mean(self.least_leads(rising, falling))

    def fitted(self, values: Floats, is_used: Mask) -> Floats:
        links = self._flows(is_used)
        links += links.T
        laplacian = np.diag(links.sum(axis=1)) - links
        return linalg.pinvh(laplacian, rtol=1e-12) @ self.sums(np.where(is_used, values, 0.0))

    def multipliers(self, rising: Floats, falling: Floats) -> Floats:
        leads = relaxed(self.least_leads(rising, falling))
        return admissible(leads, self.fitted(rising, rising == falling))

    def restored(self, beta: Floats, lower: Floats, upper: Floats, residuals: Floats) -> Floats:
        for reach in _REACHES:
            missing = self.totals - self.sums(beta)
            most = np.abs(missing).sum()
            if reach > 0 and most <= 16 * EPSILON * beta.sum():
                break
            is_free = (lower < beta) & (beta < upper)
            rise = np.minimum(upper - beta, most) * (is_free | (residuals >= -reach))
            fall = np.minimum(beta - lower, most) * (is_free | (residuals <= reach))
            capacity = self._flows(rise) + self._flows(fall).T
            used = routed(capacity, missing) / np.where(capacity > 0, capacity, 1.0)
            change = used.ravel()[self._pairs] * rise - used.T.ravel()[self._pairs] * fall
            beta = (beta + change).clip(lower, upper)
        return beta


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
