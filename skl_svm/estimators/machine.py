"""The bases of the kernel estimators: from parameters and `fit`'s arguments to one model."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from operator import attrgetter
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skl_svm import fitting
from skl_svm._runtime.arrays import Rows, dense
from skl_svm._runtime.caller import default_errstate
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
from skl_svm.estimators.kernel_choice import PRECOMPUTED, KernelChoice
from skl_svm.estimators.releases import Observable, as_sparse, observed
from skl_svm.fitting import Settings, Targets
from skl_svm.kernels import AsGiven, Function, Gaussian, Kernel, Polynomial
from skl_svm.kernels.memory import remembering
from skl_svm.kernels.rows import empty_like
from skl_svm.model import Expansion, Model, storage
from skl_svm.model.expansion import dense_weights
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
    "random_state": lambda _, value: value is None or checked_random_state(value),
}


def shown(path: str) -> Any:
    """Return an attribute that shows a part of the model, and cannot be assigned."""
    return property(attrgetter(f"_model.{path}"), doc="")


def assignable(name: str, part: Callable[[Expansion], Any], with_part: Callable[..., Any]) -> Any:
    """Return an attribute that is a read-only array. To assign another changes the scores."""

    def read(estimator: "KernelMachine") -> Any:
        expansion = estimator._model.expansion
        if name not in estimator._arrays:
            estimator._arrays[name] = _read_only(estimator._to_public(name, part(expansion)))
        return estimator._arrays[name]

    def write(estimator: "KernelMachine", value: Any) -> None:
        own = estimator._from_public(name, _shaped(name, value, read(estimator).shape))
        model = estimator._model
        estimator._hold(replace(model, expansion=with_part(model.expansion, own)))

    return property(read, write)


@declared
class KernelMachine(Observable, Estimator):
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

    kernel_ = shown("expansion.kernel")
    support_ = shown("expansion.support")
    n_support_ = shown("expansion.counts")
    solver_ = shown("report.solver")
    certificate_ = shown("report.certificate")
    intercept_ = assignable("intercept_", attrgetter("plain_intercepts"), Expansion.with_intercepts)
    dual_coef_ = assignable("dual_coef_", attrgetter("coefficients"), Expansion.with_coefficients)
    coef_ = assignable("coef_", Expansion.linear_weights, Expansion.with_weights)

    @property
    def support_vectors_(self) -> Rows:
        vectors = self._model.expansion.vectors
        return vectors if sparse.issparse(vectors) else _read_only(vectors)

    @observed
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If this fails or is interrupted, the last model stays as it was.

        Parameters
        ----------
        X
        y : array-like of shape (n_samples,)
            Class labels, or for a regressor numbers.
        sample_weight

        Returns
        -------
        self
        """
        self._check_parameters()
        budget, stage = self._budget(), Stage.root(self, X, y, sample_weight)
        with self._blank_draft() as draft, self._spread_out(X, budget) as given:
            X = draft._training_rows(given)
            targets = self._targets(y, sample_weight, X.shape[0])
            kernel = draft._kernel_for(X, targets, given)
            with remembering(X, budget.cache_bytes, targets.weights):
                draft._hold(self._fit(kernel, X, targets, budget, Monitor(stage)))
            warn(draft._warning())
            warn(draft._model.report.advice, kind=UserWarning)
        stage.end(dict)
        return self

    def _check_parameters(self) -> None:
        self._kernel_choice.check()
        for name, value in vars(self).items():
            if name in _RULES:
                _RULES[name](name, value)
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
        return Settings(self._machine, solver=self.solver, **numbers)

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

    def _spread_out(self, X: Any, budget: Budget) -> AbstractContextManager[Any]:
        """Deal a Dask array out to its cluster's workers. Any other X stays as it is."""
        if (blocks := inputs.blocks_on_a_cluster(self, X, finite=self._needs_vectors)) is None:
            return nullcontext(X)
        # The other solvers, and the hard margin's look for equal rows, read every row.
        is_local = self.solver not in ("auto", "smo") or self._settings().is_hard_margin
        if is_local or not self._kernel_choice.is_built_in:
            return nullcontext(X)
        from skl_svm.cluster.gram import sharded

        return sharded(blocks, budget.cache_bytes)

    def _training_rows(self, X: Any) -> Rows:
        """Check X, and record its columns."""
        return inputs.training_rows(self, X, needs_vectors=self._needs_vectors)

    def _targets(self, y: Any, sample_weight: Any, n_rows: int) -> Targets:
        """Check y and the weights."""
        return inputs.checked_responses(y, sample_weight, n_rows)

    def _kernel_for(self, X: Rows, targets: Targets, given: Any) -> Kernel | str:
        """Return the kernel of a fit. `given` is X as the user holds it."""
        return self._kernel_choice.resolve(X, targets.sample_weight, inputs.feature_names(self))

    def _fit(
        self, kernel: Kernel | str, X: Rows, targets: Targets, budget: Budget, monitor: Monitor
    ) -> Model:
        """Fit checked input on a team of threads, and tell of the progress."""
        start = vars(self).get("_held") if getattr(self, "warm_start", False) else None
        settings, observer = self._settings(), monitor.observe
        fit = partial(fitting.fit, kernel, X, targets, settings, budget, start, observer)
        printer, parallel = budget.report, may_use_threads(kernel)
        if not isinstance(printer, Printer):
            return monitor.run(fit, parallel=parallel)
        with on_compiling(printer.compiling):
            model = monitor.run(fit, parallel=parallel)
        printer.print("done", model.report.proofs["kkt_violation"].max())
        return model

    def _warning(self) -> str:
        return self._model.report.warning

    def _hold(self, model: Model) -> None:
        self._held = model
        self._arrays: dict[str, Any] = {}  # Those that the user has seen, in the public layout.

    @property
    def _model(self) -> Model:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._held

    def _to_public(self, name: str, array: Any) -> Any:
        """Put an assignable array of the model in this estimator's layout."""
        return dense_weights(array) if name == "coef_" and sparse.issparse(array) else array

    def _from_public(self, name: str, array: Any) -> Any:
        """Undo `_to_public`."""
        is_dense = name == "dual_coef_" and not sparse.issparse(self._held.expansion.coefficients)
        return dense(array) if is_dense else array

    def _answer(self, question: Callable[[Model, Rows], Any], X: Any) -> Any:
        """Return ``question(model, rows)``. A Dask array's blocks are asked where they lie."""
        model = self._model
        expansion = model.expansion
        if expansion.scoring_gram is not None:  # A search gives held-out rows by their positions.
            return question(model, X)
        if isinstance(expansion.kernel, Kernel) and expansion.vectors.dtype != object:
            blocks = inputs.blocks_on_a_cluster(self, X, finite=expansion.needs_vectors)
            if blocks is not None and expansion.is_trusted:
                inputs.check_width(self, blocks.n_columns, reset=False)
                return blocks.map(partial(_asked, question, storage.stored(model)))
        return question(model, self._new_rows(X))

    def _new_rows(self, X: Any) -> Rows:
        expansion = self._model.expansion
        if expansion.vectors.dtype == object:
            return inputs.object_rows(self, X, reset=False)
        return inputs.numeric_rows(self, X, reset=False, finite=expansion.needs_vectors)

    def __sklearn_is_fitted__(self) -> bool:
        return "_held" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self._kernel_choice.is_named(PRECOMPUTED)
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if self.__sklearn_is_fitted__():
            state["_held"] = storage.stored(self._held)
            del state["_arrays"]
        return state

    def _migrate(self, version: int) -> None:
        if version == 1 and "kernel_" in vars(self):
            self._hold(storage.from_format_1(self.__dict__))
        elif self.__sklearn_is_fitted__():
            read = storage.from_format_2 if version == 2 else storage.restored
            self._hold(read(vars(self)["_held"]))


