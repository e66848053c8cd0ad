"""The decorators that compile loops.

Loading Numba takes about a second, so only modules named ``*loops`` import this one, and they
are imported where they are first needed. A compiled function calls only `lanes` and functions
of its own file, because Numba's cache does not notice a change in another.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

# These flags let sums vectorise. The other fast-math flags assume that nothing is infinite.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": {"contract", "reassoc", "nsz"},
}


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` as a part of each compiled function that calls it."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(**options, **_OPTIONS)(function)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on its first call, as serial code that releases the GIL."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # Where no folder is writable, each process compiles anew.
        dispatcher.enable_caching()
    return dispatcher
