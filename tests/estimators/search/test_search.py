"""SoftMarginSVCCV, against GridSearchCV on plain fits."""

import pickle
import pickletools
import threading
import tracemalloc
from contextlib import nullcontext

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.datasets import make_blobs, make_circles, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

from skl_svm import SoftMarginSVC, SoftMarginSVCCV, certify
from skl_svm.kernels import Gaussian, Linear
from tests.seams import ctrl_c_at_tile

X, Y = make_classification(450, 6, n_informative=4, n_classes=3, flip_y=0.1, random_state=0)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(Y)).astype(float)
CS = [3.0, 0.1, 1.0]
SMALL = {"Cs": [0.1, 1.0], "sigmas": [2.0], "cv": 2}


def fold_scores(search):
    return np.array([search.cv_results_[f"split{i}_test_score"] for i in range(search.n_splits_)])


def mean_margin(model, X, y):
    """A score that moves with any change of the model, as accuracy would not."""
    scores = model.decision_function(X)
    return np.mean(scores * (2 * y - 1) if scores.ndim == 1 else scores[np.arange(len(y)), y])


def assert_as_grid_search(X, y, grid, *, cv=3, scoring=None, metadata=None, **options):
    options = {"tol": 1e-6, **options}
    axes = {"sigmas": grid["sigma"]} if "sigma" in grid else {"kernel_grid": grid}
    ours = SoftMarginSVCCV(CS, **axes, cv=cv, scoring=scoring, **options)
    peer = GridSearchCV(
        SoftMarginSVC(**options), {"C": CS, **grid}, cv=cv, scoring=scoring, error_score="raise"
    )
    for search in (ours, peer):
        search.fit(X, y, **(metadata or {}))
    assert ours.cv_results_["params"] == peer.cv_results_["params"]
    assert_allclose(fold_scores(ours), fold_scores(peer), atol=1e-4)
    return ours, peer


