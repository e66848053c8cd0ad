import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse

from skl_svm.solvers.system_loops import add_outer_products


def test_outer_products_are_those_of_the_matrix_wherever_a_factor_is_sparse():
    rng, rows = np.random.default_rng(0), np.array([7, 2, 3, 9])
    dense, rare = rng.normal(size=(10, 2)), sparse.random_array((10, 5), density=0.5, rng=0).tocsr()
    S, intercept, products = rng.random(4), rng.normal(size=4), np.zeros((8, 8))
    add_outer_products(products, dense, rare.indptr, rare.indices, rare.data, rows, S, intercept)

    Z = np.column_stack([dense[rows], rare.toarray()[rows], intercept])
    is_sparse = np.isin(np.arange(8), range(2, 7))
    assert_allclose(products, np.triu(Z.T * S @ Z) * (is_sparse | is_sparse[:, np.newaxis]))
