"""What is drawn is compared with the model's public attributes, or with figures worked by hand."""

import importlib
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

from skl_svm import (
    SVC,
    SVRCV,
    AutoSVR,
    HardMarginSVC,
    NuSVC,
    SGDHinge,
    SoftMarginSVC,
    SoftMarginSVCCV,
)
from skl_svm.inspection import Role
from skl_svm.kernels import ChiSquared, Gaussian, Laplacian
from skl_svm.plots import (
    BoundaryDisplay,
    HierarchyDisplay,
    ImportanceDisplay,
    LossCurveDisplay,
    LossesDisplay,
    MarginsDisplay,
    SearchDisplay,
    style,
)

# The rows at ±2 pin f(x) = x₀/2, and the two pairs between them pull equally on both sides.
LINE = np.array([[-4, 1], [-2, 0], [-1, 0], [1, 0], [-1, 0], [1, 0], [2, 0], [4, -1]])
SIDES = np.repeat(["left", "right"], 4)
AWKWARD = ["$5_a$", "_hidden", r"$\nonsense$"]


def boundary(model, X, y, **options):
    return BoundaryDisplay.from_estimator(model, X, y, **{"grid_resolution": 40, **options})


def vertices(contours):
    return np.vstack(contours.allsegs[0])


def texts(artists):
    return [artist.get_text() for artist in artists]


def search_results(scores, **parameters):
    return {"mean_test_score": scores, **{f"param_{k}": v for k, v in parameters.items()}}


def test_importances_go_by_the_users_names_largest_first():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=AWKWARD)
    model = AutoSVR().fit(frame, frame.to_numpy() @ [1, 0, 3])
    display = ImportanceDisplay.from_estimator(model)
    display.figure_.canvas.draw()
    assert texts(display.ax_.get_yticklabels()) == [AWKWARD[2], AWKWARD[0], AWKWARD[1]]
    assert_allclose([bar.get_width() for bar in display.bars_], [0.9, 0.1, 0], atol=0.06)


def test_without_matplotlib_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "skl_svm.plots")
    with pytest.raises(ImportError, match=r"\[plot\]"):
        importlib.import_module("skl_svm.plots")


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.coo_matrix])
def test_a_boundary_worked_by_hand(form):
    display = boundary(SoftMarginSVC(kernel="linear").fit(LINE, SIDES), form(LINE), SIDES)
    for label, sign in (("left", -1), ("right", 1)):
        assert_allclose(vertices(display.boundaries_[label])[:, 0], 0, atol=1e-6)
        assert_allclose(vertices(display.margins_[label])[:, 0], 2 * sign, atol=1e-6)
        for role, x in zip(Role, [4, 2, 1, -1], strict=True):
            assert display.rows_[label, role].get_xdata().tolist() == [sign * x]


def test_a_margin_narrower_than_the_grid_is_still_drawn():
    X, y = [[-100, 1], [-0.1, 0], [0.1, 0], [100, -1]], [0, 0, 1, 1]
    display = boundary(HardMarginSVC(kernel="linear").fit(X, y), X, y)
    assert_allclose(vertices(display.margins_[1])[:, 0], 0.1, atol=1e-5)


@pytest.mark.parametrize("scheme", ["ovo", "ovr", "hierarchical", "joint"])
def test_the_lines_of_more_classes_follow_the_machines(scheme):
    X, y = make_blobs(60, centers=[[0, 0], [5, 0], [0, 5], [5, 5]], random_state=0)
    model = SoftMarginSVC(10, multiclass=scheme).fit(X, y)
    display = boundary(model, X, y, grid_resolution=100)
    for code in range(4):
        dashes, sides = vertices(display.margins_[code]), model.coding_[:, code]
        scores = model.kernel_(dashes, model.support_vectors_) @ model.dual_coef_.T
        scores += model.intercept_
        if scheme == "joint":
            least = scores[:, code] - scores[:, sides < 0].max(axis=1)
        else:
            least = (sides * scores)[:, sides != 0].min(axis=1)
        assert np.median(abs(least - 1)) < 1e-3
        assert_allclose(least, 1, atol=0.05)  # The grid cuts the corners where two machines meet.
        edge, steps = vertices(display.boundaries_[code]), 0.1 * np.vstack([np.eye(2), -np.eye(2)])
        is_own = np.array([model.predict(edge + step) == code for step in steps])
        assert np.mean(is_own.any(axis=0) & ~is_own.all(axis=0)) > 0.98
    names, spots = texts(display.ax_.texts), [text.get_position() for text in display.ax_.texts]
    assert set(names) == {"0", "1", "2", "3"}
    assert model.predict(spots).astype(str).tolist() == names


