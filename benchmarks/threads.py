"""What a second thread gains beside a matrix product's gain, and what a crowd of threads loses."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any
from unittest.mock import patch

import numpy as np
from joblib import parallel_config
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from benchmarks.datasets import Data
from benchmarks.kernel_suites import SPEED_SUITE
from benchmarks.measuring import command_line, print_header, print_row
from benchmarks.regression import CACHE_MB, REGRESSION, Suite
from skl_svm import SVR, SoftMarginSVC
from skl_svm._runtime import threads

GENERATED = (10_000, 10), (10_000, 100), (20_000, 50), (30_000, 10), (50_000, 20), (50_000, 100)
CROWDED = "a9a", "letter", "satimage", "elevators"
FEWEST_TURNS, SECONDS_OF_TURNS = 3, 3.0
MANY_CORES = 16


def generated(n_rows: int, n_columns: int) -> tuple[Any, Data]:
    shape = {"n_informative": min(n_columns - 2, 20), "n_clusters_per_class": 4, "flip_y": 0.03}
    X, y = make_classification(n_rows, n_columns, **shape, random_state=0)
    return SoftMarginSVC(gamma=1 / n_columns, cache_size=CACHE_MB), Data(scale(X), y)


def named(folder: Path, name: str) -> tuple[Any, Data]:
    if name in REGRESSION:
        model = SVR(**REGRESSION[name], cache_size=CACHE_MB)
        return model, Suite(folder, None, None).standardised(name)
    problem = SPEED_SUITE[name]
    return SoftMarginSVC(problem.C, gamma=problem.gamma, cache_size=CACHE_MB), problem.load(folder)


def fits(folder: Path) -> Iterator[tuple[str, Any, Data]]:
    for name in *SPEED_SUITE, *REGRESSION:
        yield name, *named(folder, name)
    for n_rows, n_columns in GENERATED:
        yield f"{n_rows:,} × {n_columns}", *generated(n_rows, n_columns)


def least_seconds(call: Callable[[], Any], *settings: Callable[[], Any]) -> list[float]:
    """Time a call in each of some contexts, in turns, so that a slow spell meets all of them."""
    turns: list[list[float]] = []
    while len(turns) < FEWEST_TURNS or np.sum(turns) < SECONDS_OF_TURNS:
        turns.append([])
        for setting in settings:
            with setting():
                start = time.perf_counter()
                call()
                turns[-1].append(time.perf_counter() - start)
    return np.min(turns, axis=0).tolist()


def chain_share(model: Any, data: Data) -> float:
    """Return the share of a fit on one thread that no number of threads can divide.

    That is all but the jobs of several parts, or all but the jobs where machines run side by side.
    """
    post, in_jobs = threads._Team.post, {True: 0.0, False: 0.0}

    def timed_post(
        team: Any, job: threads.Job, *arguments: Any, **options: Any
    ) -> Callable[[], None]:
        finish = post(team, job, *arguments, **options)

        def timed_finish() -> None:
            start = time.perf_counter()
            finish()
            in_jobs[job.n_parts > 1] += time.perf_counter() - start

        return timed_finish

    with threadpool_limits(1), patch.object(threads._Team, "post", timed_post):
        start = time.perf_counter()
        model.fit(data.X, data.y)
        seconds = time.perf_counter() - start
    return 1 - (in_jobs[True] + in_jobs[False] * (np.size(model.intercept_) > 1)) / seconds


def gains(folder: Path) -> None:
    one, two = (partial(threadpool_limits, count) for count in (1, 2))
    A = np.random.default_rng(0).random((3000, 3000), np.float32)
    best = float(np.divide(*least_seconds(lambda: A @ A, one, two)))
    print(f"A matrix product gains {best:.3g}.")
    times = "One thread, s", "Two, s", "Gain"
    print_header("Set", *times, "Serial, by Amdahl", "Chain", f"Projected on {MANY_CORES} cores")
    found = []
    for name, model, data in fits(folder):
        alone, together = least_seconds(partial(model.fit, data.X, data.y), one, two)
        serial, chain = (together / alone - 1 / best) / (1 - 1 / best), chain_share(model, data)
        projected = 1 / (chain + (1 - chain) / MANY_CORES)
        print_row(
            name, alone, together, alone / together, f"{serial:.0%}", f"{chain:.0%}", projected
        )
        found.append(alone / together)
    mean = geometric_mean(found)
    print(f"\nGeometric mean: {mean:.3g}, which is {mean / best:.0%} of a matrix product's gain.")


def crowds(folder: Path) -> None:
    sizes = 1, 4, MANY_CORES
    searches = "GridSearchCV(n_jobs=2)", "the same on joblib's threads"
    print_header(
        "Time ÷ that with one thread", *(f"{size} threads" for size in sizes[1:]), *searches
    )
    for name in CROWDED:
        model, data = named(folder, name)
        teams = (partial(threads.team, size=size) for size in sizes)
        alone, *crowded = least_seconds(partial(model.fit, data.X, data.y), *teams)

        search = GridSearchCV(model, {"C": [model.C]}, cv=4, n_jobs=2, refit=False)
        run = partial(search.fit, data.X, data.y)
        limited = partial(parallel_config, "loky", inner_max_num_threads=1)
        in_processes = least_seconds(run, parallel_config, limited)
        with parallel_config("threading"):
            on_threads = least_seconds(run, threadpool_limits, partial(threadpool_limits, 1))
        ratios = (first / second for first, second in (in_processes, on_threads))
        print_row(name, *(each / alone for each in crowded), *ratios)


PARTS = {part.__name__: part for part in (gains, crowds)}

if __name__ == "__main__":
    options = command_line(__doc__, PARTS).parse_args()
    for part in options.only:
        PARTS[part](options.folder)
