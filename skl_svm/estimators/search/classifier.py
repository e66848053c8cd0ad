"""The soft-margin classifier that chooses its own C and kernel."""

from typing import Any

from numpy.typing import ArrayLike

from skl_svm.estimators.probability import ProbabilisticSVC
from skl_svm.estimators.search.base import BaseSearch
from skl_svm.estimators.soft_margin import SoftMarginSVC
from skl_svm.fitting.objectives import Margin


class SoftMarginSVCCV(BaseSearch, ProbabilisticSVC):
    """`SoftMarginSVC` with C and the kernel's parameters chosen by cross-validation.

    It finds what GridSearchCV finds, and sooner: all folds and values of C share one Gram matrix
    for each kernel, and each fit starts from that of the C below. Then it refits on all rows.

    Parameters
    ----------
    Cs : array-like of float, default=None
        By default six values, a factor of 4 apart, placed by the rows' variance in feature space.
        For the Gaussian they are usually ¼ to 256.
    sigmas : array-like of float, default=None
        Widths for "rbf", "laplacian" and "chi2", or scales for "poly". By default the first three
        try ¼ to 4 times their default width, unless `gamma` or `kernel_grid` is given. Where the
        best score lies only on an edge of a default grid, that grid grows by a step, at most twice.
    kernel_grid : dict or list of dicts, default=None
        Lists of values, as in GridSearchCV, for `kernel`, `sigma`, `gamma`, `degree`, `coef0` or a
        kernel object's parameters, such as ``{"kernel__gaussian__sigma": [1, 2]}``.
    cv : int, splitter or iterable of splits, default=None
        By default five stratified folds, not shuffled, or fewer if no class has five rows.
    scoring : str or callable, default=None
        One metric's name or ``scorer(model, X, y)``. By default it is accuracy, which `score`
        always gives.
    n_jobs : int, default=None
        The number of joblib workers. By default one process does the work, on all its threads.
    kernel : str, Kernel or callable, default="rbf"
        "linear", "poly", "rbf" (also "gaussian"), "laplacian", "chi2", "cosine" or "precomputed";
        an object from `skl_svm.kernels`; or ``kernel(X, Z)``, which returns the matrix of two
        blocks of rows.
    gamma : float, "scale" or "auto", default=None
        1/σ², as in SVC, and the scale of "poly". Give `sigmas` or `gamma`, not both.
    degree : int, default=3
        The degree of "poly": (gamma x·z + coef0)^degree.
    coef0 : float, default=0.0
        The offset of "poly", at least 0.
    multiclass : {"ovo", "ovr", "hierarchical", "joint"}, default="ovo"
        How more than two classes are fitted: a machine per pair, per class or per fork of a tree,
        or one problem for all classes (Weston and Watkins). Two classes always get one machine.
    hierarchy : nested pairs of labels, default=None
        The tree for "hierarchical", such as ``(("cat", "dog"), "car")``. Labels that y lacks are
        left out. By default the tree is learned from the classes' distances in feature space.
    solver : {"auto", "cvxopt", "smo", "cd"}, default="auto"
        As in `SoftMarginSVC`. For the folds, "auto" takes a solver that can start warm.
    tol : float, default=1e-3
        The largest KKT violation that counts as converged, as in LIBSVM.
    max_iter : int, default=None
        The most iterations for each machine: SMO steps, sweeps, and CVXOPT or Newton iterations.
        For "joint" it counts rounds of the block solver. None and -1 set no limit.
    max_time : float, default=None
        Seconds after which each fit ends with the best model so far, and the search warns.
    class_weight : dict or "balanced", default=None
        A factor on the weights of each class's rows. "balanced" counts the sample weights.
    probability : bool, default=False
        Whether to offer `predict_proba`, at the price of five more fits on folds of the rows.
        It allows scores such as "neg_log_loss".
    cache_size : float, default=1024
        The most megabytes of kernel values to keep, for each worker.
    verbose : bool, default=False
        Print how far the search and the refit have come.

    Attributes
    ----------
    C_ : float
        The best C. A tie goes to the smaller C, and then to the larger sigma.
    sigma_ : float or None
        The width that was used, if the kernel has one `sigma` or `sigmas` was given.
    best_params_ : dict
        The best candidate, as parameters of `SoftMarginSVC`.
    best_score_ : float
        Its mean score on the held-out rows.
    best_index_ : int
        Its position in `cv_results_`.
    cv_results_ : dict of arrays
        A row for each candidate, with the columns of GridSearchCV's.
    n_splits_ : int
    classes_ : ndarray of shape (n_classes,)
    class_weight_ : ndarray of shape (n_classes,)
    kernel_ : Kernel or "precomputed"
        The kernel that was used, with its width.
    support_ : ndarray of shape (n_support_vectors,)
        The positions in X of the rows with α > 0, class by class.
    support_vectors_ : ndarray or sparse array
        Those rows. It is empty for a precomputed kernel.
    n_support_ : ndarray of shape (n_classes,)
    dual_coef_ : ndarray or sparse array of shape (n_machines, n_support_vectors)
        Each machine's αy. It is sparse for one-vs-one on more than ten classes. The machines'
        scores are ``dual_coef_ @ kernel_(support_vectors_, X) + intercept_[:, None]``.
        For "joint", a machine is one class's score z.
    intercept_ : ndarray of shape (n_machines,)
    coef_ : ndarray of shape (n_machines, n_features)
        Each machine's w. Only a linear kernel has it.
    coding_ : ndarray of shape (n_machines, n_classes)
        The label ±1 of each class in each machine, or 0 where it takes no part.
    margin_ : float, or ndarray of shape (n_machines,) for more than two classes
        1/‖w‖. For "joint" it is a matrix, of 1/‖wₚ − w_q‖ between each two classes.
    hierarchy_ : nested pairs of labels
        The tree that was used. Only "hierarchical" has it.
    certificate_ : Certificate
        The proof of how near the optimum the fit is.
    n_iter_ : ndarray of shape (n_machines,)
        "joint" is one problem, so it has one entry here and in ``certificate_.machines``.
    solver_, multiclass_ : str
        The solver and the scheme that were used.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    See Also
    --------
    SoftMarginSVC : One fit.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skl_svm import SoftMarginSVCCV
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SoftMarginSVCCV(Cs=[0.01, 1, 100], sigmas=[2, 20]).fit(X, y)
    >>> model.best_params_, round(model.best_score_, 2)
    ({'C': 1.0, 'sigma': 2.0}, 0.98)
    >>> model.predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    _single_fit = SoftMarginSVC

    def __init__(
        self,
        Cs: ArrayLike | None = None,
        *,
        sigmas: ArrayLike | None = None,
        kernel_grid: Any = None,
        cv: Any = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        kernel: Any = "rbf",
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 0.0,
        multiclass: str = "ovo",
        hierarchy: Any = None,
        solver: str = "auto",
        tol: float = 1e-3,
        max_iter: int | None = None,
        max_time: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        probability: bool = False,
        cache_size: float = 1024,
        verbose: bool = False,
    ) -> None:
        self.Cs = Cs
        self.sigmas = sigmas
        self.kernel_grid = kernel_grid
        self.cv = cv
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.multiclass = multiclass
        self.hierarchy = hierarchy
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.class_weight = class_weight
        self.probability = probability
        self.cache_size = cache_size
        self.verbose = verbose

    def _objective(self) -> Margin:
        return Margin(self.C_)
