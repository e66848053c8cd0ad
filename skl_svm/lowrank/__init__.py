"""A kernel of low rank that stands in for a given one: which rows it is fitted on, and its error.

A uniform sample lacks rare rows. So it is joined by the heavy rows, each of which holds more of the
trace than a sampled row stands for. And a map that finds no more to add from its sample is tried
on every row before it is believed.
"""

import numpy as np
from sklearn.utils.random import sample_without_replacement

from skl_svm._runtime.arrays import Floats, Indices, Rows, spans
from skl_svm._runtime.threads import parallel_map
from skl_svm.kernels import Kernel
from skl_svm.lowrank.explicit import ExplicitMap, has_explicit_features, highest_rank
from skl_svm.lowrank.feature_map import PASS_ROWS, FeatureMap, kernel_diagonal
from skl_svm.lowrank.nystroem import NystroemMap

# Landmarks come from a sample of this many rows per feature, and no fewer than the least.
# A larger one finds rare rows more often. The fit's time and memory grow in proportion.
_SAMPLE_PER_FEATURE, _LEAST_SAMPLE = 8, 10_000
# Each further fit adds at most a sample's worth of rows that the last one missed.
_MOST_FITS = 4
# A feature this many times smaller than another has lost half of its digits in kernel values.
_WIDEST_RANGE = 1e4


def fit_feature_map(
    kernel: Kernel, X: Rows, most: int, rng: np.random.RandomState
) -> tuple[FeatureMap, float]:
    """Return a map of at most `most` features, and the share of Σk(x, x) that it misses."""
    size, diagonal = max(_LEAST_SAMPLE, _SAMPLE_PER_FEATURE * most), kernel_diagonal(kernel, X)
    most = int(min(most, highest_rank(kernel, X)))
    everyone, trace = np.arange(len(diagonal)), diagonal.sum()
    is_heavy = diagonal > trace / size
    heavy, light = everyone[is_heavy], everyone[~is_heavy]
    rows = np.union1d(heavy, _sample(light, size, rng))
    for _ in range(_MOST_FITS):
        feature_map = _fitted(kernel, X if len(rows) == len(everyone) else X[rows], most, rng)
        if len(feature_map) == most:
            others = _sample(light, size, rng)
            residuals = _residuals(feature_map, X, np.concatenate([heavy, others]), diagonal)[0]
            certain, sampled = np.split(residuals, [len(heavy)])
            missed = certain.sum() + len(light) * sampled.sum() / max(len(sampled), 1)
            break
        residuals, negligible = _residuals(feature_map, X, everyone, diagonal)
        missed, unexplained = residuals.sum(), everyone[residuals > negligible]
        if len(unexplained := np.setdiff1d(unexplained, rows, assume_unique=True)) == 0:
            break
        rows = np.union1d(rows, _sample(unexplained, size, rng))
    return feature_map, float(missed / trace)


def _fitted(kernel: Kernel, X: Rows, most: int, rng: np.random.RandomState) -> FeatureMap:
    found = NystroemMap.of(kernel, X, most, rng)
    # Where kernel values run out of features, they may only have run out of digits.
    stretches = np.abs(found.projection.diagonal()[bool(found.offset) :])
    is_coarse = stretches.max(initial=0) > _WIDEST_RANGE * stretches.min(initial=np.inf)
    if (is_coarse or len(found) < min(most, X.shape[0])) and has_explicit_features(kernel, X):
        return ExplicitMap.of(kernel, X, most, rng)
    return found


def _sample(rows: Indices, size: int, rng: np.random.RandomState) -> Indices:
    if len(rows) <= size:
        return rows
    return rows[np.sort(sample_without_replacement(len(rows), size, random_state=rng))]


def _residuals(feature_map: FeatureMap, X: Rows, rows: Indices, diagonal: Floats) -> Floats:
    """Return the two parts of `FeatureMap.residuals` for these rows, as one array."""

    def of_block(span: slice) -> tuple[Floats, Floats]:
        return feature_map.residuals(X[rows[span]], diagonal[rows[span]])

    return np.hstack(parallel_map(of_block, spans(len(rows), PASS_ROWS)))
