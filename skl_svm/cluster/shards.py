"""Dealing the rows out to the workers, calling on them, and dealing again when one is lost.

Shards are Dask actors, because a task's round trip waits for the scheduler's batched messages and
takes several times as long. Dask cannot rebuild an actor, but it can compute the blocks again.
"""

import threading
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import Future

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.threads import check_cancelled
from skl_svm.cluster.blocks import Blocks, released
from skl_svm.cluster.shard import GramMaker, Shard

# A waiting thread looks up this often, for another thread's failure or a worker's silent death.
_SECONDS_ASLEEP = 0.5
# A call that loses a worker so many times is probably what kills them.
_MOST_LOSSES = 5

Piece = tuple[int, slice]
"""A block, and a run of its rows."""


class _WorkerLost(Exception):
    pass


@dataclass(frozen=True)
class _Post:
    """A worker, and the task that makes its shard and may run nowhere else."""

    worker: str
    future: Future


@dataclass(frozen=True, eq=False)
class _Deal:
    """Where the rows are."""

    posts: list[_Post]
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
        self._split: tuple[_Deal, list[_Share]] | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, places: Indices | None) -> "Selection":
        return self if places is None else Selection(self.rows[places])

    def shares(self, deal: _Deal) -> list[_Share]:
        if (split := self._split) is None or split[0] is not deal:
            owners = deal.shard_of[self.rows]
            groups = np.split(owners.argsort(kind="stable"), np.bincount(owners).cumsum()[:-1])
            shares = [
                _Share(shard, places, deal.place_of[self.rows[places]])
                for shard, places in enumerate(groups)
                if len(places)
            ]
            self._split = split = deal, shares
        return split[1]


class Shards:
    """The client's hold on one shard for each worker. Threads may share it."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks, self._client = blocks, blocks.client
        self._lock = threading.Lock()
        self._deal: _Deal | None = None
        self._posts: list[_Post] = []
        self._fingerprints: list[tuple[int, int]] | None = None
        self._binding: tuple[Selection, GramMaker] | None = None

    def __len__(self) -> int:
        return self._surviving(lambda deal: len(deal.shard_of))

    def close(self) -> None:
        """Free all that the workers hold."""
        self._client.cancel([post.future for post in self._posts])
        self._deal, self._posts = None, []

    def bind(self, rows: Selection, gram_of: GramMaker) -> None:
        """Have each shard make the Gram of its part of these rows, now and after any loss."""
        self.each(Shard.bind, rows, gram_of)
        self._binding = rows, gram_of

    def each(
        self, job: Callable[..., Any], rows: Selection, *arguments: Any, along: Floats | None = None
    ) -> list[Any]:
        """Return ``job(shard, its rows, *arguments)`` from each shard that has some of the rows.

        `along` has an entry for each row, and a shard's part of it is its first argument.
        """
        return self._surviving(lambda deal: self._call(deal, job, rows, arguments, along))

    def by_row(self, job: Callable[..., Any], rows: Selection, *arguments: Any) -> Floats:
        """Do a job that returns an entry for each row, and put the entries in order."""

        def gathered(deal: _Deal) -> Floats:
            parts = self._call(deal, job, rows, arguments)
            result = np.empty((len(rows), *parts[0].shape[1:]))
            for share, part in zip(rows.shares(deal), parts, strict=True):
                result[share.places] = part
            return result

        return self._surviving(gathered)

    def _surviving(self, attempt: Callable[[_Deal], Any]) -> Any:
        for _ in range(_MOST_LOSSES):
            deal = None
            try:
                with self._lock:
                    check_cancelled()
                    self._deal = deal = self._deal or self._dealt()
                return attempt(deal)
            except _WorkerLost as loss:
                worker = str(loss)
                with self._lock:
                    if self._deal is deal:  # Or another thread has seen to it.
                        self._deal = None
        raise RuntimeError(
            f"One step of the fit lost a worker {_MOST_LOSSES} times, the last at {worker}. "
            "Each needs memory for about four float64 copies of its share of X."
        )

    def _call(
        self,
        deal: _Deal,
        job: Callable[..., Any],
        rows: Selection,
        arguments: tuple[Any, ...],
        along: Floats | None = None,
    ) -> list[Any]:
        pending = []
        for share in rows.shares(deal):
            post, own = deal.posts[share.shard], () if along is None else (along[share.places],)
            try:
                reply = deal.actors[share.shard].run(job, share.rows, *own, *arguments)
            except RuntimeError as error:  # Dask knows already that the actor is gone.
                raise _WorkerLost(post.worker) from error
            pending.append((reply, post))
        return [self._awaited(reply, post) for reply, post in pending]

    def _awaited(self, reply: Any, post: _Post) -> Any:
        """Wait for a worker. A call to a dead one, or to a freed actor, may never be answered."""
        while True:
            try:
                return reply.result(_SECONDS_ASLEEP)
            except TimeoutError:
                check_cancelled()
                if post.future.cancelled() or post.worker not in self._client.nthreads():
                    raise _WorkerLost(post.worker) from None
            except OSError as error:
                raise _WorkerLost(post.worker) from error

    def _dealt(self) -> _Deal:
        self.close()
        client = self._client
        with self._blocks.computed() as blocks:
            lengths = self._checked_lengths(blocks)
            homes, n_threads = client.who_has(blocks), client.nthreads()
            if not n_threads:
                raise _WorkerLost("the cluster's last")
            hands = balanced(lengths, [homes[block.key] for block in blocks], n_threads)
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
                for worker, pieces in hands.items()
            ]
            self._posts = list(map(_Post, hands, futures))
            actors = [self._awaited(post.future, post) for post in self._posts]
        deal = _Deal(self._posts, actors, *_places(lengths, list(hands.values())))
        if self._binding is not None:
            rows, gram_of = self._binding
            self._call(deal, Shard.bind, rows, (gram_of,))
        return deal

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
    hands: dict[str, list[Piece]] = {}
    dealt = [0] * len(lengths)
    for takers in (homes, [list(room)] * len(lengths)):
        for block, length in enumerate(lengths):
            for worker in takers[block]:
                if count := min(room.get(worker, 0), length - dealt[block]):
                    span = slice(dealt[block], dealt[block] + count)
                    hands.setdefault(worker, []).append((block, span))
                    room[worker], dealt[block] = room[worker] - count, span.stop
    return {worker: sorted(pieces, key=lambda piece: piece[0]) for worker, pieces in hands.items()}


def _places(lengths: list[int], hands: list[list[Piece]]) -> tuple[Indices, Indices]:
    """Return each row's shard, and its position there."""
    starts = np.cumsum([0, *lengths])
    # NumPy sorts 16 bits in linear time.
    shard_of, place_of = np.empty(starts[-1], np.int16), np.empty(starts[-1], np.int32)
    for shard, pieces in enumerate(hands):
        rows = np.concatenate(
            [starts[at] + np.arange(span.start, span.stop) for at, span in pieces]
        )
        shard_of[rows], place_of[rows] = shard, np.arange(len(rows))
    return shard_of, place_of
