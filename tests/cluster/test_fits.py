"""One fit on a real cluster: two worker processes on loopback.

A fit is judged by `certify`, which works from the gathered rows, and against the local fit.
"""

import os
import pickle
import signal
import subprocess
import sys
import time
import tracemalloc
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, Status
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from skl_svm import SVC, SVDD, SVR, HardMarginSVC, NuSVC, OneClassSVM, SoftMarginSVC, certify
from skl_svm.cluster.blocks import Blocks
from skl_svm.cluster.gram import sharded
from skl_svm.cluster.shards import Shards, balanced
from skl_svm.kernels import Gaussian, Linear, Polynomial
from skl_svm.prepare import prepare
from skl_svm.solvers.budget import Budget

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(7000, 4))
RESPONSE = X[:, 0] ** 2 + X[:, 1] + 0.05 * RANDOM.normal(size=len(X))
Y, THREE = RESPONSE > 1, np.array(["low", "mid", "top"])[np.digitize(RESPONSE, [0, 1.5])]
X += [0, 5, 0, 100]
UNSCALED = X * [1, 1e3, 1e-2, 1e4]
WIDE = X @ RANDOM.normal(size=(4, 60)) + RANDOM.normal(size=(len(X), 60))  # Workers keep rows of K.
UNEVEN = (3000, 1, 0, 2500, 1499), (3, 1)


def spread(rows=X):
    return da.from_array(rows, chunks=UNEVEN if rows.shape == X.shape else (1000, -1))


@pytest.fixture
def client(cluster):
    """Every test must leave nothing behind, while its client is still there."""
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=120)
        yield client
        deadline = time.monotonic() + 20
        while (left := held_by(client)) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert left == []


def held_by(client):
    on_workers = client.run(lambda dask_worker: [*dask_worker.data, *dask_worker.state.actors])
    return [*client.cluster.scheduler.tasks, *(key for keys in on_workers.values() for key in keys)]


def never_gathered():
    """Fail if a Dask table is turned into a NumPy one."""

    def vectors_only(array, *_, **__):
        assert array.ndim == 1
        return array.compute()

    return mock.patch.object(da.Array, "__array__", vectors_only)


