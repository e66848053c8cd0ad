import dataclasses
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skl_svm import SVC, SVDD, SVR, SVRCV, NuSVC, NuSVR, OneClassSVM, SoftMarginSVC
from skl_svm.inspection import EdgeRole, Role, margins

INNER, EDGE, OUTSIDE = EdgeRole


def test_a_model_worked_by_hand():
    # The rows at ±2 pin f(x) = x/2, and the two pairs between them pull equally on both sides.
    X = np.array([-4, -2, -1, 1, -1, 1, 2, 4])[:, np.newaxis]
    y = [0, 0, 0, 0, 1, 1, 1, 1]
    model = SoftMarginSVC(kernel="linear").fit(X, y)
    found = margins(model, X, y)
    assert_allclose(found.functional, [2, 1, 0.5, -0.5, -0.5, 0.5, 1, 2])
    assert_allclose(found.geometric, [4, 2, 1, -1, -1, 1, 2, 4])
    assert_allclose(found.slack, [0, 0, 0.5, 1.5, 1.5, 0.5, 0, 0], atol=1e-12)
    assert found.role.tolist() == [*Role, *reversed(Role)]
    assert margins(model, [[3], [1]], [1, 1]).role.tolist() == [Role.NOT_SUPPORT, Role.INSIDE]
    assert_allclose(found.alpha, [0, 1 / 8, 1, 1, 1, 1, 1 / 8, 0])
    assert np.isnan(margins(model, [[3], [1]], [1, 1]).alpha).all()


def test_more_classes_take_the_least_margin_or_one_machine():
    X, y = [[0], [2], [10]], ["a", "b", "c"]
    model = SoftMarginSVC(kernel="linear").fit(X, y)
    assert_allclose(margins(model, [[0], [4], [10]], y).functional, [1, 0.5, 1])
    first = margins(model, X, y, machine=0)
    assert_allclose(first.geometric, [1, 1, np.nan])
    assert_allclose(first.alpha, [0.5, 0.5, np.nan])
    assert_allclose(margins(model, X, y, machine=2).alpha, [np.nan, 1 / 32, 1 / 32])
    assert first.role.tolist() == [Role.ON_MARGIN, Role.ON_MARGIN, Role.NOT_SUPPORT]
    with pytest.raises(ValueError, match="not fitted on"):
        margins(model, X, ["a", "b", "z"])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("scheme", ["ovo", "ovr", "hierarchical", "joint"])
def test_each_alpha_and_its_margin_meet_the_kkt_conditions(scheme, form):
    X, y = make_blobs(60, centers=4, cluster_std=3, random_state=0)
    model = SVC(C=2, multiclass=scheme, tol=1e-7).fit(form(X), y)
    for machine in (None, 0, 2):
        found = margins(model, form(X), y, machine=machine)
        inside, beyond = found.functional < 1 - 1e-6, found.functional > 1 + 1e-6
        assert inside.any()
        assert_allclose(found.alpha[inside], 2)
        assert_allclose(found.alpha[beyond], 0)


@pytest.mark.parametrize(("ours", "peer"), [(SVC, svm.SVC), (NuSVC, svm.NuSVC)])
def test_a_pair_of_classes_has_the_figures_of_libsvm(ours, peer):
    X, y = make_blobs(45, centers=3, cluster_std=2, random_state=0)
    found, pair = margins(ours(gamma=0.2, tol=1e-8).fit(X, y), X, y, machine=1), y != 1
    alone, alpha = peer(gamma=0.2, tol=1e-8).fit(X[pair], y[pair]), np.zeros(30)
    alpha[alone.support_] = abs(alone.dual_coef_[0])
    scores = alone.decision_function(X[pair])
    assert_allclose(found.functional[pair], (y[pair] - 1) * scores, atol=1e-5)
    assert_allclose(found.alpha[pair], alpha, atol=1e-4)


@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
def test_a_tube_worked_by_hand(unit):
    # The rows at ±4 pin f(x) = x/2 with ε = 1, and the two far rows at 0 pull equally.
    X, y = [[-4], [0], [0], [2], [4]], unit * np.array([-3, 3, -3, 1.5, 3])
    model = SVR(kernel="linear", C=unit, epsilon=unit).fit(X, y)
    found = margins(model, X, y)
    assert_allclose(found.residual / unit, [-1, 3, -3, 0.5, 1])
    assert_allclose(found.functional / unit, [0, -2, -2, 0.5, 0], atol=1e-9)
    assert_allclose(found.geometric, [0, -4, -4, 1, 0], atol=1e-9)
    assert_allclose(found.slack / unit, [0, 2, 2, 0, 0], atol=1e-9)
    assert_allclose(found.alpha / unit, [1 / 16, 1, 1, 0, 1 / 16])
    assert found.role.tolist() == [EDGE, OUTSIDE, OUTSIDE, INNER, EDGE]
    for value, role in zip([0.9, 1, 1.1], EdgeRole, strict=True):
        assert margins(model, [[0]], [unit * value]).role.tolist() == [role]