def test_a_slice_of_a_searched_pipeline_is_in_the_units_of_x():
    X, y = (each[51:] for each in load_iris(return_X_y=True))
    pipeline = make_pipeline(StandardScaler(), make_pipeline(SoftMarginSVC(kernel="linear")))
    search = GridSearchCV(pipeline, {"standardscaler__with_mean": [True]}, cv=2).fit(X, y)
    display = boundary(search, X, y, features=(-1, 2), grid_resolution=1200)  # Two blocks.
    dashes = vertices(display.margins_[2])
    rows = np.tile(np.median(X, axis=0), (len(dashes), 1))
    rows[:, [3, 2]] = dashes
    assert_allclose(search.decision_function(rows), 1, atol=1e-9)
    assert "slice" in display.ax_.get_title()
    support = search.best_estimator_[-1][-1].support_
    assert_array_equal(np.flatnonzero(display.roles != Role.NOT_SUPPORT), np.sort(support))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def test_a_frame_keeps_its_names_and_its_categories(frame):
    X = frame({"kind": [*"uvvvvvvu"], "a": LINE[:, 0], "b": LINE[:, 1]})
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = make_pipeline(encoder, SoftMarginSVC(kernel="linear")).fit(X, SIDES)
    display = boundary(model, X, SIDES, features=("b", "a"))
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("b", "a")
    assert_allclose(vertices(display.margins_["right"])[:, 1], 2, atol=1e-6)
    with pytest.raises(ValueError, match="columns of numbers"):
        boundary(model, X, SIDES)


def test_a_class_without_weight_has_rows_but_no_region():
    X, y = np.vstack([LINE, [0, 3]]), [*SIDES, "absent"]
    model = SoftMarginSVC(kernel="linear").fit(X, y, sample_weight=[1] * 8 + [0])
    display = boundary(model, X, y)
    assert list(display.margins_) == ["left", "right"]
    assert ("absent", Role.NOT_SUPPORT) in display.rows_
    assert texts(MarginsDisplay.from_estimator(model, X, y).ax_.get_yticklabels()) == [
        "left",
        "right",
    ]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("model", [SVC(C=10), NuSVC(nu=0.5)], ids=repr)
def test_the_signs_of_libsvm_do_not_turn_the_pictures(model, form):
    X, y = form([[0.0, 0], [2, 0], [10, 0]]), ["a", "b", "c"]
    display = boundary(model.set_params(kernel="linear", multiclass="ovo").fit(X, y), X, y)
    assert_allclose(vertices(display.boundaries_["a"])[:, 0], 1, atol=1e-6)
    assert_allclose(vertices(display.boundaries_["c"])[:, 0], 6, atol=1e-6)
    assert_allclose(MarginsDisplay.from_estimator(model, X, y).functional, 1)
    tree = HierarchyDisplay.from_estimator(model.set_params(multiclass="hierarchical").fit(X, y))
    assert texts(tree.texts_)[0] == "machine 0\nmargin 4\n2 vectors"


def test_a_kernel_on_histograms_is_not_asked_about_negative_values():
    X, y = [[0, 1], [0.2, 0.8], [0.8, 0.2], [1, 0]], [0, 0, 1, 1]
    display = boundary(SVC(kernel=2 * ChiSquared()).fit(X, y), X, y)
    assert_allclose(*vertices(display.boundaries_[0]).T, atol=1e-3)


