"""Turn nearly collinear columns onto their principal axes.

A step per column cannot follow a signal that lies in the small difference of two columns: the
descent would stall and look converged. A rotation leaves ‖W‖, and so the objective, as it is.
"""

from dataclasses import replace

import numpy as np

from skl_svm._runtime.arrays import Floats, spans
from skl_svm._runtime.threads import parallel_map
from skl_svm.sgd.batch import Batch

WIDEST = 1024
"""The most columns that are rotated. Finding the axes is cubic, and Ctrl-C must wait for it."""

ROWS_PER_COLUMN = 4
FEWEST_ROWS = 1024
"""The size of the sample that the axes come from: its time against their accuracy."""

LEAST_INFLATION = 4.0
INFLATION_PER_COLUMN = 0.1
"""The mean variance inflation factor at which a rotation pays: about its cost in epochs."""

_ROWS_PER_PRODUCT = 2048
_ROUNDING = 1e-13


def decorrelated(batch: Batch, *, has_outliers: bool = False) -> Batch:
    """Return the batch, with its block rotated in place if that pays.

    With outliers it always does, and all rows are read, since one of them can make an axis.
    """
    block = batch.rows.block[:, 1:]
    width = block.shape[1]
    if not 2 <= width <= WIDEST:
        return batch
    weights, pieces = batch.weights * batch.trust, spans(len(block), _ROWS_PER_PRODUCT)

    def multiply(piece: slice) -> Floats:
        sample = block[piece] * np.sqrt(weights[piece, np.newaxis])
        return sample.T @ sample

    if has_outliers:
        products = sum(map(multiply, pieces), np.zeros((width, width)))
    else:
        # The rows are in the order of their hashes, so the first are a random sample.
        products = multiply(slice(max(FEWEST_ROWS, ROWS_PER_COLUMN * width)))
        if _variance_inflation(products) < LEAST_INFLATION + INFLATION_PER_COLUMN * width:
            return batch
    axes = np.linalg.eigh(products).eigenvectors

    def rotate(piece: slice) -> Floats:
        block[piece] = rotated = block[piece] @ axes
        return weights[piece] @ rotated**2

    spread, density = batch.spread.copy(), batch.density.copy()
    spread[1 : 1 + width] = sum(parallel_map(rotate, pieces))
    density[1 : 1 + width] = 1
    return replace(batch, spread=spread, density=density, axes=axes)


def _variance_inflation(products: Floats) -> float:
    lengths = np.sqrt(products.diagonal())
    lengths[lengths == 0] = 1
    eigenvalues = np.linalg.eigvalsh(products / np.outer(lengths, lengths))
    # Exact collinearity, as among one-hot columns, hides no signal.
    return float(np.sum(1 / eigenvalues[eigenvalues > _ROUNDING]) / len(products))
