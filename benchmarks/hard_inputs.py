"""Time fits on inputs that stall other SVMs, with default settings."""

import time
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score

from benchmarks.datasets import Data, libsvm, splice_strings
from benchmarks.measuring import command_line, print_header, print_row, timed
from skl_svm import SoftMarginSVC, certify
from skl_svm.kernels import Normalized, Spectrum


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
    sequences, labels = data.X, data.y
    model = SoftMarginSVC(kernel=Normalized(Spectrum(3)) + Normalized(Spectrum(6)))
    folds, start = StratifiedKFold(3, shuffle=True, random_state=0), time.perf_counter()
    accuracy = cross_val_score(model, sequences, labels, cv=folds).mean()
    largest_class = np.unique(labels, return_counts=True)[1].max() / len(labels)
    print_header("splice-strings", "Three folds, s", "Accuracy", "Share of the largest class")
    print_row(model.kernel, time.perf_counter() - start, accuracy, largest_class)


PARTS = {"large-C": large_C, "strings": strings}

if __name__ == "__main__":
    options = command_line(__doc__, PARTS).parse_args()
    for part in options.only:
        PARTS[part](options.folder)
