"""The dual of the joint multiclass SVM (Weston and Watkins, "Multi-class support vector machines").

There is a variable α for each row i and each rival class j ≠ yᵢ. With a = e_yᵢ − eⱼ, the variable
adds αa to row i of B, and the scores are z = KB + b. So with Q_vw = K_ii' a_v·a_w and A = (a_v):

    maximise  1ᵀα − ½ αᵀQα   subject to  Aα = 0  and  0 ≤ α ≤ Csᵢ.

Read α as a flow from the row's own class to the rival. Then Aα = 0 says that every class's inflow
equals its outflow. The gradient is g = 1 − Qα, and the residual g − Aᵀb is 1 less the row's margin
against that rival. At the optimum it is ≤ 0 wherever α can rise, and ≥ 0 wherever it can fall.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import connected_components

from skl_svm._runtime.arrays import EPSILON, Floats, Indices, Mask
from skl_svm.losses import hinge
from skl_svm.solvers.certificate import Certificate, certificate_of, linear_certificate
from skl_svm.solvers.joint import class_graph
from skl_svm.solvers.problem import Problem
from skl_svm.solvers.solution import Solution

# To restore Aα, bounded variables are called on in turn as their residual is within these of 0.
_REACHES = (-np.inf, 1e-9, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, np.inf)


@dataclass(frozen=True)
class Rivalries:
    """Each variable's row, that row's own class, and the rival class."""

    rows: Indices
    own: Indices
    rival: Indices
    n_classes: int

    @classmethod
    def of(cls, codes: Indices, n_classes: int) -> Self:
        rows, rival = np.nonzero(codes[:, np.newaxis] != np.arange(n_classes))
        return cls(rows, codes[rows], rival, n_classes)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, variables: Indices | Mask) -> "Rivalries":
        rows, own, rival = self.rows[variables], self.own[variables], self.rival[variables]
        return Rivalries(rows, own, rival, self.n_classes)

    def incidence(self) -> Floats:
        """Return A."""
        classes = np.arange(self.n_classes)[:, np.newaxis]
        return np.subtract(classes == self.own, classes == self.rival, dtype=np.float64)

    @cached_property
    def pairs(self) -> Indices:
        """Each variable's place in a flat matrix of own class by rival."""
        return self.own * self.n_classes + self.rival

    def pair_sums(self, values: Floats | None = None) -> Floats:
        """Add up the values, or count the variables, by own class and rival."""
        sums = np.bincount(self.pairs, values, self.n_classes**2)
        return sums.reshape(self.n_classes, -1).astype(np.float64)

    def outflow(self, alpha: Floats) -> Floats:
        """Return Aα."""
        flows = self.pair_sums(alpha)
        return (flows - flows.T).sum(axis=1)

    def leads(self, b: Floats) -> Floats:
        """Return Aᵀb."""
        return b[self.own] - b[self.rival]

    def independent_classes(self) -> Indices:
        """Return rows of A that span the rest: all classes but one of each linked group."""
        groups = connected_components(self.pair_sums(), directed=False)[1]
        return np.delete(np.arange(self.n_classes), np.unique(groups, return_index=True)[1])

    def inverse_laplacian(self) -> Floats:
        """Return the pseudo-inverse of AAᵀ."""
        links = self.pair_sums()
        links += links.T
        return linalg.pinvh(np.diag(links.sum(axis=1)) - links, rtol=1e-12)

    def coefficients(self, alpha: Floats, n_rows: int) -> Floats:
        """Return B."""
        first, size = self.rows * self.n_classes, n_rows * self.n_classes
        B = np.bincount(first + self.own, alpha, size) - np.bincount(
            first + self.rival, alpha, size
        )
        return B.reshape(n_rows, self.n_classes).astype(np.float64, copy=False)

    def margins(self, scores: Floats) -> Floats:
        """Return z_yᵢ − zⱼ, given a row of scores for each row."""
        return scores[self.rows, self.own] - scores[self.rows, self.rival]


