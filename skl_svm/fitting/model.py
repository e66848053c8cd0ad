"""Fitted models: machines, how their fit went, and the rule that reads their scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skl_svm._runtime.arrays import Floats, Indices, Rows, dense
from skl_svm._runtime.memory import check_memory
from skl_svm.fitting.machines import Machines
from skl_svm.fitting.probabilities import log_probabilities
from skl_svm.fitting.report import Report
from skl_svm.gram.expansion import centred_diagonal
from skl_svm.kernels import Kernel
from skl_svm.kernels.reduction import linear_map
from skl_svm.multiclass.one_vs_one import OneVsOne
from skl_svm.multiclass.scheme import Scheme, Tree


@dataclass(frozen=True, eq=False)
class Model:
    machines: Machines
    report: Report

    def scores(self, X: Rows) -> Floats:
        """Return the first machine's score."""
        return self.machines.decode(X, lambda scores, _: scores[0])


@dataclass(frozen=True, eq=False)
class TubeModel(Model):
    """A regressor."""

    epsilon: float


@dataclass(frozen=True, eq=False)
class BallModel(Model):
    """A ball about c = Σβⱼφ(xⱼ)/Σβ. Distances do not depend on the origin, so K serves for k."""

    radius: float
    diagonal: float | None
    """A precomputed kernel's k(x, x), if it is the same for all training rows."""

    def scores(self, X: Rows, diagonal: Floats | None = None) -> Floats:
        """Return R² − ‖φ(x) − c‖². `diagonal` is k(x, x), for a precomputed kernel."""
        kernel, origin = self.machines.kernel, self.machines.origin
        if isinstance(kernel, Kernel):
            if diagonal is not None:
                raise ValueError('diagonal applies only to kernel="precomputed".')
            explicit = self.machines.weights is not None
            diagonal = centred_diagonal(kernel, origin, X, explicit=explicit)
        elif diagonal is None and self.diagonal is None:
            raise ValueError(
                "A distance needs k(x, x), which this precomputed kernel varies from row to row. "
                "Pass it for the new rows, as in predict(K, diagonal=...)."
            )
        own = self.diagonal if diagonal is None else diagonal
        return 2 * super().scores(X) / self.machines.coefficients.sum() - own

    @cached_property
    def plain_intercepts(self) -> Floats:
        """The b of the score 2(Σβⱼk(xⱼ, x) + b)/Σβ − k(x, x), read off at a support vector."""
        kernel, vectors, beta = (
            self.machines.kernel,
            self.machines.vectors,
            self.machines.coefficients,
        )
        if not isinstance(kernel, Kernel):
            return self.machines.intercepts.copy()
        lean = self.machines.lean_vectors()
        values = kernel(lean, lean[:1])
        return beta.sum() * (self.scores(vectors[:1]) + values[0]) / 2 - beta @ values[:, 0]

    def plain_weights(self) -> Floats:
        """Return the w of Σβⱼk(xⱼ, x) = w·x, for a linear kernel."""
        machines = self.machines
        machines.check_linear()
        assert isinstance(machines.kernel, Kernel)
        root = linear_map(machines.kernel, machines.vectors.shape[1])
        return np.dot(
            np.dot(dense(machines.coefficients @ machines.vectors), root), np.transpose(root)
        )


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
    sigmoids: Floats | None = None
    """A row (a, c) for each machine: its log-odds are af + c."""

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

    def log_probabilities(self, X: Rows) -> Floats:
        """Return a column per class."""
        assert self.sigmoids is not None
        a, c = np.hsplit(self.sigmoids, 2)
        result = np.full((X.shape[0], len(self.classes)), -np.inf)
        result[:, self.present] = self.machines.decode(
            X, lambda scores, _: log_probabilities(self.scheme, a * scores + c, len(self.present))
        )
        return result

    def predict(self, X: Rows, *, by_votes_alone: bool = False) -> NDArray[Any]:
        """Return each row's label. By the votes of pairs alone, a tie goes to the earliest."""
        scheme = self._voting if by_votes_alone else self.scheme
        with self.machines.team(X):
            return self.classes[self.present[scheme.predict(self.machines.expansion, X)]]

    @cached_property
    def _voting(self) -> Scheme:
        return _Voting(len(self.present))

    @cached_property
    def coding(self) -> NDArray[np.int8]:
        """The scheme's code matrix, with a column for each of the user's classes."""
        shape = len(self.machines.intercepts), len(self.classes)
        cure = "The machines of one-vs-one are in the order of itertools.combinations(classes_, 2)."
        check_memory(2 * shape[0] * shape[1], f"To build coding_, of shape {shape},", cure)
        coding = np.zeros(shape, np.int8)
        coding[:, self.present] = self.scheme.coding
        return coding


class _Voting(OneVsOne):
    """One-vs-one whose scores break no tie."""

    def class_scores(self, scores: Floats) -> Floats:
        return super().class_scores(np.where(scores < 0, -1.0, 1.0)).round()
