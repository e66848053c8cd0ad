"""Block coordinate ascent on the joint dual, a row's variables at a time.

A row's k − 1 variables solve exactly (Wang and Scott, "An exact solver for the Weston-Watkins SVM
subproblem", 2021), whether each has a limit or their sum has one. The equalities δ = 1ᵀB = 0 go by
the method of multipliers: the steps maximise

    1ᵀα − ½ tr(BᵀK̃B) − bᵀδ − ½ρ‖δ‖²,

and b rises by ρδ after each sweep. K̃ = K − uᵢ − uⱼ is K centred in feature space, which has the
same optimum and takes far fewer steps. Rounds run in stages, each on the rows that are not settled.
"""

import math
from functools import partial

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Contrasts, Gram
from skl_svm.problems import Problem, Solution, Status
from skl_svm.problems.certificate import least_tol
from skl_svm.problems.shared_slack import SPENT, SharedSlack
from skl_svm.solvers import costs
from skl_svm.solvers.block_ascent.sweeps import (
    BLOCK_ROWS,
    SHRINKING,
    Multipliers,
    OnColumns,
    OnEntries,
    RowState,
    Sweeps,
)
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.precision import is_too_coarse

# The centre of the feature space is the mean of this many rows.
_CENTRE_ROWS = 64
# ρ as a share of a row's curvature, and at least this share of 1/C. A larger one shortens the
# steps, and a smaller one slows b.
_RHO_OF_CURVATURE, _RHO_OF_BOX = 0.03, 0.01
# A stage cuts the violation by this factor. Then the rows set aside are looked at again.
_STAGE_FACTOR = 6.0
# Rounds between two looks at rounding and at progress, which each read all of α.
_PATIENCE = 8
# This bounds the cost of a miss that only rounding causes.
_MOST_GOALS = 4


def _solve(
    kind: type[Sweeps], Q: Gram, problem: Problem, budget: Budget, start: Solution
) -> Solution:
    """Improve α until its violation is about `budget.tol`, as far as Q's precision tells.

    Restoring the equalities moves a long row's scores far, and on features the gap must be small
    too. Both fall with the violation, so a miss is met by going on to a finer goal.
    """
    gram, contrasts = Q.distinct(), problem.variables
    assert isinstance(contrasts, Contrasts)
    state, rho = _row_state(gram, contrasts, problem, start)
    b = problem.multipliers(start.beta, start.gradient)
    stages = _Stages(kind, Multipliers(b, np.zeros(len(b)), rho), budget, start.n_iter)
    measure, goal = problem.violation if Q.has_rest else partial(least_tol, problem), budget.tol
    for _ in range(_MOST_GOALS):
        status = stages.run(gram, state, goal / 2)
        alpha = state.alpha[contrasts.rows, contrasts.rival]
        gradient = 1 - contrasts.of_rows(state.scores)
        feasible = problem.feasible(alpha, gradient - problem.equalities.spread(b))
        gradient -= Q.times(feasible - alpha)
        if status is not Status.DONE or (met := measure(feasible, gradient)) <= budget.tol:
            break
        goal *= max(budget.tol / met / 2, _STAGE_FACTOR**-3)
    return Solution(feasible, gradient, start.error, stages.n_rounds, status)


by_entries, by_columns = partial(_solve, OnEntries), partial(_solve, OnColumns)


