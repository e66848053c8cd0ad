"""A plane through two columns of a table, on which the other columns stay at typical values."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skl_svm._runtime.arrays import Floats, spans

# The view reaches this share of a column's range beyond its rows.
_PADDING = 0.08
# The grid's rows are made this many numbers at a time: fewer save memory, and cost more calls.
_BLOCK_ENTRIES = 2**22


@dataclass(frozen=True)
class Plane:
    """The two columns `shown`, of a table that may be a pandas or a polars frame."""

    names: list[Any]
    shown: tuple[int, int]
    points: Floats
    """The table's rows, in the two columns."""
    typical: list[Any]
    frame_type: type | None

    @classmethod
    def through(cls, X: Any, features: Sequence[int | str]) -> "Plane":
        frame_type = type(X) if hasattr(X, "columns") else None
        if frame_type is not None:
            names = list(X.columns)
            columns = [np.asarray(X[name]) for name in names]
        else:
            table = X.toarray() if sparse.issparse(X) else np.asarray(X)
            columns = list(table.T) if table.ndim == 2 else []
            names = [f"column {position}" for position in range(len(columns))]
        if len(columns) < 2:
            raise ValueError("A boundary needs X to be a table of at least two columns.")
        shown = [_position(each, names) for each in features] if np.iterable(features) else []
        if len(shown) != 2 or shown[0] == shown[1]:
            raise ValueError(f"features must be two different columns, not {features!r}.")
        try:
            points = np.column_stack([columns[each].astype(np.float64) for each in shown])
        except (TypeError, ValueError):
            chosen = [names[each] for each in shown]
            raise ValueError(f"features must be columns of numbers, unlike {chosen}.") from None
        return cls(names, (shown[0], shown[1]), points, [*map(_typical, columns)], frame_type)

    def grid(self, resolution: int) -> tuple[Floats, ...]:
        """Return the two coordinates of a grid that covers the rows."""
        low, high = np.nanmin(self.points, axis=0), np.nanmax(self.points, axis=0)
        padding = np.where(high > low, _PADDING * (high - low), 1.0)
        return tuple(np.meshgrid(*np.linspace(low - padding, high + padding, resolution).T))

    def tables(self, xx0: Floats, xx1: Floats) -> Iterator[Any]:
        """Yield the points of a grid as whole rows, a block at a time, in the table's own form."""
        for span in spans(xx0.size, _BLOCK_ENTRIES // len(self.names)):
            columns = [np.full(span.stop - span.start, value) for value in self.typical]
            columns[self.shown[0]], columns[self.shown[1]] = xx0.flat[span], xx1.flat[span]
            if self.frame_type is not None:
                yield self.frame_type(dict(zip(self.names, columns, strict=True)))
            elif all(column.dtype.kind == "f" for column in columns):
                yield np.column_stack(columns)
            else:
                yield np.column_stack([column.astype(object) for column in columns])


def _position(feature: Any, names: list[Any]) -> int:
    if isinstance(feature, Integral) and -len(names) <= int(feature) < len(names):
        return int(feature) % len(names)
    if feature in names:
        return names.index(feature)
    raise ValueError(
        f"features holds {feature!r}, which is neither the name nor the position of one of "
        f"the {len(names)} columns of X."
    )


def _typical(column: NDArray[Any]) -> Any:
    """Return a value that the column holds, so that categories stay valid: its median or mode."""
    if column.dtype.kind not in "biuf":
        return Counter(column).most_common(1)[0][0]
    known = column[~np.isnan(column)].astype(np.float64)
    return np.quantile(known, 0.5, method="lower") if len(known) else np.nan
