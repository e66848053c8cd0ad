"""Some of a set of points, named by position and copied out only if a tile needs the copy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Mask
from skl_svm.tiling.points import Features, Points

_FLOAT64 = np.dtype(np.float64)


@dataclass(frozen=True)
class Operand:
    """The features of one view, in the forms from which compiled loops take its quantity."""

    features: Features
    table: Any = None
    """The non-zeros that the fused loop multiplies."""
    wide: Floats | None = None
    """The dense part in the source's precision, where BLAS multiplies it."""
    against_zero: Floats | None = None
    """Σ term(xⱼ, 0) over the rare columns, for a sum of terms."""

    def in_single_precision(self) -> "Operand":
        return self if self.wide is None else replace(self, wide=self.wide.astype(np.float32))


@dataclass(frozen=True)
class Source:
    """Points, and the forms in which compiled tiles read them."""

    points: Points
    dtype: np.dtype = _FLOAT64
    operands: tuple[Operand, ...] = ()
    """One for each of the formula's quantities."""
    row_values: Floats | None = None
    """A row for each of the formula's."""
    is_far: Mask | None = None
    """Marks the rows among which float64 takes distances by difference, if there are any."""

    def in_single_precision(self) -> "Source":
        operands = tuple(operand.in_single_precision() for operand in self.operands)
        return replace(self, dtype=np.dtype(np.float32), operands=operands, is_far=None)


class Batch:
    """Rows of a source. It keeps the copies that tiles make of it, for the next tile."""

    def __init__(self, source: Source, rows: Indices | None = None) -> None:
        self.source = source
        self.rows = np.arange(len(source.points)) if rows is None else rows
        self.is_lasting = True
        """Whether it serves more than one call, so that its parts are worth keeping."""
        self._first: int | None = 0 if rows is None else None  # Of a run, which needs no copy.
        self._kept: dict[Any, Any] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Indices | slice | None) -> "Batch":
        """Return some rows for one call. None is all."""
        if index is None or (isinstance(index, slice) and index == slice(0, len(self.rows))):
            return self
        batch = Batch(self.source, self.rows[index])
        batch.is_lasting = False
        if isinstance(index, slice) and self._first is not None:
            batch._first = self._first + index.start
        return batch

    def part(self, span: slice) -> "Batch":
        """Return a run of rows, and the same object when it is asked for again."""
        is_all = span == slice(0, len(self.rows))  # A batch that kept itself would linger.
        return self if is_all else self.keep((span.start, span.stop), lambda: self[span])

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
