"""The ν classifier."""

from typing import Any

from skl_svm._runtime.arrays import Floats
from skl_svm.estimators.libsvm.base import check_nu
from skl_svm.estimators.libsvm.classifier import LibsvmClassifier
from skl_svm.fitting import Targets
from skl_svm.fitting.objectives import NuMargin


class NuSVC(LibsvmClassifier):
    """Support vector classifier that is set by a share ν of the rows, in place of C.

    Each machine is the soft margin at the C that gives this ν (Schölkopf, Smola, Williamson and
    Bartlett, 2000). The arguments and attributes are those of `sklearn.svm.NuSVC`.

    Parameters
    ----------
    nu : float, default=0.5
        In each machine, at most this share of the weight is inside the margin, and at least this
        share is support. It is an error if ν exceeds twice the lighter side's share, or is so
        small for classes that overlap that w is 0.
    kernel : str, Kernel or callable, default="rbf"
        "linear", "poly", "rbf", "sigmoid" or "precomputed"; an object from `skl_svm.kernels`; or
        ``kernel(X, Z)``, which returns the matrix of two blocks of rows. A kernel that is not
        valid, as "sigmoid" seldom is, gives a stationary point and a warning.
    degree : int, default=3
        The degree of "poly": (gamma x·z + coef0)^degree.
    gamma : float, "scale" or "auto", default="scale"
        The scale of "rbf", "poly" and "sigmoid". "scale" is 1/(n_features · X.var()), under the
        sample and class weights, and "auto" is 1/n_features.
    coef0 : float, default=0.0
        The offset of "poly" and "sigmoid".
    shrinking : bool, default=True
        Has no effect: the solver shrinks where that pays, and the optimum is the same.
    probability : bool, default=False
        Whether to offer `predict_proba`, at the price of five more fits on folds of the rows.
    tol : float, default=1e-3
        The largest KKT violation that counts as converged, as in LIBSVM.
    cache_size : float, default=200
        The most megabytes of kernel values to keep.
    class_weight : dict or "balanced", default=None
        A factor on the weights of each class's rows. "balanced" counts the sample weights.
    verbose : bool, default=False
        Print how far the fit has come toward `tol`.
    max_iter : int, default=-1
        The most iterations for each machine. -1 and None set no limit.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether `decision_function` has a column per class or per pair.
    break_ties : bool, default=False
        Whether the scores decide a tied vote. If not, the earliest of the tied classes wins.
    random_state : int, RandomState or None, default=None
        Has no effect: nothing in the fit is random, not even the folds of `probability`.
    sigma : float, default=None
        The width in exp(−‖x − z‖²/σ²), in place of `gamma`.
    multiclass : {"ovo", "ovr", "hierarchical"}, default="ovo"
        How more than two classes are fitted. Only "ovo" has LIBSVM's layout; the others have that
        of `SoftMarginSVC`.
    hierarchy : nested pairs of labels, default=None
        The tree for "hierarchical". By default it is learned.
    solver : {"auto", "cvxopt", "smo", "cd"}, default="auto"
        "cvxopt" is exact, "smo" is fast, and "cd" is fastest but takes only linear kernels.
    max_time : float, default=None
        Seconds after which the fit ends with the best model so far, and a warning.
    warm_start : bool, default=False
        Whether `fit` goes on from the last solution. The optimum is the same either way.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    class_weight_ : ndarray of shape (n_classes,)
    kernel_ : Kernel or "precomputed"
        The kernel that was used, with its width.
    support_ : ndarray of shape (n_support_vectors,)
        The positions in X of the rows whose coefficient is not 0.
    support_vectors_ : ndarray or sparse matrix
        Those rows. It is empty for a precomputed kernel.
    n_support_ : ndarray of shape (n_classes,)
    dual_coef_ : ndarray or sparse matrix of shape (n_classes - 1, n_support_vectors)
        Each vector's αy against each of the other classes, as in LIBSVM.
    intercept_ : ndarray of shape (n_pairs,)
    coef_ : ndarray or sparse matrix of shape (n_pairs, n_features)
        Each pair's w. Only a linear kernel has it.
    probA_, probB_ : ndarray of shape (n_pairs,)
        A pair's earlier class has the probability 1/(1 + exp(Af + B)), where f is positive for
        that class, as in LIBSVM. They are empty unless ``probability=True``.
    coding_ : ndarray of shape (n_pairs, n_classes)
        The label ±1 of each class in each machine, or 0 where it takes no part.
    margin_ : float, or ndarray of shape (n_pairs,) for more than two classes
        1/‖w‖.
    multiclass_ : str
    hierarchy_ : nested pairs of labels
        The tree that was used. Only "hierarchical" has it.
    n_iter_ : ndarray of shape (n_pairs,)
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
    SVC : The same with C.

    Examples
    --------
    >>> from skl_svm import NuSVC
    >>> model = NuSVC(nu=0.25, kernel="linear").fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> model.decision_function([[1], [2.5]]).round(6), model.support_.tolist()
    (array([-1. ,  0.5]), [1, 2])
    """

    _schemes = ("ovo", "ovr", "hierarchical")

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str | None = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int | None = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        sigma: float | None = None,
        multiclass: str = "ovo",
        hierarchy: Any = None,
        solver: str = "auto",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.sigma = sigma
        self.multiclass = multiclass
        self.hierarchy = hierarchy
        self.solver = solver
        self.max_time = max_time
        self.warm_start = warm_start

    def _objective(self) -> NuMargin:
        return NuMargin(float(self.nu))

    def _check_parameters(self) -> None:
        check_nu(self.nu)
        super()._check_parameters()

    def _scale_weights(self, targets: Targets) -> Floats:
        return targets.weights  # So class weights are the same as those sample weights.
