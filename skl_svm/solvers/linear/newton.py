"""The exact finish of a linear machine: the proximal point method on the dual.

Each `stage` moves β towards the optimum in a step of size σ, and σ grows from stage to stage. That
is the augmented Lagrangian method on the primal, with Newton steps inside (Rockafellar, "Augmented
Lagrangians and applications of the proximal point algorithm in convex programming", 1976).

The unknowns of a Newton step are w and b. So column scales do not slow it, equal rows on the margin
do not make it singular, and w keeps the digits that Zᵀβ would lose.
"""

from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import LinearGram
from skl_svm.gram.linear import Features
from skl_svm.solvers.linear import systems
from skl_svm.solvers.linear.judging import balanced, shortfall, solution_at, worst_violation
from skl_svm.solvers.linear.stage import Stage
from skl_svm.solvers.overlap import hulls_meet
from skl_svm.solvers.problem import Problem
from skl_svm.solvers.solution import Budget, Solution, Status

# σ grows by this factor, or its square after an easy stage. More makes fewer stages, but harder.
_GROWTH, _EASY_STEPS = 5.0, 2
# σ as a multiple of the largest α: at most at the start, and at most at all.
_STIFFEST_START, _STIFFEST = 1e4, 1e10
# An early stage ends once what is left of it is this share of what it has gained.
_ROUGHNESS = 0.05
# Beside the rows that would move and as many again, a stage takes this many in case w swings.
_SPARE_ROWS, _SPARE_SHARE = 1000, 0.02
# Under this violation, a stage that fails to halve it has met rounding.
_NEAR_ROUNDING = 1e-7
# An exact solve stops here. Going on only lets σ magnify the rounding.
_EXACT = 1e-12
# These bound the cost of a problem that float64 cannot resolve.
_MOST_STEPS, _MOST_STAGES, _MOST_IDLE_STAGES = 60, 300, 4
# A step's Python calls, in multiply-adds of BLAS.
_STEP_COST = 2e6


def cost(Z: Features, n_free: int) -> float:
    """Estimate a whole solve, in multiply-adds of BLAS. Steps grow with the rows on the margin."""
    side = min(n_free, Z.width)
    n_steps = 20 + (side / 10 if side <= systems.LARGEST_SIDE else 0)
    # Free rows far beyond the number of columns are gone after the first few steps.
    later_step = _STEP_COST + systems.newton_cost(Z, min(n_free, 10 * side))
    return 4 * systems.newton_cost(Z, n_free) + n_steps * later_step


def solve(
    gram: LinearGram,
    problem: Problem,
    budget: Budget,
    beta: Floats,
    w: Floats,
    n_iter: int,
    *,
    exact: bool,
) -> Solution:
    """Go on from the β and w of `n_iter` earlier iterations: to tol, or as far as rounding lets."""
    run = _Run(gram, problem, budget, beta, w, n_iter)
    best, least_proved, least_seen, idle_stages = None, np.inf, np.inf, 0
    for _ in range(_MOST_STAGES):
        status = run.advance()
        # Where no hard margin exists, some row always stays far short of one.
        if problem.is_hard and run.violation > 0.1 and hulls_meet(gram, run.beta):
            status = Status.OVERLAP
        if status:
            return run.solution(status)
        idle_stages += least_seen / 2 <= run.violation <= _NEAR_ROUNDING or run.is_stiffest
        least_seen = min(least_seen, run.violation)

        is_final = idle_stages > 0 or run.violation <= _EXACT
        if run.is_settled and (is_final or (not exact and run.meets_tol())):
            solution = run.solution(Status.DONE)
            proved = worst_violation(problem, solution)
            if proved <= (min(budget.tol, _NEAR_ROUNDING) if exact else budget.tol):
                return solution
            idle_stages += proved >= least_proved / 2
            if proved < least_proved:
                best, least_proved = solution, proved
        if idle_stages >= _MOST_IDLE_STAGES:
            break
    return replace(best or run.solution(Status.DONE), n_iter=run.n_iter)


