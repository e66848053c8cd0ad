"""Measure what surrounds a large fit: small data, one row, containers and imports."""

import compileall
import subprocess
import sys
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.svm import SVC

import skl_svm
from benchmarks.datasets import libsvm
from benchmarks.kernel_suites import SPEED_SUITE
from benchmarks.measuring import command_line, print_header, print_row
from skl_svm import SoftMarginSVC
from skl_svm._runtime.threads import team
from skl_svm.kernels import Gaussian, Linear, Polynomial
from skl_svm.prepare import prepare


def compare(name: str, first: Callable[[], Any], second: Callable[[], Any], repeats: int) -> None:
    """Print the least time of each call, taken in turns, and their ratio."""
    turns = [[timeit.timeit(call, number=1) for call in (first, second)] for _ in range(repeats)]
    seconds = np.min(turns, axis=0)
    print_row(name, *seconds, seconds[0] / seconds[1])


def small(folder: Path) -> None:
    satimage = SPEED_SUITE["satimage"].load(folder)
    for name, (X, y) in {
        "breast cancer": load_breast_cancer(return_X_y=True),
        "digits": load_digits(return_X_y=True),
        "satimage": (satimage.X, satimage.y),
    }.items():
        models = SoftMarginSVC(gamma="scale"), SVC(gamma="scale")
        compare(f"Fit {name}: ours, SVC", *(partial(each.fit, X, y) for each in models), 15)
        predictions = (partial(each.predict, X[:1]) for each in models)
        compare(f"Predict one row of {name}: ours, SVC", *predictions, 500)


def containers(folder: Path) -> None:
    for name, C, gamma in [("a9a", 32, 2**-7), ("w8a", 16, 1 / 32)]:
        data, model = libsvm(folder, name), SoftMarginSVC(C, gamma=gamma, cache_size=2000)
        fits = (partial(model.fit, X, data.y) for X in (data.X, data.X.toarray()))
        compare(f"Fit {name}: CSR, dense", *fits, 2)


def composite(folder: Path) -> None:
    X = SPEED_SUITE["letter"].load(folder).X
    beta = np.arange(len(X)) % 8 == 0
    kernels = Gaussian(1) + Linear() * Polynomial(), Gaussian(1)
    with team():
        products = (partial(prepare(k, X).gram.in_float32().times, beta * 1.0) for k in kernels)
        compare("Entries on letter: Gaussian + Linear * Polynomial, Gaussian", *products, 10)


def tiles(folder: Path) -> None:
    """A float32 product's time for as many multiply-adds as the Gaussian's tiles have."""
    random, side = np.random.default_rng(0), 2000
    A, beta = random.random((side, side), np.float32), np.arange(20_000) % 10 == 0
    with team(parallel=False):
        rate = side**3 / min(timeit.repeat(lambda: A @ A, number=1))
        for width in 8, 32, 128, 512:
            gram = prepare(Gaussian(width**0.5), random.normal(size=(len(beta), width))).gram
            seconds = min(timeit.repeat(partial(gram.in_float32().times, beta * 1.0), number=1))
            least = beta.sum() * len(beta) * width / rate
            print_row(f"{width} columns: a matrix product, tiles", least, seconds, least / seconds)


def imports(folder: Path) -> None:
    compileall.compile_dir(Path(skl_svm.__file__).parent, quiet=1)  # As pip does on install.
    commands = ([sys.executable, "-c", f"import {name}"] for name in ("skl_svm", "sklearn.svm"))
    runs = (partial(subprocess.run, command, check=True) for command in commands)
    compare("Import: skl_svm, sklearn.svm", *runs, 5)


PARTS = {part.__name__: part for part in (small, containers, composite, tiles, imports)}

if __name__ == "__main__":
    options = command_line(__doc__, PARTS).parse_args()
    print_header("Work: first, second", "First, s", "Second, s", "Ratio")
    for part in options.only:
        PARTS[part](options.folder)