@pytest.mark.filterwarnings("ignore:The least populated class")
@parametrize_with_checks([SoftMarginSVCCV([1.0, 10.0], sigmas=[2.0], cv=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_results_are_those_of_a_grid_search_and_the_model_is_a_plain_refit():
    ours, peer = assert_as_grid_search(X, Y, {"sigma": [4.0, 1.0]})
    assert list(ours.cv_results_) == list(peer.cv_results_)
    for name in ("param_C", "param_sigma", "mean_test_score", "std_test_score", "rank_test_score"):
        assert_allclose(ours.cv_results_[name], peer.cv_results_[name])
    assert (ours.best_params_, ours.best_index_) == (peer.best_params_, peer.best_index_)
    assert {"C": ours.C_, "sigma": ours.sigma_} == ours.best_params_
    assert ours.best_score_ == pytest.approx(peer.best_score_)
    assert_array_equal(ours.decision_function(X), peer.decision_function(X))
    assert certify(ours, X, Y).converged


def test_the_scores_are_those_of_libsvm_past_the_size_of_one_block():
    rows, y = make_circles(3200, noise=0.25, factor=0.5, random_state=0)
    ours = SoftMarginSVCCV([0.5, 4], sigmas=[1], cv=2, scoring="roc_auc").fit(rows, y)
    peer = GridSearchCV(SVC(gamma=1), {"C": [0.5, 4]}, cv=2, scoring="roc_auc", refit=False)
    assert_allclose(fold_scores(ours), fold_scores(peer.fit(rows, y)), atol=1e-4)


@pytest.mark.parametrize("multiclass", ["ovo", "ovr", "hierarchical", "joint"])
def test_each_scheme_with_weights_from_the_training_rows_alone(multiclass):
    options = {"multiclass": multiclass, "class_weight": "balanced"}
    metadata = {"sample_weight": WEIGHTS}
    assert_as_grid_search(X, Y, {"sigma": [3.0]}, cv=2, metadata=metadata, **options)


@pytest.mark.parametrize("scoring", [None, "roc_auc", mean_margin])
@pytest.mark.parametrize(
    ("kernel", "grid"),
    [
        (1 + Gaussian() + Linear(), {"kernel__gaussian__sigma": [1.0, 3.0]}),
        ("linear", {}),
        ("poly", {"degree": [2], "coef0": [1.0]}),  # Each fold has a scale of its own.
        (lambda X, Z: np.exp(-((X[:, None] - Z) ** 2).sum(axis=2) / 9), {}),
    ],
)
def test_kernels_and_scorers(kernel, grid, scoring):
    assert_as_grid_search(X + 2, Y % 2, grid, cv=2, scoring=scoring, kernel=kernel)


@pytest.mark.parametrize("scoring", [None, mean_margin])
def test_a_precomputed_kernel(scoring):
    assert_as_grid_search(Gaussian(3)(X), Y % 2, {}, scoring=scoring, kernel="precomputed")


def test_rows_that_are_strings():
    def shared_letters(X, Z):
        return np.array([[len(set(x) & set(z)) for z in Z] for x in X], float)

    words = ["ab", "abc", "ac", "aa", "xy", "xz", "xyz", "ax"] * 2
    y = [0, 0, 0, 0, 1, 1, 1, 1] * 2
    ours, _ = assert_as_grid_search(words, y, {}, cv=2, kernel=shared_letters)
    assert ours.predict(["bc", "yz"]).tolist() == [0, 1]


def test_many_classes_and_folds_that_lack_some_or_repeat_rows():
    rows, y = make_blobs(120, centers=12, random_state=0)
    rng = np.random.default_rng(0)
    splits = [(rng.integers(0, 120, 100), np.arange(120)), (np.flatnonzero(y > 8), np.arange(60))]
    assert_as_grid_search(rows, y, {"sigma": [3.0]}, cv=splits, solver="smo")


@pytest.mark.parametrize("container", [sparse.csc_matrix, np.ndarray.tolist, pd.DataFrame])
def test_containers(container):
    expected = SoftMarginSVCCV(**SMALL, scoring=mean_margin, tol=1e-6).fit(X, Y % 2)
    found = SoftMarginSVCCV(**SMALL, scoring=mean_margin, tol=1e-6).fit(container(X), Y % 2)
    assert_allclose(fold_scores(found), fold_scores(expected), atol=1e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_scorer_gets_a_plain_model_and_the_users_frame_on_the_users_thread(frame):
    seen = set()

    def scorer(model, X, y):
        seen.add((type(model), model.C, type(X), threading.get_ident()))
        return model.score(X, y)

    SoftMarginSVCCV(**SMALL, scoring=scorer).fit(frame(dict(zip("abcdef", X.T, strict=True))), Y)
    assert seen == {(SoftMarginSVC, C, frame, threading.get_ident()) for C in SMALL["Cs"]}


@pytest.mark.parametrize("is_routed", [False, True])
def test_groups_reach_the_splitter(is_routed):
    metadata = {"groups": np.arange(len(Y)) // 50}
    with config_context(enable_metadata_routing=is_routed):
        assert_as_grid_search(X, Y, {"sigma": [3.0]}, cv=GroupKFold(3), metadata=metadata)


def test_routing_through_a_pipeline_gives_the_scorer_its_own_weights():
    groups = np.arange(len(Y)) % 2
    with config_context(enable_metadata_routing=True):
        scorer = get_scorer("accuracy").set_score_request(sample_weight="importance")
        model = SoftMarginSVCCV([1], sigmas=[2], cv=GroupKFold(2), scoring=scorer)
        make_pipeline(model).fit(X, Y, groups=groups, importance=WEIGHTS)
    expected = [
        SoftMarginSVC(sigma=2).fit(X[~test], Y[~test]).score(X[test], Y[test], WEIGHTS[test])
        for test in (groups == 0, groups == 1)
    ]
    assert model.best_score_ == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("scoring", [mean_margin, make_scorer(lambda y, found: 1.0)])
def test_a_scorer_that_cannot_be_weighted_is_pointed_out(scoring):
    with pytest.warns(UserWarning, match="takes no sample_weight") as caught:
        SoftMarginSVCCV(**SMALL, scoring=scoring).fit(X, Y, WEIGHTS)
    assert caught[0].filename == __file__


def searched_toward(steps_in_C, steps_in_sigma):
    """Search the default grids with a score that peaks so many steps from C = 1 and from σ."""
    rows, y = X[:24], Y[:24] % 2
    width = rows.var(axis=0).sum() ** 0.5

    def score(model, X, y):
        offsets = np.log2(model.C) / 2 - steps_in_C, np.log2(model.sigma / width) - steps_in_sigma
        return -round(np.hypot(*offsets), 9)

    search = SoftMarginSVCCV(scoring=score, cv=ShuffleSplit(1, random_state=0)).fit(rows, y)
    steps = [
        (round(np.log2(each["C"]) / 2, 9), round(np.log2(each["sigma"] / width), 9))
        for each in search.cv_results_["params"]
    ]
    assert steps == sorted(set(steps))
    assert search.best_params_ == {"C": search.C_, "sigma": search.sigma_}
    return set(steps), steps[search.best_index_]


@pytest.mark.parametrize(
    ("peak", "best"),
    [
        ((1, 0), (1, 0)),
        ((4, -9), (4, -9)),
        ((-9, 2), (-9, 2)),
        ((7, 5), (7, 5)),  # Along the ridge.
        ((3.5, 1.5), (3, 2)),  # Ties: the smaller C, and the wider σ.
    ],
)
def test_default_grids_follow_the_score_for_as_long_as_it_rises(peak, best):
    tried, found = searched_toward(*peak)
    assert found == best
    assert {(best[0] - 1, best[1]), (best[0], best[1] - 1)} <= tried
    distances = np.abs(np.subtract([*tried], (1, 0))).max(axis=1)
    assert distances.max() <= max(np.abs(np.subtract(peak, (1, 0))).max() + 1, 2)


def test_a_plateau_is_searched_whole():
    search = SoftMarginSVCCV(scoring=lambda *_: 0.5).fit(X[:40], Y[:40] % 2)
    assert len(search.cv_results_["params"]) == 30
    assert not search.cv_results_["is_dropped"].any()


def test_a_race_scores_as_a_grid_search_does_and_marks_what_it_drops():
    rows, y = make_blobs(90, 2, centers=30, cluster_std=0.05, random_state=0)
    options = {"cv": ShuffleSplit(4, test_size=0.3, random_state=0), "scoring": mean_margin}
    ours = SoftMarginSVCCV(tol=1e-7, **options).fit(rows, y % 2)
    table, scores = ours.cv_results_, fold_scores(ours)
    grid = [{name: [value] for name, value in each.items()} for each in table["params"]]
    peer = GridSearchCV(SoftMarginSVC(tol=1e-7), grid, **options).fit(rows, y % 2)
    assert list(table) == [*peer.cv_results_, "is_dropped"]
    is_missing, is_dropped = np.isnan(scores), table["is_dropped"]
    assert is_dropped.any()
    assert_array_equal(is_missing.any(axis=0), is_dropped)
    assert_allclose(scores[~is_missing], fold_scores(peer)[~is_missing], atol=1e-4)
    assert_array_equal(table["param_sigma"], peer.cv_results_["param_sigma"])
    assert table["params"][ours.best_index_] == ours.best_params_
    assert table["rank_test_score"][ours.best_index_] == 1
    assert not is_dropped[ours.best_index_]
    lags = np.nanmean(scores[:, [ours.best_index_]] - scores, axis=0)
    assert_allclose(table["mean_test_score"], ours.best_score_ - lags, atol=1e-12)
    assert (lags[is_dropped] > 0).all()


def checkerboard(random):
    rows = random.uniform(0, 6, (600, 2))
    return rows, rows.astype(int).sum(axis=1) % 2


def rare_island(random):
    rows = random.normal(size=(600, 2))
    return rows, np.hypot(*(rows - 0.5).T) < 0.25


def noisy_plane(random):
    rows = random.normal(size=(600, 10))
    return rows, rows[:, 0] + rows[:, 1] + random.normal(size=600) / 2 > 0


def trend_and_ripples(random):
    rows = random.random((600, 2))
    return rows, 3 * rows[:, 1] + np.sin(30 * rows[:, 0]) > 1.5


@pytest.mark.parametrize("make", [checkerboard, rare_island, noisy_plane, trend_and_ripples])
def test_a_race_ends_within_three_rows_of_the_best_of_its_whole_grid(make):
    rows, y = make(np.random.default_rng(0))
    sigmas = rows.var(axis=0).sum() ** 0.5 * 2.0 ** np.arange(-2, 3)
    whole = SoftMarginSVCCV(4.0 ** np.arange(-1, 5), sigmas=sigmas).fit(rows, y)
    assert SoftMarginSVCCV().fit(rows, y).best_score_ >= whole.best_score_ - 3 / len(y)


def test_a_race_is_the_same_on_any_threads_or_workers():
    expected = SoftMarginSVCCV().fit(X, Y % 2)
    with threadpool_limits(1):
        assert_array_equal(fold_scores(SoftMarginSVCCV().fit(X, Y % 2)), fold_scores(expected))
    with joblib.parallel_config(backend="threading"):
        found = SoftMarginSVCCV(n_jobs=2).fit(X, Y % 2)
    assert_array_equal(fold_scores(found), fold_scores(expected))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_default_grids_follow_the_scale_of_the_rows_and_of_the_weights(kernel):
    rows, y = X[:40], Y[:40] % 2
    plain = SoftMarginSVCCV(kernel=kernel, cv=2).fit(rows, y)
    scaled = SoftMarginSVCCV(kernel=kernel, cv=2).fit(1024 * rows, y, np.full(40, 1 / 64))
    assert_allclose(scaled.decision_function(1024 * rows), plain.decision_function(rows), atol=1e-6)


def test_scores_do_not_depend_on_threads_workers_or_the_cache():
    def scores(**options):
        model = SoftMarginSVCCV(CS, sigmas=[1, 3], cv=3, scoring=mean_margin, **options)
        return fold_scores(model.fit(X, Y % 2))

    expected = scores()
    with threadpool_limits(1):
        assert_array_equal(scores(), expected)
    with joblib.parallel_config(backend="threading"):
        assert_array_equal(scores(n_jobs=2), expected)
    assert_allclose(scores(cache_size=0.1), expected, atol=1e-3)


def test_a_search_stays_within_the_cache():
    rows, y = make_blobs(4000, 20, centers=2, cluster_std=12, random_state=0)

    def peak_megabytes(cache_size):
        tracemalloc.start()
        SoftMarginSVCCV([1, 2, 4], sigmas=[60, 90], cv=2, cache_size=cache_size).fit(rows, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / 2**20

    SoftMarginSVCCV([1], sigmas=[60], cv=2).fit(rows, y)  # Loading Numba takes memory too.
    assert peak_megabytes(10) < 40 < 61 < peak_megabytes(70) < 100  # A Gram takes 61.


@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"max_time": 1e-9}])
def test_one_warning_tells_of_all_fits_that_fell_short(limit):
    with pytest.warns(ConvergenceWarning, match="4 of the search's 4 fits.*refit") as caught:
        SoftMarginSVCCV(**SMALL, **limit).fit(X, Y)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("fault", [KeyboardInterrupt, ZeroDivisionError])
def test_an_interrupt_or_a_failing_scorer_leaves_the_last_model_and_no_thread(fault):
    model = SoftMarginSVCCV(**SMALL).fit(X, Y)
    before = dict(vars(model)), threading.enumerate(), threadpool_info()
    if fault is ZeroDivisionError:
        model.scoring = lambda *_: 1 / 0
    with ctrl_c_at_tile(10) if fault is KeyboardInterrupt else nullcontext(), pytest.raises(fault):
        model.fit(np.tile(X, (8, 1)), np.tile(Y, 8))
    assert vars(model).keys() == before[0].keys()
    assert all(vars(model)[name] is old for name, old in before[0].items() if name != "scoring")
    assert (threading.enumerate(), threadpool_info()) == before[1:]


def test_a_pickle_holds_public_classes_and_no_rows_but_the_support_vectors():
    rows, y = make_blobs(300, centers=2, cluster_std=0.3, random_state=0)
    model = SoftMarginSVCCV(**SMALL).fit(rows, y)
    stored = pickle.dumps(model)
    words = {word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)}
    assert {word for word in words if word.startswith("skl_svm")} == {"skl_svm", "skl_svm.kernels"}
    assert [i for i, row in enumerate(rows) if row.tobytes() in stored] == sorted(model.support_)
    assert_array_equal(pickle.loads(stored).decision_function(rows), model.decision_function(rows))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Cs": 10}, "Cs must be None or a list"),
        ({"Cs": []}, "Cs must be None or a list"),
        ({"Cs": [1, np.inf]}, "Each of Cs"),
        ({"sigmas": [0]}, "Each of sigmas"),
        ({"sigmas": [1], "gamma": 1}, "sigmas and gamma"),
        ({"sigmas": [1], "kernel": "linear"}, "sigmas applies to"),
        ({"sigmas": [1], "kernel": Gaussian()}, "with kernel_grid"),
        ({"kernel_grid": {"C": [1]}}, "kernel_grid takes"),
        ({"kernel_grid": {"degree": 2}}, "kernel_grid is not valid"),
        ({"kernel_grid": {"kernel__sigma": [1]}}, "kernel object"),
        ({"kernel_grid": {"kernel__sigma": [-1]}, "kernel": Gaussian()}, "sigma must be positive"),
        ({"kernel_grid": {"kernel": ["precomputed"]}}, "cannot mix"),
        ({"scoring": "acuracy"}, "scoring is not valid"),
        ({"scoring": ["accuracy"]}, "one metric"),
        ({"scoring": accuracy_score}, "make_scorer"),
        ({**SMALL, "scoring": lambda *_: {"a": 1}}, "one number"),
        ({**SMALL, "scoring": lambda *_: np.nan}, "NaN"),
        ({"cv": []}, "cv gave no split"),
        ({"cv": [(np.flatnonzero(Y[:60] == 0), [0])]}, "split 0: y holds only one class"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_a_bad_parameter_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        SoftMarginSVCCV(**options).fit(X[:60], Y[:60])


def test_only_verbose_prints(capfd):
    SoftMarginSVCCV(**SMALL).fit(X, Y)
    assert capfd.readouterr() == ("", "")
    model = SoftMarginSVCCV(**SMALL, verbose=True).fit(X, Y)
    printed = capfd.readouterr().out
    assert f"4 of 4 fits, best score {model.best_score_:.4g}" in printed
    assert "done, violation" in printed
