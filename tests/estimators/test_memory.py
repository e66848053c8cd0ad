"""What cannot fit in memory is refused before it is allocated, with the cure."""

import numpy as np
import pytest
from scipy import sparse

from skl_svm import SVC, SVR, SoftMarginSVC
from skl_svm._runtime import memory


@pytest.fixture
def one_megabyte(monkeypatch):
    monkeypatch.setattr(memory, "machine_bytes", lambda: 1e6)


def classes(n_classes, n_rows):
    return np.random.default_rng(0).normal(size=(n_rows, 2)), np.arange(n_rows) % n_classes


def test_this_machine_has_a_gigabyte():
    assert memory.machine_bytes() > 1e9


@pytest.mark.parametrize("multiclass", ["ovo", "ovr", "joint", "hierarchical"])
def test_too_many_classes(one_megabyte, multiclass):
    with pytest.raises(MemoryError, match=rf'"{multiclass}".* 300 classes.*use SVR'):
        SoftMarginSVC(multiclass=multiclass).fit(*classes(300, 900))
    SoftMarginSVC(multiclass=multiclass).fit(*classes(3, 30))


def test_a_sparse_precomputed_kernel(one_megabyte):
    with pytest.raises(MemoryError, match=r"made dense.*Give the rows"):
        SVR(kernel="precomputed").fit(sparse.eye_array(400), np.arange(400))


def test_attributes_that_are_built_on_demand(monkeypatch):
    X, y = sparse.eye_array(120, 10_000, format="csr"), np.arange(120) % 60
    model = SoftMarginSVC(kernel="linear").fit(X, y)
    monkeypatch.setattr(memory, "machine_bytes", lambda: 1e5)
    with pytest.raises(MemoryError, match=r"coef_.*SVC gives it as a sparse"):
        _ = model.coef_
    with pytest.raises(MemoryError, match=r"coding_.*combinations"):
        _ = model.coding_
    assert (model.predict(X) == y).all()
    monkeypatch.undo()
    assert SVC(kernel="linear").fit(X, y).coef_.nnz == 4 * 1770
