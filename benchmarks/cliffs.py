"""Map time and peak memory over the rows, for every estimator and scheme on noisy data.

A kernel fit's time grows with about the square of the rows. Each cell has the seconds, and the
megabytes that the fit adds to a warm process. A step that grows faster than the cube is marked.
Memory needs Linux or macOS.
"""

import argparse
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from sklearn.base import clone, is_classifier

import skl_svm as svm
from benchmarks.growth import peak_megabytes
from benchmarks.measuring import print_header, print_row

ROWS = 1000, 2000, 4000, 8000, 14_000, 20_000, 30_000, 50_000, 100_000
SCHEMES = "ovo", "ovr", "hierarchical", "joint"
MODELS = [
    *(svm.SoftMarginSVC(multiclass=scheme) for scheme in SCHEMES),
    *(svm.SoftMarginSVC(multiclass=scheme, kernel="linear") for scheme in SCHEMES),
    svm.SoftMarginSVC(probability=True),
    svm.HardMarginSVC(),
    svm.SVC(),
    svm.NuSVC(),
    svm.SVR(),
    svm.NuSVR(),
    svm.OneClassSVM(),
    svm.SVDD(),
    svm.SGDHinge(random_state=0),
    svm.KernelFeatures(random_state=0),
    svm.SoftMarginSVCCV(),
    svm.SVRCV(),
]
# A row of the map ends with the first fit that takes this long.
LONGEST_SECONDS = 30


def noisy_rows(n_rows: int, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    rng, y = np.random.default_rng(0), np.arange(n_rows) % 3
    centres = rng.normal(size=(3, n_columns)) * (2 / n_columns) ** 0.5
    return rng.normal(size=(n_rows, n_columns)) + centres[y], y


def seconds_to_fit(model: svm.SVC, n_rows: int, n_columns: int) -> tuple[float, str]:
    X, y = noisy_rows(n_rows, n_columns)
    start = time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        try:
            clone(model).fit(X, y if is_classifier(model) else y + X[:, 0])
        except ValueError:
            return time.perf_counter() - start, " refused"
    return time.perf_counter() - start, " warned" * bool(caught)


def measure(model: svm.SVC, n_columns: int) -> list[str]:
    seconds_to_fit(model, ROWS[1], n_columns)
    cells, warm, last = [], peak_megabytes(), (1, np.inf)
    for n_rows in ROWS:
        seconds, remark = seconds_to_fit(model, n_rows, n_columns)
        is_jump = seconds > max(1, last[1] * (n_rows / last[0]) ** 3)
        cells.append(f"{seconds:.2g} s, {peak_megabytes() - warm:.0f}{remark}{' JUMP' * is_jump}")
        last = n_rows, seconds
        if seconds > LONGEST_SECONDS:
            break
    return cells + [""] * (len(ROWS) - len(cells))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--columns", type=int, nargs="+", default=[20, 3])
    parser.add_argument("--only", default="", help="a part of an estimator's text")
    options = parser.parse_args()
    for n_columns in options.columns:
        print_header(f"{n_columns} columns", *(f"{n_rows:,}" for n_rows in ROWS))
        for model in (each for each in MODELS if options.only in repr(each)):
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                print_row(repr(model), *fresh.submit(measure, model, n_columns).result())
