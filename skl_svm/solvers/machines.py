"""From a problem to its machines' coefficients, intercepts and certificates."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skl_svm._runtime.arrays import EPSILON, Floats, Indices, Mask
from skl_svm.gram import SMALL_ROWS, Gram
from skl_svm.problems import Problem, Solution, Status
from skl_svm.problems.certificate import proofs_of
from skl_svm.problems.overlap import ClassesOverlap, evidence
from skl_svm.problems.primal import HARMLESS_OFFSET, sum_rounding
from skl_svm.solvers import batch, policy
from skl_svm.solvers.budget import Budget, Watch
from skl_svm.solvers.free_scale import in_own_scale, solve_in_own_scale

_BY_COEFFICIENT = ("machines", "rows", "beta")


@dataclass(frozen=True)
class Machines:
    """The scores f(x) = ΣβⱼK(xⱼ, x) + b by a Gram, in the user's units.

    Each array has an entry for each machine, since an object for each would outweigh its fit.
    """

    machines: Indices
    rows: Indices
    beta: Floats
    """The coefficients that are not 0. The two arrays above give each one's machine and row."""
    multipliers: Floats
    """A row for each machine, with an entry for each equality."""
    squared_norms: Floats
    """‖w‖²"""
    weights: NDArray[Any] | None
    """On a Gram's features, each machine's w if it was carried beside β, and None if it is Zᵀβ."""
    n_iter: Indices
    statuses: Indices
    proofs: NDArray[Any]
    """Records of the type `PROOF`. The last three arrays go by optimisation problem."""

    @property
    def intercepts(self) -> Floats:
        return self.multipliers.sum(axis=1) / self.multipliers.shape[1]

    def only(self, is_kept: Mask) -> Self:
        """Keep some machines."""
        has_kept = is_kept[self.machines]
        arrays = {
            name: array[has_kept if name in _BY_COEFFICIENT else is_kept]
            for name, array in vars(self).items()
            if array is not None
        }
        arrays["machines"] = (is_kept.cumsum() - 1)[arrays["machines"]]
        return replace(self, **arrays)

    @classmethod
    def joined(cls, parts: Sequence[Self], numbers: Sequence[Indices]) -> Self:
        """Join fits on one Gram. `numbers` gives the machines of each their places in the whole."""
        if len(parts) == 1:
            return parts[0]
        order, arrays = np.concatenate(numbers).argsort(), {}
        for name in (field.name for field in fields(cls)):
            pieces = [getattr(part, name) for part in parts]
            if name == "machines":
                pieces = [places[own] for places, own in zip(numbers, pieces, strict=True)]
            whole: Any = None if pieces[0] is None else np.concatenate(pieces)
            arrays[name] = whole if whole is None or name in _BY_COEFFICIENT else whole[order]
        return cls(**arrays)


# Scores that move by less than this are as exact as they were.
_NEGLIGIBLE = 1e-9


def fit_machines(
    gram: Gram,
    problem: Problem,
    solver: str,
    budget: Budget,
    guess: Floats | None = None,
    watch: Watch = nullcontext,
    w: Floats | None = None,
) -> Machines:
    """Fit a machine with one score, or a batch of them.

    `guess` is any β, in the user's units. Under L1 it does not tell the `w` that goes with it.
    """
    if guess is not None:
        guess = guess / problem.unit
    if problem.n_machines == 1 and not policy.batched(gram, np.array([len(gram)]), solver)[0]:
        with watch(budget) as watched:
            return _fit_alone(gram, problem, solver, watched, guess, w=w)

    # A linear machine is promised a small gap too, so it goes on to rounding.
    is_always = policy.is_small(gram) or problem.has_free_scale or not gram.has_rest
    is_exact = (problem.sizes <= SMALL_ROWS) | is_always
    if problem.has_free_scale:  # An earlier fit's β is in another scale.
        guess = None
    solution, n_steps = batch.solve(gram, problem, budget, guess, is_exact, watch)
    if problem.has_free_scale:
        problem, solution = in_own_scale(problem, solution)
    if not gram.has_rest:  # Scores will come from w, whose two sums round once more.
        rounding = (sum_rounding(len(gram)) + sum_rounding(gram.row_entries)) / EPSILON
        error = rounding * solution.error + EPSILON * HARMLESS_OFFSET / 2
        solution = replace(solution, error=error)
    fit = _fit_of(gram, problem, solution, budget, n_steps)
    is_left = ~policy.is_proved(fit.proofs["kkt_violation"], budget, is_exact) & (
        fit.statuses == Status.DONE
    )
    if not is_left.any():
        return fit

    parts, numbers = [fit.only(~is_left)], [np.flatnonzero(~is_left)]
    for m in np.flatnonzero(is_left).tolist():
        rows, own, variables = problem.of_machine(m)
        try:
            beta = None if own.is_hard or own.has_free_scale else solution.beta[variables]
            method = "smo" if gram.has_rest else "cd"
            part = _fit_alone(gram.subset(rows), own, method, budget, beta, n_iter=int(n_steps[m]))
        except ClassesOverlap as failure:
            raise failure.among(rows) from None
        parts.append(replace(part, rows=rows[part.rows]))
        numbers.append(np.array([m]))
    return Machines.joined(parts, numbers)


