"""The cache of compiled code, seen by one process after another in a miniature of the package."""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import skl_svm
from skl_svm._runtime.lanes import LANE_BYTES

MODULES = {
    "__init__": "",
    "unrelated": "",
    "constants": "STEP = 1",
    "pair": "from collections import namedtuple\nPair = namedtuple('Pair', 'left right')",
    "inner_loops": """
from skl_svm._runtime.jit import inlined
from skl_svm.constants import STEP

@inlined
def step():
    return STEP
""",
    "loops": """
from skl_svm._runtime import lanes
from skl_svm._runtime.jit import compiled
from skl_svm.inner_loops import step

@compiled
def read(pair, array):
    return pair.left, step(), lanes.count(array)
""",
}
PROGRAM = """
import json, sys
from skl_svm._runtime.jit import is_compiler_loaded, on_compiling
assert not is_compiler_loaded() and "numba" not in sys.modules
import numpy as np
from skl_svm import loops, pair, unrelated
assert is_compiler_loaded()
{before}
heard = []
with on_compiling(heard.append):
    result = loops.read(pair.Pair(left=10, right=20), np.zeros(1))
print(json.dumps([result, heard]))
"""
FULL_DISK = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))
"""
N_LANES = LANE_BYTES // 8
RESULT, COMPILED, FROM_THE_CACHE = [10, 1, N_LANES], ["skl_svm.loops.read"], []


def run(package, before="", **variables):
    environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    done = subprocess.run(
        [sys.executable, "-B", "-c", PROGRAM.format(before=before)],
        cwd=package.parent,
        env=environment | variables,
        capture_output=True,
        text=True,
    )
    return json.loads(done.stdout) if done.returncode == 0 else done.stderr


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    package = tmp_path_factory.mktemp("original") / "skl_svm"
    runtime = Path(skl_svm.__file__).parent / "_runtime"
    shutil.copytree(runtime, package / "_runtime", ignore=shutil.ignore_patterns("__pycache__"))
    for name, source in MODULES.items():
        (package / f"{name}.py").write_text(source)
    assert run(package) == [RESULT, COMPILED]
    return package


@pytest.fixture
def package(original, tmp_path):
    """A copy whose cache is full."""
    return shutil.copytree(original, tmp_path / "skl_svm")


def test_a_change_elsewhere_keeps_the_cache(package):
    (package / "unrelated.py").write_text("CHANGED = True")
    assert run(package) == [RESULT, FROM_THE_CACHE]


@pytest.mark.parametrize(
    ("file", "old", "new", "result"),
    [
        ("_runtime/lanes.py", "8 * LANE_BYTES", "4 * LANE_BYTES", [10, 1, N_LANES // 2]),
        ("_runtime/arrays.py", "LANE_BYTES = 256", "LANE_BYTES = 512", [10, 1, 2 * N_LANES]),
        ("inner_loops.py", "return STEP", "return -STEP", [10, -1, N_LANES]),
        ("constants.py", "1", "2", [10, 2, N_LANES]),
        ("pair.py", "left right", "right left", RESULT),
    ],
)
def test_an_upgrade_runs_no_stale_code(package, file, old, new, result):
    edit(package / file, old, new)
    assert run(package) == [result, COMPILED]


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("nbi", lambda content: b""),
        ("nbi", lambda content: content[:-9]),
        ("nbc", lambda content: content[: len(content) // 2]),
        ("nbc", lambda content: content[:2000] + b"\xff" * 500 + content[2500:]),
    ],
)
def test_a_damaged_cache_heals(package, suffix, damage):
    (file,) = package.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert run(package) == [RESULT, COMPILED]
    assert run(package) == [RESULT, FROM_THE_CACHE]


@pytest.mark.skipif(sys.platform == "win32", reason="It has no limit on the size of files.")
@pytest.mark.parametrize("room", [0, 4096], ids=["for nothing", "for the index alone"])
def test_a_full_disk_fails_no_call_and_revives_no_old_code(package, room):
    edit(package / "constants.py", "1", "2")
    assert run(package, FULL_DISK.format(room)) == [[10, 2, N_LANES], COMPILED]
    assert run(package) == [[10, 2, N_LANES], COMPILED]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="The features are those of x86.")
@pytest.mark.parametrize(("features", "n_bytes"), [("+avx2,-avx512f", 128), ("+avx512f", 256)])
def test_lanes_are_as_wide_as_the_processor_that_numba_compiles_for(package, features, n_bytes):
    leave = "print(loops.lanes.LANE_BYTES); sys.exit()"
    assert run(package, leave, NUMBA_CPU_FEATURES=features) == n_bytes


def test_a_disabled_compiler_is_named(package):
    assert "RuntimeError: NUMBA_DISABLE_JIT is set" in run(package, NUMBA_DISABLE_JIT="1")
