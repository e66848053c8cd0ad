"""A proximal step on a linear joint dual, put in the binary form of `solvers.linear.stage`.

Only differences between classes count, so W = EV and b = Ec for an orthonormal basis E of the
vectors that sum to 0. A variable's margin is then (Eᵀa ⊗ z)·V + (Eᵀa)·c.

E's first column rises evenly, so r = own − rival is a multiple of (Eᵀa)₁ and is never 0. Divided
by r, every margin has the same intercept c₁, as in a binary machine with β = rα. The other
intercepts are weights on constant columns, under a faint penalty on how far they move in the step.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram.linear import Features
from skl_svm.solvers.joint.problem import JointProblem
from skl_svm.solvers.linear.stage import Stage
from skl_svm.solvers.problem import Problem

# Moving an intercept by 1 leaves Aα off by this share of the largest α, which is its rounding.
_LEAK = 1e-15


@dataclass(frozen=True)
class Iterate:
    """α, and the scores ZWᵀ + b that go with it."""

    alpha: Floats
    W: Floats
    b: Floats


def bytes_per_variable(Z: Features, n_classes: int) -> float:
    """Return what a stage holds for each of its variables, with the copies in transit."""
    return 32 * n_classes * (Z.row_entries + 1)


class LinearStage(Stage):
    """The step from `centre` on some variables, while the others stay still."""

    def __init__(
        self,
        Z: Features,
        problem: JointProblem,
        centre: Iterate,
        variables: Indices,
        stiffness: Floats,
        residuals: Floats,
        largest_alpha: float,
    ) -> None:
        k, among = problem.rivalries.n_classes, problem.rivalries[variables]
        self._E = E = np.linalg.qr(np.column_stack([np.ones(k), np.arange(k), np.eye(k)]))[0][:, 1:]
        self._r = r = (among.own - among.rival).astype(np.float64)
        self._limits = problem.box.upper[variables]
        self._constants = np.full(k - 1, (_LEAK * largest_alpha) ** -0.5)
        self._constants[0] = 1 / (E[1, 0] - E[0, 0])
        self._cut, self._variables = Z.dense.shape[1], variables
        self._held = held = centre.alpha.copy()
        held[variables] = 0.0

        leads = (E[among.own] - E[among.rival]) / r[:, np.newaxis]
        held_W = Z.combination(problem.rivalries.coefficients(held, len(Z))).T
        held_outflow = self._constants * (problem.rivalries.outflow(held) @ E)
        c = centre.b @ E / self._constants
        lower, upper = np.sort([np.zeros(len(r)), r * self._limits], axis=0)
        super().__init__(
            _expanded(Z[among.rows], leads, self._constants),
            Problem(1 / r, lower, upper, -held_outflow[0]),
            self._flat(held_W, c + held_outflow)[:-1],
            r * centre.alpha[variables],
            r**2 * stiffness,
            residuals / r,
            self._flat(centre.W, c),
        )

    def _flat(self, W: Floats, c: Floats) -> Floats:
        V = self._E.T @ W
        return np.concatenate([c[1:], V[:, : self._cut].ravel(), V[:, self._cut :].ravel(), c[:1]])

    def violation(self) -> float:
        return float(2 * np.abs(self._r * (self.beta - self._centre) / self._stiffness).max())

    def iterate(self) -> Iterate:
        """Return where the step has come to."""
        E, side, alpha = self._E, self._E.shape[1], self._held.copy()
        is_full = self.beta == self._r * self._limits
        alpha[self._variables] = np.where(is_full, self._limits, np.abs(self.beta / self._r))
        c, dense, rare = np.split(self.plane[:-1], [side - 1, side - 1 + side * self._cut])
        V = np.hstack([dense.reshape(side, -1), rare.reshape(side, -1)])
        return Iterate(alpha, E @ V, E @ (self._constants * np.append(self.plane[-1], c)))


def _expanded(Z: Features, leads: Floats, constants: Floats) -> Features:
    """Return the constant columns, and then each row's Kronecker product with its leads."""
    columns = leads.T[:, :, np.newaxis]
    dense = np.hstack([(leads * constants)[:, 1:], *(columns * Z.dense)])
    if Z.sparse is None:
        return Features(dense, None)
    return Features(dense, sparse.hstack([Z.sparse.multiply(each) for each in columns]).tocsr())
