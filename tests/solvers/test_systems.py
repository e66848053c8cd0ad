"""Each way to solve a Newton step on features, against a plain dense solve."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skl_svm.solvers import systems
from skl_svm.tiling import Features


def assert_solves(n_rows, width, stiffness, outsize, density=0.3):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n_rows, width)) * (rng.random((n_rows, width)) < density)
    scales = np.append(outsize, np.ones(width))
    Z = Features(X[:, :3] * scales[:3], sparse.csr_array(X[:, 3:]))
    S, right_side = stiffness * rng.uniform(1, 2, n_rows), rng.normal(size=width + 1)
    A = np.column_stack([X, np.ones(n_rows)])
    H = np.diag(np.append(scales[:-1] ** -2.0, 0)) + A.T * S @ A
    step = systems.newton_step(Z, np.arange(n_rows), S, np.ones(n_rows), scales * right_side)
    assert_allclose(scales * step, np.linalg.solve(H, right_side), atol=1e-6)


@pytest.mark.parametrize(
    ("n_rows", "width"),
    [(50, 8), (30_000, 100), (30, 200)],
    ids=["on the columns", "compiled, in blocks", "on the rows"],
)
@pytest.mark.parametrize("outsize", [1, 1e7])
def test_factored_systems(n_rows, width, outsize):
    assert_solves(n_rows, width, 1, outsize)


@pytest.mark.parametrize(
    ("n_rows", "width", "stiffness"), [(60, 200, 1e3), (60, 200, 1), (90, 50, 1)]
)
@pytest.mark.parametrize("outsize", [1, 1e7])
def test_iterated_systems(monkeypatch, n_rows, width, stiffness, outsize):
    # No input asks for more than a rough solve on the columns.
    monkeypatch.setattr(systems, "_CG_TOL_ON_COLUMNS", 1e-12)
    monkeypatch.setattr(systems, "LARGEST_SIDE", 40)
    assert_solves(n_rows, width, stiffness, outsize)
