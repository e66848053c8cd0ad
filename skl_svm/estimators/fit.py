"""The base of all exact estimators: from parameters and `fit`'s arguments to a model."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike
from sklearn.utils import Tags

from skl_svm import fitting
from skl_svm._runtime.arrays import Rows
from skl_svm._runtime.jit import on_compiling
from skl_svm.estimators import inputs
from skl_svm.estimators.base import (
    Estimator,
    check_choice,
    check_flag,
    check_positive,
    checked_random_state,
    warn,
)
from skl_svm.estimators.callbacks import Monitor, Printer, Stage
from skl_svm.estimators.declarations import declared
from skl_svm.estimators.kernel_choice import KernelChoice
from skl_svm.estimators.releases import Observable, observed
from skl_svm.fitting import Settings, Targets
from skl_svm.kernels import Kernel
from skl_svm.kernels.memory import remembering
from skl_svm.model import Report
from skl_svm.prepare import may_use_threads
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.policy import SOLVERS


def _check_C(name: str, C: Any) -> None:
    """An infinite C allows no slack."""
    if not (isinstance(C, Real) and math.inf == C):
        check_positive(name, C)


def _check_nu(name: str, nu: Any) -> None:
    check_positive(name, nu)
    if nu > 1:
        raise ValueError(f"nu is a share of the rows, so it cannot exceed 1, and it is {nu!r}.")


_RULES: dict[str, Callable[[str, Any], Any]] = {
    "C": _check_C,
    "nu": _check_nu,
    "epsilon": partial(check_positive, or_zero=True),
    "solver": partial(check_choice, choices=("auto", *SOLVERS)),
    "tol": check_positive,
    "cache_size": check_positive,
    "max_time": lambda name, value: None if value is None else check_positive(name, value),
    "verbose": lambda name, value: None if isinstance(value, Integral) else check_flag(name, value),
    "warm_start": check_flag,
    "shrinking": check_flag,
    "break_ties": check_flag,
    "fit_intercept": check_flag,
    "dual": lambda name, value: None if value == "auto" else check_flag(name, value),
    "penalty": partial(check_choice, choices=("l1", "l2")),
    "multi_class": partial(check_choice, choices=("ovr", "crammer_singer")),
    "random_state": lambda _, value: value is None or checked_random_state(value),
}


_LOSSES = {
    "classifier": ("hinge", "squared_hinge"),
    "regressor": ("epsilon_insensitive", "squared_epsilon_insensitive"),
}


@declared
class Machine(Observable, Estimator):
    """A subclass adds its own parameters, the kind of machine and the reading of y."""

    kernel: Any = "rbf"
    sigma: float | None = None
    gamma: float | str | None = None
    degree: int = 3
    coef0: float = 0.0
    solver: str = "auto"
    tol: float = 1e-3
    max_iter: int | None = None
    max_time: float | None = None
    cache_size: float = 1024
    verbose: bool = False

    _machine: ClassVar[Any]
    _is_libsvm = False
    """Whether it reads its parameters as `sklearn.svm` does."""

    @observed
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If this fails or is interrupted, the last model stays as it was.

        Parameters
        ----------
        X
        y : array-like of shape (n_samples,)
            Class labels, or for a regressor numbers, of which a matrix gets a machine per column.
        sample_weight

        Returns
        -------
        self
        """
        self._check_parameters()
        budget, stage = self._budget(), Stage.root(self, X, y, sample_weight)
        with self._blank_draft() as draft, self._spread_out(X, budget) as given:
            X = draft._training_rows(given)
            targets = draft._targets(y, sample_weight, X.shape[0])
            kernel = draft._kernel_for(X, targets, given)
            with remembering(X, budget.cache_bytes, targets.weights):
                model = self._fit(kernel, X, targets, budget, Monitor(stage))
            draft._hold(model)
            warn(self._warning(model.report))
            warn(model.report.advice, kind=UserWarning)
        stage.end(dict)
        return self

    def _check_parameters(self) -> None:
        self._kernel_choice.check()
        for name, value in vars(self).items():
            if name in _RULES:
                _RULES[name](name, value)
        if hasattr(self, "loss"):
            check_choice("loss", self.loss, _LOSSES[self._machine])
        if self.max_iter not in (None, -1):
            check_positive("max_iter", self.max_iter, whole=True, or_zero=self._is_libsvm)

    @property
    def _kernel_choice(self) -> KernelChoice:
        parameters = self.kernel, self.sigma, self.gamma, self.degree, self.coef0
        return KernelChoice(*parameters, libsvm=self._is_libsvm)

    @property
    def _needs_vectors(self) -> bool:
        return self._kernel_choice.needs_vectors

    def _settings(self) -> Settings:
        given = vars(self) | getattr(self, "best_params_", {})
        numbers: Any = {
            name: float(given[name]) for name in ("C", "nu", "epsilon") if name in given
        }
        is_squared = getattr(self, "loss", "").startswith("squared")
        return Settings(self._machine, solver=self.solver, is_squared=is_squared, **numbers)

    def _budget(self) -> Budget:
        return Budget(
            tol=float(self.tol),
            max_iter=math.inf if self.max_iter is None or self.max_iter == -1 else self.max_iter,
            deadline=time.monotonic() + (self.max_time or math.inf),
            cache_bytes=float(self.cache_size) * 2**20,
            report=self._printer(),
        )

    def _printer(self) -> Printer | None:
        return Printer(type(self).__name__, self.tol) if self.verbose else None

    def _training_rows(self, X: Any) -> Rows:
        """Check X, and record its columns."""
        return inputs.training_rows(self, X, needs_vectors=self._needs_vectors)

    def _targets(self, y: Any, sample_weight: Any, n_rows: int) -> Targets:
        """Check y and the weights."""
        return inputs.checked_responses(y, sample_weight, n_rows, may_be_matrix=True)

    def _kernel_for(self, X: Rows, targets: Targets, given: Any) -> Kernel | str:
        """Return the kernel of a fit. `given` is X as the user holds it."""
        return self._kernel_choice.resolve(X, targets.sample_weight, inputs.feature_names(self))

    def _fit(
        self, kernel: Kernel | str, X: Rows, targets: Targets, budget: Budget, monitor: Monitor
    ) -> Any:
        """Fit checked input on a team of threads, and tell of the progress."""
        start = self._earlier if getattr(self, "warm_start", False) else None
        settings, observer = self._settings(), monitor.observe
        fit = partial(fitting.fit, kernel, X, targets, settings, budget, start, observer)
        printer, parallel = budget.report, may_use_threads(kernel)
        if not isinstance(printer, Printer):
            return monitor.run(fit, parallel=parallel)
        with on_compiling(printer.compiling):
            model = monitor.run(fit, parallel=parallel)
        printer.print("done", model.report.proofs["kkt_violation"].max())
        return model

    def _warning(self, report: Report) -> str:
        return report.warning

    def _hold(self, model: Any) -> None:
        """Become the estimator of this model."""
        raise NotImplementedError

    @property
    def _earlier(self) -> Any:
        """The model that is held, if there is one."""
        raise NotImplementedError

    def _spread_out(self, X: Any, budget: Budget) -> AbstractContextManager[Any]:
        """Give X in the form in which a fit reads it."""
        return nullcontext(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = self._machine == "regressor"
        return tags
