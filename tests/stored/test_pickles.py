"""Stored models keep opening, because a pickle holds nothing that the inside may change."""

import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skl_svm import SoftMarginSVC
from skl_svm.estimators.base import FORMAT_VERSION
from tests.stored.store import fitted_models, outputs


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("file", sorted(Path(__file__).parent.glob("*.pkl")), ids=lambda f: f.stem)
def test_stored_models_give_their_scores(file):
    entries = pickle.loads(file.read_bytes())
    for name, (model, rows, expected) in entries.items():
        assert_allclose(outputs(model, rows), expected, atol=1e-10, err_msg=name)
        assert vars(model).keys() >= type(model)().get_params().keys()


def test_a_pickle_names_only_public_classes():
    modules = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    for _, model, rows in fitted_models():
        expected = outputs(model, rows)  # This fills whatever caches there are.
        assert_allclose(outputs(Recorder(io.BytesIO(pickle.dumps(model))).load(), rows), expected)
    assert {name for name in modules if "skl_svm" in name} == {"skl_svm", "skl_svm.kernels"}


def test_a_pickle_holds_no_training_row_but_the_support_vectors():
    X = np.random.default_rng(0).normal(size=(300, 2))
    model = SoftMarginSVC().fit(X, X[:, 0] > 0)
    model.predict(X)
    content = pickle.dumps(model)
    held = [row for row in range(len(X)) if X[row, 0].tobytes() in content]
    assert held == sorted(model.support_)


def test_a_later_format_is_refused():
    state = SoftMarginSVC().__getstate__() | {"format_version": FORMAT_VERSION + 1}
    with pytest.raises(ValueError, match="Upgrade skl-svm"):
        SoftMarginSVC().__setstate__(state)
