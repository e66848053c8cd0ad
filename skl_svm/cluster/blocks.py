"""A Dask array as checked blocks of whole rows, which Dask can compute again if one is lost."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

import dask
import numpy as np
from dask.array.utils import meta_from_array
from distributed import Client, Future, default_client, get_worker
from sklearn.utils import check_array

from skl_svm._runtime.arrays import Floats


@dataclass(frozen=True)
class Blocks:
    """A dense table of numbers, and the client whose cluster is to compute it."""

    client: Client
    array: Any
    finite: bool
    """Whether NaN and infinity are refused."""
    reader: str
    """The estimator, for messages."""

    @classmethod
    def of(cls, X: Any, *, finite: bool, reader: str) -> Self | None:
        """Return None if there is no cluster to use, or if `X` is not such a table."""
        with suppress(ValueError):
            get_worker()
            return None  # A task that waited for other tasks might hold the thread that they need.
        try:
            client = default_client()
        except ValueError:
            return None
        is_dense = type(meta_from_array(X)) is np.ndarray and X.dtype.kind in "biuf"
        is_table = X.ndim == 2 and X.shape[1] > 0  # An unknown width is NaN.
        is_usable = is_dense and is_table and not client.asynchronous
        return cls(client, X, finite, reader) if is_usable else None

    @property
    def n_columns(self) -> int:
        return self.array.shape[1]

    def computed(self) -> AbstractContextManager[list[Future]]:
        """Keep the blocks in the workers' memory, as float64, for the length of the `with`."""
        return self._running(self._tasks())

    def map(self, function: Callable[[Floats], Any]) -> Any:
        """Apply a function to each block that has rows, and join the results on the client."""
        shared, apply = dask.delayed(function), dask.delayed(_unless_empty)
        with self._running([apply(shared, block) for block in self._tasks()]) as futures:
            parts = [part for part in self.client.gather(futures) if part is not None]
        self.check_length(sum(map(len, parts)))
        return np.concatenate(parts)

    def check_length(self, n_rows: int) -> None:
        if n_rows == 0:
            check_array(np.empty((0, self.n_columns)), estimator=self.reader)

    def _tasks(self) -> list[Any]:
        checked = dask.delayed(_checked, pure=False)
        grid = self.array.to_delayed(optimize_graph=False)  # Dask 2025.1 would lose persisted ones.
        return [checked(list(row), self.finite, self.reader) for row in grid]

    def _running(self, tasks: list[Any]) -> AbstractContextManager[list[Future]]:
        # A model travels in the graph: if it were scattered, it would be lost with its worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return released(self.client.compute(tasks))


@contextmanager
def released(futures: list[Future]) -> Iterator[list[Future]]:
    """Let go of these futures afterwards, even if a traceback still refers to them."""
    try:
        yield futures
    finally:
        for future in futures:
            future.release()


def _checked(side_by_side: list[Any], finite: bool, reader: str) -> Floats:
    return check_array(
        np.hstack(side_by_side) if len(side_by_side) > 1 else side_by_side[0],
        dtype=np.float64,
        order="C",
        ensure_all_finite=finite,
        ensure_min_samples=0,
        estimator=reader,
        input_name="X",
    )


def _unless_empty(function: Callable[[Floats], Any], block: Floats) -> Any:
    return function(block) if len(block) else None
