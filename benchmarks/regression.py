"""Time the regressors, the ν machines and OneClassSVM beside scikit-learn and intelex."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler

import skl_svm
from benchmarks.datasets import Data, libsvm
from benchmarks.kernel_suites import PROBLEMS
from benchmarks.measuring import command_line, print_header, print_row, timed

REGRESSION = {
    "concrete": {"C": 100, "gamma": 0.125, "epsilon": 0.1},
    "cadata": {"C": 10, "gamma": 0.25, "epsilon": 0.1},
    "elevators": {"C": 10, "gamma": 0.02, "epsilon": 0.1},
    "pol": {"C": 10, "gamma": 0.25, "epsilon": 0.05},
    "kin40k": {"C": 10, "gamma": 0.25, "epsilon": 0.1},
}
NOVELTY = {
    "ijcnn1": {"nu": 0.05, "gamma": 1 / 22},
    "letter": {"nu": 0.1, "gamma": 1 / 16},
    "usps": {"nu": 0.1, "gamma": 1 / 256},
}
NU_OF_CLASSES = {"ijcnn1": 0.05, "letter": 0.05, "satimage": 0.1, "usps": 0.05}
NU_OF_TUBES = 0.3
CACHE_MB = 2000
WARM_UP_ROWS = 2000
# LinearSVR is run ever longer, until its objective is within this share of ours.
SAME_OBJECTIVE = 1e-4

Gains = Iterator[tuple[float, ...]]


class Suite:
    """The sets that were asked for, cut to the rows that were asked for."""

    def __init__(self, folder: Path, names: list[str] | None, n_rows: int | None) -> None:
        self._folder, self._names, self._n_rows = folder, names, n_rows

    def chosen(self, names: Any) -> list[str]:
        return [name for name in names if self._names is None or name in self._names]

    def standardised(self, name: str) -> Data:
        data = libsvm(self._folder, name).first(self._n_rows).dense()
        data, mean, spread = (
            data.through(StandardScaler().fit(data.X).transform),
            data.y.mean(),
            data.y.std(),
        )
        return replace(data, y=(data.y - mean) / spread, y_test=(data.y_test - mean) / spread)

    def for_classes(self, name: str) -> Data:
        return PROBLEMS[name].load(self._folder).first(self._n_rows)


def contestants(kind: str) -> dict[str, Any]:
    modules = {"skl-svm": skl_svm, "scikit-learn": svm}
    if find_spec("sklearnex") is None:
        warnings.warn('scikit-learn-intelex is left out: pip install ".[bench]"', stacklevel=1)
    else:
        modules["intelex"] = import_module("sklearnex.svm")
    return {name: getattr(each, kind) for name, each in modules.items() if hasattr(each, kind)}


def race(kind: str, name: str, data: Data, **options: Any) -> tuple[float, float]:
    """Print a row per contestant, and return our gains on the faster peer, to fit and predict."""
    seconds, stride = [], max(1, len(data.y) // WARM_UP_ROWS)
    for contestant, make in contestants(kind).items():
        model = make(**options, cache_size=CACHE_MB)
        model.fit(data.X[::stride], data.y[::stride]).predict(data.X_test[:2000])
        fit, _ = timed(model.fit, data.X, data.y)
        predict, found = timed(model.predict, data.X_test)
        score = (
            np.mean(found > 0) if kind == "OneClassSVM" else model.score(data.X_test, data.y_test)
        )
        print_row(name, contestant, fit, predict, f"{score:.4f}", len(model.support_))
        seconds.append((fit, predict))
    fit, predict = np.min(seconds[1:], axis=0) / seconds[0]
    print_row(name, "times faster", fit, predict, "", "")
    return fit, predict


def start_race(kind: str, score: str) -> None:
    print_header("Set", kind, "Fit, s", "Predict, s", score, "Support vectors")


def svr(suite: Suite) -> Gains:
    start_race("SVR", "Test R²")
    for name in suite.chosen(REGRESSION):
        yield race("SVR", name, suite.standardised(name), **REGRESSION[name])


def nu_svr(suite: Suite) -> Gains:
    start_race("NuSVR", "Test R²")
    for name in suite.chosen(REGRESSION):
        C, gamma = REGRESSION[name]["C"], REGRESSION[name]["gamma"]
        yield race("NuSVR", name, suite.standardised(name), nu=NU_OF_TUBES, C=C, gamma=gamma)


def nu_svc(suite: Suite) -> Gains:
    start_race("NuSVC", "Test accuracy")
    for name in suite.chosen(NU_OF_CLASSES):
        options = {"nu": NU_OF_CLASSES[name], "gamma": PROBLEMS[name].gamma}
        yield race("NuSVC", name, suite.for_classes(name), **options)


def one_class(suite: Suite) -> Gains:
    start_race("OneClassSVM", "Test rows inside")
    for name in suite.chosen(NOVELTY):
        yield race("OneClassSVM", name, suite.standardised(name), **NOVELTY[name])


def linear(suite: Suite) -> Gains:
    def objective(model: Any, data: Data) -> float:
        errors = np.abs(data.y - model.predict(data.X))
        return np.sum(model.coef_**2) / 2 + np.maximum(errors - model.epsilon, 0).sum()

    print_header("Set", "SVR, s", "LinearSVR, s", "Times faster", "Objective", "LinearSVR's excess")
    for name in suite.chosen(REGRESSION):
        data, epsilon = suite.standardised(name), REGRESSION[name]["epsilon"]
        model = skl_svm.SVR(kernel="linear", epsilon=epsilon).fit(data.X, data.y)
        ours, _ = timed(model.fit, data.X, data.y)
        for n_sweeps in 10 * 2 ** np.arange(12):
            peer = svm.LinearSVR(epsilon=epsilon, max_iter=n_sweeps, random_state=0)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                theirs, _ = timed(peer.fit, data.X, data.y)
            excess = objective(peer, data) / objective(model, data) - 1
            if excess <= SAME_OBJECTIVE or peer.n_iter_ < n_sweeps:
                break
        print_row(name, ours, theirs, theirs / ours, f"{objective(model, data):.7g}", excess)
        yield (theirs / ours,)


PARTS: dict[str, Callable[[Suite], Gains]] = {
    part.__name__: part for part in (svr, nu_svr, nu_svc, one_class, linear)
}


def main() -> None:
    parser = command_line(__doc__, PARTS)
    sets = sorted({*REGRESSION, *NOVELTY, *NU_OF_CLASSES})
    parser.add_argument("--sets", nargs="+", choices=sets, help="take these sets alone")
    parser.add_argument("--rows", type=int, help="take so many training rows of each set")
    options = parser.parse_args()
    suite = Suite(options.folder, options.sets, options.rows)
    gains = {part: np.array([*PARTS[part](suite)]) for part in options.only}

    print_header("Times faster", "Fit, geometric mean", "Fit, least", "Predict, geometric mean")
    for part, each in gains.items():
        if len(each):
            fit, predict = each[:, 0], geometric_mean(each[:, 1]) if each.shape[1] > 1 else ""
            print_row(part, geometric_mean(fit), fit.min(), predict)


if __name__ == "__main__":
    main()
