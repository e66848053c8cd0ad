"""Time fits with probabilities, and score them on test rows, beside SVC(probability=True)."""

import warnings
from typing import Any

import numpy as np
from scipy.stats import gmean
from sklearn import svm
from sklearn.metrics import log_loss

from benchmarks.datasets import Data
from benchmarks.kernel_suites import SPEED_SUITE, Problem
from benchmarks.measuring import command_line, print_header, print_row, timed
from benchmarks.speed import CACHE_MB, WARM_UP_ROWS
from skl_svm import SVC


def measured(make: Any, problem: Problem, data: Data) -> tuple[float, float]:
    """Return the seconds of the fit, and its log-loss on the test rows."""
    model = make(
        C=problem.C, gamma=problem.gamma, cache_size=CACHE_MB, probability=True, random_state=0
    )
    if make is SVC:  # This loads the compiled loops.
        stride = max(1, len(data.y) // WARM_UP_ROWS)
        model.fit(data.X[::stride], data.y[::stride])
    seconds, _ = timed(model.fit, data.X, data.y)
    return seconds, float(log_loss(data.y_test, model.predict_proba(data.X_test)))


def main() -> None:
    parser = command_line(__doc__, SPEED_SUITE)
    parser.add_argument("--rows", type=int, help="fit only so many of each set's rows")
    parser.add_argument("--alone", action="store_true", help="leave out the peer, which is slow")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The `probability` parameter", FutureWarning)

    print_header("Set", "Fit, s", "SVC's, s", "Times faster", "Log-loss", "SVC's")
    ratios = []
    for name in options.only:
        problem = SPEED_SUITE[name]
        data = problem.load(options.folder).first(options.rows)
        seconds, loss = measured(SVC, problem, data)
        peer = (np.nan, np.nan) if options.alone else measured(svm.SVC, problem, data)
        ratios.append(peer[0] / seconds)
        print_row(name, seconds, peer[0], ratios[-1], f"{loss:.4f}", f"{peer[1]:.4f}")
    print_row("geometric mean", "", "", float(gmean(ratios)), "", "")


if __name__ == "__main__":
    main()