def solved(
    gram: Gram,
    problem: Problem,
    solver: str,
    budget: Budget,
    guess: Floats | None,
    n_iter: int = 0,
    w: Floats | None = None,
) -> tuple[Problem, Solution]:
    """Return one problem in its final scale with its solution, or raise `ClassesOverlap`."""
    Q = problem.hessian(gram)
    if problem.has_free_scale:
        problem, solution = solve_in_own_scale(Q, problem, solver, budget, guess)
    else:
        start = policy.starting_point(Q, problem, guess, n_iter)
        start = start if w is None else start.with_weights(Q, problem, w)
        solution = policy.solve(Q, problem, solver, budget, start)
    if solution.status is Status.OVERLAP:
        raise ClassesOverlap(evidence(gram, problem, solution.beta))
    return problem, solution


def _fit_alone(
    gram: Gram, problem: Problem, solver: str, budget: Budget, guess: Floats | None, **start: Any
) -> Machines:
    problem, solution = solved(gram, problem, solver, budget, guess, **start)
    return _fit_of(gram, problem, solution, budget, np.array([solution.n_iter]))


def _fit_of(
    gram: Gram, problem: Problem, solution: Solution, budget: Budget, n_iter: Indices
) -> Machines:
    b, unit = _multipliers(gram, problem, solution), problem.unit
    machines, rows, beta = problem.coefficients(solution.beta, len(gram))
    weights = np.full(problem.n_machines, None) if gram.width else None
    if weights is not None and (primal := solution.primal) is not None:
        rounding = _rounding_without_w(gram, problem, solution)
        if rounding.max() < _NEGLIGIBLE:
            solution = replace(solution, error=solution.error + rounding)
        else:
            weights[0] = unit * primal.w
    of_ridge = problem.by_machine(np.add, solution.beta * problem.slacks(solution.beta))
    return Machines(
        machines,
        rows,
        unit * beta,
        multipliers=(unit * b + problem.level).reshape(problem.n_machines, -1),
        squared_norms=unit**2 * (solution.squared_norms(problem) - of_ridge),
        weights=weights,
        n_iter=n_iter,
        statuses=np.where(n_iter < budget.max_iter, solution.status, Status.MAX_ITER),
        proofs=proofs_of(problem, solution, b, budget.tol),
    )


def _rounding_without_w(gram: Gram, problem: Problem, solution: Solution) -> Floats:
    """Bound how far the scores move if β alone makes them. Only a long w is worth leaving out."""
    assert solution.primal is not None
    if gram.width <= len(gram) or problem.is_l1 or solution.status is not Status.DONE:
        return np.array(np.inf)
    scales = gram.scales[problem.rows]
    return solution.primal.drift + scales.product_error(solution.beta)


def _multipliers(gram: Gram, problem: Problem, solution: Solution) -> Floats:
    beta, gradient, b = solution.beta, solution.gradient, solution.multipliers(problem)
    if not problem.boundary_is_inside:
        return b
    # A prediction rounds in its own way, by as much again.
    sizes = np.abs(problem.targets) + np.median(np.abs(problem.targets)) + np.abs(b)
    rounding = gram.scales.product_error(beta) + 4 * EPSILON * sizes
    # The targets hold the total that Σβ should have, and a prediction takes the one that it has.
    rounding += np.abs(problem.targets * (beta.sum() / problem.equalities.totals.sum() - 1))
    rising, falling = problem.up_and_low(beta, gradient, solution.error + 2 * rounding)
    if np.isinf(rising).all():  # Every row may be outside, but those on the boundary are not.
        rising = (gradient + solution.error + 2 * rounding)[[falling.argmin()]]
    return np.maximum(b, rising.max())
