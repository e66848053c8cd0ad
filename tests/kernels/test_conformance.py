"""One set of checks that every built-in kernel passes, against its definition for one pair."""

import math
import pickle
import tracemalloc
from collections import Counter
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from skl_svm import (
    SVDD,
    SVR,
    HardMarginSVC,
    KernelFeatures,
    OneClassSVM,
    SoftMarginSVC,
    certify,
    kernels,
)
from skl_svm._runtime.threads import team
from skl_svm.kernels import (
    Bilinear,
    ChiSquared,
    Gaussian,
    Intersection,
    Laplacian,
    Linear,
    Mapped,
    Matern,
    Normalized,
    Polynomial,
    Spectrum,
    Tanimoto,
    exp,
)
from skl_svm.tiling import tiling_for
from tests.seams import gram_of, plain_space

N_ROWS, N_COLUMNS = 300, 40
WIDTHS = np.linspace(1, 4, N_COLUMNS)


def histograms():
    """Rare and frequent columns, with rows that are empty, equal, and all but equal."""
    rng = np.random.default_rng(0)
    shares = np.where(np.arange(N_COLUMNS) % 8, 0.04, 0.7)
    X = rng.random((N_ROWS, N_COLUMNS)) * (rng.random((N_ROWS, N_COLUMNS)) < shares)
    X[:2], X[4, 1:4] = 0, 0.7
    X[2], X[3] = X[4], X[4] * (1 + 1e-9)
    return X


def strings():
    rng = np.random.default_rng(0)
    drawn = ["".join(rng.choice(list("abcAé\0🙂"), rng.integers(40))) for _ in range(N_ROWS - 3)]
    return np.array(["", "ab", "aaaaaa", *drawn], dtype=object)


NUMBERS, STRINGS = histograms(), strings()


def norm(x):
    return math.sqrt(x @ x)


def chi_squared(x, z):
    used = x + z > 0
    return math.exp(-np.sum((x - z)[used] ** 2 / (x + z)[used]) / 2)


def matern(nu, polynomial):
    def definition(x, z):
        t = math.sqrt(2 * nu) * norm(x - z) / 2
        return polynomial(t) * math.exp(-t)

    return Matern(2, nu), definition


def tanimoto(x, z):
    return x @ z / (x @ x + z @ z - x @ z) if x.any() or z.any() else 1


@cache
def substrings(string, length):
    return Counter(string[i : i + length] for i in range(len(string) - length + 1))


def spectrum(length):
    return lambda x, z: sum(n * substrings(z, length)[s] for s, n in substrings(x, length).items())


def normalized(k):
    return lambda x, z: k(x, z) / (math.sqrt(k(x, x) * k(z, z)) or math.inf)


def intersection(x, z):
    return np.minimum(x, z).sum()


def laplacian(x, z):
    return math.exp(-np.abs(x - z).sum() / 3)


def several_views(x, z):
    first = math.exp(-(norm(x[:9] - z[:9]) ** 2)) * laplacian(x[[8, 39, 2]], z[[8, 39, 2]])
    return first + 2 * x[16] * z[16] + x[20:] @ z[20:] + math.exp(tanimoto(x[5:25:2], z[5:25:2]))


