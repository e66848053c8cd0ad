"""The compiled tiles, on every route that a product can take, against differences in NumPy."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from skl_svm._runtime.threads import team
from skl_svm.kernels import Gaussian, Linear, Polynomial, exp
from skl_svm.prepare import prepare
from skl_svm.tiling import tiling_for
from tests.seams import plain_space

N_ROWS = 777


def rows_with(n_dense, n_rare, per_row=4):
    rng = np.random.default_rng(n_dense + n_rare)
    dense = rng.normal(size=(N_ROWS, n_dense)) / max(n_dense, 1) ** 0.5
    rare = rng.random((N_ROWS, n_rare)) * (rng.random((N_ROWS, n_rare)) < per_row / max(n_rare, 1))
    X = np.hstack([dense, rare])
    return sparse.csr_array(X) if n_rare else X


def one_hot():
    return np.hstack(np.eye(30)[np.random.default_rng(0).integers(30, size=(3, N_ROWS))])


def half_zeros():
    X = rows_with(400, 200).toarray()
    X[:, :400] *= np.random.default_rng(0).random((N_ROWS, 400)) < 0.4
    return sparse.csr_array(X)


def hashed():
    columns = np.random.default_rng(0).choice(np.arange(0, 2**14, 4), size=4 * N_ROWS)
    places = np.arange(4 * N_ROWS) // 4, columns
    return sparse.csr_array((np.full(4 * N_ROWS, 0.5), places), (N_ROWS, 2**14))


# The rows, whether BLAS multiplies their dense part, and whether their rare columns are indexed.
ROUTES = {
    "narrow": (rows_with(5, 0), False, False),
    "one-hot": (one_hot(), False, False),
    "in slices": (rows_with(150, 0), False, False),
    "half zeros and a few rare, in slices": (half_zeros(), False, False),
    "wide": (rows_with(1010, 0), True, False),
    "narrow and a few rare": (rows_with(3, 200), False, False),
    "wide and a few rare": (rows_with(1010, 200), True, False),
    "only rare": (rows_with(0, 1500), False, True),
    "many more columns than values": (hashed(), False, True),
    "wide and many rare": (rows_with(1010, 1500), True, True),
}


def prepared(kernel, X, dtype=np.float64):
    space = plain_space(kernel, X)
    tiling = tiling_for(space.split.formula, space.points, compiled=True)
    return tiling, tiling.own(float32=dtype == np.float32)


def square(tiling, batch):
    result = np.full((len(batch), len(batch) + 3), np.nan, batch.source.dtype)
    tiling.write_square(batch, result)
    assert np.isnan(result[:, len(batch) :]).all()
    return result[:, : len(batch)]


TWO_VIEWS = Gaussian(2) + Linear() * Polynomial(2, 0.1) / 20


@pytest.mark.parametrize("name", ROUTES)
def test_the_rows_take_the_routes_that_they_stand_for(name):
    X, is_wide, is_indexed = ROUTES[name]
    tiling, batch = prepared(TWO_VIEWS, X)
    for quantity in tiling._quantities:
        assert (quantity.n_wide > 0, quantity.is_indexed) == (is_wide, is_indexed)
    first, *_ = batch.source.operands.values()
    assert first.table.n_slices > 1 or "slices" not in name


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-13), (np.float32, 1e-5)])
@pytest.mark.parametrize("name", ROUTES)
def test_every_route_gives_the_kernel(name, dtype, tolerance):
    X = ROUTES[name][0]
    tiling, batch = prepared(TWO_VIEWS, X, dtype)
    Z, rng = (
        X[:, np.unique(X.indices)].toarray() if sparse.issparse(X) else X,
        np.random.default_rng(1),
    )
    K = np.exp(-cdist(Z, Z, "sqeuclidean") / 4) + Z @ Z.T * (0.1 * Z @ Z.T + 1) ** 2 / 20

    # Sizes on both sides of a pair, a block, the lanes and a tile.
    for n_left, n_right in [(0, 5), (5, 0), (1, 1), (3, 33), (16, 32), (17, 31), (601, N_ROWS)]:
        i, j = rng.integers(N_ROWS, size=n_left), rng.integers(N_ROWS, size=n_right)
        assert_allclose(tiling.block(batch[i], batch[j]), K[np.ix_(i, j)], atol=tolerance, rtol=0)
        assert_allclose(square(tiling, batch[j]), K[np.ix_(j, j)], atol=tolerance, rtol=0)
        for columns in [(), (0,), (3,), (40,), (130,)]:
            weights = rng.normal(size=(n_left, *columns)) / (n_left + 1)
            sums = tiling.product(batch[i], weights, batch[j])
            assert_allclose(sums, K[np.ix_(j, i)] @ weights, atol=tolerance, rtol=0)


def test_a_long_left_side_is_cut_without_a_seam():
    X, rows = half_zeros(), np.arange(4200) % N_ROWS  # Over a million values for the loop.
    tiling, batch = prepared(Gaussian(1), X)
    K = np.exp(-cdist(X.toarray(), X.toarray(), "sqeuclidean"))
    with threadpool_limits(3), team():
        found = square(tiling, batch[rows])
    for some in np.split(np.arange(4200), 14):
        assert_allclose(found[some], K[np.ix_(rows[some], rows)], atol=1e-14)


@pytest.mark.parametrize(
    ("kernel", "formula"),
    [
        (Linear(), lambda p: p),
        (Polynomial(0), lambda p: p**0),
        (Polynomial(7, 0.2, 2), lambda p: (0.2 * p + 2) ** 7),
        ((3 + 2 * Linear()) ** 5 + Linear() ** 1, lambda p: (3 + 2 * p) ** 5 + p),
        (exp(exp(Linear() / 9)) * Linear(), lambda p: np.exp(np.exp(p / 9)) * p),
    ],
)
def test_the_recorded_steps_are_the_kernels_formula(kernel, formula):
    X = ROUTES["narrow"][0][:70] + 0.5
    tiling, batch = prepared(kernel, X)
    space, found = plain_space(kernel, X), tiling.block(batch, batch)
    if space.weights:  # A linear term is measured from an origin.
        u = prepare(Linear(), X).offsets()
        found += u + u[:, np.newaxis]
    assert_allclose(found + space.level, formula(X @ X.T), rtol=1e-12, atol=1e-11)


@pytest.mark.parametrize(
    ("dtype", "least", "most"), [(np.float64, -660, 709), (np.float32, -55, 88)]
)
def test_exp_is_right_up_to_its_limits_and_zero_or_infinite_past_them(dtype, least, most):
    inside = np.linspace(least, most, 4001)
    X = np.append(inside, [least - 9, -1e9, most + 1, 1e9, 1])[:, np.newaxis]
    tiling, batch = prepared(exp(Linear()), X, dtype)
    values = tiling.block(batch[np.array([-1])], batch)[0]
    roundings = np.abs(values[:4001] / np.exp(inside) - 1) / np.finfo(dtype).eps
    assert np.all(roundings < 2 * (1 + np.abs(inside)))
    assert_array_equal(values[4001:4005], [0, 0, np.inf, np.inf])


@pytest.mark.parametrize(
    "X",
    [np.random.default_rng(0).random((20_000, 40)), sparse.eye_array(20_000, 2**22, format="csr")],
)
def test_what_the_tiles_keep_is_in_proportion_to_the_rows(X):
    space, weights = plain_space(Gaussian(3), X), np.ones(300)
    tiling = tiling_for(space.split.formula, space.points, compiled=True)

    def kept_after_a_product():
        batch = tiling.batch(space.points)
        tiling.product(batch[np.arange(300)], weights, batch)
        return tracemalloc.get_traced_memory()[0]

    kept_after_a_product()  # Compiling takes memory too.
    tracemalloc.start()
    n_bytes = kept_after_a_product()
    tracemalloc.stop()
    assert n_bytes < 5 * X.size + 100 * X.shape[0]


def far_clusters():
    rng = np.random.default_rng(2)
    return rng.normal(size=(1500, 3)) + 1e6 * (rng.random((1500, 1)) < 0.2)


def test_rows_far_from_the_origin_keep_their_distances():
    X, weights = far_clusters(), np.random.default_rng(3).normal(size=1500)
    tiling, batch = prepared(Gaussian(1), X)
    K = np.exp(-cdist(X, X, "sqeuclidean"))
    assert_allclose(square(tiling, batch), K, atol=1e-9)
    assert_allclose(tiling.product(batch, weights, batch), K @ weights, atol=1e-8)


@pytest.mark.parametrize("X", [far_clusters(), far_clusters() % 1, ROUTES["wide and many rare"][0]])
def test_results_do_not_depend_on_the_number_of_threads(X):
    weights, results = np.random.default_rng(4).normal(size=(X.shape[0], 2)), []
    for n_threads in (1, 2, 5):
        tiling, batch = prepared(Gaussian(1), X)
        with threadpool_limits(n_threads), team():
            results.append(
                np.hstack([square(tiling, batch), tiling.product(batch, weights, batch)])
            )
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])
