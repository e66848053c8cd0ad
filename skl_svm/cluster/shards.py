"""Placing the rows on the workers, calling on those, and placing them again when one is lost.

Shards are Dask actors, because a task's round trip waits for the scheduler's batched messages and
takes several times as long. Dask cannot rebuild an actor, but it can compute the blocks again.
"""

import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import Client, Future

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.threads import check_cancelled
from skl_svm.cluster.blocks import Blocks, released
from skl_svm.cluster.shard import Shard
from skl_svm.prepare import Space

# A waiting thread looks up this often, for another thread's failure or a worker's silent death.
_SECONDS_ASLEEP = 0.5
# A call that loses a worker so many times is probably what kills them.
_MOST_LOSSES = 5

Piece = tuple[int, slice]
"""A block, and a run of its rows."""


class _WorkerLost(Exception):
    pass


@dataclass(frozen=True)
class _Host:
    """A worker, and the task that makes its shard and may run nowhere else."""

    worker: str
    future: Future


@dataclass(frozen=True, eq=False)
class _Placement:
    """Where the rows are."""

    hosts: list[_Host]
    actors: list[Any]
    shard_of: Indices
    place_of: Indices
    """Each row's position in its shard."""


@dataclass(frozen=True)
class _Share:
    """One shard's part of a selection."""

    shard: int
    places: Indices
    """In the selection."""
    rows: Indices
    """In the shard."""


class Selection:
    """Some rows of the array, in any order. It remembers how they are split among the shards."""

    def __init__(self, rows: Indices) -> None:
        self.rows = rows
        self._split: tuple[_Placement, list[_Share]] | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, places: Indices | None) -> "Selection":
        return self if places is None else Selection(self.rows[places])

    def shares(self, placement: _Placement) -> list[_Share]:
        if (split := self._split) is None or split[0] is not placement:
            owners = placement.shard_of[self.rows]
            groups = np.split(owners.argsort(kind="stable"), np.bincount(owners).cumsum()[:-1])
            shares = [
                _Share(shard, places, placement.place_of[self.rows[places]])
                for shard, places in enumerate(groups)
                if len(places)
            ]
            self._split = split = placement, shares
        return split[1]


