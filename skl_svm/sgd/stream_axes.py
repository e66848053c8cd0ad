"""The principal axes of a stream, whose batches may each be too small to show them.

Rows are gathered into a sample until there are enough for a look. A stream that needs no rotation
is looked at whenever its age doubles, and one that does at each full sample. Between looks, the
last rotation serves.
"""

from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.sgd.layout import BLOCK_DENSITY, Layout, Rotation, columns_of, rotate
from skl_svm.sgd.memory import Memory
from skl_svm.sgd.rotation import (
    LARGEST_GROUP,
    ROWS_PER_COLUMN,
    decorrelated,
    find_rotation,
    rotated,
    sample_size,
)
from skl_svm.sgd.sparse_columns import large_sparse_columns

FIRST_LOOK = 32
"""The rows of the first sample. Fewer find axes sooner, and more often find some by chance."""

SMALLEST_FULL_SAMPLE = 128
"""The rows of a full sample, for few columns. Fewer make the spread along the axes noisy."""

EARLY_CAUTION = 30.0
"""How many times more collinear a sample must look before it is full. Less frees a hidden signal
sooner, and more often turns columns that few rows make look alike, which adds noise."""

SAMPLE_ENTRIES = 2**23
"""The most that a sample holds, in memory and in a pickle. More finds more common factors."""


def columns_to_watch(memory: Memory, alpha: float) -> Indices:
    """Return the columns that the next batch must hold dense, to turn them or to sample them."""
    large = large_sparse_columns(memory, alpha)
    width = len(large) + int(np.count_nonzero(memory.density > BLOCK_DENSITY))
    is_sampled = _is_gathering(memory, _rows_wanted(memory, width))
    return np.union1d(columns_of(memory.rotation), large if is_sampled else large[:0])


def on_stream_axes(
    layout: Layout, memory: Memory, *, weight: float, share: float, has_outliers: bool
) -> tuple[Layout, Memory]:
    """Rotate a batch in place, if the stream needs it, and remember what the batch shows.

    It has a total `weight`, and makes up `share` of what is known about the spread along the axes.
    """
    columns = layout.block_columns
    n_rows, width = len(layout.codes), len(columns)
    if has_outliers and width <= LARGEST_GROUP and n_rows >= ROWS_PER_COLUMN * width:
        layout = decorrelated(layout, has_outliers=True)
        return layout, _remember(layout, replace(memory, sample=(), looked_at=memory.rows_seen))

    wanted = _rows_wanted(memory, width)
    if width >= 2 and _is_gathering(memory, wanted):
        first = slice(sample_size(width))
        rows = layout.rows.block[first, 1:] + layout.centre[1 : 1 + width]
        batch = columns, rows, weight * (layout.weights * layout.trust)[first]
        memory = replace(memory, sample=(*memory.sample, batch))
    if sum(len(weights) for *_, weights in memory.sample) >= wanted:
        sample = _centred_sample(layout, memory)
        is_full = len(sample) >= _full_sample(width)
        rotation = find_rotation(sample, caution=1 if is_full else EARLY_CAUTION)
        past_spread = np.sum(rotate(sample, rotation)[:, columns_of(rotation)] ** 2, axis=0)
        memory = replace(memory, sample=(), looked_at=memory.rows_seen)
    else:
        rotation = tuple((columns.searchsorted(group), axes) for group, axes in memory.rotation)
        past_spread = memory.turned_spread

    layout = rotated(layout, rotation)
    positions = 1 + layout.turned
    layout.spread[positions] = past_spread + share * (layout.spread[positions] - past_spread)
    return layout, _remember(layout, memory)


def _full_sample(width: int) -> int:
    rows = min(ROWS_PER_COLUMN * min(width, LARGEST_GROUP), SAMPLE_ENTRIES // max(width, 1))
    return max(rows, SMALLEST_FULL_SAMPLE)


def _rows_wanted(memory: Memory, width: int) -> int:
    return max(FIRST_LOOK, min(memory.looked_at, _full_sample(width)))


def _is_gathering(memory: Memory, wanted: int) -> bool:
    return bool(memory.rotation) or memory.rows_seen + wanted > 2 * memory.looked_at


def _centred_sample(layout: Layout, memory: Memory) -> Floats:
    """Stack the sample in the layout's block columns, as `find_rotation` takes it."""
    columns = layout.block_columns

    def in_block(held: Indices, rows: Floats) -> Floats:
        if np.array_equal(held, columns):
            return rows
        _, source, target = np.intersect1d(held, columns, assume_unique=True, return_indices=True)
        block = np.zeros((len(rows), len(columns)))  # The others were mostly zeros then.
        block[:, target] = rows[:, source]
        return block

    sample = np.vstack([in_block(held, rows) for held, rows, _ in memory.sample])
    weights = np.concatenate([weights for *_, weights in memory.sample])
    sample -= layout.centre[1 : 1 + len(columns)]
    sample *= np.sqrt(weights / weights.sum())[:, np.newaxis]
    return sample


def _remember(layout: Layout, memory: Memory) -> Memory:
    rotation: Rotation = tuple((layout.columns[group], axes) for group, axes in layout.rotation)
    return replace(memory, rotation=rotation, turned_spread=layout.spread[1 + layout.turned])
