"""The estimators that choose their own parameters by cross-validation."""

from contextlib import nullcontext
from dataclasses import field
from numbers import Integral
from typing import Any, ClassVar, Self, cast

from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRouter

from skl_svm._runtime.jit import on_compiling
from skl_svm.estimators.base import check_choice, warn
from skl_svm.estimators.callbacks import Monitor, Stage
from skl_svm.estimators.classifiers import BaseSVC, SoftMarginSVC
from skl_svm.estimators.declarations import declared
from skl_svm.estimators.fit import Machine
from skl_svm.estimators.inputs import feature_names
from skl_svm.estimators.linear import BaseLinearSVC, BaseLinearSVR, LinearSVC, LinearSVR
from skl_svm.estimators.machine import KernelMachine, shown
from skl_svm.estimators.regressors import SVR, BaseSVR
from skl_svm.estimators.releases import observed
from skl_svm.estimators.search.grid import first_grid, with_parameters, with_searched_kernel
from skl_svm.estimators.search.paths import Threads, Workers, jobs_of, with_metrics
from skl_svm.estimators.search.race import gains
from skl_svm.estimators.search.results import Results
from skl_svm.estimators.search.validation import Validation, routed_metadata, router
from skl_svm.kernels.distances import DistanceKernel
from skl_svm.kernels.memory import remembering
from skl_svm.model.gradients import METRICS, MOST_ROUNDS, differentiable, mean_root, under


@declared
class BaseSearch(Machine):
    """Searches over the parameters of `_single_fit`, and then is the best of its kind."""

    Cs: ArrayLike | None = field(default=None, kw_only=False)
    sigmas: ArrayLike | None = None
    kernel_grid: Any = None
    metric: str | None = None
    cv: Any = None
    scoring: Any = None
    n_jobs: int | None = None
    sigma: None = field(default=None, init=False)

    _single_fit: ClassVar[type[Machine]]

    @observed
    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any
    ) -> Self:
        """Search, and refit the best candidate. If this fails, the last model stays as it was.

        Parameters
        ----------
        X, y
            As for a single fit.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the fits and, as in GridSearchCV, for the scores.
        **params
            `groups` for the splitter. With metadata routing on, whatever the splitter and the
            scorer request.

        Returns
        -------
        self
        """
        self._check_parameters()
        routed = routed_metadata(self, sample_weight=sample_weight, **params)
        stage = Stage.root(self, X, y, sample_weight)
        with self._blank_draft() as draft:
            rows = draft._training_rows(X)
            validation = Validation.of(self, X, y, rows, routed)
            with remembering(rows, self._budget().cache_bytes):
                results, validation = self._search_metrics(validation, stage)
                warning = draft._refit(results, validation, stage.part("refit"))
            warn(results.warning(), warning and f"The refit fell short. {warning}")
        stage.end(dict)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routes of `fit`'s metadata: to the fits, the splitter and the scorer."""
        return router(self)

    def _search_metrics(self, validation: Validation, stage: Stage) -> tuple[Results, Validation]:
        """Search again under the metric that the best candidate teaches, while that gains."""
        if self.metric is not None:
            choice, names = validation.template._kernel_choice, feature_names(validation.template)
            differentiable(choice.resolve(validation.rows, validation.targets.sample_weight, names))
        results = self._search(validation, stage)
        for _ in range(0 if self.metric is None or results.is_stopped else MOST_ROUNDS):
            best = with_parameters(validation.template, results.grid.parameters(results.best()))
            taught = with_metrics(validation, best, cast(str, self.metric))
            found = self._search(taught, stage)
            results.is_stopped = found.is_stopped
            if found.is_stopped or not gains(found.best_score(), results.best_score()):
                break
            results, validation = found, taught
        return results, validation

    def _search(self, validation: Validation, stage: Stage) -> Results:
        """Score the grid, and then its extensions. `stage` begins here, with room for the refit."""
        grid = first_grid(self, validation.template, validation.rows, validation.targets)
        printer, n_workers = self._printer(), effective_n_jobs(self.n_jobs)
        results = Results(grid, len(validation.folds), printer)
        runner = (
            Threads(validation.X, validation.rows, results.add, results.wants)
            if n_workers == 1
            else Workers(validation.X, self.n_jobs, results)
        )
        stage.begin(None if grid.is_open_in_C or grid.widths or self.metric else 2)
        with nullcontext() if printer is None else on_compiling(printer.compiling):
            for fits in results.rounds(stage):
                runner.run(jobs_of(fits, results.grid, validation, n_workers))
        return results

    def _refit(self, results: Results, validation: Validation, stage: Stage) -> str:
        """Record the search, fit its best candidate, and return that fit's warning."""
        self.best_index_ = results.listed.index(results.best())
        self.cv_results_, self.n_splits_ = results.table(), results.n_folds
        self.best_params_ = self.cv_results_["params"][self.best_index_]
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        self.C_: float = self.best_params_["C"]
        X, targets = validation.rows, validation.targets
        best = with_parameters(validation.template, self.best_params_)
        kernel = best._kernel_choice.resolve(X, targets.sample_weight, feature_names(self))
        if isinstance(self, KernelMachine):
            self.sigma_ = kernel.sigma if isinstance(kernel, DistanceKernel) else best.sigma
        kernel = under(mean_root([fold.root for fold in validation.folds], X), kernel)
        monitor = Monitor(stage, may_stop=not results.is_stopped)
        self._hold(model := self._fit(kernel, X, targets, self._budget(), monitor))
        stage.end()
        return model.report.warning

    def _template(self) -> Machine:
        """Return a quiet single fit with the parameters that are not searched."""
        template, ours = self._single_fit(), self.get_params(deep=False)
        common = ours.keys() & template.get_params(deep=False).keys() - {"verbose"}
        template.set_params(**{name: ours[name] for name in common})
        return with_searched_kernel(template, self.kernel_grid)

    @property
    def _needs_vectors(self) -> bool:
        return self._template()._needs_vectors

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.sigmas is not None and self.gamma is not None:
            raise ValueError("sigmas and gamma both set the width. Give only one of them.")
        if self.metric is not None:
            check_choice("metric, unless it is None,", self.metric, METRICS)
        if not (self.n_jobs is None or (isinstance(self.n_jobs, Integral) and self.n_jobs != 0)):
            raise ValueError(f"n_jobs must be None or an integer but 0, not {self.n_jobs!r}.")


