"""What each method costs, in bytes and in one unit of work: a multiply-add of a matrix product.

Methods hand over by counted work and never by the clock, so fits are reproducible.
`python -m benchmarks.costs` measures these figures again.
"""

import math
from functools import cached_property

import numpy as np
from scipy import linalg

from skl_svm.gram import Gram
from skl_svm.gram.joint import AnyFeatures, JointHessian
from skl_svm.problems import Problem

CALL = 2e6
"""A round of Python: a few dozen NumPy calls."""
PAIR_STEP = 25
"""A step of SMO, for each variable of its block."""
VISIT = 400
"""A compiled loop's visit to a row, beside the row's entries."""
DENSE_ENTRY, SPARSE_ENTRY = 6, 20
"""An entry of a row, in such a visit."""
SPARSE_PRODUCT = 40
"""A multiply-add of a sparse matrix product."""
QP_CUBE, QP_CALL = 10, 5e8
"""An interior point with its finish: for each cubed variable, and for each call."""
LONGEST_CALL = 2e9
"""The most that a compiled loop does before it returns, which keeps Ctrl-C prompt."""

LARGEST_SIDE = 2048
"""The largest linear system that is factored: a third of a second. Larger ones are iterated."""
NEW_VARIABLES = 512
"""Variables beside the free ones in a chunk. More take fewer rounds, each at a cubic cost."""

# The passes of a usual run of conjugate gradients.
_CG_PASSES = 100
# The Gram, its centred copy, a factor, and two more while the finish inverts.
_QP_MATRICES = 5
# CVXOPT's vectors, and the d×d matrices of a low-rank factorisation.
_LOW_RANK_VECTORS, _LOW_RANK_MATRICES = 60, 4
# A kernel's curvature is judged on this many rows.
_JUDGED_ROWS = 512


def dense_bytes(n_variables: int) -> int:
    """Return the peak memory of an interior point on the whole Hessian."""
    return _QP_MATRICES * 8 * n_variables**2


def low_rank_bytes(n_variables: int, width: int) -> int:
    """Return the peak memory of an interior point on features, beside copies of the rows."""
    return 8 * (_LOW_RANK_VECTORS * n_variables + _LOW_RANK_MATRICES * width**2)


def largest_chunk(cache_bytes: float) -> int:
    return max(2 * NEW_VARIABLES, int((cache_bytes / dense_bytes(1)) ** 0.5))


def newton_on_features(Z: AnyFeatures, n_free: int) -> float:
    """Estimate a whole solve. Its steps grow with the variables on the margin."""

    def system(n_rows: int) -> float:
        side, entries = min(n_rows, Z.width), n_rows * Z.row_entries
        if side > LARGEST_SIDE:
            return _CG_PASSES * entries * SPARSE_PRODUCT
        entry_cost = 0.5 if Z.row_entries == Z.width else SPARSE_PRODUCT
        return side**3 / 3 + entries * entry_cost * min(side, Z.row_entries)

    side = min(n_free, Z.width)
    n_steps = 20 + (side / 10 if side <= LARGEST_SIDE else 0)
    # Free variables far beyond the number of columns are gone after the first few steps.
    return 4 * system(n_free) + n_steps * (CALL + system(min(n_free, 10 * side)))


class OnKernel:
    """The work of the exact methods on a kernel. It is infinite where the memory is not there."""

    def __init__(self, Q: Gram, problem: Problem, cache_bytes: float) -> None:
        self._Q, self._problem, self._largest = Q, problem, largest_chunk(cache_bytes)

    @cached_property
    def _most_free(self) -> float:
        """Estimate the free variables at the optimum, by the directions that curve over 1/C."""
        Q, problem = self._Q, self._problem
        if problem.is_hard:
            return math.inf
        gram, n_scores = (
            (Q.gram, Q.contrasts.n_classes - 1) if isinstance(Q, JointHessian) else (Q, 1)
        )
        rows = np.unique(np.linspace(0, len(gram) - 1, _JUDGED_ROWS).astype(np.intp))
        K = gram.centred(rows).square(np.arange(len(rows)))
        rank = linalg.lapack.dpstrf(K, tol=1 / np.median(problem.upper - problem.lower))[2]
        return math.inf if rank > len(rows) / 2 else n_scores * rank

    def chunking(self, n_free: int) -> float:
        n_variables = len(self._problem)
        chunk = min(n_variables, n_free + max(NEW_VARIABLES, n_free // 2))
        if chunk > self._largest:
            return math.inf
        n_rounds = 1 if chunk == n_variables else 2 + n_variables / chunk / 2
        return n_rounds * (QP_CUBE * chunk**3 + QP_CALL)

    def newton(self, n_free: int) -> float:
        side = min(n_free, self._most_free)
        if self._problem.is_hard or 2 * side > self._largest:
            return math.inf
        entries = min(len(self._Q), self._largest) ** 2
        return 8 * QP_CALL + (20 + side / 10) * (side**3 + 1000 * side**2 + DENSE_ENTRY * entries)

    def least(self, n_free: int, work: float) -> float:
        """Return the cheaper one. Until so much work is done, neither is worth a look."""
        if work < QP_CALL:
            return QP_CALL
        chunking = self.chunking(n_free)
        return min(chunking, 8 * QP_CALL if work < 8 * QP_CALL else self.newton(n_free))
