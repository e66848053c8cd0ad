"""Time fits on inputs that stall other SVMs, with default settings."""

import time
from itertools import pairwise
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score

from benchmarks.datasets import Data, libsvm, splice_strings
from benchmarks.measuring import command_line, print_header, print_row, timed
from skl_svm import SoftMarginSVC, certify
from skl_svm.kernels import Normalized, Spectrum

# A sequence has 60 letters, and a splice site lies after the 30th.
SPLICE_CUTS = 0, 27, 30, 33, 36, 60


def print_fit(name: str, model: SoftMarginSVC, data: Data) -> None:
    seconds, _ = timed(model.fit, data.X, data.y)
    violation = certify(model, data.X, data.y).kkt_violation
    print_row(name, seconds, f"{model.certificate_.kkt_violation:.1e}", f"{violation:.1e}")


def large_C(folder: Path) -> None:
    data = libsvm(folder, "svmguide1").dense()
    SoftMarginSVC(C=1e6).fit(data.X[::4], data.y[::4])  # Warms up.
    print_header("svmguide1", "Fit, s", "Violation claimed", "Violation recomputed")
    print_fit("unscaled, linear", SoftMarginSVC(kernel="linear"), data)
    for power in range(-6, 7):
        print_fit(f"scaled, Gaussian, C = 1e{power}", SoftMarginSVC(C=10.0**power), data.scaled())


def strings(folder: Path) -> None:
    data = splice_strings(folder)
    windows = [[s[start:stop] for start, stop in pairwise(SPLICE_CUTS)] for s in data.X]
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    largest_class = np.unique(data.y, return_counts=True)[1].max() / len(data.y)
    print_header("splice-strings", "Three folds, s", "Accuracy", "Share of the largest class")
    for name, X, kernel in [
        ("whole strings", data.X, Normalized(Spectrum(3)) + Normalized(Spectrum(6))),
        ("five windows", windows, sum(Normalized(Spectrum(3)).on(i) for i in range(5))),
    ]:
        start = time.perf_counter()
        accuracy = cross_val_score(SoftMarginSVC(kernel=kernel), X, data.y, cv=folds).mean()
        print_row(name, time.perf_counter() - start, accuracy, largest_class)


PARTS = {"large-C": large_C, "strings": strings}

if __name__ == "__main__":
    options = command_line(__doc__, PARTS).parse_args()
    for part in options.only:
        PARTS[part](options.folder)
