"""Turn nearly collinear columns onto their principal axes.

A step per column cannot follow a signal that lies in the small difference of two columns: the
descent would stall and look converged. A rotation leaves ‖W‖, and so the objective, as it is.

Finding axes is cubic in the columns, so many columns are turned in groups, as in the block Jacobi
method. One sweep groups columns that point the same way. The next groups those of like variance,
which brings together the common factors that the last sweep drew out of each group.
"""

from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats, spans
from skl_svm._runtime.threads import parallel_map
from skl_svm.sgd.layout import Layout, Rotation, rotate

LARGEST_GROUP = 1024
"""The most columns that turn together. More finds more common factors; Ctrl-C must wait for it."""

MOST_SWEEPS = 12
"""Sweeps end sooner when two in a row find nothing. Each adds to the cost of turning a row."""

ROWS_PER_COLUMN = 4
FEWEST_ROWS = 1024
"""The size of the sample that the axes come from: its time against their accuracy."""

LEAST_INFLATION = 4.0
INFLATION_PER_COLUMN = 0.1
"""The mean variance inflation factor at which a rotation pays: about its cost in epochs."""

_ROWS_PER_PRODUCT = 2048
_HOLD_OUT_EVERY = 4
_ROUNDING = 1e-22


def sample_size(width: int) -> int:
    """Return the number of rows that is enough to find the axes of `width` columns."""
    return max(FEWEST_ROWS, ROWS_PER_COLUMN * min(width, LARGEST_GROUP))


def decorrelated(layout: Layout, *, has_outliers: bool = False) -> Layout:
    """Return the layout, with its block rotated in place if that pays.

    With outliers, one group always turns, and by all rows, since one of them can make an axis.
    """
    block = layout.rows.block[:, 1:]
    width, roots = block.shape[1], np.sqrt(layout.weights * layout.trust)[:, np.newaxis]
    if has_outliers and 2 <= width <= LARGEST_GROUP:
        samples = (block[piece] * roots[piece] for piece in spans(len(block), _ROWS_PER_PRODUCT))
        products = sum((sample.T @ sample for sample in samples), np.zeros((width, width)))
        return rotated(layout, ((np.arange(width), np.linalg.eigh(products).eigenvectors),))
    # The rows are in the order of their hashes, so the first are a random sample.
    first = slice(sample_size(width))
    sample = block[first] * roots[first]
    return rotated(layout, find_rotation(sample, is_one_group=width <= LARGEST_GROUP))


def rotated(layout: Layout, rotation: Rotation) -> Layout:
    """Rotate the block in place, and measure the spread of its rows along the new axes."""
    if not rotation:
        return layout
    block, weights = layout.rows.block[:, 1:], layout.weights * layout.trust

    def rotate_rows(piece: slice) -> Floats:
        return weights[piece] @ rotate(block[piece], rotation) ** 2

    squares = np.sum(parallel_map(rotate_rows, spans(len(block), _ROWS_PER_PRODUCT)), axis=0)
    layout = replace(layout, rotation=rotation)
    spread, density = layout.spread.copy(), layout.density.copy()
    spread[1 + layout.turned], density[1 + layout.turned] = squares[layout.turned], 1
    return replace(layout, spread=spread, density=density)


def find_rotation(sample: Floats, *, is_one_group: bool = False, caution: float = 1) -> Rotation:
    """Find the turns that pay `caution` times over.

    Each row of `sample` is centred, and multiplied by the root of its weight.
    """
    n_rows, width = sample.shape
    least = caution * (LEAST_INFLATION + INFLATION_PER_COLUMN * min(width, LARGEST_GROUP))
    # In a larger group, even independent columns would look collinear.
    size = width if is_one_group else min(LARGEST_GROUP, max(n_rows // 2, 2))
    if width <= size:
        axes = _axes_if_collinear(sample, least)
        return () if axes is None else ((np.arange(width), axes),)
    rotation: Rotation = ()
    sample, rng, last_to_find = sample.copy(), np.random.default_rng(0), -1
    for sweep in range(MOST_SWEEPS):
        lengths = _lengths(sample)
        keys = lengths if sweep % 2 else np.abs(rng.normal(size=n_rows) @ sample) / lengths
        groups = np.split(np.argsort(-keys, kind="stable"), range(size, width, size))
        found = parallel_map(lambda group: _axes_if_collinear(sample[:, group], least), groups)
        pairs = zip(groups, found, strict=True)
        turns = tuple((group, axes) for group, axes in pairs if axes is not None)
        if turns:
            rotation, last_to_find = rotation + turns, sweep
            rotate(sample, turns)
        elif sweep - last_to_find == 2:
            break
    return rotation


def _axes_if_collinear(sample: Floats, least_inflation: float) -> Floats | None:
    """Return the principal axes, if the columns' mean variance inflation factor is high enough."""
    lengths = _lengths(sample)
    products, scales = sample.T @ sample, np.outer(lengths, lengths)
    variances = np.maximum(np.linalg.eigvalsh(products / scales), _ROUNDING)
    if len(variances) < 2 or np.mean(1 / variances) < least_inflation:
        return None
    # Chance and rounding also make eigenvalues small. Along a true axis, further rows lie flat too.
    held_out = sample[::_HOLD_OUT_EVERY]
    directions = np.linalg.eigh((products - held_out.T @ held_out) / scales).eigenvectors
    variances = np.sum((sample @ (directions / lengths[:, np.newaxis])) ** 2, axis=0)
    # Exact collinearity, as among one-hot columns, hides no signal.
    if np.sum(1 / variances[variances > _ROUNDING]) / len(variances) < least_inflation:
        return None
    return np.linalg.eigh(products).eigenvectors


def _lengths(sample: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->j", sample, sample))
    return np.where(lengths > 0, lengths, 1)
