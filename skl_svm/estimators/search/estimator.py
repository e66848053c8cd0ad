"""The soft-margin classifier that chooses its own C and kernel."""

from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRouter

from skl_svm._runtime.arrays import Rows
from skl_svm.estimators import reports
from skl_svm.estimators.callbacks import Stage, observed
from skl_svm.estimators.inputs import Targets, checked_targets
from skl_svm.estimators.kernel_choice import KernelChoice
from skl_svm.estimators.progress import Monitor
from skl_svm.estimators.soft_margin import SoftMarginSVC
from skl_svm.estimators.svc import BaseSVC
from skl_svm.kernels import Gaussian

if TYPE_CHECKING:  # The search loads with the first fit, which keeps `import skl_svm` short.
    from skl_svm.estimators.search.rounds import Findings

_OF_THE_SEARCH = ("Cs", "sigmas", "kernel_grid", "cv", "scoring", "n_jobs", "verbose")


class SoftMarginSVCCV(BaseSVC):
    """`SoftMarginSVC` with C and the kernel's parameters chosen by cross-validation.

    It finds what GridSearchCV finds, and sooner: all folds and values of C share one Gram matrix
    for each kernel, and each fit starts from that of the C below. Then it refits on all rows, and
    has every fitted attribute of `SoftMarginSVC`.

    Parameters
    ----------
    Cs : array-like of float, default=None
        By default six values, a factor of 4 apart, placed by the rows' variance in feature space.
        For the Gaussian they are usually ¼ to 256.
    sigmas : array-like of float, default=None
        Widths for "rbf", or scales for "poly". By default "rbf" tries ¼ to 4 times its default
        width, unless `gamma` or `kernel_grid` is given. Where the best score lies only on an edge
        of a default grid, that grid grows by a step, at most twice.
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
    kernel, gamma, degree, coef0, multiclass, hierarchy, solver, tol, class_weight
        As in `SoftMarginSVC`.
    max_iter, max_time
        As in `SoftMarginSVC`, for each fit.
    cache_size : float, default=1024
        The most megabytes of kernel values to keep, for each worker.
    verbose : bool, default=False
        Print how far the search and the refit have come.

    Attributes
    ----------
    C_ : float
        The best C. A tie goes to the smaller C, and then to the larger sigma.
    sigma_ : float or None
        The width that was used, if the kernel is a Gaussian or `sigmas` was given.
    best_params_ : dict
        The best candidate, as parameters of `SoftMarginSVC`.
    best_score_ : float
        Its mean score on the held-out rows.
    best_index_ : int
        Its position in `cv_results_`.
    cv_results_ : dict of arrays
        A row for each candidate, with the columns of GridSearchCV's.
    n_splits_ : int

    See Also
    --------
    SoftMarginSVC : One fit, and the meaning of the other parameters and attributes.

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
        self.cache_size = cache_size
        self.verbose = verbose

    @observed
    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any
    ) -> Self:
        """Search, and refit the best candidate. If this fails, the last model stays as it was.

        Parameters
        ----------
        X, y
            As in `SoftMarginSVC.fit`.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the fits and, as in GridSearchCV, for the scores.
        **params
            `groups` for the splitter. With metadata routing on, whatever the splitter and the
            scorer request.

        Returns
        -------
        self
        """
        from skl_svm.estimators.search import rounds, routing

        self._check_parameters()
        routed = routing.routed(self, sample_weight=sample_weight, **params)
        stage = Stage.root(self, X, y, sample_weight)
        with self._blank_draft() as model:
            rows = model._training_rows(X)
            targets = checked_targets(y, routed.sample_weight, self.class_weight, rows.shape[0])
            found = rounds.search(self, X, y, rows, targets, routed, stage)
            shortfall = model._refit(found, rows, targets, stage.part("refit"))
            reports.warn(found.shortfall, shortfall and f"The refit fell short. {shortfall}")
        stage.end(dict)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routes of `fit`'s metadata: to the fits, the splitter and the scorer."""
        from skl_svm.estimators.search.routing import router

        return router(self)

    def _refit(self, found: "Findings", X: Rows, targets: Targets, stage: Stage) -> str:
        """Record the search, and fit its best candidate. Return what fell short in that fit."""
        self.cv_results_, self.n_splits_ = found.table, found.n_splits
        self.best_index_, self.C_ = found.best_index, found.best.C
        self.best_params_ = found.table["params"][found.best_index]
        self.best_score_ = float(found.table["mean_test_score"][found.best_index])
        self.kernel_ = found.best._kernel_choice.resolve(X, targets.sample_weight)
        self.sigma_ = self.kernel_.sigma if isinstance(self.kernel_, Gaussian) else found.best.sigma
        monitor = Monitor(stage, may_stop=not found.is_stopped)
        shortfall = self._fit(X, targets, self._budget(), monitor)
        stage.end()
        return shortfall

    def _unfitted(self) -> SoftMarginSVC:
        parameters = self.get_params(deep=False).items()
        return SoftMarginSVC(**{k: v for k, v in parameters if k not in _OF_THE_SEARCH})

    @property
    def _kernel_choice(self) -> KernelChoice:
        return KernelChoice(self.kernel, None, self.gamma, self.degree, self.coef0)

    def _price_of_slack(self) -> float:
        return self.C_

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.sigmas is not None and self.gamma is not None:
            raise ValueError("sigmas and gamma both set the width. Give only one of them.")
        if not (self.n_jobs is None or (isinstance(self.n_jobs, Integral) and self.n_jobs != 0)):
            raise ValueError(f"n_jobs must be None or an integer but 0, not {self.n_jobs!r}.")