@declared
class SoftMarginSVCCV(BaseSearch, BaseSVC):
    """`SoftMarginSVC` with C and the kernel's parameters chosen by cross-validation.

    It scores as GridSearchCV does, and sooner: all folds and values of C share one Gram matrix
    for each kernel, and each fit starts from that of the C below. Given no grid, it also skips the
    candidates that fall behind. Then it refits on all rows.

    Parameters
    ----------
    Cs : array-like of float, default=None
        By default six values, a factor of 4 apart, placed by the rows' variance in feature space.
        For the Gaussian they are usually ¼ to 256.
    sigmas, kernel_grid, metric, cv, scoring, n_jobs, loss, kernel, gamma, degree, coef0,
    multiclass, hierarchy, solver, tol, max_iter, max_time, class_weight, probability, cache_size,
    verbose

    Attributes
    ----------
    C_ : float
        The best C. A tie goes to the smaller C, and then to the larger sigma.
    sigma_, best_params_, best_score_, best_index_, cv_results_, n_splits_, classes_, class_weight_,
    kernel_, support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, coding_,
    margin_, hierarchy_, certificate_, n_iter_, solver_, multiclass_, n_features_in_,
    feature_names_in_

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

    loss: str = "hinge"

    _single_fit = SoftMarginSVC


@declared
class SVRCV(BaseSearch, BaseSVR):
    """`SVR` with C, ε and the kernel's parameters chosen by cross-validation.

    It scores as GridSearchCV does, and sooner: all folds and values of C and ε share one Gram
    matrix for each kernel, and each fit starts from a neighbour's. Given no grid, it also skips
    the candidates that fall behind. Then it refits on all rows.

    Parameters
    ----------
    Cs : array-like of float, default=None
        By default six values, a factor of 4 apart, placed by y's spread and the rows' variance in
        feature space. For the Gaussian they are usually ¼ to 256 times y's spread.
    epsilons, sigmas, kernel_grid, metric, cv, scoring, n_jobs, loss, kernel, gamma, degree, coef0,
    solver, tol, max_iter, max_time, cache_size, verbose

    Attributes
    ----------
    C_, epsilon_ : float
        The best C and ε. A tie goes to the smaller C, then to the larger σ, then to the larger ε.
    sigma_, best_params_, best_score_, best_index_, cv_results_, n_splits_, kernel_, support_,
    support_vectors_, n_support_
    dual_coef_ : ndarray or sparse matrix of shape (1, n_support_vectors)
        Positive for rows on or above the tube, and negative for those on or below it.
    intercept_, coef_, n_iter_, certificate_, fit_status_, solver_, shape_fit_, n_features_in_,
    feature_names_in_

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

    epsilons: ArrayLike | None = None
    loss: str = "epsilon_insensitive"
    # These are the defaults of the other search, and not those of `SVR`.
    gamma: float | str | None = None
    max_iter: int | None = None
    cache_size: float = 1024

    _single_fit = SVR

    epsilon_ = shown("epsilon")