def _row_state(
    gram: Gram, contrasts: Contrasts, problem: Problem, start: Solution
) -> tuple[RowState, float]:
    """Lay out a solution by row and class, and choose ρ. Scores are taken from the own class's."""
    alpha, scores = np.zeros((2, len(gram), contrasts.n_classes))
    alpha[contrasts.rows, contrasts.rival] = start.beta
    scores[contrasts.rows, contrasts.rival] = start.gradient - 1
    firsts = np.arange(0, len(problem), contrasts.n_classes - 1)
    codes, limits = contrasts.own[firsts], problem.upper[firsts]

    sample = np.unique(np.linspace(0, len(gram) - 1, _CENTRE_ROWS).astype(np.intp))
    with_centre = gram.product(sample, np.full(len(sample), 1 / len(sample)))
    has_intercept = len(problem.equalities.independent()) > 0
    centring = (with_centre - with_centre[sample].mean() / 2) * has_intercept
    # An indefinite kernel's curvature may be negative, and most rows may be at the centre.
    curvatures = np.abs(gram.diagonal() - 2 * centring)
    typical = np.median(curvatures) or curvatures.mean()
    rho = float(max(_RHO_OF_CURVATURE * typical, _RHO_OF_BOX / np.median(limits))) or 1.0
    if not has_intercept:
        curvatures, rho = np.maximum(curvatures, _RHO_OF_CURVATURE * typical or 1.0), 0.0
    none = np.full(len(limits), np.inf)
    limits, sums = (none, limits) if isinstance(problem, SharedSlack) else (limits, none)
    return RowState(scores, alpha, codes, limits, sums, centring, curvatures), rho


class _Stages:
    """Counts rounds and work across the stages. Their violations are one-sided: half of tol's."""

    def __init__(
        self, kind: type[Sweeps], multipliers: Multipliers, budget: Budget, n_rounds: int
    ) -> None:
        self._kind, self._multipliers, self._budget = kind, multipliers, budget
        self.n_rounds, self._work = n_rounds, 0.0

    def run(self, gram: Gram, state: RowState, goal: float) -> Status:
        """Improve α, its scores and b in place."""
        status = Status.DONE
        while status is Status.DONE:
            violations = self._multipliers.violations(state)
            violation = self._multipliers.violation(violations)
            if violation <= goal:
                break
            is_active = violations > -SHRINKING * violation
            is_active[np.argsort(-violations, kind="stable")[:BLOCK_ROWS]] = True
            active, idle = np.flatnonzero(is_active), np.flatnonzero(~is_active)
            part = state[active]
            stage_goal = goal if violation < 2 * _STAGE_FACTOR * goal else violation / _STAGE_FACTOR
            status = self._stage(gram.subset(active), part, violation, stage_goal)

            change = _coefficients(part.alpha - state.alpha[active], part.codes)
            moved = change.any(axis=1)
            state.alpha[active], state.scores[active] = part.alpha, part.scores
            if len(idle):
                state.scores[idle] += gram.product(active[moved], change[moved], idle)
        return status

    def _stage(self, gram: Gram, state: RowState, violation: float, goal: float) -> Status:
        sweeps = self._kind(gram, state, self._multipliers, self._budget.cache_bytes)
        reason = None
        while not violation <= goal and not (
            reason := self._budget.spent(self.n_rounds, 2 * violation)
        ):
            violation = sweeps.round(violation, goal)
            self.n_rounds, sweeps.work = self.n_rounds + 1, sweeps.work + costs.CALL
            if self.n_rounds % _PATIENCE == 0 and (
                reason := self._obstacle(gram, state, violation, sweeps.work)
            ):
                break
        self._work += sweeps.work
        state.scores[:] = sweeps.scores()
        return reason or Status.DONE

    def _obstacle(
        self, gram: Gram, state: RowState, violation: float, work: float
    ) -> Status | None:
        alpha, tol = state.alpha, self._budget.tol
        noise = float(np.linalg.norm(gram.scales.noise * alpha.sum(axis=1)))
        if is_too_coarse(gram, noise, max(2 * violation, tol)):
            return Status.COARSE
        self._budget.check_work(self._work + work)
        limits = np.minimum(state.limits, SPENT * state.sums)
        n_free = np.count_nonzero((alpha > 0) & (alpha < limits[:, np.newaxis]))
        # Each stage that is still to come is likely to cost at least what this one has.
        work = self._work + work * max(1.0, math.log(violation / tol + 1, _STAGE_FACTOR))
        return Status.SLOW if work > self._budget.next_cost(int(n_free), work) else None


def _coefficients(alpha: Floats, codes: Indices) -> Floats:
    B = 0.0 - alpha
    B[np.arange(len(B)), codes] = alpha.sum(axis=1)
    return B
