"""What one worker holds of a fit, and does for it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.caller import default_errstate
from skl_svm._runtime.threads import team
from skl_svm.cluster.kept import KeptRows
from skl_svm.gram import ComputedGram

GramMaker = Callable[[Floats], ComputedGram]
"""Binds the kernel to any rows, in a frame that is the same for all."""


class Shard:
    """A Dask actor with some of the rows. It holds nothing that cannot be made again."""

    def __init__(self, blocks: list[Floats], spans: list[slice], n_threads: int) -> None:
        self.X = np.concatenate([block[span] for block, span in zip(blocks, spans, strict=True)])
        self._n_threads = n_threads
        self.kept: dict[int, KeptRows] = {}
        """By the key of the client's Gram that asked for them."""

    @default_errstate
    def run(self, job: Callable[..., Any], rows: Indices, *arguments: Any) -> Any:
        """Do a job on some of the rows, with as many threads as the worker has."""
        with team(size=self._n_threads):
            return job(self, rows, *arguments)

    def rows(self, rows: Indices) -> Floats:
        return self.X[rows]

    def bind(self, rows: Indices, gram_of: GramMaker) -> None:
        """Make the Gram of these rows, which are in order. Later jobs name none but these."""
        self._gram = gram_of(self.X if len(rows) == len(self.X) else self.X[rows])
        self._position = np.empty(len(self.X), np.intp)
        self._position[rows] = np.arange(len(rows))

    def gram(self, rows: Indices, *, float32: bool = False) -> Any:
        positions = self._position[rows]
        is_whole = np.array_equal(positions, np.arange(len(self._gram)))
        gram = self._gram.in_float32() if float32 else self._gram
        return gram if is_whole else gram.subset(positions)
