"""The decorators that compile loops, and what others may know of the compiler.

Loading Numba takes about a second. This module leaves that to the first decorator, so compiled
functions live in modules named ``*loops``, which are imported where they are first needed.
A compiled function may use whatever its module imports at the top: see `compiler`.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias

Function: TypeAlias = Callable[..., Any]
Part: TypeAlias = tuple[int, int]
"""A part's number, and how many the job has."""

# These flags let sums vectorise. The other fast-math flags assume that nothing is infinite.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": {"contract", "reassoc", "nsz"},
}

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def inlined(function: Function) -> Function:
    """Compile `function` as a part of each compiled function that calls it.

    It neither makes nor returns an array, so no references are counted in it.
    """
    from skl_svm._runtime.pipeline import register_helper

    register_helper(function, forceinline=True, _nrt=False, **_OPTIONS)
    return function


def compiled(function: Function) -> Function:
    """Compile `function` on its first call, as serial code that releases the GIL.

    Compiled code that calls it, with arguments by position, gets a copy of its own.
    """
    from skl_svm._runtime.compiler import cached, dispatcher

    return cached(dispatcher(function, **_OPTIONS), function, _tell_listener)


def in_parts(function: Function) -> Function:
    """Compile `function` as one part of a job, which `threads` can run.

    Its first argument is a `Part`. It returns nothing, and writes where no other part does.
    """
    from skl_svm._runtime.compiler import cached, posting_dispatcher

    return cached(posting_dispatcher(function, **_OPTIONS), function, _tell_listener)


def is_compiler_loaded() -> bool:
    """Tell whether this process has already waited for Numba on behalf of a loop of ours."""
    return "skl_svm._runtime.compiler" in sys.modules


@contextmanager
def on_compiling(listener: Callable[[str], None]) -> Iterator[None]:
    """Within the block, call `listener` with the name of each function that the cache lacks.

    It is called before the function is compiled, on whichever of a team's threads needs it.
    """
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def _tell_listener(name: str) -> None:
    if (listener := _listener.get()) is not None:
        listener(name)


_asked = [0.0]


def repays_compiler(seconds: float) -> bool:
    _asked[0] += seconds
    return is_compiler_loaded() or _asked[0] > 1
