"""Regression within a tube, whose radius is given or found."""

from typing import Any

from sklearn.base import RegressorMixin

from skl_svm._runtime.arrays import Floats
from skl_svm.estimators.base import check_positive
from skl_svm.estimators.descriptions import documented
from skl_svm.estimators.libsvm import LibsvmMachine
from skl_svm.estimators.machine import shown
from skl_svm.model import Model


@documented
class BaseSVR(RegressorMixin, LibsvmMachine):
    """One machine, whose score is the prediction."""

    _machine = "regressor"

    def predict(self, X: Any) -> Floats:
        """Return f(x), in float64.

        Parameters
        ----------
        X

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._answer(Model.scores, X)


@documented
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
    shrinking, cache_size, verbose, max_iter, sigma, solver, max_time, warm_start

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

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str | None = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int | None = -1,
        sigma: float | None = None,
        solver: str = "auto",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.sigma = sigma
        self.solver = solver
        self.max_time = max_time
        self.warm_start = warm_start


@documented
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

    epsilon_ = shown("epsilon")

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str | None = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int | None = -1,
        sigma: float | None = None,
        solver: str = "auto",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.sigma = sigma
        self.solver = solver
        self.max_time = max_time
        self.warm_start = warm_start

    def _check_parameters(self) -> None:
        check_positive("C", self.C)
        super()._check_parameters()
