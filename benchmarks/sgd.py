"""SGDHinge against SGDClassifier: on the linear suite, on a long stream, and on wide rows."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import gmean
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier

from benchmarks import linear_suite
from benchmarks.measuring import command_line, print_header, print_row, timed
from skl_svm import SGDHinge
from skl_svm.losses import hinge

STREAM_BATCHES, STREAM_BATCH_ROWS, STREAM_COLUMNS = 200, 10_000, 300
PLAIN_EPOCHS = 20
WIDE_ROWS, WIDE_NON_ZEROS = 50_000, 30


def race(folder: Path, name: str) -> float:
    """Print a set's row, and return how many times sooner we reach the peer's final objective."""
    data, optimum = linear_suite.load(folder, name), linear_suite.OPTIMA[name]
    options = {"alpha": 1 / len(data.y), "random_state": 0}
    peer_seconds, peer = timed(SGDClassifier(**options).fit, data.X, data.y)
    seconds, ours = timed(SGDHinge(**options).fit, data.X, data.y)
    goal = linear_suite.objective(peer, data)
    plain = SGDHinge(**options, max_iter=PLAIN_EPOCHS, tol=None).fit(data.X, data.y)
    reached = np.flatnonzero(plain.loss_curve_ * len(data.y) <= goal)
    seconds_to_goal = np.inf
    if len(reached):  # A whole fit is timed, with its input checks and its setup.
        short = SGDHinge(**options, max_iter=int(reached[0]) + 1, tol=None)
        seconds_to_goal, _ = timed(short.fit, data.X, data.y)
    print_row(
        name,
        f"{linear_suite.objective(ours, data) / optimum - 1:.2%}",
        seconds,
        ours.n_iter_,
        f"{goal / optimum - 1:.1%}",
        peer_seconds,
        seconds_to_goal,
        peer_seconds / seconds_to_goal,
    )
    return peer_seconds / seconds_to_goal


def batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield float32 batches with unscaled, offset columns and noisy labels."""
    rng = np.random.default_rng(0)
    direction = rng.normal(size=STREAM_COLUMNS) * 10 / np.sqrt(STREAM_COLUMNS)
    scales, offsets = 10 ** rng.uniform(-1, 2, STREAM_COLUMNS), rng.normal(0, 50, STREAM_COLUMNS)
    while True:
        latent = rng.random((STREAM_BATCH_ROWS, STREAM_COLUMNS)) - 0.5
        y = np.sign(latent @ direction + rng.normal(size=STREAM_BATCH_ROWS))
        yield (latent * scales + offsets).astype(np.float32), y


def stream() -> None:
    """Stream through both, after a first batch of one class in the wrong units."""
    source = batches()
    (X_test, y_test), (X, y) = next(source), next(source)
    X, y = 1000 * X[y > 0], y[y > 0]
    models: list[Any] = [SGDHinge(random_state=0), SGDClassifier(random_state=0)]
    seconds = np.zeros(len(models))
    clone(models[0]).partial_fit(X, y, classes=[-1, 1])  # Loads the compiled code.
    for _ in range(1 + STREAM_BATCHES):
        for position, model in enumerate(models):
            start = time.perf_counter()
            model.partial_fit(X, y, classes=[-1, 1])
            seconds[position] += time.perf_counter() - start
        X, y = next(source)
    print_header("Stream", "Seconds", "Held-out hinge loss", "Held-out accuracy")
    for model, total in zip(models, seconds, strict=True):
        loss = hinge(y_test * model.decision_function(X_test)).mean()
        print_row(type(model).__name__, total, loss, model.score(X_test, y_test))


def batch_sizes() -> None:
    """Time one call of `partial_fit`, in the mean over a stream, as its batches grow."""
    X, y = next(batches())
    print_header("Rows per batch", "SGDHinge, ms", "SGDClassifier, ms")
    for size, count in (1, 1000), (100, 300), (10_000, 20):
        starts = np.arange(count) * size % len(y)
        parts = [(X[start : start + size], y[start : start + size]) for start in starts]
        seconds = (timed(feed, kind, parts)[0] for kind in (SGDHinge, SGDClassifier))
        print_row(f"{size:,}", *(1000 * total / count for total in seconds))


def feed(kind: Any, parts: list[tuple[np.ndarray, np.ndarray]]) -> None:
    model = kind(random_state=0)
    for X, y in parts:
        model.partial_fit(X, y, classes=[-1, 1])


def width() -> None:
    """Time ten epochs over rows with a fixed number of non-zeros, as columns multiply."""
    rng = np.random.default_rng(0)
    print_header("Columns", "SGDHinge, s", "SGDClassifier, s")
    for n_columns in 10**3, 10**5, 10**7:
        columns = rng.integers(n_columns, size=WIDE_ROWS * WIDE_NON_ZEROS, dtype=np.int32)
        starts = np.arange(0, len(columns) + 1, WIDE_NON_ZEROS, dtype=np.int32)
        X = sparse.csr_array((np.ones(len(columns)), columns, starts), (WIDE_ROWS, n_columns))
        X.sum_duplicates()
        y = X @ rng.normal(size=n_columns) > 0
        models = (kind(max_iter=10, tol=None, random_state=0) for kind in (SGDHinge, SGDClassifier))
        print_row(f"{n_columns:,}", *(timed(model.fit, X, y)[0] for model in models))


def main() -> None:
    parts = [*linear_suite.OPTIMA, "stream", "batches", "width"]
    arguments = command_line(__doc__, parts).parse_args()
    SGDHinge().fit([[0], [1]], [0, 1])  # Loads the compiled code.
    if names := [name for name in arguments.only if name in linear_suite.OPTIMA]:
        ours, peer = ("Excess", "Fit, s", "Epochs"), ("Peer's excess", "Peer's fit, s")
        print_header("Set", *ours, *peer, "To peer's objective, s", "Times sooner")
        ratios = {name: race(arguments.folder, name) for name in names}
        if in_suite := [ratios[name] for name in names if name in linear_suite.SUITE]:
            print(f"\nGeometric mean over the suite: {gmean(in_suite):.3g} times sooner.")
    if "stream" in arguments.only:
        stream()
    if "batches" in arguments.only:
        batch_sizes()
    if "width" in arguments.only:
        width()


if __name__ == "__main__":
    main()
