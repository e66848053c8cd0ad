"""Numba's dispatchers, with a cache that never fails a call and never runs stale code.

Numba's own cache raises on a cut file or a full disk, and watches only the file that defines a
function. Ours treats any fault as a miss, and also watches each module of the package that this
file imports, directly or not. Numba has no public seam for that, so this module uses its
private names, as only `pipeline` does besides.
"""

import ast
import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.core.serialize import dumps

from skl_svm._runtime.pipeline import Pipeline, register_helper
from skl_svm._runtime.signals import poster


def dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    """Return an object that compiles `function` for the types of each call, and frees the GIL."""
    register_helper(function, **options)
    return _jit(function, nogil=True, **options)


def posting_dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    """Return an object that compiles `function` likewise, but only posts each call on a board."""
    post = poster(register_helper(function, **options))

    def posting(board: Any, slot: int, n_parts: int, arguments: Any) -> None:
        post(board, slot, n_parts, arguments)

    for name in ("__module__", "__name__", "__qualname__"):
        setattr(posting, name, getattr(function, name))
    return _jit(posting, **options)


def _jit(function: Callable[..., Any], **options: Any) -> Any:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        raise RuntimeError(
            "NUMBA_DISABLE_JIT is set, but this needs skl-svm's compiled loops, which cannot run "
            "as plain Python. Unset it."
        )
    return numba.njit(pipeline_class=Pipeline, **options)(function)


def cached(dispatcher: Any, function: Callable[..., Any], on_miss: Callable[[str], None]) -> Any:
    """Keep a function's code on disk. `on_miss` hears its name before it is compiled."""
    dispatcher._cache = _Cache(function, on_miss)
    return dispatcher


class _Cache(NullCache):
    """Whatever goes wrong on disk, the function is compiled and the call goes on."""

    def __init__(self, function: Any, on_miss: Callable[[str], None]) -> None:
        self._name, self._on_miss = f"{function.__module__}.{function.__name__}", on_miss
        self._disk: Any = NullCache()
        with suppress(RuntimeError, OSError):  # No folder is writable, or there is no source.
            disk: Any = FunctionCache(function)
            stamp = _digest_of_sources(function.__module__)
            disk._cache_file = _SealedFiles(disk.cache_path, disk._impl.filename_base, stamp)
            self._disk = disk

    @property
    def cache_path(self) -> Any:
        return self._disk.cache_path

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        code = self._disk.load_overload(sig, target_context)
        if code is None:
            self._on_miss(self._name)
        return code

    def save_overload(self, sig: Any, cres: Any) -> None:
        with suppress(OSError):
            self._disk.save_overload(sig, cres)


class _SealedFiles(IndexDataCacheFile):
    """An index and its data files, of which each says what it was compiled from.

    The index alone cannot be trusted. It is written first, so after a full disk, a Ctrl-C or a
    race between processes it may point to the code of another version or of other types.
    """

    def save(self, key: Any, data: Any) -> None:
        content = dumps(data)
        super().save(key, (self._seal(key, content), content))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # Damaged pickles raise errors of every kind.
            seal, content = super().load(key)
            if seal == self._seal(key, content):
                return pickle.loads(content)
        return None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return super()._load_index()
        return {}

    def _seal(self, key: Any, content: bytes) -> Any:
        signature, *_ = key
        checksum = hashlib.sha256(content).digest()
        return self._version, self._source_stamp, key, _field_names(signature), checksum


def _field_names(types: Any) -> list[Any]:
    """List the fields of named tuples, whose order Numba compiles in but does not compare."""
    return [
        (getattr(kind, "fields", ()), _field_names(kind))
        for kind in types
        if isinstance(kind, numba.types.BaseTuple)
    ]


@cache
def _digest_of_sources(module: str) -> bytes:
    """Hash a module, all of the package that it imports, and what compiles it."""
    found, waiting = set(), {module, Pipeline.__module__, poster.__module__}
    while waiting:
        found |= waiting
        waiting = {name for each in waiting for name in _imports(each)} - found
    return hashlib.sha256("".join(map(_source, sorted(found))).encode()).digest()


@cache
def _imports(module: str) -> set[str]:
    names = set()
    for node in ast.parse(_source(module)).body:
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)}
    return {name for name in names if name.startswith("skl_svm.") and name in sys.modules}


@cache
def _source(module: str) -> str:
    return inspect.getsource(sys.modules[module])