@declared
class LinearSVCCV(BaseSearch, BaseLinearSVC):
    """`LinearSVC` with C chosen by cross-validation. Each fit starts from that of the C below.

    Parameters
    ----------
    Cs : array-like of float, default=None
        By default six values, a factor of 4 apart, placed by the rows' variance. The search follows
        its best score off either end.
    cv, scoring, n_jobs, penalty, loss, multi_class, fit_intercept, intercept_scaling, class_weight,
    tol, max_iter, max_time, verbose

    Attributes
    ----------
    C_ : float
        The best C. A tie goes to the smaller.
    best_params_, best_score_, best_index_, cv_results_, n_splits_
    classes_, coef_, intercept_, dual_coef_, n_iter_, certificate_ : as in `LinearSVC`
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skl_svm import LinearSVCCV
    >>> LinearSVCCV([1e-4, 1], penalty="l1").fit(*load_iris(return_X_y=True)).C_
    1.0
    """

    sigmas: None = field(default=None, init=False)
    kernel_grid: None = field(default=None, init=False)
    metric: None = field(default=None, init=False)

    _single_fit = LinearSVC


@declared
class LinearSVRCV(BaseSearch, BaseLinearSVR):
    """`LinearSVR` with C and ε chosen by cross-validation. Each fit starts from a neighbour's.

    Parameters
    ----------
    Cs : array-like of float, default=None
        By default six values, a factor of 4 apart, placed by y's spread and the rows' variance.
        The search follows its best score off either end.
    epsilons, cv, scoring, n_jobs, loss, fit_intercept, intercept_scaling, tol, max_iter, max_time,
    verbose

    Attributes
    ----------
    C_, epsilon_ : float
        The best C and ε. A tie goes to the smaller C, and then to the larger ε.
    best_params_, best_score_, best_index_, cv_results_, n_splits_
    coef_, intercept_, dual_coef_, n_iter_, certificate_ : as in `LinearSVR`
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> from skl_svm import LinearSVRCV
    >>> X, y = [[x] for x in range(20)], [3 * x for x in range(20)]
    >>> LinearSVRCV([0.001, 10], epsilons=[0]).fit(X, y).coef_.round(6)
    array([3.])
    """

    epsilons: ArrayLike | None = None
    sigmas: None = field(default=None, init=False)
    kernel_grid: None = field(default=None, init=False)
    metric: None = field(default=None, init=False)

    _single_fit = LinearSVR

    @property
    def epsilon_(self) -> float:
        return self.best_params_["epsilon"]
