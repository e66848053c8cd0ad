"""Regression within a tube, whose radius is given or found, and of quantiles."""

from dataclasses import field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_pinball_score
from sklearn.utils import Tags

from skl_svm._runtime.arrays import Floats
from skl_svm.estimators.base import check_positive
from skl_svm.estimators.declarations import declared
from skl_svm.estimators.inputs import checked_quantiles, checked_responses
from skl_svm.estimators.machine import LibsvmMachine, shown
from skl_svm.fitting import Settings, Targets
from skl_svm.model import Model


@declared
class BaseSVR(RegressorMixin, LibsvmMachine):
    """A machine for each column of y or each quantile, whose score is the prediction."""

    _machine = "regressor"

    def predict(self, X: Any) -> Floats:
        """Return f(x), in float64.

        Returns
        -------
        ndarray of shape (n_samples,), or with a column for each of several targets or quantiles
        """
        return self._answer(Model.scores, X)


@declared
class SVR(BaseSVR):
    """Support vector regressor with the arguments and attributes of `sklearn.svm.SVR`.

    It minimises ½‖w‖² + C Σ sᵢ max(0, |yᵢ − f(xᵢ)| − ε), with an intercept that is not penalised.
    Scaling y, C and ε alike scales the fit.

    Parameters
    ----------
    kernel, degree, gamma, coef0, tol
    C : float, default=1.0
        The price of an error beyond the tube. Noisy data wants a smaller one. With an infinite C,
        it is an error if no function keeps every row in the tube.
    epsilon : float, default=0.1
        The tube's radius, in the units of y. Errors within it cost nothing.
    shrinking, cache_size, verbose, max_iter, sigma, solver, max_time, warm_start, loss

    Attributes
    ----------
    kernel_, support_, support_vectors_, n_support_
    dual_coef_ : ndarray or sparse matrix of shape (1, n_support_vectors)
        Positive for rows on or above the tube, and negative for those on or below it.
    intercept_, coef_, n_iter_, certificate_, fit_status_, solver_, shape_fit_, n_features_in_,
    feature_names_in_

    See Also
    --------
    NuSVR : The same, but it finds ε.
    SVRCV : The same with C, ε and the kernel chosen by cross-validation.

    Examples
    --------
    >>> from skl_svm import SVR
    >>> model = SVR(kernel="linear", C=100, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4])
    >>> model.coef_.round(6), model.intercept_.round(6), model.support_.tolist()
    (array([[1.5]]), array([0.5]), [0, 2])
    """

    C: float = 1.0
    epsilon: float = 0.1
    loss: str = "epsilon_insensitive"
    shrinking: bool = True
    warm_start: bool = False


@declared
class NuSVR(BaseSVR):
    """Support vector regressor that is set by a share ν of the rows, in place of ε.

    It minimises ½‖w‖² + C Σ sᵢ (νε + max(0, |yᵢ − f(xᵢ)| − ε)) over f and ε. The arguments and
    attributes are those of `sklearn.svm.NuSVR`.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the weight is outside the tube. If the tube has any width, at least
        this share is support.
    C, kernel, degree, gamma, coef0, shrinking, tol, cache_size, verbose, max_iter, sigma, solver,
    max_time, warm_start

    Attributes
    ----------
    kernel_, support_, support_vectors_, n_support_
    dual_coef_ : ndarray or sparse matrix of shape (1, n_support_vectors)
        Positive for rows on or above the tube, and negative for those on or below it.
    intercept_, coef_
    epsilon_ : float
        The tube's radius. `SVR` with this ε and the same C has the same w.
    n_iter_, certificate_, fit_status_, solver_, shape_fit_, n_features_in_, feature_names_in_

    See Also
    --------
    SVR : The same with ε given.

    Examples
    --------
    >>> from skl_svm import NuSVR
    >>> model = NuSVR(kernel="linear", C=100).fit([[0], [0], [1], [1]], [0, 1, 2, 3])
    >>> model.coef_.round(6), round(model.epsilon_, 6)
    (array([[2.]]), 0.5)
    """

    nu: float = 0.5
    C: float = 1.0
    shrinking: bool = True
    warm_start: bool = False

    epsilon_ = shown("epsilon")

    def _check_parameters(self) -> None:
        check_positive("C", self.C)
        super()._check_parameters()


@declared
class QuantileSVR(BaseSVR):
    """Kernel regressor of one quantile of y, or of several that share the kernel's values.

    For each τ it minimises ½‖w‖² + C Σ sᵢ max(τrᵢ, (τ − 1)rᵢ), where r = y − f(x). At most a share
    τ of the training weight lies below f, and at most 1 − τ above. Predictions never cross.

    Parameters
    ----------
    quantiles : float or list of float, default=0.5
        Each between 0 and 1. With a list, `predict` has a column for each.
    C : float, default=1.0
        The price of an error, in the units of y. Under a large one, f follows the training rows,
        and an interval covers fewer new rows than it says.
    kernel, sigma, gamma, degree, coef0, solver, tol, max_iter, max_time, cache_size, warm_start,
    verbose

    Attributes
    ----------
    kernel_, support_, support_vectors_
    dual_coef_ : ndarray or sparse matrix of shape (n_quantiles, n_support_vectors)
    intercept_, coef_, n_iter_, certificate_, solver_, n_features_in_, feature_names_in_

    See Also
    --------
    AutoSVR : With `quantiles`, it chooses the kernel and C, and corrects them on held-out rows.

    Examples
    --------
    >>> from skl_svm import QuantileSVR
    >>> X, y = [[0]] * 9 + [[1]] * 9, [*range(9), *range(0, 90, 10)]
    >>> QuantileSVR([0.2, 0.8], kernel="linear", C=1000).fit(X, y).predict([[0], [1]]).round(6)
    array([[ 1.,  7.],
           [10., 70.]])
    """

    quantiles: Any = field(default=0.5, kw_only=False)
    C: float = 1.0
    warm_start: bool = False
    # These are our own defaults, and not those of `SVR`.
    gamma: float | str | None = None
    max_iter: int | None = None
    cache_size: float = 1024

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the share of a constant's pinball loss that the model saves."""
        return pinball_score(y, self.predict(X), self._model.quantiles, sample_weight)

    def _check_parameters(self) -> None:
        check_positive("C", self.C)
        super()._check_parameters()

    def _settings(self) -> Settings:
        return replace(super()._settings(), quantiles=checked_quantiles(self.quantiles))

    def _targets(self, y: Any, sample_weight: Any, n_rows: int) -> Targets:
        return checked_responses(y, sample_weight, n_rows)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


def pinball_score(y: ArrayLike, found: Floats, quantiles: Any, sample_weight: Any) -> float:
    """Return the mean of D² over the quantiles."""
    pairs = zip(found.reshape(len(found), -1).T, np.ravel(quantiles), strict=True)
    scores = [d2_pinball_score(y, f, alpha=tau, sample_weight=sample_weight) for f, tau in pairs]
    return float(np.mean(scores))
