"""Regression within a tube, whose radius is given or found."""

from typing import Any

from sklearn.base import RegressorMixin

from skl_svm._runtime.arrays import Floats
from skl_svm.estimators.base import check_positive
from skl_svm.estimators.declarations import declared
from skl_svm.estimators.machine import LibsvmMachine, shown
from skl_svm.model import Model


@declared
class BaseSVR(RegressorMixin, LibsvmMachine):
    """One machine, whose score is the prediction."""

    _machine = "regressor"

    def predict(self, X: Any) -> Floats:
        """Return f(x), in float64.

        Returns
        -------
        ndarray of shape (n_samples,)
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