def scores(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


def in_round(number, action):
    """Act in the middle of a fit, when the solver reports for the so manyth time."""
    numbers, spent = iter(range(1, 10**6)), Budget.spent

    def report(*arguments):
        if next(numbers) == number:
            action()
        return spent(*arguments)

    return mock.patch.object(Budget, "spent", report)


def kill(client, count):
    """End some of the cluster's own workers. Their nannies start new ones."""
    for pid in list(client.run(os.getpid).values())[:count]:
        os.kill(pid, signal.SIGTERM)


@pytest.mark.parametrize(
    ("model", "rows", "y"),
    [
        (SoftMarginSVC(), X, Y),
        (SoftMarginSVC(kernel=Polynomial(2)), X, Y),
        (SoftMarginSVC(kernel=Polynomial(2)), X - X.mean(axis=0), Y),
        (SoftMarginSVC(kernel="linear"), UNSCALED, Y),
        (SoftMarginSVC(kernel=Gaussian().on([0]) + Linear()), UNSCALED, Y),
        (SoftMarginSVC(kernel=Polynomial(2).on([0, 3]) + Gaussian().on([1, 2])), X, Y),
        (SoftMarginSVC(kernel="laplacian", multiclass="ovr"), X, THREE),
        (SoftMarginSVC(multiclass="hierarchical"), X, THREE),
        (SoftMarginSVC(multiclass="joint"), X, THREE),
        (SoftMarginSVC(kernel="linear", multiclass="joint"), X, THREE),
        (SVC(gamma=0.2, class_weight="balanced", decision_function_shape="ovo"), X, THREE),
        (SVC(), X[:100], THREE[:100]),
        (SVC(kernel="linear"), X[:100], THREE[:100]),
        (NuSVC(nu=0.2, gamma=0.2), X, Y),
        (SVC(C=10), WIDE, Y),
        (SVR(gamma=0.003, cache_size=4), WIDE, RESPONSE),
        (SVR(gamma=0.2), X, RESPONSE),
        (SVR(kernel="linear"), UNSCALED, RESPONSE),
        (OneClassSVM(nu=0.05, kernel=Gaussian(2).on([0, 1]) + 1e-4 * Linear()), X, None),
        (OneClassSVM(nu=0.05, kernel="linear"), X / 100, None),
        (SVDD(nu=0.05), X, None),
    ],
)
def test_the_fit_is_the_local_one(client, model, rows, y):
    local = clone(model).fit(rows, y)
    with never_gathered():
        found = scores(model.fit(spread(rows), y), spread(rows))
    assert_allclose(found, scores(model, rows), atol=1e-9 * np.abs(found).max())
    assert np.all(certify(model, rows, y).converged)
    expected = scores(local, rows)
    if found.ndim == 2 and model.multiclass == "joint":
        found, expected = (each - each.mean(axis=1, keepdims=True) for each in (found, expected))
    assert_allclose(found, expected, rtol=1e-3, atol=0.03)
    assert hasattr(model, "coef_") == hasattr(local, "coef_")


def test_libsvm_agrees(client):
    ours, theirs = SVC(gamma=0.2).fit(spread(), Y), svm.SVC(gamma=0.2).fit(X, Y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=0.01)
    assert_array_equal(ours.support_vectors_, X[ours.support_])
    assert (ours.shape_fit_, ours.n_features_in_) == (X.shape, 4)


def test_blocks_of_unknown_size_with_lazy_labels_and_weights(client):
    is_kept, weights = X[:, 2] < 1.5, RANDOM.integers(0, 3, len(X))
    rows = np.where(weights[:, np.newaxis] > 0, X, 1e30).astype(np.float32)
    mask = da.from_array(is_kept, chunks=1000)
    lazy = [da.from_array(each, chunks=1000)[mask] for each in (rows, THREE, weights)]
    assert np.isnan(lazy[0].shape[0])
    with never_gathered():
        model = SoftMarginSVC().fit(*lazy)
        predicted = model.predict(lazy[0])
    given = rows[is_kept], THREE[is_kept], weights[is_kept]
    assert model.kernel_.sigma == pytest.approx(SoftMarginSVC().fit(*given).kernel_.sigma)
    assert np.all(certify(model, *given).converged)
    assert_array_equal(predicted, model.predict(given[0]))


def test_probabilities(client):
    model = SVC(gamma=0.2, probability=True, random_state=0)
    expected = clone(model).fit(X, Y).predict_proba(X)
    with never_gathered():
        assert_allclose(model.fit(spread(), Y).predict_proba(spread()), expected, atol=0.02)


def test_a_warm_start_takes_no_step(client):
    model = SoftMarginSVC(warm_start=True).fit(spread(), Y)
    assert model.set_params(tol=0.01).fit(spread(), Y).n_iter_ == 0


def test_the_model_opens_and_predicts_without_dask(client, tmp_path):
    model = SoftMarginSVC().fit(spread(), Y)
    (tmp_path / "model").write_bytes(pickle.dumps((model, X, model.predict(spread()))))
    program = f"""
import pickle, sys
sys.modules["dask"] = sys.modules["distributed"] = None
model, X, predicted = pickle.load(open({str(tmp_path / "model")!r}, "rb"))
assert (model.predict(X) == predicted).all() and model.certificate_.converged
assert "skl_svm.cluster" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[2])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_client_holds_much_less_than_the_rows(client, kernel):
    def block(seed):
        rows = np.random.default_rng(seed).normal(size=(4000, 400)) / 100
        rows[:, 0] += np.arange(4000) % 2
        return rows

    blocks = [da.from_delayed(dask.delayed(block)(seed), (4000, 400), float) for seed in range(12)]
    rows, y = da.concatenate(blocks), np.arange(48_000) % 2
    # Loading the compiled loops takes memory too.
    SoftMarginSVC(kernel=kernel).fit(rows[:8000], y[:8000])
    with mock.patch("skl_svm.cluster.gram._FETCHED_VALUES", 2**19):
        tracemalloc.start()
        model = SoftMarginSVC(kernel=kernel, cache_size=10).fit(rows, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert model.certificate_.converged
    assert peak < rows.nbytes / 2


def remote(cache_bytes):
    return sharded(Blocks.of(spread(WIDE), finite=True, reader="a test"), cache_bytes)


def assert_has_the_products(gram, rows):
    """Take columns that are kept and others, on all of the Gram's rows and on a few."""
    columns, beta = np.arange(0, 600, 3), np.cos(np.arange(200))
    expected = Gaussian(20)(WIDE[rows], WIDE[rows[columns]]) @ beta
    assert_allclose(gram.product(columns, beta), expected, atol=1e-10)
    few = np.array([4500, 3, 20])
    assert_allclose(gram.product(columns, beta, few), expected[few], atol=1e-10)


@pytest.mark.parametrize("first", ["the whole", "the subset"])
def test_kept_rows_serve_a_gram_and_its_subset(client, first):
    everyone, some = np.arange(len(WIDE)), np.flatnonzero(np.arange(len(WIDE)) % 4)[::-1]
    with remote(2**30) as rows:
        whole = prepare(Gaussian(20), rows).gram
        if first == "the whole":
            whole.retain(some[:300])
        subset = whole.subset(some)
        subset.retain(np.arange(100, 400))
        whole.retain(np.arange(200, 500))
        assert_has_the_products(whole, everyone)
        assert_has_the_products(subset, some)


def test_a_worker_keeps_rows_within_the_cache_for_all_grams_together(client):
    cache_bytes, everyone = 2**23, np.arange(len(WIDE))
    with remote(cache_bytes) as rows:
        whole = prepare(Gaussian(20), rows).gram
        grams = [whole.subset(everyone) for _ in range(3)]
        whole.retain(everyone[:10])  # Loading the compiled loops takes memory too.
        assert_has_the_products(whole, everyone)
        del whole
        client.run(tracemalloc.start)
        try:
            for gram in grams:
                gram.retain(everyone[:600])  # Each would take twice the cache.
            n_bytes = [held for held, _ in client.run(tracemalloc.get_traced_memory).values()]
        finally:
            client.run(tracemalloc.stop)
        assert cache_bytes / 4 < min(n_bytes) <= max(n_bytes) < cache_bytes
        for gram in grams:
            assert_has_the_products(gram, everyone)


@pytest.mark.parametrize(("kernel", "n_lost"), [("rbf", 1), ("linear", 2)])
def test_a_lost_worker_costs_time_and_not_the_fit(client, kernel, n_lost):
    before, rows = set(client.run(os.getpid).values()), spread(WIDE).persist()
    with in_round(2, lambda: kill(client, n_lost)):
        model = SoftMarginSVC(kernel=kernel).fit(rows, THREE)
    client.cancel(rows)
    assert len(before - set(client.run(os.getpid).values())) == n_lost
    assert np.all(certify(model, WIDE, THREE).converged)


@contextmanager
def in_this_process(new_cluster, **options):
    """Its workers start at once, and need not load the compiled loops."""
    with (
        new_cluster(processes=False, protocol="tcp", **options) as cluster,
        Client(cluster, direct_to_workers=True) as client,
    ):
        yield client


@pytest.mark.parametrize(("delay", "has_threads"), [(0, True), (0.02, True), (0.3, False)])
def test_a_worker_that_is_called_directly_may_be_closed(new_cluster, delay, has_threads):
    with in_this_process(new_cluster) as client:
        worker = client.cluster.workers[0]

        def close():
            if not has_threads:  # For a moment, a closing worker takes calls that it cannot start.
                worker.executors["actor"].shutdown()
            worker.loop.add_callback(worker.loop.call_later, delay, worker.close)

        with in_round(2, close):
            model = SoftMarginSVC().fit(spread(), Y)
        assert len(client.nthreads()) == 1
    assert certify(model, X, Y).converged


def test_a_fit_keeps_the_scheduler_from_its_idle_timeout(new_cluster):
    with in_this_process(new_cluster, scheduler_kwargs={"idle_timeout": "2s"}) as client:
        with in_round(2, lambda: time.sleep(4)):
            model = SoftMarginSVC().fit(spread(), Y)
        assert client.cluster.scheduler.status == Status.running
    assert model.certificate_.converged


def test_blocks_that_come_back_with_other_values_end_the_fit(client):
    unseeded = spread().map_blocks(lambda rows: rows + np.random.default_rng().random() / 100)
    with in_round(2, lambda: kill(client, 1)), pytest.raises(RuntimeError, match="other values"):
        SoftMarginSVC().fit(unseeded, Y)


def test_ctrl_c_keeps_the_last_model_and_frees_the_workers(client):
    model = SoftMarginSVC(verbose=True).fit(X[:50], Y[:50])
    support, awaited = model.support_, Shards._awaited

    def interrupted(shards, *arguments):
        if shards._binding is not None:  # The workers are at work on a call.
            signal.raise_signal(signal.SIGINT)
        return awaited(shards, *arguments)

    with mock.patch.object(Shards, "_awaited", interrupted), pytest.raises(KeyboardInterrupt):
        model.fit(spread(), THREE)
    assert model.support_ is support


def test_max_time_leaves_an_honest_model_and_progress_is_printed(client, capsys):
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = SoftMarginSVC(max_time=1e-3, verbose=True).fit(spread(), Y)
    assert not model.certificate_.converged
    assert "violation" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("kernel", "value", "words"),
    [
        ("rbf", np.nan, "X contains NaN"),
        ("linear", np.inf, "X contains infinity"),
        ("rbf", 1e200, "overflows"),
        (Polynomial(), 1e100, "overflows"),
        ("chi2", -1, "Negative values"),
    ],
)
def test_a_bad_value_in_one_block_gives_the_usual_error(client, kernel, value, words):
    rows = np.abs(X)
    rows[5001, 2] = value
    with pytest.raises(ValueError, match=words):
        SoftMarginSVC(kernel=kernel).fit(spread(rows), Y)