@pytest.mark.parametrize(
    ("steps", "normal"), [([], [0.6, 0.8]), ([StandardScaler()], [0.5**0.5, -(0.5**0.5)])]
)
def test_slacks_and_w_worked_by_hand(steps, normal):
    normal, across = np.array([normal, [-normal[1], normal[0]]])
    X = 100 + np.outer(LINE[:, 0], normal)  # Turned and moved, it still has a margin of 2.
    model = make_pipeline(*steps, SoftMarginSVC(10, kernel="linear")).fit(X, SIDES)
    display = boundary(model, X, SIDES, show_slacks=True, show_w=True)
    starts, ends = np.array(display.slacks_.get_segments()).transpose(1, 0, 2) - 100
    assert_allclose(starts @ normal, [-1, 1, -1, 1])
    assert_allclose(ends, np.outer([-2, -2, 2, 2], normal))
    assert texts(display.ax_.texts) == ["ξ = 0.5", "ξ = 1.5", "ξ = 1.5", "ξ = 0.5", "w"]
    assert_allclose(display.line.w, normal / 2)
    tail, tip = display.w_.get_path().vertices[[0, 2]] - 100
    assert tail @ normal == pytest.approx(0, abs=1e-6)
    assert (tip - tail) @ across == pytest.approx(0, abs=1e-6)
    assert tip @ normal > 0
    assert display.ax_.get_aspect() == 1
    assert boundary(model, X, SIDES).ax_.get_aspect() == "auto"


@pytest.mark.parametrize(
    "model",
    [SVC(), make_pipeline(SimpleImputer(), PolynomialFeatures(), SVC(kernel="linear"))],
    ids=["kernel", "pipeline"],
)
def test_the_slacks_of_a_curved_boundary_end_on_its_margins(model):
    X, y = make_blobs(30, centers=[[0, 0], [2, 2]], random_state=0)
    display = boundary(model.fit(X, y), X, y, show_slacks=True, grid_resolution=80)
    signs = 2 * y - 1
    has_slack = signs * model.decision_function(X) < 0.999
    starts, ends = np.array(display.slacks_.get_segments()).transpose(1, 0, 2)
    assert_array_equal(starts, X[has_slack])
    assert_allclose(model.decision_function(ends), signs[has_slack], atol=0.01)
    assert display.ax_.get_aspect() == "auto"
    with pytest.raises(ValueError, match="show_w needs"):
        boundary(model, X, y, show_w=True)


def test_three_linear_classes_have_equal_axes_but_no_one_w():
    X, y = load_iris(return_X_y=True)
    model = SVC(kernel="linear").fit(X[:, 2:], y)
    assert boundary(model, X[:, 2:], y, show_slacks=True).ax_.get_aspect() == 1
    with pytest.raises(ValueError, match="two classes"):
        boundary(model, X[:, 2:], y, show_w=True)
    with pytest.raises(ValueError, match="off a slice"):
        boundary(model.fit(X, y), X, y, show_slacks=True)


def test_the_heat_map_of_a_regression_is_the_best_over_epsilon():
    X = np.linspace(0, 3, 20)[np.random.default_rng(0).permutation(20), np.newaxis]
    search = SVRCV(cv=2).fit(X, np.sin(X[:, 0]))
    display = SearchDisplay.from_estimator(search)
    assert_allclose(display.scores_, best_over_the_rest(search, "C", "sigma"))
    assert display.ax_.get_title() == "Best over epsilon"
    across = SearchDisplay.from_estimator(search, x="epsilon")
    assert_allclose(across.scores_, best_over_the_rest(search, "C", "epsilon"))


def test_no_two_of_a_hundred_classes_look_alike():
    assert len({(style.color(code), style.marker(code)) for code in range(100)}) == 100


def test_a_histogram_worked_by_hand():
    model = SoftMarginSVC(kernel="linear").fit(LINE, SIDES)
    display = MarginsDisplay.from_estimator(model, LINE, SIDES)
    for role, margin in zip(Role, [2, 1, 0.5, -0.5], strict=True):
        tops, edges, floors = display.bars_["right", role].get_data()
        (filled,) = np.flatnonzero(tops > floors)
        assert edges[filled] - 1e-6 <= margin <= edges[filled + 1] + 1e-6
        assert {0, 1} <= set(edges)
        assert f"{role}: 2" in texts(display.legend_.get_texts())
    display.figure_.draw_without_rendering()
    assert_allclose(display.ax_.child_axes[0].get_xlim(), 2 * np.array(display.ax_.get_xlim()))


