"""A machine per pair of classes. Votes decide, and scores break ties."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Mask
from skl_svm.multiclass.machine import Task
from skl_svm.multiclass.scheme import Classes, Scheme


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
        n_opponents = self.coding.shape[1] - 1
        votes = (n_opponents + self._sides @ np.sign(scores)) / 2
        totals = self._sides @ scores
        return votes + totals / (3 * (np.abs(totals) + 1))  # Under a third of a vote, as in SVC.

    def is_settled(self, scores: Floats, error: Floats, winners: Indices) -> Mask:
        sides, n_classes = self._sides, self.coding.shape[1]
        duels = sides.indices.reshape(n_classes, -1)[winners].T
        signs = sides.data.reshape(n_classes, -1)[winners].T
        columns = np.arange(len(winners))
        return np.all(signs * scores[duels, columns] > error[duels, columns], axis=0)
