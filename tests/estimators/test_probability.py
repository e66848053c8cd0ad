"""`probability=True`, as a user meets it."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from skl_svm import SVC, HardMarginSVC, NuSVC, SoftMarginSVC, SoftMarginSVCCV
from skl_svm.fitting import calibration

SCHEMES = ["ovo", "ovr", "hierarchical", "joint"]
MODELS = [SoftMarginSVC(), SoftMarginSVCCV([1, 4], sigmas=[3], cv=2), SVC(), NuSVC(nu=0.4)]


def asked(model, **parameters):
    return clone(model).set_params(probability=True, **parameters)


def blobs(n_rows=90, n_classes=3, seed=0):
    centres = 2.0 * np.eye(n_classes)
    return make_blobs(n_rows, centers=centres, random_state=seed)


def noise(n_rows=100):
    r = np.random.RandomState(0)
    return r.randn(n_rows, 10), np.arange(n_rows) % 2


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("multiclass", SCHEMES)
def test_probabilities_are_near_the_truth(multiclass, n_classes):
    X, y = blobs(600, n_classes)
    model = SoftMarginSVC(sigma=5, multiclass=multiclass, probability=True).fit(X, y)
    X, y = blobs(3000, n_classes, seed=1)
    truth = np.exp(2 * X) / np.exp(2 * X).sum(axis=1, keepdims=True)
    found = model.predict_proba(X)
    assert_allclose(found.sum(axis=1), 1)
    assert_allclose(np.log(found), model.predict_log_proba(X), atol=1e-12)
    assert log_loss(y, found) < 1.12 * log_loss(y, truth)


@pytest.mark.parametrize("n_rows", [60, 600])
@pytest.mark.parametrize("model", MODELS, ids=type)
def test_they_change_no_score_and_are_the_same_each_time(model, n_rows):
    X, y = blobs(n_rows)
    first, second = asked(model).fit(X, y), asked(model).fit(X, y)
    assert_array_equal(first.decision_function(X), clone(model).fit(X, y).decision_function(X))
    assert_array_equal(first.predict_proba(X), second.predict_proba(X))
    assert_array_equal(first.predict_proba(X), pickle.loads(pickle.dumps(first)).predict_proba(X))


@pytest.mark.parametrize("model", MODELS, ids=type)
def test_they_are_absent_unless_asked_for(model):
    X, y = blobs()
    model = clone(model).fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert not hasattr(model, "predict_log_proba")
    with pytest.raises(NotFittedError, match="fitted with probability=False"):
        model.set_params(probability=True).predict_proba(X)
    with pytest.raises(ValueError, match="probability must be True or False"):
        model.set_params(probability="yes").fit(X, y)
    assert not hasattr(HardMarginSVC(), "predict_proba")


@pytest.mark.skipif("probability" not in svm.SVC().get_params(), reason="the peer has dropped it")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_sigmoids_and_probabilities_are_near_libsvms(name, n_classes):
    X, y = blobs(600, n_classes)
    keep = (y > 0) | (np.arange(600) % 3 > 0)
    ours = {"SVC": SVC, "NuSVC": NuSVC}[name](probability=True).fit(X[keep], y[keep])
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        peer = getattr(svm, name)(probability=True, random_state=0).fit(X[keep], y[keep])
        assert_allclose(ours.probA_, peer.probA_, rtol=0.1)
        assert_allclose(ours.probB_, peer.probB_, atol=0.1)
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=0.05)


def test_probA_and_probB_give_the_probabilities():
    X, y = blobs()
    model = SVC(probability=True).fit(X, y > 1)
    first = expit(model.probA_ * model.decision_function(X) - model.probB_)
    assert_allclose(model.predict_proba(X)[:, 0], first)
    model = SVC(probability=True, multiclass="ovr").fit(X, y)
    each = expit(-model.probA_ * model.decision_function(X) - model.probB_)
    found = model.predict_proba(X)
    each **= np.log(found[0, 0] / found[0, 1]) / np.log(each[0, 0] / each[0, 1])  # The temperature
    assert_allclose(found, each / each.sum(axis=1, keepdims=True))
    assert SVC().fit(X, y).probA_.shape == SVC().fit(X, y).probB_.shape == (0,)


@pytest.mark.parametrize(("copies", "weight"), [(1, 1), (3, 1), (1, 1000)])
def test_labels_learned_by_heart_give_no_confidence(copies, weight):
    X, y = (np.repeat(each, copies, axis=0) for each in noise())
    model = SoftMarginSVC(100, probability=True).fit(X, y, np.full(len(y), weight))
    assert model.score(X, y) == 1
    assert np.abs(model.predict_proba(X) - 0.5).max() < 0.15


def test_no_fold_starts_from_a_fit_that_saw_its_rows():
    X, y = noise(400)
    model = SoftMarginSVC(100, probability=True, warm_start=True).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="A fold for the probabilities fell short"):
        model.set_params(max_iter=5, tol=0.01).fit(X, y)
    assert model.certificate_.converged
    assert np.abs(model.predict_proba(X) - 0.5).max() < 0.3


def test_one_far_row_does_not_flatten_the_probabilities():
    X, y = blobs(600, 2)
    model = SoftMarginSVC(kernel="linear", probability=True)
    clean = log_loss(y, model.fit(X, y).predict_proba(X))
    model.fit(np.r_[X, [[99999, 0]]], np.r_[y, 0])
    assert log_loss(y, model.predict_proba(X)) < 1.01 * clean


@pytest.mark.parametrize("n_distinct", [4, 10])
def test_a_row_that_keeps_recurring_acts_as_one_row_of_that_weight(n_distinct):
    X, y = blobs(n_distinct, 2)
    model = SoftMarginSVC(10, probability=True)
    expected = model.fit(X, y, np.full(n_distinct, 25)).predict_proba(X)
    model.fit(np.tile(X, (25, 1)), np.tile(y, 25))
    assert_allclose(model.predict_proba(X), expected, atol=1e-6)


def test_a_class_that_is_one_recurring_row_is_trusted():
    X, y = np.tile([[0, 0], [0, 1]], (50, 1)), np.tile([0, 1], 50)
    model = SoftMarginSVC(10, probability=True).fit(X, y)
    assert_allclose(model.predict_proba(X[:2])[:, 1], np.array([1, 51]) / 52, atol=1e-6)


def test_the_form_and_order_of_the_rows_do_not_matter():
    X, y = blobs()
    model, order = SVC(gamma=0.3, probability=True), np.random.RandomState(0).permutation(90)
    expected, K = model.fit(X, y).predict_proba(X), rbf_kernel(X, gamma=0.3)
    for same in [
        model.fit(sparse.csr_array(X), y).predict_proba(X),
        model.fit(X[order] + 1e4, y[order]).predict_proba(X + 1e4),
        model.fit(X, np.array(["c", "b", "a"])[y]).predict_proba(X)[:, ::-1],
        model.set_params(kernel="precomputed").fit(K, y).predict_proba(K),
    ]:
        assert_allclose(same, expected, atol=1e-7)


def test_sample_weights_move_the_prior_and_class_weights_do_not():
    X, y = blobs(600, 2)
    weights, model = np.where(y == 1, 4.0, 1.0), SoftMarginSVC(kernel="linear", probability=True)
    share = np.average(model.fit(X, y, weights).predict_proba(X)[:, 1], weights=weights)
    assert share == pytest.approx(0.8, abs=0.01)
    model.set_params(class_weight={1: 4}).fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.01)


def test_weights_that_sum_to_one_are_shares():
    X, y = blobs()
    shares = SoftMarginSVC(90, probability=True).fit(X, y, np.full(90, 1 / 90))
    plain = SoftMarginSVC(1, probability=True).fit(X, y)
    assert_allclose(shares.predict_proba(X), plain.predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
@pytest.mark.parametrize("multiclass", SCHEMES)
def test_a_class_without_weight_has_no_probability(multiclass, kernel):
    X, y = blobs(80, 4)
    X, keep = (X @ X.T if kernel == "precomputed" else X), y != 1
    part = X[:, keep] if kernel == "precomputed" else X
    model = SoftMarginSVC(kernel=kernel, multiclass=multiclass, probability=True)
    expected = np.insert(model.fit(part[keep], y[keep]).predict_proba(part), 1, 0, axis=1)
    assert_allclose(model.fit(X, y, keep).predict_proba(X), expected, atol=1e-7)


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("multiclass", SCHEMES)
def test_a_tiny_class_is_likeliest_where_it_lies(multiclass, size):
    X, y = blobs(40, 2)
    X, y = np.r_[X, [[-6, -6], [-6, -6.5]][:size]], np.r_[y, [2] * size]
    found = SoftMarginSVC(10, multiclass=multiclass, probability=True).fit(X, y).predict_proba(X)
    assert found[40:, 2].min() > max(0.4, found[:40, 2].max())


@pytest.mark.parametrize("model", [SVC(), SVC(kernel="linear", C=0.01), NuSVC(nu=0.5)], ids=repr)
def test_tiny_data_is_never_reversed(model):
    r = np.random.RandomState(0)
    for n_rows in [2, 3, 4, 5, 6, 7, 8, 11] * 2:
        X, y = r.randn(n_rows, 4), np.arange(n_rows) % 2
        fitted = asked(model).fit(X, y)
        by_score = fitted.predict_proba(X)[np.argsort(fitted.decision_function(X)), 1]
        assert (np.diff(by_score) >= 0).all()


@pytest.mark.parametrize("sizes", [(1, 1), (2, 2), (3, 3), (5, 5), (2, 2, 2)])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_tiny_classes_far_apart_are_likeliest_at_home(kernel, sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = 5 * np.eye(3)[y] + 0.3 * np.random.RandomState(0).randn(len(y), 3)
    found = SVC(kernel=kernel, probability=True).fit(X, y).predict_proba(X)
    assert_array_equal(found.argmax(axis=1), y)


def test_a_nu_that_suits_all_rows_serves_the_folds():
    X, y = blobs(40, 2)
    y = np.where(np.arange(40) < 7, 2, y)
    largest = 2 * 7 / (7 + np.bincount(y).max())
    assert np.isfinite(NuSVC(nu=largest, probability=True).fit(X, y).predict_log_proba(X)).all()

    r = np.random.RandomState(0)
    X = r.randn(60, 1)
    y = X[:, 0] + r.randn(60) > 0
    for nu in np.arange(0.3, 0.9, 0.01):  # Up to the least that has a solution.
        try:
            model = NuSVC(nu=nu, kernel="linear").fit(X, y)
            break
        except ValueError:
            continue
    assert asked(model).fit(X, y).predict_proba([[3]])[0, 1] > 0.7


def test_many_machines_are_scored_block_by_block(monkeypatch):
    X, y = blobs(60, 4)
    expected = SVC(probability=True).fit(X, y).predict_proba(X)
    monkeypatch.setattr(calibration, "BLOCK_VALUES", 4)  # Whole blocks would need 300 MB of rows.
    assert_allclose(SVC(probability=True).fit(X, y).predict_proba(X), expected, atol=1e-9)


@pytest.mark.parametrize("n_rows", [90, 400])
@pytest.mark.parametrize(
    "scoring",
    ["neg_log_loss", "roc_auc_ovr", lambda model, X, y: model.predict_proba(X).std()],
)
def test_the_search_scores_probabilities_as_grid_search_does(scoring, n_rows):
    X, y = blobs(n_rows)
    options = {"scoring": scoring, "cv": 2}
    ours = SoftMarginSVCCV([0.5, 8], sigmas=[3], tol=1e-6, probability=True, **options).fit(X, y)
    single = SoftMarginSVC(sigma=3, tol=1e-6, probability=True)
    peer = GridSearchCV(single, {"C": [0.5, 8]}, **options).fit(X, y)
    scores = [each.cv_results_["mean_test_score"] for each in (ours, peer)]
    assert_allclose(*scores, atol=1e-4)
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("scoring", [None, "f1_macro"])
def test_a_search_by_labels_calibrates_only_its_refit(scoring):
    n_entries, (X, y) = [], load_iris(return_X_y=True)

    def counting(X, Z):
        n_entries.append(len(X) * len(Z))
        return rbf_kernel(X, Z, gamma=0.1)

    def entries_for_probabilities(model):
        counts = []
        for probability in (False, True):
            n_entries.clear()
            options = {"kernel": counting, "solver": "smo", "cache_size": 1e-9}
            model.set_params(probability=probability, **options).fit(X, y)
            counts.append(sum(n_entries))
        return counts[1] - counts[0]

    search = SoftMarginSVCCV([1, 4], cv=2, scoring=scoring)
    found = entries_for_probabilities(search)
    assert found == entries_for_probabilities(SoftMarginSVC(search.C_)) > 0


def test_a_search_by_probabilities_says_that_it_needs_them():
    with pytest.raises(ValueError, match="probability=True"):
        SoftMarginSVCCV(scoring="neg_log_loss").fit(*blobs())


@parametrize_with_checks([SoftMarginSVC(probability=True), SVC(probability=True)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
