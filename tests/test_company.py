"""Our estimators inside scikit-learn's meta-estimators, and on data frames."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris, make_blobs, make_classification
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import HalvingGridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skl_svm import HardMarginSVC, SGDHinge, SoftMarginSVC, SoftMarginSVCCV

SCHEMES = ["ovo", "ovr", "hierarchical", "joint"]
LINEAR = [
    *(SoftMarginSVC(kernel="linear", multiclass=scheme) for scheme in SCHEMES),
    SoftMarginSVCCV([1, 10], kernel="linear", cv=2),
    HardMarginSVC(kernel="linear"),
    SGDHinge(alpha=0.01, random_state=0),
]
EVERY = [
    *(SoftMarginSVC(multiclass=scheme) for scheme in SCHEMES),
    SoftMarginSVCCV([1, 10], sigmas=[8], cv=2),
    HardMarginSVC(),
    LINEAR[-1],
]


def blobs(n_rows=60, seed=0):
    """Three named classes, far apart in columns 1 and 3. The other three columns are noise."""
    X, y = make_blobs(
        n_rows, centers=[[0, 0, 0, 0, 0], [0, 9, 0, 0, 0], [0, 0, 0, 9, 0]], random_state=seed
    )
    return X, np.array(["c", "a", "b"])[y]


def noisy(n_rows=120):
    return make_classification(n_rows, 6, n_informative=4, n_redundant=0, random_state=0)


@pytest.mark.parametrize("method", ["sigmoid", "temperature"])
def test_calibrated_probabilities_equal_those_of_svc(method):
    if method == "temperature":
        pytest.importorskip("sklearn", "1.8")
    X, y = noisy()
    ours, peer = (
        CalibratedClassifierCV(model, method=method, cv=3, ensemble=False).fit(X, y)
        for model in (SoftMarginSVC(gamma=0.1), SVC(gamma=0.1, tol=1e-9))
    )
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("model", EVERY, ids=repr)
def test_calibration_gives_each_class_its_own_column(model):
    calibrated = CalibratedClassifierCV(model, cv=2).fit(*blobs())
    X, y = blobs(seed=1)
    assert_array_equal(calibrated.predict(X), y)
    assert log_loss(y, calibrated.predict_proba(X)) < np.log(3) / 3


def test_bagging_by_weights_equals_fits_on_the_drawn_rows():
    X, y = noisy()
    bag = BaggingClassifier(SoftMarginSVC(), 3, max_features=4, random_state=0).fit(X, y)
    scores = [
        SoftMarginSVC().fit(X[rows][:, columns], y[rows]).decision_function(X[:, columns])
        for rows, columns in zip(bag.estimators_samples_, bag.estimators_features_, strict=True)
    ]
    assert_allclose(bag.decision_function(X), np.mean(scores, axis=0), atol=1e-6)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("model", EVERY, ids=repr)
def test_bagging_survives_a_bag_that_misses_a_class(model):
    X, y = blobs(30)
    X, y = np.vstack([X, [0, 9, 0, 9, 0]]), np.append(y, "ab")
    bag = BaggingClassifier(model, 4, random_state=0).fit(X, y)
    assert any(30 not in rows for rows in bag.estimators_samples_)
    assert_array_equal(bag.predict(X[:30]), y[:30])
    assert_array_equal(bag.classes_[bag.decision_function(X[:30]).argmax(axis=1)], y[:30])


def test_stacking_equals_that_of_svc():
    X, y = noisy()
    ours, peer = (
        StackingClassifier(
            [("gaussian", kind(gamma=0.1, tol=1e-8)), ("linear", kind(kernel="linear", tol=1e-8))],
            LogisticRegression(tol=1e-10),
            cv=3,
        ).fit(X, y)
        for kind in (SoftMarginSVC, SVC)
    )
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-4)


def test_a_stack_made_only_of_our_estimators():
    named = [(str(position), model) for position, model in enumerate(EVERY)]
    stack = StackingClassifier(named, SoftMarginSVC(), cv=2).fit(*blobs())
    X, y = blobs(seed=1)
    assert stack.transform(X).shape == (len(X), 3 * len(EVERY))
    assert_array_equal(stack.predict(X), y)


@pytest.mark.parametrize("model", LINEAR, ids=repr)
def test_rfe_keeps_the_informative_columns(model):
    assert RFE(model, n_features_to_select=2).fit(*blobs()).get_support(True).tolist() == [1, 3]


def test_rfe_ranks_as_it_does_with_svc():
    ours, peer = (
        RFE(kind(kernel="linear", tol=1e-8), n_features_to_select=1).fit(*noisy())
        for kind in (SoftMarginSVC, SVC)
    )
    assert_array_equal(ours.ranking_, peer.ranking_)


def test_a_halving_search_scores_as_it_does_with_svc():
    grid = {"C": [0.3, 3], "gamma": [0.01, 0.1, 1]}
    ours, peer = (
        HalvingGridSearchCV(kind(tol=1e-8), grid, cv=2, random_state=0).fit(*noisy(180))
        for kind in (SoftMarginSVC, SVC)
    )
    assert ours.n_iterations_ > 1
    assert_allclose(ours.cv_results_["mean_test_score"], peer.cv_results_["mean_test_score"])
    assert ours.best_params_ == peer.best_params_


@pytest.mark.parametrize("model", [*LINEAR, SoftMarginSVC(C=10)], ids=repr)
def test_a_text_pipeline(model):
    topics = {
        "food": "bread cheese soup onion salt",
        "sea": "wave sail harbour tide anchor",
        "sky": "cloud star moon comet dawn",
    }
    rng = np.random.default_rng(0)
    y = np.tile(list(topics), 10)
    texts = ["the " + " and ".join(rng.choice(topics[topic].split(), 3)) for topic in y]
    pipeline = make_pipeline(TfidfVectorizer(), clone(model)).fit(texts, y)
    unseen = ["a comet and the moon", "salt in the onion soup", "sail with the tide"]
    assert pipeline.predict(unseen).tolist() == ["sky", "food", "sea"]


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
@pytest.mark.parametrize("model", [SoftMarginSVC(), *EVERY[-3:]], ids=repr)
def test_a_frame_of_mixed_types_gives_the_model_of_its_array(library, model):
    X, y = blobs()
    columns = {"float": X[:, 1], "int": X[:, 3].round().astype(int), "bool": X[:, 0] > 0}
    weights = np.arange(len(y)) % 3 + 1
    array, frame = np.column_stack(list(columns.values())), library.DataFrame(columns)
    expected = clone(model).fit(array, y, weights)
    found = clone(model).fit(frame, library.Series(y), library.Series(weights))
    assert found.feature_names_in_.tolist() == list(columns)
    assert_array_equal(found.decision_function(frame), expected.decision_function(array))
    assert_array_equal(found.predict(frame), expected.predict(array))
    with pytest.raises(ValueError, match="same order"):
        found.predict(frame[["int", "float", "bool"]])


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_names_and_categorical_labels_pass_through_a_pipeline(output):
    X, y = load_iris(return_X_y=True, as_frame=True)
    labels = y.map({0: "z", 1: "y", 2: "x"}).astype("category")
    scaler = StandardScaler().set_output(transform=output)
    pipeline = make_pipeline(scaler, SoftMarginSVC(gamma=0.25)).fit(X, labels)
    assert pipeline[-1].feature_names_in_.tolist() == X.columns.tolist()
    peer = make_pipeline(StandardScaler(), SVC(gamma=0.25)).fit(X, labels)
    assert_array_equal(pipeline.predict(X), peer.predict(X))
