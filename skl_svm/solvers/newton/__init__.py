"""Newton's method, inside the proximal point method on the dual.

Each `ProximalStep` moves β towards the optimum in a step of size σ, and σ grows from step to step.
That is the augmented Lagrangian method on the primal, with Newton steps inside (Rockafellar,
"Augmented Lagrangians and applications of the proximal point algorithm", 1976).

The unknowns of a Newton step are w and b. So neither a large C nor column scales slow it much,
equal rows on the margin do not make it singular, and w keeps the digits that Zᵀβ would lose.
"""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram
from skl_svm.gram.joint import Factored
from skl_svm.problems import Problem
from skl_svm.problems.certificate import least_tol
from skl_svm.problems.overlap import hulls_meet
from skl_svm.problems.solution import Solution, Status
from skl_svm.solvers import costs
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.newton.features import StepOnFeatures
from skl_svm.solvers.newton.kernel import StepOnKernel
from skl_svm.solvers.newton.step import Iterate, ProximalStep

NEAR_ROUNDING = 1e-7
"""Under this violation, a step that fails to halve it has met rounding."""
# An exact solve stops here. Going on only lets σ magnify the rounding.
_EXACT = 1e-12
# σ grows by this factor, or its square after an easy step. More makes fewer steps, but harder.
_GROWTH, _EASY_ITERATIONS = 5.0, 2
# σ as a multiple of the largest β: at most at the start, and at most at all.
_LONGEST_START, _LONGEST = 1e4, 1e10
# An early step ends once what is left of it is this share of what it has gained.
_INEXACTNESS = 0.05
# Beside the variables that would move and as many again, a step takes this many in case w swings.
_SPARE, _SPARE_SHARE = 1000, 0.02
# These bound the cost of a problem that float64 cannot resolve.
_MOST_ITERATIONS, _MOST_STEPS, _MOST_IDLE_STEPS = 60, 300, 4


def on_features(
    Q: Factored, problem: Problem, budget: Budget, start: Solution, *, is_exact: bool = False
) -> Solution:
    """Go on from a solution that carries w: to tol, or as far as rounding lets."""
    assert start.primal is not None
    return _solve(
        _RunOnFeatures(Q, problem, budget, start, start.primal.w), problem, budget, is_exact
    )


def on_kernel(Q: Gram, problem: Problem, budget: Budget, start: Solution) -> Solution:
    """Go on to tol. The bounds must be finite."""
    start = Solution.at(Q, problem, start.beta, start.n_iter)
    return _solve(_RunOnKernel(Q, problem, budget, start, start.beta), problem, budget, False)


def _solve(run: "_Run", problem: Problem, budget: Budget, is_exact: bool) -> Solution:
    goal = min(budget.tol, NEAR_ROUNDING) if is_exact else budget.tol
    best, least_proved, least_seen, idle_steps = None, np.inf, np.inf, 0
    for _ in range(_MOST_STEPS):
        status = run.advance()
        if run.proves_overlap():
            return run.solution(run.at, Status.OVERLAP)
        if status:
            return replace(run.solution(run.least_objective, status), b=run.least_objective.b)
        idle_steps += least_seen / 2 <= run.violation <= NEAR_ROUNDING or run.is_longest
        idle_steps += run.is_cut_off and run.violation >= least_seen
        least_seen = min(least_seen, run.violation)

        is_final = idle_steps > 0 or run.violation <= _EXACT
        if run.is_settled and (is_final or (not is_exact and run.meets_tol())):
            solution = run.solution(run.at, Status.DONE)
            proved = solution.violation(problem)
            if proved <= goal:
                return solution
            idle_steps += proved >= least_proved / 2
            if proved < least_proved:
                best, least_proved = solution, proved
        if idle_steps >= _MOST_IDLE_STEPS:
            break
    return replace(best or run.solution(run.least_objective, Status.DONE), n_iter=run.n_iter)


