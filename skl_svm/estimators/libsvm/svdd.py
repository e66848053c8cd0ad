"""Novelty detection by a ball in feature space."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.estimators.fitted import shown
from skl_svm.estimators.inputs import checked_numbers
from skl_svm.estimators.kernel_choice import PRECOMPUTED
from skl_svm.estimators.libsvm.detector import BaseDetector
from skl_svm.fitting import BallModel
from skl_svm.fitting.objectives import Ball


class SVDD(BaseDetector):
    """Novelty detector that finds the smallest ball around all but a share ν of the rows.

    This is support vector data description (Tax and Duin, 2004). With S the sum of the weights, it
    minimises R² + Σ sᵢ max(0, ‖φ(xᵢ) − c‖² − R²) / (νS). Rows on the boundary are inside.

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
        β. Each is at most its row's weight, and the centre is Σβᵢφ(xᵢ) / Σβ.
    intercept_ : ndarray of shape (1,)
        The b with which the score is 2 (Σβᵢk(xᵢ, x) + b) / Σβ − k(x, x).
    coef_ : ndarray or sparse matrix of shape (1, n_features)
        Σβᵢxᵢ, or that times A for the kernel xᵀAz. Only a linear kernel has it.
    radius_ : float
        R.
    offset_ : ndarray of shape (1,)
        −R², which is `score_samples` on the boundary.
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
    OneClassSVM : A plane in place of the ball. For the Gaussian the two have one boundary.

    Examples
    --------
    >>> from skl_svm import SVDD
    >>> model = SVDD(nu=0.1, kernel="linear").fit([[0, 0], [3, 1], [6, 0]])
    >>> round(model.radius_, 6), model.predict([[3, 2.9], [3, 3.1]])
    (3.0, array([ 1, -1]))
    """

    _model_kind = BallModel

    radius_ = shown("radius")
    intercept_ = shown("plain_intercepts")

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
        return np.array([-(self.radius_**2)])

    @property
    def dual_coef_(self) -> Any:
        return self._to_public("dual_coef_", self._model.machines.coefficients.copy())

    @property
    def coef_(self) -> Any:
        return self._to_public("coef_", self._model.plain_weights())

    def _objective(self) -> Ball:
        return Ball(float(self.nu))

    def decision_function(self, X: Any, diagonal: ArrayLike | None = None) -> Floats:
        """Return R² − ‖φ(x) − c‖², which is negative outside.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel between new rows and the training rows.
        diagonal : array-like of shape (n_samples,), default=None
            Each new row's k(x, x). Only a precomputed kernel whose diagonal varies needs it.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        if diagonal is None:
            return self._answer(BallModel.scores, X)
        X = self._new_rows(X)
        return self._model.scores(X, checked_numbers("diagonal", diagonal, X.shape[0]))

    def score_samples(self, X: Any, diagonal: ArrayLike | None = None) -> Floats:
        """Return −‖φ(x) − c‖². The lower, the more novel.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel between new rows and the training rows.
        diagonal : array-like of shape (n_samples,), default=None
            Each new row's k(x, x). Only a precomputed kernel whose diagonal varies needs it.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.decision_function(X, diagonal) + self.offset_

    def predict(self, X: Any, diagonal: ArrayLike | None = None) -> Indices:
        """Return 1 for rows in the ball or on it, and -1 for the others.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel between new rows and the training rows.
        diagonal : array-like of shape (n_samples,), default=None
            Each new row's k(x, x). Only a precomputed kernel whose diagonal varies needs it.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return np.where(self.decision_function(X, diagonal) < 0, -1, 1)

    def fit_predict(self, X: Any, y: None = None, **params: Any) -> Indices:
        """Fit, and return `predict` of the same rows. The arguments are those of `fit`."""
        self.fit(X, **params)
        is_matrix = self._kernel_choice.is_named(PRECOMPUTED)
        return self.predict(X, self._new_rows(X).diagonal() if is_matrix else None)
