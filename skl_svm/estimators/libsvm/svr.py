"""Regression within a tube of a given radius."""

from typing import Any

from skl_svm.estimators.base import check_positive
from skl_svm.estimators.libsvm.base import check_C
from skl_svm.estimators.libsvm.regressor import BaseSVR
from skl_svm.fitting.objectives import Tube


class SVR(BaseSVR):
    """Support vector regressor with the arguments and attributes of `sklearn.svm.SVR`.

    It minimises ½‖w‖² + C Σ sᵢ max(0, |yᵢ − f(xᵢ)| − ε), with an intercept that is not penalised.
    Scaling y, C and ε alike scales the fit.

    Parameters
    ----------
    kernel : str, Kernel or callable, default="rbf"
        "linear", "poly", "rbf", "sigmoid" or "precomputed"; an object from `skl_svm.kernels`; or
        ``kernel(X, Z)``, which returns the matrix of two blocks of rows. A kernel that is not
        valid, as "sigmoid" seldom is, gives a stationary point and a warning.
    degree : int, default=3
        The degree of "poly": (gamma x·z + coef0)^degree.
    gamma : float, "scale" or "auto", default="scale"
        The scale of "rbf", "poly" and "sigmoid". "scale" is 1/(n_features · X.var()), under the
        sample weights, and "auto" is 1/n_features.
    coef0 : float, default=0.0
        The offset of "poly" and "sigmoid".
    tol : float, default=1e-3
        The largest KKT violation that counts as converged, in units of y's spread.
    C : float, default=1.0
        The price of an error beyond the tube. Noisy data wants a smaller one. With an infinite C,
        it is an error if no function keeps every row in the tube.
    epsilon : float, default=0.1
        The tube's radius, in the units of y. Errors within it cost nothing.
    shrinking : bool, default=True
        Has no effect: the solver shrinks where that pays, and the optimum is the same.
    cache_size : float, default=200
        The most megabytes of kernel values to keep.
    verbose : bool, default=False
        Print how far the fit has come toward `tol`.
    max_iter : int, default=-1
        The most iterations for each machine. -1 and None set no limit.
    sigma : float, default=None
        The width in exp(−‖x − z‖²/σ²), in place of `gamma`.
    solver : {"auto", "cvxopt", "smo", "cd"}, default="auto"
        "cvxopt" is exact, "smo" is fast, and "cd" is fastest but takes only linear kernels.
    max_time : float, default=None
        Seconds after which the fit ends with the best model so far, and a warning.
    warm_start : bool, default=False
        Whether `fit` goes on from the last solution. The optimum is the same either way.

    Attributes
    ----------
    kernel_ : Kernel or "precomputed"
        The kernel that was used, with its width.
    support_ : ndarray of shape (n_support_vectors,)
        The positions in X of the rows whose coefficient is not 0.
    support_vectors_ : ndarray or sparse matrix
        Those rows. It is empty for a precomputed kernel.
    n_support_ : ndarray of shape (1,)
    dual_coef_ : ndarray or sparse matrix of shape (1, n_support_vectors)
        Positive for rows on or above the tube, and negative for those on or below it.
    intercept_ : ndarray of shape (1,)
        The scores are ``dual_coef_ @ kernel_(support_vectors_, X) + intercept_``.
    coef_ : ndarray or sparse matrix of shape (1, n_features)
        w. Only a linear kernel has it.
    n_iter_ : int
    certificate_ : Certificate
        The proof of how near the optimum the fit is.
    fit_status_ : int
        0 if the fit reached `tol`, and else 1.
    solver_ : str
        The solver that was used.
    shape_fit_ : tuple of int
        The shape of X.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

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

    def _objective(self) -> Tube:
        return Tube(float(self.C), float(self.epsilon))

    def _check_parameters(self) -> None:
        check_C(self.C)
        check_positive("epsilon", self.epsilon, or_zero=True)
        super()._check_parameters()
