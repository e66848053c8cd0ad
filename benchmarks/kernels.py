"""Time a fit with each kernel against computing its Gram matrix and fitting SVC on that."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import gmean
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.gaussian_process import kernels as gaussian_process
from sklearn.metrics import pairwise
from sklearn.svm import SVC
from sklearn.utils.extmath import safe_sparse_dot

from benchmarks.datasets import libsvm, splice_strings
from benchmarks.measuring import command_line, print_header, print_row, timed
from skl_svm import SoftMarginSVC
from skl_svm.kernels import (
    ChiSquared,
    Gaussian,
    Intersection,
    Kernel,
    Laplacian,
    Linear,
    Matern,
    Normalized,
    Spectrum,
    Tanimoto,
)

N_CHECKED = 500


@dataclass(frozen=True)
class Case:
    name: str
    data: str
    X: Any
    y: np.ndarray
    kernel: Kernel
    gram: Callable[[Any], np.ndarray]
    """The same kernel's matrix, by scikit-learn, SciPy or NumPy."""
    C: float = 10.0


def intersection_gram(X: np.ndarray) -> np.ndarray:
    """min(x, z) = (x + z − |x − z|) / 2 is several times faster than `np.minimum` on pairs."""
    sums = X.sum(axis=1)
    return (sums[:, np.newaxis] + sums - cdist(X, X, "cityblock")) / 2


def tanimoto_gram(X: np.ndarray) -> np.ndarray:
    products = X @ X.T
    return products / (products.diagonal()[:, np.newaxis] + products.diagonal() - products)


def spectrum_gram(strings: Any, length: int) -> np.ndarray:
    vectorizer = CountVectorizer(analyzer="char", ngram_range=(length, length), lowercase=False)
    counts = vectorizer.fit_transform(strings).astype(float)
    is_sparse = counts.nnz < 0.05 * np.prod(counts.shape)
    counts = counts if is_sparse else counts.toarray()
    return safe_sparse_dot(counts, counts.T, dense_output=True)


def dense_cases(folder: Path, n_rows: int) -> Iterator[Case]:
    data = libsvm(folder, "ijcnn1").first(n_rows).dense()
    case, X = partial(Case, data="ijcnn1", X=data.X, y=data.y), data.X
    laplacian = partial(pairwise.laplacian_kernel, gamma=0.25)
    yield case("Laplacian", kernel=Laplacian(4), gram=laplacian)
    for nu in (0.5, 1.5, 2.5):
        yield case(
            f"Matern, ν = {nu}", kernel=Matern(1, nu), gram=gaussian_process.Matern(1, nu=nu)
        )
    widths = X.std(axis=0) * X.shape[1] ** 0.5
    yield case(
        "Gaussian, a σ per column",
        kernel=Gaussian(widths),
        gram=lambda X: pairwise.rbf_kernel(X / widths, gamma=1),
    )
    yield case(
        "Gaussian.on * Laplacian.on",
        kernel=Gaussian(1).on(slice(10)) * Laplacian(4).on(slice(10, None)),
        gram=lambda X: pairwise.rbf_kernel(X[:, :10], gamma=1) * laplacian(X[:, 10:]),
    )


def histogram_cases(folder: Path, n_rows: int) -> Iterator[Case]:
    data = libsvm(folder, "usps").first(n_rows).dense()
    ink = (data.X + 1) / (data.X + 1).sum(axis=1, keepdims=True)
    case = partial(Case, data="usps, as shares of ink", X=ink, y=data.y)
    yield case("ChiSquared", kernel=ChiSquared(1), gram=pairwise.chi2_kernel)
    yield case("Intersection", kernel=Intersection(), gram=intersection_gram)
    yield case("cosine", kernel=Normalized(Linear()), gram=pairwise.cosine_similarity)


def bit_cases(folder: Path, n_rows: int) -> Iterator[Case]:
    data = libsvm(folder, "a9a").first(n_rows).dense()
    yield Case("Tanimoto", "a9a", data.X, data.y, Tanimoto(), tanimoto_gram, C=1.0)


def sparse_cases(folder: Path, n_rows: int) -> Iterator[Case]:
    data = libsvm(folder, "reuters").first(n_rows)
    case = partial(Case, data="reuters, CSR", X=sparse.csr_array(data.X), y=data.y)
    laplacian = partial(pairwise.laplacian_kernel, gamma=0.1)
    yield case("Laplacian", kernel=Laplacian(10), gram=laplacian)
    yield case("cosine", kernel=Normalized(Linear()), gram=pairwise.cosine_similarity)


def string_cases(folder: Path, n_rows: int) -> Iterator[Case]:
    """There are only 3,190 sequences, so some come again with a tenth of their letters redrawn."""
    data, rng = splice_strings(folder), np.random.default_rng(0)
    rows = np.resize(rng.permutation(len(data.y)), n_rows)
    letters = np.array([list(string) for string in data.X[rows]])
    is_redrawn = rng.random(letters.shape) < 0.1
    is_redrawn[: len(data.y)] = False
    letters[is_redrawn] = rng.choice(list("ACGT"), is_redrawn.sum())
    case = partial(Case, data="splice-strings", X=[*map("".join, letters)], y=data.y[rows])
    for length in (4, 6):
        gram = partial(spectrum_gram, length=length)
        yield case(f"Spectrum({length})", kernel=Spectrum(length), gram=gram, C=0.01)


def speed_up(case: Case) -> float:
    ours, theirs = SoftMarginSVC(kernel=case.kernel, C=case.C), SVC(kernel="precomputed", C=case.C)
    ours.fit(case.X, case.y)  # Warms up.

    def fit_theirs() -> np.ndarray:
        K = case.gram(case.X)
        theirs.fit(K, case.y)
        return K[:N_CHECKED].copy()

    our_seconds, _ = timed(ours.fit, case.X, case.y)
    their_seconds, K = timed(fit_theirs)
    agreement = float(np.mean(ours.predict(case.X[:N_CHECKED]) == theirs.predict(K)))
    ratio = their_seconds / our_seconds
    print_row(case.name, case.data, our_seconds, their_seconds, ratio, agreement)
    return ratio


PARTS = {
    "dense": dense_cases,
    "histograms": histogram_cases,
    "bits": bit_cases,
    "sparse": sparse_cases,
    "strings": string_cases,
}

if __name__ == "__main__":
    parser = command_line(__doc__, PARTS)
    parser.add_argument("--rows", type=int, default=4000, help="the number of training rows")
    options = parser.parse_args()
    print_header("Kernel", "Set", "Fit, s", "Gram and SVC, s", "Speed-up", "Same predictions")
    cases = (case for part in options.only for case in PARTS[part](options.folder, options.rows))
    ratios = [speed_up(case) for case in cases]
    print(f"\nSpeed-up: {gmean(ratios):.3g} in the geometric mean, and at least {min(ratios):.3g}.")
