"""Compiled jobs, shared out by the queue."""

import gc
import threading
import time
import weakref
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skl_svm._runtime import queue_loops, threads
from skl_svm._runtime.intrinsics import zeros
from skl_svm._runtime.jit import in_parts
from skl_svm._runtime.queue_loops import share_of
from skl_svm._runtime.threads import PART_WORK, Job, meanwhile, parallel_map, run, start, team

GO, ARRIVED = 0, 1


@in_parts
def add(part, totals, term, unit):
    first, last = share_of(part, len(totals), unit)
    for i in range(first, last):
        totals[i] += term[0][0]


@in_parts
def wait_for_go(part, flags):
    queue_loops.add(flags.ctypes.data + 8 * ARRIVED, 1)
    while queue_loops.read(flags.ctypes.data + 8 * GO) == 0:
        queue_loops.yield_core()


@in_parts
def allocate(part, sizes):
    sizes[part[0]] = zeros(sizes[part[0]], np.int64)[-1]


def job_of(loop, n_parts, arguments):
    return Job(loop, arguments, n_parts * PART_WORK, n_parts)


def adding(totals, n_parts, unit=1):
    return job_of(add, n_parts, (totals, (np.ones(1),), unit))


def arrivals(flags, wanted):
    """Wait for so many parts to have begun, and let them go. Return how many had."""
    deadline = time.monotonic() + 60
    while flags[ARRIVED] < wanted and time.monotonic() < deadline:
        time.sleep(1e-3)
    count, flags[GO] = flags[ARRIVED], 1
    return count


@pytest.mark.parametrize("size", [1, 2, 9])
def test_each_place_is_done_once_however_it_is_cut(size):
    rng = np.random.default_rng(size)
    with team(size=size):
        for length, n_parts, unit in rng.integers(1, [3000, 300, 40], size=(100, 3)).tolist():
            totals = np.zeros(length)
            run(adding(totals, n_parts, unit))
            assert_array_equal(totals, 1)


@pytest.mark.parametrize("in_turns", [False, True])
def test_every_thread_can_have_three_jobs_at_once(in_turns):
    def three_jobs(_):
        totals = np.zeros((3, 500))
        for _ in range(20):
            finish = start(adding(totals[0], 100))
            with meanwhile(adding(totals[1], 1)):
                run(adding(totals[2], 50))
            finish()
        return totals

    with team(size=5):
        assert_array_equal(parallel_map(three_jobs, range(7), in_turns=in_turns), 20)


def test_other_threads_work_while_the_caller_is_in_python():
    flags = np.zeros((2, 2), np.int64)
    with team(size=4), meanwhile(job_of(wait_for_go, 1, (flags[0],))):
        finish = start(job_of(wait_for_go, 100, (flags[1],)))
        counts = arrivals(flags[1], 2), arrivals(flags[0], 1)
        finish()
    assert counts == (2, 1)


def test_teams_that_work_at_once_share_the_cores():
    flags, both = np.zeros((2, 2), np.int64), threading.Barrier(2, timeout=60)

    def count_helpers(own):
        with team(size=6):
            both.wait()
            finish = start(job_of(wait_for_go, 1000, (own,)))
            n_woken, n_arrived = len(threads._current.get()._workers), arrivals(own, 2)
            finish()
            both.wait()
        return n_woken, n_arrived

    with ThreadPoolExecutor(2) as callers:
        assert list(callers.map(count_helpers, flags)) == [(2, 2), (2, 2)]


def test_a_turn_is_taken_from_a_thread_that_keeps_it():
    both = threading.Barrier(2, timeout=60)

    def job_and_long_call(_):
        run(adding(np.zeros(5), 1))
        return both.wait()

    with team(size=2):
        assert sorted(parallel_map(job_and_long_call, range(2), in_turns=True)) == [0, 1]


def test_a_job_keeps_its_arrays_until_it_is_finished():
    totals = np.zeros(100)
    job = adding(totals, 10)
    term = weakref.ref(job.arguments[1][0])
    finish = start(job)
    del job
    gc.collect()
    assert term() is not None
    finish()
    assert term() is None
    assert_array_equal(totals, 1)


def test_a_part_that_finds_no_memory_fails_its_job_alone():
    totals = np.zeros(100)
    with team(size=3):
        with pytest.raises(MemoryError):
            run(job_of(allocate, 30, (np.array([1] * 29 + [2**57]),)))
        run(adding(totals, 30))
    assert_array_equal(totals, 1)


def test_a_job_that_cannot_be_posted_keeps_no_slot():
    totals = np.zeros(5)
    with team(size=1):
        for _ in range(20):
            with pytest.raises(ZeroDivisionError):
                run(job_of(lambda *_: 1 / 0, 1, ()))
        run(adding(totals, 1))
    assert_array_equal(totals, 1)


def test_a_long_job_stops_when_the_team_has_failed():
    totals = np.zeros(1000)
    with team(size=1):
        threads._current.get().failure = KeyboardInterrupt()
        with pytest.raises(CancelledError):
            run(adding(totals, 1000))
    assert 0 < totals.sum() < 100


def test_no_thread_outlives_a_team_that_leaves_a_job_unfinished():
    before = threading.enumerate()
    with team(size=3):
        start(adding(np.zeros(10**6), 10**4))
    assert threading.enumerate() == before


def test_a_loop_without_its_source_runs_too():
    scope, numbers = {"__name__": "frozen"}, np.zeros(3)
    exec("def number(part, numbers): numbers[part[0]] = part[0]", scope)
    run(job_of(in_parts(scope["number"]), 3, (numbers,)))
    assert_array_equal(numbers, [0, 1, 2])