CASES = {
    "linear": (Linear(), lambda x, z: x @ z),
    "polynomial": (Polynomial(3, 0.5, 2), lambda x, z: (0.5 * x @ z + 2) ** 3),
    "bilinear": (Bilinear(np.diag(WIDTHS)), lambda x, z: x @ (WIDTHS * z)),
    "gaussian": (Gaussian(2), lambda x, z: math.exp(-(norm(x - z) ** 2) / 4)),
    "widths": (Gaussian(WIDTHS.tolist()), lambda x, z: math.exp(-(norm((x - z) / WIDTHS) ** 2))),
    "laplacian": (Laplacian(3), laplacian),
    "matern 1/2": matern(0.5, lambda t: 1),
    "matern 3/2": matern(1.5, lambda t: 1 + t),
    "matern 5/2": matern(2.5, lambda t: 1 + t + t * t / 3),
    "chi squared": (ChiSquared(2), chi_squared),
    "intersection": (Intersection(), intersection),
    "tanimoto": (Tanimoto(), tanimoto),
    "cosine": (Normalized(Linear()), normalized(lambda x, z: x @ z)),
    "normalized sum": (
        Normalized(Intersection() + Tanimoto()),
        normalized(lambda x, z: intersection(x, z) + tanimoto(x, z)),
    ),
    "several views": (
        Gaussian(1).on(slice(9)) * Laplacian(3).on([8, -1, 2])
        + 2 * Linear().on(16)
        + Linear().on(slice(20, None))
        + exp(Tanimoto().on(slice(None, 20, 2))).on(slice(5, None)),
        several_views,
    ),
    "linear terms": (
        Laplacian(3) + Linear() + Bilinear([[2, 1], [1, 2]]).on([0, 1]),
        lambda x, z: laplacian(x, z) + x @ z + x[:2] @ z[:2] + x[:2].sum() * z[:2].sum(),
    ),
    "mapped": (
        Mapped(Laplacian(3), 1 / WIDTHS) + Mapped(Linear(), [[1], [2]]).on([0, 1]),
        lambda x, z: laplacian(x / WIDTHS, z / WIDTHS) + (x[0] + 2 * x[1]) * (z[0] + 2 * z[1]),
    ),
    "spectrum": (Spectrum(2), spectrum(2)),
    "long spectrum": (1 + Spectrum(25), lambda x, z: 1 + spectrum(25)(x, z)),
    "normalized spectra": (
        Normalized(Spectrum(1) + Spectrum(4)),
        normalized(lambda x, z: spectrum(1)(x, z) + spectrum(4)(x, z)),
    ),
}
SOME = np.r_[:12, 12:N_ROWS:12]
FORMS = [(name, np.asarray) for name in CASES]
FORMS += [(name, sparse.csr_array) for name in CASES if "spectr" not in name]
each_kernel = pytest.mark.parametrize("name", CASES)
each_form = pytest.mark.parametrize(("name", "form"), FORMS)


def rows_for(name):
    return STRINGS if "spectr" in name else NUMBERS


@cache
def matrix(name):
    """The called kernel, which the first test holds to its definition."""
    return CASES[name][0](rows_for(name))


def test_every_kernel_has_a_case():
    used = " ".join(repr(kernel) for kernel, _ in CASES.values())
    of_operators = {
        "Sum",
        "Product",
        "Scaled",
        "Shifted",
        "Power",
        "Exp",
        "On",
        "Function",
        "AsGiven",
        "Kernel",
    }
    classes = {name for name in kernels.__all__ if hasattr(getattr(kernels, name), "block")}
    assert [name for name in classes - of_operators if f"{name}(" not in used] == []


@each_form
def test_a_call_gives_the_definition(name, form):
    (kernel, definition), X = CASES[name], rows_for(name)[SOME]
    expected = np.array([[definition(x, z) for z in X] for x in X])
    assert_allclose(kernel(form(X)), expected, rtol=1e-14)
    assert_allclose(kernel(form(X[7:8]), X[3:]), expected[7:8, 3:], rtol=1e-14)
    assert_allclose(matrix(name)[np.ix_(SOME, SOME)], expected, rtol=1e-14)


@each_kernel
def test_the_matrix_is_symmetric_and_semidefinite(name):
    K = matrix(name)
    assert_allclose(K, K.T, rtol=1e-14)
    assert np.linalg.eigvalsh(K)[0] > -1e-13 * np.linalg.norm(K)


@each_kernel
def test_it_prints_clones_and_pickles(name):
    kernel = CASES[name][0]
    assert clone(kernel) == pickle.loads(pickle.dumps(kernel)) == kernel
    assert name == "bilinear" or eval(repr(kernel), vars(kernels)) == kernel
    assert clone(kernel).set_params(**kernel.get_params()) == kernel


@each_form
def test_numpy_tiles_give_the_kernel(name, form):
    kernel, X, K = CASES[name][0], form(rows_for(name)), matrix(name)
    space = plain_space(kernel * kernel**0, X[:100])  # In a product, no linear term is centred.
    tiling = tiling_for(space.split.formula, space.points, compiled=False)
    block = tiling.block(tiling.batch(space.place(X[SOME])), tiling.own())
    assert_allclose(block, K[SOME, :100], rtol=1e-13)
    assert_allclose(space.diagonal(X[SOME]), K[SOME, SOME], rtol=1e-13)


