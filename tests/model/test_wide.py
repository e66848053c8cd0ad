"""Linear models on far more columns than rows, judged by the same fit on a precomputed Gram."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold

from skl_svm import SVC, SVDD, SVR, OneClassSVM, SoftMarginSVC, SoftMarginSVCCV, certify
from skl_svm.kernels import Linear


def hashed(n_rows, n_columns=2**16, offset=None, seed=0):
    """Each row has 40 of 3,000 words. With an offset, one more column is full."""
    random = np.random.default_rng(seed)
    words = random.integers(1, 3000, (n_rows, 40)) * 7919 % n_columns
    values = random.random(words.shape)
    if offset is not None:
        words[:, 0], values[:, 0] = 0, values[:, 0] + offset
    places = np.arange(n_rows).repeat(40), words.ravel()
    return sparse.csr_array((values.ravel(), places), (n_rows, n_columns))


def dense_wide(n_rows, n_columns=600):
    X = np.random.default_rng(0).standard_normal((n_rows, n_columns))
    X[:, :10] += np.arange(n_rows)[:, np.newaxis] % 2
    return X


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
@pytest.mark.parametrize("solver", ["smo", "cd"])
@pytest.mark.parametrize("offset", [None, 5.0])
def test_text_is_held_as_its_support_vectors(multiclass, solver, offset):
    X, new, y = hashed(160, offset=offset), hashed(30, offset=offset, seed=1), np.arange(160) % 20
    options = {"multiclass": multiclass, "tol": 1e-9}
    model = SoftMarginSVC(kernel=2 * Linear(), solver=solver, **options).fit(X, y)
    plain = SoftMarginSVC(kernel="precomputed", **options).fit(2 * (X @ X.T).toarray(), y)
    expected = plain.decision_function(2 * (new @ X.T).toarray())
    saved = pickle.dumps(model)
    assert len(saved) < 3 * len(pickle.dumps(X))
    assert_allclose(pickle.loads(saved).decision_function(new), expected, atol=1e-6)
    assert_allclose(model.decision_function(new[:2].toarray()), expected[:2], atol=1e-6)
    assert_allclose(model.intercept_, plain.intercept_, atol=1e-6)
    assert certify(model, X, y).converged


def test_a_far_column_moves_no_score():
    y = np.arange(120) % 12
    near, far = (
        SoftMarginSVC(kernel="linear")
        .fit(hashed(120, offset=offset), y)
        .decision_function(hashed(20, offset=offset, seed=1))
        for offset in (1.0, 1e8)
    )
    assert_allclose(far, near, atol=1e-5)


def test_coef_is_dense_and_can_be_changed():
    X, y = hashed(120), np.arange(120) % 20
    model = SoftMarginSVC(kernel="linear", multiclass="ovr").fit(X, y)
    scores, size = model.decision_function(X), len(pickle.dumps(model))
    assert isinstance(model.coef_, np.ndarray)
    assert_allclose(model.coef_, model.dual_coef_ @ model.support_vectors_, atol=1e-12)
    assert_allclose(X @ model.coef_.T + model.intercept_, scores, atol=1e-12)
    assert len(pickle.dumps(model)) < 10 * size
    unused = sparse.csr_array(([1.0], ([0], [np.setdiff1d(range(99), X.indices)[0]])), (1, 2**16))
    coef = model.coef_.copy()
    coef[:, unused.indices] = 3.0
    model.coef_ = coef
    assert_allclose(model.decision_function(unused)[0], 3 + model.intercept_)
    model.coef_ = 2 * model.coef_
    for each in model, pickle.loads(pickle.dumps(model)):
        assert_allclose(each.decision_function(unused)[0], 6 + model.intercept_)


def test_new_dual_coefficients_leave_the_weights_alone():
    X, y = hashed(120), np.arange(120) % 20
    model = SoftMarginSVC(kernel="linear", multiclass="ovr").fit(X, y)
    scores = model.decision_function(X)
    model.dual_coef_ = 0 * model.dual_coef_
    assert_allclose(model.decision_function(X), scores, atol=1e-12)


@pytest.mark.parametrize("offset", [None, 5.0])
@pytest.mark.parametrize("kind", [SVC, SVR, OneClassSVM, SVDD])
def test_unused_columns_cost_nothing(kind, offset):
    X, y = hashed(90, 2**26, offset), np.arange(90) % 15
    used = np.unique(X.indices)
    narrow = sparse.csr_array((X.data, used.searchsorted(X.indices), X.indptr)).toarray()
    expected = kind(kernel="linear", solver="smo").fit(narrow, y)
    scores = "predict" if kind is SVR else "decision_function"
    model = clone(expected).fit(hashed(90, offset=offset), y)  # It loads the compiled loops.
    tracemalloc.start()
    try:
        found = getattr(model.fit(X, y), scores)(X)
        intercepts = model.intercept_
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20e6
    assert_allclose(found, getattr(expected, scores)(narrow), atol=1e-6)
    assert_allclose(intercepts, expected.intercept_, atol=1e-6)


def test_a_one_class_machine_by_its_support_vectors():
    X, new = hashed(1200, 2**22, 5.0), hashed(20, 2**22, 5.0, seed=1)
    X.indices[X.indices > 0] += np.arange(np.count_nonzero(X.indices)) % 1000  # Words seldom recur.
    model = OneClassSVM(kernel=3 * Linear(), nu=0.5).fit(X)
    by_kernel = 3 * (new @ model.support_vectors_.T) @ model.dual_coef_.T
    expected = by_kernel.toarray()[:, 0] + model.intercept_
    assert_allclose(model.decision_function(new), expected, atol=1e-7)
    assert_allclose((new @ model.coef_.T).toarray()[:, 0] + model.intercept_, expected, atol=1e-7)


def test_svc_shows_sparse_weights():
    X, y = hashed(120), np.arange(120) % 12
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(X, y)
    assert sparse.issparse(model.coef_)
    by_weights = (X @ model.coef_.T).toarray() + model.intercept_
    assert_allclose(by_weights, model.decision_function(X), atol=1e-12)


@pytest.mark.parametrize("n_rows", [60, 280])
@pytest.mark.parametrize("scale", [1.0, 1e7])
def test_wide_rows_reach_the_optimum_of_the_features(n_rows, scale):
    X, y = dense_wide(n_rows), np.arange(n_rows) % 2
    X[:, -1] *= scale
    model = SoftMarginSVC(kernel="linear", C=0.003).fit(X, y)
    exact = SoftMarginSVC(kernel="linear", C=0.003, solver="cd", tol=1e-8).fit(X, y)
    assert model.certificate_.converged
    assert certify(model, X, y).converged
    error = 1e-6 if n_rows <= 256 else model.tol  # Only small fits are promised to be exact.
    assert_allclose(model.decision_function(X), exact.decision_function(X), atol=error)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("scale", [1.0, 1e9])
def test_a_search_of_wide_rows_scores_as_plain_fits_do(n_classes, scale):
    X, y, Cs, folds = dense_wide(48), np.arange(48) % n_classes, [1e-3, 1.0], KFold(4)
    X[:, -1] *= scale
    ours = SoftMarginSVCCV(Cs, kernel="linear", cv=folds).fit(X, y)
    plain = GridSearchCV(SoftMarginSVC(kernel="linear", solver="cd"), {"C": Cs}, cv=folds).fit(X, y)
    for fold in range(4):
        name = f"split{fold}_test_score"
        assert_array_equal(ours.cv_results_[name], plain.cv_results_[name])
