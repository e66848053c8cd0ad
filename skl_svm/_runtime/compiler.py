"""Numba's dispatchers, with a cache that never fails a call and never runs stale code.

Numba watches only the file that defines a function, and trusts what it reads. So a loop's files
are named after a digest of each module of the package that its own imports, directly or not. A
seal beside them has their checksum, and files that do not match it are deleted before Numba looks.
"""

import ast
import gc
import hashlib
import inspect
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from pickle import UnpicklingError
from threading import get_ident
from typing import Any

import numba
from numba import extending, types
from numba.core import event

config: Any = numba.config
# These flags let sums vectorise. The other fast-math flags assume that nothing is infinite.
_OPTIONS: Any = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
# After a second, whoever took the lock has long saved its code, or is gone.
_LOOKS_AT_A_LOCK = 100
loops: dict[Any, "Loop"] = {}
"""Those that have been imported, by their dispatchers."""


def register_inlined(function: Callable[..., Any]) -> Any:
    """Let compiled code call a function."""
    return extending.register_jitable(forceinline=True, **_OPTIONS)(function)


class Loop:
    """A function that is compiled for the types of each call. A compiled caller gets a copy.

    `on_miss` hears its name before it is compiled. If there is an `entry`, Python's calls go to
    that instead, and keep the GIL.
    """

    def __init__(self, function: Any, on_miss: Any = lambda _: None, entry: Any = None) -> None:
        if config.DISABLE_JIT:
            raise RuntimeError(
                "NUMBA_DISABLE_JIT is set, but this needs skl-svm's compiled loops, which cannot "
                "run as plain Python. Unset it."
            )
        entry, nogil = entry or function, entry is None
        self.name, self.on_miss = f"{function.__module__}.{function.__name__}", on_miss
        self.compiling_threads: set[int] = set()
        self.seal: _Seal | None = None
        extending.overload(self, jit_options=_OPTIONS, strict=False)(lambda *_: function)
        self.dispatcher = self._uncached = numba.njit(nogil=nogil, **_OPTIONS)(entry)
        with suppress(RuntimeError, OSError, ImportError):  # No writable folder, or no source.
            modules = _with_imports({function.__module__, entry.__module__, __name__})
            entry.__qualname__ = f"{function.__name__}-{_digest(modules)}"
            cached = numba.njit(nogil=nogil, cache=True, **_OPTIONS)(entry)
            self.seal, self.dispatcher = _Seal(cached), cached
        loops[self.dispatcher] = loops[self._uncached] = self

    def __call__(self, *arguments: Any) -> Any:
        try:
            result = self.dispatcher(*arguments)
        except (OSError, EOFError, UnpicklingError):  # From the cache, so the loop has not begun.
            if get_ident() not in self.compiling_threads:  # Else only saving the code has failed.
                self.dispatcher, self.seal = self._uncached, None
            self.compiling_threads.discard(get_ident())
            return self.dispatcher(*arguments)
        if get_ident() in self.compiling_threads and self.seal is not None:
            self.compiling_threads.discard(get_ident())
            self.seal.renew()
        return result


class _Listener(event.Listener):
    """Numba compiles on one thread at a time, and only what its cache lacks."""

    def on_start(self, compiling: Any) -> None:
        if loop := loops.get(compiling.data["dispatcher"]):
            self._was_collecting = gc.isenabled()
            gc.disable()  # It would visit all of the process's objects several times meanwhile.
            loop.on_miss(loop.name)
            loop.compiling_threads.add(get_ident())

    def on_end(self, compiling: Any) -> None:
        if loop := loops.get(compiling.data["dispatcher"]):
            if self._was_collecting:
                gc.enable()
            if loop.seal is not None:  # Numba saves the code next.
                loop.seal.lock()


event.register("numba:compile", _Listener())


class _Seal:
    """The checksum of a loop's files, and of the modules that define its named tuples.

    Numba compiles in the order of a tuple's fields, and does not compare it.
    """

    def __init__(self, dispatcher: Any) -> None:
        function, self._dispatcher = dispatcher.py_func, dispatcher
        name = f"{Path(inspect.getfile(function)).stem}.{function.__name__}"
        self._path = Path(dispatcher.stats.cache_path, f"{name}.seal")
        with suppress(Exception):  # A damaged seal may name any module.
            checksum, *self._modules = self._path.read_text().split()
            if checksum == self._checksum():
                return
        self._modules = []
        for file in self._files():
            file.unlink(missing_ok=True)

    def lock(self) -> None:
        """Wait until `renew` elsewhere. Two that save at once may index each other's code."""
        with suppress(OSError):
            for _ in range(_LOOKS_AT_A_LOCK):
                with suppress(FileExistsError):
                    return self._path.with_suffix(".lock").touch(exist_ok=False)
                time.sleep(0.01)

    def renew(self) -> None:
        kinds = sum(self._dispatcher.signatures, ())
        self._modules = list(_modules_of_tuples(kinds).union(self._modules))
        with suppress(OSError):
            self._path.write_text(" ".join([self._checksum(), *self._modules]))
            self._path.with_suffix(".lock").unlink()

    def _files(self) -> list[Path]:
        """List those of other versions too, so that an upgrade deletes them."""
        return sorted(self._path.parent.glob(f"{self._path.stem}-*.nb?"))

    def _checksum(self) -> str:
        version = self._dispatcher.py_func.__qualname__
        return version + _digest(self._modules, map(Path.read_bytes, self._files()))


def _modules_of_tuples(kinds: Iterable[Any]) -> set[str]:
    tuples: list[Any] = [kind for kind in kinds if isinstance(kind, types.BaseTuple)]
    named = {kind.instance_class.__module__ for kind in tuples if hasattr(kind, "fields")}
    return named.union(*map(_modules_of_tuples, tuples))


def _digest(modules: Iterable[str], contents: Iterable[bytes] = ()) -> str:
    sources = "".join(map(_source, sorted(modules))).encode()
    return hashlib.sha256(b"".join([sources, *contents])).hexdigest()[:16]


def _with_imports(modules: set[str]) -> set[str]:
    found = modules.union(*map(_imports, modules))
    return found if found == modules else _with_imports(found)


@cache
def _imports(module: str) -> set[str]:
    names = set()
    for node in statements_of(module):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)}
    return {name for name in names if name.startswith("skl_svm.") and name in sys.modules}


@cache
def statements_of(module: str) -> list[Any]:
    return ast.parse(_source(module)).body


@cache
def _source(module: str) -> str:
    return inspect.getsource(import_module(module))
