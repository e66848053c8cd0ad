"""Time small fits and many classes beside SVC, and map our speed over its own."""

import argparse
import signal
import threading
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import gmean
from sklearn import svm
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale

import skl_svm
from benchmarks.measuring import print_header, print_row, race, timed
from skl_svm import SoftMarginSVC, SoftMarginSVCCV

SWEPT_ROWS = 10, 30, 100, 300, 1000, 3000, 10_000, 30_000
SWEPT_CLASSES = 2, 3, 10, 30, 100, 300, 1000
PREDICTED_ROWS = 300


def blobs(n_rows: int, n_classes: int, n_columns: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """Return classes of unit spread that overlap a little."""
    rng, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    centres = rng.normal(size=(n_classes, n_columns)) * (10 / n_columns) ** 0.5
    return rng.normal(size=(n_rows, n_columns)) + centres[y], y


def small_sets() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    digits, wine, cancer = (
        load(return_X_y=True) for load in (load_digits, load_wine, load_breast_cancer)
    )
    yield "iris", *load_iris(return_X_y=True)
    yield "wine, scaled", scale(wine[0]), wine[1]
    yield "breast cancer, scaled", scale(cancer[0]), cancer[1]
    for n_rows in 250, 1000:
        yield f"{n_rows} digits", digits[0][:n_rows], digits[1][:n_rows]
    for shape in (20, 2, 10), (96, 8, 10), (208, 2, 60), (1000, 2, 10), (990, 11, 10):
        yield "{} rows, {} classes, {} columns".format(*shape), *blobs(*shape)


def repeated(options: Any) -> None:
    print_header("Speed over SVC's", "Gaussian", "Linear", "Precomputed")
    table = []
    for name, X, y in small_sets():
        inputs = {
            "rbf": X,
            "linear": X,
            "precomputed": rbf_kernel(X, gamma=1 / X.var(axis=0).sum()),
        }
        fits = (
            [partial(make(kernel=kernel).fit, rows, y) for make in (SoftMarginSVC, svm.SVC)]
            for kernel, rows in inputs.items()
        )
        table.append([race(*pair)[2] for pair in fits])
        print_row(name, *table[-1])
    print_row("geometric mean", *gmean(table))

    print_header("Speed over the namesake's", "50 rows", "200 rows", "1,000 rows")
    for name in "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM":
        models = getattr(skl_svm, name)(), getattr(svm, name)()
        sets = (blobs(n_rows, 3) for n_rows in (50, 200, 1000))
        print_row(name, *(race(*(partial(m.fit, X, y) for m in models))[2] for X, y in sets))


def classes(options: Any) -> None:
    print_header("Classes × rows", "Fit, s", "SVC's", "Ratio", "Predict, s", "SVC's", "Ratio")
    for n_classes, size in (60, 3), (300, 10), (1000, 10):
        (X, y), models = blobs(n_classes * size, n_classes), (SoftMarginSVC(), svm.SVC())
        fits = race(*(partial(model.fit, X, y) for model in models))
        predictions = race(*(partial(model.predict, X[:PREDICTED_ROWS]) for model in models))
        print_row(f"{n_classes} × {size}", *fits, *predictions)


def stopping(options: Any) -> None:
    print_header("Stop", "Seconds")
    start = time.perf_counter()
    SoftMarginSVC(max_time=1).fit(*blobs(30_000, 300))
    print_row("max_time=1, with 300 classes of 100 rows", time.perf_counter() - start)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    data, start = blobs(30_000, 600), time.perf_counter()
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    try:
        SoftMarginSVC().fit(*data)
    except KeyboardInterrupt:
        print_row("After Ctrl-C, with 600 classes of 50 rows", time.perf_counter() - start - 0.5)


def search(options: Any) -> None:
    X, y = load_digits(return_X_y=True)
    ours = SoftMarginSVCCV()
    seconds, _ = timed(ours.fit, X, y)
    grid = [{"C": [p["C"]], "gamma": [p["sigma"] ** -2]} for p in ours.cv_results_["params"]]
    print_header("Search on digits", "Seconds", "GridSearchCV(SVC)'s", "Ratio")
    for n_jobs in None, -1:
        peer_seconds, _ = timed(GridSearchCV(svm.SVC(), grid, n_jobs=n_jobs).fit, X, y)
        print_row(f"Its n_jobs={n_jobs}", seconds, peer_seconds, peer_seconds / seconds)


def sweep(options: Any) -> None:
    print_header("Rows \\ classes", *map(str, SWEPT_CLASSES))
    ratios = np.full((len(SWEPT_ROWS), len(SWEPT_CLASSES)), np.nan)
    for row, n_rows in zip(ratios, SWEPT_ROWS, strict=True):
        for place, n_classes in enumerate(k for k in SWEPT_CLASSES if 3 * k <= n_rows):
            X, y = blobs(n_rows, n_classes)
            row[place] = race(partial(SoftMarginSVC().fit, X, y), partial(svm.SVC().fit, X, y))[2]
        print_row(n_rows, *("" if np.isnan(ratio) else ratio for ratio in row))
    if options.chart:
        draw(ratios, options.chart)


def draw(ratios: np.ndarray, path: Path) -> None:
    from matplotlib.colors import LogNorm
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5, 4), layout="constrained")
    ax = figure.subplots()
    ax.imshow(ratios, cmap="RdBu", norm=LogNorm(1 / 40, 40), origin="lower", aspect="auto")
    for (row, column), ratio in np.ndenumerate(ratios):
        if not np.isnan(ratio):
            colour = "white" if ratio > 8 else "black"
            ax.text(column, row, f"{ratio:.1f}", ha="center", va="center", color=colour)
    ax.set_xticks(range(len(SWEPT_CLASSES)), [f"{count:,}" for count in SWEPT_CLASSES])
    ax.set_yticks(range(len(SWEPT_ROWS)), [f"{count:,}" for count in SWEPT_ROWS])
    ax.set(xlabel="classes", ylabel="rows", title="Speed of a fit, over SVC's")
    figure.savefig(path)


PARTS = {part.__name__: part for part in (repeated, classes, stopping, search, sweep)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--chart", type=Path, help="draw the sweep to this file")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for warming in (600, 2), (600, 3), (3000, 2), (3000, 3):
        rows, labels = blobs(*warming)
        SoftMarginSVC().fit(rows, labels).predict(rows)
        SoftMarginSVC(kernel="linear").fit(rows, labels)
    for name in arguments.only:
        PARTS[name](arguments)
