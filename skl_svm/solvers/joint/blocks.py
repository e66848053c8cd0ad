"""Block coordinate ascent on the joint dual, a row's variables at a time.

A row's k − 1 variables solve exactly (Wang and Scott, "An exact solver for the Weston-Watkins SVM
subproblem", 2021). The equalities δ = 1ᵀB = 0 go by the method of multipliers: the steps maximise

    1ᵀα − ½ tr(BᵀK̃B) − bᵀδ − ½ρ‖δ‖²,

and b rises by ρδ after each sweep. K̃ = K − uᵢ − uⱼ is K centred in feature space, which has the
same optimum and takes far fewer steps. Rounds run in stages, each on the rows that are not settled.
"""

import math
from enum import Enum, auto

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram
from skl_svm.solvers.joint.costs import Costs
from skl_svm.solvers.joint.forms import BLOCK_ROWS, FIRMNESS, Form, Multipliers, RowState
from skl_svm.solvers.joint.low_rank import diagonal_of
from skl_svm.solvers.joint.problem import JointProblem
from skl_svm.solvers.solution import Budget, Status

# The centre of the feature space is the mean of this many rows.
_CENTRE_ROWS = 64
# ρ as a share of a row's curvature, and at least this share of 1/C. A larger one shortens the
# steps, and a smaller one slows b.
_RHO_OF_CURVATURE, _RHO_OF_BOX = 0.03, 0.01
# A stage cuts the violation by this factor. Then the rows set aside are looked at again.
_STAGE_FACTOR = 6.0
# float32 gives way once its typical error in a score reaches this.
_COARSE = 0.1
# A round's Python, in multiply-adds of a matrix product.
_ROUND_WORK = 2e6
# Rounds between two looks at rounding and at progress, which each read all of α.
_PATIENCE = 8


class Outcome(Enum):
    REACHED = auto()
    COARSE = auto()
    """The Gram's precision cannot carry this α."""
    SLOW = auto()
    """Exact solves look cheaper than the rounds."""


class Ascent:
    """Counts rounds and work across the precisions, passes and stages of one solve."""

    def __init__(self, form: type[Form], gram: Gram, problem: JointProblem, budget: Budget) -> None:
        self._form, self._budget, self._costs = form, budget, Costs(gram, problem, budget)
        self.n_rounds, self._work = 0, 0.0
        firsts = np.arange(0, len(problem), problem.rivalries.n_classes - 1)
        self._codes, self._limits = problem.rivalries.own[firsts], problem.box.upper[firsts]

        sample = np.unique(np.linspace(0, len(gram) - 1, _CENTRE_ROWS).astype(np.intp))
        with_centre = gram.product(sample, np.full(len(sample), 1 / len(sample)))
        self._pulls = with_centre - with_centre[sample].mean() / 2
        # An indefinite kernel's curvature may be negative, and most rows may be at the centre.
        self._curvatures = np.abs(diagonal_of(gram) - 2 * self._pulls)
        typical = np.median(self._curvatures) or self._curvatures.mean()
        self._rho = float(max(_RHO_OF_CURVATURE * typical, _RHO_OF_BOX / np.median(self._limits)))

    def run(
        self, gram: Gram, B: Floats, scores: Floats, b: Floats, goal: float
    ) -> Outcome | Status:
        """Improve B, its scores and b in place, until no residual is `goal` on the wrong side."""
        alpha = np.maximum(-B, 0.0)
        state = RowState(scores, alpha, self._codes, self._limits, self._pulls, self._curvatures)
        multipliers = Multipliers(b, np.zeros(len(b)), self._rho or 1.0)
        outcome: Outcome | Status = Outcome.REACHED
        while outcome is Outcome.REACHED:
            urges = multipliers.urges(state)
            violation = multipliers.violation(urges)
            if violation <= goal:
                break
            is_active = urges > -FIRMNESS * violation
            is_active[np.argsort(-urges, kind="stable")[:BLOCK_ROWS]] = True
            active, idle = np.flatnonzero(is_active), np.flatnonzero(~is_active)
            part = state[active]
            stage_goal = goal if violation < 2 * _STAGE_FACTOR * goal else violation / _STAGE_FACTOR
            outcome = self._stage(gram.subset(active), part, multipliers, violation, stage_goal)

            change = _coefficients(part.alpha - alpha[active], part.codes)
            moved = change.any(axis=1)
            alpha[active], scores[active] = part.alpha, part.scores
            if len(idle):
                scores[idle] += gram.product(active[moved], change[moved], idle)
        B[:] = _coefficients(alpha, self._codes)
        return outcome

    def _stage(
        self, gram: Gram, state: RowState, multipliers: Multipliers, violation: float, goal: float
    ) -> Outcome | Status:
        form = self._form(gram, state, multipliers, self._budget.cache_bytes)
        reason: Outcome | Status | None = None
        n_rounds = 0
        while not violation <= goal and reason is None:
            reason = self._budget.spent(self.n_rounds, 2 * violation)
            if reason is None:
                violation = form.round(violation, goal)
                self.n_rounds, n_rounds = self.n_rounds + 1, n_rounds + 1
                if self.n_rounds % _PATIENCE == 0:
                    reason = self._obstacle(
                        gram, state, violation, form.work + n_rounds * _ROUND_WORK
                    )
        self._work += form.work + n_rounds * _ROUND_WORK
        state.scores[:] = form.scores()
        return reason or Outcome.REACHED

    def _obstacle(
        self, gram: Gram, state: RowState, violation: float, work: float
    ) -> Outcome | None:
        scales, alpha = gram.scales, state.alpha
        rounding = np.linalg.norm(scales.noise * alpha.sum(axis=1)) * scales.sizes.min()
        if not rounding < (
            _COARSE if gram.dtype == np.float32 else max(violation, self._budget.tol)
        ):
            return Outcome.COARSE
        n_support = int(np.count_nonzero(alpha))
        n_free = n_support - int(np.count_nonzero(alpha == state.limits[:, np.newaxis]))
        # Each stage that is still to come is likely to cost at least what this one has.
        work = self._work + work * max(
            1.0, math.log(violation / self._budget.tol + 1, _STAGE_FACTOR)
        )
        return Outcome.SLOW if self._costs.are_below(work, n_support, n_free) else None


def _coefficients(alpha: Floats, codes: Indices) -> Floats:
    B = 0.0 - alpha
    B[np.arange(len(B)), codes] = alpha.sum(axis=1)
    return B
