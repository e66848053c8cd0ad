"""Time a search over 6 values of C, 5 widths and 5 folds, against GridSearchCV on SVC."""

from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC

from benchmarks.datasets import libsvm
from benchmarks.measuring import command_line, print_header, print_row, timed
from skl_svm import SoftMarginSVC, SoftMarginSVCCV

ROWS_TAKEN = {"svmguide1": None, "covtype-5k": None, "a9a": 4000}
CS, GAMMA_FACTORS = 4.0 ** np.arange(-1, 5), 4.0 ** np.arange(-2, 3)
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def searches(Cs: Any, gammas: Any) -> list[Any]:
    """Return the peer, our model in the same search, and our search."""
    grid = {"C": Cs, "gamma": gammas}
    return [
        GridSearchCV(SVC(cache_size=2000), grid, cv=FOLDS, n_jobs=-1),
        GridSearchCV(SoftMarginSVC(), grid, cv=FOLDS, n_jobs=-1),
        SoftMarginSVCCV(Cs, sigmas=gammas**-0.5, cv=FOLDS),
    ]


def measure(folder: Path, name: str) -> tuple[float, float]:
    """Print one set's row, and return our two speed-ups."""
    data = libsvm(folder, name).first(ROWS_TAKEN[name]).dense().scaled()
    gammas = GAMMA_FACTORS / data.X.var(axis=0).sum()
    for search in searches(CS[:2], gammas[2:3]):  # This starts the workers and loads Numba.
        search.fit(data.X[::2], data.y[::2])

    seconds, fitted = zip(
        *(timed(s.fit, data.X, data.y) for s in searches(CS, gammas)), strict=True
    )
    peer, _, ours = (search.cv_results_["mean_test_score"] for search in fitted)
    gains = seconds[0] / seconds[1], seconds[0] / seconds[2]
    print_row(name, *seconds, *gains, ours.max(), np.abs(ours - peer).max())
    return gains


if __name__ == "__main__":
    options = command_line(__doc__, ROWS_TAKEN).parse_args()
    print_header(
        "Set",
        "GridSearchCV(SVC), s",
        "GridSearchCV(SoftMarginSVC), s",
        "SoftMarginSVCCV, s",
        "The second, times faster",
        "The third, times faster",
        "Best score",
        "Largest difference from SVC's scores",
    )
    gains = [measure(options.folder, name) for name in options.only]
    print_row("Geometric mean", "", "", "", *map(geometric_mean, zip(*gains, strict=True)), "", "")
