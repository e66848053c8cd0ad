"""From each machine's log-odds af + c to the probabilities of the classes.

Log-odds have a row per machine, and the results have a row for each row of data.
"""

import numpy as np
from scipy.special import expit, log_expit, log_softmax

from skl_svm._runtime.arrays import Floats
from skl_svm.multiclass.hierarchical import Hierarchical
from skl_svm.multiclass.one_vs_rest import OneVsRest
from skl_svm.multiclass.scheme import Scheme

LEAST_PAIR_PROBABILITY = 1e-7
"""As in LIBSVM. It keeps each coupled probability far above the rounding of its equations."""


def log_probabilities(scheme: Scheme, log_odds: Floats, n_classes: int) -> Floats:
    """Return the logarithm of each class's probability."""
    if isinstance(scheme, OneVsRest):
        return log_softmax(log_expit(log_odds.T), axis=1)
    if isinstance(scheme, Hierarchical) or n_classes == 2:
        sides = scheme.coding  # A class's probability is the product along its path.
        return log_expit(log_odds.T) @ (sides > 0) + log_expit(-log_odds.T) @ (sides < 0)
    return np.log(coupled(expit(log_odds), n_classes))


def coupled(later_wins: Floats, n_classes: int) -> Floats:
    """Couple the pairs by the second method of Wu, Lin and Weng (2004).

    With rᵢⱼ the probability of i, given i or j, minimise ΣΣ(rⱼᵢpᵢ − rᵢⱼpⱼ)² = 2pᵀQp with Σp = 1.
    There Qp is constant, and so is (Q + 11ᵀ)p, whose matrix is definite even if the pairs agree.
    """
    earlier, later = np.triu_indices(n_classes, 1)
    wins = np.clip(later_wins.T, LEAST_PAIR_PROBABILITY, 1 - LEAST_PAIR_PROBABILITY)
    r = np.zeros((len(wins), n_classes, n_classes))
    r[:, later, earlier], r[:, earlier, later] = wins, 1 - wins
    system, classes = 1 - r * r.transpose(0, 2, 1), np.arange(n_classes)
    system[:, classes, classes] += np.einsum("nji,nji->ni", r, r)
    p = np.linalg.solve(system, np.ones((len(wins), n_classes, 1)))[..., 0]
    return p / p.sum(axis=1, keepdims=True)