class _Run(ABC):
    """The state that passes from step to step."""

    _shortest_start = 0.0
    """σ starts from at least this multiple of C."""

    def __init__(
        self, Q: Gram, problem: Problem, budget: Budget, start: Solution, w: Floats
    ) -> None:
        self._Q, self._problem, self._budget = Q, problem, budget
        self._widths = problem.upper - problem.lower
        self._least_beta = min(Q.scales.sizes.min() ** -2, self._widths.max())
        self._kept: Indices = np.empty(0, np.intp)
        self.n_iter, self.is_longest, self.is_cut_off = start.n_iter, False, False
        self.is_settled = False
        """Whether the last step was solved exactly, so that β is feasible and w is its own."""

        b, self._objective = problem.multipliers(start.beta, start.gradient), np.inf
        self._move_to(Iterate(start.beta, w, b, start.gradient - problem.equalities.spread(b)))
        wrong = self._violations[self._violations > 0]
        typical = np.linalg.norm(wrong) / max(len(wrong), 1) ** 0.5
        is_worse_than_none = not typical <= 2 or start.status is Status.OVERLAP
        if is_worse_than_none and not problem.equalities.totals.any():
            self._move_to(
                Iterate(np.zeros(len(problem)), np.zeros(len(w)), np.zeros(len(b)), problem.targets)
            )
            typical = 1.0
        # At this σ, the typical violation carries a β across its range.
        self._sigma = self._largest_beta() / max(typical, 1 / _LONGEST_START)
        if self._shortest_start:
            self._sigma = max(self._sigma, self._shortest_start * float(np.median(self._widths)))

    @abstractmethod
    def _step_on(self, variables: Indices) -> ProximalStep: ...

    @abstractmethod
    def _room(self) -> int:
        """Return how many variables a step has the memory for."""

    @abstractmethod
    def _squared_norm(self, at: Iterate) -> float: ...

    @abstractmethod
    def solution(self, at: Iterate, status: Status) -> Solution:
        """Return an iterate, made feasible and judged."""

    def proves_overlap(self) -> bool:
        return False

    def meets_tol(self) -> bool:
        return self.violation <= self._budget.tol

    def _largest_beta(self) -> float:
        return float(max(np.abs(self.at.beta).max(), self._least_beta))

    def _sigmas(self, variables: Indices) -> Floats:
        return self._sigma * np.minimum(self._widths[variables] / self._largest_beta(), 1.0)

    def _move_to(self, at: Iterate) -> None:
        problem, residuals, self.at = self._problem, at.residuals, at
        is_held = at.beta == np.where(residuals > 0, problem.upper, problem.lower)
        self._violations: Floats = np.abs(residuals) * (1 - 2.0 * is_held)
        wrong = residuals * ~is_held
        self.violation = float(max(wrong.max(), 0) - min(wrong.min(), 0))
        objective = np.inf
        if not problem.is_hard:
            objective = self._squared_norm(at) / 2 + at.b @ problem.equalities.totals
            objective += problem.losses(residuals).sum()
        if not objective > self._objective:
            self.least_objective, self._objective = at, objective

    def advance(self) -> Status | None:
        """Take one proximal step, on the variables that are near the margin or beyond it."""
        variables, first_iter = self._working_set(), self.n_iter
        step = self._step_on(variables)
        status = self._iterate(step)
        self._move_to(step.iterate())

        # If the variables that were left out now violate most, try again at this σ with both.
        was_narrow = self._violations.max() > 2 * max(self._violations[variables].max(), 0.0)
        self._kept = variables if was_narrow else variables[:0]
        n_iterations = self.n_iter - first_iter
        self.is_cut_off = n_iterations == _MOST_ITERATIONS
        if not was_narrow and not self.is_cut_off and self.violation > NEAR_ROUNDING:
            self._sigma *= _GROWTH ** (2 if n_iterations <= _EASY_ITERATIONS else 1)
        elif self.violation <= _EXACT:  # From here on, σ only magnifies the rounding in β.
            self._sigma /= _GROWTH**3
        longest = _LONGEST * self._largest_beta()
        self._sigma, self.is_longest = min(self._sigma, longest), self._sigma >= longest
        return status

    def _working_set(self) -> Indices:
        violations, n = self._violations, len(self._violations)
        count = 2 * np.count_nonzero(violations >= 0) + max(_SPARE, int(_SPARE_SHARE * n))
        is_wanted = np.ones(n, dtype=bool)
        if count < min(n, n / 2 + _SPARE):
            is_wanted = violations >= np.partition(violations, -count)[-count]
            is_wanted[self._kept] = True
        wanted = np.flatnonzero(is_wanted)
        if len(wanted) <= self._room():
            return wanted
        # Shuffling spreads ties over the groups and classes, since no variable can move alone.
        wanted = np.random.default_rng(0).permutation(wanted)
        return np.sort(wanted[np.argsort(-violations[wanted], kind="stable")[: self._room()]])

    def _iterate(self, step: ProximalStep) -> Status | None:
        """Take Newton steps: a few, or until the proximal step is exact if it may be the last."""
        budget, n_exact, self.is_settled = self._budget, 0, False
        for _ in range(_MOST_ITERATIONS):
            if self.n_iter and (status := budget.spent(self.n_iter, self.violation)):
                return status
            n_exact += step.improve()
            self.n_iter += 1
            self.is_settled = n_exact == 2  # A second exact step mends the rounding of the first.
            may_be_last = self._problem.is_hard or step.violation() <= max(budget.tol, 1e-5)
            is_enough = n_exact or step.decrement <= _INEXACTNESS * step.progress()
            if self.is_settled or (is_enough and not may_be_last):
                break
        return None


