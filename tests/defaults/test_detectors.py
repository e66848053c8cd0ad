"""A detector's verdicts do not depend on where its rows lie, or on how flat its kernel is."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import additive_chi2_kernel

from skl_svm import SVDD, NuSVR, OneClassSVM, certify
from skl_svm.kernels import Matern


@pytest.mark.parametrize("detector", [OneClassSVM, SVDD])
@pytest.mark.parametrize("n_rows", [100, 500, 3000])
@pytest.mark.parametrize("offset", [2020, 1e6, 1.7e9])
def test_an_offset_that_flattens_the_default_kernel_hides_no_outlier(detector, n_rows, offset):
    noise = np.random.default_rng(0).normal(size=(n_rows, 2))
    X = noise + np.array([offset, 0])
    model = detector(nu=0.1).fit(X)
    is_outside = model.predict(X) < 0
    assert model.certificate_.converged
    assert 0.1 - 4 / n_rows <= is_outside.mean() <= 0.1
    assert model.predict([[offset, 50]]) == -1
    # So wide a Gaussian is 1 − d, whose region is the smallest ball around the rows themselves.
    ball = SVDD(nu=0.1, kernel="linear", solver="cvxopt" if n_rows <= 500 else "cd").fit(noise)
    assert np.count_nonzero(is_outside != (ball.predict(noise) < 0)) <= 2


@pytest.mark.parametrize("detector", [OneClassSVM, SVDD])
def test_a_kernel_that_float64_cannot_tell_from_a_constant_is_not_converged(detector):
    X = np.random.default_rng(0).normal(size=(300, 2))
    with pytest.warns(ConvergenceWarning, match="constant on these rows"):
        model = detector(nu=0.1, kernel=Matern(1e12)).fit(X)
    assert not model.certificate_.converged


def test_a_far_row_under_a_polynomial_gives_a_finite_model_or_an_error():
    r = np.random.RandomState(2)
    X = r.randn(55, 1)
    y = X[:, 0] + r.randn(55)
    X[0] = 1e10
    model = NuSVR(kernel="poly", nu=0.9).fit(X, y)
    assert np.isfinite([*model.intercept_, model.certificate_.gap, *model.predict(X)]).all()
    assert certify(model, X, y).converged


def test_a_polynomials_scores_far_from_zero_are_the_exact_sum():
    X = np.random.default_rng(0).normal(size=(50, 2)) * 1e-3 + [1e8, 5e4]
    X[0] += 0.1
    model = OneClassSVM(kernel="poly", nu=0.1).fit(X)
    scale, x = Fraction(model.kernel_.scale), [*map(Fraction, X[0])]
    exact = sum(
        Fraction(beta) * (scale * (Fraction(z[0]) * x[0] + Fraction(z[1]) * x[1])) ** 3
        for beta, z in zip(model.dual_coef_[0], model.support_vectors_, strict=True)
    )
    assert_allclose(model.score_samples(X[:1]), float(exact), rtol=1e-9)
    assert_allclose(float(exact), 40.12, atol=0.005)


@pytest.mark.parametrize("kernel", ["linear", "poly"])
@pytest.mark.parametrize("scale", [1e-9, 1e-3, 1, 1e5])
@pytest.mark.parametrize("offset", [0, 1e3, 1e7])
@pytest.mark.parametrize("n_rows", [30, 400])
def test_a_ball_leaves_at_most_its_share_outside_at_any_scale(kernel, scale, offset, n_rows):
    X = scale * (np.random.default_rng(n_rows).normal(size=(n_rows, 3)) + offset)
    model = SVDD(nu=0.1, kernel=kernel).fit(X)
    assert np.mean(model.predict(X) < 0) <= 0.1
    reach, is_free = -model.score_samples(model.support_vectors_), model.dual_coef_[0] < 1 - 1e-9
    assert_allclose(reach[is_free], model.radius_**2, rtol=2e-3)
    assert (reach >= (1 - 2e-3) * model.radius_**2).all()
    assert np.mean(model.predict(X) < 0) >= 0.1 - (1 + is_free.sum()) / n_rows


def test_a_kernel_of_negative_values_has_a_plane_all_the_same(recwarn):
    X = np.random.RandomState(0).rand(100, 5)
    model = OneClassSVM(kernel=lambda X, Z: additive_chi2_kernel(X, Z), nu=0.2).fit(X)
    assert not recwarn.list
    assert 0.1 < np.mean(model.predict(X) < 0) <= 0.2
