"""The linear kernel against LinearSVC and SVC, on hard inputs, and as the rows multiply."""

import tracemalloc
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC, LinearSVC

from benchmarks import linear_suite
from benchmarks.datasets import Data, libsvm
from benchmarks.measuring import command_line, print_header, print_row, timed
from skl_svm import HardMarginSVC, NotSeparableError, SoftMarginSVC, certify

GOAL = 1e-4
PEER_SWEEPS = 25, 50, 100, 200, 400, 1000, 3000, 20_000
SCALING_ROWS, SCALING_COLUMNS = (100_000, 1_000_000), 50


def excess(model: object, data: Data, name: str) -> float:
    return linear_suite.objective(model, data) / linear_suite.OPTIMA[name] - 1


def peer_run(data: Data, name: str, sweeps: list[int]) -> tuple[float, LinearSVC]:
    """Time the shortest run of LinearSVC that comes within the goal, or else its longest."""
    for max_iter in sweeps:
        peer = LinearSVC(loss="hinge", max_iter=max_iter, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            seconds, _ = timed(peer.fit, data.X, data.y)
        if excess(peer, data, name) <= GOAL or peer.n_iter_ < max_iter:
            break
    return seconds, peer


def race(folder: Path, name: str, sweeps: list[int]) -> float:
    """Print a set's row, and return how many times faster we are than LinearSVC."""
    data = linear_suite.load(folder, name)
    seconds, ours = timed(SoftMarginSVC(kernel="linear").fit, data.X, data.y)
    peer_seconds, peer = peer_run(data, name, sweeps)
    violation = certify(ours, data.X, data.y).kkt_violation
    print_row(
        name,
        *(seconds, excess(ours, data, name), violation),
        *(peer_seconds, peer.n_iter_, excess(peer, data, name), peer_seconds / seconds),
    )
    return peer_seconds / seconds


def against_svc(folder: Path) -> None:
    data = linear_suite.load(folder, "a9a")
    seconds, _ = timed(SoftMarginSVC(kernel="linear").fit, data.X, data.y)
    peer_seconds, _ = timed(SVC(kernel="linear", cache_size=2000).fit, data.X, data.y)
    print_header("Set", "Fit, s", "SVC, s", "Times faster")
    print_row("a9a", seconds, peer_seconds, peer_seconds / seconds)


def hard_sets(folder: Path) -> Iterator[tuple[str, Data]]:
    a9a = linear_suite.load(folder, "a9a")
    # Equal rows with different labels are refused at a glance, so this leaves one of each.
    distinct = np.unique(a9a.X.toarray().astype(bool), axis=0, return_index=True)[1]
    yield "a9a", a9a
    yield "a9a without repeats", Data(a9a.X[distinct], a9a.y[distinct])
    yield "ijcnn1", linear_suite.load(folder, "ijcnn1")
    yield "breast cancer", Data(*load_breast_cancer(return_X_y=True))


def hard_margins(folder: Path) -> None:
    def verdict(data: Data) -> str:
        try:
            return f"a margin of {HardMarginSVC(kernel='linear').fit(data.X, data.y).margin_:.2g}"
        except NotSeparableError as error:
            return f"refused: no margin over {error.margin_bound:.2g}"

    print_header("Hard margin", "Seconds", "Verdict")
    for name, data in hard_sets(folder):
        print_row(name, *timed(verdict, data))


def many_classes(folder: Path) -> None:
    print_header("Set", "Machines", "Fit, s", "Violation")
    for name in "letter", "news20":
        data = libsvm(folder, name)
        seconds, model = timed(SoftMarginSVC(kernel="linear").fit, data.X, data.y)
        print_row(name, len(model.coef_), seconds, model.certificate_.kkt_violation)


def scaling() -> None:
    """Fit Gaussian rows with noisy labels. Memory is traced in a second fit, which is slower."""
    rng = np.random.default_rng(0)
    direction = rng.normal(size=SCALING_COLUMNS) / np.sqrt(SCALING_COLUMNS)
    print_header("Rows", "Fit, s", "Extra memory ÷ input", "Violation")
    for n_rows in SCALING_ROWS:
        X = rng.normal(size=(n_rows, SCALING_COLUMNS))
        y = X @ direction + rng.normal(scale=0.5, size=n_rows) > 0.2
        seconds, model = timed(SoftMarginSVC(kernel="linear").fit, X, y)
        tracemalloc.start()
        SoftMarginSVC(kernel="linear").fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print_row(f"{n_rows:,}", seconds, peak / X.nbytes, model.certificate_.kkt_violation)


def main() -> None:
    parser = command_line(__doc__, [*linear_suite.OPTIMA, "svc", "hard", "classes", "scaling"])
    parser.add_argument(
        "--sweeps", nargs="+", type=int, default=PEER_SWEEPS, help="LinearSVC's max_iter, to try"
    )
    arguments = parser.parse_args()
    SoftMarginSVC(kernel="linear", solver="cd").fit([[0], [1]], [0, 1])  # Loads the compiled code.
    if names := [name for name in arguments.only if name in linear_suite.OPTIMA]:
        ours, peer = ("Fit, s", "Excess", "Violation"), ("LinearSVC, s", "Sweeps", "Its excess")
        print_header("Set", *ours, *peer, "Times faster")
        ratios = {name: race(arguments.folder, name, arguments.sweeps) for name in names}
        if in_suite := [ratios[name] for name in names if name in linear_suite.SUITE]:
            print(f"\nGeometric mean over the suite: {gmean(in_suite):.3g} times faster.")
    for name, part in ("svc", against_svc), ("hard", hard_margins), ("classes", many_classes):
        if name in arguments.only:
            part(arguments.folder)
    if "scaling" in arguments.only:
        scaling()


if __name__ == "__main__":
    main()