def test_the_tube_that_nu_finds_leaves_that_share_outside():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 2)), rng.normal(size=50)
    model = NuSVR(nu=0.4, C=0.3).fit(X, y)
    found = margins(model, X, y)
    assert_allclose(found.alpha.sum(), 0.3 * 0.4 * 50)
    assert 0 < np.sum(found.role == OUTSIDE) <= 20 <= np.sum(found.role != INNER)
    assert_allclose(abs(y - model.predict(X))[found.role == EDGE], model.epsilon_, atol=1e-3)


@pytest.mark.filterwarnings("error")
def test_a_tube_without_support_vectors_still_judges_new_rows():
    model = SVR(epsilon=10).fit([[0], [1]], [0, 2])
    found = margins(model, [[0], [1]], [0, 2])
    assert_allclose([found.functional, found.alpha], [[9, 9], [0, 0]])
    assert margins(model, [[0], [1]], [0, 20]).role.tolist() == [INNER, OUTSIDE]


@pytest.mark.parametrize("weight", [1, 1e-6])
@pytest.mark.parametrize("kernel", ["linear", "precomputed"])
def test_a_plane_and_a_ball_worked_by_hand(kernel, weight):
    # Σα = 1.5 goes to the rows nearest to the origin: w = 1 + 2/2, and f(x) = 2(x − 2).
    x, weights = np.array([[1.0], [2], [5], [7]]), np.full(4, weight)
    X = x if kernel == "linear" else x @ x.T
    found = margins(OneClassSVM(kernel=kernel, nu=0.375).fit(X, sample_weight=weights), X)
    assert_allclose(found.functional / weight, [-2, 0, 6, 10], atol=1e-6)
    assert_allclose(found.geometric, [-1, 0, 3, 5], atol=1e-6)
    assert_allclose(found.alpha / weight, [1, 0.5, 0, 0])
    assert found.role.tolist() == [OUTSIDE, EDGE, INNER, INNER]

    # Σα = 3 leaves the two farthest rows out, and the next two span a ball of radius 2 about 10.
    x, weights = 10 + np.array([[-3.0], [-2], [1], [2], [3]]), np.full(5, weight)
    X = x if kernel == "linear" else x @ x.T
    found = margins(SVDD(kernel=kernel, nu=0.6).fit(X, sample_weight=weights), X)
    assert_allclose(found.slack, [5, 0, 0, 0, 5], atol=1e-6)
    assert_allclose(found.geometric, [-1, 0, 1, 0, -1], atol=1e-6)
    assert_allclose(found.alpha / weight, [1, 0.5, 0, 0.5, 1])
    assert found.role.tolist() == [OUTSIDE, EDGE, INNER, EDGE, OUTSIDE]


@pytest.mark.parametrize("kind", [OneClassSVM, SVDD])
def test_outside_is_what_a_detector_predicts(kind):
    X = np.random.default_rng(0).normal(size=(80, 2))
    model = kind(nu=0.3, gamma=1, tol=1e-6).fit(X)
    for rows in (X, X[::-1]):
        assert_array_equal(margins(model, rows).role == OUTSIDE, model.predict(rows) < 0)
    assert_array_equal(margins(model, X[::-1]).role[::-1], margins(model, X).role)


@pytest.mark.parametrize("last", [SoftMarginSVC(), NuSVC(), SVRCV(cv=2), SVDD()], ids=repr)
def test_a_pipeline_gives_a_table(last):
    X, y = make_blobs(20, centers=2, random_state=0)
    pipeline = make_pipeline(StandardScaler(), last).fit(X, y)
    found = margins(pipeline, X, y)
    table = pd.DataFrame(found)
    assert [*table][:6] == ["functional", "geometric", "slack", "role", "machine", "alpha"]
    assert pl.DataFrame(found).shape == table.shape
    bare = margins(pipeline[-1], pipeline[0].transform(X), y)
    for same in (bare, vars(found), dataclasses.asdict(found), pickle.loads(pickle.dumps(found))):
        pd.testing.assert_frame_equal(pd.DataFrame(same), table)


@pytest.mark.parametrize("model", [SVC(), SVR()], ids=repr)
def test_what_is_missing_or_wrong_is_named(model):
    X, y = [[0], [1]], [0, 1]
    with pytest.raises(ValueError, match="requires y"):
        margins(model.fit(X, y), X)
    with pytest.raises(ValueError, match="between 0 and 0"):
        margins(model, X, y, machine=1)
    with pytest.raises(ValueError, match="of skl_svm"):
        margins(svm.SVC().fit(X, y), X, y)
