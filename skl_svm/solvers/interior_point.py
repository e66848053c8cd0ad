"""The dual as a quadratic programme, solved by CVXOPT's interior-point method.

    minimise  ½ βᵀQβ − tᵀβ   subject to  Gβ ≤ h  and  Aβ = totals,

with G = [−I; I] and h = [−lower; upper]. G is never formed: each Newton system reduces to one
with H = Q + diag(e), where e adds up the barrier's curvature at a variable's two bounds
(Vandenberghe, "The CVXOPT linear and quadratic cone program solvers", 2010). It takes no start.

CVXOPT is under the GPL. Only this module imports it, and only when it is called.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np
from scipy import linalg

from skl_svm._runtime.arrays import EPSILON, Floats
from skl_svm.gram import Gram
from skl_svm.problems import Problem, Solution, Status
from skl_svm.problems.overlap import proves_overlap, within_resolution
from skl_svm.solvers import active_set
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.systems import cholesky, inverse_on_columns
from skl_svm.tiling import Scales

# CVXOPT stops on these, in units where Qᵢᵢ is about 1. They only need to tell bounded variables
# from free ones: the certificate is the judge.
_OPTIONS = {"show_progress": False, "maxiters": 100, "abstol": 1e-10, "reltol": 1e-11}
_OPTIONS |= {"feastol": 1e-2, "refinement": 0}
# Beyond this ratio to the natural size of β, a bound is as good as infinite in float64.
_WIDEST_BOX = 1e15

# A start this deep doubles the iterations where a huge C never binds, and halves them elsewhere.
_DEPTH = 1e6
# An iterate must prove overlap with this factor to spare, since making it feasible moves it.
_REFUTATION_ROOM = 100.0

# In the milder problem, C‖z‖² is at most this, and no column is this many times the smallest.
_MILD_BOX, _MILD_RATIO = 1e6, 100.0
# This share of Qᵢᵢ is added to D. It shortens the last steps, and keeps four digits of them.
_RIDGE = 1e-12


class _Operator(Protocol):
    """Q, as an interior-point method needs it."""

    sizes: Floats
    """√Qᵢᵢ"""

    def times(self, beta: Floats) -> Floats:
        """Return Qβ."""

    def inverse(self, diagonal: Floats) -> Callable[[Floats], Floats]:
        """Return the function that solves (Q + diag(diagonal)) x = right side."""


@dataclass(frozen=True)
class InteriorPoint:
    """The last iterate, which is on no bound, and the same with its bounds guessed."""

    interior: Floats
    rounded: Floats
    n_iter: int
    status: Status


@cache
def is_installed() -> bool:
    """CVXOPT has no wheels for some platforms."""
    return find_spec("cvxopt") is not None


def _run(
    hessian: _Operator,
    problem: Problem,
    budget: Budget,
    n_iter: int,
    *,
    depth: float = 1.0,
    is_enough: Callable[[Floats, Floats], bool] | None = None,
) -> InteriorPoint:
    """Run CVXOPT on a problem with finite bounds, after `n_iter` iterations of other methods.

    It starts up to `depth` natural sizes of β inside the box. A deep start costs a few iterations
    where β stays small, and saves dozens where it must cross a wide box. `is_enough` sees each
    iterate's β and Qβ, and may end the run.
    """
    if not is_installed():
        raise ImportError('solver="cvxopt" needs the package cvxopt. Install it, or use "auto".')
    from cvxopt import matrix, solvers

    n = len(problem)
    kept = problem.equalities.independent()
    A, totals = problem.equalities.matrix()[kept], problem.equalities.totals[kept]
    # CVXOPT's variable is x = β/unit, which is of order 1 for an easy problem.
    unit = min(np.median(hessian.sizes) ** -2, np.median(problem.upper - problem.lower))
    unit = max(unit, np.abs(totals).sum() / n)
    lower = np.maximum(problem.lower / unit, -_WIDEST_BOX)
    upper = np.minimum(problem.upper / unit, _WIDEST_BOX)
    run = _Callbacks(hessian, A, budget, unit, is_enough, n_iter)

    inset = np.minimum((upper - lower) / 2, depth)
    x = np.zeros(n).clip(lower + inset, upper - inset)
    slacks = np.concatenate([x - lower, upper - x])
    multipliers = np.tile(inset, 2) / slacks * max(1.0, inset.max(), np.abs(problem.targets).max())
    result = solvers.coneqp(
        P=run.multiply_by_P,
        q=matrix(-problem.targets),
        G=_multiply_by_G,
        h=matrix(np.concatenate([-lower, upper])),
        A=matrix(A),
        b=matrix(totals / unit),
        initvals={"x": matrix(x), "s": matrix(slacks), "z": matrix(multipliers)},
        kktsolver=run.factor,
        options=_OPTIONS,
    )

    # A variable is on a bound where moving it there would change its g by less than the multiplier.
    slacks, multipliers = (_view(result[name]).reshape(2, n) for name in "sz")
    pressure = multipliers / np.maximum(slacks * unit * hessian.sizes**2, 1e-200)
    bounds = np.where(slacks[0] < slacks[1], problem.lower, problem.upper)
    bounded = np.where(slacks[0] < slacks[1], *pressure) > 1
    interior = unit * _view(result["x"])
    bounded &= np.abs(bounds) <= unit * _WIDEST_BOX
    return InteriorPoint(interior, np.where(bounded, bounds, interior), run.n_iter, run.status)


def _view(vector: Any) -> Floats:
    """Return a CVXOPT vector as an array that shares its memory."""
    return np.asarray(vector).reshape(-1)


def _multiply_by_G(x: Any, y: Any, alpha: float = 1.0, beta: float = 0.0, trans: str = "N") -> None:
    x, y = _view(x), _view(y)
    image = np.concatenate([-x, x]) if trans == "N" else x[len(y) :] - x[: len(y)]
    y[:] = alpha * image + beta * y


@dataclass
class _Callbacks:
    """The callbacks of one call to CVXOPT."""

    hessian: _Operator
    A: Floats
    budget: Budget
    unit: float
    is_enough: Callable[[Floats, Floats], bool] | None
    n_iter: int
    has_begun: bool = False
    status: Status = Status.DONE
    has_enough: bool = False

    def multiply_by_P(self, x: Any, y: Any, alpha: float = 1.0, beta: float = 0.0) -> None:
        """Multiply by Q, which CVXOPT asks for once in each iteration, on its iterate."""
        iterate, y = self.unit * _view(x), _view(y)
        scores = self.hessian.times(iterate)
        self.has_enough = self.is_enough is not None and self.is_enough(iterate, scores)
        y[:] = alpha * scores + beta * y

    def factor(self, scaling: dict[str, Any]) -> Callable[[Any, Any, Any], None]:
        """Return the solver of this iteration's Newton system."""
        # An interior point's violation says little until the end, so none is reported.
        status = self.budget.spent(self.n_iter, np.nan) if self.has_begun else None
        if self.has_begun and (status or self.has_enough):
            self.status = status or Status.DONE
            raise ArithmeticError  # CVXOPT answers this by returning its current iterate.
        self.n_iter, self.has_begun = self.n_iter + 1, True
        inverse_scale = _view(scaling["di"]).reshape(2, -1).copy()
        e = inverse_scale**2
        solve_H = self.hessian.inverse(e.sum(axis=0) / self.unit)
        along_A = np.array([solve_H(row / self.unit) for row in self.A])
        schur = self.A @ along_A.T
        schur.flat[:: len(schur) + 1] *= 1 + 4 * EPSILON  # Rounding may have made it singular.
        factors = linalg.lapack.dgetrf(schur)[:2]

        def solve_newton(x: Any, y: Any, z: Any) -> None:
            x, y, z = _view(x), _view(y), _view(z).reshape(2, -1)
            unconstrained = solve_H((x + e[1] * z[1] - e[0] * z[0]) / self.unit)
            y[:] = linalg.lapack.dgetrs(*factors, self.A @ unconstrained - y)[0]
            x[:] = unconstrained - y @ along_A
            z[:] = inverse_scale * (np.stack([-x, x]) - z)

        return solve_newton


