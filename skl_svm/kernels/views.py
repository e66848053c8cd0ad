"""The ways in which the parts of a kernel read the rows."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Rows
from skl_svm.kernels.rows import as_rows, as_table, check_widths


@dataclass(frozen=True)
class Columns:
    """Some columns by position: a slice, a list, or a number, which leaves a vector."""

    index: Any = field(compare=False)
    label: str
    """The index in print. Unlike a slice or a list, it can be hashed."""

    def take(self, X: Rows) -> Rows:
        table, index = as_table(X), self.index
        n_columns = table.shape[1]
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
class Stack:
    """The numbers of several views side by side, on which a kernel's linear terms are one."""

    views: tuple["View", ...]
    maps: tuple[Callable[[int], float | Floats], ...] = ()
    """Given a view's width, each returns the number or matrix L of its term (xL)·(zL)."""
    label = "…"

    def take(self, X: Rows) -> Rows:
        blocks = [view.numbers(X) for view in self.views]
        return sparse.hstack(blocks, format="csr") if sparse.issparse(X) else np.hstack(blocks)

    def root(self, X: Rows) -> Any:
        """Return L for all the columns: a matrix, its diagonal, or None for the identity."""
        if not self.maps:
            return None
        widths = [view.numbers(X[:1]).shape[1] for view in self.views]
        roots = [root_of(width) for root_of, width in zip(self.maps, widths, strict=True)]
        if not any(map(np.ndim, roots)):
            return np.repeat(np.array(roots), widths)
        if len(roots) == 1:
            return roots[0]
        blocks = zip(roots, widths, strict=True)
        return sparse.block_diag(
            [L if np.ndim(L) else L * sparse.eye_array(n) for L, n in blocks], "csr"
        )


Selection: TypeAlias = Columns | Stack


class Form(Enum):
    ROWS = auto()
    """As they were given, for a function of the rows."""
    NUMBERS = auto()
    CENTRED = auto()
    """Numbers, measured from an origin among them."""


@dataclass(frozen=True)
class View:
    """What one leaf of a kernel reads. Leaves with equal views share their points and products."""

    selections: tuple[Selection, ...] = ()
    substring_length: int = 0
    """Unless it is 0, the columns are the counts of the substrings of this length."""
    form: Form = Form.NUMBERS
    widths: tuple[float, ...] | None = None
    """What each centred column is divided by."""

    @property
    def label(self) -> str:
        return ".".join(f"on({selection.label})" for selection in self.selections)

    @cached_property
    def centred(self) -> "View":
        return View(self.selections, form=Form.CENTRED)

    @cached_property
    def as_given(self) -> "View":
        return View(self.selections, form=Form.ROWS)

    def on(self, selection: Selection) -> "View":
        return replace(self, selections=(*self.selections, selection))

    def selected(self, X: Rows) -> Rows:
        for selection in self.selections:
            X = selection.take(X)
        return X

    def root(self, X: Rows) -> Any:
        """Return what the centred rows are multiplied by: a matrix, its diagonal, or None."""
        if self.widths is not None:
            check_widths(self.widths, self.numbers(X[:1]))
            return 1 / np.array(self.widths)
        stacks = (each.root(X) for each in self.selections if isinstance(each, Stack))
        return next(stacks, None)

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


AS_NUMBERS = View()


class Viewer:
    """A tile that keeps track of the view that its operations apply to."""

    _view = AS_NUMBERS

    def seeing(self, view: View) -> Self:
        twin = copy.copy(self)
        twin._view = view
        return twin

    def on(self, selection: Selection) -> Self:
        return self.seeing(self._view.on(selection))

    def substring_counts(self, length: int) -> Self:
        return self.seeing(replace(self._view, substring_length=length))

    def _distance_view(self, sigma: float | Floats) -> tuple[View, float]:
        """Return the view whose squared distances, times the number, are those in units of σ."""
        if isinstance(sigma, float):
            return self._view.centred, 1 / sigma**2
        return replace(self._view.centred, widths=tuple(sigma.tolist())), 1.0
