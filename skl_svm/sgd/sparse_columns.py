"""Find the sparse columns that may need a rotation, and so a place in the dense block."""

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Indices
from skl_svm.sgd.layout import BLOCK_DENSITY, Layout, Moments
from skl_svm.sgd.rotation import LARGEST_GROUP

LEAST_VARIANCE = 1e3
"""In units of alpha. The penalty forbids a signal that is much smaller than alpha, so only a column
far above it can hide one. Less spends time on counts and frequencies that do well as they are."""

LEAST_INFLATION = 100.0
"""The variance inflation factor for which a sparse column is made dense: time against memory."""

_RIDGE = 1e-12


def large_sparse_columns(moments: Moments, alpha: float) -> Indices:
    """Return the largest group's worth of the sparse columns whose non-zeros vary most."""
    columns = np.flatnonzero(moments.variance > LEAST_VARIANCE * alpha)
    columns = columns[moments.density[columns] <= BLOCK_DENSITY]
    density, mean = moments.density[columns], moments.mean[columns]
    # Less the part that is due to the zeros. It leaves nothing of an indicator.
    variance = moments.variance[columns] + mean**2 - mean**2 / density
    order = np.argsort(-variance, kind="stable")[:LARGEST_GROUP]
    return columns[order[variance[order] > LEAST_VARIANCE * alpha]]


def collinear_sparse_columns(layout: Layout, alpha: float) -> Indices:
    """Return those of the large sparse columns that the others nearly give."""
    positions = 1 + np.flatnonzero(
        np.isin(layout.columns, large_sparse_columns(layout.moments, alpha), kind="table")
    )
    if len(positions) < 2:
        return positions[:0]
    _, starts, columns, values = layout.rows
    shape = len(layout.codes), len(layout.spread)
    tail = sparse.csr_array((values, columns, starts), shape)[:, positions]
    # A row that is far out in several columns would make them look alike.
    weights = np.where(layout.trust == layout.trust.max(), layout.weights, 0)
    lengths = np.sqrt(weights @ tail**2)
    scaled = tail * np.sqrt(weights)[:, np.newaxis] / np.where(lengths > 0, lengths, 1)
    correlations = (scaled.T @ scaled).toarray() + _RIDGE * np.eye(len(positions))
    inflation = np.abs(np.linalg.inv(correlations).diagonal()) * (lengths > 0)
    return layout.columns[positions[inflation > LEAST_INFLATION] - 1]