class _Dense:
    """Q as a whole matrix."""

    def __init__(self, matrix: Floats, sizes: Floats) -> None:
        self._matrix, self.sizes = matrix, sizes

    def times(self, beta: Floats) -> Floats:
        return self._matrix @ beta

    def inverse(self, diagonal: Floats) -> Callable[[Floats], Floats]:
        factor = cholesky(self._matrix, self.sizes, diagonal)
        return lambda right_side: linalg.lapack.dpotrs(factor, right_side, lower=True)[0]


def on_entries(Q: Gram, problem: Problem, budget: Budget, start: Solution) -> Solution:
    """Solve on the whole Hessian, and finish to exact zeros and bounds."""
    Q, boxed, everything = Q.stored(), within_resolution(Q, problem), np.arange(len(problem))
    hessian = _Dense(Q.centred().square(everything), Q.scales.sizes)
    # These targets give the centred matrix the gradient that Q has, wherever β is feasible.
    anchor = boxed.feasible(np.zeros(len(problem)))
    shifted = replace(boxed, targets=problem.targets - Q.times(anchor) + hessian.times(anchor))

    def is_refuted(beta: Floats, scores: Floats) -> bool:
        return problem.is_hard and proves_overlap(Q, beta, _REFUTATION_ROOM * scores)

    point = _run(hessian, shifted, budget, start.n_iter, depth=_DEPTH, is_enough=is_refuted)
    del hessian
    residuals = boxed.residuals(point.rounded, problem.targets - Q.times(point.interior))

    def solution_at(beta: Floats) -> Solution:
        return Solution.at(Q, boxed, boxed.feasible(beta, residuals), point.n_iter, point.status)

    def judged(solution: Solution) -> Solution:
        scores = problem.targets - solution.gradient
        overlaps = problem.is_hard and proves_overlap(Q, solution.beta, scores)
        return replace(solution, status=Status.OVERLAP) if overlaps else solution

    if point.status is not Status.DONE or problem.is_hard:
        solution = judged(solution_at(point.interior))
        if solution.status is not Status.DONE:
            return solution
    return judged(active_set.finish(Q, boxed, solution_at(point.rounded)))


