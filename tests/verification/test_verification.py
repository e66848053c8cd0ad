import copy

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.datasets import load_iris, make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skl_svm import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM, SoftMarginSVC, certify
from skl_svm.kernels import Gaussian, Linear, Polynomial

X, Y = make_moons(80, noise=0.3, random_state=0)
WEIGHTS = np.arange(80) % 3
FORMAT_1 = """
    kernel_ support_ support_vectors_ n_support_ dual_coef_ intercept_ coding_ margin_ n_iter_
    certificate_ solver_ multiclass_ classes_ class_weight_ n_features_in_
""".split()  # noqa: SIM905


@pytest.fixture
def model():
    return SoftMarginSVC(C=4, class_weight={0: 2}).fit(X, Y, WEIGHTS)


def test_objectives_follow_their_definitions(model):
    beta = model.dual_coef_[0]
    squared_norm = beta @ model.kernel_(model.support_vectors_) @ beta
    slack = np.maximum(0, 1 - (2 * Y - 1) * model.decision_function(X))
    for proof in (model.certificate_, certify(model, X, Y, WEIGHTS)):
        assert proof.primal == pytest.approx(squared_norm / 2 + 4 * (WEIGHTS * (2 - Y)) @ slack)
        assert proof.dual == pytest.approx(abs(beta).sum() - squared_norm / 2)
        assert 0 <= proof.gap < 1e-9
        assert proof.converged


@pytest.mark.parametrize("name", ["dual_coef_", "intercept_"])
@pytest.mark.parametrize("factor", [0.9, 1.1])
def test_a_changed_model_fails(model, name, factor):
    setattr(model, name, factor * getattr(model, name))
    proof = certify(model, X, Y, WEIGHTS)
    assert not proof.converged
    assert proof.gap > 1e-3


def test_another_problem_fails(model):
    assert not certify(model, X, Y).converged
    assert not certify(model, X, 1 - Y, WEIGHTS).converged
    with pytest.raises(ValueError, match="rows that the model was fitted on"):
        certify(model, X[::-1], Y[::-1])
    with pytest.raises(ValueError, match="needs a fitted kernel machine"):
        certify(make_pipeline(StandardScaler()), X, Y)


def test_a_pipeline_is_judged_on_the_rows_that_reach_its_model():
    pipeline = make_pipeline(StandardScaler(), make_pipeline(SoftMarginSVC())).fit(100 * X, Y)
    assert certify(pipeline, 100 * X, Y).converged


def timestamps():
    r = np.random.RandomState(1)
    rows = np.c_[r.randn(1000), 1.7e9 + r.randint(86400, size=1000)]
    return SoftMarginSVC(kernel=Gaussian(1) + Linear()), rows, rows[:, 0] + r.randn(1000) > 0


def narrow_timestamps():
    r = np.random.RandomState(0)
    rows = r.randn(1000, 3)
    labels = rows[:, 0] + r.randn(1000) > 0
    rows[:, 2] = 10 * rows[:, 2] + 1.7e9
    return SoftMarginSVC(1e4, kernel=Gaussian(10) + Linear()), rows, labels


@pytest.mark.parametrize("case", [timestamps, narrow_timestamps])
def test_an_offset_neither_fails_a_right_model_nor_hides_a_wrong_one(case):
    model, rows, labels = case()
    assert certify(model.fit(rows, labels), rows, labels).converged

    # Format 1 kept only `intercept_`, whose rounding is what misled the first release.
    state = {name: getattr(model, name) for name in FORMAT_1} | model.get_params(deep=False)
    wrong = SoftMarginSVC()
    wrong.__setstate__(state | {"format_version": 1, "_fitted_C": model.C})
    error = abs(wrong.decision_function(rows) - model.decision_function(rows)).max()
    assert error > 0.01
    assert certify(wrong, rows, labels).kkt_violation == pytest.approx(error, abs=2e-3)


