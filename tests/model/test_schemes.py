"""What holds in every multiclass scheme."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from skl_svm import HardMarginSVC, NotSeparableError, SoftMarginSVC, certify
from skl_svm.inspection import Role, margins
from skl_svm.kernels import Gaussian

X, y = make_blobs(48, 3, centers=4, cluster_std=4, random_state=0)
NEW = np.random.default_rng(0).uniform(-12, 12, (200, 3))
MANY = make_blobs(900, 6, centers=5, cluster_std=5, random_state=0)


@pytest.fixture(params=["ovo", "ovr", "hierarchical", "joint"])
def scheme(request):
    return request.param


def test_one_vs_rest_matches_scikit_learn():
    rows, labels = MANY
    ours = SoftMarginSVC(gamma=0.01, tol=1e-7, multiclass="ovr").fit(rows, labels)
    theirs = OneVsRestClassifier(SVC(gamma=0.01, tol=1e-7)).fit(rows, labels)
    assert_allclose(ours.decision_function(rows), theirs.decision_function(rows), atol=1e-4)


def test_two_classes_fit_the_binary_problem(scheme):
    expected = SoftMarginSVC().fit(X, y > 1).decision_function(NEW)
    model = SoftMarginSVC(multiclass=scheme).fit(X, y > 1)
    assert_array_equal(model.decision_function(NEW), expected)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_weights_are_repeats_whatever_the_classes_are_called(scheme, kernel):
    weights, names = np.arange(len(y)) % 3, np.array(["owl", "cat", "yak", "ant"])
    model = SoftMarginSVC(kernel=kernel, multiclass=scheme)
    expected = model.fit(X, y, weights).decision_function(NEW)
    predicted = names[model.predict(NEW)]
    model.fit(X.repeat(weights, axis=0), names[y].repeat(weights))
    assert_allclose(model.decision_function(NEW), expected[:, names.argsort()], atol=1e-8)
    assert_array_equal(model.predict(NEW), predicted)


def test_precomputed_and_sparse_rows_give_the_same_model(scheme):
    kernel = Gaussian(8)
    expected = SoftMarginSVC(kernel=kernel, multiclass=scheme).fit(X, y)
    model = SoftMarginSVC(kernel="precomputed", multiclass=scheme).fit(kernel(X), y)
    scores = expected.decision_function(NEW)
    assert_allclose(model.decision_function(kernel(NEW, X)), scores, atol=1e-8)
    assert_array_equal(model.predict(kernel(NEW, X)), expected.predict(NEW))
    model.set_params(kernel=kernel).fit(sparse.csr_array(X), y)
    assert_allclose(model.decision_function(sparse.csr_array(NEW)), scores, atol=1e-8)


def test_class_with_one_row(scheme):
    rows, labels = np.vstack([X, [40, 40, 40]]), np.append(y, 4)
    model = SoftMarginSVC(100, multiclass=scheme).fit(rows, labels)
    assert model.predict(rows[-1:]) == 4


@pytest.mark.parametrize("absent", [[1], [0, 2]])
def test_class_without_weight_is_left_out(scheme, absent):
    kept = ~np.isin(y, absent)
    model = SoftMarginSVC(multiclass=scheme).fit(X, y, kept)
    expected = SoftMarginSVC(multiclass=scheme).fit(X[kept], y[kept]).predict(NEW)
    assert_array_equal(model.predict(NEW), expected)
    assert_array_equal(model.decision_function(NEW).argmax(axis=1), expected)
    assert certify(model, X, y, kept).converged
    assert np.isnan(margins(model, X, y).functional[~kept]).all()


def test_overlapping_classes_are_named(scheme):
    rows = [[0, 0], [2, 0], [1, 0], [1, 9], [1, -9]]
    with pytest.raises(NotSeparableError, match="'ant'") as caught:
        HardMarginSVC(kernel="linear", multiclass=scheme).fit(rows, ["ant", "ant", *"bcd"])
    assert {"ant", "b"} <= set(caught.value.classes)


def test_hard_margin_keeps_every_row_out(scheme):
    model = HardMarginSVC(multiclass=scheme).fit(X, y)
    assert margins(model, X, y).functional.min() == pytest.approx(1)
    assert certify(model, X, y).converged


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_large_fit_is_certified_and_the_same_on_any_threads(scheme, kernel):
    rows, labels = MANY
    model = SoftMarginSVC(0.1, kernel=kernel, multiclass=scheme)
    with threadpool_limits(1):
        serial = model.fit(rows, labels).decision_function(rows)
    with threadpool_limits(3):
        assert_array_equal(model.fit(rows, labels).decision_function(rows), serial)
    proof = certify(model, rows, labels)
    assert proof.converged
    assert 0 <= proof.gap < 1e-2 * proof.primal

    many_new = np.random.default_rng(0).uniform(-12, 12, (20_000, 6))  # Enough for float32.
    reloaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(reloaded.predict(many_new), model.decision_function(many_new).argmax(axis=1))


def test_roles_follow_the_support_vectors(scheme):
    model = SoftMarginSVC(multiclass=scheme).fit(X, y)
    found = margins(model, X, y)
    idle = found.role == Role.NOT_SUPPORT
    assert_array_equal(np.flatnonzero(~idle), np.sort(model.support_))
    assert found.functional[idle].min() >= 1 - 1e-9
    assert found.functional[~idle].max() <= 1 + 1e-9