class _LowRank:
    """Q = Z diag(shares) Zᵀ"""

    def __init__(self, Z: Any, shares: Floats) -> None:
        self._Z, self._shares = Z, shares
        self.sizes = Scales.of(Z.mapped(np.square).times(shares), 0.0).sizes

    def weights(self, beta: Floats) -> Floats:
        return self._shares * self._Z.combination(beta)

    def times(self, beta: Floats) -> Floats:
        return self._Z.times(self.weights(beta))

    def inverse(self, diagonal: Floats) -> Callable[[Floats], Floats]:
        Z, S = self._Z, 1 / (diagonal + _RIDGE * self.sizes**2)
        solve_H = inverse_on_columns(Z, np.arange(len(Z)), S, 1 / self._shares)
        return lambda right_side: S * (right_side - Z.times(solve_H(Z.combination(S * right_side))))


def on_features(Q: Gram, problem: Problem, budget: Budget, start: Solution) -> Solution:
    """Come near the optimum of Q = ZZᵀ, in O(nd²) an iteration and with no n×n matrix.

    By Woodbury's identity, (D + ZZᵀ)⁻¹ = S − SZ(I + ZᵀSZ)⁻¹ZᵀS with S = D⁻¹ (Ferris and Munson,
    "Interior-point methods for massive support vector machines", 2002).

    That identity cancels digits as C‖z‖² grows. So CVXOPT gets a milder neighbour of the problem,
    with outsized columns scaled down and a huge C capped, and its answer starts Newton's method.
    """
    Z, widths = Q.features, problem.upper - problem.lower
    hessian = _LowRank(Z, _column_shares(Z, float(np.median(widths))))
    cap = _MILD_BOX / hessian.sizes.min() ** 2
    milder = problem
    if not problem.equalities.totals.any():  # A cap could put other totals out of reach.
        milder = problem.capped(cap)
    point = _run(hessian, milder, budget, start.n_iter)

    w, is_done = hessian.weights(point.interior), point.status is Status.DONE
    beta = (point.rounded if is_done else point.interior).clip(milder.lower, milder.upper)
    beta = problem.feasible(beta, problem.residuals(beta, problem.targets - Z.times(w)))
    status = Status.COARSE if is_done else point.status
    return replace(start, beta=beta, n_iter=point.n_iter, status=status).with_weights(Q, problem, w)


def _column_shares(Z: Any, C: float) -> Floats:
    """Scale down the columns that are so large that their weights hardly feel the penalty."""
    squares = Z.mapped(np.square).combination(np.ones(len(Z))) / len(Z)
    largest = _MILD_RATIO**2 * max(squares.min(where=squares > 0, initial=np.inf), 1 / C)
    return np.divide(largest, squares, out=np.ones(Z.width), where=squares > largest)
