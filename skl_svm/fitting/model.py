"""Fitted models: machines, how their fit went, and the rule that reads their scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm.fitting.machines import Machines
from skl_svm.fitting.report import Report
from skl_svm.multiclass.scheme import Scheme, Tree


@dataclass(frozen=True, eq=False)
class Model:
    machines: Machines
    report: Report


@dataclass(frozen=True, eq=False)
class ClassModel(Model):
    """A classifier."""

    classes: NDArray[Any]
    class_weight: Floats
    present: Indices
    """The classes that had weight. The scheme knows only those."""
    multiclass: str
    scheme: Scheme
    hierarchy: Tree
    """Nested pairs of labels, if a hierarchy was asked for."""

    def class_scores(self, X: Rows) -> Floats:
        """Return a column per class, or for two classes the one machine's score."""

        def by_class(scores: Floats, error: Floats | float) -> Floats:
            if len(self.classes) == 2:
                return scores[0]
            present = self.scheme.class_scores(scores).T
            # A class that had no weight comes last in every row.
            result = np.repeat(present.min(axis=1, keepdims=True) - 1, len(self.classes), axis=1)
            result[:, self.present] = present
            return result

        return self.machines.decode(X, by_class)

    def predict(self, X: Rows) -> NDArray[Any]:
        with self.machines.team(X):
            return self.classes[self.present[self.scheme.predict(self.machines.expansion, X)]]

    @cached_property
    def coding(self) -> NDArray[np.int8]:
        """The scheme's code matrix, with a column for each of the user's classes."""
        coding = np.zeros((len(self.machines.intercepts), len(self.classes)), np.int8)
        coding[:, self.present] = self.scheme.coding
        return coding
