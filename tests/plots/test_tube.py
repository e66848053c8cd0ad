import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skl_svm import SVC, SVR, NuSVR, QuantileSVR
from skl_svm.kernels import Spectrum
from skl_svm.plots import TubeDisplay

# The rows at ±4 pin f(x) = x/2 with ε = 1, and the two far rows at 0 pull equally.
X, Y = np.array([[-4], [0], [0], [2], [4]]), np.array([-3, 3, -3, 1.5, 3])


def drawn_rows(display):
    return {role: line.get_xydata().round(6).tolist() for role, line in display.rows_.items()}


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("model", [SVR(epsilon=1), NuSVR(nu=0.425)], ids=repr)
def test_a_tube_worked_by_hand(model, form):
    model.set_params(kernel="linear").fit(form(X), Y)
    display = TubeDisplay.from_estimator(model, form(X), Y, show_slacks=True)
    for line, level in zip([display.line_, *display.edges_], [0, -1, 1], strict=True):
        assert_allclose(line.get_ydata(), line.get_xdata() / 2 + level, atol=1e-6)
    assert drawn_rows(display) == {
        "not a support vector": [[2, 1.5]],
        "on the edge": [[-4, -3], [4, 3]],
        "outside": [[0, 3], [0, -3]],
    }
    assert_allclose(display.slacks_.get_segments(), [[[0, 3], [0, 1]], [[0, -3], [0, -1]]], 1e-6)


@pytest.mark.parametrize(
    ("kernel", "rows"), [("linear", np.c_[X, 0 * X]), ("precomputed", X * X.T)]
)
def test_more_columns_put_the_prediction_across(kernel, rows):
    display = TubeDisplay.from_estimator(SVR(kernel=kernel, epsilon=1).fit(rows, Y), rows, Y)
    assert drawn_rows(display)["on the edge"] == [[-2, -3], [2, 3]]
    assert_allclose(display.edges_[1].get_xydata(), [[-3, -2], [3, 4]])


@pytest.mark.parametrize("form", [list, lambda words: pd.DataFrame({"word": words})])
def test_so_do_texts(form):
    words, y = form(["aaaa", "aabb", "bbbb"]), [0, 1, 2]
    model = SVR(kernel=Spectrum(2)).fit(words, y)
    assert_allclose(TubeDisplay.from_estimator(model, words, y).points[:, 0], model.predict(words))


def test_a_slice_of_a_pipeline_keeps_its_units_and_names():
    table, y = pd.DataFrame({"_other": 7, "$5_a$": 100 + X[:, 0]}), pd.Series(Y, name=r"$\no$")
    model = make_pipeline(StandardScaler(), SVR(kernel="linear", epsilon=1)).fit(table, y)
    display = TubeDisplay.from_estimator(model, table, y, feature="$5_a$")
    assert_allclose(display.curve, (display.grid - 100) / 2, atol=1e-6)
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("$5_a$", y.name)
    assert display.ax_.get_title() == "A slice through 1 of 2 columns"
    display.figure_.draw_without_rendering()
    with pytest.raises(ValueError, match="off a slice"):
        TubeDisplay.from_estimator(model, table, y, feature=1, show_slacks=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("rows", [X, np.c_[X, X**2]], ids=["one column", "two"])
def test_a_model_without_support_vectors_plots(rows, kernel):
    model = SVR(kernel=kernel, epsilon=10).fit(rows, Y + 1)
    display = TubeDisplay.from_estimator(model, rows, Y + 1, show_slacks=True)
    display.figure_.draw_without_rendering()
    assert list(display.rows_) == ["not a support vector"]
    upper = np.interp(display.points[:, 0], *display.edges_[1].get_data())
    assert_allclose(upper, 11)


def test_a_classifier_is_refused_before_a_figure_opens():
    with pytest.raises(ValueError, match="fitted SVR or NuSVR"):
        TubeDisplay.from_estimator(SVC().fit(X, Y > 0), X, Y > 0)
    assert not plt.get_fignums()


@pytest.mark.parametrize("n_columns", [1, 2])
def test_each_quantile_has_a_line(n_columns):
    X = np.repeat([[0.0] * n_columns, [1.0] * n_columns], 9, axis=0)
    y = [*range(9), *range(0, 90, 10)]
    model = QuantileSVR([0.8, 0.2], kernel="linear", C=1000).fit(X, y)
    display = TubeDisplay.from_estimator(model, X, y)
    assert [line.get_label() for line in display.edges_] == ["quantile 0.8", "quantile 0.2"]
    for line, (left, right) in zip(display.edges_, [(7, 70), (1, 10)], strict=True):
        across = [0, 1] if n_columns == 1 else [4, 40]
        assert np.interp(across, *line.get_data()) == pytest.approx([left, right], abs=1e-4)