def test_the_histogram_of_one_machine_holds_only_its_classes():
    X, y = [[0], [2], [10], [1e6]], ["a", "b", "c", "c"]
    model = SoftMarginSVC(kernel="linear").fit(X[:3], y[:3])
    display = MarginsDisplay.from_estimator(model, X, y, machine=2)
    assert texts(display.ax_.get_yticklabels()) == ["b", "c"]
    assert display.width == pytest.approx(4)
    assert len(display.bars_["c", Role.NOT_SUPPORT].get_data().edges) < 50
    assert MarginsDisplay.from_estimator(model, X, y).width is None
    with pytest.raises(ValueError, match="takes part"):
        MarginsDisplay.from_estimator(model, X[2:], y[2:], machine=0)


def test_each_note_stands_at_its_own_fork():
    X, y = [[0], [2], [10], [16]], ["d", "a", "c", "b"]
    tree = (("d", "a"), ("c", "b"))
    model = HardMarginSVC(kernel="linear", multiclass="hierarchical", hierarchy=tree).fit(X, y)
    display = HierarchyDisplay.from_estimator(make_pipeline(model))
    assert texts(display.ax_.get_yticklabels()) == y
    assert {text.get_position(): text.get_text() for text in display.texts_} == {
        (-2, 1.5): "machine 0\nmargin 4\n2 vectors",
        (-1, 0.5): "machine 1\nmargin 1\n2 vectors",
        (-1, 2.5): "machine 2\nmargin 3\n2 vectors",
    }


def test_loss_curves_share_axes():
    model = make_pipeline(StandardScaler(), SGDHinge(max_iter=3, tol=None)).fit(LINE, SIDES)
    first = LossCurveDisplay.from_estimator(model)
    assert_array_equal(first.line_.get_xydata().T, [[1, 2, 3], model[-1].loss_curve_])
    assert (first.ax_.get_yscale(), first.ax_.get_legend()) == ("linear", None)
    second = LossCurveDisplay(loss_curve=[100, 1], name="steep").plot(first.ax_, c="red")
    assert (first.ax_.get_yscale(), second.line_.get_color()) == ("log", "red")
    assert first.line_.get_linestyle() != second.line_.get_linestyle()
    assert texts(first.ax_.get_legend().get_texts()) == ["steep"]


def test_the_losses_worked_by_hand():
    lines = LossesDisplay.from_functions(margins=[-1, 0.5]).lines_
    assert {name: line.get_ydata().round(3).tolist() for name, line in lines.items()} == {
        "hinge": [2, 0.5],
        "logistic": [1.313, 0.474],
        "perceptron": [1, 0],
        "zero-one": [1, 0],
    }
    assert len({line.get_linestyle() for line in lines.values()}) == 4


def test_the_heat_map_of_a_pipeline_with_more_parameters_and_metrics():
    grid = {
        "softmarginsvc__C": [10, 0.1],
        "softmarginsvc__gamma": [1, 0.01, "scale"],
        "standardscaler__with_std": [True, False],
    }
    pipeline, metrics = make_pipeline(StandardScaler(), SoftMarginSVC()), ["accuracy", "f1_macro"]
    X, y = (each[50::2] for each in load_iris(return_X_y=True))
    search = GridSearchCV(pipeline, grid, scoring=metrics, refit="f1_macro", cv=2).fit(X, y)
    for asked, metric in ((None, "f1_macro"), ("accuracy", "accuracy")):
        display = SearchDisplay.from_estimator(search, metric=asked)
        expected = search.cv_results_[f"mean_test_{metric}"].reshape(2, 3, 2).max(axis=2)
        assert_array_equal(display.im_.get_array(), expected[::-1, [1, 0, 2]])
        assert metric in display.colorbar_.ax.get_ylabel()
    assert texts(display.ax_.get_xticklabels()) == ["0.01", "1", "scale"]
    assert display.ax_.get_title() == "Best over standardscaler__with_std"
    assert SearchDisplay.from_estimator(search, x="C", y="with_std").scores_.shape == (2, 2)
    with pytest.raises(ValueError, match=r"metric must be one of .*accuracy"):
        SearchDisplay(cv_results=search.cv_results_).plot()


