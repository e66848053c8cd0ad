"""Time the first fit and prediction of a process whose Numba cache is empty."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import print_header, print_row

# For each case: the call that makes its data, and its kernel.
CASES = {
    "300": ("make_classification(300, random_state=0)", "rbf"),
    "1000": ("make_classification(1000, random_state=0)", "rbf"),
    "5000": ("make_classification(5000, random_state=0)", "rbf"),
    "digits": ("load_digits(return_X_y=True)", "rbf"),
    "linear": ("make_classification(5000, random_state=0)", "linear"),
    "30000": ("make_classification(30000, random_state=0)", "rbf"),
}
PROGRAM = """
import time
from sklearn.datasets import load_digits, make_classification
from skl_svm import SoftMarginSVC
X, y = {data}
start = time.{clock}()
SoftMarginSVC(kernel="{kernel}").fit(X, y).predict(X)
print(time.{clock}() - start)
"""


def first_seconds(checkout: Path, case: str, clock: str) -> float:
    """Run a case in a fresh process, on the package in `checkout`."""
    data, kernel = CASES[case]
    with tempfile.TemporaryDirectory() as cache:
        done = subprocess.run(
            [sys.executable, "-c", PROGRAM.format(data=data, kernel=kernel, clock=clock)],
            cwd=checkout,  # With -c, Python looks here before it looks at what is installed.
            env=os.environ | {"NUMBA_CACHE_DIR": cache},
            stdout=subprocess.PIPE,
            check=True,
        )
    return float(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="another checkout, to compare with")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES, help="run these alone")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    options = parser.parse_args()
    if options.against and not (options.against / "skl_svm").is_dir():
        parser.error(f"{options.against} has no skl_svm folder")

    clock = "process_time" if options.cpu else "perf_counter"
    print_header("Case", "Seconds", *(["The other's", "Share"] if options.against else []))
    for case in options.only:
        ours = first_seconds(Path(__file__).parents[1], case, clock)
        if options.against:
            theirs = first_seconds(options.against, case, clock)
            print_row(case, ours, theirs, ours / theirs)
        else:
            print_row(case, ours)


if __name__ == "__main__":
    main()
