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
    from skl_svm.solvers.smo import row_loops

    if working is not gram:
        worst_case = error + 2 * working.scales.product_error(beta)
        if worst_case.max() <= _NEGLIGIBLE * tol:
            return worst_case

    support, checked = np.flatnonzero(beta != 0), np.zeros(len(problem), dtype=bool)
    exact_error, noise = gram.scales.product_error(beta), working.scales.noise
    # A row's own term errs in a way that no other row shows.
    known = np.maximum(error, np.abs(beta) * noise * working.scales.sizes)
    state = beta, gradient, problem.lower, problem.upper
    rows, drift = row_loops.sampled(beta, _SAMPLE), 0.0
    while len(rows):
        exact = problem.targets[rows] - gram.product(support, beta[support], rows)
        drift = max(drift, ((np.abs(exact - gradient[rows]) - error[rows]) / noise[rows]).max())
        gradient[rows], checked[rows] = exact, True
        bound = exact_error + np.where(checked, 0.0, known + _SAFETY * drift * noise)
        rows = row_loops.doubtful(*state, bound, checked, _NEGLIGIBLE * tol)
    return bound
