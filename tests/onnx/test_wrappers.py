"""Inside scikit-learn's wrappers, under skl2onnx's options, on no rows and many vectors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skl_svm import SVC, SVDD, SVR, AutoSVR, LinearSVC, LinearSVR, compress, register_onnx
from tests.onnx.test_export import CODES, ESTIMATORS, NEW, X, assert_same, run, to_onnx

ROWS, SURE = NEW[:200].astype(np.float32), SVC(probability=True)
WRAPPERS = [
    CalibratedClassifierCV(SVC(), cv=2),
    CalibratedClassifierCV(LinearSVC(), cv=2),
    OneVsRestClassifier(SVC()),
    OneVsRestClassifier(SURE),
    OneVsOneClassifier(SVC()),
    ensemble.BaggingClassifier(SURE, 3, random_state=0),
    ensemble.VotingClassifier([("a", SURE), ("b", SURE)], voting="soft", flatten_transform=False),
    ensemble.StackingClassifier([("a", SURE), ("b", clone(SURE).set_params(C=9))], cv=2),
]


@pytest.mark.parametrize("wrapper", WRAPPERS, ids=lambda each: repr(each)[:40])
@pytest.mark.parametrize("y", [CODES, CODES % 2], ids=["four", "two"])
def test_wrapped_classifiers(wrapper, y):
    register_onnx()
    model = clone(wrapper).fit(X, y)
    labels, shares = run(
        to_onnx(model, ROWS[:1], options={id(model): {"zipmap": False}}), ROWS, False
    )
    if hasattr(model, "predict_proba"):  # The wrappers' own graphs then take the likeliest class.
        assert_allclose(shares, model.predict_proba(ROWS), atol=1e-4)
        assert_array_equal(labels.ravel(), shares.argmax(axis=1))
    else:
        assert np.mean(labels.ravel() == model.predict(ROWS)) > 0.99


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (ensemble.BaggingRegressor(SVR(), 3, random_state=0), CODES),
        (ensemble.VotingRegressor([("a", SVR()), ("b", LinearSVR())]), CODES),
        (ensemble.StackingRegressor([("a", SVR()), ("b", LinearSVR())], cv=2), CODES),
        (MultiOutputRegressor(SVR()), X[:, :2]),
        (GridSearchCV(SVR(), {"C": [1, 9]}, cv=2), CODES),
        (SVR(), X[:, :2]),
        (LinearSVR(), X[:, :2]),
    ],
    ids=lambda each: type(each).__name__,
)
def test_wrapped_regressors_and_several_targets(model, y):
    register_onnx()
    (found,) = run(to_onnx(model.fit(X, y), ROWS[:1]), ROWS, False)
    assert_allclose(found.squeeze(), model.predict(ROWS), atol=1e-4)


def test_a_grid_search_has_the_outputs_of_its_best():
    search = GridSearchCV(SURE, {"C": [1, 9]}, cv=2).fit(X, np.array([*"abcd"])[CODES])
    labels, shares, scores = run(to_onnx(search, NEW[:1]), NEW)
    assert_array_equal(labels, search.predict(NEW))
    assert_allclose(shares, search.predict_proba(NEW))
    assert_allclose(scores, search.decision_function(NEW))
    with pytest.raises(ValueError, match="best_estimator_"):
        to_onnx(search, NEW[:1], options={"zipmap": True})


@pytest.mark.parametrize("names", [[*"dcba"], [9, 7, 5, 3]], ids=["text", "whole"])
def test_the_options(names):
    model = clone(SURE).fit(X, np.array(names)[CODES])

    def outputs(**options):
        return run(to_onnx(model, NEW[:1], options=options), NEW)

    assert_array_equal(model.classes_[outputs(nocl=True)[0]], model.predict(NEW))
    assert_allclose(outputs(raw_scores=True)[1], model.decision_function(NEW))
    assert_array_equal(outputs(output_class_labels=True)[-1], sorted(names))


@pytest.mark.parametrize("names", [[*"dcba"], [9, 7, 5, 3]], ids=["text", "whole"])
@pytest.mark.parametrize("steps", [None, [], [StandardScaler()]], ids=["bare", "alone", "scaled"])
def test_a_zipmap_is_made_only_when_it_is_asked_for(names, steps):
    model = clone(SURE if steps is None else make_pipeline(*steps, SURE))
    expected = model.fit(X, np.array(names)[CODES]).predict_proba(NEW)
    assert_allclose(run(to_onnx(model, NEW[:1]), NEW)[1], expected, atol=1e-9)
    maps = run(to_onnx(model, NEW[:1], options={"zipmap": True}), NEW)[1]
    assert_allclose([[row[name] for name in sorted(names)] for row in maps], expected, atol=1e-6)


@pytest.mark.parametrize(
    "model", [*ESTIMATORS, SURE, SVC(kernel="laplacian")], ids=lambda each: type(each).__name__
)
def test_an_empty_batch(model):
    graph = to_onnx(clone(model).fit(X, CODES), NEW[:1])
    for empty, whole in zip(run(graph, NEW[:0]), run(graph, NEW), strict=True):
        assert empty.shape == (0, *whole.shape[1:])


@pytest.mark.parametrize("model", [SVR(epsilon=0), SVDD(nu=0.9), SVC(kernel="laplacian")], ids=repr)
def test_many_vectors_and_few(model):
    rows = np.random.default_rng(0).random((1300, 4))
    model.fit(rows, np.arange(1300) % 3)
    assert len(model.support_) > 1024
    assert_same(model)
    assert_same(compress(model, rows, 10), tol=1e-7)


def test_a_model_of_raw_cells_is_refused():
    with pytest.raises(ValueError, match="raw cells"):
        to_onnx(AutoSVR(cv=2).fit(X, CODES), NEW[:1])