def test_our_own_search_has_the_pictures_of_a_grid_search():
    X, y = make_blobs(40, centers=2, cluster_std=2, random_state=0)
    widths, Cs = {"kernel__sigma": [0.3, 3, 30]}, [0.1, 10]
    ours = SoftMarginSVCCV(Cs, kernel=Gaussian(), kernel_grid=widths, cv=2).fit(X, y)
    peer = GridSearchCV(SoftMarginSVC(kernel=Gaussian()), {"C": Cs, **widths}, cv=2).fit(X, y)
    display = SearchDisplay.from_estimator(make_pipeline(ours))
    assert_allclose(display.scores_, peer.cv_results_["mean_test_score"].reshape(2, 3))
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("kernel__sigma", "C")
    best = peer.estimator.set_params(**ours.best_params_).fit(X, y)
    assert_allclose(boundary(ours, X, y).margin, boundary(best, X, y).margin, atol=1e-6)


def best_over_the_rest(search, up, across):
    results = pd.DataFrame(search.cv_results_)
    return results.pivot_table("mean_test_score", f"param_{up}", f"param_{across}", aggfunc="max")


def test_a_search_that_left_its_first_grid_has_grey_cells():
    *columns, noise = np.random.default_rng(0).uniform(-1, 1, (3, 30))
    y = columns[0] + columns[1] ** 2 + 0.03 * noise
    search = SVRCV(epsilons=[0], cv=2).fit(np.column_stack(columns), y)
    display, best = SearchDisplay.from_estimator(search), best_over_the_rest(search, "C", "sigma")
    assert best.size > len(search.cv_results_["params"])
    assert_allclose(display.scores_, best)
    assert len(display.ax_.texts) == best.count().sum()
    assert "failed" not in texts(display.ax_.texts)
    column, row = np.add(display.ax_.patches[0].get_xy(), 0.5).astype(int)
    assert (best.index[row], best.columns[column]) == (search.C_, search.sigma_)


def test_the_width_of_a_kernel_object_goes_across():
    X, y = make_blobs(30, centers=2, cluster_std=2, random_state=0)
    search = SoftMarginSVCCV(kernel=Gaussian(), cv=2).fit(X, y)
    display = SearchDisplay.from_estimator(search)
    assert_allclose(display.scores_, best_over_the_rest(search, "C", "kernel__sigma"))
    assert (display.ax_.get_xlabel(), display.ax_.get_title()) == ("kernel__sigma", "")


@pytest.mark.parametrize("Cs", [None, [1]], ids=str)
def test_the_widths_of_a_sum_share_an_axis(Cs):
    X, y = make_blobs(30, centers=2, cluster_std=2, random_state=0)
    search = SoftMarginSVCCV(Cs, kernel=Gaussian().on(0) + Laplacian().on(1), cv=2).fit(X, y)
    first, second = (name for name in search.cv_results_["params"][0] if name != "C")
    display = SearchDisplay.from_estimator(search, y="C")
    assert_allclose(display.scores_, best_over_the_rest(search, "C", first))
    assert display.ax_.get_xlabel() == f"{first}\nand with it {second}"
    assert display.ax_.get_title() == ""
    assert SearchDisplay.from_estimator(search).scores_.size == display.scores_.size


@pytest.mark.parametrize("form", [dict, pd.DataFrame])
def test_failed_untried_and_tied_cells(form):
    sigmas = np.ma.array([2, 2, 1000.1, 1000.2, 0], mask=[0, 0, 0, 0, 1])
    results = search_results(
        [np.nan, 0.9, 0.5, 0.3 * 3, 0.7], kernel__sigma=sigmas, C=[1, 2, 1, 1, 2]
    )
    display = SearchDisplay(cv_results=form(results)).plot()
    assert_allclose(display.scores_, [[np.nan, 0.5, 0.9, np.nan], [0.9, np.nan, np.nan, 0.7]])
    assert texts(display.ax_.get_xticklabels()) == ["2", "1000.1", "1000.2", "not set"]
    assert texts(display.ax_.texts) == ["failed", "0.500", "0.900", "0.900", "0.700"]
    assert [frame.get_xy() for frame in display.ax_.patches] == [(1.5, -0.5), (-0.5, 0.5)]


