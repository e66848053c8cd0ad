"""Check in float64 a gradient that was built in float32, and bound the error that is left."""

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm.gram import Gram
from skl_svm.solvers.problem import Problem

# The error of an unchecked row is taken as this many times the largest among the checked ones,
# which are at least this many rows of each kind: any, support vectors, and the heaviest of those.
_SAFETY = 6.0
_SAMPLE = 16
# A row is also checked if its error could widen the violation by more than this share of tol.
_NEGLIGIBLE = 0.1


def recheck(
    gram: Gram,
    working: Gram,
    problem: Problem,
    beta: Floats,
    gradient: Floats,
    error: Floats,
    tol: float,
) -> Floats:
    """Correct some of `gradient` in place, and return the bound on each row's error.

    `error` is the bound from the last check, and `working` is the Gram that has been used since.
    """
    if working is not gram:
        worst_case = error + 2 * working.scales.product_error(beta)
        if worst_case.max() <= _NEGLIGIBLE * tol:
            return worst_case

    n_rows, support, alpha = len(problem), np.flatnonzero(beta), np.abs(beta)
    pending, checked = np.zeros(n_rows, dtype=bool), np.zeros(n_rows, dtype=bool)
    pending[:: max(1, n_rows // _SAMPLE)] = True
    pending[support[:: max(1, len(support) // _SAMPLE)]] = True
    pending[support[np.argsort(alpha[support], kind="stable")[-_SAMPLE:]]] = True

    exact_error, noise = gram.scales.product_error(beta), working.scales.noise
    # A row's own term errs in a way that no other row shows.
    known = np.maximum(error, alpha * noise * working.scales.sizes)
    drift = 0.0
    while pending.any():
        rows = np.flatnonzero(pending)
        exact = problem.targets[rows] - gram.product(support, beta[support], rows)
        drift = max(drift, ((np.abs(exact - gradient[rows]) - error[rows]) / noise[rows]).max())
        gradient[rows], checked[rows] = exact, True
        bound = exact_error + np.where(checked, 0.0, known + _SAFETY * drift * noise)
        highest, lowest = problem.extremes(beta, gradient)
        may_be_higher = (beta < problem.upper) & (gradient + bound > highest + _NEGLIGIBLE * tol)
        may_be_lower = (beta > problem.lower) & (gradient - bound < lowest - _NEGLIGIBLE * tol)
        pending = ~checked & (may_be_higher | may_be_lower)
    return bound
