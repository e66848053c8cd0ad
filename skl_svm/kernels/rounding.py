"""About how many roundings the pairwise quantities are off by, beside their own size."""

from skl_svm.kernels.points import Points

PRODUCT_ROUNDINGS = 2
"""About the most that x·z is off by where all its terms have one sign, as they do for x = z."""

LEAST_REMAINDER = 1 / 4
"""A sum over sparse columns may be found by subtraction while this share of its size remains.
Otherwise it is taken again term by term. A smaller share is faster, and loses more digits."""


def sum_roundings(points: Points) -> float:
    """Return the roundings in Σ term(xⱼ, zⱼ), which grow as the root of the number of terms."""
    roundings = 2 + points.dense.shape[1] ** 0.5 / 2
    if points.sparse is None:
        return roundings
    return roundings + (1 + (points.sparse.nnz / max(len(points), 1)) ** 0.5 / 2) / LEAST_REMAINDER
