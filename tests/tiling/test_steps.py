"""Steps of the fused loop, against NumPy's functions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skl_svm._runtime.threads import Job, run
from skl_svm.tiling import loops
from skl_svm.tiling.program import EXP2_CONSTANTS, STEP
from skl_svm.tiling.sparse_loops import Table


def after_step(kind, t, dtype):
    """Take one step on the products of the row (1) with the rows (t)."""
    steps, values = np.zeros(1, STEP), np.append(t, 1.0)
    steps["kind"], steps["scale"] = kind, 1.0
    table = Table(np.arange(len(values) + 1), np.zeros(len(values), np.uint32), values, 1)
    no_values, left, right = np.zeros((1, len(values))), np.array([len(t)]), np.arange(len(t))

    starts, columns = np.zeros((1, 1, loops.DEPTH // 2 + 1), np.uintp), np.zeros(1, np.uint32)
    entries, terms = (np.zeros((0, 2), np.float32), np.zeros((1, 2))), np.zeros((1, 1))
    output = starts, columns, entries, terms
    run(Job(loops.in_pairs, (steps, table, no_values, left, np.array([1]), output)))

    pairs = starts, columns, entries[1].astype(dtype), terms.astype(dtype)
    nothing, target = np.empty((0, 0), dtype), np.empty((1, len(t)), dtype)
    sides = steps, EXP2_CONSTANTS[target.dtype], True, pairs, table, no_values, right, nothing
    run(Job(loops.evaluate, (*sides, nothing, np.empty((0, 0)), target, np.arange(1), 0, False)))
    return target[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exp2m1_has_full_relative_precision(dtype):
    limits = np.finfo(dtype)
    sizes = np.geomspace(100 * float(limits.tiny), float(limits.max) / 2, 3000)
    t = -np.concatenate([[0, np.inf], np.linspace(0, 70, 2801), sizes]).astype(dtype)
    expected = np.expm1(np.log(2) * t.astype(float))
    assert_allclose(after_step(loops.EXP2M1, t, dtype), expected, rtol=4 * limits.eps)
