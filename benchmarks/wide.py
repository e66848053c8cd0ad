"""Linear models on far more columns than rows, and hard margins on noise, beside their peers.

python -m benchmarks.wide FOLDER
"""

import pickle
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.model_selection import GridSearchCV, LeaveOneOut

from benchmarks.datasets import libsvm
from benchmarks.measuring import command_line, print_header, print_row, timed
from skl_svm import HardMarginSVC, SoftMarginSVC, SoftMarginSVCCV

CALLS = 200


def hashed_text(n_rows: int, n_classes: int, n_words: int = 100) -> tuple[Any, Any]:
    """Return unit rows of 2²⁰ columns. Words follow Zipf's law, and some belong to a class."""
    random, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    words = random.zipf(1.15, (n_rows, n_words)) % 2**20
    words += (random.random(words.shape) < 0.2) * y[:, np.newaxis] * 1000
    places = np.arange(n_rows, dtype=np.int32).repeat(n_words), words.ravel() * 7919 % 2**20
    X = sparse.csr_array(
        (np.ones(words.size), (places[0], places[1].astype(np.int32))), (n_rows, 2**20)
    )
    return sparse.csr_array(X.multiply(1 / sparse.linalg.norm(X, axis=1)[:, np.newaxis])), y


def one_row(model: Any, X: Any) -> float:
    rows = [X[[i]] for i in range(CALLS)]
    return timed(lambda: [model.predict(row) for row in rows])[0] / CALLS


def peak_megabytes(call: Callable[[], Any]) -> float:
    """LIBSVM's own allocations are not traced, so this flatters SVC."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def compare(name: str, ours: float, theirs: float) -> None:
    print_row(name, ours, theirs, ours / theirs)


def hashed(folder: Path) -> None:
    X, y = hashed_text(1000, 20)
    models = SoftMarginSVC(kernel="linear"), svm.SVC(kernel="linear")
    measures: dict[str, Callable[[Any], float]] = {
        "fit, s": lambda model: timed(model.fit, X, y)[0],
        "fit, traced MB": lambda model: peak_megabytes(lambda: model.fit(X, y)),
        "one row, ms": lambda model: 1e3 * one_row(model, X),
        "all rows, s": lambda model: timed(model.predict, X)[0],
        "pickle, MB": lambda model: len(pickle.dumps(model)) / 1e6,
    }
    for name, measure in measures.items():
        compare(f"hashed text, against SVC: {name}", *map(measure, models))


def news20(folder: Path) -> None:
    data = libsvm(folder, "news20")
    models = SoftMarginSVC(kernel="linear"), svm.LinearSVC(max_iter=20)
    times = (1e3 * one_row(model.fit(data.X, data.y), data.X) for model in models)
    compare("news20, against LinearSVC: one row, ms", *times)


def search(folder: Path) -> None:
    X, y = np.random.default_rng(0).standard_normal((100, 20_000)), np.arange(100) % 2
    X[:, :200] += 0.5 * y[:, np.newaxis]
    Cs = np.logspace(-6, 0, 7)
    ours = SoftMarginSVCCV(kernel="linear", Cs=Cs, cv=LeaveOneOut())
    theirs = GridSearchCV(svm.SVC(kernel="precomputed"), {"C": Cs}, cv=LeaveOneOut())
    times = timed(ours.fit, X, y)[0], timed(lambda: theirs.fit(X @ X.T, y))[0]
    compare("leave-one-out, against a Gram by hand: s", *times)


def noise(folder: Path) -> None:
    print_header("hard margin on noise", "seconds", "σ", "converged")
    for n_rows, n_columns, n_classes in (5000, 3, 2), (20_000, 2, 2), (6000, 3, 4):
        random = np.random.RandomState(0)
        X = random.randn(n_rows, n_columns)
        ranks = (X[:, 0] + random.randn(n_rows)).argsort().argsort()
        start = time.perf_counter()
        try:
            model = HardMarginSVC().fit(X, ranks * n_classes // n_rows)
            outcome = model.kernel_.sigma, model.certificate_.converged
        except ValueError:
            outcome = "", "refused"
        name, seconds = f"{n_rows} × {n_columns}, {n_classes} classes", time.perf_counter() - start
        print_row(name, seconds, *outcome)


def main() -> None:
    parts = {part.__name__: part for part in (hashed, news20, search, noise)}
    options = command_line(__doc__, parts).parse_args()
    print_header("work", "ours", "peer", "ratio")
    for name in options.only:
        parts[name](options.folder)


if __name__ == "__main__":
    main()
