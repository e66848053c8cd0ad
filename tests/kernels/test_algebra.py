import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.model_selection import GridSearchCV

from skl_svm import SoftMarginSVC, kernels
from skl_svm.kernels import Bilinear, Gaussian, Linear, Polynomial

X = np.random.default_rng(0).normal(size=(12, 2))
EXPRESSIONS = [
    "2 * g + l",
    "1.5 + g",
    "g + (1 + l)",
    "3 * (g + l)",
    "g * l * g",
    "g * (2 * l)",
    "(g + l) ** 3",
    "(l ** 2) ** 2",
    "1 + 2 * l + 3 * l ** 2",
    "exp(0.5 * l) * (1 + g)",
]
LEAVES = {"g": Gaussian(2), "l": Linear(), "exp": kernels.exp}


@pytest.mark.parametrize("expression", [*EXPRESSIONS, "sum([g, l, g])", "np.float64(2) * g / 4"])
def test_algebra_of_kernels_is_that_of_their_values(expression):
    values = {"g": np.exp(-cdist(X, X, "sqeuclidean") / 4), "l": X @ X.T, "exp": np.exp}
    kernel = eval(expression, {"np": np, **LEAVES})
    assert_allclose(kernel(X), eval(expression, {"np": np, **values}), atol=1e-12)


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_kernels_print_clone_pickle_and_compare(expression):
    kernel = eval(expression, dict(LEAVES))
    assert repr(kernel) == expression.replace("l", "Linear()").replace("g", "Gaussian(sigma=2)")
    for twin in (
        eval(repr(kernel), vars(kernels)),
        clone(kernel),
        pickle.loads(pickle.dumps(kernel)),
    ):
        assert twin == kernel
        assert hash(twin) == hash(kernel)
    assert kernel != eval(expression, {**LEAVES, "g": Gaussian(3), "l": Polynomial()})


def test_array_parameters_compare():
    assert Bilinear(np.eye(2)) == Bilinear([[1, 0], [0, 1]]) != Bilinear(2 * np.eye(2))


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("-1 * g", "factor must be positive"),
        ("0 * g", "factor must be positive"),
        ("g + -1", "at least 0"),
        ("g - l", "negative"),
        ("-g", "negative"),
        ("g ** 0.5", "whole number"),
        ("g ** -1", "at least 0"),
        ("g / l", "quotient"),
        ("(2 * g).set_params(factor=-2)([[1]])", "factor must be positive"),
    ],
)
def test_invalid_constructions_are_refused(expression, reason):
    with pytest.raises(ValueError, match=reason):
        eval(expression, dict(LEAVES))


def test_operands_are_copied():
    leaf = Gaussian(1)
    total = (leaf + leaf).set_params(gaussian_2__sigma=5)
    assert (total, leaf) == (Gaussian(1) + Gaussian(5), Gaussian(1))


def test_an_ambiguous_name_lists_the_candidates():
    with pytest.raises(ValueError, match="gaussian_1__sigma, gaussian_2__sigma"):
        (Gaussian() + Gaussian()).set_params(sigma=2)


@pytest.mark.parametrize("key", ["kernel__sigma", "kernel__gaussian__sigma"])
def test_parameters_are_searchable(key):
    model = SoftMarginSVC(kernel=2 * Gaussian(1) + Linear())
    search = GridSearchCV(model, {key: [1e3, 0.5]}, cv=2).fit(*make_circles(60, random_state=0))
    assert search.best_estimator_.kernel_ == 2 * Gaussian(0.5) + Linear()
    assert model.get_params()["kernel__gaussian__sigma"] == 1
