"""Models that 0.1.0 (format 1) and 0.2.0 (format 2) stored open, and go on."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from skops import io

from skl_svm.losses import hinge, multiclass_hinge
from tests.sgd.store import rows

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

NAMES = ["fitted 2", "fitted 3", "streamed 2", "streamed 3", "young", "weightless"]


@pytest.fixture(params=[1, 2])
def stored(request):
    return pickle.loads((Path(__file__).parent / f"format_{request.param}.pkl").read_bytes())


def objective(model, X, y):
    z = model.decision_function(X)
    losses = hinge((2 * y - 1) * z) if z.ndim == 1 else multiclass_hinge(z, y)
    return losses.mean() + model.alpha / 2 * np.sum(model.coef_**2)


@pytest.mark.parametrize("name", NAMES)
def test_the_scores_stay_and_the_stream_goes_on(stored, name):
    model, scores = stored[name]
    assert_allclose(model.decision_function(rows(2)[0][:5]), scores, atol=1e-10)
    (X, y), n_iter = rows(len(model.classes_)), model.n_iter_
    for batch in np.arange(1000, 3000).reshape(-1, 100):
        model.partial_fit(X[batch], y[batch])
    assert model.n_iter_ == n_iter + 20
    assert objective(model, X, y) < 1.05 * clone(model).fit(X, y).loss_curve_[-1]


@pytest.mark.parametrize("name", NAMES)
def test_a_warm_start_goes_on(stored, name):
    model, _ = stored[name]
    X, y = rows(len(model.classes_))
    least = clone(model).set_params(tol=1e-5).fit(X, y).loss_curve_[-1]
    assert objective(model.set_params(warm_start=True).fit(X, y), X, y) < (1 + model.tol) * least


def test_an_old_clock_stays_old(stored):
    (model, scores), (X, y) = stored["fitted 2"], rows(2)
    moved = np.abs(model.partial_fit(X[:5], 1 - y[:5]).decision_function(X[:5]) - scores).max()
    assert 0 < moved < 0.01


def test_rows_are_dropped_and_the_rest_is_plain(stored):
    X, y = rows(3)
    for name in "streamed 3", "young":
        model, _ = stored[name]
        content = pickle.dumps(model)
        assert not any(cell.tobytes() in content for cell in X[:1000, :4].ravel())
        twin = io.loads(io.dumps(model.partial_fit(X[:9], y[:9])), trusted=["skl_svm.SGDHinge"])
        assert_array_equal(twin.partial_fit(X, y).coef_, model.partial_fit(X, y).coef_)


def test_an_unfitted_model_opens(stored):
    assert stored["unfitted"][0].fit(*rows(2)).alpha == 0.5
