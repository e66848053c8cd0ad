"""A fitted estimator: one model, and the public attributes that show it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from skl_svm._runtime.arrays import Rows
from skl_svm._runtime.caller import default_errstate
from skl_svm.estimators.base import Estimator
from skl_svm.estimators.dask_arrays import blocks_on_a_cluster
from skl_svm.estimators.inputs import check_width, numeric_rows, object_rows
from skl_svm.fitting import Model, storage
from skl_svm.fitting.machines import Machines
from skl_svm.kernels import Kernel

_EDITS: dict[str, Callable[[Machines, Any], Machines]] = {
    "intercept_": Machines.with_intercepts,
    "dual_coef_": Machines.with_coefficients,
    "coef_": Machines.with_weights,
}


def shown(path: str) -> Any:
    """Return an attribute that shows a part of the model, and cannot be assigned."""
    return property(attrgetter(f"_model.{path}"), doc="")


def _editable(name: str) -> Any:
    """Return an attribute whose change, by assignment or in place, changes the scores."""

    def read(estimator: "Fitted") -> Any:
        estimator._model  # noqa: B018  It takes in the changes made so far.
        return estimator._lend(name)

    def write(estimator: "Fitted", value: Any) -> None:
        estimator._edit(name, _shaped(name, value, read(estimator).shape))

    return property(read, write)


class Fitted(Estimator):
    """Holds a `Model`. Its attributes are built when they are asked for."""

    _model_kind: ClassVar[type[Model]]

    kernel_ = shown("machines.kernel")
    support_ = shown("machines.support")
    n_support_ = shown("machines.counts")
    solver_ = shown("report.solver")
    certificate_ = shown("report.certificate")
    intercept_ = _editable("intercept_")
    dual_coef_ = _editable("dual_coef_")
    coef_ = _editable("coef_")

    @property
    def support_vectors_(self) -> Rows:
        vectors = self._model.machines.vectors
        if isinstance(vectors, np.ndarray):
            vectors = vectors.view()
            vectors.flags.writeable = False  # To watch them would cost as much as to score a row.
        return vectors

    def __sklearn_is_fitted__(self) -> bool:
        return "_held" in vars(self)

    def _hold(self, model: Model) -> None:
        self._held = model
        self._lent: dict[str, tuple[Any, Any]] = {}
        """The editable arrays that the user has seen, each with a copy of its watched part."""

    @property
    def _model(self) -> Any:
        """The model, as the public attributes now have it."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        for name, (array, before) in list(self._lent.items()):
            if array is self._lent[name][0] and not _same(self._watched(array), before):
                self._edit(name, array)
        return self._held

    def _answer(self, question: Callable[[Any, Rows], Any], X: Any) -> Any:
        """Return ``question(model, rows)``. A Dask array's blocks are asked where they lie."""
        model = self._model
        kernel = model.machines.kernel
        if isinstance(kernel, Kernel) and model.machines.vectors.dtype != object:
            blocks = blocks_on_a_cluster(self, X, finite=kernel._needs_vectors)
            if blocks is not None and kernel._is_trusted:
                check_width(self, blocks.n_columns, reset=False)
                return blocks.map(partial(_asked, question, type(model), storage.stored(model)))
        return question(model, self._new_rows(X))

    def _new_rows(self, X: Any) -> Rows:
        machines = self._model.machines
        if machines.scoring_gram is not None:
            return X
        if machines.vectors.dtype == object:
            return object_rows(self, X, reset=False)
        finite = isinstance(machines.kernel, str) or machines.kernel._needs_vectors
        return numeric_rows(self, X, reset=False, finite=finite)

    def _to_public(self, name: str, array: Any) -> Any:
        """Put an editable array of the model in this estimator's layout."""
        return array

    def _from_public(self, name: str, array: Any) -> Any:
        """Undo `_to_public`."""
        return array

    def _array(self, name: str) -> Any:
        """Return the model's own weights, or a copy of its intercepts or coefficients."""
        machines = self._held.machines
        if name == "coef_":
            machines.check_linear()
            machines = machines.with_whole_weights()
            self._held = replace(self._held, machines=machines)
        intercepts = machines.plain_intercepts  # Settled before the weights can change under them.
        if name == "coef_":
            return machines.weights
        return (intercepts if name == "intercept_" else machines.coefficients).copy()

    def _lend(self, name: str) -> Any:
        if name not in self._lent:
            array = self._to_public(name, self._array(name))
            self._lent[name] = array, self._watched(array).copy()
        return self._lent[name][0]

    def _watched(self, array: Any) -> Any:
        """The weights can be huge. They are read in place, but for those at the origin."""
        columns = self._held.machines.origin.columns
        is_in_place = array is self._held.machines.weights
        return array[:, columns] if is_in_place else array

    def _edit(self, name: str, array: Any) -> None:
        own = self._from_public(name, array)
        machines = _EDITS[name](self._held.machines, own if name == "coef_" else own.copy())
        self._held = replace(self._held, machines=machines)
        if name != "coef_":
            self._lent[name] = array, array.copy()
        if name != "intercept_" and "coef_" in self._lent:
            del self._lent["coef_"]
            self._lend("coef_")

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if self.__sklearn_is_fitted__():
            state["_held"] = storage.stored(self._model)
            del state["_lent"]
        return state

    def _migrate(self, version: int) -> None:
        super()._migrate(version)
        if version < 2 and "kernel_" in vars(self):
            self._hold(storage.from_format_1(self.__dict__))
        elif self.__sklearn_is_fitted__():
            self._hold(storage.restored(self._model_kind, vars(self)["_held"]))


@default_errstate
def _asked(question: Callable[[Any, Rows], Any], kind: type[Model], state: Any, X: Rows) -> Any:
    return question(storage.restored(kind, state), X)


def _same(first: Any, second: Any) -> bool:
    if sparse.issparse(first):
        first, second = first.data, second.data
    return first.shape == second.shape and bool((first == second).all())


def _shaped(name: str, value: Any, shape: tuple[int, ...]) -> Any:
    """Return what a user assigned as an array of the fitted shape, or refuse it."""
    if sparse.issparse(value):
        value = sparse.csr_array(value, dtype=np.float64)
    else:
        value = np.array(value, np.float64, ndmin=len(shape))
    if value.shape != shape:
        raise ValueError(f"{name} must keep its shape {shape}, but it has {value.shape}.")
    return value
