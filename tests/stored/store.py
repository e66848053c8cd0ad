"""Store a small model of each kind, with its scores. Run it once for each new format version.

The files of earlier versions are never made again: they stand for the models that users hold.
"""

import pickle
from pathlib import Path

import numpy as np
from scipy import sparse

from skl_svm import (
    SVC,
    SVDD,
    SVR,
    SVRCV,
    AutoSVC,
    AutoSVR,
    HardMarginSVC,
    KernelFeatures,
    LinearSVC,
    LinearSVCCV,
    LinearSVR,
    LinearSVRCV,
    NuSVC,
    NuSVR,
    OneClassSVM,
    OneClassSVMCV,
    QuantileSVR,
    SGDHinge,
    SoftMarginSVC,
    SoftMarginSVCCV,
    compress,
)
from skl_svm.estimators.base import FORMAT_VERSION
from skl_svm.kernels import (
    Bilinear,
    ChiSquared,
    Gaussian,
    Intersection,
    Laplacian,
    Linear,
    Mapped,
    Matern,
    Normalized,
    Polynomial,
    Spectrum,
    Tanimoto,
    exp,
)


def fitted_models():
    """Yield a name, a fitted model, and rows that it can score."""
    rng = np.random.default_rng(0)
    y = np.arange(36) % 3
    X = rng.normal(size=(36, 3)) + 2 * np.eye(3)[y]
    labels, thinned = np.array(["a", "b", "c"])[y], sparse.csr_array(X * (X > 1))
    composite = (
        2 * Gaussian(2) + exp(0.1 * Linear()) * Polynomial(2) + (1 + Bilinear(np.eye(3))) ** 2
    )
    by_columns = Gaussian([1, 2]).on([0, 1]) + Matern().on([2]) * Normalized(Laplacian())
    histograms = ChiSquared() + Intersection() + Tanimoto()
    texts = ["".join(rng.choice(list("acgt"), 12)) for _ in y]
    wide = sparse.hstack([thinned, sparse.csr_array((36, 500))], format="csr")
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
        ("by columns", SoftMarginSVC(kernel=by_columns), X),
        ("histograms", SoftMarginSVC(kernel=histograms), X**2),
        ("strings", SoftMarginSVC(kernel=Spectrum(2)), texts),
        ("polynomial", SoftMarginSVC(kernel=Polynomial(2)), X + 2000),
        ("hybrid", SoftMarginSVC(kernel=Gaussian(2) + Polynomial(2).on([0, 1])), X + 2000),
        ("flat", OneClassSVM(sigma=1e4), X),
        ("wide", SoftMarginSVC(kernel="linear"), wide),
        ("probability", SoftMarginSVC(probability=True), X),
        ("svc", SVC(kernel="poly", probability=True), X),
        ("nu", NuSVC(), thinned),
        ("one class", OneClassSVM(), X),
        ("alarms", OneClassSVMCV(), X),
        ("ball", SVDD(), X),
        ("squared", SoftMarginSVC(loss="squared_hinge"), X),
        ("mapped", SoftMarginSVC(kernel=Mapped(Matern() + Linear(), X[:3, :2])), X),
        ("auto", AutoSVC(), [[*row, "pq"[i % 2]] for i, row in enumerate(X.tolist())]),
        ("l1", LinearSVC("l1"), thinned),
        ("crammer-singer", LinearSVC(multi_class="crammer_singer"), X),
        ("linear search", LinearSVCCV([1, 10], cv=2), X),
    ]:
        yield name, model.fit(rows, labels), rows[:4]
    for name, model in [
        ("tube", SVR()),
        ("auto tube", AutoSVR()),
        ("auto quantiles", AutoSVR(quantiles=[0.8, 0.2])),
        ("quantiles", QuantileSVR([0.8, 0.2])),
        ("linear tube", LinearSVR()),
        ("linear tube search", LinearSVRCV([1, 10], cv=2)),
        ("nu tube", NuSVR(kernel="linear")),
        ("tube search", SVRCV(Cs=[1, 10], sigmas=[1, 3], cv=2)),
    ]:
        yield name, model.fit(X, np.sin(X[:, 0]) + y), X[:4]
    for name, model in ("few", SVC()), ("few in a ball", SVDD()):
        yield name, compress(model.fit(X, labels), X, 5), X[:4]


def outputs(model, rows):
    methods = "transform", "predict_proba", "decision_function", "predict"
    return next(getattr(model, name) for name in methods if hasattr(model, name))(rows)


if __name__ == "__main__":
    entries = {name: (model, rows, outputs(model, rows)) for name, model, rows in fitted_models()}
    with (Path(__file__).parent / f"format_{FORMAT_VERSION}.pkl").open("xb") as file:
        pickle.dump(entries, file, protocol=5)
