"""The regressor that chooses its own C, ε and kernel."""

from typing import Any

from numpy.typing import ArrayLike

from skl_svm.estimators.fitted import shown
from skl_svm.estimators.libsvm.regressor import BaseSVR
from skl_svm.estimators.libsvm.svr import SVR
from skl_svm.estimators.search.base import BaseSearch
from skl_svm.fitting.objectives import Tube


class SVRCV(BaseSearch, BaseSVR):
    """`SVR` with C, ε and the kernel's parameters chosen by cross-validation.

    It finds what GridSearchCV finds, and sooner: all folds and values of C and ε share one Gram
    matrix for each kernel, and each fit starts from a neighbour's. Then it refits on all rows.

    Parameters
    ----------
    Cs : array-like of float, default=None
        By default six values, a factor of 4 apart, placed by y's spread and the rows' variance in
        feature space. For the Gaussian they are usually ¼ to 256 times y's spread.
    epsilons : array-like of float, default=None
        By default 1/64, 1/16 and ¼ of y's spread: a standard deviation that outliers cannot widen.
    sigmas : array-like of float, default=None
        Widths for "rbf", or scales for "poly". By default "rbf" tries ¼ to 4 times the root of the
        columns' summed variance, unless `gamma` or `kernel_grid` is given. Where the best score
        lies only on an edge of a default grid of C or σ, that grid grows by a step, at most twice.
    kernel_grid : dict or list of dicts, default=None
        Lists of values, as in GridSearchCV, for `kernel`, `sigma`, `gamma`, `degree`, `coef0` or a
        kernel object's parameters.
    cv : int, splitter or iterable of splits, default=None
        By default five folds, not shuffled.
    scoring : str or callable, default=None
        One metric's name or ``scorer(model, X, y)``. By default it is R², which `score` gives.
    n_jobs : int, default=None
        The number of joblib workers. By default one process does the work, on all its threads.
    kernel : str, Kernel or callable, default="rbf"
        "linear", "poly", "rbf", "sigmoid" or "precomputed"; an object from `skl_svm.kernels`; or
        ``kernel(X, Z)``, which returns the matrix of two blocks of rows. A kernel that is not
        valid, as "sigmoid" seldom is, gives a stationary point and a warning.
    gamma : float, "scale" or "auto", default=None
        As in `SVR`. Give `sigmas` or `gamma`, not both.
    degree : int, default=3
        The degree of "poly": (gamma x·z + coef0)^degree.
    coef0 : float, default=0.0
        The offset of "poly" and "sigmoid".
    solver : {"auto", "cvxopt", "smo", "cd"}, default="auto"
        "cvxopt" is exact, "smo" is fast, and "cd" is fastest but takes only linear kernels.
    tol : float, default=1e-3
        The largest KKT violation that counts as converged, in units of y's spread.
    max_iter : int, default=None
        The most iterations for each fit. None and -1 set no limit.
    max_time : float, default=None
        Seconds after which each fit ends with the best model so far, and the search warns.
    cache_size : float, default=1024
        The most megabytes of kernel values to keep, for each worker.
    verbose : bool, default=False
        Print how far the search and the refit have come.

    Attributes
    ----------
    C_, epsilon_ : float
        The best C and ε. A tie goes to the smaller C, then to the larger σ, then to the larger ε.
    sigma_ : float or None
        The width that was used, if the kernel has one `sigma` or `sigmas` was given.
    best_params_ : dict
        The best candidate, as parameters of `SVR`.
    best_score_ : float
        Its mean score on the held-out rows.
    best_index_ : int
        Its position in `cv_results_`.
    cv_results_ : dict of arrays
        A row for each candidate, with the columns of GridSearchCV's.
    n_splits_ : int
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
    SVR : One fit.

    Examples
    --------
    >>> import numpy as np
    >>> from skl_svm import SVRCV
    >>> X = np.random.default_rng(0).uniform(0, 6, (60, 1))
    >>> model = SVRCV([0.01, 10], epsilons=[0.01, 1], sigmas=[2]).fit(X, np.sin(X[:, 0]))
    >>> model.best_params_, round(model.best_score_, 2)
    ({'C': 10.0, 'epsilon': 0.01, 'sigma': 2.0}, 1.0)
    """

    _single_fit = SVR

    epsilon_ = shown("epsilon")

    def __init__(
        self,
        Cs: ArrayLike | None = None,
        *,
        epsilons: ArrayLike | None = None,
        sigmas: ArrayLike | None = None,
        kernel_grid: Any = None,
        cv: Any = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        kernel: Any = "rbf",
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 0.0,
        solver: str = "auto",
        tol: float = 1e-3,
        max_iter: int | None = None,
        max_time: float | None = None,
        cache_size: float = 1024,
        verbose: bool = False,
    ) -> None:
        self.Cs = Cs
        self.epsilons = epsilons
        self.sigmas = sigmas
        self.kernel_grid = kernel_grid
        self.cv = cv
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.cache_size = cache_size
        self.verbose = verbose

    def _objective(self) -> Tube:
        return Tube(self.C_, self.best_params_["epsilon"])
