"""A machine per class, against all the others. The highest score wins."""

from typing import Self

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Mask
from skl_svm.multiclass.scheme import Classes, Scheme
from skl_svm.multiclass.task import Task


class OneVsRest(Scheme):
    @classmethod
    def plan(cls, task: Task, classes: Classes) -> Self:
        return cls(2 * np.eye(classes.count, dtype=np.int8) - 1)

    def class_scores(self, scores: Floats) -> Floats:
        return scores

    def is_settled(self, scores: Floats, error: Floats, winners: Indices) -> Mask:
        least = (scores - error)[winners, np.arange(len(winners))]
        return np.count_nonzero(scores + error >= least, axis=0) == 1
