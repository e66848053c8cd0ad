"""Time Gaussian fits and predictions beside SVC and scikit-learn-intelex, at equal accuracy."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import gmean
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.utils import gen_batches

from benchmarks.datasets import Data
from benchmarks.kernel_suites import PROBLEMS, SPEED_SUITE, Problem
from benchmarks.measuring import command_line, print_header, print_row, timed
from skl_svm import SoftMarginSVC

CACHE_MB = 2000
WARM_UP_ROWS = 3000


@dataclass(frozen=True)
class Timing:
    fit: float
    predict: float


def contestants(peers: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = {"skl-svm": SoftMarginSVC}
    if "SVC" in peers:
        found["SVC"] = SVC
    if "intelex" in peers and find_spec("sklearnex") is None:
        warnings.warn('scikit-learn-intelex is left out: pip install ".[bench]"', stacklevel=1)
    elif "intelex" in peers:
        from sklearnex.svm import SVC as IntelSVC

        found["intelex"] = IntelSVC
    return found


def pair_coefficients(model: Any, codes: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """Yield each pair of classes with its α on the support vectors, from either layout."""
    alpha, owners = abs(sparse.csr_array(model.dual_coef_)).toarray(), codes[model.support_]
    for machine, (a, b) in enumerate(combinations(range(len(model.classes_)), 2)):
        if isinstance(model, SoftMarginSVC):
            yield a, b, alpha[machine]
        else:
            yield a, b, alpha[b - 1] * (owners == a) + alpha[a] * (owners == b)


def kkt_violation(model: Any, data: Data, problem: Problem) -> float:
    """Recompute the worst machine's violation in float64, with scikit-learn's kernel."""
    codes, worst = np.searchsorted(model.classes_, data.y), 0.0
    for a, b, coefficients in pair_coefficients(model, codes):
        alpha = np.zeros(len(codes))
        alpha[model.support_] = coefficients
        rows = np.flatnonzero((codes == a) | (codes == b))
        X, alpha, signs = data.X[rows], alpha[rows], np.where(codes[rows] == b, 1.0, -1.0)
        vectors, beta = X[alpha > 0], (alpha * signs)[alpha > 0]
        gradient = signs.copy()
        for batch in gen_batches(len(rows), 1000):
            gradient[batch] -= rbf_kernel(X[batch], vectors, problem.gamma) @ beta
        below_C, above_0 = alpha < problem.C * (1 - 1e-12), alpha > 0
        highest = gradient[np.where(signs > 0, below_C, above_0)].max()
        worst = max(worst, highest - gradient[np.where(signs > 0, above_0, below_C)].min())
    return worst


def race(name: str, problem: Problem, data: Data, makers: dict[str, Any]) -> Timing:
    """Print a row per contestant, and return how many times faster we are than the best peer."""
    X_test, y_test = data.X_test, data.y_test
    if X_test is None:  # Without a test set, the accuracy is that on the first training rows.
        X_test, y_test = data.X[:WARM_UP_ROWS], data.y[:WARM_UP_ROWS]
    timings, stride = [], max(1, len(data.y) // WARM_UP_ROWS)
    for contestant, make in makers.items():
        model = make(C=problem.C, gamma=problem.gamma, tol=1e-3, cache_size=CACHE_MB)
        model.fit(data.X[::stride], data.y[::stride]).predict(X_test[:500])
        fit, _ = timed(model.fit, data.X, data.y)
        predict, labels = timed(model.predict, X_test)
        accuracy, violation = np.mean(labels == y_test), kkt_violation(model, data, problem)
        print_row(name, contestant, fit, predict, f"{accuracy:.4f}", f"{violation:.1e}")
        timings.append(Timing(fit, predict))
    ours, *peers = timings
    return Timing(
        min((peer.fit for peer in peers), default=np.nan) / ours.fit,
        min((peer.predict for peer in peers), default=np.nan) / ours.predict,
    )


def draw(ratios: dict[str, Timing], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.2), layout="constrained")
    ax, positions = figure.subplots(), np.arange(len(ratios))
    for work, offset, colour in [("fit", -0.2, "#3f90da"), ("predict", 0.2, "#ffa90e")]:
        heights = [getattr(ratio, work) for ratio in ratios.values()]
        ax.bar_label(ax.bar(positions + offset, heights, 0.4, label=work, color=colour), fmt="%.1f")
    ax.axhline(1, color="black", linewidth=1, linestyle="--", label="the faster peer")
    ax.set_xticks(positions, list(ratios))
    ax.set_ylabel("times faster")
    ax.margins(y=0.1)
    ax.legend()
    figure.savefig(path)


def main() -> None:
    parser = command_line(__doc__, PROBLEMS)
    parser.set_defaults(only=list(SPEED_SUITE))
    parser.add_argument(
        "--peers", nargs="*", choices=["SVC", "intelex"], default=["SVC", "intelex"]
    )
    parser.add_argument("--chart", type=Path, help="draw the ratios to this file")
    options = parser.parse_args()
    makers = contestants(options.peers)

    print_header("Set", "Model", "Fit, s", "Predict, s", "Accuracy", "KKT violation")
    ratios = {
        name: race(name, PROBLEMS[name], PROBLEMS[name].load(options.folder), makers)
        for name in options.only
    }
    print_header("Times faster than the faster peer", "Fit", "Predict")
    for name, ratio in ratios.items():
        print_row(name, ratio.fit, ratio.predict)
    print_row("geometric mean", *gmean([[each.fit, each.predict] for each in ratios.values()]))
    if options.chart:
        draw(ratios, options.chart)


if __name__ == "__main__":
    main()
