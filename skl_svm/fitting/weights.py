"""Whether a linear model holds its weights, or only the support vectors that imply them.

One-vs-one on text has a weight for each word and pair of classes, which can be hundreds of times
the words of its support vectors.
"""

from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats, Mask
from skl_svm._runtime.memory import check_memory
from skl_svm.fitting.machines import Machines
from skl_svm.gram import LinearGram
from skl_svm.solvers.fit import Fit

# So many weights are always held.
_FEW_WEIGHTS = 2**15
# More are held up to this many times the values of the support vectors and their coefficients.
_SMALL_RATIO, _LARGE_RATIO = 0.5, 32
# The larger ratio applies from this many coefficients on, where a pass over them for each new row
# would take longer than the rest of a call to `predict`.
_MANY_COEFFICIENTS = 2**16


def with_fitted_weights(machines: Machines, gram: LinearGram, fit: Fit) -> Machines:
    """Give the machines their weights, unless they are better off without."""
    assert fit.weights is not None
    is_carried = np.array([w is not None for w in fit.weights])
    if not is_carried.any() and _are_spared(machines, gram, fit):
        return machines
    cure = 'Use multiclass="ovr", which has a machine for each class and not for each pair.'
    check_memory(8 * len(is_carried) * gram.width, "The weights of these machines", cure)
    weights = _on_features(gram, fit, is_carried)
    if machines.scoring_gram is not None:
        return replace(machines, weights=weights)
    # Sparse rows read the weights column by column.
    weights = np.asfortranarray(gram.to_columns(weights.T).T)
    return replace(machines, weights=weights, columns=gram.columns)


def _are_spared(machines: Machines, gram: LinearGram, fit: Fit) -> bool:
    if machines.scoring_gram is not None:
        return True
    n_weights, n_values = len(fit.margins) * gram.width, machines.vectors.size + len(fit.beta)
    ratio = _LARGE_RATIO if len(fit.beta) >= _MANY_COEFFICIENTS else _SMALL_RATIO
    is_large = n_weights > max(_FEW_WEIGHTS, ratio * n_values)
    return is_large and gram.is_plain and len(fit.beta) > 0


def _on_features(gram: LinearGram, fit: Fit, is_carried: Mask) -> Floats:
    assert fit.weights is not None
    if is_carried.all():
        return np.stack(list(fit.weights))
    weights = gram.weights_of(fit.machines, fit.rows, fit.beta, len(is_carried))
    for machine in np.flatnonzero(is_carried):
        weights[machine] = fit.weights[machine]
    return weights
