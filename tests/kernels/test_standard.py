import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from skl_svm.gram import ComputedGram
from skl_svm.kernels import (
    Bilinear,
    ChiSquared,
    Function,
    Gaussian,
    Intersection,
    Kernel,
    Laplacian,
    Linear,
    Matern,
    Normalized,
    Polynomial,
    Spectrum,
    check_mercer,
)
from tests.seams import plain_space

RNG = np.random.default_rng(0)
X, Z = (
    RNG.normal(size=(n, 40)) * (RNG.random((n, 40)) < np.linspace(0, 1, 40) ** 3) for n in (30, 20)
)
ROOT = RNG.normal(size=(40, 3))
A = ROOT @ ROOT.T


@pytest.mark.parametrize("left", [np.asarray, np.ndarray.tolist, sparse.coo_matrix])
@pytest.mark.parametrize("right", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (Linear(), X @ Z.T),
        (Polynomial(5, 0.3, 2), (0.3 * X @ Z.T + 2) ** 5),
        (Gaussian(3), np.exp(-cdist(X, Z, "sqeuclidean") / 9)),
        (Bilinear(A), X @ A @ Z.T),
    ],
    ids=["linear", "polynomial", "gaussian", "bilinear"],
)
def test_formula(kernel, expected, left, right):
    assert_allclose(kernel(left(X), right(Z)), expected, rtol=1e-11, atol=1e-12)


def test_squared_product_has_its_feature_map():
    rows = X[:, -2:]
    features = np.column_stack([rows[:, 0] ** 2, 2**0.5 * rows.prod(axis=1), rows[:, 1] ** 2])
    assert_allclose(Polynomial(2, offset=0)(rows), features @ features.T, atol=1e-12)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("moved", [slice(None), slice(0, 1), slice(0, 12)])
def test_gaussian_keeps_its_digits_far_from_the_origin(container, moved):
    rows = X.copy()
    rows[moved, 0] += 1e9
    expected = np.exp(-cdist(rows, rows, "sqeuclidean") / 9)
    assert_allclose(Gaussian(3)(container(rows)), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        (Gaussian(0), "sigma must be positive"),
        (Gaussian(np.nan), "sigma must be a finite number"),
        (Gaussian([1, -1]), "sigma must be positive"),
        (Gaussian([[1, 1]]), "sigma must be a finite number"),
        (Laplacian([1, 1]), "sigma must be a finite number"),
        (ChiSquared(0), "sigma must be positive"),
        (Matern(nu=2), "nu must be 0.5, 1.5 or 2.5"),
        (Spectrum(0), "length must be positive"),
        (Normalized(Function(lambda X, Z: -X @ Z.T)), "cannot be normalized"),
        (Normalized("rbf"), "takes kernels"),
        (Polynomial(2.5), "degree must be a whole number"),
        (Polynomial(scale=-1), "scale must be positive"),
        (Polynomial(offset=-1), "offset must be at least 0"),
        (Bilinear([[1, 2], [2, 1]]), "positive semidefinite.*eigenvalue -1"),
        (Bilinear([[1e12, 0], [0, -1]]), "positive semidefinite"),
        (Bilinear([[1e12, 0, 0], [0, 0, 1], [0, 1, 0]]), "positive semidefinite"),
        (Bilinear([[1, 1], [0, 1]]), "symmetric"),
        (Bilinear([[1, 0]]), "square"),
        (Bilinear(np.eye(3)), "2 columns"),
    ],
)
def test_invalid_parameters_are_refused(kernel, reason):
    with pytest.raises(ValueError, match=reason):
        kernel([[1, 2]])


def test_a_users_kernel_cannot_spoil_the_rows():
    class Spoiler(Kernel):
        def block(self, X, Z):
            X *= 2
            return X @ Z.T

    rows = X.copy()
    assert_allclose(Spoiler()(rows), 2 * X @ X.T)
    assert_allclose(rows, X)


def test_check_mercer_finds_each_fault():
    assert check_mercer(Gaussian(), X).valid
    distances = check_mercer(cdist, [[0], [1]])
    assert (distances.symmetric, distances.valid) == (True, False)
    assert distances.smallest_eigenvalue == pytest.approx(-1)
    lopsided = check_mercer(lambda X, Z: X @ Z.T + X, [[0], [1]])
    assert (lopsided.symmetric, lopsided.asymmetry, lopsided.valid) == (False, 1, False)


def test_degree_zero_is_one_even_where_the_product_overflows():
    assert Polynomial(0)([[1e200]], [[1e200]]) == 1


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (Linear(), 1),
        (Polynomial(2), 4),
        (Gaussian(), np.exp(-(1.5**2))),
        (Gaussian() * Linear() ** 3 + 2, np.exp(-(1.5**2)) + 2),
    ],
)
def test_a_value_does_not_depend_on_the_other_rows(kernel, expected, container):
    rows = container(np.array([[1e17], [1e17], [1e17], [2], [0.5]]))
    assert kernel(rows)[3, 4] == kernel(rows[[3]], rows[[4]]) == pytest.approx(expected, rel=1e-15)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_rows", [30, 300])
@pytest.mark.parametrize(
    "kernel",
    [
        Linear() * Linear(),
        Gaussian(1) * Linear(),
        Gaussian([1, 2, 3]),
        Normalized(Polynomial(2)),
        Laplacian(1) * Matern(1, nu=0.5),
        ChiSquared(1) * Intersection(),
    ],
    ids=repr,
)
def test_rows_near_zero_keep_their_digits_in_a_fit_among_far_ones(kernel, n_rows, container):
    rows, near = RNG.random((n_rows, 3)), np.arange(8)
    rows[8:, 0] += 1e12
    rows[:, 2] = 0
    rows[:2, 2] = 1e12 + np.array([0.25, 1])  # In a column that stays sparse.
    space = plain_space(kernel, container(rows))
    gram = ComputedGram(space.split, space.points)
    assert_allclose(gram.square(near), kernel(rows[near]), rtol=1e-14)
