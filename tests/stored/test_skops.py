"""Models survive skops, with no more trust than docs/shipping.md asks for."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_iris
from skops import io

import skl_svm
from skl_svm import SVC, SVRCV, HardMarginSVC, SoftMarginSVC, SoftMarginSVCCV, kernels

X, y = load_iris(return_X_y=True)
X, y = X[::3], y[::3]
CLASSES = [
    kind
    for kind in map(vars(skl_svm).get, skl_svm.__all__)
    if isinstance(kind, type) and issubclass(kind, BaseEstimator) and hasattr(kind, "fit")
]
GRID = {"Cs": [1, 10], "sigmas": [2], "cv": 2}
PARAMETERS = {SoftMarginSVCCV: GRID, SVRCV: GRID, HardMarginSVC: {"sigma": 1}}
MIXED = kernels.Normalized(kernels.Polynomial(2).on(slice(0, 2))) + 2 * kernels.Matern().on([2, 3])


def reloaded(model):
    """Return the model as skops gives it back, and the types of others that it had to trust."""
    content = io.dumps(model)
    types = io.get_untrusted_types(data=content)
    public = {f"skl_svm.{name}" for name in skl_svm.__all__}
    public |= {f"skl_svm.kernels.{name}" for name in kernels.__all__}
    return io.loads(content, trusted=types), set(types) - public


def assert_same(model, twin):
    methods = ["predict", "decision_function", "predict_proba", "transform"]
    for method in filter(lambda name: hasattr(model, name), methods):
        np.testing.assert_array_equal(getattr(twin, method)(X), getattr(model, method)(X))
    assert repr(getattr(twin, "certificate_", None)) == repr(getattr(model, "certificate_", None))


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_each_estimator(kind, form):
    model = kind(**PARAMETERS.get(kind, {})).fit(form(X), y)
    twin, others = reloaded(model)
    assert_same(model, twin)
    assert others <= {"scipy.sparse._csr.csr_array"}


@pytest.mark.parametrize(
    "estimator",
    [
        *(SoftMarginSVC(multiclass=scheme) for scheme in ("ovr", "hierarchical", "joint")),
        SVC(kernel="linear"),
        SVC(kernel="poly", probability=True),
        SVC(kernel=MIXED),
    ],
    ids=repr,
)
def test_schemes_and_kernels_with_text_labels(estimator):
    model = clone(estimator).fit(X, np.array(["a", "07", "é"])[y])
    twin, others = reloaded(model)
    assert_same(model, twin)
    assert others == set()


@pytest.mark.filterwarnings("ignore:.*(semidefinite|stationary)")
def test_the_sigmoid_kernel_needs_a_function_of_scikit_learn():
    model = SVC(kernel="sigmoid", gamma=0.01).fit(X, y)
    twin, others = reloaded(model)
    assert_same(model, twin)
    assert others == {"functools.partial", "sklearn.metrics.pairwise.sigmoid_kernel"}
