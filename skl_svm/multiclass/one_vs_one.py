"""A machine per pair of classes. Votes decide, and scores break ties."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skl_svm._runtime.arrays import Floats, Indices, Mask
from skl_svm.multiclass.scheme import UNSETTLED, Classes, Scheme
from skl_svm.multiclass.task import Sides, Task


class OneVsOne(Scheme):
    """The pairs (0, 1), (0, 2), …, (1, 2), …, each positive for its later class.

    With two classes this is the plain binary machine.
    """

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes

    @classmethod
    def plan(cls, task: Task, classes: Classes) -> Self:
        return cls(classes.count)

    @classmethod
    def of_coding(cls, coding: NDArray[np.int8]) -> Self:
        return cls(coding.shape[1])

    @property
    def layout(self) -> Any:
        return self.n_classes

    @cached_property
    def sides(self) -> Sides:
        classes = np.arange(self.n_classes)
        pairs = np.argwhere(classes[:, np.newaxis] < classes).ravel()
        return Sides(np.arange(0, len(pairs) + 1, 2), pairs, np.arange(len(pairs)) % 2 * 2.0 - 1)

    @cached_property
    def coding(self) -> NDArray[np.int8]:  # type: ignore[override]
        """It takes k³/2 bytes, so it is built only when it is asked for."""
        return self.by_class.T.astype(np.int8).toarray(order="C")

    def class_scores(self, scores: Floats) -> Floats:
        n_rows, n_opponents = scores.shape[1], self.n_classes - 1
        sums = self.by_class @ np.concatenate([np.sign(scores), scores], axis=1)
        votes, totals = (n_opponents + sums[:, :n_rows]) / 2, sums[:, n_rows:]
        return votes + totals / (3 * (np.abs(totals) + 1))  # Under a third of a vote, as in SVC.

    def _winners(self, scores: Floats, error: Floats | float) -> Indices:
        if len(scores) > 1:
            return super()._winners(scores, error)
        is_doubtful = np.abs(scores[0]) <= error[0] if isinstance(error, np.ndarray) else False
        return np.where(is_doubtful, UNSETTLED, scores[0] > 0)  # One vote needs no count.

    def is_settled(self, scores: Floats, error: Floats, winners: Indices) -> Mask:
        sides, n_classes = self.by_class, self.n_classes
        duels = sides.indices.reshape(n_classes, -1)[winners].T
        signs = sides.data.reshape(n_classes, -1)[winners].T
        columns = np.arange(len(winners))
        return np.all(signs * scores[duels, columns] > error[duels, columns], axis=0)
