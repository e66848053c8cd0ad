from contextlib import nullcontext

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skl_svm import SVDD, SVR, OneClassSVM
from skl_svm.plots import NoveltyDisplay


def test_a_ball_worked_by_hand():
    # Σα = 3 leaves the two farthest rows out, and the next two span a ball of radius 2.
    X = np.array([[7, 5], [8, 5], [11, 5], [12, 5], [13, 5]])
    display = NoveltyDisplay.from_estimator(SVDD(kernel="linear", nu=0.6).fit(X), X)
    (circle,) = display.boundary_.allsegs[0]
    assert_allclose(np.hypot(*(circle - [10, 5]).T), 2, atol=1e-3)
    assert_allclose(np.ptp(circle, axis=0), 4, atol=1e-2)
    assert display.ax_.get_aspect() == 1
    assert {line.get_label(): line.get_xdata().tolist() for line in display.rows_.values()} == {
        "not a support vector: 1": [11],
        "on the edge: 2": [8, 12],
        "outside: 2": [7, 13],
    }


def test_a_plane_worked_by_hand():
    X = np.outer([1, 2, 5, 7], [1, 1])
    display = NoveltyDisplay.from_estimator(OneClassSVM(kernel="linear", nu=0.375).fit(X), X)
    assert_allclose(np.vstack(display.boundary_.allsegs[0]).sum(axis=1), 4)
    assert display.rows_["outside"].get_xydata().tolist() == [[1, 1]]


@pytest.mark.parametrize("kind", [OneClassSVM, SVDD])
def test_a_slice_of_a_pipeline_is_in_the_units_of_x(kind):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(51, 3)) * [1, 9, 99], columns=[*"abc"])
    model = make_pipeline(StandardScaler(), kind(nu=0.3)).fit(X)
    display = NoveltyDisplay.from_estimator(model, X, features=("c", "a"), grid_resolution=80)
    c, a = np.vstack(display.boundary_.allsegs[0]).T
    on_line = model.decision_function(pd.DataFrame({"a": a, "b": X["b"].median(), "c": c}))
    assert_allclose(on_line / np.ptp(display.scores), 0, atol=1e-3)
    assert_array_equal(display.rows_["outside"].get_xdata(), X["c"][model.predict(X) < 0])
    assert display.ax_.get_xlabel() == "c"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("kind", [OneClassSVM, SVDD])
def test_equal_rows_plot(kind, kernel):
    X = np.zeros((4, 2))
    has_no_plane = (kind, kernel) == (OneClassSVM, "linear")
    with pytest.warns(match="w = 0") if has_no_plane else nullcontext():
        model = kind(kernel=kernel).fit(X)
    display = NoveltyDisplay.from_estimator(model, X, grid_resolution=20)
    display.figure_.draw_without_rendering()
    assert "outside" not in display.rows_


def test_the_wrong_model_is_refused_before_a_figure_opens():
    X = np.eye(2)
    with pytest.raises(ValueError, match="fitted OneClassSVM or SVDD"):
        NoveltyDisplay.from_estimator(SVR().fit(X, [0, 1]), X)
    with pytest.raises(ValueError, match="precomputed"):
        NoveltyDisplay.from_estimator(SVDD(kernel="precomputed").fit(X), X)
    assert not plt.get_fignums()
