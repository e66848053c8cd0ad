"""A line or a plane through a table's columns, on which the others stay at typical values."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skl_svm._runtime.arrays import BLOCK_VALUES, Floats, dense, spans
from skl_svm.estimators.base import check_positive
from skl_svm.inspection.unwrapped import Unwrapped
from skl_svm.kernels import ChiSquared, Intersection, Kernel

# The view reaches this share of a column's range beyond its rows.
_PADDING = 0.08


class Slice:
    """Some columns of a table, which may be a pandas or a polars frame."""

    def __init__(
        self, estimator: Unwrapped, X: Any, features: Sequence[int | str], n_shown: int = 2
    ) -> None:
        if isinstance(estimator.model.kernel_, str) and not estimator.steps:
            raise ValueError("A precomputed kernel cannot score the points of a grid.")
        self._estimator, self._frame_type = estimator, type(X) if hasattr(X, "columns") else None
        if self._frame_type is not None:
            self.names = names = list(X.columns)
            columns = [np.asarray(X[name]) for name in names]
        else:
            table = np.asarray(dense(X))
            columns = list(table.T) if table.ndim == 2 else []
            self.names = names = [f"column {position}" for position in range(len(columns))]
        if len(columns) < 2 <= n_shown:
            raise ValueError("A boundary needs X to be a table of at least two columns.")
        shown = [_position(each, names) for each in features] if np.iterable(features) else []
        if not len(set(shown)) == len(shown) == n_shown:
            raise ValueError(f"features must be two different columns, not {features!r}.")
        chosen = [names[each] for each in shown]
        try:
            self.points = np.column_stack([columns[each].astype(np.float64) for each in shown])
        except (TypeError, ValueError):
            raise ValueError(f"features must be columns of numbers, unlike {chosen}.") from None
        self._shown, self._typical = shown, [*map(_typical, columns)]
        self.labels: dict[str, Any] = {f"{'xy'[i]}label": str(chosen[i]) for i in range(n_shown)}
        if n_shown < len(names):
            self.labels["title"] = f"A slice through {n_shown} of {len(names)} columns"

    def grid(
        self, resolution: int, *, is_square: bool = False, padding: float = _PADDING
    ) -> tuple[Floats, ...]:
        """Return the coordinates of a grid that covers the rows."""
        check_positive("grid_resolution", resolution, whole=True)
        if resolution < 2:
            raise ValueError(f"grid_resolution must be at least 2, not {resolution}.")
        low, high = np.nanmin(self.points, axis=0), np.nanmax(self.points, axis=0)
        sides = np.full_like(low, (high - low).max()) if is_square else high - low
        beyond = np.where(sides > 0, padding * sides + (sides - (high - low)) / 2, 1.0)
        start = low - beyond
        if _reads_histograms(self._estimator.model.kernel_):
            start = np.where(low >= 0, start.clip(min=0), start)
        return tuple(np.meshgrid(*np.linspace(start, high + beyond, resolution).T))

    def evaluate(self, function: Callable[[Any], Floats], *grid: Floats) -> Floats:
        """Apply `function` to a grid's points as they reach the model. They are its last axis."""
        values = np.hstack([function(self._estimator.rows(table)) for table in self._tables(grid)])
        return values.reshape(*values.shape[:-1], *grid[0].shape)

    def _tables(self, grid: Sequence[Floats]) -> Iterator[Any]:
        """Yield the points of a grid as whole rows, a block at a time, in the table's own form."""
        for span in spans(grid[0].size, 4 * BLOCK_VALUES // len(self.names)):
            columns = [np.full(span.stop - span.start, value) for value in self._typical]
            for position, coordinates in zip(self._shown, grid, strict=True):
                columns[position] = coordinates.flat[span]
            if self._frame_type is not None:
                yield self._frame_type(dict(zip(self.names, columns, strict=True)))
            elif all(column.dtype.kind == "f" for column in columns):
                yield np.column_stack(columns)
            else:
                yield np.column_stack([column.astype(object) for column in columns])


def _reads_histograms(kernel: Kernel | str) -> bool:
    """Tell whether a part of the kernel refuses negative values."""
    parts = kernel._parts() if isinstance(kernel, Kernel) else []
    return any(isinstance(part, ChiSquared | Intersection) for part, _ in parts)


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
