"""What programs written for scikit-learn lean on, beyond the documented arguments."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import svm

import skl_svm

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]
X = np.random.RandomState(0).randn(40, 3)
y = (X[:, 0] > 0).astype(int)
TABLE = np.exp(X @ X.T / 3)
FRAME = pd.DataFrame({"size": X[:, 0], "id": np.arange(40), "kind": pd.Categorical([*"ab"] * 20)})


def by_columns(first, second):
    same = np.equal.outer(first["kind"].cat.codes.to_numpy(), second["kind"].cat.codes.to_numpy())
    return same + TABLE[np.ix_(first["id"], second["id"])]


CONTAINERS = {
    "frame": (by_columns, FRAME),
    "numeric frame": (lambda a, b: TABLE[np.ix_(a["id"], b["id"])], FRAME[["size", "id"]]),
    "series": (lambda a, b: TABLE[np.ix_(a.to_numpy(), b.to_numpy())], FRAME["id"]),
    "positions": (lambda a, b: TABLE[np.ix_(a, b)], list(range(40))),
    "column of positions": (lambda a, b: TABLE[a, b.T], np.arange(40)[:, np.newaxis]),
    "flags": (lambda a, b: (a[:, None] & b).sum(axis=2) + 1.0, X > -0.1),
    "images": (lambda a, b: np.exp(np.tensordot(a, b, [(1, 2), (1, 2)]) / 3), X[..., np.newaxis]),
    "sparse matrix": (lambda a, b: a * b.T, sparse.csr_matrix(X + 1)),
}


def scores(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_a_callable_gets_rows_as_the_user_holds_them(name, container):
    kernel, rows = CONTAINERS[container]
    ours, peer = (getattr(m, name)(kernel=kernel, tol=1e-7).fit(rows, y) for m in (skl_svm, svm))
    assert_allclose(scores(ours, rows[:7]), scores(peer, rows[:7]), atol=1e-4)


def test_such_a_model_pickles_and_gives_probabilities():
    model = skl_svm.SVC(kernel=by_columns, probability=True).fit(FRAME, y)
    K = by_columns(FRAME, FRAME)
    expected = skl_svm.SVC(kernel="precomputed", probability=True).fit(K, y).predict_proba(K)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(FRAME), expected, atol=1e-7)


@pytest.mark.parametrize("container", [np.array, pd.DataFrame])
def test_new_rows_are_not_rounded_to_the_integers_of_the_fit(container):
    model = skl_svm.SVC(kernel=lambda a, b: a @ b.T).fit(container([[0], [2]]), [0, 1])
    assert_allclose(model.decision_function(container([[1.5]])), [0.5])


@pytest.mark.parametrize("name", NAMES)
def test_the_usual_filter_silences_a_stop_at_max_iter(name):
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", message="Solver terminated early")
        assert getattr(skl_svm, name)(max_iter=1).fit(X, y).fit_status_ == 1


@pytest.mark.filterwarnings("ignore:The kernel is not positive semidefinite")
@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
def test_the_gamma_that_was_used_can_be_read(kernel):
    assert skl_svm.SVC(kernel=kernel).fit(X, y)._gamma == pytest.approx(1 / (3 * X.var()))
