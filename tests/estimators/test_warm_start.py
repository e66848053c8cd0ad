"""A warm start saves steps, and ends at the optimum whatever has changed."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_classification
from sklearn.exceptions import ConvergenceWarning

from skl_svm import SVR, OneClassSVM, QuantileSVR, SoftMarginSVC, certify
from skl_svm.kernels import Gaussian

X, Y = make_classification(420, 6, n_informative=4, n_classes=3, flip_y=0.1, random_state=0)
RNG = np.random.default_rng(0)
SCHEMES = ["ovo", "ovr", "hierarchical", "joint"]


def assert_optimal(model, X, y, weights=None):
    proof = certify(model, X, y, weights)
    cold = clone(model).fit(X, y, weights).certificate_
    assert proof.kkt_violation <= 1.5 * model.tol
    for warm_machine, cold_machine in zip(proof.machines, cold.machines, strict=True):
        assert warm_machine.dual == pytest.approx(cold_machine.dual, rel=1e-3)


@pytest.mark.parametrize("multiclass", SCHEMES)
def test_the_same_problem_takes_no_steps_even_after_a_pickle(multiclass):
    model = SoftMarginSVC(multiclass=multiclass, tol=1e-4, warm_start=True).fit(X, Y)
    model = pickle.loads(pickle.dumps(model)).set_params(tol=1e-3).fit(X, Y)
    assert model.n_iter_.sum() == 0
    assert_optimal(model.set_params(C=3).fit(X, Y), X, Y)


@pytest.mark.parametrize("C", [9.0, 11.0])
def test_a_near_C_takes_fewer_steps(C):
    model = SoftMarginSVC(10, warm_start=True).fit(X, Y).set_params(C=C).fit(X, Y)
    assert model.n_iter_.sum() < clone(model).fit(X, Y).n_iter_.sum()
    assert_optimal(model, X, Y)


def test_sparse_coefficients_of_many_classes():
    rows, y = make_blobs(360, centers=12, cluster_std=2, random_state=0)
    model = SoftMarginSVC(warm_start=True).fit(rows, y)
    assert model.fit(rows, y).n_iter_.sum() == 0


def test_fits_that_stop_short_add_up_to_a_whole_one():
    model = SoftMarginSVC(10, max_time=1e-9, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.fit(X, Y == 0)
    duals = [model.certificate_.dual]
    for _ in range(3):
        with pytest.warns(ConvergenceWarning, match="max_iter"):
            model.set_params(max_time=None, max_iter=50).fit(X, Y == 0)
        duals.append(model.certificate_.dual)
    assert np.all(np.diff(duals) > 0)
    assert_optimal(model.set_params(max_iter=None).fit(X, Y == 0), X, Y == 0)


CHANGES = {
    "other rows": (RNG.normal(size=X.shape), Y, None),
    "fewer rows": (X[:300], Y[:300], None),
    "more rows": (np.vstack([X, X[:50] + 1]), np.r_[Y, Y[:50]], None),
    "fewer columns": (X[:, :3], Y, None),
    "sparse": (sparse.csr_array(X), Y, None),
    "shuffled labels": (X, RNG.permutation(Y), None),
    "renamed classes": (X, 2 - Y, None),
    "two classes": (X, Y == 0, None),
    "weights": (X, Y, RNG.integers(0, 3, len(Y)) * 10.0 ** RNG.integers(-2, 2, len(Y))),
    "a class without weight": (X, Y, (Y > 0) * 1.0),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}, {"multiclass": "joint"}], ids=str)
def test_changed_data(options, change):
    model = SoftMarginSVC(warm_start=True, **options).fit(X, Y)
    assert_optimal(model.fit(*CHANGES[change]), *CHANGES[change])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("multiclass", ["ovr", "joint"])
def test_a_start_with_one_sign_only(kernel, multiclass):
    model = SoftMarginSVC(kernel=kernel, multiclass=multiclass, warm_start=True).fit(X, Y)
    weights = np.ones(len(Y))
    weights[model.support_[model.n_support_[0] :]] = 0
    assert_optimal(model.fit(X, Y, weights), X, Y, weights)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"C": 1e6, "sigma": 30}, {"C": 1e6, "sigma": 0.3}),
        ({"C": 1e6}, {"C": 1e-6}),
        ({"C": 1e-6}, {"C": 1e6}),
        ({"C": 1e-6, "kernel": "linear"}, {"C": 1e4}),
        ({"C": 100}, {"kernel": "linear"}),
    ],
)
def test_a_start_that_is_far_off(first, second):
    model = SoftMarginSVC(warm_start=True, **first).fit(X, Y == 0)
    assert_optimal(model.set_params(**second).fit(X, Y == 0), X, Y == 0)


def test_sparse_rows_that_turn_dense_start_warm():
    model = SoftMarginSVC(tol=1e-4, warm_start=True).fit(sparse.csr_array(X), Y)
    assert model.set_params(tol=1e-3).fit(X, Y).n_iter_.sum() == 0


def test_a_precomputed_kernel_that_has_changed():
    model = SoftMarginSVC(kernel="precomputed", warm_start=True).fit(Gaussian(3)(X), Y)
    K = 100 * Gaussian(1)(X[::-1])
    assert_optimal(model.fit(K, Y), K, Y)


@pytest.mark.parametrize("options", [{"solver": "cvxopt", "warm_start": True}, {"solver": "smo"}])
def test_cvxopt_and_the_default_start_cold(options):
    model = SoftMarginSVC(**options).fit(X[:100], Y[:100])
    assert model.n_iter_.tolist() == model.fit(X[:100], Y[:100]).n_iter_.tolist()


MACHINES = [SoftMarginSVC(), SoftMarginSVC(multiclass="joint"), SVR(), QuantileSVR([0.2, 0.7])]


@pytest.mark.parametrize("model", [*MACHINES, OneClassSVM()], ids=repr)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_shuffled_rows_take_no_steps(model, form):
    model = clone(model).set_params(tol=1e-4, warm_start=True, sigma=3).fit(X, Y)
    order = RNG.permutation(len(Y))
    assert np.sum(model.set_params(tol=1e-3).fit(form(X[order]), Y[order]).n_iter_) == 0


@pytest.mark.parametrize("model", [MACHINES[0], *MACHINES[2:], OneClassSVM()], ids=repr)
def test_deleted_and_relabelled_rows_leave_no_trace(model):
    model = clone(model).set_params(warm_start=True).fit(X, Y)
    deleted = model.support_[[0, -1]]
    rows, y = np.delete(X, deleted, axis=0)[::-1], np.delete(Y, deleted)[::-1].copy()
    y[7] = (y[7] + 1) % 3
    assert np.sum(model.fit(rows, y).n_iter_) < np.sum(clone(model).fit(rows, y).n_iter_)
    assert_optimal(model, rows, y)
    assert not any(cell.tobytes() in pickle.dumps(model) for cell in X[deleted, 0])


def test_copies_of_a_row_each_find_their_own():
    rows, order = X.round() // 2, RNG.permutation(len(Y))
    model = SoftMarginSVC(tol=1e-4, warm_start=True).fit(rows, Y).set_params(tol=1e-3)
    assert model.fit(rows[order], Y[order]).n_iter_.sum() == 0
