"""The folds that give held-out scores for probabilities. Nothing in them is random."""

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram

N_FOLDS = 5
NEVER = -1
"""The fold of a row that cannot be held out, since its class would be left with none."""

# The mean is that of at most so many rows. Up to there, the order of the rows has no effect.
_ROWS_IN_MEAN = 512


def dealt(gram: Gram, codes: Indices, weights: Floats) -> Indices:
    """Return the fold that holds out each row.

    Each class deals its rows to the folds in turn, by their distance from the mean in feature
    space, which is the same whatever the form of the input. Copies of a row stay together, as one
    row of their weight would, or a fit would be judged on a row that it has seen. But a row that
    has a copy for each fold will recur in new data too, so its copies are dealt like any rows.
    """
    distances, rounding = _distances_from_mean(gram, weights)
    order = np.lexsort((distances, codes))
    codes, rounding = codes[order], rounding[order]
    opens_class = np.append(True, codes[1:] != codes[:-1])
    is_new = opens_class | np.append(True, np.diff(distances[order]) > rounding[1:] + rounding[:-1])
    original = np.cumsum(is_new) - 1
    turns = np.cumsum(is_new | (np.bincount(original) >= N_FOLDS)[original])
    turns -= turns[opens_class][codes]
    folds = np.empty_like(turns)
    folds[order] = np.where(np.bincount(codes, turns)[codes] > 0, turns % N_FOLDS, NEVER)
    return folds


def _distances_from_mean(gram: Gram, weights: Floats) -> tuple[Floats, Floats]:
    """Return each row's squared distance, less a constant, and a bound on its rounding."""
    sample, shares = gram.every(-(-len(gram) // _ROWS_IN_MEAN)), np.zeros(len(gram))
    shares[sample] = weights[sample] / weights[sample].sum()
    rounding = gram.scales.noise * gram.scales.sizes + 2 * gram.scales.product_error(shares)
    return gram.diagonal() - 2 * gram.times(shares), 4 * rounding
