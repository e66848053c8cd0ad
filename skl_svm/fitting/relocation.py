"""An earlier model's support vectors, found again among the rows of a new fit.

A wrong match, or a missed one, costs steps and never the optimum.
"""

from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Indices, Rows
from skl_svm.fitting.task import Labels, Targets
from skl_svm.kernels import Kernel
from skl_svm.kernels.rows import RemoteRows, numbered
from skl_svm.model import Model
from skl_svm.prepare import cells_read


def relocated(earlier: Model, kernel: Kernel | str, X: Rows, targets: Targets) -> Model | None:
    """Return a start with only the vectors that `X` has, or None if it is of no use."""
    held = earlier.expansion
    if type(kernel) is not type(held.kernel) or not (
        len(held.support) and len(earlier.report.proofs)
    ):
        return None
    if object in (X.dtype, held.vectors.dtype):  # Objects need not compare, so they go by position.
        return earlier if held.support.max() < X.shape[0] else None
    if isinstance(X, RemoteRows) or not isinstance(held.kernel, Kernel):
        return earlier if held.finds_vectors_in(X) else None
    if X.shape[1] != held.vectors.shape[1]:
        return None
    runs, codes = np.arange(len(held.counts)).repeat(held.counts), np.zeros(X.shape[0], np.intp)
    if isinstance(targets, Labels):  # A row that has changed its class is a new one.
        codes = targets.codes
    numbers = numbered(np.append(runs, codes), held.vectors, cells_read(held.kernel, X))
    ours, theirs = np.split(numbers, [len(runs)])
    places = _matched(ours, theirs, held.support)
    kept = np.flatnonzero(places >= 0)
    found = replace(held, support=places[kept], coefficients=held.coefficients[:, kept])
    return replace(earlier, expansion=found) if len(kept) else None


def _matched(ours: Indices, theirs: Indices, support: Indices) -> Indices:
    """Return a place among `theirs` for each of `ours`, or −1. Copies keep theirs if all can."""
    if support.max() < len(theirs) and np.array_equal(ours, theirs[support]):
        return support
    own_order, order = np.lexsort((support, ours)), theirs.argsort(kind="stable")
    keys, places = ours[own_order], np.empty(len(ours), np.intp)
    slots = theirs[order].searchsorted(keys) + np.arange(len(keys)) - keys.searchsorted(keys)
    is_found = slots < theirs[order].searchsorted(keys, side="right")
    places[own_order] = np.where(is_found, order.take(slots, mode="clip"), -1)
    return places
