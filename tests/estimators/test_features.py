"""KernelFeatures, against kernels that are written out in NumPy."""

import math
import pickle
import pickletools
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from skl_svm import KernelFeatures, SGDHinge, SoftMarginSVC
from skl_svm.kernels import Bilinear, Gaussian, Linear, Polynomial, exp


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def gaussian(X, Z, sigma=1.0):
    return np.exp(-cdist(X, Z, "sqeuclidean") / sigma**2)


def laplacian(X, Z):
    return np.exp(-cdist(X, Z, "cityblock"))


def shared_letters(X, Z):
    return np.array([[sum(z.count(letter) for letter in x) for z in Z] for x in X])


def fitted(kernel, X, n_components=256, seed=0, **parameters):
    return KernelFeatures(kernel, n_components=n_components, random_state=seed, **parameters).fit(X)


def products(model, X):
    features = model.transform(X).astype(np.float64)
    return features @ features.T


@parametrize_with_checks(
    [KernelFeatures(), KernelFeatures(2 * Gaussian(sigma=3) + Linear(), n_components=5)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("kernel", "formula"),
    [
        (Linear(), lambda X: X @ X.T),
        (3 + 2 * Linear(), lambda X: 3 + 2 * X @ X.T),
        (Polynomial(1, 2, 5), lambda X: 2 * X @ X.T + 5),
        (Polynomial(3), lambda X: (X @ X.T + 1) ** 3),
        (Bilinear(np.diag([1, 2, 0])), lambda X: X * [1, 2, 0] @ X.T),
        (1 + Gaussian(2) + Linear(), lambda X: 1 + gaussian(X, X, 2) + X @ X.T),
        (exp(Linear() / 20), lambda X: np.exp(X @ X.T / 20)),
        (Linear() * laplacian, lambda X: X @ X.T * laplacian(X, X)),
        (1e9 + Linear() * laplacian, lambda X: 1e9 + X @ X.T * laplacian(X, X)),
    ],
)
def test_enough_features_give_the_whole_kernel(kernel, formula):
    X = normal(40, 3) + 2
    model = fitted(kernel, X)
    assert_allclose(products(model, X), formula(X), rtol=1e-12, atol=1e-9)
    assert model.missed_trace_ < 1e-12


def test_new_rows_get_the_nystroem_approximation():
    X, Z = normal(500, 4), normal(3000, 4, seed=1)
    model = fitted(Gaussian(1), X, 400)
    S = model.landmarks_
    expected = gaussian(Z[:50], S) @ np.linalg.solve(gaussian(S, S), gaussian(S, Z))
    features = model.transform(Z)
    assert_allclose(features[:50] @ features.T, expected, atol=1e-10)


def test_the_square_of_a_product_on_two_columns_has_three_features():
    model = fitted(Linear() ** 2, normal(1000, 2))
    x, z = model.transform([[1, 2], [3, 4]])
    assert len(x) == model.n_components_ == 3
    assert x @ z == pytest.approx(121)


@given(st.integers(1, 6), st.integers(1, 4), st.sampled_from([1e-8, 1, 1e8]), st.integers(0, 2**16))
def test_a_polynomial_has_a_feature_per_monomial(n_columns, degree, scale, seed):
    X = scale * normal(400, n_columns, seed=seed)
    model = fitted(Polynomial(degree, offset=scale**2), X, seed=seed)
    assert model.n_components_ == math.comb(n_columns + degree, degree)


def test_a_kernel_in_float32_gets_no_features_from_its_rounding():
    def rough_square(X, Z):
        return (X.astype(np.float32) @ Z.astype(np.float32).T) ** 2

    X = normal(2000, 4)
    model = fitted(rough_square, X)
    assert model.n_components_ == 10
    assert_allclose(products(model, X[:100]), (X[:100] @ X[:100].T) ** 2, atol=1e-3)


def test_equal_rows_share_a_landmark():
    assert fitted("rbf", normal(7, 2).repeat(50, axis=0)).n_components_ == 7


@pytest.mark.parametrize(("n_rows", "tolerance"), [(800, 1e-10), (30_000, 0.03)])
def test_the_missed_trace_is_that_of_all_the_training_rows(n_rows, tolerance):
    X = normal(n_rows, 3)
    X = X[np.argsort(np.abs(X[:, 0]))]  # The first rows are no fair sample.
    model = fitted(Gaussian(1), X, 50)
    missed = 1 - np.square(model.transform(X)).sum() / n_rows
    assert model.missed_trace_ == pytest.approx(missed, rel=tolerance)


@pytest.mark.parametrize("sigma", [0.7, 3])
def test_it_misses_less_than_uniform_landmarks(sigma):
    X = normal(2000, 4)
    peer = Nystroem(gamma=sigma**-2, n_components=60, random_state=0).fit_transform(X)
    assert fitted(Gaussian(sigma), X, 60).missed_trace_ < 1 - np.square(peer).sum() / len(X)


@pytest.mark.parametrize(
    "parameters", [{}, {"sigma": 2}, {"gamma": "scale"}, {"kernel": "poly", "coef0": 1}]
)
def test_names_mean_what_they_do_for_the_classifiers(parameters):
    X, y = normal(30, 3) * [1, 2, 3], np.arange(30) % 2
    assert KernelFeatures(**parameters).fit(X).kernel_ == (
        SoftMarginSVC(**parameters).fit(X, y).kernel_
    )


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_an_offset_costs_a_gaussian_nothing(container):
    X = normal(60, 3) + np.array([1.7e9, 0, -1e6])
    assert_allclose(products(fitted(Gaussian(1), container(X)), X), gaussian(X, X), atol=1e-10)


@pytest.mark.parametrize("offset", [0, 1e3, 1.7e9])
def test_an_offset_in_a_linear_term_hides_no_other_term(offset):
    X = normal(60, 3) + np.array([offset, 0, offset])
    assert fitted("linear", X).n_components_ == 3
    features = fitted(Gaussian(1) + Linear(), X).transform(X)
    # Distances in feature space are all that an SVM sees, and the offset has no part in them.
    expected = 2 - 2 * gaussian(X, X) + cdist(X, X, "sqeuclidean")
    assert_allclose(cdist(features, features, "sqeuclidean"), expected, atol=1e-5)
    assert_allclose(features @ features.T, gaussian(X, X) + X @ X.T, rtol=1e-12, atol=1e-9)


@pytest.mark.parametrize("n_components", [1, 2])
def test_an_offset_may_be_the_only_feature(n_components):
    model = fitted("linear", [[3e8, 4e8]] * 2, n_components)
    assert_allclose(model.transform(np.float32([[3, 4], [4, -3]])), [[5], [0]], atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("kernel", "scales", "offsets", "rank"),
    [
        (Linear(), [1, 1e8], 0, 2),
        (Linear(), [1e-9, 1, 1e9, 0], 0, 3),
        (1 + Bilinear([[2, 1], [1, 2]]), [1, 1e9], [1e9, 0], 3),
        (Polynomial(2), [1, 1], 1e4, 6),
        (Polynomial(3), [1, 1, 10], [0, 0, 2000], 20),
        (Polynomial(3), [1, 1e5], [0, 1.7e9], 10),
        (Polynomial(3), [1, 0, 1], [0, 7, 1e4], 10),
        (Linear() ** 3, [1, 1], 1e6, 4),
    ],
)
def test_no_scale_or_offset_hides_a_feature(kernel, scales, offsets, rank, seed):
    X = normal(1000, len(scales), seed=seed) * scales + offsets
    model = fitted(kernel, X, seed=seed)
    features = pickle.loads(pickle.dumps(model)).transform(X)
    assert model.n_components_ == len(model.landmarks_) == rank
    assert model.missed_trace_ == 0
    sizes = np.linalg.norm(features, axis=1)
    assert np.all(abs(features @ features.T - kernel(X)) < 1e-13 * np.outer(sizes, sizes))
    # Even the smallest feature is one of the kernel's, and no rounding.
    unit, column = features / np.linalg.norm(features, axis=0), X[:, 0] - np.median(X[:, 0])
    if kernel != Linear() ** 3:
        wanted = X[:, 0] if kernel == Linear() else column
        assert_allclose(unit @ np.linalg.lstsq(unit, wanted)[0], wanted, atol=1e-7 * column.std())


def test_dependent_columns_of_any_size_share_their_features():
    X = normal(500, 3) * [1, 1e8, 1e8]
    assert fitted(Linear(), np.c_[X, X[:, 1] - X[:, 2], 3 * X[:, 0]]).n_components_ == 3


def test_a_far_row_hides_no_feature():
    X = normal(1000, 2)
    X[0] = 99999
    model = fitted(Polynomial(3), X)
    assert model.n_components_ == 10
    assert_allclose(products(model, X[1:]), (X[1:] @ X[1:].T + 1) ** 3, atol=1e-9)


def test_an_offset_leaves_as_many_features_as_were_asked_for():
    assert fitted(Polynomial(3), normal(600, 7) + 1e4, 100).n_components_ == 100


@pytest.mark.parametrize("value", [1000, 1e-3])
@pytest.mark.parametrize("kernel", [Linear(), lambda X, Z: X @ Z.T])
def test_rare_rows_get_their_feature(kernel, value):
    X = np.c_[normal(100_000), np.zeros(100_000)]
    X[[7, 50_007, 90_007], 1] = value
    X[[7, 50_007, 90_007], 0] = 0.1
    model = fitted(kernel, X)
    assert model.n_components_ == 2
    assert model.missed_trace_ < 1e-12


def test_the_missed_trace_counts_heavy_rows_that_a_sample_would_lack():
    X = np.c_[normal(100_000), np.zeros((100_000, 2))]
    X[7, 1] = X[50_007, 2] = 1000
    model = fitted(Linear(), X, 1)
    missed = 1 - np.square(model.transform(X)).sum() / np.square(X).sum()
    assert model.missed_trace_ == pytest.approx(missed, rel=0.01)
    assert missed < 0.6


def test_nearly_dependent_landmarks_stay_accurate():
    X, Z = np.random.default_rng(0).random((2, 2000, 2))
    model = fitted(Gaussian(3), X)
    assert model.n_components_ < 60
    assert_allclose(products(model, Z[:300]), gaussian(Z[:300], Z[:300], 3), rtol=0, atol=1e-11)


@pytest.mark.parametrize(
    ("kernel", "offset"),
    [(Gaussian(1), 1e3), (Gaussian(30), 0), (Gaussian(1) + Linear(), 1e3), (Polynomial(4), 3)],
)
def test_float32_gives_the_float64_features(kernel, offset):
    X = (normal(16_000, 4) + offset).astype(np.float32)
    model = fitted(kernel, X[:1000], 100)
    single, double = model.transform(X), model.transform(X.astype(np.float64))
    assert (single.dtype, double.dtype) == (np.float32, np.float64)
    assert np.linalg.norm(single - double, axis=1).max() < 1e-4 * np.linalg.norm(double[0])
    assert np.abs(single - double)[:, 1:].max() < 1e-3


@pytest.mark.parametrize("kernel", [Gaussian(2) + Linear(), Bilinear(np.eye(40)) * Gaussian(2)])
def test_sparse_and_dense_rows_can_be_mixed(kernel):
    X = sparse.random_array((50, 40), density=0.05, rng=0).toarray()
    X[:, 0] = normal(50)
    for training in X, sparse.coo_matrix(X):
        for rows in X, sparse.csc_array(X):
            assert_allclose(products(fitted(kernel, training), rows), kernel(X), atol=1e-10)


def test_sparse_rows_are_not_densified():
    X = sparse.random_array((1000, 200_000), density=5e-5, rng=0, format="csr")
    tracemalloc.start()
    model = fitted("rbf", X, 100)
    features = model.transform(X.astype(np.float32))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50e6  # The landmarks alone would take 160 MB.
    assert sparse.issparse(model.landmarks_)
    assert_allclose(
        features @ model.transform(model.landmarks_).T,
        model.kernel_(X, model.landmarks_),
        atol=1e-5,
    )


def test_rows_may_be_objects():
    model = fitted(shared_letters, ["aa", "ab", "bbb", "b"])
    assert model.n_components_ == 2
    assert_allclose(products(model, ["aab", "bb"]), [[5, 2], [2, 4]])


def test_a_users_kernel_is_called_from_one_thread():
    threads = set()

    def kernel(X, Z):
        threads.add(threading.get_ident())
        return laplacian(X, Z)

    with threadpool_limits(2):
        fitted(kernel, normal(2100, 2), 10).transform(normal(2100, 2))
    assert threads == {threading.get_ident()}


def test_threads_change_nothing():
    X, results = normal(2100, 3), []
    for n_threads in 1, 2:
        with threadpool_limits(n_threads):
            results.append(fitted("rbf", X, 70).transform(X))
    assert_array_equal(*results)


def test_frames_in_and_out():
    X = pd.DataFrame(normal(20, 2), columns=["a", "b"], index=range(5, 25), dtype=np.float32)
    features = KernelFeatures(Linear() ** 2).set_output(transform="pandas").fit_transform(X)
    assert features.columns.tolist() == ["kernelfeatures0", "kernelfeatures1", "kernelfeatures2"]
    assert features.index.equals(X.index)
    assert (features.dtypes == np.float32).all()


def test_a_pickle_holds_only_public_classes_and_none_of_the_callers_memory():
    X = normal(50, 3) + 1e6
    model = fitted(Gaussian(1) + Linear(), X)
    Z, expected = X.copy(), model.transform(X)
    X[:] = 0
    stored = pickle.dumps(model)
    names = {arg for _, arg, _ in pickletools.genops(stored) if str(arg).startswith("skl_svm")}
    assert names == {"skl_svm", "skl_svm.kernels"}
    assert_array_equal(pickle.loads(stored).transform(Z), expected)


@pytest.mark.parametrize(
    ("parameters", "X", "message"),
    [
        ({"n_components": 0}, [[1]], "n_components"),
        ({"n_components": 2.5}, [[1]], "n_components"),
        ({"random_state": "a"}, [[1]], "random_state"),
        ({"kernel": "precomputed"}, [[1]], "precomputed"),
        ({"kernel": Gaussian(), "sigma": 1}, [[1]], "kernel__sigma"),
        ({"kernel": "linear"}, [[0], [0]], "zero on these rows"),
        ({"kernel": "linear"}, [[1e-158], [2e-158]], "too small"),
        ({"kernel": exp(Linear())}, [[100]], "overflows"),
        ({"kernel": lambda X, Z: np.tanh(X @ Z.T - 1)}, [[0], [1]], "not positive semidefinite"),
        ({"kernel": lambda X, Z: X @ (Z + 1).T}, [[0], [1]], "not symmetric"),
    ],
)
def test_a_failed_fit_names_its_cause_and_keeps_the_last(parameters, X, message):
    Z = normal(10, 2)
    model = fitted("rbf", Z)
    expected = model.transform(Z)
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(X)
    assert_array_equal(model.transform(Z), expected)


def test_new_rows_that_overflow_are_refused():
    model = fitted(Polynomial(9), normal(10, 1))
    for X in np.float64([[1e40]]), np.float32([[1e10]]):
        with pytest.raises(ValueError, match="overflows"):
            model.transform(X)


def test_a_linear_machine_on_exact_features_is_the_kernel_machine():
    X, y = make_circles(80, noise=0.2, random_state=0)
    kernel = Polynomial(3)
    pipeline = make_pipeline(KernelFeatures(kernel, random_state=0), SoftMarginSVC(kernel="linear"))
    expected = SoftMarginSVC(kernel=kernel).fit(X, y).decision_function(X)
    assert_allclose(pipeline.fit(X, y).decision_function(X), expected, atol=1e-6)


def test_the_kernels_parameters_are_searchable():
    X, y = make_circles(100, noise=0.05, factor=0.5, random_state=0)
    features = KernelFeatures(Gaussian() + Linear(), n_components=20, random_state=0)
    pipeline = make_pipeline(features, SoftMarginSVC(kernel="linear"))
    search = GridSearchCV(pipeline, {"kernelfeatures__kernel__sigma": [100, 1]}, cv=2).fit(X, y)
    assert search.best_params_ == {"kernelfeatures__kernel__sigma": 1}
    assert search.best_score_ == 1


def test_a_stream_learns_a_curved_boundary():
    X, y = make_circles(6000, noise=0.08, factor=0.5, random_state=0)
    features, model = fitted("rbf", X[:500], 30), SGDHinge(random_state=0)
    for batch in np.split(np.arange(5000), 10):
        model.partial_fit(features.transform(X[batch]), y[batch], classes=[0, 1])
    assert model.score(features.transform(X[5000:]), y[5000:]) > 0.99


def test_a_map_whose_only_feature_is_the_offset_takes_many_rows():
    rows = np.random.default_rng(0).normal(size=(2**20 + 5, 2)) + 1e4
    features = KernelFeatures(Linear(), n_components=1).fit(rows[:500])
    assert_allclose(features.transform(rows)[-3:], features.transform(rows[-3:]))