@dataclass(frozen=True)
class JointProblem:
    """A joint dual. On some of the variables it keeps its form, with other targets and Aα."""

    rivalries: Rivalries
    box: Problem
    """The targets and the bounds. Its own equality is not used."""
    outflow: Floats
    """Aα"""

    @classmethod
    def of(cls, codes: Indices, limits: Floats, n_classes: int) -> Self:
        """Return the problem for classes 0, 1, … and limits Csᵢ > 0 on each row's α."""
        rivalries = Rivalries.of(codes, n_classes)
        box = Problem.binary(np.ones(len(rivalries)), limits[rivalries.rows])
        return cls(rivalries, box, np.zeros(n_classes))

    def __len__(self) -> int:
        return len(self.rivalries)

    def on(self, variables: Indices, alpha: Floats, targets: Floats) -> "JointProblem":
        """Return the problem of moving these variables alone."""
        rivalries, box = self.rivalries[variables], self.box.on_rows(variables, alpha, targets)
        return JointProblem(rivalries, box, rivalries.outflow(alpha[variables]))

    def movable(self, variables: Indices, alpha: Floats) -> Indices:
        """Keep the variables that can move while all others stay: those on a cycle of classes."""
        among, alpha = self.rivalries[variables], alpha[variables]
        room = among[alpha < self.box.upper[variables]].pair_sums() + among[alpha > 0].pair_sums().T
        groups = connected_components(room, connection="strong")[1]
        return variables[groups[among.own] == groups[among.rival]]

    def least_leads(self, alpha: Floats, gradient: Floats, error: Floats | float = 0.0) -> Floats:
        """Return the matrix L for which the KKT conditions read bₚ − b_q ≥ L[p, q]."""
        k, pairs = self.rivalries.n_classes, self.rivalries.pairs
        rising, falling = np.full((2, k * k), -np.inf)
        np.maximum.at(rising, pairs, np.where(alpha < self.box.upper, gradient + error, -np.inf))
        np.maximum.at(falling, pairs, np.where(alpha > 0, error - gradient, -np.inf))
        rising[:: k + 1] = 0.0
        return np.maximum(rising.reshape(k, k), falling.reshape(k, k).T)

    def violation(self, alpha: Floats, gradient: Floats, error: Floats | float = 0.0) -> float:
        """Return the KKT violation under the best b, at worst if each g is off by `error`."""
        return 2 * class_graph.least_shortfall(self.least_leads(alpha, gradient, error))

    def fitted_intercepts(self, alpha: Floats, gradient: Floats) -> Floats:
        """Return the b that best fits the variables on the margin, by least squares."""
        free = self.box.is_free(alpha)
        on_margin = self.rivalries[free]
        return on_margin.inverse_laplacian() @ on_margin.outflow(gradient[free])

    def central_intercepts(self, alpha: Floats, gradient: Floats) -> Floats:
        """Return a b of least violation, near the fitted one."""
        leads = class_graph.relaxed(self.least_leads(alpha, gradient))
        return class_graph.admissible(leads, self.fitted_intercepts(alpha, gradient))

    def intercepts(self, alpha: Floats, gradient: Floats, origin: Floats, tol: float) -> Floats:
        """Return the optimal b that is nearest to `origin`, or the fitted b if none is in `tol`."""
        if self.violation(alpha, gradient) > tol:
            b = self.fitted_intercepts(alpha, gradient)
        else:
            leads = class_graph.relaxed(self.least_leads(alpha, gradient))
            b = class_graph.nearest_admissible(leads, origin)
        return b - b.mean()

    def urge_to_move(self, alpha: Floats, gradient: Floats) -> Floats:
        """Return how far each residual is on the wrong side. It is negative where a bound holds."""
        residual = gradient - self.rivalries.leads(self.central_intercepts(alpha, gradient))
        return np.maximum(
            np.where(alpha < self.box.upper, residual, -np.inf),
            np.where(alpha > 0, -residual, -np.inf),
        )

    def feasible(self, alpha: Floats, residual: Floats) -> Floats:
        """Clip α and restore Aα, through free variables first, and those that lose least by it."""
        rivalries, upper = self.rivalries, self.box.upper
        alpha = alpha.clip(0, upper)
        for reach in _REACHES:
            missing = self.outflow - rivalries.outflow(alpha)
            most = np.abs(missing).sum()
            if reach > 0 and most <= 16 * EPSILON * alpha.sum():
                break
            free = self.box.is_free(alpha)
            rise = np.minimum(upper - alpha, most) * (free | (residual >= -reach))
            fall = np.minimum(alpha, most) * (free | (residual <= reach))
            capacity = rivalries.pair_sums(rise) + rivalries.pair_sums(fall).T
            used = class_graph.routed(capacity, missing) / np.where(capacity > 0, capacity, 1.0)
            change = used.ravel()[rivalries.pairs] * rise - used.T.ravel()[rivalries.pairs] * fall
            alpha = (alpha + change).clip(0, upper)
        return alpha

    def certificate(self, solution: Solution, b: Floats, tol: float) -> Certificate:
        """Judge α and b. The margins stand where a binary machine has y f(x)."""
        alpha, residual = solution.beta, solution.gradient - self.rivalries.leads(b)
        # Weak duality holds where Aα = 0. Spread over the errors, this charges for any miss.
        miss = 3 * abs(b @ self.rivalries.outflow(alpha)) / (alpha.sum() or 1.0)
        error = miss + 4 * EPSILON * np.abs(b).max()
        if solution.primal is None:
            return certificate_of(self.box, alpha, residual, solution.error + error, 0.0, tol)
        primal = replace(solution.primal, gradient=residual, error=solution.primal.error + error)
        return linear_certificate(self.box, alpha, primal, 0.0, tol)

    def better(self, one: Solution, other: Solution, tol: float) -> Solution:
        """Choose by the violation where either meets `tol`, and otherwise by the primal."""

        def rank(solution: Solution) -> tuple[float, float]:
            alpha, gradient = solution.beta, solution.gradient
            violation = self.violation(alpha, gradient, solution.error)
            if violation <= tol:
                return -np.inf, violation
            b = self.intercepts(alpha, gradient, np.zeros(self.rivalries.n_classes), tol)
            return self.certificate(solution, b, tol).primal, violation

        return min(one, other, key=rank)

    def best_scale(self, solution: Solution, b: Floats) -> float:
        """Return 1, or the best power of ½ to scale a model by if it is worse than all zeros."""
        if self.box.is_hard:
            return 1.0
        w = None if solution.primal is None else solution.primal.w
        squared_norm = solution.beta @ (1 - solution.gradient) if w is None else w @ w
        margins = 1 - solution.gradient + self.rivalries.leads(b)

        def objective(scale: float) -> float:
            return float(scale**2 * squared_norm / 2 + self.box.upper @ hinge(scale * margins))

        if objective(1.0) <= objective(0.0):
            return 1.0
        return float(min(np.append(0.5 ** np.arange(1, 64), 0.0), key=objective))
