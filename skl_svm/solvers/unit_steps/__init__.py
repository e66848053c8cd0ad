"""Newton's method on the primal of a squared loss, where the features are few.

    minimise  ½‖w‖² + ½ βᵀDβ,   where β = clip((t − Zw − b)/D),

or the same with ‖w‖₁. The loss is quadratic while the same rows have slack, so whole steps soon
land on the optimum (Mangasarian, "A finite Newton method for classification", 2002). A step is
one compiled pass over the rows, and the Hessian follows only the rows that come and go. Where steps
must be cut short, or digits run out, the proximal Newton method takes over.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import linalg

from skl_svm._runtime.arrays import EPSILON, Floats
from skl_svm._runtime.threads import Job, run
from skl_svm.gram import Gram
from skl_svm.problems import Problem, Solution, Status
from skl_svm.problems.equalities import ROUNDINGS_OF_A_SUM
from skl_svm.solvers import costs, lasso
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.systems import column_products, symmetric

# It gives up after so many passes that did not lower the objective, or after so many in all.
_MOST_HALVINGS, _MOST_PASSES = 12, 60
_MOST_PARTS = 16


def solve(Q: Gram, problem: Problem, budget: Budget, start: Solution) -> Solution:
    """Go on from the w of `start` until the rows with slack stay the same."""
    from skl_svm.solvers.unit_steps import loops

    Z, sigma, beta = Q.features, 1 / problem.slacks(np.ones(1)), np.empty(len(problem))
    r, x = problem.equalities.spread(np.ones(1)), np.zeros(Z.width + 1)
    if start.beta.any():
        w = start.primal.w if start.primal else Z.combination(start.beta)
        x = np.append(w, start.multipliers(problem))
    job = Job(loops.scan, (), costs.sweep(len(Z), len(Z) * Z.row_entries), _MOST_PARTS)
    sums, box = np.empty((job.n_parts, len(x) + 1)), (problem.targets, problem.lower, problem.upper)
    job = job._replace(arguments=(*Z.arrays, x, box, sigma, beta, sums))

    products, was_free = np.zeros((len(x), len(x))), np.zeros(len(beta), dtype=bool)
    largest = np.zeros(len(x))
    least, step, n_halvings, is_exact, status = math.inf, 0 * x, 0, False, Status.SLOW
    for n_iter in range(start.n_iter, start.n_iter + _MOST_PASSES):
        run(job)
        found, is_free = sums.sum(axis=0), beta != 0
        if is_exact and np.array_equal(is_free, was_free):
            status = Status.DONE
            break
        penalty = 2 * np.abs(x[:-1]).sum() if problem.is_l1 else x[:-1] @ x[:-1]
        if not (objective := penalty + found[-1]) < least:
            if (n_halvings := n_halvings + 1) > _MOST_HALVINGS:
                break
            step, is_exact = step / 2, False
            x -= step
            continue
        if n_iter and (limit := budget.spent(n_iter, np.nan)):
            status = limit
            break
        for sign, rows in (1, is_free & ~was_free), (-1, was_free & ~is_free):
            if len(rows := rows.nonzero()[0]):
                products += sign * column_products(Z, rows, sigma[rows], r[rows])
                largest = np.maximum(largest, products.diagonal())
        # A column whose rows have all gone is left with their rounding, which may be negative.
        is_empty = products.diagonal() <= ROUNDINGS_OF_A_SUM * EPSILON * largest
        products[is_empty] = products[:, is_empty] = 0.0
        found[-2] *= r[0]
        step, is_exact = _step(products, x, found[:-1], problem.is_l1, budget.tol)
        least, was_free = objective, is_free
        x += step
    bare = Solution(problem.feasible(beta), beta, beta, max(n_iter, 1), status)
    return replace(bare.with_weights(Q, problem, x[:-1]), b=x[-1:])


def _step(
    products: Floats, x: Floats, sums: Floats, is_l1: bool, tol: float
) -> tuple[Floats, bool]:
    """Return the step to the quadratic piece's least point, and whether it was found."""
    if is_l1:
        return lasso.least_point(symmetric(products), x, sums, tol / 1000)
    penalty = np.append(np.ones(len(x) - 1), products[-1, -1] == 0)  # Else the intercept is free.
    factor, failed = linalg.lapack.dpotrf((products + np.diag(penalty)).T, lower=True)
    step = linalg.lapack.dpotrs(factor, sums - np.append(x[:-1], 0.0), lower=True)[0]
    return (0 * x, False) if failed else (step, True)
