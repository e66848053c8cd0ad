"""Small machines in a compiled batch, against the interior point and against SVC."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from skl_svm import SVC, SVDD, SVR, HardMarginSVC, NuSVC, NuSVR, OneClassSVM, SoftMarginSVC, certify


def blobs(n_rows, n_classes, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % n_classes
    return rng.normal(size=(n_rows, 4)) + 1.5 * rng.normal(size=(n_classes, 4))[y], y


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("make", [SoftMarginSVC, NuSVC, SVR, NuSVR, OneClassSVM, SVDD])
def test_both_routes_end_at_the_same_exact_optimum(make, kernel, seed):
    X, y = blobs(40 + 30 * seed, 2 + seed, seed)
    X, weights = X + 4, np.random.default_rng(seed).uniform(0.5, 2, len(y))
    options = {"nu": 0.7} if make is NuSVC else {}
    if "C" in make().get_params():
        options["C"] = 10.0 ** (seed - 1)
    batch, qp = (
        make(kernel=kernel, solver=s, **options).fit(X, y, weights) for s in ("smo", "cvxopt")
    )
    assert batch.certificate_.kkt_violation < 1e-7
    scores = [getattr(m, "decision_function", m.predict)(X) for m in (batch, qp)]
    assert_allclose(*scores, atol=1e-6)


@pytest.mark.parametrize("make", [SoftMarginSVC, HardMarginSVC])
def test_machines_that_the_batch_leaves_are_finished_in_their_places(make):
    # Two classes differ only in a column that the huge one dwarfs. The third is far off.
    rng, y = np.random.default_rng(0), np.arange(90) % 3
    X = np.c_[y + rng.uniform(-0.4, 0.4, 90), 1e9 * (rng.normal(size=90) + 20 * (y == 0))]
    model = make(kernel="linear", solver="smo").fit(X, y)
    assert certify(model, X, y).converged
    expected = make(kernel="linear", solver="cvxopt").fit(X, y)
    assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-5)


def test_many_uneven_classes_give_svcs_machines_on_any_number_of_threads():
    X, y = blobs(3000, 60)
    y[1800:] = y[1800:] % 2  # Two classes are too large for a batch.
    models = []
    for n_threads in 1, 2:
        with threadpool_limits(n_threads):
            models.append(SVC(decision_function_shape="ovo", tol=1e-6).fit(X, y))
    assert_array_equal(models[0].dual_coef_, models[1].dual_coef_)
    peer = svm.SVC(decision_function_shape="ovo", tol=1e-6).fit(X, y)
    assert_allclose(models[0].decision_function(X[:50]), peer.decision_function(X[:50]), atol=1e-4)


def test_many_classes_need_no_dense_code_matrix():
    X, y = blobs(900, 300)
    SoftMarginSVC(solver="smo").fit(*blobs(90, 30)).predict(X)  # Loading Numba takes memory too.
    tracemalloc.start()
    model = SoftMarginSVC().fit(X, y)
    score = model.score(X[:50], y[:50])
    n_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    peer = svm.SVC(gamma=model.kernel_.sigma**-2, break_ties=True).fit(X, y)
    assert score == peer.score(X[:50], y[:50])
    assert n_bytes < model.coding_.nbytes
    assert model.certificate_.converged


def test_a_deadline_leaves_true_certificates():
    X, y = blobs(400, 20)
    with pytest.warns(ConvergenceWarning, match="190 of 190 machines.*max_time"):
        model = SoftMarginSVC(max_time=1e-9).fit(X, y)
    assert model.certificate_.primal == pytest.approx(certify(model, X, y).primal)


def test_repeated_small_fits_move_to_the_batch():
    program = """
from sklearn.datasets import load_iris
from skl_svm import SoftMarginSVC
X, y = load_iris(return_X_y=True)
first, *_, last = (SoftMarginSVC().fit(X, y) for _ in range(40))
assert (first.solver_, last.solver_) == ("cvxopt", "smo")
assert abs(first.decision_function(X) - last.decision_function(X)).max() < 1e-10
"""
    subprocess.run([sys.executable, "-c", program], check=True)