@each_form
def test_compiled_tiles_keep_within_their_stated_rounding(name, form):
    # The square keeps the linear terms from being centred.
    exact, K = gram_of(CASES[name][0] ** 2, form(rows_for(name))), matrix(name) ** 2
    assert "Bilinear" in repr(CASES[name][0]) or exact.in_float32().dtype == np.float32
    rows, beta = np.arange(N_ROWS), np.random.default_rng(1).normal(size=N_ROWS)
    for gram in (exact, exact.in_float32()):
        noise = np.outer(gram.scales.noise, gram.scales.sizes)
        allowed = (noise + noise.T) / 2 + 8 * np.spacing(K)  # The call is rounded too.
        assert np.all(np.abs(gram.square(rows) - K) <= allowed)
        assert np.all(
            np.abs(gram.block(SOME[1:], SOME) - K[SOME[1:]][:, SOME]) <= allowed[SOME[1:]][:, SOME]
        )
        assert np.all(np.abs(gram.times(beta) - K @ beta) <= gram.scales.product_error(beta))


@pytest.mark.parametrize("name", ["laplacian", "several views", "normalized spectra"])
def test_results_do_not_depend_on_the_number_of_threads(name):
    X, results = np.concatenate([rows_for(name)] * 3), []
    for n_threads in (1, 3):
        with threadpool_limits(n_threads), team():
            results.append(gram_of(CASES[name][0], X).times(np.cos(np.arange(len(X)))))
    assert_array_equal(*results)


def labels(name):
    scores = matrix(name) @ np.random.default_rng(2).normal(size=N_ROWS)
    return scores > np.quantile(scores, 0.4, method="lower")


@each_form
def test_a_fit_is_that_of_the_precomputed_matrix(name, form):
    kernel, X, K, y = CASES[name][0], form(rows_for(name)), matrix(name), labels(name)
    expected = SoftMarginSVC(kernel="precomputed", tol=1e-8).fit(K[:280, :280], y[:280])
    model = SoftMarginSVC(kernel=kernel, tol=1e-8).fit(X[:280], y[:280])
    scores = pickle.loads(pickle.dumps(model)).decision_function(X)
    assert_allclose(scores, expected.decision_function(K[:, :280]), atol=1e-5)
    assert_allclose(model.decision_function(X[290:291]), scores[290], atol=1e-11)


@each_form
def test_features_give_the_kernel(name, form):
    kernel, X, K = CASES[name][0], form(rows_for(name)), matrix(name)
    fitted = KernelFeatures(kernel, random_state=0).fit(X[:40])
    features = pickle.loads(pickle.dumps(fitted)).transform(X[:60])
    assert_allclose(features @ features[:40].T, K[:60, :40], atol=1e-6 * K.max())


@each_kernel
def test_a_hard_margin_separates(name):
    X, y = rows_for(name)[20:], np.arange(8) % 2
    X = X[np.argsort(matrix(name).diagonal()[20:], kind="stable")[-8:]]
    assert HardMarginSVC(kernel=CASES[name][0]).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    "name", [n for n, form in FORMS[len(CASES) :] if n not in ("bilinear", "widths", "mapped")]
)
def test_sparse_rows_stay_sparse(name):
    rare = sparse.random_array((N_ROWS, 50_000), density=1e-4, rng=0)
    X, y = sparse.hstack([NUMBERS, rare], format="csr"), labels(name)

    def work():
        SoftMarginSVC(kernel=CASES[name][0]).fit(X, y).predict(X)
        CASES[name][0](X[:5], X)

    work()  # Compiling takes memory too.
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.shape[0] * X.shape[1]  # A dense copy would take eight times that.


@each_form
def test_every_kind_of_machine_proves_its_fit(name, form):
    kernel, X = CASES[name][0], form(rows_for(name)[:50])
    y = np.cos(np.arange(50))
    for model in (
        SVR(kernel=kernel),
        SVR(kernel=kernel, epsilon=9),
        OneClassSVM(kernel=kernel),
        SVDD(kernel=kernel),
    ):
        assert certify(model.fit(X, y), X, y).converged
