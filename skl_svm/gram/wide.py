"""A linear problem with far more columns than rows is a kernel problem on ZZᵀ.

Its Gram keeps the entries, for all subsets, and the features too: a machine that the entries
cannot settle, as under a huge column, goes on by its w.
"""

from typing import Self

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram.base import SMALL_ROWS, Gram
from skl_svm.gram.linear import Features, LinearGram

# Most rows of wide data are on the margin, so an exact solve on their entries is cubic in them.
_MOST_ROWS = 1280
# Sweeps over the features, for fits that would compute the whole Gram once between them, cost about
# this much for each value of Z, in the units of `Gram.entry_cost`.
_SWEEPS_COST = 600
# A multiply-add of a sparse product, and the writing and reading of an entry, in the same units.
_SPARSE_COST, _ENTRY_COST = 40, 200
# One fit would compute about this share of it.
_ONE_FIT = 0.4


class WideGram(LinearGram):
    """A linear Gram whose entries are stored."""

    def __init__(self, gram: LinearGram) -> None:
        vars(self).update(vars(gram))
        self._entries = gram.stored()

    def subset(self, rows: Indices) -> Self:
        subset = super().subset(rows)
        subset._entries = self._entries.subset(rows)
        return subset

    def stored(self) -> Gram:
        return self._entries

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        return self._entries.block(rows, columns)

    def held(self, rows: Indices) -> tuple[Floats, Indices]:
        return self._entries.held(rows)


def stored_if_wide(gram: LinearGram, uses: float, budget_bytes: float) -> tuple[Gram, float]:
    """Store the entries where that pays, as `shared` does for a kernel."""
    n_rows, n_bytes = len(gram), 8 * len(gram) ** 2
    is_wide = gram.width > max(2 * n_rows, SMALL_ROWS) and n_rows <= _MOST_ROWS
    if isinstance(gram, WideGram) or gram.is_remote or not is_wide or n_bytes > budget_bytes:
        return gram, budget_bytes
    by_sweeps = max(uses, _ONE_FIT) * _SWEEPS_COST * gram.row_entries
    if n_rows > SMALL_ROWS and n_rows * _entry_cost(gram.features) / 2 > by_sweeps:
        return gram, budget_bytes
    return WideGram(gram), budget_bytes - n_bytes


def _entry_cost(Z: Features) -> float:
    """Two rows meet in a sparse column as often as the square of its share of non-zeros."""
    shares = np.zeros(0) if Z.sparse is None else np.bincount(Z.sparse.indices) / len(Z)
    return _ENTRY_COST + Z.dense.shape[1] + _SPARSE_COST * float(shares @ shares)
