"""A point of a problem, as methods hand it to each other and to the certificate."""

from dataclasses import dataclass, replace
from enum import IntEnum, auto
from typing import Self

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm.gram import Gram
from skl_svm.problems.primal import Primal
from skl_svm.problems.problem import Problem

# A violation from this size on is worth another pass over the rows, to try a second reading of β.
_NOTABLE = 1e-7
# Past this violation Zᵀβ is mostly rounding, and the carried w is the better model.
_CREDIBLE = 1e-3


class Status(IntEnum):
    """Why a method stopped. Whether that is the optimum is for the certificate to say."""

    DONE = auto()
    """It reached `tol`, or no method can come closer."""
    COARSE = auto()
    """Its precision cannot carry this β."""
    SLOW = auto()
    """The next method would have cost less than this one has."""
    OVERLAP = auto()
    """β proves that there is no margin wide enough to resolve."""
    MAX_ITER = auto()
    MAX_TIME = auto()
    CALLBACK = auto()

    @property
    def is_limit(self) -> bool:
        """Whether the user ended the fit."""
        return self in (Status.MAX_ITER, Status.MAX_TIME, Status.CALLBACK)


@dataclass(frozen=True)
class Solution:
    """A β within its bounds, with its gradient. It meets the equalities, unless it is all zeros."""

    beta: Floats
    gradient: Floats
    error: Floats
    """How far each entry of the gradient may be from its true value."""
    n_iter: int = 0
    """The iterations of all methods so far."""
    status: Status = Status.DONE
    primal: Primal | None = None
    """The w that the gradient comes from, where one is carried beside β."""
    b: Floats | None = None
    """The multipliers that go with that w, where it was cut short and β says little of them."""

    @classmethod
    def at(
        cls, Q: Gram, problem: Problem, beta: Floats, n_iter: int, status: Status = Status.DONE
    ) -> Self:
        """Put a feasible β on the bounds that only rounding keeps it off, and find its gradient."""
        beta = problem.snapped(beta, Q.scales.sizes)
        gradient = problem.targets - Q.times(beta)
        return cls(beta, gradient, Q.scales.product_error(beta), n_iter, status)

    def with_weights(self, Q: Gram, problem: Problem, w: Floats | None = None) -> "Solution":
        """Take the gradient from w, which by default is Zᵀβ."""

        def reading(beta: Floats, w: Floats | None) -> "Solution":
            primal = Primal.of(Q, problem, beta, w)
            error = primal.error + primal.drift
            return replace(self, beta=beta, gradient=primal.gradient, error=error, primal=primal)

        best = reading(problem.snapped(self.beta, Q.scales.sizes), w)
        # What looks like rounding in β may carry a huge column.
        if (best.beta != self.beta).any() and best.violation(problem) > _NOTABLE:
            best = min(best, reading(self.beta, w), key=lambda each: each.violation(problem))
        is_settled = self.status is not Status.DONE or best.error.max() < _NOTABLE
        if w is None or is_settled or problem.is_l1:
            return best
        # The objective barely holds a huge column's weight, so there w can stray from Zᵀβ.
        implied = reading(best.beta, None)
        is_better = implied.violation(problem) < min(best.violation(problem), _CREDIBLE)
        return implied if is_better else best

    def multipliers(self, problem: Problem) -> Floats:
        return problem.multipliers(self.beta, self.gradient) if self.b is None else self.b

    def violation(self, problem: Problem) -> float:
        """Return the KKT violation, at worst."""
        return problem.violation(self.beta, self.gradient, self.error)

    def is_exact(self, problem: Problem) -> bool:
        """Tell whether only rounding is left of the violation."""
        return problem.violation(self.beta, self.gradient, -self.error) <= 0

    def squared_norms(self, problem: Problem) -> Floats:
        """Return each machine's ‖w‖²."""
        if self.primal is None:
            return problem.by_machine(np.add, self.beta * (problem.targets - self.gradient))
        return np.array([self.primal.squared_norm])

    def scaled(self, problem: Problem, factor: float) -> Self:
        """Multiply β by a factor, and the scores with it."""
        gradient = factor * self.gradient + (1 - factor) * problem.targets
        primal = self.primal and Primal(
            factor * self.primal.w,
            gradient,
            factor * self.primal.error,
            factor * self.primal.drift,
            factor**2 * self.primal.squared_norm,
            factor**2 * self.primal.dual_squared_norm,
        )
        b = None if self.b is None else factor * self.b
        error = factor * self.error
        return type(self)(factor * self.beta, gradient, error, self.n_iter, self.status, primal, b)
