"""Time the default search, and one on a given grid, against GridSearchCV on 150 fits."""

from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.preprocessing import scale

from benchmarks.datasets import libsvm
from benchmarks.measuring import command_line, print_header, print_row, timed
from skl_svm import SVRCV, SoftMarginSVCCV

CLASSES = {"svmguide1": None, "covtype-5k": None, "a9a": 4000, "usps": 2000, "cod-rna": 4000}
REGRESSIONS = {"concrete": None, "cadata": 2000, "elevators": 2000}
CS, GAMMA_FACTORS = 4.0 ** np.arange(-1, 5), 4.0 ** np.arange(-2, 3)


def searches(Cs: Any, gammas: Any, is_regression: bool) -> list[Any]:
    """Return the peer, our search on the same grid, and our default search."""
    folds = (KFold if is_regression else StratifiedKFold)(5, shuffle=True, random_state=0)
    peer, ours = (svm.SVR, SVRCV) if is_regression else (svm.SVC, SoftMarginSVCCV)
    tubes = {"epsilons": [peer().epsilon]} if is_regression else {}
    return [
        GridSearchCV(peer(cache_size=2000), {"C": Cs, "gamma": gammas}, cv=folds, n_jobs=-1),
        ours(Cs, sigmas=gammas**-0.5, cv=folds, **tubes),
        ours(cv=folds),
    ]


def measure(folder: Path, name: str) -> tuple[float, float]:
    """Print one set's row, and return our two speed-ups."""
    data, is_regression = libsvm(folder, name), name in REGRESSIONS
    rows = np.random.default_rng(0).permutation(len(data.y))[: (CLASSES | REGRESSIONS)[name]]
    X, y = data.dense().scaled().X[rows], data.y[rows]
    X, y = (scale(X), scale(y)) if is_regression else (X, y)
    gammas = GAMMA_FACTORS / X.var(axis=0).sum()
    for search in searches(CS[:2], gammas[2:3], is_regression):  # Workers start, and Numba loads.
        search.fit(X[::2], y[::2])

    seconds, fitted = zip(
        *(timed(search.fit, X, y) for search in searches(CS, gammas, is_regression)), strict=True
    )
    peer, given, default = (search.cv_results_["mean_test_score"] for search in fitted)
    gains = seconds[0] / seconds[1], seconds[0] / seconds[2]
    scores = f"{peer.max():.4f}", f"{default.max():.4f}"
    print_row(name, *seconds, *gains, np.abs(given - peer).max(), *scores)
    return gains


if __name__ == "__main__":
    options = command_line(__doc__, CLASSES | REGRESSIONS).parse_args()
    for suite in CLASSES, REGRESSIONS:
        if names := [name for name in options.only if name in suite]:
            print_header(
                *("Set", "GridSearchCV, s", "Its grid, s", "Default, s"),
                *("Its grid, times faster", "Default, times faster"),
                *("Largest difference in its grid", "Its best score", "The default's"),
            )
            gains = [measure(options.folder, name) for name in names]
            print_row("Geometric mean", "", "", "", *map(geometric_mean, zip(*gains, strict=True)))
