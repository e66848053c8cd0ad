"""Fits as scikit-learn's callbacks see them."""

import threading
from collections import Counter
from pathlib import Path

import joblib
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skl_svm
from skl_svm import HardMarginSVC, SGDHinge, SoftMarginSVC, SoftMarginSVCCV, certify

callback = pytest.importorskip("sklearn.callback", reason="Callbacks need scikit-learn 1.9.")
FitCallback, ProgressBar = callback.FitCallback, callback.ProgressBar
ScoringMonitor = callback.ScoringMonitor

IS_1_9 = sklearn.__version__.startswith("1.9.")
X, Y = make_classification(2400, 8, n_informative=5, n_classes=3, flip_y=0.1, random_state=0)
BLOBS = make_blobs(90, centers=3, cluster_std=0.3, random_state=0)
MODELS = [
    SoftMarginSVC(),
    HardMarginSVC(),
    SoftMarginSVCCV([1, 10], sigmas=[1], cv=2),
    SGDHinge(random_state=0),
]


class Idle(FitCallback):
    pass


class Recorder(FitCallback):
    def __init__(self, stop_at=None, error=None):
        self.events, self.threads, self.open = [], set(), set()
        self.stop_at, self.error = stop_at, error

    def note(self, event, context):
        self.events.append((event, context.task_name))
        self.threads.add(threading.get_ident())

    def setup(self, estimator, context):
        self.note("setup", context)

    def teardown(self, estimator, context):
        self.note("teardown", context)

    def on_fit_task_begin(self, estimator, context):
        assert context.parent is None or context.parent in self.open
        self.open.add(context)
        self.note("begin", context)

    def on_fit_task_end(self, estimator, context):
        self.open.remove(context)
        self.note("end", context)
        if context.task_name == self.stop_at and self.error:
            raise self.error
        return context.task_name == self.stop_at

    @property
    def ended(self):
        return Counter(name for event, name in self.events if event == "end")


@pytest.mark.parametrize(
    ("model", "data", "counts"),
    [
        (SoftMarginSVC(), (X, Y == 0), {"machine": 0}),
        (SoftMarginSVC(), (X, Y), {"machine": 3}),
        (SoftMarginSVC(), make_blobs(120, centers=6, random_state=0), {"machine": 15, "round": 0}),
        (SoftMarginSVC(kernel="linear", multiclass="ovr"), (X, Y), {"machine": 3}),
        (SoftMarginSVC(multiclass="joint"), (X[:400], Y[:400]), {"machine": 0}),
        (HardMarginSVC(), (np.arange(40.0)[:, None], np.arange(40) % 3), {}),  # It narrows σ.
        (HardMarginSVC(multiclass="joint"), BLOBS, {"machine": 0}),
        (
            SoftMarginSVCCV([1, 2], sigmas=[2, 3], cv=3),
            (X[:450], Y[:450]),
            {"fold": 12, "refit": 1},
        ),
        (SGDHinge(random_state=0, tol=None, max_iter=7), (X, Y), {"epoch": 7}),
    ],
)
def test_hooks_nest_on_the_callers_thread_and_change_no_result(model, data, counts):
    recorder = Recorder()
    observed = clone(model).set_callbacks(recorder).fit(*data)
    assert recorder.events[:2] == [("setup", "fit"), ("begin", "fit")]
    assert recorder.events[-2:] == [("end", "fit"), ("teardown", "fit")]
    assert {name: recorder.ended[name] for name in counts} == counts
    assert recorder.threads == {threading.get_ident()}
    assert not recorder.open or isinstance(model, HardMarginSVC)  # A failed try never ends.
    plain = clone(model).fit(*data)
    assert_array_equal(observed.decision_function(data[0]), plain.decision_function(data[0]))
    assert vars(observed).keys() - vars(plain).keys() == {"_skl_callbacks"}


@pytest.mark.parametrize(
    ("options", "y"),
    [
        ({}, Y == 0),
        ({"multiclass": "ovr"}, Y),
        ({"multiclass": "joint"}, Y),
        ({"kernel": "linear"}, Y),
    ],
)
def test_a_callback_stops_a_fit_with_its_true_certificate(options, y):
    recorder = Recorder(stop_at="round")
    with pytest.warns(ConvergenceWarning, match="A callback stopped it") as caught:
        model = SoftMarginSVC(10, **options).set_callbacks(recorder).fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]
    assert 1 <= recorder.ended["round"] <= 3
    assert not recorder.open
    for claim, truth in zip(
        model.certificate_.machines, certify(model, X, y).machines, strict=True
    ):
        assert claim.gap == pytest.approx(truth.gap, rel=1e-2)


