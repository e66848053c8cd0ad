"""What the estimators share that choose their own parameters by cross-validation."""

from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRouter

from skl_svm._runtime.arrays import Rows
from skl_svm.estimators import reports
from skl_svm.estimators.callbacks import Stage, observed
from skl_svm.estimators.inputs import feature_names
from skl_svm.estimators.kernel_estimator import KernelEstimator
from skl_svm.estimators.progress import Monitor
from skl_svm.fitting import Targets
from skl_svm.kernels import ChiSquared, Gaussian, Laplacian, Matern
from skl_svm.kernels.memory import remembering

if TYPE_CHECKING:  # The search loads with the first fit, which keeps `import skl_svm` short.
    from skl_svm.estimators.search.rounds import Findings

_WITH_WIDTH = Gaussian, Laplacian, Matern, ChiSquared


class BaseSearch(KernelEstimator):
    """Searches over the parameters of `_single_fit`, and then is the best of its kind."""

    _single_fit: ClassVar[type[KernelEstimator]]

    Cs: ArrayLike | None
    sigmas: ArrayLike | None
    kernel_grid: Any
    cv: Any
    scoring: Any
    n_jobs: int | None
    sigma = None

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
        from skl_svm.estimators.search import rounds, routing

        self._check_parameters()
        routed = routing.routed(self, sample_weight=sample_weight, **params)
        stage = Stage.root(self, X, y, sample_weight)
        with self._blank_draft() as draft:
            rows = draft._training_rows(X)
            targets = self._targets(y, routed.sample_weight, rows.shape[0])
            with remembering(rows, self._budget().cache_bytes):
                found = rounds.search(self, X, y, rows, targets, routed, stage)
                draft._refit(found, rows, targets, stage.part("refit"))
            shortfall = draft._model.report.shortfall
            reports.warn(found.shortfall, shortfall and f"The refit fell short. {shortfall}")
        stage.end(dict)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routes of `fit`'s metadata: to the fits, the splitter and the scorer."""
        from skl_svm.estimators.search.routing import router

        return router(self)

    def _refit(self, found: "Findings", X: Rows, targets: Targets, stage: Stage) -> None:
        """Record the search, and fit its best candidate."""
        self.cv_results_, self.n_splits_ = found.table, found.n_splits
        self.best_index_, self.best_params_ = (
            found.best_index,
            found.table["params"][found.best_index],
        )
        self.best_score_ = float(found.table["mean_test_score"][found.best_index])
        self.C_: float = self.best_params_["C"]
        kernel = found.best._resolved_kernel(X, targets, feature_names(self))
        self.sigma_ = kernel.sigma if isinstance(kernel, _WITH_WIDTH) else found.best.sigma
        monitor = Monitor(stage, may_stop=not found.is_stopped)
        self._hold(self._fit(kernel, X, targets, self._budget(), monitor))
        stage.end()

    def _template(self) -> KernelEstimator:
        """Return a quiet single fit with the parameters that are not searched."""
        from skl_svm.estimators.search.grid import with_searched_kernel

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
        if not (self.n_jobs is None or (isinstance(self.n_jobs, Integral) and self.n_jobs != 0)):
            raise ValueError(f"n_jobs must be None or an integer but 0, not {self.n_jobs!r}.")
