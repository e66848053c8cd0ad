"""LinearSVC and LinearSVR against scikit-learn's and, if it is installed, liblinear-multicore.

Each side is timed at the first of its ever stricter settings that comes within 1e-4 of the optimum
of its own problem. The peers penalise the intercept, and we do not.
"""

import os
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import gmean
from sklearn import svm
from sklearn.base import clone, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from benchmarks import linear_suite
from benchmarks.datasets import Data, libsvm
from benchmarks.measuring import command_line, print_header, print_row, timed
from benchmarks.regression import REGRESSION
from skl_svm import LinearSVC, LinearSVR

GOAL = 1e-4
PATIENCE_SECONDS = 10
"""A peer that takes longer than this, and is still short of the goal, is not run for longer."""
TEXT_AND_SUITE = [*linear_suite.SUITE, "news20"]
# Our estimator, the sets, and liblinear-multicore's parallel solvers of that problem.
RACES = {
    "l2": (LinearSVC(), TEXT_AND_SUITE, (1, 2)),
    "l1": (LinearSVC("l1"), TEXT_AND_SUITE, (5,)),
    "crammer": (LinearSVC(multi_class="crammer_singer"), ["letter", "news20"], ()),
    "svr": (LinearSVR(), list(REGRESSION), ()),
}
Weights = tuple[np.ndarray, np.ndarray]


def load(folder: Path, name: str) -> Data:
    if name in linear_suite.SUITE:
        return linear_suite.load(folder, name)
    data = libsvm(folder, name)
    if name in REGRESSION:
        return Data(scale(data.X.toarray()), scale(data.y))
    return data.dense().scaled() if name == "letter" else data


def objective(model: Any, data: Data, W: np.ndarray, b: np.ndarray) -> float:
    """Return the sum over the machines, for the problem that `model` states."""
    f = data.X @ W.T + b
    W = np.c_[W, b] if model.intercept_scaling else W
    if is_regressor(model):
        return np.sum(W**2) / 2 + np.abs(data.y - f[:, 0]).sum()
    is_own = data.y[:, np.newaxis] == np.unique(data.y)[-len(W) :]
    if model.multi_class == "crammer_singer":
        return np.sum(W**2) / 2 + np.sum((f + ~is_own).max(axis=1) - f[is_own])
    penalty = np.abs(W).sum() if model.penalty == "l1" else np.sum(W**2) / 2
    return penalty + np.sum((1 - np.where(is_own, f, -f)).clip(min=0) ** 2)


def fitted(model: Any, data: Data) -> Weights:
    model.fit(data.X, data.y)
    return np.atleast_2d(model.coef_), model.intercept_


def by_multicore(options: str, X: Any, data: Data) -> Weights:
    from liblinear.liblinearutil import train

    model = train(data.y.astype(float), X, f"{options} -B 1 -m {os.cpu_count()} -q")
    places = np.argsort(model.get_labels())
    W = np.ctypeslib.as_array(
        model.w, (model.nr_feature + 1, 1 if len(places) == 2 else len(places))
    )
    W = W.T * (1 if places[1] == 0 else -1) if len(places) == 2 else W.T[places]
    return W[:, :-1], W[:, -1]


def first_within_goal(
    problem: Any, data: Data, ladders: Iterable[Iterable[Callable[[Data], Weights]]]
) -> tuple[float, bool]:
    """Return the best ladder's seconds, and whether they reached the goal."""
    proof = clone(problem).fit(data.X, data.y).certificate_
    least, results = sum(each.dual for each in proof.machines), []
    for ladder in ladders:
        for run in ladder:
            start = time.perf_counter()
            weights = run(data)
            seconds = time.perf_counter() - start
            is_reached = objective(problem, data, *weights) <= least * (1 + GOAL)
            if is_reached or seconds > PATIENCE_SECONDS:
                break
        results.append((not is_reached, timed(run, data)[0] if seconds < 1 else seconds))
    is_short, seconds = min(results)
    return seconds, not is_short


