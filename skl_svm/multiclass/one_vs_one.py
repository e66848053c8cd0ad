"""A machine per pair of classes. Votes decide, and scores break ties."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Mask
from skl_svm.multiclass.scheme import UNSETTLED, Classes, Scheme, Task


class OneVsOne(Scheme):
    """The pairs (0, 1), (0, 2), …, (1, 2), …, each positive for its later class.

    With two classes this is the plain binary machine.
    """

    @classmethod
    def plan(cls, task: Task, classes: Classes) -> Self:
        earlier, later = np.triu_indices(classes.count, 1)
        unit = np.eye(classes.count, dtype=np.int8)
        return cls(unit[later] - unit[earlier])

    @cached_property
    def _sides(self) -> Any:
        return sparse.csr_array(self.coding.T).astype(np.float64)

    def class_scores(self, scores: Floats) -> Floats:
        n_rows, n_opponents = scores.shape[1], self.coding.shape[1] - 1
        sums = self._sides @ np.concatenate([np.sign(scores), scores], axis=1)
        votes, totals = (n_opponents + sums[:, :n_rows]) / 2, sums[:, n_rows:]
        return votes + totals / (3 * (np.abs(totals) + 1))  # Under a third of a vote, as in SVC.

    def _winners(self, scores: Floats, error: Floats | float) -> Indices:
        if len(scores) > 1:
            return super()._winners(scores, error)
        is_doubtful = np.abs(scores[0]) <= error[0] if isinstance(error, np.ndarray) else False
        return np.where(is_doubtful, UNSETTLED, scores[0] > 0)  # One vote needs no count.

    def is_settled(self, scores: Floats, error: Floats, winners: Indices) -> Mask:
        sides, n_classes = self._sides, self.coding.shape[1]
        duels = sides.indices.reshape(n_classes, -1)[winners].T
        signs = sides.data.reshape(n_classes, -1)[winners].T
        columns = np.arange(len(winners))
        return np.all(signs * scores[duels, columns] > error[duels, columns], axis=0)
