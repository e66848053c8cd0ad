"""``python -m skl_svm.precompile`` fills Numba's cache, so that later processes need not compile.

A loop is compiled for each set of types that it is called with. Real fits find those, where a list
of signatures would go stale.
"""

import os
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime import compiler, queue_loops
from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm._runtime.jit import on_compiling
from skl_svm.estimators.classifiers import SoftMarginSVC
from skl_svm.estimators.linear import LinearSVC
from skl_svm.estimators.sgd import SGDHinge
from skl_svm.kernels import ChiSquared, Gaussian, Intersection, Laplacian, Linear, Matern, Tanimoto

# Rows for a fit to end exactly, to take compiled loops, and to take working sets and a cache.
_FEW_ROWS, _SOME_ROWS, _MANY_ROWS = 150, 1500, 6000
# One kernel for each way in which the loops read rows.
_KERNELS = (
    Linear(),
    Gaussian(2),
    Gaussian(2) * (1 + Linear()),
    Tanimoto(),
    Laplacian(4),
    Matern(2),
    ChiSquared(4),
    Intersection(),
)


def main() -> None:
    if queue_loops.work.dispatcher.stats.cache_path is None:
        sys.exit("Numba found no folder that it may write to. Set NUMBA_CACHE_DIR to one.")
    with on_compiling(lambda name: print(f"Compiling {name}", flush=True)):
        for estimator, X, y in _jobs():  # A fit starts in float32, and scores are in float64.
            estimator.fit(X, y).predict(X)
            estimator.decision_function(X)
    folders = filter(None, (dispatcher.stats.cache_path for dispatcher in compiler.loops))
    print(f"The cache is ready, under {os.path.commonpath(list(folders))}")


def _jobs() -> Iterator[tuple[Any, Rows, Indices]]:
    """Regressors, detectors, searches and feature maps run the same loops as these classifiers."""
    X, y = _overlapping_classes(_SOME_ROWS)
    for rows in (X, _read_only(X), _sparse(X, np.int32), _sparse(X, np.int64)):
        yield SGDHinge(random_state=0), rows, y
        yield LinearSVC(), rows, y
        for kernel in _KERNELS:
            yield SoftMarginSVC(kernel=kernel), rows, y % 2
        for name in ("linear", "rbf"):
            yield SoftMarginSVC(kernel=name, multiclass="joint"), rows, y
    for index_type in (np.int32, np.int64):  # Newton's method takes these over.
        yield SoftMarginSVC(1e4, kernel=Linear()), _sparse(X, index_type, n_rare=100), y % 2
        yield LinearSVC(), _sparse(X, index_type, n_rare=100), y
    for gram in (Gaussian(2)(X), Gaussian(2)(X[:_FEW_ROWS])):
        for matrix in (gram, _read_only(gram)):
            for scheme in ("ovo", "ovr", "joint"):
                yield SoftMarginSVC(kernel="precomputed", multiclass=scheme), matrix, y[: len(gram)]
    X, y = _overlapping_classes(_MANY_ROWS)
    for rows in (X, _sparse(X, np.int32)):
        yield SoftMarginSVC(kernel=ChiSquared(4)), rows, y % 2


def _overlapping_classes(n_rows: int) -> tuple[Floats, Indices]:
    y = np.arange(n_rows) % 3
    return np.random.default_rng(0).random((n_rows, 6)) + 0.4 * np.eye(3, 6)[y], y


def _read_only(X: Floats) -> Floats:
    """To Numba this is another type. Data frames and joblib's workers give such arrays."""
    view = X.view()
    view.flags.writeable = False
    return view


def _sparse(X: Floats, index_type: type, n_rare: int = 3000) -> Rows:
    """Return the rows with rare columns added, which have loops of their own."""
    rare = sparse.random_array((len(X), n_rare), density=3 / n_rare, rng=0)
    rows = sparse.hstack([sparse.csr_array(X), rare], format="csr")
    rows.indices, rows.indptr = rows.indices.astype(index_type), rows.indptr.astype(index_type)
    return rows


if __name__ == "__main__":
    main()
