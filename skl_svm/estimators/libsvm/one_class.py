"""Novelty detection by a plane in feature space."""

import warnings
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.caller import user_stack_level
from skl_svm.estimators.libsvm.detector import BaseDetector
from skl_svm.fitting import Model
from skl_svm.fitting.objectives import Plane

_NO_PLANE = (
    "With this kernel and nu, the origin of the feature space lies among the rows. So the optimum "
    "is w = 0, which tells no rows apart. Use SVDD, or the Gaussian kernel."
)


class OneClassSVM(BaseDetector):
    """Novelty detector with the arguments and attributes of `sklearn.svm.OneClassSVM`.

    It parts all but a share ν of the rows from the origin of feature space, by the widest margin
    (Schölkopf, Platt, Shawe-Taylor, Smola and Williamson, 2001). Rows on the boundary are inside.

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
        The largest KKT violation that counts as converged, in units of the mean weight.
    nu : float, default=0.5
        At most this share of the weight is outside, and at least this share is support.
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
        Each is at most its row's weight, and they sum to ν times all the weight.
    intercept_ : ndarray of shape (1,)
        The scores are ``dual_coef_ @ kernel_(support_vectors_, X) + intercept_``.
    coef_ : ndarray or sparse matrix of shape (1, n_features)
        w. Only a linear kernel has it.
    offset_ : ndarray of shape (1,)
        ``-intercept_``, which is `score_samples` on the boundary.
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
    SVDD : A ball in place of the plane. For the Gaussian the two have one boundary.

    Examples
    --------
    >>> from skl_svm import OneClassSVM
    >>> model = OneClassSVM(nu=0.1, sigma=3).fit([[0], [1], [2]])
    >>> model.predict([[0], [1.5], [2], [5]])
    array([ 1,  1,  1, -1])
    """

    _model_kind = Model

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str | None = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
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
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.sigma = sigma
        self.solver = solver
        self.max_time = max_time
        self.warm_start = warm_start

    @property
    def offset_(self) -> Floats:
        return -self.intercept_

    def _objective(self) -> Plane:
        return Plane(float(self.nu))

    def _fit(self, *arguments: Any) -> Model:
        model = super()._fit(*arguments)
        proof = model.report.proofs[0]
        # The objective is −½‖w‖². Only one that is surely below 0 shows a plane.
        if proof["converged"] and proof["primal"] >= 0 and model.report.is_definite:
            warnings.warn(_NO_PLANE, UserWarning, stacklevel=user_stack_level())
        return model

    def decision_function(self, X: Any) -> Floats:
        """Return f(x), which is negative outside.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel between new rows and the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._answer(Model.scores, X)

    def score_samples(self, X: Any) -> Floats:
        """Return f(x) without its intercept. The lower, the more novel.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel between new rows and the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Indices:
        """Return 1 for rows inside or on the boundary, and -1 for the others.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel between new rows and the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return np.where(self.decision_function(X) < 0, -1, 1)
