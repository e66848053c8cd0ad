"""Map our speed over a peer's: each estimator, each call, each container, on small and large rows.

Both sides have the same parameters. The table has the range over the containers, and the worst
cells follow it. It needs the extras `onnx` and `plot`, and pandas.
"""

import argparse
import pickle
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import sparse
from scipy.stats import gmean
from skl2onnx import to_onnx
from sklearn import kernel_approximation, linear_model, svm
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.metrics.pairwise import pairwise_kernels

import skl_svm
from benchmarks.measuring import print_header, print_row, race
from skl_svm.plots import BoundaryDisplay

ROWS, N_COLUMNS, N_WORST = (300, 5000), 30, 30
SECONDS_PER_CELL = 0.1
CONTAINERS = {
    "array": np.asarray,
    "float32": partial(np.asarray, dtype=np.float32),
    "frame": lambda X: pd.DataFrame(X).add_prefix("x"),
    "CSR": sparse.csr_array,
}
METHODS = "predict", "decision_function", "predict_proba", "transform"
Calls = Iterator[tuple[str, Callable[[], Any], Callable[[], Any]]]


def namesakes(name: str, **parameters: Any) -> tuple[Any, Any]:
    return getattr(skl_svm, name)(**parameters), getattr(svm, name)(**parameters)


EPOCHS = {"max_iter": 10, "tol": None, "random_state": 0}
LANDMARKS = {"kernel": "rbf", "gamma": 1 / N_COLUMNS, "n_components": 200, "random_state": 0}
PAIRS = {
    **{name: namesakes(name) for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")},
    "SVC, probabilities": namesakes("SVC", probability=True, random_state=0),
    **{f"SVC, {name}": namesakes("SVC", kernel=name) for name in ("linear", "poly", "sigmoid")},
    **{name: namesakes(name) for name in ("LinearSVC", "LinearSVR")},
    "LinearSVC, L1": namesakes("LinearSVC", penalty="l1"),
    "SGDHinge": (skl_svm.SGDHinge(**EPOCHS), linear_model.SGDClassifier(**EPOCHS)),
    "KernelFeatures": (
        skl_svm.KernelFeatures(**LANDMARKS),
        kernel_approximation.Nystroem(**LANDMARKS),
    ),
}


def generated(n_rows: int, n_columns: int = N_COLUMNS) -> tuple[np.ndarray, np.ndarray]:
    """Return four classes, on columns whose small values are 0."""
    shape = {"n_informative": min(n_columns, 10), "n_redundant": 0, "n_clusters_per_class": 1}
    X, y = make_classification(n_rows, n_columns, n_classes=4, **shape, random_state=0)
    return np.where(np.abs(X) > 0.7, X, 0) / X.std(axis=0), y


def calls_on_rows(models: list[Any], X: Any, y: np.ndarray) -> Calls:
    yield "fit", *(partial(each.fit, X, y) for each in models)
    for method in (name for name in METHODS if all(hasattr(each, name) for each in models)):
        yield method, *(partial(getattr(each, method), X) for each in models)
        if method in ("predict", "transform"):
            yield f"{method} one row", *(partial(getattr(each, method), X[:1]) for each in models)


def other_calls(models: list[Any], X: np.ndarray, y: np.ndarray) -> Calls:
    """The peer of `certify` takes the kernel on the vectors, as any check must."""
    ours, peer = (each.fit(X, y) for each in models)
    yield "pickle and load", *(lambda m=m: pickle.loads(pickle.dumps(m)) for m in models)
    if hasattr(peer, "predict"):
        yield "export", *(partial(to_onnx, each, X[:1].astype(np.float32)) for each in models)
    if getattr(peer, "kernel", "") == "rbf" and hasattr(peer, "support_"):
        kernel = partial(pairwise_kernels, X, peer.support_vectors_, "rbf")
        yield "certify", partial(skl_svm.certify, ours, X, y), kernel
    if is_classifier(peer) and hasattr(peer, "support_"):
        X, y = generated(len(y), 2)
        yield (
            "plot",
            partial(drawn, BoundaryDisplay, clone(ours).fit(X, y), X, y),
            partial(drawn, DecisionBoundaryDisplay, clone(peer).fit(X, y), X),
        )


def drawn(display: Any, *arguments: Any) -> None:
    display.from_estimator(*arguments, ax=(figure := Figure()).subplots())
    figure.draw_without_rendering()


def ratios_of(name: str, n_rows: int) -> dict[str, dict[str, float]]:
    """Return them by call and container."""
    (X, y), found = generated(n_rows), {}
    calls = {key: (calls_on_rows, hold(X)) for key, hold in CONTAINERS.items()}
    for container, (calls_of, rows) in [*calls.items(), ("array", (other_calls, X))]:
        for call, *pair in calls_of([*map(clone, PAIRS[name])], rows, y):
            found.setdefault(call, {})[container] = race(*pair, SECONDS_PER_CELL)[2]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PAIRS, default=list(PAIRS))
    names, cells = parser.parse_args().only, []
    warnings.simplefilter("ignore")
    print_header("Estimator", "Call", *(f"{n_rows:,} rows" for n_rows in ROWS))
    for name in names:
        by_size = {n_rows: ratios_of(name, n_rows) for n_rows in reversed(ROWS)}
        for call in by_size[ROWS[0]]:
            found = [by_size[n_rows][call] for n_rows in ROWS]
            ranges = (sorted({min(each.values()), max(each.values())}) for each in found)
            print_row(name, call, *(" to ".join(f"{x:.3g}" for x in ends) for ends in ranges))
            cells += [(x, name, call, n, key) for n in ROWS for key, x in by_size[n][call].items()]
    print_header("Speed over the peer's", "Estimator", "Call", "Rows", "Container")
    for cell in sorted(cells)[:N_WORST]:
        print_row(*cell)
    ratios = np.array([cell[0] for cell in cells])
    print(f"\n{np.sum(ratios < 1)} of {len(ratios)} are below 1. The mean is {gmean(ratios):.3g}.")


if __name__ == "__main__":
    main()
