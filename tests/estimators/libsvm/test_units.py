"""Scales at which a tolerance in fixed units would mean nothing, or be out of reach."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skl_svm import SVDD, NuSVR, OneClassSVM, certify

X = np.random.default_rng(0).normal(size=(1500, 4))


@pytest.mark.parametrize("make", [SVDD, OneClassSVM])
@pytest.mark.parametrize("unit", [1e-6, 1e4, 1e9])
@pytest.mark.parametrize(("n_rows", "solver"), [(100, "cvxopt"), (100, "smo"), (1500, "cd")])
def test_the_unit_of_x_scales_a_linear_detector(make, unit, n_rows, solver):
    rows = X[:n_rows] + 3
    expected = make(kernel="linear", nu=0.2, tol=1e-7).fit(rows).decision_function(rows)
    model = make(kernel="linear", nu=0.2, solver=solver).fit(unit * rows)
    scores = model.decision_function(unit * rows) / unit**2
    assert_allclose(scores, expected, atol=1e-3 * expected.std())
    assert np.mean(scores < 0) <= 0.2
    assert certify(model, unit * rows).converged


@pytest.mark.parametrize("make", [SVDD, OneClassSVM])
def test_a_linear_detector_on_timestamps(make):
    rows = X * [1, 1, 1, 1e5] + [0, 0, 0, 1.7e9]
    model = make(kernel="linear", nu=0.2).fit(rows)
    assert 0.19 <= np.mean(model.predict(rows) < 0) <= 0.2


@pytest.mark.parametrize("n_rows", [100, 1500])
def test_no_plane_parts_centred_rows_from_the_origin(n_rows):
    with pytest.warns(UserWarning, match="w = 0.*SVDD") as caught:
        OneClassSVM(kernel="linear", nu=0.2).fit(X[:n_rows])
    assert caught[0].filename == __file__


@pytest.mark.parametrize("solver", ["cvxopt", "smo"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_constant_target_needs_no_support_vector(kernel, solver):
    rows, y = X[:60], np.full(60, 3.0)
    model = NuSVR(kernel=kernel, solver=solver).fit(rows, y)
    assert len(model.support_) == 0
    assert_allclose(model.predict(X), 3)
    assert certify(model, rows, y).converged
