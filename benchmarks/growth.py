"""Show how a fit's time and memory grow with the rows, and how near the machine's limit it runs.

The limit is the time that the kernel entries which the fit computed would take as nothing but
matrix products, at the rate of one large product on all cores. Memory needs Linux or macOS.
"""

import resource
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.kernel_suites import PROBLEMS, SPEED_SUITE
from benchmarks.measuring import command_line, print_header, print_row, timed
from skl_svm import SoftMarginSVC
from skl_svm.tiling.fused import FusedTiling

RUNS = {name: [None] for name in SPEED_SUITE} | {"covtype-116k": [11_620, 36_746, 116_203]}
CACHE_MB = 2000


def seconds_per_multiply_add(dtype: Any, side: int = 2000) -> float:
    matrix = np.ones((side, side), dtype)
    return timed(np.matmul, matrix, matrix)[0] / side**3


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


def measure(folder: Path, name: str, n_rows: int | None) -> tuple[Any, ...]:
    problem = PROBLEMS[name]
    data = problem.load(folder).first(n_rows)
    model = SoftMarginSVC(problem.C, gamma=problem.gamma, cache_size=CACHE_MB)
    model.fit(data.X[::10], data.y[::10])  # Warms up.
    tiles, job = [], FusedTiling._job

    def counting(tiling: FusedTiling, left: Any, right: Any, *output: Any) -> Any:
        *_, slots, first_column, is_mirrored = output
        count = len(left) * len(right)
        if is_mirrored:  # Only the pairs on and above the diagonal are computed.
            count = int((first_column + len(right) - slots).clip(0, len(right)).sum())
        tiles.append((left.source.dtype, count))
        return job(tiling, left, right, *output)

    with patch.object(FusedTiling, "_job", counting):
        start = time.perf_counter()
        model.fit(data.X, data.y)
        seconds = time.perf_counter() - start
    peak, entries = peak_megabytes(), Counter[Any]()
    for dtype, count in tiles:
        entries[dtype] += count
    limit = data.X.shape[1] * sum(n * seconds_per_multiply_add(t) for t, n in entries.items())
    allowed = CACHE_MB + 3 * data.X.nbytes / 2**20 + 400
    sizes = f"{len(data.y):,}", f"{len(model.support_):,}", f"{entries.total() / 1e6:,.0f}"
    return name, *sizes, seconds, f"{limit / seconds:.0%}", f"{peak:,.0f}", f"{allowed:,.0f}"


def main() -> None:
    options = command_line(__doc__, RUNS).parse_args()
    print_header(
        *("Set", "Rows", "Support vectors", "Entries, millions", "Fit, s", "Share at the limit"),
        *("Process's peak, MB", "Allowed, MB"),
    )
    # A process for each fit, since a peak cannot be reset.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in options.only:
            for n_rows in RUNS[name]:
                print_row(*pool.submit(measure, options.folder, name, n_rows).result())


if __name__ == "__main__":
    main()
