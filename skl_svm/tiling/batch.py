"""Some of a set of points, named by position and copied out only if a tile needs the copy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Mask
from skl_svm.kernels.points import Points


@dataclass(frozen=True)
class Source:
    """Points, and the forms in which compiled tiles read them."""

    points: Points
    dtype: np.dtype = np.dtype(np.float64)  # noqa: RUF009
    table: Any = None
    wide: Floats | None = None
    """The dense part in that precision, where BLAS multiplies it."""
    is_far: Mask | None = None
    """Marks the rows among which float64 takes distances by difference, if there are any."""

    def in_single_precision(self) -> "Source":
        wide = None if self.wide is None else self.wide.astype(np.float32)
        return replace(self, dtype=np.dtype(np.float32), wide=wide, is_far=None)


class Batch:
    """Rows of a source. It keeps its copies and its slices, for the next tile and the next call."""

    def __init__(self, source: Source, rows: Indices | None = None) -> None:
        self.source = source
        self.rows = np.arange(len(source.points)) if rows is None else rows
        self._first: int | None = 0 if rows is None else None  # Of a run, which needs no copy.
        self._kept: dict[Any, Any] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Indices | None) -> "Batch":
        return self if index is None else Batch(self.source, self.rows[index])

    def part(self, start: int, stop: int) -> "Batch":
        def make() -> Batch:
            part = Batch(self.source, self.rows[start:stop])
            part._first = None if self._first is None else self._first + start
            return part

        return self if stop - start == len(self) else self.keep((start, stop), make)

    def keep(self, key: Any, make: Callable[[], Any]) -> Any:
        """Return what `make` gives, which is called only once for each key."""
        # Before Python 3.12, `cached_property` would make all threads wait for each copy.
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def rows_of(self, whole: Any) -> Any:
        """Return this batch's rows of something that has a row for each of the source's."""
        if self._first is None:
            return whole[self.rows]
        return whole if self.is_whole else whole[self._first : self._first + len(self)]

    @property
    def is_whole(self) -> bool:
        return self._first == 0 and len(self.rows) == len(self.source.points)

    @property
    def points(self) -> Points:
        return self.keep("points", lambda: self.rows_of(self.source.points))

    @property
    def far(self) -> Indices:
        """The positions in this batch of the rows that are far from the origin."""
        is_far = self.source.is_far
        return self.rows[:0] if is_far is None else np.flatnonzero(is_far[self.rows])
