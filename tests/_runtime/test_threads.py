import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from skl_svm._runtime import blas
from skl_svm._runtime.threads import parallel_map, team, team_size


def most_blas_threads():
    return max(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")


@pytest.mark.parametrize("n_threads", [1, 3])
def test_a_team_takes_the_threads_that_blas_had(n_threads, monkeypatch):
    monkeypatch.setattr(blas, "_quota", lambda second: None)
    everyone = threading.Barrier(n_threads, timeout=60)
    with threadpool_limits(n_threads):
        with team():
            assert (team_size(), most_blas_threads()) == (n_threads, 1)
            arrivals = parallel_map(lambda _: everyone.wait(), range(n_threads))
        assert sorted(arrivals) == list(range(n_threads))
        assert most_blas_threads() == n_threads


def test_nested_maps_keep_their_order():
    with threadpool_limits(3), team():
        table = parallel_map(lambda i: parallel_map(lambda j: i * j, range(9)), range(7))
    assert table == [[i * j for j in range(9)] for i in range(7)]


def test_the_first_error_ends_the_map():
    with threadpool_limits(3), pytest.raises(ZeroDivisionError), team():
        parallel_map(lambda i: parallel_map(lambda j: 1 / (i + j), range(9)), range(99))


@threadpool_limits.wrap(2)
def test_the_last_thread_to_leave_restores_blas():
    """This fails if threadpoolctl changes how one thread hands OpenBLAS to another."""
    before, entered, may_leave = most_blas_threads(), threading.Event(), threading.Event()

    def stay():
        with team():
            entered.set()
            may_leave.wait(60)

    other = threading.Thread(target=stay)
    with team():
        other.start()
        entered.wait(60)
    assert most_blas_threads() == 1
    may_leave.set()
    other.join()
    assert most_blas_threads() == before
