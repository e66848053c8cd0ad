"""Store a small model of each kind, with its scores. Run it once for each new format version.

The files of earlier versions are never made again: they stand for the models that users hold.
"""

import pickle
from pathlib import Path

import numpy as np
from scipy import sparse

from skl_svm import HardMarginSVC, KernelFeatures, SGDHinge, SoftMarginSVC, SoftMarginSVCCV
from skl_svm.estimators.base import FORMAT_VERSION
from skl_svm.kernels import Bilinear, Gaussian, Linear, Polynomial, exp


def fitted_models():
    """Yield a name, a fitted model, and rows that it can score."""
    rng = np.random.default_rng(0)
    y = np.arange(36) % 3
    X = rng.normal(size=(36, 3)) + 2 * np.eye(3)[y]
    labels, thinned = np.array(["a", "b", "c"])[y], sparse.csr_array(X * (X > 1))
    composite = (
        2 * Gaussian(2) + exp(0.1 * Linear()) * Polynomial(2) + (1 + Bilinear(np.eye(3))) ** 2
    )
    for name, model, rows in [
        ("soft", SoftMarginSVC(), X),
        ("composite", SoftMarginSVC(kernel=composite, multiclass="ovr"), X),
        ("sparse", SoftMarginSVC(multiclass="hierarchical"), thinned),
        ("joint linear", SoftMarginSVC(kernel="linear", multiclass="joint"), X),
        ("precomputed", SoftMarginSVC(kernel="precomputed"), X @ X.T),
        ("hard", HardMarginSVC(), X),
        ("search", SoftMarginSVCCV(Cs=[1, 10], sigmas=[1, 3], cv=2), X),
        ("sgd", SGDHinge(alpha=0.01, random_state=0), X),
        ("features", KernelFeatures(n_components=5, random_state=0), X),
    ]:
        yield name, model.fit(rows, labels), rows[:4]


def outputs(model, rows):
    return model.transform(rows) if hasattr(model, "transform") else model.decision_function(rows)


if __name__ == "__main__":
    entries = {name: (model, rows, outputs(model, rows)) for name, model, rows in fitted_models()}
    with (Path(__file__).parent / f"format_{FORMAT_VERSION}.pkl").open("xb") as file:
        pickle.dump(entries, file, protocol=5)
