"""Coefficients on given vectors that come nearest to a model's scores on some rows.

    minimise ½ Σ wᵢ ‖Bᵀkᵢ + b − fᵢ‖²,

where kᵢ is a row's kernel values, and fᵢ the part of its scores that the model's vectors give.
"""

import copy
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import randomized_svd

from skl_svm._runtime.arrays import BLOCK_VALUES, Floats, Rows
from skl_svm._runtime.threads import parallel_map
from skl_svm.model import Model

# As a share of the mean diagonal. It keeps vectors that meet from making the system singular.
_RIDGE = 1e-9
# The weight, in a machine, of the rows of classes that take no part in it.
_BYSTANDERS = 0.01


class LeastSquares:
    """The kernel values come as blocks of rows."""

    def __init__(self, model: Model, X: Rows) -> None:
        held, scores, weights = model.expansion, model.machine_scores(X), np.ones(X.shape[0])
        self._scheme = model.classes and model.classes.scheme
        if self._scheme:  # Rows count for less the further they are from changing their class.
            self._codes = self._scheme.class_scores(scores.T).argmax(axis=0)
            takes_part = self._scheme.by_class[self._codes].toarray() != 0
            weights /= 1 + np.where(takes_part, np.abs(scores), np.inf).min(axis=1) ** 2
        self.shares = weights / weights.sum()
        # Far from its vectors a detector's score is its intercept, which must stay an alarm.
        self._has_b = model.classes is not None or model.epsilon is not None
        f = scores - replace(held, coefficients=0 * held.coefficients).decode(X, lambda f, _: f.T)
        self._mean = self.shares @ f * self._has_b
        self._targets = f - self._mean
        self.size = float(np.sum(self.shares @ self._targets**2)) or 1.0
        """Twice the loss at B = 0."""

    def summarised(self) -> Self:
        """Return the fit to two principal components of the scores for each class."""
        if not self._scheme or len(self._mean) <= 2 * self._scheme.n_classes:
            return self
        twin, F = copy.copy(self), self._targets * np.sqrt(self.shares[:, np.newaxis])
        axes = randomized_svd(F, 2 * self._scheme.n_classes, random_state=0)[2].T
        twin._mean, twin._targets = self._mean @ axes, self._targets @ axes
        return twin

    def shared(self, blocks: list[Floats]) -> tuple[Floats, Floats, Floats]:
        """Return B, b and the residuals, where all machines weigh a row alike."""
        rows = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, blocks)]))]
        parts = list(zip(rows, blocks, strict=True))
        mean = reduce(np.add, [self.shares[at] @ K for at, K in parts]) * self._has_b
        systems = parallel_map(lambda part: self._normal(part[0], part[1] - mean), parts)
        B = _solved(*np.hsplit(reduce(np.add, systems), [len(mean)]))
        residuals = np.vstack(parallel_map(lambda K: K @ B, blocks)) - mean @ B - self._targets
        return B, self._mean - mean @ B, residuals

    def by_machine(self, blocks: list[Floats]) -> tuple[Floats, Floats]:
        """Return B and b, which each machine spends on the classes that it parts.

        That takes a matrix for each class. Where those would pass a gigabyte, the rows weigh alike.
        """
        scheme, n = self._scheme, blocks[0].shape[1]
        if not scheme or scheme.n_classes * n**2 > 128 * BLOCK_VALUES:
            return self.shared(blocks)[:2]
        mean = self.shares @ (K := np.vstack(blocks))
        A = np.c_[K - mean, np.full(len(K), K.std())]  # b's column is as large as the others.
        by_class = [self._codes == c for c in range(scheme.n_classes)]
        systems = parallel_map(lambda rows: self._normal(rows, A[rows]), by_class)
        of_all, (starts, classes, _) = _BYSTANDERS * reduce(np.add, systems), scheme.sides

        def machine(m: int) -> Floats:
            system = sum((systems[c] for c in classes[starts[m] : starts[m + 1]]), of_all)
            return _solved(system[:, : n + 1], system[:, n + 1 + m])

        B = np.column_stack(parallel_map(machine, range(len(self._mean))))
        return B[:-1], self._mean + A[0, -1] * B[-1] - mean @ B[:-1]

    def _normal(self, rows: Any, A: Floats) -> Floats:
        """Return [AᵀWA  AᵀWF] for these rows. A is overwritten."""
        A *= (roots := np.sqrt(self.shares[rows, np.newaxis]))
        return np.hstack([A.T @ A, A.T @ (self._targets[rows] * roots)])


def _solved(G: Floats, right: Floats) -> Floats:
    ridge = _RIDGE * G.diagonal().mean() or 1.0
    lower = np.linalg.cholesky(G + ridge * np.eye(len(G)))  # SciPy's would hold the GIL.
    return linalg.cho_solve((lower.T, False), right, check_finite=False)
