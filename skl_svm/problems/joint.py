"""The variables and equalities of the joint machine (Weston and Watkins, 1998).

There is a variable α for each row i and each rival class j ≠ yᵢ. With a = e_yᵢ − eⱼ, the variable
adds αa to row i of B, and the scores are z = KB + b. So Q_vw = K_ii' a_v·a_w, and A = (a_v).

Read α as a flow from the row's own class to the rival. Then Aα = 0 says that every class's inflow
equals its outflow. A variable's residual is 1 less its row's margin against that rival.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import connected_components

from skl_svm._runtime.arrays import EPSILON, Floats, Indices, Mask
from skl_svm.gram import Gram
from skl_svm.gram.joint import Contrasts, joint_hessian
from skl_svm.problems import class_graph
from skl_svm.problems.equalities import Equalities
from skl_svm.problems.variables import Variables

# To restore Aα, bounded variables are called on in turn as their residual is within these of 0.
_REACHES = (-np.inf, 1e-9, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, np.inf)


class JointVariables(Variables):
    """The coefficients are the matrix B, with a column per class."""

    rows: Indices

    def __init__(self, contrasts: Contrasts) -> None:
        super().__init__(contrasts.rows)
        self.contrasts = contrasts

    @classmethod
    def of(cls, codes: Indices, n_classes: int) -> Self:
        rows, rival = np.nonzero(codes[:, np.newaxis] != np.arange(n_classes))
        return cls(Contrasts(rows, codes[rows], rival, n_classes))

    def hessian(self, gram: Gram) -> Gram:
        return joint_hessian(gram, self.contrasts)

    def coefficients(self, beta: Floats, n_rows: int) -> Floats:
        return self.contrasts.coefficients(beta, n_rows)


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
        return 2 * class_graph.largest_cycle_mean(self.least_leads(rising, falling))

    def fitted(self, values: Floats, is_used: Mask) -> Floats:
        links = self._flows(is_used)
        links += links.T
        laplacian = np.diag(links.sum(axis=1)) - links
        return linalg.pinvh(laplacian, rtol=1e-12) @ self.sums(np.where(is_used, values, 0.0))

    def multipliers(self, rising: Floats, falling: Floats) -> Floats:
        leads = class_graph.relaxed(self.least_leads(rising, falling))
        return class_graph.admissible(leads, self.fitted(rising, rising == falling))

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
            used = class_graph.routed(capacity, missing) / np.where(capacity > 0, capacity, 1.0)
            change = used.ravel()[self._pairs] * rise - used.T.ravel()[self._pairs] * fall
            beta = (beta + change).clip(lower, upper)
        return beta
