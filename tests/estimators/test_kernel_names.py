import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import GridSearchCV

from skl_svm import HardMarginSVC, KernelFeatures, SoftMarginSVC, SoftMarginSVCCV
from skl_svm.kernels import Gaussian

RNG = np.random.default_rng(0)
X = RNG.random((60, 5)) * (RNG.random((60, 5)) < [1, 0.7, 0.7, 0.3, 0.05])
Y = X[:, 0] > X[:, 1] + 0.2


@pytest.mark.parametrize(
    ("name", "options"), [("laplacian", {"gamma": 0.3}), ("chi2", {"gamma": 3}), ("cosine", {})]
)
def test_a_name_means_what_it_does_in_scikit_learn(name, options):
    K = pairwise_kernels(X, metric=name, **options)
    assert_allclose(SoftMarginSVC(kernel=name, **options).fit(X, Y).kernel_(X), K)
    features = KernelFeatures(name, **options).fit_transform(X)
    assert_allclose(features @ features.T, K, atol=1e-9)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("name", "sigma"), [("laplacian", 6 / 4 + 2), ("chi2", 4.8 / 4 + 4 / 3)])
def test_the_default_width_is_the_mean_distance_from_the_mean_row(name, sigma, container):
    # The weighted mean is (1, 2). For chi2 the terms are 1, 1, 1, 9/5 and 2, 2, 2/3, 2/3.
    rows, weights = np.array([[0.0, 0], [0, 4], [4, 4], [9, 9]]), [2, 1, 1, 0]
    model = SoftMarginSVC(kernel=name).fit(container(rows), [0, 1, 0, 1], weights)
    assert model.kernel_.sigma == pytest.approx(sigma)


@pytest.mark.parametrize("name", ["laplacian", "chi2", "cosine"])
def test_the_defaults_do_not_depend_on_the_unit(name):
    expected = SoftMarginSVC(kernel=name).fit(X, Y).decision_function(X)
    scores = SoftMarginSVC(kernel=name).fit(1e6 * X, Y).decision_function(1e6 * X)
    assert_allclose(scores, expected, atol=1e-8)


@pytest.mark.parametrize("name", ["laplacian", "chi2"])
def test_widths_are_searched(name):
    assert HardMarginSVC(kernel=name).fit(sparse.csr_array(X), Y).score(X, Y) == 1
    ours = SoftMarginSVCCV(kernel=name, Cs=[4]).fit(X, Y)
    sigmas = [each["sigma"] for each in ours.cv_results_["params"]]
    theirs = GridSearchCV(SoftMarginSVC(kernel=name, C=4), {"sigma": sigmas}).fit(X, Y)
    assert len(sigmas) >= 5
    assert ours.sigma_ == ours.kernel_.sigma
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_the_named_gaussian_takes_a_width_for_each_column():
    assert SoftMarginSVC(sigma=[1, 2, 3, 4, 5]).fit(X, Y).kernel_ == Gaussian([1, 2, 3, 4, 5])


@pytest.mark.parametrize("options", [{}, {"gamma": 1}])
def test_chi2_refuses_negative_values(options):
    with pytest.raises(ValueError, match="Negative values in data passed to ChiSquared"):
        SoftMarginSVC(kernel="chi2", **options).fit(X - 0.1, Y)
    with pytest.raises(ValueError, match="Negative values in data passed to ChiSquared"):
        SoftMarginSVC(kernel="chi2", **options).fit(X, Y).predict(X - 0.1)
