"""Machines that score rows from their public attributes and from the origin of their fit.

Far from 0, `intercept_` is a huge number that cancels the rest of the score, and holds too few of
the digits that matter. So a model also stores its fit's origin and its intercepts about that point.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm.estimators.base import Estimator
from skl_svm.gram import Gram
from skl_svm.gram.expansion import Expansion, KernelExpansion, LinearExpansion, coefficient_sums
from skl_svm.gram.origin import Origin
from skl_svm.kernels import Kernel
from skl_svm.kernels.reduction import is_linear, linear_map


@dataclass(frozen=True)
class _Seen:
    """A model's public attributes, as they were when its expansion was made."""

    objects: tuple[Any, ...]
    intercept: Floats
    dual_coef: Any
    coef_at_origin: Floats | None
    """The rest of `coef_` is read where it is, so it needs no copy."""

    @classmethod
    def of(cls, model: "Expanded") -> Self:
        copies = model.intercept_.copy(), model.dual_coef_.copy(), _coef_at_origin(model)
        return cls(_objects(model), *copies)

    def still_holds(self, model: "Expanded") -> bool:
        return (
            all(old is new for old, new in zip(self.objects, _objects(model), strict=True))
            and _same(self.intercept, model.intercept_)
            and _same(self.dual_coef, model.dual_coef_)
            and (self.coef_at_origin is None or _same(self.coef_at_origin, _coef_at_origin(model)))
        )


