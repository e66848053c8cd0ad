"""After `precompile`, nothing is left to compile.

With a warm cache this loads the loops in place of compiling them, which shows the same routes. It
runs in a new process, where no other test has loaded any.
"""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import skl_svm
from skl_svm._runtime.compiler import Loop, config

ROOT = Path(skl_svm.__file__).parents[1]
PROGRAM = """
import json, runpy
runpy.run_module("skl_svm.precompile", run_name="__main__")

import numpy as np
from scipy import sparse
from skl_svm import *
from skl_svm._runtime.compiler import loops

def signatures():
    return {loop.name: len(loop.dispatcher.signatures) for loop in loops.values()}

print(json.dumps(signatures()))
rng = np.random.default_rng(1)
y = np.arange(1200) % 4
X = rng.normal(size=(1200, 9)) + 5 * np.eye(4, 9)[y]
words = sparse.hstack([X[:, :4], sparse.random_array((1200, 3000), density=0.002, rng=1)])
for rows in (np.asfortranarray(X, np.float32), words):
    for model in (
        SVC(probability=True), SVC(kernel="poly"), NuSVC(nu=0.1), HardMarginSVC(sigma=2), SVR(),
        NuSVR(kernel="linear"), OneClassSVM(), SVDD(), SGDHinge(), KernelFeatures(),
        SoftMarginSVCCV([1], sigmas=[4], cv=2), SVRCV([1], sigmas=[4], epsilons=[0.3], cv=2),
    ):
        model.fit(rows, y)
        model.transform(rows) if hasattr(model, "transform") else model.predict(rows)
print(json.dumps(signatures()))
"""


@pytest.fixture(scope="module")
def printed():
    command = [sys.executable, "-c", PROGRAM]
    return subprocess.check_output(command, cwd=ROOT, text=True).splitlines()


def test_each_compiled_function_is_reached(printed):
    """A function that only compiled code calls is cached as a part of its caller."""
    n_signatures = json.loads(printed[-2])
    for path in (ROOT / "skl_svm").rglob("*loops.py"):
        module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
        for name, member in vars(module).items():
            if isinstance(member, Loop) and not name.startswith("_"):
                assert n_signatures.get(member.name), member.name


def test_other_estimators_on_other_rows_need_no_more_signatures(printed):
    assert json.loads(printed[-1]) == json.loads(printed[-2])


def test_it_says_where_the_cache_is(printed):
    folder = Path(printed[-3].removeprefix("The cache is ready, under "))
    assert any(folder.rglob("*solve_block*.nbi"))


@pytest.mark.skipif(not hasattr(config, "CACHE_LOCATOR_CLASSES"), reason="Numba is too old for it.")
def test_it_fails_at_once_where_the_cache_cannot_be_kept(tmp_path):
    (tmp_path / "file").touch()
    only_there = {
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    command = [sys.executable, "-m", "skl_svm.precompile"]
    result = subprocess.run(command, cwd=ROOT, env=os.environ | only_there, capture_output=True)
    assert (result.returncode, result.stdout) == (1, b"")
    assert b"Set NUMBA_CACHE_DIR" in result.stderr
