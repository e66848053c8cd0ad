"""A linear joint machine's W, carried beside α as `skl_svm.solvers.primal` carries a binary w."""

from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm.gram import LinearGram
from skl_svm.solvers.joint.curvature import Curvature
from skl_svm.solvers.primal import Primal, pull, sum_rounding
from skl_svm.solvers.solution import Solution


class LinearCurvature(Curvature):
    """Q on features Z. Its solutions take their gradient from W, which has a row per class."""

    gram: LinearGram

    def with_weights(self, solution: Solution, W: Floats | None = None) -> Solution:
        """Judge a solution of the whole problem by W, which by default is BᵀZ."""
        gram, rivalries = self.gram, self.rivalries
        B, zeros = rivalries.coefficients(solution.beta, len(gram)), np.zeros(len(gram))
        parts = [
            Primal.of(gram, zeros, B[:, c], None if W is None else W[c]) for c in range(B.shape[1])
        ]

        drifts = [part.drift for part in parts]
        if W is not None and any(each.any() for each in drifts):
            drifts = list(self._drift(B, W).T)

        def of_both_classes(by_class: list[Floats]) -> Floats:
            table = np.array(by_class)
            return table[rivalries.own, rivalries.rows] + table[rivalries.rival, rivalries.rows]

        primal = Primal(
            w=np.concatenate([part.w for part in parts]),
            gradient=1 + rivalries.margins(np.column_stack([part.gradient for part in parts])),
            error=of_both_classes([part.error for part in parts]),
            drift=of_both_classes(drifts),
            dual_squared_norm=sum(part.dual_squared_norm for part in parts),
        )
        error = primal.error + primal.drift
        return replace(solution, gradient=primal.gradient, error=error, primal=primal)

    def _drift(self, B: Floats, W: Floats) -> Floats:
        """Bound how far each score moves from W to BᵀZ, beyond the rounding of that sum.

        Each class's sum is also minus those of the others, so the classes share their rounding.
        """
        Z = self.gram.features
        implied, magnitudes = np.stack([pull(Z, beta) for beta in B.T], axis=1)
        blur = sum_rounding(int(B.any(axis=1).sum())) * magnitudes.max(axis=0)
        excess = np.maximum(np.abs(W - implied) - blur, 0.0).T
        blocks = Z.blocks(np.arange(len(Z)))
        return np.vstack([block.mapped(np.abs).times(excess) for _, block in blocks])

    def weights(self, solution: Solution) -> Floats:
        """Return the W that a solution carries."""
        assert solution.primal is not None
        return solution.primal.w.reshape(self.rivalries.n_classes, -1)

    def scaled(self, solution: Solution, scale: float) -> Solution:
        return self.with_weights(super().scaled(solution, scale), scale * self.weights(solution))

    def intercept_shifts(self, solution: Solution) -> Floats:
        shifts = self.weights(solution) @ self.gram.origin
        return shifts - shifts.mean()
