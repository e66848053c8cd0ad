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

# What a process waits for Numba and for its cached loops.
_LOADING_SECONDS = 1.0

_seconds_without_loops = 0.0
_listener: ContextVar[Callable[[str], None]] = ContextVar("listener", default=lambda _: None)


def inlined(function: Function) -> Function:
    """Compile `function`, which neither makes nor returns an array, into each of its callers."""
    from skl_svm._runtime.compiler import register_inlined

    return register_inlined(function)


def compiled(function: Function) -> Function:
    """Compile `function` on its first call, as serial code that releases the GIL."""
    from skl_svm._runtime.compiler import Loop

    return Loop(function, _tell_listener)


def in_parts(function: Function) -> Function:
    """Compile `function` as one part of a job, which `threads` can run.

    Its first argument is a `Part`. It returns nothing, and writes where no other part does.
    It stands at the top level of its module, below all that it uses.
    """
    from skl_svm._runtime.compiler import Loop
    from skl_svm._runtime.queue_loops import postable

    return Loop(function, _tell_listener, postable(function))


def repays_compiler(seconds: float) -> bool:
    """Tell whether to use compiled loops for what would take about so long without them.

    That is so once they are loaded, or once such times add up to that of loading them. Nothing
    else in the package depends on what the process has done before.
    """
    global _seconds_without_loops
    _seconds_without_loops += seconds
    if _seconds_without_loops < _LOADING_SECONDS and "skl_svm._runtime.compiler" not in sys.modules:
        return False
    from skl_svm._runtime.compiler import config

    return not config.DISABLE_JIT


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
    _listener.get()(name)
