"""Measure the figures of `skl_svm.solvers.costs` again, in multiply-adds of a matrix product."""

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.measuring import print_header, print_row, timed
from skl_svm.kernels import Gaussian, Linear
from skl_svm.prepare import prepare
from skl_svm.problems import Solution
from skl_svm.problems.builders import margin
from skl_svm.solvers import coordinate, costs, interior_point, smo
from skl_svm.solvers.budget import Budget

RNG = np.random.default_rng(0)


def run(method, gram, C, **limits):
    """Return the seconds and the iterations of a method on random labels."""
    problem = margin(RNG.choice([-1.0, 1.0], len(gram)), np.full(len(gram), C))
    start = Solution.at(gram, problem, np.zeros(len(gram)), 0)
    seconds, solution = timed(method, gram, problem, Budget(**limits), start)
    return seconds, solution.n_iter


def gaussian(n_rows):
    return prepare(Gaussian(1), RNG.normal(size=(n_rows, 5))).gram


def sweep(X):
    """Return the seconds of a visit to a row, as the third sweep adds them to the second."""
    gram = prepare(Linear(), X).gram
    two, three = (run(coordinate.solve, gram, 1e9, max_iter=count)[0] for count in (2, 3))
    return (three - two) / X.shape[0]


def measured():
    """Return each figure in seconds."""
    small, large = (run(interior_point.on_entries, gaussian(n), 1e3)[0] for n in (300, 1500))
    cube = (large - small) / (1500**3 - 300**3)
    seconds, n_steps = run(smo.solve, gaussian(1024).in_float32(), 1e3)
    narrow, wide = (sweep(RNG.normal(size=(200_000, width))) for width in (2, 102))
    rare = sparse.random_array((200_000, 5000), density=0.02, format="csr", rng=0)
    part = rare[:2000]
    n_products = np.square(np.bincount(part.indices).astype(float)).sum()
    return {
        "PAIR_STEP": seconds / n_steps / 1024,
        "VISIT": narrow,
        "DENSE_ENTRY": (wide - narrow) / 100,
        "SPARSE_ENTRY": (sweep(rare) - narrow) / 100,
        "SPARSE_PRODUCT": timed(lambda: part @ part.T)[0] / n_products,
        "QP_CUBE": cube,
        "QP_CALL": small - cube * 300**3,
    }


if __name__ == "__main__":
    with threadpool_limits(1):
        square = RNG.normal(size=(1000, 1000))
        unit = timed(np.matmul, square, square)[0] / 1000**3
        print_header("Figure", "In use", "Measured")
        for name, seconds in measured().items():
            print_row(name, float(getattr(costs, name)), seconds / unit)
