"""What a user overrides in a built-in kernel is what every fit uses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from skl_svm import KernelFeatures, SoftMarginSVC
from skl_svm.kernels import Gaussian, Linear, Polynomial, Scaled, Shifted, Sum


def laplacian(X, Z):
    return np.exp(-cdist(X, Z, "cityblock"))


def overriding_block(parent):
    return type("Own", (parent,), {"block": lambda self, X, Z: laplacian(X, Z)})


class Mixin:
    def block(self, X, Z):
        return laplacian(X, Z)


class Mixed(Mixin, Gaussian):
    pass


class Called(Gaussian):
    def __call__(self, X, Z=None):
        return laplacian(X, X if Z is None else Z)


class SquaredBlock(Gaussian):
    def block(self, X, Z):
        return super().block(X, Z) ** 2


class SquaredCall(Gaussian):
    def __call__(self, X, Z=None):
        return super().__call__(X, Z) ** 2


def squared_gaussian(X, Z):
    return np.exp(-2 * cdist(X, Z, "sqeuclidean") / 9)


CASES = [
    (overriding_block(Gaussian)(), laplacian),
    (overriding_block(Linear)(), laplacian),
    (overriding_block(Polynomial)(degree=1), laplacian),
    (overriding_block(Sum)((Linear(), Linear())), laplacian),
    (overriding_block(Scaled)(Linear(), 2), laplacian),
    (overriding_block(Shifted)(Linear(), 2), laplacian),
    (Mixed(), laplacian),
    (Called(), laplacian),
    (SquaredBlock(3), squared_gaussian),
    (SquaredCall(3), squared_gaussian),
]


def test_an_overridden_block_on_rows_0_and_2():
    assert overriding_block(Gaussian)()([[0]], [[2]]) == np.exp(-2)


@pytest.mark.parametrize(("kernel", "formula"), CASES)
def test_an_override_is_used_everywhere(kernel, formula):
    X = np.random.default_rng(0).normal(size=(40, 2))
    y, K = X[:, 0] * X[:, 1] > 0, formula(X, X)
    assert_allclose(kernel(X), K)
    assert_allclose((1 + 2 * kernel + Linear())(X), 1 + 2 * K + X @ X.T)
    expected = SoftMarginSVC(kernel="precomputed").fit(K, y).decision_function(K)
    scores = SoftMarginSVC(kernel=kernel).fit(X, y).decision_function(X)
    assert_allclose(scores, expected, atol=1e-7)
    features = KernelFeatures(kernel, random_state=0).fit_transform(X)
    assert_allclose(features @ features.T, K, atol=1e-7)