def test_a_halving_search_of_one_parameter_shows_its_last_rounds():
    results = search_results([1.0, 0.6, 0.9, 0.7, 0.8], C=[1, 2, 3, 1, 3]) | {
        "iter": [0, 0, 0, 1, 1]
    }
    display = SearchDisplay(cv_results=results).plot()
    assert display.scores_.tolist() == [[0.7], [0.6], [0.8]]
    assert [frame.get_xy() for frame in display.ax_.patches] == [(-0.5, 1.5)]


def awkward_displays():
    X, y = make_blobs(15, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    X, y = pd.DataFrame(X, columns=AWKWARD[:2]), np.array(AWKWARD)[y]
    model = SoftMarginSVC(multiclass="hierarchical").fit(X, y)
    results = search_results([1, 2, 3], **dict.fromkeys(AWKWARD, AWKWARD))
    ax = Figure().subplots()
    for name in AWKWARD:
        curve = LossCurveDisplay(loss_curve=[2, 1], name=name).plot(ax)
    return [
        curve,
        boundary(model, X, y),
        MarginsDisplay.from_estimator(model, X, y),
        HierarchyDisplay.from_estimator(model),
        SearchDisplay(cv_results=results).plot(),
        LossesDisplay.from_functions(dict.fromkeys(AWKWARD, np.abs)),
    ]


def test_names_print_as_typed_and_given_axes_are_used():
    for display in awkward_displays():
        plt.close("all")
        ax = Figure().subplots()
        if not isinstance(display, LossCurveDisplay):
            assert display.plot(ax).ax_ is ax
        assert not plt.get_fignums()
        display.figure_.draw_without_rendering()
        shown = [text for text in display.figure_.findobj(Text) if text.get_visible()]
        assert set(AWKWARD) <= set(texts(shown))
        assert not any(text.get_parse_math() for text in shown if "$" in text.get_text())
        if legend := display.ax_.get_legend():
            assert legend.get_window_extent().x1 <= display.figure_.bbox.x1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": (0, 2)}, "features holds 2"),
        ({"features": ("a", 1)}, "features holds 'a'"),
        ({"features": (1, -1)}, "two different"),
        ({"features": 1}, "two different"),
        ({"grid_resolution": 1}, "grid_resolution"),
        ({"grid_resolution": 2.5}, "grid_resolution"),
    ],
)
def test_bad_options_of_a_boundary_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        boundary(SoftMarginSVC().fit(LINE, SIDES), LINE, SIDES, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "C"}, r"x must name one of the parameters \['a__C', 'b__C'\]"),
        ({"y": "tol"}, "y must name"),
        ({"x": "a__C", "y": "a__C"}, "different"),
        ({"cv_results": search_results([np.nan], C=[1])}, "finite"),
        ({"cv_results": search_results([0.5])}, "no parameters"),
    ],
)
def test_bad_options_of_a_heat_map_are_named(options, message):
    results = search_results([0.5], a__C=[1], b__C=[1])
    with pytest.raises(ValueError, match=message):
        SearchDisplay(**{"cv_results": results, **options}).plot()


def test_the_wrong_model_is_refused_before_a_figure_opens():
    model, gram = SoftMarginSVC().fit(LINE, SIDES), LINE @ LINE.T
    with pytest.raises(NotFittedError):
        boundary(SoftMarginSVC(), LINE, SIDES)
    with pytest.raises(ValueError, match="not SGDHinge"):
        boundary(SGDHinge(), LINE, SIDES)
    with pytest.raises(ValueError, match="precomputed"):
        boundary(SoftMarginSVC(kernel="precomputed").fit(gram, SIDES), gram, SIDES)
    with pytest.raises(ValueError, match="at least two columns"):
        boundary(SoftMarginSVC().fit(LINE[:, :1], SIDES), LINE[:, :1], SIDES)
    with pytest.raises(ValueError, match="hierarchical"):
        HierarchyDisplay.from_estimator(model)
    with pytest.raises(ValueError, match="fitted SGDHinge"):
        LossCurveDisplay.from_estimator(model)
    with pytest.raises(ValueError, match="cv_results_"):
        SearchDisplay.from_estimator(model)
    assert not plt.get_fignums()
