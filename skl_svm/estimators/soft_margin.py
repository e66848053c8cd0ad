"""The soft-margin classifier."""

import math
from typing import Any

from skl_svm.estimators.base import check_positive
from skl_svm.estimators.probability import ProbabilisticSVC
from skl_svm.fitting.objectives import Margin


class SoftMarginSVC(ProbabilisticSVC):
    """Support vector classifier that lets rows into the margin, at a price.

    It minimises ½‖w‖² + C Σ sᵢ max(0, 1 − yᵢf(xᵢ)), with an intercept that is not penalised.

    Parameters
    ----------
    C : float, default=1.0
        The price of slack. Noisy data wants a smaller one.
    kernel : str, Kernel or callable, default="rbf"
        "linear", "poly", "rbf" (also "gaussian"), "laplacian", "chi2", "cosine" or "precomputed";
        an object from `skl_svm.kernels`; or ``kernel(X, Z)``, which returns the matrix of two
        blocks of rows.
    sigma : float, default=None
        The width in exp(−‖x − z‖²/σ²). By default σ² is the sum of the column variances, under
        the sample weights. It may be a list, with a σ for each column. "laplacian" and "chi2"
        divide their distance by σ, which by default is the rows' mean distance from their mean.
    gamma : float, "scale" or "auto", default=None
        1/σ², as in SVC; 1/σ for "laplacian" and "chi2"; and the scale of "poly". Give `sigma` or
        `gamma`, not both.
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
        "cvxopt" is exact. It holds the whole Gram matrix, unless the kernel is linear and the
        columns are fewer than the rows. "smo" is fast, and stops at `tol`. So does "cd",
        coordinate descent with a Newton finish, which takes only linear kernels. "auto" is exact
        up to 256 rows, by "cvxopt" or "smo". It takes "cd" for a large linear machine, and else
        "smo".
    tol : float, default=1e-3
        The largest KKT violation that counts as converged, as in LIBSVM.
    max_iter : int, default=None
        The most iterations for each machine: SMO steps, sweeps, and CVXOPT or Newton iterations.
        For "joint" it counts rounds of the block solver. None and -1 set no limit.
    max_time : float, default=None
        Seconds after which the fit ends with the best model so far, and a warning.
    class_weight : dict or "balanced", default=None
        A factor on the weights of each class's rows. "balanced" counts the sample weights.
    probability : bool, default=False
        Whether to offer `predict_proba`, at the price of five more fits on folds of the rows.
    cache_size : float, default=1024
        The most megabytes of kernel values to keep.
    warm_start : bool, default=False
        Whether `fit` goes on from the last solution, as after a change of C or a stop at
        `max_time`. The optimum is the same either way. CVXOPT starts cold, and so does a fit
        whose classes or kind of kernel are new, or whose support vectors are no longer in place.
    verbose : bool, default=False
        Print how far the fit has come toward `tol`.

    Attributes
    ----------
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
    HardMarginSVC : The same with no slack.
    SoftMarginSVCCV : The same with C and the kernel chosen by cross-validation.

    Examples
    --------
    >>> from skl_svm import SoftMarginSVC
    >>> model = SoftMarginSVC(kernel="linear").fit([[0], [1], [3], [4]], ["a", "a", "b", "b"])
    >>> model.decision_function([[1], [2.5]]).round(6)
    array([-1. ,  0.5])
    >>> model.support_.tolist(), model.certificate_.converged
    ([1, 2], True)
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: Any = "rbf",
        sigma: float | None = None,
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
        warm_start: bool = False,
        verbose: bool = False,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.sigma = sigma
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
        self.warm_start = warm_start
        self.verbose = verbose

    def _objective(self) -> Margin:
        return Margin(float(self.C))

    def _check_parameters(self) -> None:
        if isinstance(self.C, float) and math.isinf(self.C):
            raise ValueError("C must be finite. For an infinite C, use HardMarginSVC.")
        check_positive("C", self.C)
        super()._check_parameters()
