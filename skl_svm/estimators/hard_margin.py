"""The hard-margin classifier."""

from functools import partial
from typing import Any

from scipy import sparse
from sklearn.utils import Tags

from skl_svm._runtime.arrays import Rows
from skl_svm.estimators.classifier import BaseSVC
from skl_svm.estimators.progress import Monitor
from skl_svm.fitting import Model, Targets
from skl_svm.fitting.hard_margin import narrowed_until_separable
from skl_svm.fitting.objectives import Margin
from skl_svm.kernels import Gaussian, Kernel
from skl_svm.solvers.budget import Budget


class HardMarginSVC(BaseSVC):
    """Support vector classifier that keeps every row out of the widest possible margin.

    It minimises ½‖w‖² subject to yᵢf(xᵢ) ≥ 1, and raises `NotSeparableError` where that cannot
    be met.

    Parameters
    ----------
    kernel : str, Kernel or callable, default="rbf"
        "linear", "poly", "rbf" (also "gaussian"), "laplacian", "chi2", "cosine" or "precomputed";
        an object from `skl_svm.kernels`; or ``kernel(X, Z)``, which returns the matrix of two
        blocks of rows. For sparse input, choose another kernel than the Gaussian, or give
        its width.
    sigma : float, default=None
        The width in exp(−‖x − z‖²/σ²). By default σ² starts as the sum of the column variances,
        and σ is halved until the classes separate within a limit of work; `kernel_` shows where it
        ended. A width that you give is never changed, and has no such limit.
    gamma : float, "scale" or "auto", default=None
        1/σ², as in SVC, and the scale of "poly". Give `sigma` or `gamma`, not both.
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
    cache_size : float, default=1024
        The most megabytes of kernel values to keep.
    verbose : bool, default=False
        Print how far the fit has come toward `tol`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    class_weight_ : ndarray of shape (n_classes,)
        All 1: a hard margin has no use for weights.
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
    SoftMarginSVC : For classes that overlap.

    Examples
    --------
    >>> from skl_svm import HardMarginSVC
    >>> model = HardMarginSVC(kernel="linear").fit([[0, 0], [2, 2], [3, 4]], [-1, 1, 1])
    >>> model.coef_.round(6), round(model.margin_, 6)
    (array([[0.5, 0.5]]), 1.414214)
    """

    def __init__(
        self,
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
        cache_size: float = 1024,
        verbose: bool = False,
    ) -> None:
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
        self.cache_size = cache_size
        self.verbose = verbose

    def _objective(self) -> Margin:
        return Margin()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self._kernel_choice.is_default_gaussian
        return tags

    def _training_rows(self, X: Any) -> Rows:
        rows = super()._training_rows(X)
        if sparse.issparse(rows) and self._kernel_choice.is_default_gaussian:
            raise ValueError(
                "For sparse input, HardMarginSVC needs you to choose a kernel or a width: "
                'kernel="linear", or sigma=... Or use SoftMarginSVC.'
            )
        return rows

    def _fit(
        self,
        kernel: Kernel | str,
        X: Rows,
        targets: Targets,
        budget: Budget,
        monitor: Monitor,
        start: Model | None = None,
    ) -> Model:
        fit = partial(super()._fit, X=X, targets=targets, budget=budget, monitor=monitor)
        if not (self._kernel_choice.is_default_gaussian and isinstance(kernel, Gaussian)):
            return fit(kernel)
        monitor.stage.begin(None)  # Each try has machines of its own.
        return narrowed_until_separable(fit, kernel, budget, X.shape[0])
