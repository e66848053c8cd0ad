"""The linear suite: two-class sets with raw columns, and their optima at C = 1."""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.datasets import Data, fashion_mnist, libsvm
from skl_svm.losses import hinge

OPTIMA = {
    "a9a": 11433.39,
    "w8a": 1486.821,
    "ijcnn1": 8590.160,
    "cod-rna": 10358.03,
    "reuters": 291.6288,
    "fashion": 3152.266,
    "svmguide1": 376.3765,
}
"""The least ½‖w‖² + Σ hinge with a free intercept."""

SUITE = [name for name in OPTIMA if name != "svmguide1"]
"""The sets that means are taken over. svmguide1 stands beside them for its unscaled columns."""

_MOSTLY_NON_ZERO = {"ijcnn1", "cod-rna", "svmguide1"}


def load(folder: Path, name: str) -> Data:
    """Read a set, as an array where most of its values are non-zero and as CSR elsewhere."""
    if name == "fashion":
        return fashion_mnist(folder).first(20_000).against_rest(6)
    data = libsvm(folder, name)
    return data.dense() if name in _MOSTLY_NON_ZERO else data


def objective(model: Any, data: Data) -> float:
    """Return ½‖w‖² + Σ hinge for a fitted linear classifier, ours or a peer."""
    w = np.ravel(model.coef_)
    signs = np.where(data.y == model.classes_[1], 1, -1)
    return float(w @ w / 2 + hinge(signs * (data.X @ w + model.intercept_)).sum())
