"""The values of a user's kernel, which may be dear, so that each pair of rows is asked for once.

Rows and kernels are known by their content. So the folds, candidates, scorers and refit of a
search all find the same values, whatever copies they work on and whatever the kernel is part of.
"""

import hashlib
import io
import pickle
import sys
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import product
from types import FunctionType
from typing import Any

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows, spans
from skl_svm._runtime.threads import check_cancelled
from skl_svm.kernels.formula import BlockFunction, Called
from skl_svm.kernels.plain import DIAGONAL_SIDE, checked_block, diagonal_of, symmetric_block
from skl_svm.kernels.views import View

# Larger blocks spare a kernel's work on each row, and make its own arrays larger.
_BLOCK_SIDE = 384


class Asked:
    """A function of two blocks of rows, which is called whenever a value is needed."""

    def __init__(self, function: BlockFunction) -> None:
        self.function = function

    def block(self, X: Rows, Z: Rows) -> Floats:
        return checked_block(self.function, X, Z)

    def diagonal(self, X: Rows) -> Floats:
        return diagonal_of(lambda rows: symmetric_block(self.function, rows), X)


class _Remembered(Asked):
    """Keeps a triangle of values among some rows. A row is asked against all the rest at once."""

    def __init__(self, function: BlockFunction, rows: Rows) -> None:
        super().__init__(function)
        self._rows, n_rows = rows, rows.shape[0]
        self._place_of = {content: place for place, content in enumerate(_contents(rows))}
        self._is_wanting = np.zeros(n_rows, bool)  # Of equal rows, only one ever is.
        self._is_wanting[list(self._place_of.values())] = True
        self._diagonal, self._values = np.full(n_rows, np.nan), np.empty(_triangle(n_rows))

    def _places(self, X: Rows) -> Indices:
        return np.array([self._place_of.get(content, -1) for content in _contents(X)], np.intp)

    def block(self, X: Rows, Z: Rows) -> Floats:
        left, right = self._places(X), self._places(Z)
        if -1 in left or -1 in right:
            return super().block(X, Z)
        if self._is_wanting[right].any():
            self._complete(np.unique(left[self._is_wanting[left]]))
        return self._values[_slots(left, right)]

    def diagonal(self, X: Rows) -> Floats:
        if -1 in (places := self._places(X)):
            return super().diagonal(X)
        missing = np.unique(places[np.isnan(self._diagonal[places])])
        self._diagonal[missing] = super().diagonal(self._rows[missing])
        return self._diagonal[places]

    def _complete(self, rows: Indices) -> None:
        if len(rows):
            self._ask_within(rows)
            self._ask_between(rows, np.setdiff1d(np.flatnonzero(self._is_wanting), rows))
            self._is_wanting[rows] = False

    def _ask_within(self, rows: Indices) -> None:
        if len(rows) <= DIAGONAL_SIDE:
            self._values[_slots(rows, rows)] = symmetric_block(self.function, self._rows[rows])
            return
        first, second = np.array_split(rows, 2)
        self._ask_within(first)
        self._ask_within(second)
        self._ask_between(first, second)

    def _ask_between(self, left: Indices, right: Indices) -> None:
        for down, across in product(spans(len(left), _BLOCK_SIDE), spans(len(right), _BLOCK_SIDE)):
            check_cancelled()
            i, j = left[down], right[across]
            self._values[_slots(i, j)] = super().block(self._rows[i], self._rows[j])


class _Memory:
    """As many triangles as fit. The one that was used longest ago goes first."""

    def __init__(self, X: Rows, rows: Indices, most_triangles: int) -> None:
        self._X, self._rows, self._most_triangles = X, rows, most_triangles
        self._triangles: dict[Hashable, _Remembered] = {}
        self._known: dict[int, tuple[Any, Hashable]] = {}

    def of(self, function: BlockFunction, view: View) -> Asked:
        kernel = getattr(function, "__self__", function)
        if id(kernel) not in self._known:  # It is judged before its calls can change it.
            self._known[id(kernel)] = kernel, _fingerprint(kernel)
        key = self._known[id(kernel)][1], view
        triangle = self._triangles.pop(key, None)
        triangle = triangle or _Remembered(function, view.rows(self._X[self._rows]))
        triangle.function, self._triangles[key] = function, triangle
        if len(self._triangles) > self._most_triangles:
            del self._triangles[next(iter(self._triangles))]
        return triangle


_current: ContextVar[_Memory | None] = ContextVar("memory", default=None)


@contextmanager
def remembering(X: Rows, cache_bytes: float, weights: Floats | None = None) -> Iterator[None]:
    """Within the block, keep users' kernels' values among the rows of `X` that carry weight.

    None are kept if the cache could not hold their matrix. An inner block joins the outer one.
    """
    rows = np.arange(X.shape[0]) if weights is None else np.flatnonzero(weights)
    most_triangles = int(min(cache_bytes / (8 * len(rows) ** 2), sys.maxsize))
    memory = _Memory(X, rows, most_triangles) if most_triangles else None
    token = _current.set(_current.get() or memory)
    try:
        yield
    finally:
        _current.reset(token)


def asked(node: Called) -> Asked:
    """Return where a fit gets the values of a user's kernel."""
    memory = _current.get()
    return Asked(node.function) if memory is None else memory.of(node.function, node.view)


def _triangle(n_rows: Any) -> Any:
    return n_rows * (n_rows + 1) // 2


def _slots(left: Indices, right: Indices) -> Indices:
    """Return where the triangle holds each pair."""
    return np.maximum.outer(_triangle(left), _triangle(right)) + np.minimum.outer(left, right)


def _contents(X: Rows) -> list[Hashable]:
    if sparse.issparse(X):
        columns, runs = X.indices.astype(np.int64), map(slice, X.indptr, X.indptr[1:])
        return [(columns[run].tobytes(), X.data[run].tobytes()) for run in runs]
    if X.dtype != object:
        return [row.tobytes() for row in X]
    return [row if type(row) is str else _fingerprint(row) for row in X.tolist()]


class _Fingerprinter(pickle.Pickler):
    def persistent_id(self, thing: Any) -> int | None:
        """Copies share their functions and classes, which need not be importable."""
        return id(thing) if isinstance(thing, FunctionType | type) else None


def _fingerprint(thing: Any) -> Hashable:
    """Return a key that is equal for an object's deep copies, if it pickles, and else for none."""
    file = io.BytesIO()
    try:
        _Fingerprinter(file).dump(thing)
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError):
        return object()
    return hashlib.blake2b(file.getbuffer()).digest()