@pytest.mark.parametrize("kernel", [Gaussian(1) + Linear(), Polynomial(2), Linear()], ids=repr)
def test_scores_that_the_coefficients_do_not_give_fail(kernel):
    """Here every row stays on its right side of the tube, so only kernel values can tell."""
    rows = X + (0 if kernel == Polynomial(2) else [0, 1.7e9])
    y = np.sin(X).sum(axis=1)
    model = SVR(kernel=kernel).fit(rows, y)
    beta, spoiled = model.dual_coef_.copy(), copy.deepcopy(model)
    spoiled.predict = model.predict  # The scores keep to the old coefficients.
    assert certify(spoiled, rows, y).converged
    free = np.flatnonzero(abs(abs(beta[0]) - 0.5) < 0.48)
    beta[0, free[[0, -1]]] += [0.01, -0.01]
    spoiled.dual_coef_ = beta
    assert len(free) > 1
    assert not certify(spoiled, rows, y).converged


MACHINES = [
    lambda **kernel: NuSVC(nu=0.6, **kernel),
    lambda **kernel: SVR(C=3, **kernel),
    lambda **kernel: NuSVR(C=3, nu=0.3, **kernel),
    lambda **kernel: NuSVR(C=3, nu=1, **kernel),
    lambda **kernel: OneClassSVM(nu=0.3, **kernel),
    lambda **kernel: SVDD(nu=0.3, **kernel),
]


@pytest.mark.parametrize("make", MACHINES)
@pytest.mark.parametrize(
    "kernel",
    [Gaussian(1), 2 + Linear(), 1 + Gaussian(1) + 2 * Linear(), Polynomial(2), None],
    ids=repr,
)
def test_every_machine_gets_its_own_certificate_again(make, kernel):
    rows = Polynomial(2)(X + 2) if kernel is None else X + 2
    model = make(kernel=kernel or "precomputed")
    y = Y if is_classifier(model) else 50 + 10 * np.sin(X).sum(axis=1)
    claim = model.fit(rows, y, 2 * WEIGHTS).certificate_
    proof = certify(model, rows, y, 2 * WEIGHTS)
    assert proof.converged
    assert proof.gap >= 0
    assert (proof.primal, proof.dual) == pytest.approx((claim.primal, claim.dual), rel=1e-7)
    assert not certify(model, rows, y, np.where(WEIGHTS, 3, 0)).converged
    if not isinstance(model, SVDD):
        model.intercept_ = model.intercept_ + 0.1
        assert not certify(model, rows, y, 2 * WEIGHTS).converged


@pytest.mark.parametrize("model", [SVC(), NuSVC(kernel="linear")], ids=repr)
def test_many_classes_in_the_layout_of_libsvm(model):
    rows, labels = load_iris(return_X_y=True)
    assert certify(model.fit(rows, labels), rows, labels).converged
    model.intercept_ = model.intercept_ + np.array([0, 0.1, 0])
    assert [each.converged for each in certify(model, rows, labels).machines] == [True, False, True]


def test_a_tube_that_must_hold_every_row():
    model = SVR(C=np.inf, kernel="linear").fit(X, X[:, 0])
    assert certify(model, X, X[:, 0]).converged
    assert not certify(model, X, 1.1 * X[:, 0]).converged


def test_a_tube_of_no_width_whose_sides_cancel():
    constant = np.full(80, 3.0)
    assert certify(NuSVR().fit(X, constant), X, constant).converged


def test_a_far_row_that_is_far_beyond_the_margin_fails_no_linear_model():
    rows, labels = make_moons(1000, noise=0.3, random_state=0)
    rows[0], labels[0] = [1e12, -1e12], 1
    assert certify(SoftMarginSVC(kernel="linear").fit(rows, labels), rows, labels).converged


def test_a_regression_without_support_vectors():
    model = SVR(epsilon=10).fit(X, X[:, 0])
    assert certify(model, X, X[:, 0]).converged
    assert not certify(model, X, 20 * X[:, 0]).converged
