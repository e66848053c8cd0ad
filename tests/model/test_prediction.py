import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs

from skl_svm import SoftMarginSVC
from skl_svm.kernels import Gaussian, Linear, Polynomial


def rows_on_the_boundary(model, X, n_rows):
    """Bisect between rows of different classes until float32 cannot tell the side."""
    rng = np.random.default_rng(0)
    near, far = X[rng.integers(len(X), size=n_rows)], X[rng.integers(len(X), size=n_rows)]
    labels = model.predict(near)
    for _ in range(26):
        middle = (near + far) / 2
        is_same = (model.predict(middle) == labels)[:, np.newaxis]
        near, far = np.where(is_same, middle, near), np.where(is_same, far, middle)
    return np.vstack([near, far])


@pytest.mark.parametrize("kernel", [Gaussian(2), Gaussian(3) * Polynomial(2, 0.1) + Linear()])
@pytest.mark.parametrize(("n_classes", "multiclass"), [(2, "ovo"), (4, "ovo"), (4, "ovr")])
def test_predict_is_the_argmax_even_where_float32_would_differ(kernel, n_classes, multiclass):
    X, y = make_blobs(900, centers=n_classes, cluster_std=3, random_state=0)
    model = SoftMarginSVC(kernel=kernel, multiclass=multiclass).fit(X, y)
    rows = np.vstack([rows_on_the_boundary(model, X, 100), np.tile(X, (14, 1))])
    scores = model.decision_function(rows)
    assert_array_equal(model.predict(rows), scores > 0 if n_classes == 2 else scores.argmax(axis=1))


def test_many_classes_hold_their_coefficients_sparse():
    X, y = make_blobs(360, centers=12, random_state=0)
    model = SoftMarginSVC().fit(X, y)
    assert sparse.issparse(model.dual_coef_)
    rows = np.tile(X, (3, 1))
    scores = model.dual_coef_ @ model.kernel_(model.support_vectors_, rows)
    scores += model.intercept_[:, np.newaxis]
    votes = np.maximum(model.coding_.T[:, :, np.newaxis] * np.sign(scores), 0).sum(axis=1)
    assert_array_equal(model.decision_function(rows).round(), votes.T)
    assert_allclose(model.decision_function(X[:1]), model.decision_function(rows)[:1])


def test_a_first_prediction_of_a_few_hundred_rows_loads_no_compiler(tmp_path):
    X, y = make_blobs(3000, centers=2, cluster_std=20, random_state=0)
    model = SoftMarginSVC().fit(X, y)
    assert len(model.support_) > 2000
    (tmp_path / "model.pkl").write_bytes(pickle.dumps((model, X[:600], model.predict(X[:600]))))
    program = """
import pickle, sys
model, rows, expected = pickle.load(open(sys.argv[1], "rb"))
assert (model.predict(rows) == expected).all()
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "model.pkl"], check=True)