def sklearn_ladder(model: Any) -> Iterator[Callable[[Data], Weights]]:
    names = {"penalty", "multi_class"} & model.get_params().keys()
    peer = partial(getattr(svm, type(model).__name__), **{n: getattr(model, n) for n in names})
    if getattr(model, "multi_class", "ovr") != "ovr":  # This solver ignores max_iter.
        return (partial(fitted, peer(tol=tol, random_state=0)) for tol in 0.5 ** np.arange(20))
    limits = np.unique(np.ceil(1.5 ** np.arange(30)).astype(int))
    return (partial(fitted, peer(tol=1e-9, max_iter=n, random_state=0)) for n in limits)


def race(folder: Path, task: str, only: list[str] | None) -> None:
    model, names, solvers = RACES[task]
    tols, ratios = 10 ** -np.arange(0, 7, 0.5), []
    peers = {"scikit-learn": lambda _: [sklearn_ladder(model)]}
    if solvers and any(distributions(name="liblinear-multicore")):
        peers["multicore"] = lambda X: [
            [partial(by_multicore, f"-s {solver} -e {tol}", X) for tol in tols]
            for solver in solvers
        ]
    titles = (title for peer in peers for title in (f"{peer}, s", "Times faster"))
    print_header(repr(model), "By default, s", "To the goal, s", *titles)
    for name in [name for name in names if name in (only or names)]:
        data = load(folder, name)
        by_default = timed(clone(model).fit, data.X, data.y)[0]
        ladder = (partial(fitted, clone(model).set_params(tol=tol)) for tol in tols[2:])
        seconds, is_reached = first_within_goal(model, data, [ladder])
        assert is_reached
        penalised = clone(model).set_params(intercept_scaling=1)
        X = sparse.csr_matrix(data.X)  # The multicore wrapper is slow to read an array.
        found = [first_within_goal(penalised, data, ladders(X)) for ladders in peers.values()]
        ratios.append([theirs / seconds for theirs, _ in found])
        cells = (f"{'' if ok else '> '}{x:.3g}" for t, ok in found for x in (t, t / seconds))
        print_row(name, by_default, seconds, *cells)
    print_row("Geometric mean", "", "", *(cell for x in gmean(ratios) for cell in ("", x)))


def small(folder: Path) -> None:
    """Both sides have their defaults, with which the peer often stops short."""
    print_header("Work", "Ours, ms", "scikit-learn, ms", "Times faster")

    def compare(title: str, ours: Callable[..., Any], theirs: Any, *arguments: Any) -> None:
        seconds = [timed(lambda f=f: [f(*arguments) for _ in range(10)])[0] for f in (ours, theirs)]
        print_row(title, *(100 * each for each in seconds), seconds[1] / seconds[0])

    for name, kind in ("ijcnn1", LinearSVC), ("reuters", LinearSVC), ("cadata", LinearSVR):
        data, ours, theirs = load(folder, name), kind(), getattr(svm, kind.__name__)()
        order = np.random.default_rng(0).permutation(len(data.y))
        for rows in order[:50], order[:200], order[:1000]:
            compare(f"{name}: fit {len(rows)}", ours.fit, theirs.fit, data.X[rows], data.y[rows])
        for X in data.X[:1], data.X:
            compare(f"{name}: predict {X.shape[0]}", ours.predict, theirs.predict, X)


def memory() -> None:
    rng = np.random.default_rng(0)
    print_header("1,000,000 sparse rows of 50 entries", "Fit, s", "Extra memory ÷ X")
    for n_columns in 500, 100_000:
        X = sparse.random_array((10**6, n_columns), density=50 / n_columns, format="csr", rng=rng)
        y = X @ rng.normal(size=n_columns) + rng.normal(size=X.shape[0]) > 0
        seconds = timed(LinearSVC(C=0.1).fit, X, y)[0]
        tracemalloc.start()
        LinearSVC(C=0.1).fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print_row(f"{n_columns:,} columns", seconds, peak / (X.data.nbytes + X.indices.nbytes))


def main() -> None:
    parser = command_line(__doc__, [*RACES, "small", "memory"])
    parser.add_argument("--sets", nargs="+", help="race on these sets alone")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    for task in [task for task in RACES if task in arguments.only]:
        race(arguments.folder, task, arguments.sets)
    if "small" in arguments.only:
        small(arguments.folder)
    if "memory" in arguments.only:
        memory()


if __name__ == "__main__":
    main()
