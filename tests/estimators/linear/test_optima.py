"""Every loss, penalty and kind of intercept reaches the optimum of its primal, and proves it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_wine

from skl_svm import LinearSVC, LinearSVCCV, LinearSVR, certify, l1_min_c
from tests.estimators.linear.oracle import least_objective, objective

MODELS = [
    *(LinearSVC(penalty, loss) for penalty in ("l2", "l1") for loss in ("squared_hinge", "hinge")),
    LinearSVC(multi_class="crammer_singer"),
    LinearSVR(),
    LinearSVR(epsilon=0.3),
    LinearSVR(loss="squared_epsilon_insensitive"),
    LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.3),
]
INTERCEPTS = [{}, {"fit_intercept": False}, {"intercept_scaling": 2.0}]
every_model = pytest.mark.parametrize("model", MODELS, ids=repr)
every_intercept = pytest.mark.parametrize("intercept", INTERCEPTS, ids=str)


def drawn(model, n_rows, n_columns, seed=0, density=1.0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n_rows, n_columns)) + 1) * (rng.random((n_rows, n_columns)) < density)
    X[0] = 0
    signal = X @ rng.normal(size=(n_columns, 3)) / (n_columns * density) ** 0.5
    signal += 0.3 * rng.normal(size=signal.shape) - signal.mean(axis=0)
    y = signal.argmax(axis=1) if isinstance(model, LinearSVC) else 5 + 3 * signal[:, 0]
    return X, y, rng.uniform(0.5, 2, n_rows)


def assert_proved(model, X, y, s=None):
    """Return the objective. Weak duality makes the two bounds a proof for any size."""
    found = objective(model, X, y, s)
    for proof in model.certificate_, certify(model, X, y, s):
        assert proof.converged
        assert sum(each.primal for each in proof.machines) == pytest.approx(found, rel=1e-6)
        assert 1 - 2e-4 <= sum(each.dual for each in proof.machines) / found <= 1 + 1e-12
    return found


@every_model
@every_intercept
@pytest.mark.parametrize(("n_rows", "n_columns", "C"), [(60, 4, 1), (30, 70, 0.1), (280, 6, 30)])
def test_the_optimum_is_that_of_the_primal(model, intercept, n_rows, n_columns, C):
    X, y, s = drawn(model, n_rows, n_columns)
    model = clone(model).set_params(C=C, **intercept).fit(X, y, s)
    least = least_objective(model, X, y, s)
    assert assert_proved(model, X, y, s) == pytest.approx(least, rel=2e-5)
    assert sum(each.dual for each in model.certificate_.machines) <= least * (1 + 1e-6)


@every_model
@every_intercept
@pytest.mark.parametrize("shape", [(3000, 40, 0.2), (500, 2500, 0.01)], ids=["tall", "wide"])
def test_large_sparse_rows(model, intercept, shape):
    X, y, s = drawn(model, *shape[:2], density=shape[2])
    model, X = clone(model).set_params(**intercept), sparse.csr_array(X)
    assert_proved(model.fit(X, y, s), X, y, s)


@pytest.mark.parametrize(
    ("penalty", "loss", "free", "without"),
    [
        ("l2", "squared_hinge", 55.3646, 56.6132),
        ("l2", "hinge", 48.8757, 50.0228),
        ("l1", "squared_hinge", 58.7082, 59.7434),
        ("l1", "hinge", 51.7219, 52.5987),
    ],
)
def test_raw_breast_cancer(penalty, loss, free, without):
    X, y = load_breast_cancer(return_X_y=True)
    for fit_intercept, least in (True, free), (False, without):
        model = LinearSVC(penalty, loss, fit_intercept=fit_intercept).fit(X, y)
        assert assert_proved(model, X, y) == pytest.approx(least, abs=1e-3)


@every_intercept
def test_crammer_singer_on_raw_wine(intercept):
    X, y = load_wine(return_X_y=True)
    X, y = np.tile(X, (2, 1)), np.tile(y, 2)
    model = LinearSVC(multi_class="crammer_singer", **intercept).fit(X, y)
    assert assert_proved(model, X, y) == pytest.approx(least_objective(model, X, y), rel=1e-4)


@pytest.mark.parametrize("model", MODELS[:5], ids=repr)
@pytest.mark.parametrize("C", [1e-12, 1e-6, 1e5])
def test_extreme_prices(model, C):
    X, y, s = drawn(model, 400, 8)
    assert_proved(clone(model).set_params(C=C).fit(X, y, s), X, y, s)


@pytest.mark.parametrize("model", [LinearSVC(), LinearSVC("l1")], ids=repr)
@pytest.mark.parametrize(("C", "unit"), [(1e4, 1), (1e-3, 1e8)])
def test_wide_rows_at_a_price_that_allows_no_slack(model, C, unit):
    X, y, s = drawn(model, 200, 1200, density=0.02)
    X, y = sparse.csr_array(X * unit), y == 0
    assert_proved(clone(model).set_params(C=C).fit(X, y, s), X, y, s)


def test_a_huge_column_with_an_offset():
    r = np.random.RandomState(0)
    X = r.randn(200, 2)
    y = X[:, 0] + 0.3 * r.randn(200) > 0
    X[:, 1] = 1e7 * (5 + X[:, 1])
    assert assert_proved(LinearSVC().fit(X, y), X, y) == pytest.approx(43.756, abs=1e-3)
    for model in MODELS[1:4]:
        assert_proved(clone(model).fit(X, y), X, y)


def test_the_intercept_of_a_regression_is_free():
    r = np.random.RandomState(0)
    X = r.randn(200, 2)
    y = 900 + X[:, 0] + 0.1 * r.randn(200)
    model = LinearSVR().fit(X, y)
    assert model.intercept_ == pytest.approx([899.99], abs=0.01)
    assert model.score(X, y) == pytest.approx(0.989, abs=1e-3)


@every_model
def test_one_value_of_1e120(model):
    X, y, _ = drawn(model, 60, 3)
    X[5, 1] = 1e120
    with pytest.raises(ValueError, match="overflows"):
        clone(model).fit(X, y)


def test_l1_gives_exact_zeros_and_always_the_same():
    X = np.random.RandomState(0).randn(100, 300)
    y, order = X[:, :3].sum(axis=1) > 0, np.random.RandomState(1).permutation(100)
    model = LinearSVC("l1").fit(X, y)
    assert assert_proved(model, X, y) == pytest.approx(3.95154, abs=1e-5)
    slopes = X.T @ model.dual_coef_.toarray()[0]
    assert_array_equal(model.coef_[0] != 0, np.abs(slopes) > 1 - 1e-6)
    again = LinearSVC("l1", random_state=1).fit(sparse.csc_array(X[order]), y[order])
    assert_array_equal(again.coef_ != 0, model.coef_ != 0)


@every_intercept
@pytest.mark.parametrize("n_classes", [2, 3])
def test_l1_min_c_is_where_the_first_weight_appears(intercept, n_classes):
    X, y, s = drawn(MODELS[0], 200, 4)
    y = y.clip(max=n_classes - 1)
    C = l1_min_c(X, y, sample_weight=s, **intercept)
    below, above = (LinearSVC("l1", C=f * C, **intercept).fit(X, y, s) for f in (0.999, 1.001))
    assert not below.coef_.any()
    assert above.coef_.any() or ("intercept_scaling" in intercept and above.intercept_.any())


def test_l1_min_c_by_hand_and_by_the_peer():
    X = np.random.RandomState(0).randn(200, 3) + 5
    y = X[:, 0] > 6.3
    assert l1_min_c(X, y) == pytest.approx(0.0071273, rel=1e-4)
    for loss in "squared_hinge", "log":
        theirs = svm.l1_min_c(X, y, loss=loss, intercept_scaling=10)
        assert l1_min_c(X, y, loss=loss, intercept_scaling=10) == pytest.approx(theirs)
    with pytest.raises(ValueError, match="Ill-posed"):
        l1_min_c([[1], [1]], [0, 1])


@pytest.mark.parametrize("model", [*MODELS[:3], *MODELS[4:]], ids=repr)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_intercept_scaling_gives_the_numbers_of_liblinear(model, n_classes):
    X, y, _ = drawn(model, 80, 3)
    y = y.clip(max=n_classes - 1) if isinstance(model, LinearSVC) else y
    ours = clone(model).set_params(intercept_scaling=1.5).fit(X, y)
    shared = {k: v for k, v in ours.get_params().items() if k not in ("max_time", "warm_start")}
    shared |= {"tol": 1e-8, "max_iter": 10**6, "random_state": 0}
    theirs = getattr(svm, type(model).__name__)(**shared).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)


@every_model
@every_intercept
def test_certify_notices_a_spoiled_model(model, intercept):
    X, y, _ = drawn(model, 60, 4)
    for name in "coef_", "intercept_", "dual_coef_":
        fitted = clone(model).set_params(**intercept).fit(X, y)
        least, value = objective(fitted, X, y), getattr(fitted, name)
        setattr(
            fitted,
            name,
            value + 0.05 * np.arange(1, 4)[: np.size(value)] if name[0] == "i" else 0.9 * value,
        )
        proof = certify(fitted, X, y)
        assert not proof.converged
        assert sum(each.dual for each in proof.machines) <= least * (1 + 1e-9)


@pytest.mark.parametrize("penalty", ["l1", "l2"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rare_columns_whose_rows_all_leave_the_margin(penalty, form):
    rng = np.random.default_rng(0)
    X = (rng.random((400, 40)) < 0.03) * rng.random((400, 40))
    y, s = X @ rng.normal(size=40) > 0.3, rng.uniform(0.5, 2, 400)
    model = LinearSVC(penalty, C=1000).fit(form(X), y, s)
    assert assert_proved(model, X, y, s) == pytest.approx(least_objective(model, X, y, s), rel=2e-5)


@every_model
def test_scaled_one_hot_columns_in_an_array(model):
    X, y, s = drawn(model, 2400, 60, density=0.05)
    X = 2.0 * (X != 0) - 1
    assert_proved(clone(model).fit(X, y, s), X, y, s)


@every_intercept
@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
@pytest.mark.parametrize("epsilon", [0, 0.1])
def test_a_y_that_lies_far_from_zero(loss, epsilon, intercept):
    model = LinearSVR(loss=loss, epsilon=epsilon, **intercept)
    X, y, s = drawn(model, 40, 3)
    assert_proved(model.fit(X - 1, y + 1000, s), X - 1, y + 1000, s)


@every_model
@pytest.mark.parametrize("factor", [1 / 4, 1.5, 4])
def test_a_warm_start_at_another_c(model, factor):
    X, y, s = drawn(model, 400, 60)
    model = clone(model).set_params(C=0.25, warm_start=True).fit(X, y, s)
    assert_proved(model.set_params(C=0.25 * factor).fit(X, y, s), X, y, s)


def test_a_search_of_linear_programmes():
    X = np.random.default_rng(0).integers(0, 3, (400, 60)).astype(float)
    y = (X - 1) @ np.cos(np.arange(60)) > 0
    assert LinearSVCCV(penalty="l1", loss="hinge", cv=2).fit(X, y).certificate_.converged


def test_few_wide_rows_of_many_classes_are_solved_exactly():
    X, y = np.random.default_rng(0).normal(size=(120, 600)), np.arange(120) % 12
    model = LinearSVC(multi_class="crammer_singer").fit(X, y)
    assert_proved(model, X, y)
    assert certify(model, X, y).kkt_violation < 1e-7
