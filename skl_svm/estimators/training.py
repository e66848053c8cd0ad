"""The rows that take part in a fit, bound to their kernel."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm.estimators.inputs import Targets
from skl_svm.gram import Gram, gram_of, precomputed
from skl_svm.kernels import Kernel
from skl_svm.kernels.mercer import is_semidefinite_when_centred, is_symmetric
from skl_svm.multiclass.hierarchical import coded_tree
from skl_svm.multiclass.machine import Task
from skl_svm.multiclass.scheme import Classes, Scheme

# A user's kernel is judged on this many rows, spread over the data. The cost is cubic.
_JUDGED_ROWS = 512


@dataclass(frozen=True)
class Training:
    """A task on the rows and classes that carry weight, and where those are in the user's data."""

    task: Task
    rows: Indices
    classes: Indices
    is_trusted: bool
    """Whether the kernel is valid by construction."""

    @classmethod
    def of(cls, kernel: Kernel | str, X: Rows, targets: Targets, C: float) -> Self:
        return cls.on(bound_gram(kernel, X, np.flatnonzero(targets.weights)), kernel, targets, C)

    @classmethod
    def on(cls, gram: Gram, kernel: Kernel | str, targets: Targets, C: float) -> Self:
        """`gram` is that of the rows that carry weight."""
        weights = targets.weights
        rows = np.flatnonzero(weights)
        classes, codes = np.unique(targets.codes[rows], return_inverse=True)
        is_trusted = isinstance(kernel, Kernel) and kernel._is_trusted
        return cls(Task(gram, codes, _limits(C, weights[rows])), rows, classes, is_trusted)

    def at(self, C: float, targets: Targets) -> Self:
        """Return the same training at another C."""
        return replace(self, task=replace(self.task, limits=_limits(C, targets.weights[self.rows])))

    def described_classes(self, targets: Targets, hierarchy: Any) -> Classes:
        """Return what a scheme plans by, with the user's `hierarchy` of labels if there is one."""
        tree = None if hierarchy is None else coded_tree(hierarchy, targets.classes[self.classes])
        return Classes(len(self.classes), targets.weights[self.rows], tree)

    def looks_definite(self, least_rows: int = 0) -> bool:
        """Tell whether the kernel is positive semidefinite, as far as a sample of rows can show."""
        return self.is_trusted or _looks_definite(self.task.gram, max(least_rows, _JUDGED_ROWS))


@dataclass(frozen=True)
class Plan:
    """A checked fit, ready for its solvers. Only `training` depends on C."""

    X: Rows
    targets: Targets
    training: Training
    scheme: Scheme
    is_definite: bool

    @property
    def coding(self) -> NDArray[np.int8]:
        """The scheme's code matrix, with a column for each of the user's classes."""
        coding = np.zeros((len(self.scheme.coding), len(self.targets.classes)), np.int8)
        coding[:, self.training.classes] = self.scheme.coding
        return coding


def bound_gram(kernel: Kernel | str, X: Rows, rows: Indices) -> Gram:
    """Return the Gram of some of the user's rows, which are distinct and in order."""
    is_whole = len(rows) == X.shape[0]
    if isinstance(kernel, Kernel):
        return gram_of(kernel, X if is_whole else X[rows])
    matrix = _checked_precomputed(X)
    return precomputed(matrix if is_whole else matrix[np.ix_(rows, rows)])


def _limits(C: float, weights: Floats) -> Floats:
    with np.errstate(over="ignore"):
        limits = C * weights
    if np.isfinite(C) and not (limits.min() > 1e-150 and limits.max() < 1e150):
        raise ValueError("C times each weight above zero must lie between 1e-150 and 1e150.")
    return limits


def _checked_precomputed(X: Rows) -> Floats:
    if X.shape[0] != X.shape[1]:
        raise ValueError(f"A precomputed kernel must be a square matrix, not of shape {X.shape}.")
    matrix = X.toarray() if sparse.issparse(X) else X
    if not is_symmetric(matrix):
        raise ValueError("A precomputed kernel must be a symmetric matrix, and this one is not.")
    return matrix


def _looks_definite(gram: Gram, most_rows: int) -> bool:
    rows = np.linspace(0, len(gram) - 1, min(len(gram), most_rows)).round().astype(np.intp)
    sample = gram.block(rows, rows)
    if not is_symmetric(sample):
        raise ValueError("The kernel is not symmetric: k(x, z) differs from k(z, x) on these rows.")
    return is_semidefinite_when_centred(sample)
