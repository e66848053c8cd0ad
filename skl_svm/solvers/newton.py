"""Newton's method, inside the proximal point method on the dual.

Each `ProximalStep` moves β towards the optimum in a step of size σ, and σ grows from step to step.
That is the augmented Lagrangian method on the primal, with Newton steps inside (Rockafellar,
"Augmented Lagrangians and applications of the proximal point algorithm", 1976).

The unknowns of a Newton step are w and b, and the coefficients of any rest. So neither a large C
nor column scales slow it much, equal rows on the margin do not make it singular, and w keeps the
digits that Zᵀβ would lose.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram
from skl_svm.problems import Problem, Solution, Status
from skl_svm.problems.certificate import least_tol
from skl_svm.problems.overlap import hulls_meet
from skl_svm.solvers import costs
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.lasso import LassoStep
from skl_svm.solvers.proximal_step import Iterate, ProximalStep
from skl_svm.tiling import Features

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
# With a rest, σ starts from this multiple of C or more. Less frees more variables, at a cubic cost.
_SHORTEST_START = 5.0
# With a ridge, σ goes straight to 1/D from this near. From further, Newton's steps are cut short.
_NEARLY = 100.0


def solve(
    Q: Gram, problem: Problem, budget: Budget, start: Solution, *, is_exact: bool = False
) -> Solution:
    """Go on to tol, or as far as rounding lets. With features, `start` must carry their w."""
    run = _Run(Q, problem, budget, start)
    goal = min(budget.tol, NEAR_ROUNDING) if is_exact else budget.tol
    best, least_proved, least_seen, idle_steps = None, np.inf, np.inf, 0
    for _ in range(_MOST_STEPS):
        status = run.advance()
        if run.proves_overlap():
            return run.solution(run.at, Status.OVERLAP)
        if status:
            return replace(run.solution(run.least_objective, status), b=run.least_objective.b)
        if not run.is_one_step:
            idle_steps += least_seen / 2 <= run.violation <= NEAR_ROUNDING or run.is_longest
            idle_steps += run.is_cut_off and not run.was_narrow and run.violation >= least_seen
        least_seen = min(least_seen, run.violation)

        is_final = idle_steps > 0 or run.violation <= _EXACT
        if run.is_settled and (is_final or run.meets(goal, is_exact)):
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


class _Run:
    """The state that passes from step to step."""

    def __init__(self, Q: Gram, problem: Problem, budget: Budget, start: Solution) -> None:
        self._Q, self._problem, self._budget = Q, problem, budget
        self._R = None if not Q.has_rest else Q.rest if costs.carries_weights(Q) else Q
        if self._R is Q:
            self._Z, w = Features(np.empty((len(Q), 0))), np.empty(0)
            start = Solution.at(Q, problem, start.beta, start.n_iter, start.status)
        else:
            assert start.primal is not None
            self._Z, w = Q.features, start.primal.w
        # The joint machine's features are written out, with a few copies in transit.
        n_fitting = int(budget.cache_bytes / 32 / (Q.row_entries + 1))
        self._room = max(n_fitting, len(Q.distinct()), 2 * _SPARE)
        """How many variables a step has the memory for."""
        has_ridge = problem.ridge is not None and self._R is None
        self._most_sigmas = 1 / problem.slacks(np.ones(1)) if has_ridge else np.full(len(Q), np.inf)
        self.is_one_step = False
        """Whether σ is 1/D, so that further steps only mend the working set and the rounding."""
        self._step: Any = ProximalStep
        if problem.is_l1:
            squares = self._Z.mapped(np.square).combination(np.ones(len(Q))) / len(Q)
            self._step = partial(LassoStep, tol=budget.tol, squares=squares)
        self._widths = problem.upper - problem.lower
        sizes = (Q if self._R is None else self._R).scales.sizes
        self._least_beta = min(sizes.min() ** -2, self._widths.max())
        self._kept: Indices = np.empty(0, np.intp)
        self.n_iter, self.is_longest, self.is_cut_off = start.n_iter, False, False
        self.is_settled = False
        """Whether the last step was solved exactly, so that β is feasible and w is its own."""
        self._begin(start, w)

    def _begin(self, start: Solution, w: Floats) -> None:
        problem, beta, self._objective = self._problem, start.beta, np.inf
        b, squared_norm = problem.multipliers(beta, start.gradient), start.squared_norms(problem)[0]
        residuals = start.gradient - problem.equalities.spread(b)
        self._move_to(Iterate(beta, w, beta, b, residuals, squared_norm))
        wrong = self._violations[self._violations > 0]
        typical = np.linalg.norm(wrong) / max(len(wrong), 1) ** 0.5
        if problem.is_l1 and start.primal and beta.any():  # A new C leaves only the columns wrong.
            typical = max(typical, start.primal.drift.max())
        is_worse_than_none = not typical <= 2 or start.status is Status.OVERLAP
        if is_worse_than_none and not problem.equalities.totals.any():
            zeros, typical = np.zeros(len(problem)), 1.0
            self._move_to(
                Iterate(zeros, np.zeros(len(w)), zeros, np.zeros(len(b)), problem.targets, 0.0)
            )
        # At this σ, the typical violation carries a β across its range.
        self._sigma = self._largest_beta() / max(typical, 1 / _LONGEST_START)
        if self._R is not None and np.isfinite(C := np.median(self._widths)):
            self._sigma = max(self._sigma, _SHORTEST_START * float(C))

    def solution(self, at: Iterate, status: Status) -> Solution:
        """Return an iterate, made feasible and judged."""
        beta = self._problem.feasible(at.beta, at.residuals)
        if self._R is self._Q:
            return Solution.at(self._Q, self._problem, beta, self.n_iter, status)
        bare = Solution(beta, at.residuals, at.residuals, self.n_iter, status)
        return bare.with_weights(self._Q, self._problem, at.w)

    def proves_overlap(self) -> bool:
        """Where no hard margin exists, some row always stays far short of one.

        A rest's scores come from β, and once rounding outweighs a margin none can be resolved.
        """
        if not (self._problem.is_hard and self.violation > 0.1):
            return False
        is_lost = self._R is not None and self._R.scales.product_error(self.at.beta).min() > 1
        return is_lost or hulls_meet(self._Q, self._problem, self.at.beta)

    def meets(self, goal: float, is_exact: bool) -> bool:
        """Tell whether to stop short of rounding."""
        if is_exact and not self.is_one_step:
            return False
        if self.is_one_step or self._R is self._Q or not self._budget.needs_proof:
            return self.violation <= goal
        gradient = self.at.residuals + self._problem.equalities.spread(self.at.b)
        return least_tol(self._problem, self.at.beta, gradient) <= goal

    def _largest_beta(self) -> float:
        return float(max(np.abs(self.at.beta).max(), self._least_beta))

    def _sigmas(self, variables: Indices) -> Floats:
        sigmas = self._sigma * np.minimum(self._widths[variables] / self._largest_beta(), 1.0)
        return np.minimum(np.inf if self.is_one_step else sigmas, self._most_sigmas[variables])

    def _move_to(self, at: Iterate) -> None:
        problem, residuals, self.at = self._problem, at.residuals, at
        rising, falling = problem.up_and_low(at.beta, residuals)
        self._violations: Floats = np.maximum(rising, -falling)
        self.violation = float(rising.max(initial=0.0) - falling.min(initial=0.0))
        objective = np.inf
        if not problem.is_hard:
            objective = at.squared_norm / 2 + at.b @ problem.equalities.totals
            objective += problem.losses(at.beta, residuals).sum()
        if not objective > self._objective:
            self.least_objective, self._objective = at, objective

    def advance(self) -> Status | None:
        """Take one proximal step, on the variables that are near the margin or beyond it."""
        self.is_one_step |= _NEARLY * self._sigma >= self._most_sigmas.max()
        variables, first_iter = self._working_set(), self.n_iter
        sigmas, cache_bytes = self._sigmas(variables), self._budget.cache_bytes
        step = self._step(self._Z, self._R, self._problem, self.at, variables, sigmas, cache_bytes)
        status = self._iterate(step)
        self._move_to(step.iterate())

        # If the variables that were left out now violate most, try again at this σ with both.
        within = self._violations[variables].max(initial=0.0)
        self.was_narrow = was_narrow = self._violations.max() > 2 * within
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
        # Under L1, the hinges that a step held still could leave it unbounded.
        if count < min(n, n / 2 + _SPARE) and (self.is_one_step or not self._problem.is_l1):
            is_wanted = violations >= np.partition(violations, -count)[-count]
            is_wanted[self._kept] = True
        if np.count_nonzero(is_wanted) > self._room:
            is_wanted[:] = False
            is_wanted[self._problem.working_set(self.at.beta, self.at.residuals, self._room)] = True
        return np.flatnonzero(is_wanted | (self.at.beta != self.at.gamma))

    def _iterate(self, step: ProximalStep) -> Status | None:
        """Take Newton steps: a few, or until the proximal step is exact if it may be the last."""
        budget, n_exact, self.is_settled = self._budget, 0, False
        for _ in range(_MOST_ITERATIONS):
            if self.n_iter and (status := budget.spent(self.n_iter, self.violation)):
                return status
            n_exact += step.improve()
            self.n_iter += 1
            # A second exact step mends the rounding of the first.
            self.is_settled = n_exact == (1 if self.is_one_step else 2)
            may_be_last = self._problem.is_hard or self.is_one_step
            may_be_last = may_be_last or step.violation() <= max(budget.tol, 1e-5)
            is_enough = n_exact or step.decrement <= _INEXACTNESS * step.progress()
            if self.is_settled or (is_enough and not may_be_last):
                break
        return None
