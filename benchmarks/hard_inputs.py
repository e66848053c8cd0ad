"""Time fits on inputs that stall other SVMs, with default settings."""

import bz2
import csv
import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.model_selection import StratifiedKFold, cross_val_score

from benchmarks.datasets import Data, libsvm
from benchmarks.measuring import command_line, print_header, print_row, timed
from skl_svm import SoftMarginSVC, certify
from skl_svm.kernels import Kernel


class Spectrum(Kernel):
    """The cosine between two strings' counts of substrings of one length."""

    def __init__(self, length: int = 3) -> None:
        self.length = length

    def block(self, X: Any, Z: Any) -> Any:
        lengths = self.length, self.length
        counts = HashingVectorizer(analyzer="char", ngram_range=lengths, alternate_sign=False)
        return counts.transform(X) @ counts.transform(Z).T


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
    with bz2.open(folder / "splice-strings.csv.bz2", "rt") as lines:
        labels, sequences = zip(*list(csv.reader(lines))[1:], strict=True)
    model = SoftMarginSVC(kernel=Spectrum(3) + Spectrum(6))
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
