"""scikit-learn's own checks, with no expected failures."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from skl_svm import HardMarginSVC, SoftMarginSVC
from skl_svm.kernels import Gaussian, Linear


# Some of the precomputed checks cast their Gram to integers, which makes it indefinite.
@pytest.mark.filterwarnings("ignore:The kernel is not positive semidefinite")
@parametrize_with_checks(
    [
        HardMarginSVC(),
        SoftMarginSVC(),
        SoftMarginSVC(solver="cvxopt"),
        SoftMarginSVC(solver="smo"),
        SoftMarginSVC(kernel="linear"),
        SoftMarginSVC(kernel=2 * Gaussian(sigma=3) + Linear()),
        SoftMarginSVC(kernel="precomputed"),
        SoftMarginSVC(multiclass="ovr"),
        SoftMarginSVC(multiclass="hierarchical"),
        SoftMarginSVC(multiclass="joint"),
        SoftMarginSVC(multiclass="joint", kernel="linear", solver="cd"),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
