"""A default fit ends within `tol` of the exact optimum, with no warning, whatever the columns."""

import numpy as np
import pytest
from scipy import sparse

from skl_svm import SGDHinge, SoftMarginSVC
from skl_svm.losses import hinge, multiclass_hinge

pytestmark = pytest.mark.filterwarnings("error")


def rotated_scales(X, rng):
    axes = np.linalg.qr(rng.normal(size=(X.shape[1],) * 2)).Q
    return X * np.logspace(0, 3, X.shape[1]) @ axes


DISTORTIONS = {
    "unscaled": lambda X, rng: X * 10 ** rng.uniform(-2, 4, X.shape[1]) + 2020,
    "factors": lambda X, rng: X + 300 * rng.normal(size=(len(X), 3)) @ rng.normal(size=X[:3].shape),
    "rotated scales": rotated_scales,
    "codes": lambda X, rng: np.where(rng.random(X.shape) < 0.005, -999, X),
    "heavy rows": lambda X, rng: X * rng.lognormal(0, 2, (len(X), 1)),
    "sparse counts": lambda X, rng: sparse.csr_array(np.exp(X).round() * (X > 1.3)),
}


def objective(model, X, y, weights, alpha):
    z = X @ model.coef_.T + model.intercept_
    losses = hinge((2 * y - 1) * z[:, 0]) if z.shape[1] == 1 else multiclass_hinge(z, y)
    return np.average(losses, weights=weights) + alpha / 2 * np.sum(model.coef_**2)


def assert_within_tol(X, y, weights, alpha):
    model = SGDHinge(alpha, random_state=0).fit(X, y, weights)
    exact = SoftMarginSVC(1 / (alpha * weights.sum()), kernel="linear", multiclass="joint")
    least = objective(exact.fit(X, y, weights), X, y, weights, alpha)
    assert model.loss_curve_[-1] == pytest.approx(objective(model, X, y, weights, alpha))
    assert model.loss_curve_[-1] < (1 + model.tol) * least


@pytest.mark.parametrize("distortion", DISTORTIONS)
@pytest.mark.parametrize(("n", "d", "k"), [(600, 12, 2), (300, 8, 4), (60, 90, 2), (45, 30, 3)])
def test_distorted_columns(n, d, k, distortion):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n, d))
    y = (X @ rng.normal(size=(d, k)) + rng.normal(size=(n, k))).argmax(axis=1)
    assert_within_tol(DISTORTIONS[distortion](X, rng), y, rng.exponential(size=n), 1e-3)


@pytest.mark.parametrize("k", [2, 3])
def test_text_with_too_many_rows_and_words_to_factor(k):
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 4000), density=0.004, rng=rng, format="csr")
    assert_within_tol(X, (X @ rng.normal(size=(4000, k))).argmax(axis=1), np.ones(3000), 1e-3)