@declared
class LibsvmMachine(KernelMachine):
    """What the namesakes of `sklearn.svm` share: its defaults, its kernels and its attributes."""

    gamma: float | str | None = "scale"
    max_iter: int | None = -1
    cache_size: float = 200

    _is_libsvm = True

    @property
    def support_vectors_(self) -> Rows:
        vectors = super().support_vectors_
        return _read_only(as_sparse(vectors)) if sparse.issparse(vectors) else vectors

    @property
    def fit_status_(self) -> int:
        return int(not self._model.report.proofs["converged"].all())

    @property
    def n_iter_(self) -> Any:
        return int(self._model.report.n_iter[0])

    @property
    def _gamma(self) -> Any:
        """scikit-learn shows what "scale" came to by this name alone, so programs read it."""
        kernel = self.kernel_
        if isinstance(kernel, Gaussian):
            return np.float_power(kernel.sigma, -2)
        if isinstance(kernel, Polynomial):
            return kernel.scale
        return getattr(getattr(kernel, "function", None), "keywords", {}).get("gamma", 0.0)

    def _warning(self) -> str:
        """Programs silence the warning by these first words."""
        report = self._model.report
        is_cut = self.fit_status_ and self._budget().max_iter <= report.n_iter.max()
        opening = f"Solver terminated early (max_iter={self.max_iter}). " if is_cut else ""
        return opening + report.warning

    def _training_rows(self, X: Any) -> Rows:
        rows = super()._training_rows(X)
        self.shape_fit_ = rows.shape
        return rows

    def _kernel_for(self, X: Rows, targets: Targets, given: Any) -> Kernel | str:
        """scikit-learn hands a plain callable its rows as the user holds them."""
        kernel = super()._kernel_for(X, targets, given)
        is_plain = callable(self.kernel) and not isinstance(self.kernel, Kernel)
        if not is_plain or (like := empty_like(given)) is None:
            return kernel
        return AsGiven(cast(Function, kernel).function, like)

    def _to_public(self, name: str, array: Any) -> Any:
        is_sparse = name != "intercept_" and sparse.issparse(self._held.expansion.vectors)
        return as_sparse(array) if is_sparse else super()._to_public(name, array)


@default_errstate
def _asked(question: Callable[[Model, Rows], Any], state: Any, X: Rows) -> Any:
    return question(storage.restored(state), X)


def _read_only(array: Any) -> Any:
    """Return the same values, where an edit in place is an error and is not silently lost."""
    array = array.copy() if sparse.issparse(array) else array.view()
    (array.data if sparse.issparse(array) else array).flags.writeable = False
    return array


def _shaped(name: str, value: Any, shape: tuple[int, ...]) -> Any:
    """Return what a user assigned as an array of the fitted shape, or refuse it."""
    if sparse.issparse(value):
        value = sparse.csr_array(value, dtype=np.float64)
    else:
        value = np.array(value, np.float64, ndmin=len(shape))
    if value.shape != shape:
        raise ValueError(f"{name} must keep its shape {shape}, but it has {value.shape}.")
    return value
