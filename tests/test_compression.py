"""A compressed model predicts as its original does on new rows, and says truly how nearly."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skl_svm as ours
from skl_svm import compress
from skl_svm import kernels as k

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.uniform(0, 3, (800, 2)), RANDOM.uniform(0, 3, (3000, 2))
RESPONSE = np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * RANDOM.normal(size=800)
TWO, THREE = RESPONSE > 1.5, np.digitize(RESPONSE, [1, 2])


def change(model, smaller, rows):
    expected, found = model.predict(rows), smaller.predict(rows)
    return (
        np.std(found - expected) / np.std(expected)
        if is_regressor(model)
        else np.mean(found != expected)
    )


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (ours.SVC(), THREE),
        *(
            (ours.SoftMarginSVC(multiclass=name), THREE)
            for name in ("ovr", "hierarchical", "joint")
        ),
        (ours.SVC(kernel=k.Gaussian() + k.Linear()), TWO),
        (ours.SVC(kernel=k.ChiSquared()), TWO),
        (ours.SVC(kernel=k.Normalized(k.Matern().on(0) + k.Gaussian().on(1))), TWO),
        (ours.SVR(), RESPONSE),
        (ours.QuantileSVR([0.2, 0.8]), RESPONSE),
        (ours.OneClassSVM(nu=0.2), None),
        (ours.SVDD(nu=0.2), None),
        (ours.SoftMarginSVCCV([1, 10], sigmas=[1], cv=2), TWO),
        (make_pipeline(StandardScaler(), GridSearchCV(ours.SVC(), {"C": [1, 10]})), TWO),
    ],
    ids=lambda each: repr(each)[:60] if hasattr(each, "fit") else "",
)
def test_each_kind_of_model(model, y):
    model = clone(model).fit(X, y)
    before, smaller = model.predict(NEW), pickle.loads(pickle.dumps(compress(model, X, 15)))
    assert type(smaller) is type(model)
    assert_allclose(model.predict(NEW), before)
    assert change(model, smaller, NEW) < 0.015
    inner = smaller[-1].best_estimator_ if hasattr(smaller, "steps") else smaller
    assert inner.support_vectors_.shape == (15, 2)
    assert inner.compression_["n_rows_judged"] == 160
    assert not hasattr(inner, "certificate_")
    with pytest.raises(ValueError, match="compressed"):
        ours.certify(smaller, X, y)


def test_probabilities_and_the_attributes_that_give_the_scores():
    model = ours.SVC(probability=True, decision_function_shape="ovo").fit(
        sparse.csr_array(X), THREE
    )
    smaller = compress(model, sparse.coo_array(X), 20)
    assert np.abs(smaller.predict_proba(NEW) - model.predict_proba(NEW)).mean() < 0.003
    plain = (
        smaller.kernel_(NEW, smaller.support_vectors_) @ smaller.dual_coef_.T + smaller.intercept_
    )
    assert_allclose(smaller.decision_function(NEW), plain, atol=1e-7)
    assert not hasattr(smaller.set_params(warm_start=True).fit(X, THREE), "compression_")


def test_moving_the_vectors_beats_picking_them():
    moved, picked = (
        compress(ours.SVR(kernel=kernel).fit(X, RESPONSE), X, 5).compression_["change"]
        for kernel in (k.Gaussian(2), lambda A, B: k.Gaussian(2)(A, B))
    )
    assert moved < picked / 2


@pytest.mark.parametrize("most", [0.3, 0.01])
def test_a_change_that_the_user_can_bear(most):
    model = ours.SVR(gamma=3).fit(X, RESPONSE)
    smaller = compress(model, X, max_change=most)
    assert smaller.compression_["change"] <= most
    assert smaller.compression_["change"] == pytest.approx(change(model, smaller, NEW), rel=0.5)
    assert len(smaller.support_) < len(model.support_) / 4


def test_far_rows_stay_alarms():
    for kind in ours.OneClassSVM, ours.SVDD:
        assert compress(kind(nu=0.1, sigma=0.3).fit(X), X, 3).predict([[50, 50]]) == -1


def test_strings_and_a_precomputed_kernel_pick_rows():
    texts = ["".join(RANDOM.choice(list("ab"), 9)) for _ in range(300)]
    y = [text.count("ab") + RANDOM.normal() for text in texts]
    kernel = k.Normalized(k.Spectrum(2))
    for model, rows in (
        (ours.SVR(kernel=kernel), texts),
        (ours.SVR(kernel="precomputed"), kernel(texts)),
    ):
        smaller = compress(model.fit(rows, y), rows, 10)  # There are four features.
        assert_allclose(smaller.predict(rows), model.predict(rows), atol=1e-4)
        assert len(smaller.support_) == 10


def test_the_parts_of_an_automatic_model_share_the_count():
    model = ours.AutoSVC().fit(X, TWO)
    smaller = compress(model, X.tolist(), 60)
    assert sum(len(part.support_) for part in smaller.estimators_) <= 60
    assert change(model, smaller, NEW) < 0.02


@pytest.mark.parametrize("model", [ours.SVC(kernel="linear"), ours.SVC(C=100)], ids=str)
def test_a_model_with_nothing_to_gain_stays_whole(model):
    smaller = compress(model.fit(X, X[:, 0] > 1), X, 5 if model.C == 1 else 500)
    assert smaller.compression_["change"] == 0
    assert smaller.certificate_.converged


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({}, "either"), ({"n_vectors": 0}, "n_vectors"), ({"n_vectors": 100}, "needs 126")],
)
def test_bad_requests(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        compress(ours.SVC().fit(X, TWO), X[:50], **arguments)