def test_a_callback_stops_sgd():
    model = SGDHinge(random_state=0).set_callbacks(Recorder(stop_at="epoch"))
    with pytest.warns(ConvergenceWarning, match="A callback stopped SGDHinge after 1 ") as caught:
        model.fit(X, Y)
    assert caught[0].filename == __file__
    one_epoch = SGDHinge(random_state=0, max_iter=1, tol=None).fit(X, Y)
    assert_array_equal(model.coef_, one_epoch.coef_)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_stopped_search_refits_the_best_so_far_in_full(n_jobs):
    class Impatient(Recorder):
        def on_fit_task_end(self, estimator, context):
            return True

    model = SoftMarginSVCCV([1, 2], sigmas=np.arange(1, 21), cv=2, n_jobs=n_jobs)
    with (
        joblib.parallel_config(backend="threading"),
        pytest.warns(ConvergenceWarning, match=r"stopped the search after \d+ of 40 candidates.$"),
    ):
        model.set_callbacks(Impatient()).fit(X[:450], Y[:450] == 0)
    assert model.best_score_ == model.cv_results_["mean_test_score"].max()
    assert model.certificate_.converged


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
@pytest.mark.parametrize(("model", "stage"), [(0, "round"), (2, "fold"), (3, "epoch")])
def test_an_error_in_a_hook_tears_down_and_leaves_the_last_model(model, stage, error):
    model, recorder = clone(MODELS[model]).fit(*BLOBS), Recorder(stage, error)
    scores, threads = model.decision_function(BLOBS[0]), set(threading.enumerate())
    with pytest.raises(error):
        model.set_callbacks(recorder).fit(X, Y)
    assert recorder.events[-2:] == [("end", stage), ("teardown", "fit")]
    assert set(threading.enumerate()) <= threads
    assert_array_equal(model.decision_function(BLOBS[0]), scores)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("is_nested", [False, True])
def test_progress_bars_fill(model, is_nested, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    name, model = type(model).__name__, clone(model)
    if is_nested:
        model = GridSearchCV(make_pipeline(StandardScaler(), model), {}, cv=2, error_score="raise")
    model.set_callbacks(ProgressBar(max_propagation_depth=None)).fit(*BLOBS)
    bars = capsys.readouterr().out.splitlines()
    assert sum(f"{name} - fit" in bar for bar in bars) == (3 if is_nested else 1)
    assert all("100%" in bar for bar in bars)


def monitor_of(scoring):
    return ScoringMonitor(scoring=scoring) if IS_1_9 else ScoringMonitor(scoring_train=scoring)


def logs(monitor):
    return monitor.get_logs().data if IS_1_9 else monitor.get_logs().train_scores


def test_a_monitor_scores_the_model_of_each_epoch():
    monitor = monitor_of("accuracy")
    model = SGDHinge(random_state=0).set_callbacks(monitor).fit(X, Y)
    scores = [row["accuracy"] for row in logs(monitor) if row["task_name"] == "epoch"]
    assert len(scores) == model.n_iter_
    assert scores[1] == SGDHinge(random_state=0, max_iter=2, tol=None).fit(X, Y).score(X, Y)


def test_a_monitor_scores_the_finished_kernel_model():
    monitor = monitor_of("accuracy")
    model = SoftMarginSVC().set_callbacks(monitor).fit(X, Y)
    assert [row["accuracy"] for row in logs(monitor)] == [model.score(X, Y)]


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_weights_reach_the_fit_and_the_callbacks_that_want_them(model, routing):
    X, y = make_blobs(60, centers=2, cluster_std=3, random_state=0)
    weights = np.arange(60) % 3  # Rows without weight are mislabelled, so the weights tell.
    y = np.where(weights == 0, 1 - y, y)
    expected = clone(model).fit(X, y, weights).decision_function(X)
    with sklearn.config_context(enable_metadata_routing=routing):
        scorer = make_scorer(accuracy_score)
        monitor = monitor_of(
            {"hits": scorer.set_score_request(sample_weight=True) if routing else scorer}
        )
        for callbacks in [], [Recorder()], [Recorder(), monitor]:
            fitted = clone(model).set_callbacks(*callbacks).fit(X, y, weights)
            assert_array_equal(fitted.decision_function(X), expected)
    (score,) = [row["hits"] for row in logs(monitor) if row["task_name"] == "fit"]
    assert score == fitted.score(X, y, weights) != fitted.score(X, y)


OBSERVABLE = [name for name in skl_svm.__all__ if hasattr(getattr(skl_svm, name), "set_callbacks")]


@pytest.mark.parametrize("name", [name for name in OBSERVABLE if not name.startswith("Auto")])
def test_a_pipeline_routes_weights_to_every_estimator_that_has_callbacks(name):
    (X, y), weights = make_blobs(24, centers=2, random_state=0), 1 + np.arange(24) % 3
    model = getattr(skl_svm, name)()
    model.set_params(**{key: 0 for key in model.get_params() if key == "random_state"})
    expected = clone(model).fit(X, y, sample_weight=weights).predict(X)
    with sklearn.config_context(enable_metadata_routing=True):
        for callbacks in [], [Idle()]:
            step = clone(model).set_callbacks(*callbacks).set_fit_request(sample_weight=True)
            fitted = make_pipeline(step).fit(X, y, sample_weight=weights)
            assert_array_equal(fitted.predict(X), expected)


def test_a_fit_knows_whether_callbacks_listen():
    """This fails if scikit-learn moves the private name that holds them."""
    model, recorder = SGDHinge(random_state=0), Recorder()
    clone(model.set_callbacks(recorder)).fit(*BLOBS)
    assert recorder.events
    recorder.events.clear()
    model.set_callbacks().fit(*BLOBS)
    assert not recorder.events


def test_one_module_imports_the_experimental_api():
    sources = Path(skl_svm.__file__).parent.rglob("*.py")
    users = [path.name for path in sources if "from sklearn.callback" in path.read_text("utf-8")]
    assert users == ["releases.py"]
