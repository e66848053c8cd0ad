"""Find the rows that lie far out, and say how much each may count in the columns' statistics.

A far row on the right side of the margin has no subgradient. If it set a column's centre and
scale, the steps would vanish for nothing. One that keeps pulling must set them, or the steps would
throw its score about. So a far row counts as if it lay on the fence, or by the share of its full
pull that it has lately used, whichever is more.
"""

from dataclasses import dataclass

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, spans
from skl_svm.sgd.layout import WORK_PER_CALL, Layout
from skl_svm.sgd.rotation import LARGEST_GROUP

SAMPLE_ROWS = 256
"""The rows that give the block's medians: their time against their accuracy."""

BLOCK_FENCE = 6.0
TAIL_FENCE = 40.0
"""How many typical deviations out a value is far, and how many a column's standard deviation must
reach for that to matter. Less spends the extra work on columns that do well without it."""

STEEPEST_FALL = 16.0
"""The most that a revision divides a row's trust by. More frees the steps sooner, and more often
lets the row throw the model back."""

BLURRING = 1e13
"""A value keeps few digits once it is centred on a mean this many times its size."""

DOMINANT = 16.0
"""A row that counts this many times more than one on the fence is taken to set the scales."""


@dataclass(frozen=True)
class Outliers:
    """What is known of each row, where some are far."""

    least_trust: Floats
    """The factor on a row's weight that brings its squares back to the fence, or 1."""
    tangled: Indices
    """The rows that are far in several columns that cannot turn as one group."""
    is_blurred: bool
    """Whether some are so far out that rounding hides which."""

    def revised(self, trust: Floats, multipliers: Floats) -> Floats:
        """Follow the multipliers, but fall slowly: a row may be quiet only as steps are short."""
        return np.clip(np.maximum(multipliers, trust / STEEPEST_FALL), self.least_trust, 1)

    def hold_back(self, trust: Floats) -> bool:
        """Tell whether they may keep the steps short in directions where nothing needs it."""
        dominant = trust[self.tangled] > DOMINANT * self.least_trust[self.tangled]
        return self.is_blurred or bool(dominant.any())


def find_outliers(layout: Layout) -> Outliers | None:
    """Look for far rows in a layout that has not been rotated."""
    block = layout.rows.block[:, 1:]
    medians, fences = _medians_and_fences(block)
    deviations = np.sqrt(layout.moments.variance[layout.columns[: len(fences)]])
    centre = layout.centre[1 : 1 + len(fences)]
    is_blurred = bool(np.any(np.abs(block[:SAMPLE_ROWS] + centre) + 1 < np.abs(centre) / BLURRING))
    spoilt = np.flatnonzero((deviations > fences) & (fences > 0))
    in_block, in_tail = _far_in_block(block, spoilt, medians, fences), _far_in_tail(layout)
    if not (len(in_block.rows) or len(in_tail.rows) or is_blurred):
        return None
    farthest = np.ones(len(layout.codes))
    for cells in in_block, in_tail:
        np.maximum.at(farthest, cells.rows, cells.distances)
    is_wide = block.shape[1] > LARGEST_GROUP
    unrotated = np.append(in_tail.rows, in_block.rows if is_wide else np.unique(in_block.rows))
    return Outliers(farthest**-2, np.flatnonzero(np.bincount(unrotated) > 1), is_blurred)


@dataclass(frozen=True)
class _Cells:
    """The row of each far value, and its distance in fences."""

    rows: Indices
    distances: Floats


def _medians_and_fences(block: Floats) -> tuple[Floats, Floats]:
    # The rows are in the order of their hashes, so the first are a random sample. Each value
    # counts once, so neither a code for "missing" nor a common value can fill half of it.
    sample = np.sort(block[:SAMPLE_ROWS].T, axis=1)
    sample[:, 1:][sample[:, 1:] == sample[:, :-1]] = np.inf
    middle = np.arange(len(sample)), np.isfinite(sample).sum(axis=1) // 2
    medians = np.sort(sample, axis=1)[middle]
    return medians, BLOCK_FENCE * np.sort(np.abs(sample - medians[:, np.newaxis]), axis=1)[middle]


def _far_in_block(block: Floats, spoilt: Indices, medians: Floats, fences: Floats) -> _Cells:
    rows, distances = [], []
    for piece in spans(len(block), WORK_PER_CALL // (1 + len(spoilt))):
        away = np.abs(block[piece, spoilt] - medians[spoilt]) / fences[spoilt]
        rows.append(piece.start + np.nonzero(away > 1)[0])
        distances.append(away[away > 1])
    return _Cells(np.concatenate(rows), np.concatenate(distances))


def _far_in_tail(layout: Layout) -> _Cells:
    _, starts, columns, values = layout.rows
    sizes = np.abs(values)
    if not len(sizes) or sizes.max() <= TAIL_FENCE * sizes.min():
        return _Cells(np.empty(0, np.intp), np.empty(0))
    # A sample would miss a rare column, so its typical size is the geometric mean of its non-zeros.
    counts = np.maximum(np.bincount(columns), 1)
    fences = TAIL_FENCE * np.exp(np.bincount(columns, np.log(sizes)) / counts)
    spoilt = np.sqrt(np.bincount(columns, sizes**2) / counts) > fences
    places = np.flatnonzero(spoilt[columns])
    places = places[sizes[places] > fences[columns[places]]]
    rows = np.searchsorted(starts.astype(np.intp), places, side="right") - 1
    return _Cells(rows, sizes[places] / fences[columns[places]])
