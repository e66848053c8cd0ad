"""The kinds of machine, each with the numbers that a user sets for it."""

import math
from dataclasses import dataclass
from typing import TypeAlias

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram
from skl_svm.multiclass.scheme import Task


@dataclass(frozen=True)
class Margin:
    """The soft margin, or with an infinite C the hard one."""

    C: float = math.inf

    def task(self, gram: Gram, codes: Indices, weights: Floats) -> Task:
        return Task(gram, codes, _limits(self.C, weights))


Objective: TypeAlias = Margin


def _limits(C: float, weights: Floats) -> Floats:
    if math.isfinite(C) and not (
        C * float(weights.min()) > 1e-150 and C * float(weights.max()) < 1e150
    ):
        raise ValueError("C times each weight above zero must lie between 1e-150 and 1e150.")
    return C * weights
