"""Run the installed scikit-learn's tests of `sklearn.svm` with our classes in place of its own.

Further arguments go to pytest. Only the tests that make one of our classes are counted.
"""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from functools import wraps
from typing import Any

import pytest
from sklearn import svm

from skl_svm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, l1_min_c

CLASSES = (SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR)


class Tally:
    """A pytest plugin that counts the outcomes of the tests that reach our classes."""

    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self._is_reached = False

    def watch(self, kind: Any) -> None:
        constructor = kind.__init__

        @wraps(constructor)
        def watched(estimator: Any, *arguments: Any, **parameters: Any) -> None:
            self._is_reached = True
            constructor(estimator, *arguments, **parameters)

        kind.__init__ = watched

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: Any) -> Iterator[None]:
        arguments = item.callspec.params.values() if hasattr(item, "callspec") else ()
        self._is_reached = "l1_min_c" in item.name or any(
            isinstance(each, CLASSES) for each in arguments
        )
        return (yield)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call":
            self.outcomes[report.outcome if self._is_reached else "left out"] += 1


def main() -> None:
    tally = Tally()
    svm.l1_min_c = svm._bounds.l1_min_c = l1_min_c
    for kind in CLASSES:
        setattr(svm, kind.__name__, kind)
        tally.watch(kind)
    # Its tests do not expect our configuration, in which a warning is an error.
    plain = ["--config-file", os.devnull, "-p", "no:cacheprovider", "-q", "--tb=line"]
    pytest.main([*plain, "--pyargs", "sklearn.svm.tests", *sys.argv[1:]], plugins=[tally])
    print(", ".join(f"{count} {outcome}" for outcome, count in tally.outcomes.most_common()))


if __name__ == "__main__":
    main()
