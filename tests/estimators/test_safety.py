"""Interrupts, limits, threads, processes and memory."""

import _thread
import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from threadpoolctl import threadpool_info, threadpool_limits

import skl_svm
from skl_svm import SoftMarginSVC, certify
from skl_svm._runtime.jit import compiled
from tests.seams import ctrl_c_at_tile

X, Y = make_classification(2400, 8, n_informative=5, n_classes=3, flip_y=0.1, random_state=0)


def blas_threads():
    return {library["filepath"]: library["num_threads"] for library in threadpool_info()}


def fitted_scores(X=X, y=Y):
    return SoftMarginSVC(C=3).fit(X, y).decision_function(X)


@pytest.mark.parametrize("action", ["fit", "predict"])
def test_ctrl_c_stops_the_work_and_leaves_nothing_behind(action):
    model = SoftMarginSVC().fit(X, Y)
    scores, limits, threads = model.decision_function(X), blas_threads(), threading.enumerate()
    rows = np.tile(X, (20 if action == "fit" else 1000, 1))
    arguments = (rows[:, :5], np.tile(Y, 20)) if action == "fit" else (rows,)
    with ctrl_c_at_tile(20) as tiles, pytest.raises(KeyboardInterrupt):
        getattr(model, action)(*arguments)
    assert len(tiles) < 200  # The whole job takes hundreds.
    assert (blas_threads(), threading.enumerate()) == (limits, threads)
    assert_array_equal(model.decision_function(X), scores)


@pytest.mark.parametrize("multiclass", ["ovo", "joint"])
def test_ctrl_c_inside_compiled_code_is_a_keyboard_interrupt(multiclass):
    model = SoftMarginSVC(multiclass=multiclass).fit(X[:600], Y[:600])  # This compiles.
    for delay in (0.03, 0.05, 0.08, 0.11):
        timer = threading.Timer(delay, _thread.interrupt_main)
        with threadpool_limits(1), pytest.raises(KeyboardInterrupt):  # noqa: PT012
            timer.start()
            for _ in range(100):
                model.set_params(C=1e3).fit(X[:600], Y[:600])
        timer.join()


def test_a_failed_first_fit_leaves_no_model():
    model = SoftMarginSVC()
    with pytest.raises(ValueError, match="one class"):
        model.fit(X, 0 * Y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_refit_keeps_nothing_of_the_last_model():
    model = SoftMarginSVC(kernel="linear").fit(X[:50], Y[:50])
    assert not hasattr(model.set_params(kernel="rbf").fit(X[:50], Y[:50]), "coef_")


@pytest.mark.parametrize("solver", ["cvxopt", "smo"])
@pytest.mark.parametrize("limit", [{"max_iter": 3}, {"max_time": 1e-9}])
def test_a_limit_ends_with_a_model_and_its_true_certificate(solver, limit):
    rows, y = X[:400], Y[:400] == 0
    with pytest.warns(ConvergenceWarning, match=f"duality gap is .*{next(iter(limit))}") as caught:
        model = SoftMarginSVC(solver=solver, **limit).fit(rows, y)
    assert caught[0].filename == __file__
    claim, truth = model.certificate_, certify(model, rows, y)
    optimum = SoftMarginSVC(solver="cvxopt").fit(rows, y).certificate_.primal
    assert not claim.converged
    assert not truth.converged
    assert claim.dual < optimum < claim.primal
    assert claim.gap == pytest.approx(truth.gap, rel=1e-3)
    assert model.n_iter_.max() <= 3
    assert model.predict(rows).shape == y.shape


@pytest.mark.parametrize("n_rows", [100, 700])
def test_a_tol_beyond_float64_ends_with_a_warning(n_rows):
    with pytest.warns(ConvergenceWarning, match="float64 can come no closer"):
        model = SoftMarginSVC(tol=1e-18).fit(X[:n_rows], Y[:n_rows] == 0)
    assert model.certificate_.kkt_violation < 1e-10


def test_concurrent_fits_equal_a_serial_one():
    limits = blas_threads()
    with threadpool_limits(1):
        expected = fitted_scores()
    with ThreadPoolExecutor(4) as pool:
        for future in [pool.submit(fitted_scores) for _ in range(4)]:
            assert_array_equal(future.result(), expected)
    assert blas_threads().items() >= limits.items()


def test_loky_workers_on_read_only_memory_maps():
    job = joblib.delayed(lambda model, X, y: model.fit(X, y).decision_function(X))
    model = SoftMarginSVC(C=3)
    with joblib.Parallel(n_jobs=2, max_nbytes=1, mmap_mode="r") as parallel:
        results = parallel(job(clone(model), X, Y) for _ in range(2))
    assert_array_equal(results, [fitted_scores()] * 2)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fit_in_a_child_forked_after_a_fit():
    expected = fitted_scores()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        model = pool.apply_async(SoftMarginSVC(C=3).fit, (X, Y)).get(timeout=120)
    assert_array_equal(model.decision_function(X), expected)


def test_an_install_with_no_writable_cache(tmp_path):
    # Permissions do not stop root, so a plain file stands wherever a cache folder would go.
    package = tmp_path / "skl_svm"
    shutil.copytree(Path(skl_svm.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    for source in package.rglob("__init__.py"):
        (source.parent / "__pycache__").touch()
    nowhere = str(package / "__pycache__")
    program = f"""
import skl_svm
assert skl_svm.__file__.startswith({str(tmp_path)!r})
assert skl_svm.SoftMarginSVC(solver="smo").fit([[0], [1]], [0, 1]).certificate_.converged
"""
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], nowhere)
    subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | homes, check=True
    )
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
def test_cvxopt_refuses_what_it_cannot_hold_under_a_memory_cap():
    program = """
import resource, numpy as np, pytest, skl_svm
resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30, 2 * 2**30))
X = np.random.default_rng(0).normal(size=(50_000, 2))
with pytest.raises(ValueError, match=r'would need 95,367 MB.*solver="smo"'):
    skl_svm.SoftMarginSVC(solver="cvxopt").fit(X, X[:, 0] > 0)
"""
    environment = os.environ | {"OMP_NUM_THREADS": "1"}  # Each BLAS thread reserves address space.
    root = Path(skl_svm.__file__).parents[1]
    subprocess.run([sys.executable, "-c", program], cwd=root, env=environment, check=True)


@pytest.mark.parametrize("estimator", [SoftMarginSVC(), skl_svm.SoftMarginSVCCV([1], cv=2)])
def test_a_verbose_fit_says_when_it_is_compiling(estimator, capfd):
    namespace = {"__name__": "typed"}
    exec("def double(x): return 2 * x", namespace)  # Without a source file, it is never cached.
    double = compiled(namespace["double"])
    estimator.set_params(kernel=lambda A, B: double(1.0) * A @ B.T, verbose=True)
    estimator.fit(X[:40], Y[:40])
    assert "compiling typed.double" in capfd.readouterr().out


def test_only_verbose_prints(capfd):
    SoftMarginSVC().fit(X[:100], Y[:100])
    assert capfd.readouterr() == ("", "")
    SoftMarginSVC(verbose=True).fit(X[:400], Y[:400])
    assert "(tol 0.001)" in capfd.readouterr().out
