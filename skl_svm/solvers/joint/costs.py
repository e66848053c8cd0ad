"""What each exact method would cost, in bytes and in multiply-adds of a matrix product."""

import math
from functools import cached_property

import numpy as np
from scipy import linalg

from skl_svm._runtime.arrays import EPSILON, Floats
from skl_svm.gram import Gram, LinearGram
from skl_svm.solvers import chunking, qp
from skl_svm.solvers.active_set import centred
from skl_svm.solvers.joint.problem import JointProblem
from skl_svm.solvers.solution import Budget

NEW_VARIABLES = 512
"""Variables beside the free ones in a chunk. More take fewer rounds, each at a cubic cost."""
# A dense solve's work: per cubed variable, and per call.
_WORK_PER_CUBE, _WORK_PER_CALL = 10, 1e9
# A low-rank solve's iterations, and the work of one pass over a variable in NumPy.
_LOW_RANK_ITERATIONS, _WORK_PER_PASS = 50, 500
# A kernel's rank is judged on this many rows, and is taken to grow by this factor on all of them.
_RANK_ROWS, _RANK_GROWTH = 512, 1.5
# A curvature under this share of 1/C hardly moves a score.
_FLAT = 1e-3
# With this many α above 0, each class has about one free variable for each direction that curves.
_FREE_SUPPORT = 6000
# About this share of that estimate is free in a Newton step.
_USUALLY_FREE = 0.75
# A Newton step's work for each entry of K, with its share of the dearer first steps.
_STEP_WORK_PER_ENTRY = 200


def has_few_columns(gram: Gram, n_classes: int) -> bool:
    """Tell whether a linear kernel's columns give a much smaller system than the variables do."""
    is_large = len(gram) * (n_classes - 1) > NEW_VARIABLES
    return isinstance(gram, LinearGram) and is_large and 2 * gram.width < len(gram)


def bytes_needed(gram: Gram, n_classes: int) -> int:
    """Return the peak memory of solving a problem whole."""
    if isinstance(gram, LinearGram) and has_few_columns(gram, n_classes):
        return _low_rank_bytes(len(gram), n_classes, gram.width)
    return qp.bytes_needed(len(gram) * (n_classes - 1))


def _low_rank_bytes(n_rows: int, n_classes: int, rank: int) -> int:
    vectors = n_rows * ((n_classes - 1) * (4 * n_classes + 60) + 2 * rank)
    return qp.bytes_needed(n_classes * rank) + 8 * vectors


class Costs:
    """The work of each method on one problem. It is infinite where the memory is not there."""

    def __init__(self, gram: Gram, problem: JointProblem, budget: Budget) -> None:
        self._gram, self._budget = gram, budget
        self._n_variables, self._n_classes = len(problem), problem.rivalries.n_classes
        self._limits = problem.box.upper

    @cached_property
    def flat(self) -> float:
        """The curvature that a low-rank factor may leave out."""
        rounding = 1e3 * EPSILON * np.median(self._gram.scales.sizes) ** 2
        return float(max(_FLAT / np.median(self._limits), rounding))

    @cached_property
    def _curvatures(self) -> Floats:
        """The pivots of a sample of the kernel, from the largest down."""
        gram = self._gram
        rows = np.unique(np.linspace(0, len(gram) - 1, _RANK_ROWS).astype(np.intp))
        K = centred(gram.square(rows), gram.scales.sizes[rows])
        factor, _, rank, _ = linalg.lapack.dpstrf(K, tol=self.flat)
        return factor.diagonal() ** 2 * (np.arange(len(rows)) < rank)

    @property
    def rank(self) -> int:
        """About the number of directions in which the kernel curves by more than `flat`."""
        if isinstance(self._gram, LinearGram):
            return self._gram.width
        rank = int(_RANK_GROWTH * np.count_nonzero(self._curvatures)) + 1
        return rank if rank < len(self._curvatures) else len(self._gram)

    def _most_free(self, n_support: int) -> float:
        """Estimate the free variables at the optimum, by the directions that curve over 1/C."""
        if isinstance(self._gram, LinearGram):
            return self._n_classes * self._gram.width
        count = np.count_nonzero(self._curvatures > self.flat / _FLAT)
        if count > 0.9 * len(self._curvatures):
            return math.inf
        return (self._n_classes - 1) * count * math.sqrt(max(n_support / _FREE_SUPPORT, 0.3))

    def dense(self) -> float:
        if self._n_variables > chunking.largest_chunk(self._budget):
            return math.inf
        return _WORK_PER_CUBE * self._n_variables**3 + _WORK_PER_CALL

    def low_rank(self) -> float:
        n_rows, k, rank = len(self._gram), self._n_classes, self.rank
        too_large = _low_rank_bytes(n_rows, k, rank) > self._budget.cache_bytes
        if too_large or 2 * rank >= n_rows or self._n_variables <= NEW_VARIABLES:
            return math.inf
        per_variable = rank**2 + _WORK_PER_PASS * (k + 16)
        return _LOW_RANK_ITERATIONS * (self._n_variables * per_variable + (k * rank) ** 3 / 3)

    def chunked(self, n_support: int, n_free: int) -> float:
        """Estimate the chunks from an α with this many variables above 0, and free."""
        n_free = int(min(n_free, self._most_free(n_support)))
        n_new = max(NEW_VARIABLES, n_free)
        chunk = min(n_free + n_new, chunking.largest_chunk(self._budget))
        update = chunk * len(self._gram) * (self._gram.entry_cost + self._n_classes)
        update += 20 * _WORK_PER_PASS * self._n_variables
        n_rounds = 6 + 4 * n_support / min(n_new, chunk)
        return n_rounds * (_WORK_PER_CUBE * chunk**3 + _WORK_PER_CALL + update)

    def newton(self, n_support: int, n_free: int) -> float:
        """Estimate Newton's method on a kernel. Its steps grow with the free variables."""
        largest = chunking.largest_chunk(self._budget)
        side = min(n_free, _USUALLY_FREE * self._most_free(n_support))
        if isinstance(self._gram, LinearGram) or np.isinf(self._limits[0]) or 2 * side > largest:
            return math.inf
        entries = min(len(self._gram), largest) ** 2
        step = side**3 + 2 * _WORK_PER_PASS * side**2 + _STEP_WORK_PER_ENTRY * entries
        return 4 * _WORK_PER_CALL + (20 + side / 10) * step

    def are_below(self, work: float, n_support: int, n_free: int) -> bool:
        """Tell whether some method takes less than this work."""
        if work < 4 * _WORK_PER_CALL:  # Only a dense solve can, so spare the look at the rank.
            return self.dense() < work
        iterative = self.chunked(n_support, n_free), self.newton(n_support, n_free)
        return min(self.dense(), self.low_rank(), *iterative) < work
