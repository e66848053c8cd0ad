"""The exact finish of a joint machine: the proximal point method on the dual.

As in `solvers.linear.newton`, each stage moves α in a step of size σ, and σ grows. The unknowns of
a Newton step are W and b, so neither a large C nor column scales slow it much. A linear
machine's W keeps the digits that BᵀZ loses.
"""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.solvers import chunking
from skl_svm.solvers.joint.curvature import Curvature
from skl_svm.solvers.joint.kernel_stage import KernelStage
from skl_svm.solvers.joint.overlap import hulls_meet
from skl_svm.solvers.joint.problem import JointProblem
from skl_svm.solvers.joint.stage import Iterate, LinearStage, bytes_per_variable
from skl_svm.solvers.joint.weights import LinearCurvature
from skl_svm.solvers.solution import Budget, Solution, Status

# σ grows by this factor, or its square after an easy stage. More makes fewer stages, but harder.
_GROWTH, _EASY_STEPS = 5.0, 2
# σ as a multiple of the largest α: at most at the start, and at most at all.
_STIFFEST_START, _STIFFEST = 1e4, 1e10
# On a kernel, σ starts from this multiple of C. Less frees more variables, each at a cubic cost.
_SOFTEST_START = 5.0
# An early stage ends once what is left of it is this share of what it has gained.
_ROUGHNESS = 0.05
# Beside the variables that would move and as many again, a stage takes this many in case W swings.
_SPARE_VARIABLES = 2000
# Under this violation, a stage that fails to halve it has met rounding.
_NEAR_ROUNDING = 1e-7
# Under this one, σ only magnifies the rounding in α, so it falls again.
_EXACT = 1e-12
# These bound the cost of a problem that float64 cannot resolve.
_MOST_STEPS, _MOST_STAGES, _MOST_IDLE_STAGES = 60, 300, 4


def solve(Q: Curvature, problem: JointProblem, budget: Budget, start: Solution) -> Solution:
    """Go on from a solution, and return the best one seen. A hard margin needs a linear kernel."""
    run = (_LinearRun if isinstance(Q, LinearCurvature) else _KernelRun)(Q, problem, budget, start)
    best = start
    status, least_seen, idle_stages = None, np.inf, 0
    for _ in range(_MOST_STAGES):
        status = run.advance()
        solution = run.solution()
        # Where no hard margin exists, some row always stays far short of one.
        is_suspect = problem.box.is_hard and run.violation > 0.1
        if (
            is_suspect
            and isinstance(Q, LinearCurvature)
            and hulls_meet(Q.gram, problem, solution.beta)
        ):
            return replace(solution, status=Status.OVERLAP)
        best = problem.better(solution, best, budget.tol)
        idle_stages += least_seen / 2 <= run.violation <= _NEAR_ROUNDING or run.is_stiffest
        idle_stages += run.is_cut_off and run.violation >= least_seen
        least_seen = min(least_seen, run.violation)
        proved = problem.violation(best.beta, best.gradient, best.error)
        is_final = idle_stages > 0 or run.violation <= _EXACT
        is_done = is_final and proved <= min(budget.tol, _NEAR_ROUNDING)
        is_done |= not run.is_exact and proved <= budget.tol
        if status or is_done or idle_stages >= _MOST_IDLE_STAGES:
            break
    return replace(best, n_iter=run.n_iter, status=status or Status.DONE)


