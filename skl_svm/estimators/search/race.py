"""The rules by which a search that chooses its own candidates spares fits, and ends."""

import numpy as np

from skl_svm._runtime.arrays import Floats

TIE = 1e-12
"""Mean scores this close differ only by the order of their sums."""

# A search goes on while a round gains this share of the distance to a perfect score of 1, or of the
# score itself if that is less. Fits to the default tol can tell no less than its square.
_LEAST_GAIN = 1e-3
# A contender is at most this many of the leader's standard errors behind it.
_CLOSE = 0.5


def gains(score: float, last: float) -> bool:
    return score - last > _LEAST_GAIN * min(abs(score), max(abs(1 - score), _LEAST_GAIN))


def first_folds(n_folds: int) -> range:
    """Return those on which a candidate is tried. Only a contender gets the others."""
    return range(n_folds)[1::2] or range(n_folds)


@np.errstate(invalid="ignore")
def leeway(leader: Floats) -> float:
    """Return how far a contender may lag a leader that has these scores. A NaN drops nobody."""
    return _CLOSE * float(leader.std()) / max(len(leader) - 1, 1) ** 0.5 + TIE