class _Run:
    """The state that passes from stage to stage."""

    def __init__(
        self,
        gram: LinearGram,
        problem: Problem,
        budget: Budget,
        beta: Floats,
        w: Floats,
        n_iter: int,
    ) -> None:
        self._gram, self._Z, self._problem, self._budget = gram, gram.features, problem, budget
        self._limits = problem.upper - problem.lower
        self._least_alpha = min(gram.scales.sizes.min() ** -2, self._limits.max())
        self._kept_rows: Indices = np.empty(0, np.intp)
        self.beta, self.n_iter, self.is_stiffest = beta.copy(), n_iter, False
        self.is_settled = False
        """Whether the last stage was solved exactly, so that β is feasible and Zᵀβ is w."""

        gradient = problem.targets - self._Z.times(w)
        intercept = problem.intercept(beta, gradient)
        self._move_to(np.append(w, intercept if np.isfinite(intercept) else 0.0), gradient)
        urges = self._urges[self._urges > 0]
        typical = np.linalg.norm(urges) / max(len(urges), 1) ** 0.5
        if not typical <= 2:  # The guess is worse than none.
            self.beta, typical = np.zeros(len(beta)), 1.0
            self._move_to(np.zeros(len(w) + 1), problem.targets)
        # At this σ, the typical violation carries a β across its range.
        self._sigma = self._largest_alpha() / max(typical, 1 / _STIFFEST_START)

    def _largest_alpha(self) -> float:
        return float(max(np.abs(self.beta).max(), self._least_alpha))

    def _move_to(self, plane: Floats, gradient: Floats) -> None:
        problem, self._plane = self._problem, plane
        self._residuals = residuals = gradient - plane[-1]
        is_held = self.beta == np.where(residuals > 0, problem.upper, problem.lower)
        self._urges = np.abs(residuals) * (1 - 2.0 * is_held)  # Negative where a bound holds.
        wrong = residuals * ~is_held
        self.violation = float(max(wrong.max(), 0) - min(wrong.min(), 0))

    def meets_tol(self) -> bool:
        return shortfall(self._problem, self.beta, self._residuals) <= self._budget.tol

    def solution(self, status: Status) -> Solution:
        beta = self.beta.copy()
        if not self.is_settled:
            beta = balanced(self._problem, beta, self._residuals)
        return solution_at(self._gram, self._problem, beta, self._plane[:-1], self.n_iter, status)

    def advance(self) -> Status | None:
        """Solve one stage, on the rows that are near the margin or on its wrong side."""
        rows, first_iter = self._working_rows(), self.n_iter
        stage = self._stage_on(rows)
        status = self._solve(stage)
        self.beta[rows] = stage.beta
        self._move_to(stage.plane, self._problem.targets - self._Z.times(stage.plane[:-1]))

        # If the rows that were left out now violate most, try again at this σ with both.
        was_narrow = self._urges.max() > 2 * max(self._urges[rows].max(), 0.0)
        self._kept_rows = rows if was_narrow else rows[:0]
        n_steps = self.n_iter - first_iter
        if not was_narrow and n_steps < _MOST_STEPS and self.violation > _NEAR_ROUNDING:
            self._sigma *= _GROWTH ** (2 if n_steps <= _EASY_STEPS else 1)
        stiffest = _STIFFEST * self._largest_alpha()
        self._sigma, self.is_stiffest = min(self._sigma, stiffest), self._sigma >= stiffest
        return status

    def _working_rows(self) -> Indices:
        urges, n_rows = self._urges, len(self._urges)
        count = 2 * np.count_nonzero(urges >= 0) + max(_SPARE_ROWS, int(_SPARE_SHARE * n_rows))
        if count >= min(n_rows, n_rows / 2 + _SPARE_ROWS):
            return np.arange(n_rows)
        chosen = urges >= np.partition(urges, -count)[-count]
        chosen[self._kept_rows] = True
        return np.flatnonzero(chosen)

    def _stage_on(self, rows: Indices) -> Stage:
        Z, problem, held = self._Z, self._problem, self.beta.copy()
        held[rows] = 0.0
        held_pull = Z.combination(held) if len(rows) < len(Z) else np.zeros(Z.width)
        total = problem.total - held.sum()
        return Stage(
            Z[rows] if len(rows) < len(Z) else Z,
            Problem(problem.targets[rows], problem.lower[rows], problem.upper[rows], total),
            held_pull,
            self.beta[rows],
            self._sigma * np.minimum(self._limits[rows] / self._largest_alpha(), 1.0),
            self._residuals[rows],
            self._plane,
        )

    def _solve(self, stage: Stage) -> Status | None:
        """Take Newton steps: a few, or until the stage is exact if it may be the last."""
        budget, n_exact, self.is_settled = self._budget, 0, False
        for _ in range(_MOST_STEPS):
            if self.n_iter and (status := budget.spent(self.n_iter, self.violation)):
                return status
            n_exact += stage.step()
            self.n_iter += 1
            # A second exact step mends the rounding of the first.
            self.is_settled = n_exact == 2
            may_be_last = self._problem.is_hard or stage.violation() <= max(budget.tol, 1e-5)
            is_enough = n_exact or stage.decrement <= _ROUGHNESS * stage.progress()
            if self.is_settled or (is_enough and not may_be_last):
                break
        return None
