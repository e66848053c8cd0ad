"""Searches, streams and predictions on a real cluster: two worker processes on loopback.

Whatever runs on a worker is defined inside its test, so that it travels by value.
"""

import os
import signal
from itertools import chain

import dask.array as da
import joblib
import numpy as np
import pytest
from dask_ml.wrappers import Incremental, ParallelPostFit
from distributed import Client, WorkerPlugin, get_worker
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs, make_circles
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline

from skl_svm import HardMarginSVC, KernelFeatures, SGDHinge, SoftMarginSVC, SoftMarginSVCCV
from skl_svm._runtime.threads import team, team_size
from skl_svm.kernels import Gaussian, Linear

# joblib scatters arguments of over 1,000 bytes, and these rows make even a fold's indices such.
X, y = make_circles(200, noise=0.2, factor=0.5, random_state=0)
SPLITS = list(StratifiedKFold(4).split(X, y))
KERNEL, CS, WIDTHS = Gaussian(1) + Linear(), [0.1, 1, 10], {"kernel__sigma": [0.3, 3]}


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=120)
        yield client


def grid_search(scoring=None):
    # "auto" rounds differently in a process that has loaded Numba and in one that has not.
    model = SoftMarginSVC(kernel=KERNEL, solver="smo")
    search = GridSearchCV(
        model, {"C": CS, **WIDTHS}, scoring=scoring, cv=SPLITS, error_score="raise"
    )
    return search.fit(X, y)


def own_search(scoring=None):
    search = SoftMarginSVCCV(CS, kernel=KERNEL, kernel_grid=WIDTHS, scoring=scoring, cv=SPLITS)
    return search.fit(X, y)


either_search = pytest.mark.parametrize("search", [grid_search, own_search])


def fold_scores(fitted_search):
    return np.array([fitted_search.cv_results_[f"split{i}_test_score"] for i in range(4)])


@either_search
def test_a_search_gives_the_local_scores_on_one_thread_of_each_worker(client, search):
    def observed(model, X, y):
        with team():
            get_worker().log_event(search.__name__, (os.getpid(), team_size()))
        return model.decision_function(X) @ (2 * y - 1)

    with joblib.parallel_config(backend="dask"):
        spread = search(observed)
    local = search(lambda model, X, y: model.decision_function(X) @ (2 * y - 1))
    assert_array_equal(fold_scores(spread), fold_scores(local))
    seen = {tuple(event) for _, event in client.get_events(search.__name__)}
    assert seen == {(pid, 1) for pid in client.run(os.getpid).values()}


@either_search
def test_a_search_sends_the_rows_to_each_worker_once(client, search):
    class Arrivals(WorkerPlugin):
        def setup(self, worker):
            self.data, self.count = worker.data, 0

        def transition(self, key, start, finish, **_):
            self.count += finish == "memory" and np.array_equal(self.data.get(key), X)

    client.register_plugin(Arrivals(), name="arrivals")
    client.amm.stop()  # It may delete a briefly idle copy, which is then fetched again.
    with joblib.parallel_config(backend="dask"):
        search()
    client.amm.start()
    counts = client.run(lambda dask_worker: dask_worker.plugins["arrivals"].count)
    client.unregister_worker_plugin("arrivals")
    assert list(counts.values()) == [1, 1]


def test_joblib_still_tells_of_its_client_and_of_what_was_scattered(client):
    """A search reads these, which joblib does not document."""
    with joblib.parallel_config(backend="dask", scatter=[X]):
        backend = joblib.parallel.get_active_backend()[0]
        assert backend.supports_return_generator
        assert backend.client is client
        assert set(backend.data_futures) == {id(X)}


def test_incremental_streams_a_dask_array_through_features(client):
    rows, labels = make_circles(4000, noise=0.08, factor=0.5, random_state=0)
    features = KernelFeatures(n_components=30, random_state=0).fit(rows[:500])
    blocks = da.from_array(rows, chunks=(500, -1))
    mapped = blocks.map_blocks(features.transform, chunks=(blocks.chunks[0], 30), dtype=float)
    targets = da.from_array(labels, chunks=500)
    spread = Incremental(SGDHinge(random_state=0), shuffle_blocks=False)
    spread.fit(mapped, targets, classes=[0, 1])

    local = SGDHinge(random_state=0)
    for batch in np.split(np.arange(4000), 8):
        local.partial_fit(features.transform(rows[batch]), labels[batch], classes=[0, 1])
    assert_allclose(spread.coef_, local.coef_, atol=1e-9)
    assert spread.score(mapped, targets) > 0.99


@pytest.mark.parametrize(
    "model",
    [
        HardMarginSVC(),
        SoftMarginSVC(kernel="linear"),
        SoftMarginSVC(kernel=Gaussian(3) + Linear(), multiclass="hierarchical"),
        SoftMarginSVC(kernel=lambda X, Z: (X @ Z.T + 1) ** 2, multiclass="ovr"),
        SGDHinge(random_state=0),
        make_pipeline(KernelFeatures(random_state=0), SoftMarginSVC(kernel="linear")),
    ],
)
def test_parallel_post_fit_predicts_block_by_block(client, model):
    rows, codes = make_blobs(300, centers=3, cluster_std=0.5, random_state=0)
    labels = np.array(["ash", "birch", "cedar"])[codes]
    spread = ParallelPostFit(model).fit(rows[:60], labels[:60])
    predicted = spread.predict(da.from_array(rows, chunks=(100, -1))).compute()
    assert_array_equal(predicted, model.predict(rows))
    assert np.mean(predicted == labels) > 0.95


def test_a_grid_search_survives_the_loss_of_a_worker(client, tmp_path):
    workers = set(client.run(os.getpid).values())
    record = tmp_path / "lost"

    def fatal_once(model, X, y):
        get_worker()  # This raises anywhere but on a worker.
        if model.C == 1:
            try:
                with record.open("x") as file:
                    file.write(str(os.getpid()))
            except FileExistsError:
                pass
            else:
                os._exit(1)
        return model.score(X, y)

    # Dask cannot recompute what was scattered, so every worker must get a copy and keep it.
    client.amm.stop()
    with joblib.parallel_config(backend="dask", scatter=[X, y, *chain(*SPLITS)]):
        spread = grid_search(scoring=fatal_once)
    client.amm.start()
    assert int(record.read_text()) in workers - set(client.run(os.getpid).values())
    assert_array_equal(fold_scores(spread), fold_scores(grid_search()))


@pytest.mark.parametrize("n_lost", [1, 2])
def test_our_search_survives_even_the_loss_of_every_copy_of_the_rows(client, tmp_path, n_lost):
    workers = set(client.run(os.getpid).values())
    record = tmp_path / "lost"

    def fatal_once(model, X, y):
        if os.getpid() in workers and model.kernel.get_params()["gaussian__sigma"] == 3:
            try:
                record.touch(exist_ok=False)
            except FileExistsError:
                pass
            else:
                for other in list(workers - {os.getpid()})[: n_lost - 1]:
                    os.kill(other, signal.SIGTERM)
                os._exit(1)
        return model.score(X, y)

    with joblib.parallel_config(backend="dask"):
        spread = own_search(fatal_once)
    assert len(workers - set(client.run(os.getpid).values())) == n_lost
    assert_array_equal(fold_scores(spread), fold_scores(own_search()))
