"""Real clusters of two one-thread workers, on loopback."""

import logging
import multiprocessing
import os
from functools import partial
from unittest import mock

import dask
import pytest
from distributed import LocalCluster
from distributed.utils import get_mp_context


@pytest.fixture(scope="module")
def new_cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    return partial(LocalCluster, n_workers=2, threads_per_worker=1, **options)


@pytest.fixture(scope="module")
def cluster(new_cluster):
    """Workers are forked from a server that has done their imports, which take seconds."""
    method = "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"
    # Dask writes its thread limits into this process's environment, unless some are there.
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    with (
        mock.patch.dict(os.environ, environment, clear=True),
        dask.config.set({"distributed.worker.multiprocessing-method": method}),
    ):
        get_mp_context().set_forkserver_preload(["numba", "skl_svm", "skl_svm.cluster.gram"])
        with new_cluster() as cluster:
            yield cluster
