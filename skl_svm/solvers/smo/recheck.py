"""Make a gradient that was built in float32 exact wherever the certificate depends on it."""

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm.gram import Gram
from skl_svm.solvers.problem import Problem

# The error of the unchecked rows is taken as this many times the largest among the checked ones,
# of which at least this many are spread over the whole problem.
_SAFETY = 8.0
_SAMPLE = 48
# Up to this many entries, checking every support vector costs little and tightens the gap.
_CHEAP_ENTRIES = 2**18


def recheck(
    gram: Gram, working: Gram, problem: Problem, beta: Floats, gradient: Floats, error: Floats
) -> Floats:
    """Correct `gradient` in place near the margin, and return the bound on each row's error.

    `error` is the bound from the last check, and `working` is the Gram that has been used since.
    """
    n_rows, support = len(problem), np.flatnonzero(beta)
    pending = problem.is_free(beta)
    pending[:: max(1, n_rows // _SAMPLE)] = True
    if len(support) ** 2 <= _CHEAP_ENTRIES:
        pending[support] = True

    exact_error, noise = gram.scales.product_error(beta), working.scales.noise
    checked = np.zeros(n_rows, dtype=bool)
    drift = 0.0
    while pending.any():
        rows = np.flatnonzero(pending)
        exact = problem.targets[rows] - gram.product(support, beta[support], rows)
        drift = max(drift, (np.abs(exact - gradient[rows]) / noise[rows]).max())
        gradient[rows], checked[rows] = exact, True
        bound = exact_error + np.where(checked, 0.0, error + _SAFETY * drift * noise)
        pending = ~checked & (problem.urge_to_move(beta, gradient) > -bound)
    return bound
