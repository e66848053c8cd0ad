import inspect
import threading
import time
from collections.abc import Iterator
from contextlib import nullcontext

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


def test_each_item_is_taken_once_and_from_no_shared_iterator():
    """Without the GIL, two threads can take the same item from a plain iterator."""
    taken, everyone = [], threading.Barrier(3, timeout=60)

    def iterators_of_the_caller(item):
        taken.append(item)
        if item < 3:
            everyone.wait()
        held = inspect.currentframe().f_back.f_locals.values()
        return [each for each in held if isinstance(each, Iterator)]

    with team(size=3):
        assert parallel_map(iterators_of_the_caller, range(2000)) == [[]] * 2000
    assert sorted(taken) == list(range(2000))


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_the_caller_never_waits_for_work_without_a_timeout(is_interrupted, monkeypatch):
    """On Windows, Ctrl-C cannot end such a wait."""
    caller, both = threading.current_thread(), threading.Barrier(2, timeout=60)
    is_working, may_end, timeouts = threading.Event(), threading.Event(), []

    def watched(wait):
        def watching(self, timeout=None):
            if threading.current_thread() is caller and is_working.is_set():
                timeouts.append(timeout)
                if is_interrupted and len(timeouts) == 1:
                    raise KeyboardInterrupt
                if timeout is None or len(timeouts) == 3:
                    may_end.set()
            return wait(self, timeout)

        return watching

    def outlast_the_caller(_):
        both.wait()
        if threading.current_thread() is caller:
            is_working.set()
            return
        while not may_end.is_set():
            time.sleep(1e-3)
        is_working.clear()

    monkeypatch.setattr(threading.Condition, "wait", watched(threading.Condition.wait))
    monkeypatch.setattr(threading.Thread, "join", watched(threading.Thread.join))
    with pytest.raises(KeyboardInterrupt) if is_interrupted else nullcontext(), team(size=2):
        parallel_map(outlast_the_caller, range(2))
    assert len(timeouts) >= 3
    assert all(timeout is not None and timeout < 1 for timeout in timeouts)
