"""Placing the rows on the workers, calling on those, and placing them again when one is lost.

Shards are Dask actors, because a task's round trip waits for the scheduler's batched messages and
takes several times as long. Dask cannot rebuild an actor, but it can compute the blocks again.
"""

import threading
import time
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from distributed import Future

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.threads import check_cancelled
from skl_svm.cluster.blocks import Blocks, released
from skl_svm.cluster.shard import Shard
from skl_svm.prepare import Space

# So often, a waiting thread looks for another's failure or a worker's silent death, and the
# scheduler hears that the cluster is in use.
_POLL_SECONDS = 0.5
# A call that loses a worker so many times is probably what kills them.
_MOST_LOSSES, _DEPARTURE_POLLS = 5, 20

Piece = tuple[int, slice]
"""A block, and a run of its rows."""


class _WorkerLost(Exception):
    pass


class _Placement(NamedTuple):
    """Where the rows are."""

    hosts: list[tuple[str, Future]]
    """Each shard's worker, and the task that made it, which may run nowhere else."""
    actors: list[Any]
    shard_of: Indices
    row_in_shard: Indices


class _Share(NamedTuple):
    """One shard's part of a selection: where it stands there, and its rows in the shard."""

    shard: int
    places: Indices
    rows: Indices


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
                _Share(shard, places, placement.row_in_shard[self.rows[places]])
                for shard, places in enumerate(groups)
                if len(places)
            ]
            self._split = split = placement, shares
        return split[1]


class Shards:
    """One shard on each worker, for the length of a `with`. Threads may share them."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks, self._client = blocks, blocks.client
        self._lock, self._has_ended = threading.Lock(), threading.Event()
        self._heartbeat = threading.Thread(target=self._keep_awake, name="skl_svm", daemon=True)
        self._placement: _Placement | None = None
        self._futures: list[Future] = []
        self._fingerprints: list[tuple[int, int]] | None = None
        self._binding: tuple[Selection, Space] | None = None

    def __enter__(self) -> Self:
        self._heartbeat.start()
        return self

    def __exit__(self, *_: Any) -> None:
        self._has_ended.set()
        self._client.cancel(self._futures)
        self._heartbeat.join()

    def __len__(self) -> int:
        return self._surviving(lambda placement: len(placement.shard_of))

    def _keep_awake(self) -> None:
        """Calls to actors are no tasks, so a scheduler with an `idle_timeout` would shut down."""
        while not self._has_ended.wait(_POLL_SECONDS):
            self._client.submit(bool, pure=False).release()

    def bind(self, rows: Selection, space: Space) -> None:
        """Have each shard make the Gram of its part of these rows, now and after any loss."""
        self.each(Shard.bind, rows, space)
        self._binding = rows, space

    def each(
        self, job: Callable[..., Any], rows: Selection, *arguments: Any, along: Floats | None = None
    ) -> list[Any]:
        """Return ``job(shard, its rows, *arguments)`` from each shard that has some of the rows.

        `along` has an entry for each row, and a shard's part of it is its last argument.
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
                self._await_departure(worker)
        raise RuntimeError(
            f"One step of the fit lost a worker {_MOST_LOSSES} times, the last at {worker}. "
            "Each needs memory for about four float64 copies of its share of X."
        )

    def _await_departure(self, worker: str) -> None:
        """A closing worker stays listed for a moment, and would be given rows again."""
        for _ in range(_DEPARTURE_POLLS):
            check_cancelled()
            if worker not in self._client.nthreads():
                return
            time.sleep(_POLL_SECONDS / 5)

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
            worker, future = placement.hosts[share.shard]
            own = () if along is None else (along[share.places],)
            try:
                reply = placement.actors[share.shard].run(job, share.rows, *arguments, *own)
            except RuntimeError as error:  # Dask knows already that the actor is gone.
                raise _WorkerLost(worker) from error
            pending.append((reply, worker, future))
        return [self._awaited(*each) for each in pending]

    def _awaited(self, reply: Any, worker: str, future: Future) -> Any:
        """Wait for a worker. A call to a dead one, or to a freed actor, may never be answered."""
        while True:
            try:
                return reply.result(_POLL_SECONDS)
            except TimeoutError:
                check_cancelled()
                if future.cancelled() or worker not in self._client.nthreads():
                    raise _WorkerLost(worker) from None
            except (OSError, RuntimeError) as error:
                # A worker that is closing can no longer start the call.
                if isinstance(error, RuntimeError) and "after shutdown" not in str(error):
                    raise
                raise _WorkerLost(worker) from error

    def _placed(self) -> _Placement:
        client = self._client
        client.cancel(self._futures)
        with self._blocks.computed() as blocks:
            lengths = self._checked_lengths(blocks)
            homes, n_threads = client.who_has(blocks), client.nthreads()
            if not n_threads:
                raise _WorkerLost("the cluster's last")
            pieces_of = balanced(lengths, [homes[block.key] for block in blocks], n_threads)
            self._futures = [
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
            hosts = list(zip(pieces_of, self._futures, strict=True))
            actors = [self._awaited(future, worker, future) for worker, future in hosts]
        placement = _Placement(hosts, actors, *_located(lengths, list(pieces_of.values())))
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
    for candidates in (homes, [list(room)] * len(lengths)):
        for block, length in enumerate(lengths):
            for worker in candidates[block]:
                if count := min(room.get(worker, 0), length - n_placed[block]):
                    span = slice(n_placed[block], n_placed[block] + count)
                    pieces_of.setdefault(worker, []).append((block, span))
                    room[worker], n_placed[block] = room[worker] - count, span.stop
    return {
        worker: sorted(pieces, key=lambda piece: piece[0]) for worker, pieces in pieces_of.items()
    }


def _located(lengths: list[int], pieces_of: list[list[Piece]]) -> tuple[Indices, Indices]:
    """Return each row's shard, and its position there."""
    starts = np.cumsum([0, *lengths])
    # NumPy sorts 16 bits in linear time.
    shard_of, row_in_shard = np.empty(starts[-1], np.int16), np.empty(starts[-1], np.int32)
    for shard, pieces in enumerate(pieces_of):
        rows = np.concatenate(
            [starts[at] + np.arange(span.start, span.stop) for at, span in pieces]
        )
        shard_of[rows], row_in_shard[rows] = shard, np.arange(len(rows))
    return shard_of, row_in_shard
