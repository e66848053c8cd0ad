"""From a kernel estimator's parameters and the arguments of `fit` to a call of `fitting.fit`."""

import math
import time
from abc import ABCMeta, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from skl_svm import fitting
from skl_svm._runtime.arrays import Floats, Rows
from skl_svm._runtime.jit import on_compiling
from skl_svm.estimators import reports
from skl_svm.estimators.base import check_choice, check_flag, check_positive
from skl_svm.estimators.callbacks import Observable, Stage, observed
from skl_svm.estimators.dask_arrays import blocks_on_a_cluster
from skl_svm.estimators.fitted import Fitted
from skl_svm.estimators.inputs import feature_names, training_rows
from skl_svm.estimators.kernel_choice import PRECOMPUTED, KernelChoice
from skl_svm.estimators.progress import Monitor, Printer
from skl_svm.fitting import Model, Settings, Targets
from skl_svm.fitting.objectives import Margin, Objective
from skl_svm.kernels import Kernel
from skl_svm.kernels.memory import remembering
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.policy import SOLVERS


class KernelEstimator(Observable, Fitted, metaclass=ABCMeta):
    """A subclass gives the constructor, the objective and the reading of y."""

    kernel: Any
    sigma: float | None
    gamma: float | str | None
    degree: int
    coef0: float
    solver: str
    tol: float
    max_iter: int | None
    max_time: float | None
    cache_size: float
    verbose: bool
    warm_start: bool = False

    _allows_no_iteration = False

    @abstractmethod
    def _objective(self) -> Objective: ...

    @abstractmethod
    def _targets(self, y: Any, sample_weight: Any, n_rows: int) -> Targets:
        """Check y and the weights."""

    def _settings(self) -> Settings:
        return Settings(self._objective(), self.solver)

    @property
    def _kernel_choice(self) -> KernelChoice:
        return KernelChoice(self.kernel, self.sigma, self.gamma, self.degree, self.coef0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self._kernel_choice.is_named(PRECOMPUTED)
        return tags

    @observed
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If this fails or is interrupted, the last model stays as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or the square Gram matrix, with ``kernel="precomputed"``, or any sequence of objects
            that the kernel takes. A Dask array stays on its cluster.
        y : array-like of shape (n_samples,)
            Class labels, or for a regressor numbers.
        sample_weight : array-like of shape (n_samples,), default=None
            An integer weight is the same as repeating the row, and 0 as leaving it out.

        Returns
        -------
        self
        """
        self._check_parameters()
        budget, stage = self._budget(), Stage.root(self, X, y, sample_weight)
        start = self._model if self.warm_start and self.__sklearn_is_fitted__() else None
        with self._blank_draft() as draft, self._spread_out(X, budget) as given:
            X = draft._training_rows(given)
            targets = self._targets(y, sample_weight, X.shape[0])
            kernel = draft._resolved_kernel(X, targets, feature_names(draft))
            kernel = self._for_container(kernel, given)
            with remembering(X, budget.cache_bytes, targets.weights):
                model = self._fit(kernel, X, targets, budget, Monitor(stage), start)
            draft._hold(model)
            reports.warn(draft._shortfall())
        stage.end(dict)
        return self

    def _check_parameters(self) -> None:
        self._kernel_choice.check()
        check_choice("solver", self.solver, ("auto", *SOLVERS))
        check_positive("tol", self.tol)
        check_positive("cache_size", self.cache_size)
        if self.max_iter not in (None, -1):
            check_positive("max_iter", self.max_iter, whole=True, or_zero=self._allows_no_iteration)
        if self.max_time is not None:
            check_positive("max_time", self.max_time)
        check_flag("warm_start", self.warm_start)
        if not isinstance(self.verbose, int | np.integer | np.bool_):
            raise ValueError(f"verbose must be True or False, not {self.verbose!r}.")

    def _budget(self) -> Budget:
        return Budget(
            tol=float(self.tol),
            max_iter=math.inf if self.max_iter is None or self.max_iter == -1 else self.max_iter,
            deadline=time.monotonic() + (self.max_time or math.inf),
            cache_bytes=float(self.cache_size) * 2**20,
            report=self._printer(),
        )

    def _shortfall(self) -> str:
        return self._model.report.shortfall

    def _printer(self) -> Printer | None:
        return Printer(type(self).__name__, self.tol) if self.verbose else None

    def _spread_out(self, X: Any, budget: Budget) -> AbstractContextManager[Any]:
        """Deal a Dask array out to its cluster's workers. Any other X stays as it is."""
        blocks = blocks_on_a_cluster(self, X, finite=self._needs_vectors)
        if blocks is None or not self._can_fit_on_a_cluster:
            return nullcontext(X)
        from skl_svm.cluster import sharded

        return sharded(blocks, budget.cache_bytes)

    @property
    def _can_fit_on_a_cluster(self) -> bool:
        """The other solvers, and the hard margin's look for equal rows, read every row."""
        is_hard = self._objective() == Margin()
        return self._kernel_choice.is_built_in and self.solver in ("auto", "smo") and not is_hard

    def _training_rows(self, X: Any) -> Rows:
        """Check X, and record its columns."""
        return training_rows(self, X, needs_vectors=self._needs_vectors)

    @property
    def _needs_vectors(self) -> bool:
        return self._kernel_choice.needs_vectors

    def _resolved_kernel(self, X: Rows, targets: Targets, names: Any) -> Kernel | str:
        return self._kernel_choice.resolve(X, self._scale_weights(targets), names)

    def _for_container(self, kernel: Kernel | str, X: Any) -> Kernel | str:
        """Suit the kernel to X as the user gave it."""
        return kernel

    def _scale_weights(self, targets: Targets) -> Floats:
        """Return the weights under which the rows set a default scale for the kernel."""
        return targets.sample_weight

    def _fit(
        self,
        kernel: Kernel | str,
        X: Rows,
        targets: Targets,
        budget: Budget,
        monitor: Monitor,
        start: Model | None = None,
    ) -> Model:
        """Fit checked input on a team of threads, and tell of the progress."""
        settings, observer = self._settings(), monitor.observe
        fit = partial(fitting.fit, kernel, X, targets, settings, budget, start, observer)
        printer, parallel = budget.report, fitting.may_use_threads(kernel)
        if not isinstance(printer, Printer):
            return monitor.run(fit, parallel=parallel)
        with on_compiling(printer.compiling):
            model = monitor.run(fit, parallel=parallel)
        printer.print("done", model.report.proofs["kkt_violation"].max())
        return model
