"""Names for the arrays that travel through the package."""

from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[Any]
"""float64, or float32 where a docstring says so."""

Indices: TypeAlias = NDArray[np.signedinteger]
Mask: TypeAlias = NDArray[np.bool_]

Rows: TypeAlias = Any
"""A float64 matrix, dense or canonical CSR, or an array of objects that a user's kernel takes."""

EPSILON = float(np.finfo(np.float64).eps)
EPSILON32 = float(np.finfo(np.float32).eps)

CACHED_VALUES = 2**16
"""An array of so many values stays in the processor's cache."""
BLOCK_VALUES = 2**20
"""A block of so many values repays a thread and its Python calls, and takes little memory."""

FEW_VALUES = 2**17
"""A matrix of so many values is quicker as an array than in SciPy's calls, whatever its zeros."""
MOST_LANE_BYTES = 256
"""The vectors of `lanes` are this wide or narrower, by the processor."""
MOST_LANES = MOST_LANE_BYTES // np.dtype(np.float32).itemsize


def dense(matrix: Any) -> Floats:
    """Return a matrix that may be sparse as an array."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def index_type(largest: int) -> Any:
    """Return the narrowest type of a sparse matrix's indices that holds this number."""
    return np.int32 if largest < 2**31 else np.int64


def padded(length: int, dtype: np.dtype) -> int:
    """Round a length up to whole lanes."""
    return length + -length % (MOST_LANE_BYTES // dtype.itemsize)


def empty_rows(n_rows: int, length: int, dtype: np.dtype) -> Floats:
    """Return a matrix with `padded` rows, in which no lanes share a line of the cache.

    Threads that write neighbouring lanes would otherwise take such lines from each other.
    """
    n_bytes = n_rows * padded(length, dtype) * dtype.itemsize
    memory = np.empty(n_bytes + MOST_LANE_BYTES, np.uint8)
    first = -memory.ctypes.data % MOST_LANE_BYTES
    return memory[first : first + n_bytes].view(dtype).reshape(n_rows, padded(length, dtype))


def spans(length: int, longest: int) -> list[slice]:
    """Cut ``range(length)`` into the fewest near-equal slices of about `longest` at most."""
    count = -(-length // max(longest, 1))
    # Long slices are whole numbers of lanes, which compiled loops need and are fastest on.
    unit = MOST_LANES if longest >= 128 else 1
    starts = [i * length // count // unit * unit for i in range(count)]
    return [slice(start, stop) for start, stop in pairwise([*starts, length])]


def refined(groups: Indices, values: Floats, rounding: Floats) -> Indices:
    """Cut groups where values differ by more than rounding, and number the parts in order."""
    order, numbers = np.lexsort((values, groups)), np.empty(len(groups), np.intp)
    is_apart = np.diff(values[order]) > 4 * (rounding[order[1:]] + rounding[order[:-1]])
    numbers[order] = np.append(0, np.cumsum(is_apart | (np.diff(groups[order]) > 0)))
    return numbers
