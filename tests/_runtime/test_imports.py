"""Numba is used by its public names, and the runtime's modules import each other one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import skl_svm

PACKAGE = Path(skl_svm.__file__).parent
PUBLIC = "njit", "types", "extending", "config", "core.cgutils", "core.event"


def names_in(source):
    """Yield the full names of what is imported anywhere, and of what is read from `numba`."""
    nodes = list(ast.walk(ast.parse(source)))
    prefixes = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (ast.unparse(alias) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and node not in prefixes:
            yield ast.unparse(node)


def private_parts_of_numba(source):
    allowed = tuple(f"numba.{name}." for name in PUBLIC)
    used = (name for name in names_in(source) if name.startswith(("numba.", "numba ")))
    return [name for name in used if "._" in name or not f"{name}.".startswith(allowed)]


def test_only_the_public_numba_is_used():
    for path in PACKAGE.rglob("*.py"):
        assert private_parts_of_numba(path.read_text("utf-8")) == [], path


@pytest.mark.parametrize(
    "source",
    [
        "from numba.core import caching",
        "def late(): import numba.np.arrayobj",
        "from numba.extending import _Intrinsic",
        "import numba; numba.core.registry.cpu_target",
        "import numba as other",
    ],
)
def test_a_private_part_is_noticed(source):
    assert private_parts_of_numba(source)


def test_the_runtime_has_no_circle_of_imports():
    imports = {
        path.stem: {
            name.split(".")[2]
            for name in names_in(path.read_text("utf-8"))
            if name.startswith("skl_svm._runtime.")
        }
        for path in (PACKAGE / "_runtime").glob("*.py")
    }
    assert "compiler" in imports["jit"]  # Late imports count.
    TopologicalSorter(imports).prepare()
