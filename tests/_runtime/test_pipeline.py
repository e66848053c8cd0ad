"""Our pipeline means what Python means, and each of its shortcuts is still taken."""

import gc
import sys

import numba
import numpy as np
import pytest
from numba.core import codegen, compiler, event, lowering
from numba.core.runtime import rtsys

from skl_svm._runtime import pipeline
from skl_svm._runtime.compiler import dispatcher
from skl_svm._runtime.jit import inlined
from skl_svm._runtime.pipeline.lowering import Lower


@inlined
def clipped(x, low, high):
    return min(max(x, low), high)


def entries(matrix, places, flags):
    result, counts = np.zeros((2, len(places))), np.empty(matrix.shape[1], np.int32)
    for k in range(len(places)):
        result[0, k] = matrix[places[k], -1] ** 2 + matrix[np.uintp(k), 0] / 2
        result[-1, k - 1] += clipped(matrix[k][1], -0.5, 0.25) + clipped(places[k], 0, 1)
        flags[k] = result[0, k] > 1
    for k in range(len(counts)):
        counts[k] = max(k, 1, places[0]) // 2 - places[1] % 2
    return result, counts


@pytest.mark.parametrize(("dtype", "order"), [(np.float32, "C"), (np.float64, "F")])
def test_entries_and_arithmetic_are_pythons(dtype, order):
    matrix = np.random.default_rng(0).normal(size=(6, 5)).astype(dtype, order=order)
    places, flags = np.array([2, -1, 0, -6, 5]), np.zeros((2, 5), bool)
    found, expected = (
        dispatcher(entries)(matrix, places, flags[0]),
        entries(matrix, places, flags[1]),
    )
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-6)
    np.testing.assert_array_equal(found[1], expected[1], strict=True)
    assert flags[0].tolist() == flags[1].tolist() != [False] * 5


def test_min_and_max_treat_nan_as_python_does():
    def extremes(x, y):
        return min(x, y), max(x, y)

    compiled = dispatcher(extremes)
    for pair in (np.nan, 1.0), (1.0, np.nan), (-np.inf, 1.0):
        np.testing.assert_array_equal(compiled(*pair), extremes(*pair))


def test_arrays_are_neither_lost_nor_leaked():
    def shuffled(kept, replaced, n_times):
        view = kept[1:]
        for _ in range(n_times):
            pair = np.zeros(3), replaced
            replaced, view = pair[0], kept
        return kept, replaced, view

    compiled, kept, replaced = dispatcher(shuffled), np.ones(3), np.ones(3)
    compiled(kept, replaced, 0)
    statistics = numba.core.runtime._nrt_python
    before = sys.getrefcount(kept), sys.getrefcount(replaced)
    statistics.memsys_enable_stats()
    try:
        for n_times, expected in (0, [3, 3, 2]), (1, [3, 0, 3]), (4, [3, 0, 3]):
            assert [each.sum() for each in compiled(kept, replaced, n_times)] == expected
        counts = rtsys.get_allocation_stats()
    finally:
        statistics.memsys_disable_stats()
    assert counts.mi_alloc == counts.mi_free > 0
    assert (sys.getrefcount(kept), sys.getrefcount(replaced)) == before


def test_bounds_are_checked_on_request():
    with pytest.raises(IndexError):
        dispatcher(lambda array: array[len(array)], boundscheck=True)(np.zeros(2))


@dispatcher
def zeros(n):
    return np.zeros((n, n))


def test_a_loop_makes_machine_code_once_and_for_itself_alone():
    def loop(x):
        return clipped(np.empty(2, np.intp).shape[0] + zeros(1)[0, 0], 0, x)

    with event.install_recorder("numba:compile") as recorder:
        assert dispatcher(loop)(5.0) == 2
    assert {each.data["dispatcher"].py_func for _, each in recorder.buffer} == {loop}
    assert gc.isenabled()


def test_a_users_own_code_keeps_numbas_functions():
    assert numba.njit(lambda n: max(np.zeros(n, dtype=np.int8)))(2) == 0


@pytest.mark.parametrize(
    ("ours", "numbas", "new"),
    [
        (pipeline._LoopCode, codegen.JITCodeLibrary, set()),
        (pipeline._HelperCode, codegen.JITCodeLibrary, set()),
        (pipeline.Pipeline, compiler.CompilerBase, set()),
        (Lower, lowering.Lower, {name for name in vars(Lower) if name.startswith("_")}),
    ],
)
def test_numba_still_has_what_we_override(ours, numbas, new):
    assert set(vars(ours)) - new <= set(dir(numbas))


def test_the_passes_are_the_ones_that_we_chose():
    with event.install_recorder("numba:run_pass") as ours:
        dispatcher(lambda: 1)()
    with event.install_recorder("numba:run_pass") as numbas:
        numba.njit(lambda: 1)()
    ours, numbas = ({e.data["name"].split()[0] for _, e in r.buffer} for r in (ours, numbas))
    assert numbas - ours == {*pipeline._IDLE_PASSES, "native_lowering"}