class _Run(ABC):
    """The state that passes from stage to stage."""

    is_exact: bool
    """Whether steps are so cheap that it pays to go on past `tol`."""

    def __init__(
        self, Q: Curvature, problem: JointProblem, budget: Budget, start: Solution
    ) -> None:
        self._Q, self._problem, self._budget = Q, problem, budget
        self._least_alpha = min(Q.scales.sizes.min() ** -2, problem.box.upper.max())
        self._kept: Indices = np.empty(0, np.intp)
        self.n_iter, self.is_stiffest, self.is_cut_off = start.n_iter, False, False

        W, b = self._weights(start), problem.central_intercepts(start.beta, start.gradient)
        self._move_to(Iterate(start.beta, W, b))
        urges = self._urges[self._urges > 0]
        typical = np.linalg.norm(urges) / max(len(urges), 1) ** 0.5
        if not typical <= 2 or start.status is Status.OVERLAP:  # The guess is worse than none.
            self._move_to(Iterate(np.zeros(len(problem)), np.zeros_like(W), np.zeros_like(b)))
            typical = 1.0
        # At this σ, the typical violation carries an α across its range.
        self._sigma = self._largest_alpha() / max(typical, 1 / _STIFFEST_START)

    def _largest_alpha(self) -> float:
        return float(max(self._at.alpha.max(), self._least_alpha))

    def _move_to(self, at: Iterate) -> None:
        problem, self._at = self._problem, at
        self._residuals = residuals = 1 - self._margins(at.W) - problem.rivalries.leads(at.b)
        is_held = at.alpha == np.where(residuals > 0, problem.box.upper, 0.0)
        self._urges: Floats = np.abs(residuals) * (1 - 2.0 * is_held)  # Negative at a firm bound.
        self.violation = float(2 * max(self._urges.max(), 0.0))

    @abstractmethod
    def solution(self) -> Solution:
        """Return the present iterate, made feasible and judged."""

    @abstractmethod
    def _weights(self, solution: Solution) -> Floats: ...

    @abstractmethod
    def _margins(self, W: Floats) -> Floats: ...

    @abstractmethod
    def _room(self) -> int:
        """Return how many variables a stage has the memory for."""

    @abstractmethod
    def _stage_on(self, chosen: Indices) -> LinearStage | KernelStage: ...

    def _stiffness(self, chosen: Indices) -> Floats:
        return self._sigma * np.minimum(self._problem.box.upper[chosen] / self._largest_alpha(), 1)

    def advance(self) -> Status | None:
        """Solve one stage, on the variables that are near the margin or on its wrong side."""
        chosen, first_iter = self._working_set(), self.n_iter
        stage = self._stage_on(chosen)
        status = self._solve(stage)
        self._move_to(stage.iterate())

        # If the variables that were left out now violate most, try again at this σ with both.
        was_narrow = self._urges.max() > 2 * max(self._urges[chosen].max(), 0.0)
        self._kept = chosen if was_narrow else chosen[:0]
        n_steps = self.n_iter - first_iter
        self.is_cut_off = n_steps == _MOST_STEPS
        if not was_narrow and not self.is_cut_off and self.violation > _NEAR_ROUNDING:
            self._sigma *= _GROWTH ** (2 if n_steps <= _EASY_STEPS else 1)
        elif self.violation <= _EXACT:
            self._sigma /= _GROWTH**3
        stiffest = _STIFFEST * self._largest_alpha()
        self._sigma, self.is_stiffest = min(self._sigma, stiffest), self._sigma >= stiffest
        return status

    def _working_set(self) -> Indices:
        urges = self._urges
        # Shuffling spreads ties over the classes, since only a cycle of them can move.
        order = np.random.default_rng(0).permutation(len(urges))
        order = order[np.argsort(-urges[order], kind="stable")]
        is_wanted = np.zeros(len(urges), dtype=bool)
        is_wanted[order[: 2 * np.count_nonzero(urges >= 0) + _SPARE_VARIABLES]] = True
        is_wanted[self._kept] = True
        return np.sort(order[is_wanted[order]][: self._room()])

    def _solve(self, stage: LinearStage | KernelStage) -> Status | None:
        """Take Newton steps: a few, or until the stage is exact if it may be the last."""
        budget, n_exact = self._budget, 0
        for _ in range(_MOST_STEPS):
            if status := budget.spent(self.n_iter, self.violation):
                return status
            n_exact += stage.step()
            self.n_iter += 1
            may_be_last = self._problem.box.is_hard or stage.violation() <= max(budget.tol, 1e-5)
            is_enough = n_exact or stage.decrement <= _ROUGHNESS * stage.progress()
            # A second exact step mends the rounding of the first.
            if n_exact == 2 or (is_enough and not may_be_last):
                break
        return None


class _LinearRun(_Run):
    _Q: LinearCurvature
    is_exact = True

    def solution(self) -> Solution:
        problem, Q, W = self._problem, self._Q, self._at.W
        alpha = problem.feasible(self._at.alpha, self._residuals)
        bare = Solution(alpha, self._residuals, np.zeros(len(alpha)), self.n_iter, Status.DONE)
        tidy = Q.with_weights(replace(bare, beta=problem.box.snapped(alpha, Q.scales.sizes)), W)
        is_short = problem.violation(tidy.beta, tidy.gradient, tidy.error) > self._budget.tol
        # What looks like dust may carry a huge column.
        return Q.with_weights(bare, W) if is_short and (tidy.beta != alpha).any() else tidy

    def _weights(self, solution: Solution) -> Floats:
        return self._Q.weights(solution)

    def _margins(self, W: Floats) -> Floats:
        return self._Q.rivalries.margins(self._Q.gram.features.times(W.T))

    def _room(self) -> int:
        n_bytes = bytes_per_variable(self._Q.gram.features, self._Q.rivalries.n_classes)
        return max(int(self._budget.cache_bytes / n_bytes), _SPARE_VARIABLES)

    def _stage_on(self, chosen: Indices) -> LinearStage:
        state = self._at, chosen, self._stiffness(chosen), self._residuals[chosen]
        return LinearStage(self._Q.gram.features, self._problem, *state, self._largest_alpha())


class _KernelRun(_Run):
    """W is held as a coefficient for each variable."""

    is_exact = False

    def __init__(
        self, Q: Curvature, problem: JointProblem, budget: Budget, start: Solution
    ) -> None:
        super().__init__(Q, problem, budget, start)
        self._sigma = max(self._sigma, _SOFTEST_START * float(np.median(problem.box.upper)))

    def solution(self) -> Solution:
        alpha = self._problem.feasible(self._at.alpha, self._residuals)
        return self._Q.solution_at(self._problem, alpha, self.n_iter, Status.DONE)

    def _weights(self, solution: Solution) -> Floats:
        return solution.beta

    def _margins(self, W: Floats) -> Floats:
        return self._Q.times(W)

    def _room(self) -> int:
        return chunking.largest_chunk(self._budget)

    def _stage_on(self, chosen: Indices) -> KernelStage:
        chosen = np.union1d(chosen, np.flatnonzero(self._at.alpha != self._at.W))
        state = self._at, chosen, self._stiffness(chosen), self._residuals[chosen]
        return KernelStage(self._Q, self._problem, *state)
