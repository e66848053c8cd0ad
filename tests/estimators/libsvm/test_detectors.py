"""OneClassSVM and SVDD: who is outside, and the geometry of the plane and the ball."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm

from skl_svm import SVDD, OneClassSVM
from skl_svm.kernels import Bilinear, Gaussian, Linear, Polynomial

X = np.random.RandomState(0).randn(200, 2)
KERNELS = [
    Gaussian(2),
    Linear(),
    3 + 2 * Linear(),
    Bilinear([[2, 1], [1, 2]]),
    Polynomial(2),
    2 + Gaussian(1) + Linear(),
]
both = pytest.mark.parametrize("kind", [OneClassSVM, SVDD])


@both
def test_rows_on_the_boundary_are_inside(kind):
    assert np.mean(kind(nu=0.01, gamma=5).fit_predict(X) < 0) <= 0.01


@both
@pytest.mark.parametrize("kernel", [*KERNELS, Gaussian(0.3)], ids=repr)
@pytest.mark.parametrize("nu", [0.01, 0.3])
@pytest.mark.parametrize("n_rows", [50, 800])
def test_nu_bounds_the_weight_outside_and_that_of_the_support(kind, kernel, nu, n_rows):
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(n_rows, 2)) + 4, rng.exponential(size=n_rows)
    model = kind(nu=nu, kernel=kernel)
    outside = model.fit_predict(rows, sample_weight=weights) < 0
    assert weights[outside].sum() <= nu * weights.sum() <= weights[model.support_].sum()
    one_by_one = [model.predict(rows[[row]])[0] < 0 for row in model.support_[:30]]
    assert_array_equal(one_by_one, outside[model.support_[:30]])


@both
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("n_rows", [1, 10, 300])
def test_equal_rows_are_inside(kind, kernel, n_rows):
    assert_array_equal(kind(kernel=kernel).fit_predict(np.tile([0.3, 1.7], (n_rows, 1))), 1)


@both
@pytest.mark.parametrize("copies", [1, 2])
def test_a_nu_of_one(kind, copies):
    model = kind(nu=1).fit(np.tile(X, (copies, 1)))
    assert_allclose(model.dual_coef_, np.ones((1, 200 * copies)))
    assert np.isfinite(model.offset_).all()
    assert 0 <= model.decision_function(X).max() < model.tol


@both
@pytest.mark.parametrize("weight", [1e-6, 1e6])
@pytest.mark.parametrize("solver", ["auto", "smo"])
def test_the_unit_of_the_weights_does_not_matter(kind, weight, solver):
    model = kind(nu=0.1, solver=solver)
    assert_array_equal(
        model.fit_predict(X, sample_weight=np.full(200, weight)), model.fit_predict(X)
    )


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_plane_keeps_the_terms_that_a_classifier_may_drop(kernel, form):
    rows = X[:60] + 3
    model, K = OneClassSVM(kernel=kernel).fit(form(rows)), kernel(rows)
    peer = svm.OneClassSVM(kernel="precomputed", tol=1e-9).fit(K)
    assert_allclose(model.score_samples(rows), peer.score_samples(K), rtol=1e-4)
    assert_allclose(model.offset_, peer.offset_, rtol=1e-4)
    beta = sparse.csr_array(model.dual_coef_).toarray()[0]
    assert_allclose(model.score_samples(rows), beta @ K[model.support_])
    assert model.certificate_.dual == pytest.approx(-beta @ kernel(rows[model.support_]) @ beta / 2)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_the_ball_meets_its_optimality_conditions(kernel):
    rows = X[:60] + 3
    model, K = SVDD(kernel=kernel, nu=0.21).fit(rows), kernel(rows)
    beta = np.zeros(60)
    beta[model.support_] = model.dual_coef_[0]
    shares = beta / (0.21 * 60)
    squared = K.diagonal() - 2 * K @ shares + shares @ K @ shares
    assert shares.sum() == pytest.approx(1)
    assert_allclose(model.score_samples(rows), -squared, atol=1e-8)
    assert squared[beta < 1].max() == pytest.approx(model.radius_**2)
    assert squared[beta > 0].min() == pytest.approx(model.radius_**2)
    by_intercept = 2 * (K @ beta + model.intercept_) / beta.sum() - K.diagonal()
    assert_allclose(model.decision_function(rows), by_intercept, atol=1e-8)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_the_circle_through_a_right_triangle(offset):
    rows = np.array([[0, 0], [6, 0], [0, 8], [1, 1], [3, 3]]) + offset
    model = SVDD(kernel="linear", nu=0.1).fit(rows)
    assert model.radius_ == pytest.approx(5)
    assert_allclose(model.coef_ / model.dual_coef_.sum(), np.add([[3, 4]], offset))
    assert_allclose(model.decision_function(np.add([[3, 4], [3, 10]], offset)), [25, -11])


def test_with_a_gaussian_the_ball_has_the_planes_boundary():
    ball, plane = (kind(nu=0.2).fit(X) for kind in (SVDD, OneClassSVM))
    assert_allclose(ball.decision_function(2 * X), plane.decision_function(2 * X) / 20, atol=1e-9)


def test_a_precomputed_ball_needs_the_diagonal_where_that_varies():
    K, expected = X @ X.T, SVDD(kernel="linear", nu=0.1).fit(X)
    model = SVDD(kernel="precomputed", nu=0.1)
    assert_array_equal(model.fit_predict(K), expected.predict(X))
    found = model.decision_function(K[:5], diagonal=K.diagonal()[:5])
    assert_allclose(found, expected.decision_function(X[:5]))
    with pytest.raises(ValueError, match="diagonal="):
        model.predict(K[:5])
    with pytest.raises(ValueError, match="only to"):
        expected.predict(X[:1], diagonal=[1])