class _RunOnFeatures(_Run):
    _Q: Factored

    def _step_on(self, variables: Indices) -> ProximalStep:
        return StepOnFeatures(self._Q, self._problem, self.at, variables, self._sigmas(variables))

    def _room(self) -> int:
        """The joint machine's features are written out, with a few copies in transit."""
        n_fitting = self._budget.cache_bytes / 32 / (self._Q.features.row_entries + 1)
        return max(int(n_fitting), len(self._Q.distinct()), 2 * _SPARE)

    def _squared_norm(self, at: Iterate) -> float:
        return float(at.w @ at.w)

    def solution(self, at: Iterate, status: Status) -> Solution:
        beta = self._problem.feasible(at.beta, at.residuals)
        bare = Solution(beta, at.residuals, at.residuals, self.n_iter, status)
        return bare.with_weights(self._Q, self._problem, at.w)

    def proves_overlap(self) -> bool:
        """Where no hard margin exists, some row always stays far short of one."""
        is_suspect = self._problem.is_hard and self.violation > 0.1
        return is_suspect and hulls_meet(self._Q, self._problem, self.at.beta)

    def meets_tol(self) -> bool:
        gradient = self.at.residuals + self._problem.equalities.spread(self.at.b)
        return least_tol(self._problem, self.at.beta, gradient) <= self._budget.tol


class _RunOnKernel(_Run):
    _shortest_start = 5.0  # Less frees more variables, each at a cubic cost.

    def _step_on(self, variables: Indices) -> ProximalStep:
        variables = np.union1d(variables, np.flatnonzero(self.at.beta != self.at.w))
        return StepOnKernel(self._Q, self._problem, self.at, variables, self._sigmas(variables))

    def _room(self) -> int:
        return costs.largest_chunk(self._budget.cache_bytes)

    def _squared_norm(self, at: Iterate) -> float:
        problem = self._problem
        return float(at.w @ (problem.targets - at.residuals - problem.equalities.spread(at.b)))

    def solution(self, at: Iterate, status: Status) -> Solution:
        beta = self._problem.feasible(at.beta, at.residuals)
        return Solution.at(self._Q, self._problem, beta, self.n_iter, status)
