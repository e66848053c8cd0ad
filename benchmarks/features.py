"""KernelFeatures: against Nystroem, against the exact fit, and on a stream of two million rows."""

import resource
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from benchmarks.datasets import Data, libsvm
from benchmarks.kernel_suites import PROBLEMS
from benchmarks.measuring import command_line, print_header, print_row, timed
from skl_svm import KernelFeatures, SGDHinge, SoftMarginSVC

MAP_SIZES, MAP_ROWS = (256, 1024), 20_000
FIT_SIZES = 128, 512
STREAM_BATCHES, STREAM_BATCH_ROWS, STREAM_C = 200, 10_000, 10
EXACT_BATCHES = TEST_BATCHES = 5


def map_inputs(folder: Path) -> Iterator[tuple[str, np.ndarray, float]]:
    """Yield each set's name, rows and gamma. cod-rna is in no suite, and takes the default."""
    for name in "ijcnn1", "covtype-116k":
        yield name, PROBLEMS[name].load(folder).X, PROBLEMS[name].gamma
    X = libsvm(folder, "cod-rna").dense().X
    yield "cod-rna", X, 1 / X.var(axis=0).sum()


def maps(folder: Path) -> None:
    """Fit both maps on a whole set, then time and judge them on a random part of it."""
    ours, peers = ("Missed trace", "Fit, s"), ("Nystroem's missed trace", "Its fit, s")
    print_header("Set", "Features", *ours, *peers, "Transform, times faster", "In float32")
    for name, X, gamma in map_inputs(folder):
        rows = np.random.default_rng(0).permutation(X)[:MAP_ROWS]
        for size in MAP_SIZES:
            cells, seconds = [], []
            for kind in KernelFeatures, Nystroem:
                model = kind(gamma=gamma, n_components=size, random_state=0)
                fit_seconds, _ = timed(model.fit, X)
                double_seconds, features = timed(model.transform, rows)
                single_seconds, _ = timed(model.transform, rows.astype(np.float32))
                cells += [1 - np.vdot(features, features) / len(rows), fit_seconds]
                seconds.append(np.array([double_seconds, single_seconds]))
            print_row(name, size, *cells, *seconds[1] / seconds[0])


def roads(folder: Path, name: str) -> None:
    """Print accuracy against time, for the exact fit and for linear machines on features."""
    problem = PROBLEMS[name]
    data = problem.load(folder)
    if data.X_test is None:
        X, X_test, y, y_test = train_test_split(data.X, data.y, test_size=16_203, random_state=0)
        data = Data(X, y, X_test, y_test)
    models: dict[str, Any] = {"exact": SoftMarginSVC(problem.C, gamma=problem.gamma)}
    for size in FIT_SIZES:
        models[f"{size} features"] = make_pipeline(
            KernelFeatures(gamma=problem.gamma, n_components=size, random_state=0),
            SoftMarginSVC(problem.C, kernel="linear"),
        )
    print_header(f"{name}, {len(data.y):,} rows", "Fit, s", "Predict, s", "Test accuracy")
    for label, model in models.items():
        fit_seconds, _ = timed(model.fit, data.X, data.y)
        seconds, accuracy = timed(model.score, data.X_test, data.y_test)
        print_row(label, fit_seconds, seconds, f"{accuracy:.4f}")


def batches(seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield rows of six columns, one of them idle, with noisy labels around a curved boundary."""
    rng = np.random.default_rng(seed)
    while True:
        X = rng.uniform(-1, 1, (STREAM_BATCH_ROWS, 6))
        height = np.sin(3 * X[:, 0]) * X[:, 1] + X[:, 2] ** 2 + X[:, 3] * X[:, 4]
        yield X, height + rng.normal(0, 0.1, len(X)) > 1 / 3


def first_batches(seed: int, count: int) -> list[np.ndarray]:
    return [np.concatenate(parts) for parts in zip(*islice(batches(seed), count), strict=True)]


def peak_megabytes() -> str:
    unit = 1 if sys.platform == "darwin" else 1024
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6:.0f}"


def stream() -> None:
    """Stream all rows through the default features, then fit the first of them exactly."""
    X_test, y_test = first_batches(1, TEST_BATCHES)
    print_header("Road", "Rows", "Seconds", "Process's peak, MB", "Test accuracy")
    start = time.perf_counter()
    features = KernelFeatures(random_state=0).fit(next(batches(0))[0])
    model = SGDHinge(alpha=1 / (STREAM_C * STREAM_BATCHES * STREAM_BATCH_ROWS), random_state=0)
    seconds = time.perf_counter() - start
    for count, (X, y) in enumerate(islice(batches(0), STREAM_BATCHES), start=1):
        start = time.perf_counter()
        model.partial_fit(features.transform(X), y, classes=[False, True])
        seconds += time.perf_counter() - start
        if count % (STREAM_BATCHES // 4) == 0:
            accuracy = model.score(features.transform(X_test), y_test)
            print_row("stream", f"{count * len(y):,}", seconds, peak_megabytes(), f"{accuracy:.4f}")
    X, y = first_batches(0, EXACT_BATCHES)
    seconds, exact = timed(SoftMarginSVC(STREAM_C, kernel=features.kernel_).fit, X, y)
    accuracy = exact.score(X_test, y_test)
    print_row("exact", f"{len(y):,}", seconds, peak_megabytes(), f"{accuracy:.4f}")


def main() -> None:
    arguments = command_line(__doc__, ["stream", "maps", "ijcnn1", "covtype-116k"]).parse_args()
    X, y = next(batches(2))
    for model in SGDHinge(), SoftMarginSVC(kernel="linear"):  # These load the compiled code.
        make_pipeline(KernelFeatures(n_components=128), model).fit(X, y)
    if "stream" in arguments.only:  # It comes first, since the peak of memory never falls.
        stream()
    if "maps" in arguments.only:
        maps(arguments.folder)
    for name in "ijcnn1", "covtype-116k":
        if name in arguments.only:
            roads(arguments.folder, name)


if __name__ == "__main__":
    main()
