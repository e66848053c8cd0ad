"""Gradients against central differences of the scores, and the metrics that they teach."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

from skl_svm import SVC, SVDD, SVR, SVRCV, OneClassSVM, SoftMarginSVCCV, certify
from skl_svm import kernels as k
from skl_svm.inspection import gradients

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.uniform(0.2, 2, (60, 3)), RANDOM.uniform(0.2, 2, (7, 3))
Y, L = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2], RANDOM.normal(size=(3, 2))
KERNELS = [
    k.Linear(),
    k.Bilinear(L @ L.T),
    k.Polynomial(3),
    k.Gaussian(),
    k.Gaussian([1, 2, 3]),
    k.Laplacian(),
    *(k.Matern(nu=nu) for nu in (0.5, 1.5, 2.5)),
    k.ChiSquared(),
    k.Intersection(),
    k.Tanimoto(),
    k.Normalized(k.Polynomial(2)),
    2 * k.Gaussian().on([2, 0]) * k.Laplacian().on(1) + k.exp(0.1 * k.Linear()) ** 2 + k.Linear(),
    k.Mapped(k.Matern() + k.Linear().on(1), L),
    k.Mapped(k.Laplacian(), [2, 0.5]).on([0, 2]),
]


def differences(scores, rows):
    steps = 1e-6 * np.eye(rows.shape[1])
    return np.stack([(scores(rows + h) - scores(rows - h)) / 2e-6 for h in steps], axis=-1)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: repr(kernel)[:40])
@pytest.mark.parametrize("kind", [SVR, SVDD, OneClassSVM])
def test_each_kernel(kernel, kind):
    model = kind(kernel=kernel).fit(X, Y)
    scores = getattr(model, "decision_function", model.predict)
    assert_allclose(gradients(model, NEW), differences(scores, NEW), rtol=1e-5, atol=1e-6)


def test_each_machine_of_sparse_rows():
    model = SVC(decision_function_shape="ovo").fit(sparse.csr_array(X), np.arange(60) % 12)
    found = gradients(model, sparse.csc_array(NEW))
    assert_allclose(found, -differences(model.decision_function, NEW), atol=1e-7)


def test_a_kink_counts_both_sides_and_an_offset_costs_nothing():
    model = SVR(kernel=k.Matern(nu=0.5)).fit(X, Y)
    assert_allclose(gradients(model, X), differences(model.predict, X), atol=1e-5)
    near, far = (SVR(sigma=1).fit(X + offset, Y) for offset in (0, 2**30))
    assert_allclose(gradients(far, NEW + 2**30), gradients(near, NEW), atol=1e-5)


@pytest.mark.parametrize("kernel", [rbf_kernel, "sigmoid", "precomputed"])
@pytest.mark.filterwarnings("ignore:.*semidefinite")
def test_kernels_without_a_formula_are_refused(kernel):
    rows = X @ X.T if kernel == "precomputed" else X
    with pytest.raises(ValueError, match="built-in kernel"):
        gradients(SVR(kernel=kernel).fit(rows, Y), rows)
    with pytest.raises(ValueError, match="built-in kernel"):
        SVRCV(kernel=kernel, metric="full").fit(rows, Y)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("matrix", [L, L[:, 0]], ids=["full", "diagonal"])
def test_a_mapped_kernel_is_the_kernel_on_mapped_rows(form, matrix):
    mapped = X @ matrix if matrix.ndim == 2 else X * matrix
    ours = SVR(kernel=k.Mapped(k.Laplacian(), matrix)).fit(form(X), Y)
    plain = SVR(kernel=k.Laplacian()).fit(mapped, Y)
    assert_allclose(ours.predict(form(X)), plain.predict(mapped), atol=1e-8)
    assert certify(ours, X, Y).converged


def test_a_search_learns_the_one_direction_that_matters():
    X, X_new = RANDOM.normal(size=(2, 250, 10))
    direction = np.repeat([1.0, 0.0], 5) / 5**0.5
    y, y_new = np.sin(2 * X @ direction), np.sin(2 * X_new @ direction)
    plain, diagonal, full = (
        SVRCV([1, 10], epsilons=[0.05], cv=3, metric=metric).fit(X, y)
        for metric in (None, "diagonal", "full")
    )
    assert plain.score(X_new, y_new) < diagonal.score(X_new, y_new) < full.score(X_new, y_new)
    assert diagonal.kernel_.matrix[:5].min() > diagonal.kernel_.matrix[5:].max()
    assert abs(np.linalg.eigh(full.kernel_.matrix)[1][:, -1] @ direction) > 0.99
    assert certify(full, X, y).converged


@pytest.mark.parametrize("metric", ["diagonal", "full"])
def test_a_searchs_metric_has_not_seen_the_held_out_labels(metric):
    X = np.random.default_rng(1).normal(size=(120, 200))
    assert SoftMarginSVCCV(metric=metric, cv=3).fit(X, np.arange(120) % 2).best_score_ < 0.75
