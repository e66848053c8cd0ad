"""Kernels on some columns, and frames of mixed types."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skl_svm import SVR, KernelFeatures, SoftMarginSVC, SoftMarginSVCCV, certify
from skl_svm.kernels import (
    Bilinear,
    ChiSquared,
    Function,
    Gaussian,
    Laplacian,
    Linear,
    Normalized,
    Spectrum,
)

RNG = np.random.default_rng(0)
TITLES = ["nurse", "head nurse", "engineer", "chief engineer", "teacher", "head teacher"]
COLUMNS = {
    "age": RNG.integers(20, 70, 300),
    "title": RNG.choice(TITLES, 300).tolist(),
    "unused": np.where(RNG.random(300) < 0.5, np.nan, 1.0),
    "income": RNG.normal(50, 10, 300),
}
FRAME = pd.DataFrame(COLUMNS)
Y = (FRAME.title.str.contains("nurse") ^ (FRAME.age > 45)).to_numpy()
BY_NAME = Gaussian(20).on(["age", "income"]) * Spectrum(3).on("title")
BY_POSITION = Gaussian(20).on([0, 3]) * Spectrum(3).on(1)


def gram():
    numbers = FRAME[["age", "income"]]
    counts = CountVectorizer(analyzer="char", ngram_range=(3, 3)).fit_transform(FRAME.title)
    return np.exp(-cdist(numbers, numbers, "sqeuclidean") / 400) * (counts @ counts.T).toarray()


K = gram()
TABLES = {
    "pandas": (FRAME, BY_NAME),
    "nullable": (FRAME.convert_dtypes().astype({"title": "category"}), BY_NAME),
    "polars": (pl.DataFrame(COLUMNS), BY_NAME),
    "by position": (FRAME, BY_POSITION),
    "objects": (FRAME.to_numpy(), BY_POSITION),
    "tuples": ([*FRAME.itertuples(index=False, name=None)], BY_POSITION),
    "nested": (FRAME, BY_NAME.on(["title", "income", "age"])),
}


@pytest.mark.parametrize(("X", "kernel"), TABLES.values(), ids=TABLES)
def test_a_mixed_table_fits_as_its_gram_does(X, kernel):
    assert_allclose(kernel(X), K, rtol=1e-13)
    expected = SoftMarginSVC(kernel="precomputed", tol=1e-8).fit(K, Y).decision_function(K)
    model = pickle.loads(pickle.dumps(SoftMarginSVC(kernel=kernel, tol=1e-8).fit(X, Y)))
    assert_allclose(model.decision_function(X), expected, atol=1e-5)
    documented = model.dual_coef_ @ model.kernel_(model.support_vectors_, X) + model.intercept_
    assert_allclose(documented[0], expected, atol=1e-5)
    assert certify(model, X, Y).converged
    features = KernelFeatures(kernel, n_components=300, random_state=0).fit_transform(X)
    assert_allclose(features @ features.T, K, atol=1e-7)


def test_a_model_without_support_vectors_reads_a_mixed_frame():
    model = SVR(kernel=BY_NAME, epsilon=2).fit(FRAME, Y)
    assert (len(model.support_), *np.unique(model.predict(FRAME))) == (0, 0.5)
    assert certify(model, FRAME, Y).converged


def test_a_mixed_frame_in_a_pipeline_and_in_both_searches():
    scale = make_column_transformer(
        (StandardScaler(), ["income", "age"]),
        remainder="passthrough",
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    grid = {"kernel__sigma": [0.05, 2], "kernel__length": [3, 12]}
    theirs = GridSearchCV(SoftMarginSVC(kernel=BY_NAME), grid, cv=3)
    ours = SoftMarginSVCCV(kernel=BY_NAME, Cs=[1], kernel_grid=grid, cv=3)
    for search in (theirs, ours):
        assert make_pipeline(scale, search).fit(FRAME, Y).score(FRAME, Y) > 0.95
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


@pytest.mark.parametrize(
    ("kernel", "grid"),
    [
        (Gaussian(20).on("income"), {"kernel__columns": ["income", ["age"]]}),
        ("rbf", {"kernel": [Linear().on("income"), Laplacian(20).on("age")]}),
    ],
)
def test_the_columns_are_searchable(kernel, grid):
    search = SoftMarginSVCCV(kernel=kernel, kernel_grid=grid).fit(FRAME, FRAME.age > 45)
    assert np.ravel(search.kernel_.columns) == [0]


@pytest.mark.parametrize(
    ("columns", "positions"),
    [
        (1, [1]),
        (-1, [3]),
        (range(2), [0, 1]),
        (np.array([3, 0]), [3, 0]),
        (slice(1, None, 2), [1, 3]),
        ("c", [2]),
        (pd.Index(["d", "a"]), [3, 0]),
        (slice("b", "c"), [1, 2]),
    ],
)
def test_ways_to_name_columns(columns, positions):
    X = np.arange(12.0).reshape(3, 4) ** 2
    frame, expected = pd.DataFrame(X, columns=list("abcd")), X[:, positions] @ X[:, positions].T
    for kernel in (Linear(), Bilinear(np.eye(len(positions))), Function(lambda X, Z: X @ Z.T)):
        assert_allclose(kernel.on(columns)(frame), expected)
        assert kernel.on(columns) == kernel.on(columns)


def test_a_users_kernel_gets_its_columns_as_numbers_or_as_objects():
    def same_title(X, Z):
        assert X.ndim == 1
        return X[:, np.newaxis] == Z

    def same_gap(X, Z):
        assert (X.dtype, X.shape[1]) == (np.float64, 1)
        return np.isnan(X) == np.isnan(Z).T

    kernel = Normalized(Function(same_title).on("title") + Function(same_gap).on("unused"))
    y = FRAME.unused.isna()
    assert SoftMarginSVC(kernel=kernel).fit(FRAME, y).score(FRAME, y) == 1


def test_columns_that_no_kernel_reads_may_have_gaps():
    X, kernel = FRAME.drop(columns="title"), Gaussian(20).on(["age", "income"])
    expected = SoftMarginSVC(sigma=20).fit(X[["age", "income"]], Y)
    scores = SoftMarginSVC(kernel=kernel).fit(X, Y).decision_function(X)
    assert_allclose(scores, expected.decision_function(X[["age", "income"]]), atol=1e-9)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "linear",
    [
        Linear().on(1),
        2 * Linear().on([1]) + Linear().on([0, 2]),
        Bilinear([[2, 1, 0], [1, 3, 1], [0, 1, 2]]),
        Bilinear([[2, 1], [1, 3]]).on([2, 1]) + 3 * Linear(),
    ],
)
def test_a_linear_term_on_timestamps_ignores_their_offset(linear, container):
    r = np.random.RandomState(1)
    X = np.c_[r.randn(400), r.randint(60, size=400), r.randn(400) * (r.rand(400) < 0.04)]
    y, far = X[:, 0] + X[:, 1] / 20 + r.randn(400) > 1.5, container(X + np.array([0, 1.7e9, 0]))
    model = SoftMarginSVC(kernel=Gaussian(1).on(0) + linear, tol=1e-6)
    expected = model.fit(X, y).decision_function(X)
    assert_allclose(model.fit(far, y).decision_function(far), expected, atol=1e-4)
    K = model.kernel(X)
    plain = SoftMarginSVC(kernel="precomputed", tol=1e-6).fit(K, y)
    assert_allclose(expected, plain.decision_function(K), atol=1e-4)
    assert_allclose(model.fit(container(X), y).intercept_, plain.intercept_, atol=1e-4)


@pytest.mark.parametrize(
    ("kernel", "X", "cause"),
    [
        (Gaussian().on("age"), FRAME.to_numpy(), "no column names"),
        (Gaussian().on("height"), FRAME, "'height', but X has 0"),
        (Gaussian().on([0, 4]), FRAME, "X has 4 columns"),
        (Gaussian().on(slice(4, 9)), FRAME, "X has 4 columns"),
        (Gaussian().on([]), FRAME, "takes a column's position"),
        (Gaussian().on([True, False]), FRAME, "takes a column's position"),
        (Gaussian().on(0.5), FRAME, "takes a column's position"),
        (Gaussian().on("title"), FRAME, "needs numbers"),
        (Gaussian().on("unused"), FRAME, "NaN"),
        (Gaussian().on("unused"), FRAME.convert_dtypes(), "needs numbers"),
        (Gaussian().on(0), COLUMNS["title"], "must be a table"),
        (Gaussian([1, 2, 3]).on(["age", "income"]), FRAME, "3 widths, but the rows have 2"),
        (ChiSquared().on(0), -np.ones((300, 2)), "Negative values"),
        (Spectrum(), FRAME, "not 4 columns"),
        (Spectrum().on("age"), FRAME, "one string for each row"),
        (Spectrum(), [None, *COLUMNS["title"][1:]], "not None"),
    ],
)
def test_a_misfit_of_kernel_and_columns_is_named(kernel, X, cause):
    with pytest.raises(ValueError, match=cause):
        kernel(X)
    with pytest.raises(ValueError, match=cause):
        SoftMarginSVC(kernel=kernel).fit(X, Y)


def test_frames_with_their_columns_in_another_order_are_refused():
    with pytest.raises(ValueError, match="same column names"):
        BY_NAME(FRAME, FRAME.iloc[:, ::-1])
    with pytest.raises(ValueError, match="feature names"):
        SoftMarginSVC(kernel=BY_NAME).fit(FRAME, Y).predict(FRAME.iloc[:, ::-1])
