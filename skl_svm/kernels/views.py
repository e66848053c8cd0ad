"""What each part of a kernel reads of the rows."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, NamedTuple, Self, cast

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm.kernels.rows import as_rows
from skl_svm.kernels.terms import Term


@dataclass(frozen=True)
class Columns:
    """Some columns: a slice, a list, or a number, which leaves a vector."""

    index: Any = field(compare=False)
    label: str
    """The index in print. Unlike a slice or a list, it can be hashed."""

    @classmethod
    def of(cls, columns: Any, names: Sequence[str] | None = None) -> Self:
        """Take positions or names. A name stays one, unless there are `names` to find it in."""

        def position(key: Any) -> Any:
            if not isinstance(key, str):
                return int(key)
            if names is not None and (count := names.count(key)) != 1:
                raise ValueError(
                    f"A kernel is on the column {key!r}, but X has {count} of that name."
                    if names
                    else f"A kernel is on the column {key!r}, but X has no column names. Pass a "
                    'data frame, or give positions. In a Pipeline, set_output(transform="pandas") '
                    "keeps the names."
                )
            return key if names is None else names.index(key)

        if not isinstance(columns, slice):
            index = position(columns) if np.ndim(columns) == 0 else [*map(position, columns)]
            return cls(index, repr(index))
        start = None if columns.start is None else position(columns.start)
        stop = None if columns.stop is None else position(columns.stop)
        if isinstance(columns.stop, str) and names is not None:
            stop = cast(int, stop) + 1
        index = slice(start, stop, columns.step)
        return cls(index, repr(index))

    def take(self, X: Rows) -> Rows:
        table: Rows = X if X.ndim == 2 else np.array(X.tolist(), dtype=object)
        if table.ndim != 2:
            raise ValueError(
                "A kernel is on some columns, so X must be a table, with rows of one size."
            )
        n_columns, index = table.shape[1], self.index
        if isinstance(index, slice):
            is_there = len(range(n_columns)[index]) > 0
        else:
            is_there = -n_columns <= np.min(index) and np.max(index) < n_columns
        if not is_there:
            raise ValueError(f"A kernel is on({self.label}), but X has {n_columns} columns.")
        if sparse.issparse(table):
            return table[:, [index] if isinstance(index, int) else index].sorted_indices()
        return table[:, index]


@dataclass(frozen=True)
class LinearMap:
    """x ↦ xL, for a matrix L or its diagonal."""

    matrix: Floats = field(compare=False)
    label: str

    @classmethod
    def of(cls, matrix: Any) -> Self:
        matrix = np.array(matrix, np.float64)
        return cls(matrix, f"L{hashlib.sha256(matrix.tobytes()).hexdigest()[:12]}")

    def take(self, X: Rows) -> Rows:
        X, L = WHOLE_ROWS.numbers(X), self.matrix
        if X.shape[1] != len(L):
            raise ValueError(f"The matrix is for {len(L)} columns, but the rows have {X.shape[1]}.")
        if L.ndim == 2:
            return X @ L
        return (X @ sparse.diags_array(L)).sorted_indices() if sparse.issparse(X) else X * L


class View(NamedTuple):
    """What a leaf of a formula reads. Leaves with equal views share their features and products."""

    selections: tuple[Columns | LinearMap, ...] = ()
    substring_length: int = 0
    """Unless it is 0, the columns are the counts of the substrings of this length."""
    term: Term | None = None
    """What is summed over the columns, if not their products."""
    is_centred: bool = False
    """Whether the rows are measured from an origin among them."""
    packed_metric: tuple[tuple[int, ...], bytes] | None = None
    series: tuple[float, ...] = ()
    """If there are any cₚ, the columns are the features of Σ cₚ(x·z)ᵖ."""

    def on(self, columns: Columns | LinearMap) -> "View":
        return self._replace(selections=(*self.selections, columns))

    def under(self, metric: Floats) -> "View":
        """Take products as xᵀMz, for a matrix M or its diagonal."""
        return self._replace(packed_metric=(metric.shape, metric.tobytes()))

    @property
    def label(self) -> str:
        return ".".join(f"on({selection.label})" for selection in self.selections)

    def metric(self, n_columns: int) -> Floats | None:
        """Return M, once it is seen to suit so many columns."""
        if self.packed_metric is None:
            return None
        shape, content = self.packed_metric
        if shape[0] != n_columns:
            given = f"A has shape {shape}" if len(shape) == 2 else f"sigma has {shape[0]} widths"
            raise ValueError(f"{given}, but the rows have {n_columns} columns.")
        return np.frombuffer(content).reshape(shape)

    def selected(self, X: Rows) -> Rows:
        for selection in self.selections:
            X = selection.take(X)
        return X

    def positions(self, n_columns: int) -> Indices:
        """Return the columns that it reads of a table."""
        return View(self.picks).selected(np.arange(n_columns)[np.newaxis]).ravel()

    @property
    def picks(self) -> tuple[Any, ...]:
        """The selections that come before any map, and so leave cells unread."""
        return tuple(takewhile(lambda each: isinstance(each, Columns), self.selections))

    def rows(self, X: Rows) -> Rows:
        """Return what a user's kernel gets: a matrix if the cells are numbers, else objects."""
        if not self.selections:
            return X
        chosen = self.selected(X)
        table = as_rows(chosen[:, np.newaxis] if chosen.ndim == 1 else chosen)
        return chosen if table.dtype == object else table

    def numbers(self, X: Rows) -> Rows:
        """Return a finite float64 matrix, dense or CSR."""
        if not self.selections and X.dtype == np.float64:
            return X
        chosen, needs = self.selected(X), f"The kernel {self.label} needs numbers"
        if not sparse.issparse(chosen):
            try:
                chosen = np.ascontiguousarray(chosen, np.float64)
            except (TypeError, ValueError) as error:
                raise ValueError(f"{needs}: {error}.") from None
            chosen = chosen[:, np.newaxis] if chosen.ndim == 1 else chosen
        if not np.isfinite(chosen.data if sparse.issparse(chosen) else chosen).all():
            raise ValueError(f"{needs}, but those columns contain NaN or infinity.")
        return chosen


WHOLE_ROWS = View()
