"""What each method costs, in bytes and in one unit of work: a multiply-add of a matrix product.

Methods hand over by counted work and never by the clock, so fits are reproducible.
`python -m benchmarks.costs` measures these figures again.
"""

import math
from functools import cached_property, partial

from skl_svm.gram import Gram
from skl_svm.problems import Problem
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.pivots import Pivots

CALL = 2e6
"""A round of Python: a few dozen NumPy calls."""
PAIR_STEP = 25
"""A step of SMO, for each variable of its block."""
EXACT_ENTRY = 200
"""An entry in float64. A wide Gaussian's costs less, and a narrow one's, by differences, more."""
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

FEWEST_SWEEPS = 100
"""With a ridge, coordinate descent seldom needs fewer. A system that costs less is solved."""
LARGEST_SIDE = 2048
"""The largest linear system that is factored: a third of a second. Larger ones are iterated."""
NEW_VARIABLES = 512
"""Variables beside the free ones in a chunk. More take fewer rounds, each at a cubic cost."""

# What Newton's method on a kernel costs at least, with a chunk after it.
_LEAST_SOLVE = 8 * QP_CALL
# The passes of a usual run of conjugate gradients.
_CG_PASSES = 100
# The Newton steps of a squared loss on which sweeps are slow.
_SQUARED_STEPS = 24
# The Gram, its centred copy, a factor, and two more while the finish inverts.
_QP_MATRICES = 5
# CVXOPT's vectors, and the d×d matrices of a low-rank factorisation.
_LOW_RANK_VECTORS, _LOW_RANK_MATRICES = 60, 4
# A Newton step on a kernel: for each entry among the free variables.
_FREE_ENTRY = 1000


def dense_bytes(n_variables: int) -> int:
    """Return the peak memory of an interior point on the whole Hessian."""
    return _QP_MATRICES * 8 * n_variables**2


def low_rank_bytes(n_variables: int, width: int) -> int:
    """Return the peak memory of an interior point on features, beside copies of the rows."""
    return 8 * (_LOW_RANK_VECTORS * n_variables + _LOW_RANK_MATRICES * width**2)


def interior_point(n_variables: float) -> float:
    return QP_CUBE * n_variables**3 + QP_CALL


def largest_chunk(cache_bytes: float) -> int:
    return max(2 * NEW_VARIABLES, int((cache_bytes / dense_bytes(1)) ** 0.5))


def sweep(n_rows: float, n_sparse: float, n_dense: float = 0.0) -> float:
    """A visit to each of so many rows, with so many entries in all."""
    return VISIT * n_rows + SPARSE_ENTRY * n_sparse + DENSE_ENTRY * n_dense


def system(width: float, row_entries: float, n_rows: float) -> float:
    """The linear system of a Newton step."""
    side, entries = min(n_rows, width), n_rows * row_entries
    if side > LARGEST_SIDE:
        return _CG_PASSES * entries * SPARSE_PRODUCT
    entry_cost = 0.5 if row_entries == width else SPARSE_PRODUCT
    return side**3 / 3 + entries * entry_cost * min(side, row_entries)


def active_set(width: float, row_entries: float, n_rows: int) -> float:
    """A system on the columns, and a step that bends at about one of their bounds in ten."""
    side = min(width, LARGEST_SIDE)
    return system(side, row_entries, max(n_rows, side)) + 3 * side**3 + side * CALL / 40


def newton_on_features(width: float, row_entries: float, n_free: int, *, is_squared: bool) -> float:
    """Estimate a whole solve. Under the hinge, its steps grow with the variables on the margin."""
    if is_squared:
        return _SQUARED_STEPS * (CALL + system(width, row_entries, n_free))
    side = min(n_free, width)
    n_steps = 20 + (side / 10 if side <= LARGEST_SIDE else 0)
    # Free variables far beyond the number of columns are gone after the first few steps.
    later = system(width, row_entries, min(n_free, 10 * side))
    return 4 * system(width, row_entries, n_free) + n_steps * (CALL + later)


def carries_weights(Q: Gram) -> bool:
    """Tell whether Newton's method solves for w. Beside a rest, it writes the features out."""
    return not Q.has_rest or 0 < Q.width <= LARGEST_SIDE


class ExactMethods:
    """The work of each method that can take over. It is infinite where memory is lacking."""

    def __init__(self, Q: Gram, problem: Problem, budget: Budget) -> None:
        self._Q, self._problem, self._budget = Q, problem, budget
        self._largest = largest_chunk(budget.cache_bytes)
        self._on_features = partial(newton_on_features, is_squared=problem.ridge is not None)
        self._n_scores = 1 if problem.variables is None else problem.variables.n_scores
        n_fitting = budget.cache_bytes / (2 * 8 * len(Q.distinct()))  # They are copied once.
        self.most_features = int(min(n_fitting, LARGEST_SIDE / self._n_scores))

    @cached_property
    def pivots(self) -> Pivots:
        gram = self._Q.distinct()
        return Pivots(
            gram.rest if carries_weights(self._Q) else gram, self._problem, self._budget.tol
        )

    def chunking(self, n_free: float) -> float:
        n_variables = len(self._problem)
        chunk = min(n_variables, n_free + max(NEW_VARIABLES, n_free // 2))
        if chunk > self._largest:
            return math.inf
        n_rounds = 1 if chunk == n_variables else 2 + n_variables / chunk / 2
        return n_rounds * interior_point(chunk)

    def newton(self, n_free: int) -> float:
        is_hinge = self._problem.ridge is None  # A ridge keeps every support vector free.
        side = min(n_free, self._n_scores * self.pivots.n_steep / 2) if is_hinge else n_free
        if self._problem.is_hard or 2 * side > self._largest:
            return math.inf
        n_rows = len(self._Q.distinct())
        step = side**3 + _FREE_ENTRY * side**2 + EXACT_ENTRY * min(n_rows, self._largest) * n_rows
        return _LEAST_SOLVE + (20 + side / 10) * step

    def low_rank(self, n_free: int) -> float:
        """Newton's method on features that span the kernel."""
        if self._problem.is_hard or self.pivots.rank > self.most_features:
            return math.inf
        width = self._n_scores * self.pivots.rank
        return _LEAST_SOLVE + 2 * self._on_features(width, width, n_free)

    def least(self, n_free: int, work: float) -> float:
        """Return the cheapest. Until some work is done, the pivots are not worth a look."""
        if not self._Q.has_rest:
            return self._on_features(self._Q.width, self._Q.row_entries, n_free)
        if work < _LEAST_SOLVE:
            return min(self.chunking(n_free), _LEAST_SOLVE)
        return min(self.chunking(n_free), self.newton(n_free), self.low_rank(n_free))