class Shards:
    """The client's hold on one shard for each worker. Threads may share it."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks, self._client = blocks, blocks.client
        self._lock = threading.Lock()
        self._placement: _Placement | None = None
        self._hosts: list[_Host] = []
        self._fingerprints: list[tuple[int, int]] | None = None
        self._binding: tuple[Selection, Space] | None = None

    def __len__(self) -> int:
        return self._surviving(lambda placement: len(placement.shard_of))

    def close(self) -> None:
        """Free all that the workers hold."""
        self._client.cancel([host.future for host in self._hosts])
        self._placement, self._hosts = None, []

    def bind(self, rows: Selection, space: Space) -> None:
        """Have each shard make the Gram of its part of these rows, now and after any loss."""
        self.each(Shard.bind, rows, space)
        self._binding = rows, space

    def each(
        self, job: Callable[..., Any], rows: Selection, *arguments: Any, along: Floats | None = None
    ) -> list[Any]:
        """Return ``job(shard, its rows, *arguments)`` from each shard that has some of the rows.

        `along` has an entry for each row, and a shard's part of it is its first argument.
        """
        return self._surviving(lambda placement: self._call(placement, job, rows, arguments, along))

    def by_row(self, job: Callable[..., Any], rows: Selection, *arguments: Any) -> Floats:
        """Do a job that returns an entry for each row, and put the entries in order."""

        def gathered(placement: _Placement) -> Floats:
            parts = self._call(placement, job, rows, arguments)
            result = np.empty((len(rows), *parts[0].shape[1:]))
            for share, part in zip(rows.shares(placement), parts, strict=True):
                result[share.places] = part
            return result

        return self._surviving(gathered)

    def _surviving(self, attempt: Callable[[_Placement], Any]) -> Any:
        for _ in range(_MOST_LOSSES):
            placement = None
            try:
                with self._lock:
                    check_cancelled()
                    self._placement = placement = self._placement or self._placed()
                return attempt(placement)
            except _WorkerLost as loss:
                worker = str(loss)
                with self._lock:
                    if self._placement is placement:  # Or another thread has seen to it.
                        self._placement = None
        raise RuntimeError(
            f"One step of the fit lost a worker {_MOST_LOSSES} times, the last at {worker}. "
            "Each needs memory for about four float64 copies of its share of X."
        )

    def _call(
        self,
        placement: _Placement,
        job: Callable[..., Any],
        rows: Selection,
        arguments: tuple[Any, ...],
        along: Floats | None = None,
    ) -> list[Any]:
        pending = []
        for share in rows.shares(placement):
            host, own = (
                placement.hosts[share.shard],
                () if along is None else (along[share.places],),
            )
            try:
                reply = placement.actors[share.shard].run(job, share.rows, *own, *arguments)
            except RuntimeError as error:  # Dask knows already that the actor is gone.
                raise _WorkerLost(host.worker) from error
            pending.append((reply, host))
        return [self._awaited(reply, host) for reply, host in pending]

    def _awaited(self, reply: Any, host: _Host) -> Any:
        """Wait for a worker. A call to a dead one, or to a freed actor, may never be answered."""
        while True:
            try:
                return reply.result(_SECONDS_ASLEEP)
            except TimeoutError:
                check_cancelled()
                if host.future.cancelled() or host.worker not in self._client.nthreads():
                    raise _WorkerLost(host.worker) from None
            except (OSError, RuntimeError) as error:
                # A worker that is closing can no longer start the call.
                if isinstance(error, RuntimeError) and "after shutdown" not in str(error):
                    raise
                raise _WorkerLost(host.worker) from error

    def _placed(self) -> _Placement:
        self.close()
        client = self._client
        with self._blocks.computed() as blocks:
            lengths = self._checked_lengths(blocks)
            homes, n_threads = client.who_has(blocks), client.nthreads()
            if not n_threads:
                raise _WorkerLost("the cluster's last")
            pieces_of = balanced(lengths, [homes[block.key] for block in blocks], n_threads)
            futures = [
                client.submit(
                    Shard,
                    [blocks[block] for block, _ in pieces],
                    [span for _, span in pieces],
                    n_threads[worker],
                    workers=[worker],
                    actor=True,
                    pure=False,
                )
                for worker, pieces in pieces_of.items()
            ]
            self._hosts = list(map(_Host, pieces_of, futures))
            actors = [self._awaited(host.future, host) for host in self._hosts]
        placement = _Placement(self._hosts, actors, *_places(lengths, list(pieces_of.values())))
        if self._binding is not None:
            rows, space = self._binding
            self._call(placement, Shard.bind, rows, (space,))
        return placement

    def _checked_lengths(self, blocks: list[Future]) -> list[int]:
        with released(self._client.map(_fingerprint, blocks)) as futures:
            fingerprints = self._client.gather(futures)
        if self._fingerprints not in (None, fingerprints):
            raise RuntimeError(
                "A worker was lost, and X's blocks held other values when they were computed "
                "again, so the fit cannot go on. Seed whatever is random in them."
            )
        self._fingerprints, lengths = fingerprints, [length for length, _ in fingerprints]
        self._blocks.check_length(sum(lengths))
        return lengths


@contextmanager
def kept_awake(client: Client) -> Iterator[None]:
    """Calls to actors are no tasks, so a scheduler with an `idle_timeout` would shut down."""
    has_ended = threading.Event()

    def submit_tasks() -> None:
        while not has_ended.wait(_SECONDS_ASLEEP):
            client.submit(bool, pure=False).release()

    thread = threading.Thread(target=submit_tasks, name="skl_svm", daemon=True)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()


def _fingerprint(block: Floats) -> tuple[int, int]:
    return len(block), zlib.crc32(block.data)


def balanced(
    lengths: list[int], homes: list[Sequence[str]], n_threads: dict[str, int]
) -> dict[str, list[Piece]]:
    """Share the rows among workers by their threads. Rows leave home only to even that out."""
    n_rows, all_threads = sum(lengths), sum(n_threads.values())
    room = {worker: -(-n_rows * count // all_threads) for worker, count in n_threads.items()}
    pieces_of: dict[str, list[Piece]] = {}
    n_placed = [0] * len(lengths)
    for takers in (homes, [list(room)] * len(lengths)):
        for block, length in enumerate(lengths):
            for worker in takers[block]:
                if count := min(room.get(worker, 0), length - n_placed[block]):
                    span = slice(n_placed[block], n_placed[block] + count)
                    pieces_of.setdefault(worker, []).append((block, span))
                    room[worker], n_placed[block] = room[worker] - count, span.stop
    return {
        worker: sorted(pieces, key=lambda piece: piece[0]) for worker, pieces in pieces_of.items()
    }


def _places(lengths: list[int], pieces_of: list[list[Piece]]) -> tuple[Indices, Indices]:
    """Return each row's shard, and its position there."""
    starts = np.cumsum([0, *lengths])
    # NumPy sorts 16 bits in linear time.
    shard_of, place_of = np.empty(starts[-1], np.int16), np.empty(starts[-1], np.int32)
    for shard, pieces in enumerate(pieces_of):
        rows = np.concatenate(
            [starts[at] + np.arange(span.start, span.stop) for at, span in pieces]
        )
        shard_of[rows], place_of[rows] = shard, np.arange(len(rows))
    return shard_of, place_of


# The client keeps up to this many values of the rows that it has fetched: 128 MB.
_KEPT_VALUES = 2**24


class Fetcher:
    """Fetches rows from the shards, and keeps the latest in a ring. Threads may share it."""

    def __init__(self, shards: Shards, shape: tuple[int, int]) -> None:
        self._shards, (n_rows, self.n_columns) = shards, shape
        self._n_slots = max(1, min(n_rows, _KEPT_VALUES // self.n_columns))
        self._slots = np.empty((1, self.n_columns))
        self._slot_of, self._row_in = np.zeros(n_rows, np.int32), np.full(self._n_slots, -1)
        self._n_kept, self._lock = 0, threading.Lock()

    def rows(self, rows: Indices) -> Floats:
        """Return X[rows] as a new array."""
        with self._lock:
            slots = self._slot_of[rows]
            result, is_missing = self._slots[slots], self._row_in[slots] != rows
        if is_missing.any():
            missing = rows[is_missing]
            result[is_missing] = values = self._shards.by_row(Shard.rows, Selection(missing))
            self._keep(missing[: self._n_slots], values[: self._n_slots])
        return result

    def _keep(self, rows: Indices, values: Floats) -> None:
        with self._lock:
            slots = (self._n_kept + np.arange(len(rows))) % self._n_slots
            if (needed := slots.max() + 1) > len(self._slots):
                grown = np.empty((min(2 * needed, self._n_slots), self.n_columns))
                grown[: len(self._slots)] = self._slots
                self._slots = grown
            self._slots[slots], self._row_in[slots], self._slot_of[rows] = values, rows, slots
            self._n_kept += len(rows)