class Expanded(Estimator):
    """Scores ``dual_coef_ @ kernel_(support_vectors_, X) + intercept_[:, None]``.

    A change to `coef_`, `dual_coef_` or `intercept_` takes effect at the next prediction.
    """

    kernel_: Kernel | str
    support_: Indices
    support_vectors_: Rows
    n_support_: Indices
    dual_coef_: Any

    _scores_by_centred_kernel = False
    """Whether scores leave out the dropped terms even if Σβ is not 0, as distances may."""

    def _record_scores(self, gram: Gram, intercepts: Floats, weights: Floats | None) -> None:
        """Set `intercept_` and `coef_` from machines on `gram`, once the rest above is set."""
        origin = gram.row_origin()
        self._origin_columns, self._origin_values = origin.columns, origin.values
        self._intercept_at_origin = intercepts
        if weights is not None:
            if (sums := self._sums()).any():
                weights = weights + np.outer(sums, self._slopes(origin.row(weights.shape[1])))
            self.coef_ = np.asfortranarray(weights)  # Sparse rows read it column by column.
        expansion = self._expanded()
        self.intercept_ = intercepts - self._shifts(expansion)
        self._hold(expansion)

    @property
    def _expansion(self) -> Expansion:
        """The scores of all machines, as the public attributes now have them."""
        if not self._seen.still_holds(self):
            self._follow_changes()
        return self._held_expansion

    @property
    def _origin(self) -> Origin:
        return Origin(self._origin_columns, self._origin_values)

    def _expanded(self) -> Expansion:
        intercepts = self._intercept_at_origin
        if not isinstance(self.kernel_, Kernel):
            return LinearExpansion(self.dual_coef_, intercepts, Origin(), self.support_)
        if hasattr(self, "coef_"):
            return LinearExpansion(self.coef_, intercepts, self._origin)
        parts = self.support_vectors_, self.dual_coef_, intercepts, self.n_support_
        return KernelExpansion(self.kernel_, self._origin, *parts, self._sums())

    def _hold(self, expansion: Expansion) -> None:
        self._held_expansion, self._seen = expansion, _Seen.of(self)
        if isinstance(self.support_vectors_, np.ndarray):
            # To watch them for changes would cost as much as to score a row.
            self.support_vectors_.flags.writeable = False

    def _sums(self) -> Floats:
        sums = coefficient_sums(self.dual_coef_)
        return np.zeros_like(sums) if self._scores_by_centred_kernel else sums

    def _slopes(self, rows: Floats) -> Floats:
        """Return xA for these rows x, and a linear kernel xᵀAz."""
        assert isinstance(self.kernel_, Kernel)
        root = linear_map(self.kernel_, rows.shape[-1])
        return np.dot(np.dot(rows, root), np.transpose(root))

    def _shifts(self, expansion: Expansion) -> Floats:
        """Return the intercepts about the origin, less `intercept_`."""
        shifts = expansion.intercept_shifts()
        if hasattr(self, "coef_") and (sums := self._sums()).any():
            assert isinstance(self.kernel_, Kernel)
            shifts = shifts + sums * self.kernel_(np.zeros((1, self.coef_.shape[1])))[0, 0]
        return shifts

    def _follow_changes(self) -> None:
        """Make the scores what the public attributes now say."""
        seen = self._seen
        kernel, vectors, coef, *_ = seen.objects
        if coef is None and hasattr(self, "coef_"):
            raise ValueError("coef_ was assigned, but only a linear kernel has one. Delete it.")
        self.intercept_ = _shaped("intercept_", self.intercept_, seen.intercept.shape)
        self.dual_coef_ = _shaped("dual_coef_", self.dual_coef_, seen.dual_coef.shape)
        is_same = kernel is self.kernel_ and vectors is self.support_vectors_
        is_same = is_same and _same(seen.dual_coef, self.dual_coef_)
        if coef is not None:
            if not (isinstance(self.kernel_, Kernel) and is_linear(self.kernel_)):
                raise ValueError("A linear model's kernel_ cannot become another kind. Fit again.")
            if self.coef_ is coef and not is_same:
                combined = self.dual_coef_ @ self.support_vectors_
                self.coef_ = self._slopes(sparse.csr_array(combined).toarray())
            self.coef_ = _shaped("coef_", self.coef_, coef.shape)
            is_same = _same(seen.coef_at_origin, _coef_at_origin(self))
        if is_same:
            change = self.intercept_ - seen.intercept
            self._intercept_at_origin = self._intercept_at_origin + change
        else:
            self._measure_intercepts()
        self._hold(self._expanded())

    def _measure_intercepts(self) -> None:
        """Work out the intercepts about the origin from the public attributes."""
        self._intercept_at_origin = self.intercept_
        self._intercept_at_origin = self.intercept_ + self._shifts(self._expanded())

    def __getstate__(self) -> dict[str, Any]:
        if hasattr(self, "_seen") and not self._seen.still_holds(self):
            self._follow_changes()
        derived = ("_held_expansion", "_seen")
        return {key: value for key, value in super().__getstate__().items() if key not in derived}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if hasattr(self, "intercept_"):
            self._hold(self._expanded())

    def _migrate(self, version: int) -> None:
        super()._migrate(version)
        if version < 2 and hasattr(self, "intercept_"):
            # Format 1 measured a kernel from among its support vectors, and `coef_` from 0.
            origin = Origin()
            if hasattr(self, "coef_"):
                self.coef_ = np.asfortranarray(self.coef_)
            elif isinstance(self.kernel_, Kernel):
                origin = Origin.of(self.kernel_._frame(self.support_vectors_))
            self._origin_columns, self._origin_values = origin.columns, origin.values
            self._measure_intercepts()


def _objects(model: Expanded) -> tuple[Any, ...]:
    coef = vars(model).get("coef_")
    return model.kernel_, model.support_vectors_, coef, model.dual_coef_, model.intercept_


def _coef_at_origin(model: Expanded) -> Floats | None:
    return model.coef_[:, model._origin_columns] if hasattr(model, "coef_") else None


def _same(first: Any, second: Any) -> bool:
    if sparse.issparse(first) and sparse.issparse(second):
        return _same(first.data, second.data)
    is_alike = not (sparse.issparse(first) or sparse.issparse(second))
    return is_alike and first.shape == second.shape and bool((first == second).all())


def _shaped(name: str, value: Any, shape: tuple[int, ...]) -> Any:
    """Return what a user assigned as an array of the fitted shape, or refuse it."""
    if sparse.issparse(value):
        value = sparse.csr_array(value, dtype=np.float64)
    else:
        value = np.asarray(value, np.float64)
        value = value if value.ndim >= len(shape) else np.array(value, ndmin=len(shape))
    if value.shape != shape:
        raise ValueError(f"{name} must keep its shape {shape}, but it has {value.shape}.")
    return value
