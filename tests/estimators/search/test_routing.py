"""What a search hands to its fits, its splitter and its scorer, against GridSearchCV."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn.datasets import make_classification
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skl_svm import SoftMarginSVC, SoftMarginSVCCV

X, Y = make_classification(90, 5, flip_y=0.3, random_state=0)
FIRST, SECOND = np.random.default_rng(0).exponential(size=(2, 90)) ** 2
CS = [0.1, 10.0]


def searches(requests=lambda model: model, **options):
    ours = requests(SoftMarginSVCCV(CS, sigmas=[2], tol=1e-6, **{"cv": 3, **options}))
    plain = requests(SoftMarginSVC(sigma=2, tol=1e-6))
    return ours, GridSearchCV(plain, {"C": CS}, error_score="raise", **{"cv": 3, **options})


def assert_alike(ours, peer):
    assert_allclose(ours.cv_results_["mean_test_score"], peer.cv_results_["mean_test_score"])
    assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-5)


@pytest.fixture
def _routing():
    with config_context(enable_metadata_routing=True):
        yield


@pytest.mark.usefixtures("_routing")
@pytest.mark.parametrize("wrapper", [lambda model: model, make_pipeline], ids=["alone", "pipeline"])
@pytest.mark.parametrize("has_scorer", [False, True])
@pytest.mark.parametrize(
    ("for_fit", "for_score", "metadata"),
    [
        (True, True, {"sample_weight": FIRST}),
        (False, True, {"sample_weight": FIRST}),
        (True, False, {"sample_weight": FIRST}),
        ("a", "b", {"a": FIRST, "b": SECOND}),
        ("a", True, {"a": FIRST, "sample_weight": SECOND}),
        (True, "b", {"sample_weight": FIRST, "b": SECOND}),
    ],
)
def test_requests_are_obeyed(for_fit, for_score, metadata, has_scorer, wrapper):
    def requests(model):
        model.set_fit_request(sample_weight=for_fit)
        return model if has_scorer else model.set_score_request(sample_weight=for_score)

    scorer = get_scorer("roc_auc").set_score_request(sample_weight=for_score)
    ours, peer = searches(requests, scoring=scorer if has_scorer else None)
    wrapper(ours).fit(X, Y, **metadata)
    assert_alike(ours, peer.fit(X, Y, **metadata))


@pytest.mark.usefixtures("_routing")
def test_without_requests_weights_are_taken_from_a_caller_and_not_from_a_router():
    ours, peer = searches()
    with pytest.raises(UnsetMetadataPassedError):
        make_pipeline(ours).fit(X, Y, sample_weight=FIRST)
    peer.estimator.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
    assert_alike(ours.fit(X, Y, sample_weight=FIRST), peer.fit(X, Y, sample_weight=FIRST))


@pytest.mark.usefixtures("_routing")
def test_a_pipeline_routes_weights_to_score():
    model = searches()[0].set_score_request(sample_weight=True)
    found = make_pipeline(model).fit(X, Y).score(X, Y, sample_weight=SECOND)
    assert found == pytest.approx(np.average(model.predict(X) == Y, weights=SECOND))


@pytest.mark.usefixtures("_routing")
@pytest.mark.parametrize(
    ("tags", "measure"),
    [
        ([[0] * (row % 4) for row in range(90)], lambda tags: sum(map(len, tags))),
        (tuple("ab" * 45), lambda tags: tags[:7].count("a")),
        (sparse.coo_array(X), lambda tags: tags.sum()),
        ("abc", len),
        ([1, [2]], len),
    ],
)
def test_metadata_of_any_shape(tags, measure):
    scorer = make_scorer(lambda y, found, tags: np.mean(y == found) + measure(tags))
    pair = searches(scoring=scorer.set_score_request(tags=True))
    assert_alike(*(search.fit(X, Y, tags=tags) for search in pair))


@pytest.mark.parametrize(
    "container", [tuple, list, pd.Index, lambda rows: np.isin(range(90), rows)]
)
def test_splits_in_any_container(container):
    splits = [(container(range(60)), container(range(60, 90)))]
    assert_alike(*(search.fit(X, Y) for search in searches(cv=splits)))


@pytest.mark.parametrize("container", [list, pd.Series, pl.Series, np.array])
def test_the_scorer_gets_y_as_it_was_given(container):
    y, seen = container(Y.tolist()), []

    def scorer(model, X, y):
        seen.append(y)
        return 0.0

    SoftMarginSVCCV([1], sigmas=[2], cv=[(range(60), range(60, 90))], scoring=scorer).fit(X, y)
    assert type(seen[0]) is type(y)
    assert list(seen[0]) == Y[60:].tolist()
    assert container is not pd.Series or seen[0].index[0] == 60


def test_verbose_on_a_backend_that_returns_all_results_at_once(capfd):
    with joblib.parallel_config(backend="multiprocessing"):
        assert not joblib.parallel.get_active_backend()[0].supports_return_generator
        spread = SoftMarginSVCCV(CS, sigmas=[2], cv=3, n_jobs=2, verbose=True).fit(X, Y)
    assert "6 of 6 fits" in capfd.readouterr().out
    assert spread.best_score_ == SoftMarginSVCCV(CS, sigmas=[2], cv=3).fit(X, Y).best_score_
    assert joblib.parallel.get_active_backend()[0].supports_return_generator
