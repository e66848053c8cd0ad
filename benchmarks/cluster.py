"""One fit on a local cluster of two one-thread workers.

Run ``python -m benchmarks.cluster DATA_FOLDER --only NAME``, with no limit on threads set.
"""

import logging
import pickle
import time
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import dask
import dask.array as da
import numpy as np
from distributed import Actor, Client, wait
from threadpoolctl import threadpool_limits

from benchmarks.kernel_suites import PROBLEMS
from benchmarks.measuring import command_line, print_header, print_row
from skl_svm import SoftMarginSVC
from skl_svm.cluster.shards import Shards
from skl_svm.solvers.budget import Budget

N_WORKERS, PROJECTED_WORKERS = 2, (16, 64)
BLOCK_ROWS, N_COLUMNS = 25_000, 100
# The projection's network: 10 Gbit/s at the client.
BYTES_PER_SECOND = 1.25e9


def generated(n_rows: int) -> tuple[Any, np.ndarray]:
    """Return lazy rows near a 3-dimensional subspace, and classes that a curved gap parts."""

    def coordinates(seed: int) -> np.ndarray:
        points = np.random.default_rng(seed).normal(size=(2 * BLOCK_ROWS, 3))
        return points[np.abs(boundary(points)) > 0.05][:BLOCK_ROWS]

    def boundary(points: np.ndarray) -> np.ndarray:
        return points[:, 0] ** 2 + points[:, 1] - points[:, 2] - 1

    def block(seed: int) -> np.ndarray:
        axes = np.linalg.qr(np.random.default_rng(0).normal(size=(N_COLUMNS, 3)))[0]
        noise = np.random.default_rng([seed, 1]).normal(0, 1e-3, (BLOCK_ROWS, N_COLUMNS))
        return coordinates(seed) @ axes.T + noise

    seeds, shape = range(-(-n_rows // BLOCK_ROWS)), (BLOCK_ROWS, N_COLUMNS)
    X = da.concatenate([da.from_delayed(dask.delayed(block)(seed), shape, float) for seed in seeds])
    y = np.concatenate([boundary(coordinates(seed)) > 0 for seed in seeds])
    return X[:n_rows], y[:n_rows]


def generated_model() -> SoftMarginSVC:
    return SoftMarginSVC(C=10, sigma=3)


def seconds_of_fit(model: Any, X: Any, y: np.ndarray) -> float:
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start


def warm_up(model: Any, X: Any, y: np.ndarray) -> None:
    """Load the compiled loops, here and on the workers."""
    model.fit(X[:7000], y[:7000])


def speed(client: Client, folder: Path, share: float) -> None:
    print_header("Set", "One thread, s", "Two workers, s", "Times faster", "Both certified")
    for name in ("covtype-116k", "fashion-60k"):
        problem = PROBLEMS[name]
        data = problem.load(folder)
        data = data.first(int(share * len(data.y)))
        local, spread = (SoftMarginSVC(C=problem.C, gamma=problem.gamma) for _ in range(2))
        parts = client.scatter(np.array_split(data.X, 2 * N_WORKERS))
        shapes = [part.shape for part in np.array_split(data.X, len(parts))]
        X = da.concatenate(
            [da.from_delayed(*each, float) for each in zip(parts, shapes, strict=True)]
        )
        warm_up(local, data.X, data.y)
        warm_up(spread, X, data.y)
        with threadpool_limits(1):
            alone = seconds_of_fit(local, data.X, data.y)
        together = seconds_of_fit(spread, X, data.y)
        is_certified = all(np.all(each.certificate_.converged) for each in (local, spread))
        print_row(name, alone, together, alone / together, is_certified)


def million(client: Client, folder: Path, share: float) -> None:
    """The peak is of what Python and NumPy allocate in the client, its scheduler included."""
    titles = "Support vectors", "Certified", "KKT violation", "Seconds", "Client's peak, MB"
    print_header("Rows", "X, MB", *titles)
    model = generated_model()
    warm_up(model, *generated(7000))
    for n_rows in (int(share * 250_000), int(share * 1_000_000)):
        X, y = generated(n_rows)
        tracemalloc.start()
        seconds = seconds_of_fit(model, X, y)
        peak = tracemalloc.get_traced_memory()[1] >> 20
        tracemalloc.stop()
        proof = model.certificate_.converged, model.certificate_.kkt_violation
        print_row(f"{n_rows:,}", X.nbytes >> 20, len(model.support_), *proof, seconds, peak)


@dataclass
class Traffic:
    """What passes between the client and the workers."""

    rounds: int = 0
    calls: int = 0
    broadcast: int = 0
    """The bytes that each worker is sent alike, counted once."""
    divided: int = 0
    """The bytes that are split among the workers: their rows' positions, and their replies."""
    waiting: float = 0.0


@contextmanager
def counted() -> Iterator[Traffic]:
    traffic, call, spent = Traffic(), Shards._call, Budget.spent

    def counted_call(shards: Shards, placement: Any, job: Any, rows: Any, *rest: Any) -> Any:
        start = time.perf_counter()
        replies = call(shards, placement, job, rows, *rest)
        traffic.waiting += time.perf_counter() - start
        traffic.calls += 1
        traffic.broadcast += len(pickle.dumps(rest[0]))
        traffic.divided += sum(share.rows.nbytes for share in rows.shares(placement))
        traffic.divided += sum(np.asarray(each).nbytes for each in (*replies, *rest[1:]))
        return replies

    def counted_round(*arguments: Any) -> Any:
        traffic.rounds += 1
        return spent(*arguments)

    with (
        mock.patch.object(Shards, "_call", counted_call),
        mock.patch.object(Budget, "spent", counted_round),
    ):
        yield traffic


class Idle:
    def echo(self) -> None:
        pass


def seconds_per_message(client: Client) -> float:
    """Return the CPU time that one call to one worker costs the client and the scheduler."""
    actor: Actor = client.submit(Idle, actor=True).result()
    start = time.process_time()
    for _ in range(200):
        actor.echo().result()
    return (time.process_time() - start) / 200


def rounds(client: Client, folder: Path, share: float) -> None:
    """Project by a model: the workers' time divides, the client's stays, and messages add up."""
    model, message, measured = generated_model(), seconds_per_message(client), []
    warm_up(model, *generated(7000))
    titles = "Calls per round", "kB per round to each worker", "kB per round split among them"
    print_header("Rows", "Support vectors", "Rounds", *titles, "Client, s", "Workers, s")
    for n_rows in (int(share * 100_000), int(share * 1_000_000)):
        X, y = generated(n_rows)
        wait(X := X.persist())
        with counted() as traffic:
            seconds = seconds_of_fit(model, X, y)
        per_round = np.array([traffic.calls, traffic.broadcast / 1e3, traffic.divided / 1e3])
        calls, *kilobytes = per_round / traffic.rounds
        counts = len(model.support_), traffic.rounds, calls, *map(round, kilobytes)
        print_row(f"{n_rows:,}", *counts, seconds - traffic.waiting, traffic.waiting)
        measured.append((n_rows, seconds, traffic))

    print(f"\nA projection, at {1e3 * message:.2g} ms for each message and 10 Gbit/s:")
    print_header("Rows", "Workers", "MB per round", "Seconds", "Times faster than two workers")
    for n_rows, seconds, traffic in measured:
        divisible = max(traffic.waiting - N_WORKERS * traffic.calls * message, 0.0)
        for count in PROJECTED_WORKERS:
            n_bytes = count * traffic.broadcast + traffic.divided
            talking = count * traffic.calls * message + n_bytes / BYTES_PER_SECOND
            total = seconds - traffic.waiting + divisible * N_WORKERS / count + talking
            print_row(f"{n_rows:,}", count, n_bytes / traffic.rounds / 1e6, total, seconds / total)


BENCHMARKS = {"speed": speed, "million": million, "rounds": rounds}


def main() -> None:
    parser = command_line(__doc__, BENCHMARKS)
    parser.add_argument("--share", type=float, default=1.0, help="take this share of the rows")
    options = parser.parse_args()
    with Client(
        n_workers=N_WORKERS,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        direct_to_workers=True,
        silence_logs=logging.ERROR,
    ) as client:
        for name in options.only:
            BENCHMARKS[name](client, options.folder, options.share)


if __name__ == "__main__":
    main()
