"""The cache of compiled code, seen by one process after another in a miniature of the package.

A process takes a second to start, so each meets several loops with troubles of their own.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import skl_svm
from skl_svm._runtime import lanes
from skl_svm._runtime.compiler import config

LOOP = "from skl_svm._runtime.jit import compiled\n{}\n@compiled\ndef read(pair): return {}"
MODULES = {
    "__init__": "",
    "unrelated": "",
    "constants": "STEP = 1",
    "pair": "from collections import namedtuple\nPair = namedtuple('Pair', 'left right')",
    "inner": "from skl_svm._runtime.jit import inlined\n@inlined\ndef step(): return 1",
    "middle": "from skl_svm.constants import STEP",
    "plain": LOOP.format("", "7"),
    "of_helper": LOOP.format("from skl_svm.inner import step", "step()"),
    "of_constant": LOOP.format("from skl_svm.middle import STEP", "STEP"),
    "of_tuple": LOOP.format("", "pair.left"),
    "of_lanes": LOOP.format("from skl_svm._runtime import lanes", "lanes.count(pair.right)"),
}
N_LANES = lanes.LANE_BYTES // 8
RESULTS = {"plain": 7, "of_helper": 1, "of_constant": 1, "of_tuple": 10, "of_lanes": N_LANES}
PROGRAM = f"""
import json, sys
import numpy as np
from skl_svm._runtime.jit import on_compiling, repays_compiler
assert not repays_compiler(0.0) and "numba" not in sys.modules
from skl_svm import pair, unrelated, {", ".join(RESULTS)}
assert repays_compiler(0.0)
exec(sys.argv[1])
heard, results, given = [], dict(), pair.Pair(left=10, right=np.zeros(1))
with on_compiling(lambda name: heard.append(name.split(".")[1])):
    for name in {list(RESULTS)}:
        results[name] = globals()[name].read(given if name in ("of_tuple", "of_lanes") else 0)
print(json.dumps([results, heard]))
"""
EVERY_LOOP = list(RESULTS)


def run(package, before=""):
    """Return each loop's result, and the loops that were compiled."""
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", PROGRAM, before]
    return tuple(json.loads(subprocess.check_output(command, cwd=package.parent, env=environment)))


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
    assert run(package) == (RESULTS, EVERY_LOOP)
    return package


@pytest.fixture
def package(original, tmp_path):
    """A copy whose cache is full."""
    return shutil.copytree(original, tmp_path / "skl_svm")


def test_an_upgrade_compiles_what_it_touches_and_no_more(package):
    n_files = len(list(package.rglob("*.nb?")))
    (package / "unrelated.py").write_text("CHANGED = True")
    edit(package / "inner.py", "return 1", "return -1")
    edit(package / "constants.py", "1", "2")
    edit(package / "_runtime" / "lanes.py", "8 * LANE_BYTES", "4 * LANE_BYTES")
    changed = {"of_helper": -1, "of_constant": 2, "of_lanes": N_LANES // 2}
    assert run(package) == (RESULTS | changed, list(changed))
    assert len(list(package.rglob("*.nb?"))) == n_files


def test_another_order_of_a_tuples_fields_runs_no_stale_code(package):
    same_types = "results = of_tuple.read(pair.Pair(left=10, right=20)); assert results == 10"
    assert run(package, same_types) == (RESULTS, [])
    edit(package / "pair.py", "left right", "right left")
    assert run(package, same_types)[0] == RESULTS


def test_a_damaged_cache_heals(package):
    damages = {
        "plain.*.nbi": lambda content: b"",
        "of_helper.*.nbi": lambda content: content[:-9],
        "of_constant.*.nbc": lambda content: content[: len(content) // 2],
        "of_tuple.*.nbc": lambda content: content[:2000] + b"\xff" * 500 + content[2500:],
        "of_lanes.*.seal": lambda content: content[:-3] + b"\0 .",
    }
    for pattern, damage in damages.items():
        (file,) = package.rglob(pattern)
        file.write_bytes(damage(file.read_bytes()))
    assert run(package) == (RESULTS, EVERY_LOOP)
    assert run(package) == (RESULTS, [])


def test_damage_during_a_run_fails_no_call(package):
    cut = f"""
from pathlib import Path
for pattern, length in ("plain.*.nbi", 0), ("of_helper.*.nbc", 999):
    (file,) = Path({str(package)!r}).rglob(pattern)
    file.write_bytes(file.read_bytes()[:length])
"""
    assert run(package, cut) == (RESULTS, ["plain", "of_helper"])


@pytest.mark.skipif(sys.platform == "win32", reason="It has no limit on the size of files.")
def test_a_full_disk_fails_no_call_and_revives_no_old_code(package):
    edit(package / "constants.py", "1", "2")
    expected = RESULTS | {"of_constant": 2}, ["of_constant"]
    for room in 0, 4096:  # For nothing, and for the index alone.
        limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
        assert run(package, limit) == expected
    assert run(package) == expected


@pytest.mark.parametrize(("features", "is_wide"), [("+avx2,-avx512f", False), ("+avx512f", True)])
def test_lanes_follow_the_processor_that_numba_compiles_for(monkeypatch, features, is_wide):
    monkeypatch.setattr(config, "CPU_FEATURES", features)
    assert lanes._compiles_for_avx512() == is_wide


def test_the_compiler_repays_once_a_second_has_been_asked_for(package):
    program = """
from skl_svm._runtime.jit import repays_compiler
print([repays_compiler(seconds) for seconds in (0.3, 0.3, 0.3, 0.3, 0.0)])
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=package.parent)
    assert printed.strip() == b"[False, False, False, True, True]"


def test_a_disabled_compiler_is_named_and_small_fits_go_on():
    program = """
import numpy as np, pytest
from skl_svm import SoftMarginSVC
from skl_svm._runtime.jit import repays_compiler
X = np.random.default_rng(0).normal(size=(3000, 2))
y = X[:, 0] > 0
for _ in range(2):
    with pytest.raises(RuntimeError, match="NUMBA_DISABLE_JIT is set"):
        SoftMarginSVC().fit(X, y)
    assert SoftMarginSVC().fit(X[:50], y[:50]).score(X[:50], y[:50]) > 0.9
    assert not repays_compiler(1e9)
"""
    root, environment = Path(skl_svm.__file__).parents[1], os.environ | {"NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-c", program], cwd=root, env=environment, check=True)
