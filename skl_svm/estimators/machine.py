"""The bases of the kernel estimators, which hold a model and show its parts."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, cast

import numpy as np
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skl_svm._runtime.arrays import Rows, dense
from skl_svm._runtime.caller import default_errstate
from skl_svm.estimators import inputs
from skl_svm.estimators.declarations import declared
from skl_svm.estimators.fit import Machine
from skl_svm.estimators.kernel_choice import PRECOMPUTED
from skl_svm.estimators.releases import as_sparse
from skl_svm.fitting import Targets
from skl_svm.kernels import AsGiven, Function, Gaussian, Kernel, Polynomial
from skl_svm.kernels.rows import empty_like
from skl_svm.model import Expansion, Model, Report, storage
from skl_svm.model.expansion import dense_weights
from skl_svm.solvers.budget import Budget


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
class KernelMachine(Machine):
    """Its attributes and its answers are those of one `Model`."""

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

    def _hold(self, model: Model) -> None:
        self._held = model
        self._arrays: dict[str, Any] = {}  # Those that the user has seen, in the public layout.

    @property
    def _earlier(self) -> Model | None:
        return vars(self).get("_held")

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
        tags.input_tags.pairwise = self._kernel_choice.is_named(PRECOMPUTED)
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if self.__sklearn_is_fitted__():
            state["_held"] = storage.stored(self._held)
            del state["_arrays"]
        return state

    def _migrate(self, version: int) -> None:
        for name in self.get_params(deep=False) if version < 3 else ():
            setattr(self, name, getattr(self, name))  # Some are newer, and take their defaults.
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
        return int(self._model.report.n_iter.max())

    @property
    def _gamma(self) -> Any:
        """scikit-learn shows what "scale" came to by this name alone, so programs read it."""
        kernel = self.kernel_
        if isinstance(kernel, Gaussian):
            return np.float_power(kernel.sigma, -2)
        if isinstance(kernel, Polynomial):
            return kernel.scale
        return getattr(getattr(kernel, "function", None), "keywords", {}).get("gamma", 0.0)

    def _warning(self, report: Report) -> str:
        """Programs silence the warning by these first words."""
        is_cut = (
            not report.proofs["converged"].all() and self._budget().max_iter <= report.n_iter.max()
        )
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