def test_other_bad_input(client):
    with pytest.raises(ValueError, match="7000 rows but y has 6999"):
        SVC().fit(spread(), Y[1:])
    with pytest.raises(ValueError, match="0 sample"):
        SVC().fit(spread()[:0], Y[:0])
    model = SVC().fit(X[:50], Y[:50])
    with pytest.raises(ValueError, match="3 features, but SVC is expecting 4"):
        model.predict(spread()[:, :3])
    with pytest.raises(ValueError, match="X contains NaN"):
        model.predict(spread() * np.nan)


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (SoftMarginSVC(kernel="linear", solver="cd"), X[:60]),
        (SoftMarginSVC(kernel=lambda X, Z: X @ Z.T), X[:60]),
        (SoftMarginSVC(kernel="precomputed"), X[:60] @ X[:60].T),
        (SoftMarginSVC(), X[:60].astype(object)),
        (HardMarginSVC(), X[:60]),
    ],
)
def test_what_cannot_stay_on_the_cluster_is_gathered(client, model, rows):
    lazy = da.from_array(rows, chunks=25)
    expected = clone(model).fit(rows, Y[:60]).decision_function(rows)
    assert_allclose(model.fit(lazy, Y[:60]).decision_function(lazy), expected, atol=1e-9)


def test_a_fit_inside_a_task_stays_there(client):
    def fit(rows, y):
        with dask.config.set(scheduler="synchronous"):
            return SVC().fit(da.from_array(rows, chunks=25), y).support_

    found = client.gather([client.submit(fit, X[:60], Y[:60], pure=False) for _ in range(2)])
    assert_array_equal(found[0], SVC().fit(X[:60], Y[:60]).support_)


def test_without_a_client_the_array_is_gathered():
    model = SVC().fit(spread(X[:200]), da.from_array(Y[:200], chunks=50))
    expected = SVC().fit(X[:200], Y[:200]).decision_function(X)
    assert_array_equal(model.decision_function(spread()), expected)


def test_rows_leave_their_worker_only_to_even_out_the_work():
    pieces_of = balanced([6, 0, 4, 2], [["a"], ["a"], ["a"], ["b"]], {"a": 1, "b": 2})
    assert pieces_of == {
        "a": [(0, slice(0, 4))],
        "b": [(0, slice(4, 6)), (2, slice(0, 4)), (3, slice(0, 2))],
    }
