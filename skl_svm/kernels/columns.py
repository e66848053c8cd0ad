"""A kernel on some of the columns."""

import copy
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from skl_svm.kernels.base import Kernel, literal
from skl_svm.kernels.composite import Composite
from skl_svm.kernels.operations import AnyTile, Values
from skl_svm.kernels.tile import DiagonalTile
from skl_svm.kernels.views import Columns, Selection, Stack


class On(Composite):
    """A kernel on some columns alone, as ``k.on(columns)`` makes it.

    Parameters
    ----------
    operand : Kernel
    columns : int, str, slice, or a list of int or of str
        Positions, or a data frame's column names. A slice of names includes its end.

    Examples
    --------
    >>> from skl_svm.kernels import Linear
    >>> Linear().on([0, 2])([[1, 5, 2]], [[3, 5, 4]])
    array([[11.]])
    """

    def __init__(self, operand: Kernel, columns: Any) -> None:
        self.operand = operand
        self.columns = columns

    def _formula(self, tile: AnyTile) -> Values:
        return self.operand._on_tile(tile.on(self._selection))

    def _roundings(self, tile: DiagonalTile, exact: bool) -> Any:
        return super()._roundings(tile.on(self._selection), exact)

    @property
    def _selection(self) -> Selection:
        if isinstance(self.columns, Stack):
            return self.columns
        index = _positions(self.columns, names=None)
        return Columns(index, repr(index))

    @property
    def _needs_vectors(self) -> bool:
        return False

    def _with_positions(self, names: Sequence[str] | None) -> Kernel:
        twin = copy.copy(self)
        twin.columns = _positions(self.columns, names)
        if names is not None:
            table = np.array([names], dtype=object)
            names = twin._selection.take(table).ravel().tolist()
        twin.operand = self.operand._with_positions(names)
        return twin

    def _check(self) -> None:
        columns = self.columns
        if isinstance(columns, slice):
            keys = [end for end in (columns.start, columns.stop) if end is not None] or [0]
        else:
            keys = list(columns) if np.ndim(columns) == 1 else [columns]
        are_positions = all(isinstance(k, Integral) and not isinstance(k, bool) for k in keys)
        if not keys or not (are_positions or all(isinstance(key, str) for key in keys)):
            raise ValueError(
                "on() takes a column's position or name, a list of either, or a slice, "
                f"not {columns!r}."
            )
        super()._check()

    def __repr__(self) -> str:
        is_weak = self.operand._precedence < self._precedence
        operand = f"({self.operand!r})" if is_weak else repr(self.operand)
        return f"{operand}.on({literal(self.columns)})"


def _positions(columns: Any, names: Sequence[str] | None) -> int | slice | list[int]:
    def position(key: Any) -> int:
        if not isinstance(key, str):
            return int(key)
        if names is None:
            raise ValueError(
                f"A kernel is on the column {key!r}, but X has no column names. Pass a data "
                'frame, or give positions. In a Pipeline, set_output(transform="pandas") keeps '
                "the names."
            )
        if (count := names.count(key)) != 1:
            raise ValueError(f"A kernel is on the column {key!r}, but X has {count} of that name.")
        return names.index(key)

    if not isinstance(columns, slice):
        return position(columns) if np.ndim(columns) == 0 else [*map(position, columns)]
    start = None if columns.start is None else position(columns.start)
    stop = None if columns.stop is None else position(columns.stop) + isinstance(columns.stop, str)
    return slice(start, stop, columns.step)
