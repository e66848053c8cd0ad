"""Where each row stands against a fitted model's margin."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skl_svm._runtime.arrays import Floats, Indices, Mask, Rows
from skl_svm.estimators.classifier import BaseSVC
from skl_svm.estimators.inputs import checked_labels
from skl_svm.kernels.rows import same_entries
from skl_svm.losses import hinge

__all__ = ["Margins", "Role", "margins"]


class Role(StrEnum):
    """The part that a row plays in a model.

    Examples
    --------
    >>> [str(role) for role in Role]
    ['not a support vector', 'on the margin', 'inside the margin', 'misclassified']
    """

    NOT_SUPPORT = "not a support vector"
    ON_MARGIN = "on the margin"
    INSIDE = "inside the margin"
    MISCLASSIFIED = "misclassified"


@dataclass(frozen=True)
class Margins:
    """An entry per row. ``pandas.DataFrame(vars(margins))`` makes a table of it.

    Attributes
    ----------
    functional : ndarray
        y f(x).
    geometric : ndarray
        y f(x) / ‖w‖: the signed distance from the boundary, in the kernel's feature space.
    slack : ndarray
        max(0, 1 − y f(x)).
    role : ndarray of str
        The values of `Role`. A support vector within `tol` of the margin is on it.
    machine : ndarray of int
        The machine that these figures are from. In a joint model that is the rival class j, the
        row's margin is z_y − zⱼ, and its w is w_y − wⱼ.

    Examples
    --------
    >>> from skl_svm import HardMarginSVC
    >>> X, y = [[0], [4], [6]], [0, 1, 1]
    >>> margins(HardMarginSVC(kernel="linear").fit(X, y), X, y).geometric.round(6)
    array([2., 2., 4.])
    """

    functional: Floats
    geometric: Floats
    slack: Floats
    role: NDArray[np.str_]
    machine: Indices


def margins(model: BaseSVC, X: Any, y: ArrayLike, *, machine: int | None = None) -> Margins:
    """Return each row's functional margin, geometric margin, slack and role.

    Parameters
    ----------
    model : SoftMarginSVC or HardMarginSVC
        A fitted model. For a Pipeline, pass its last step and the rows that reach it.
    X, y : array-like
        The training rows, or others. Those get the role that their margin would give them.
    machine : int, default=None
        A row of ``model.coding_``. Rows of a class that takes no part in it get NaN. By default
        each row is judged in the machine where its margin is least. In a joint model it is the
        rival class's row, and that class's own rows get NaN.

    Returns
    -------
    Margins

    Examples
    --------
    >>> from skl_svm import SoftMarginSVC
    >>> X, y = [[0], [1], [3], [4], [0.5]], [0, 0, 1, 1, 1]
    >>> found = margins(SoftMarginSVC(kernel="linear").fit(X, y), X, y)
    >>> found.slack.round(3)
    array([0.   , 0.667, 0.   , 0.   , 1.667])
    >>> found.role[2:].tolist()
    ['on the margin', 'not a support vector', 'misclassified']
    """
    X, codes = checked_rows_and_codes(model, X, y)
    machines = np.arange(len(model.coding_))
    if machine is not None and machine not in machines:
        raise ValueError(f"machine must be between 0 and {machines[-1]}, not {machine!r}.")
    functional, machine_of = np.full(len(codes), np.nan), np.full(len(codes), machine or 0)
    geometric = functional.copy()
    for code in np.unique(codes):
        rows, contests = np.flatnonzero(codes == code), _Contests.of(model, code, machine)
        if len(contests.machines):
            found = contests.margins(model, X[rows])
            closest = found.argmin(axis=1)
            functional[rows], machine_of[rows] = found.min(axis=1), contests.machines[closest]
            with np.errstate(invalid="ignore"):  # Where w = 0 there is no boundary to measure from.
                geometric[rows] = functional[rows] * contests.widths[closest]

    is_support = _is_support(model, X, machine, functional)
    role = np.select(
        [~is_support, functional >= 1 - model.tol, functional > 0],
        [Role.NOT_SUPPORT.value, Role.ON_MARGIN.value, Role.INSIDE.value],
        Role.MISCLASSIFIED.value,
    )
    return Margins(functional, geometric, hinge(functional), role, machine_of)


@dataclass(frozen=True)
class _Contests:
    """The machines in which the rows of one class have a margin."""

    machines: Indices
    signs: Floats
    widths: Floats
    """1/‖w‖"""
    own: int | None = None
    """In a joint model, the machine whose score each margin adds."""

    @classmethod
    def of(cls, model: BaseSVC, code: int, only: int | None) -> "_Contests":
        sides, widths, own = model.coding_[:, code], np.atleast_1d(model.margin_), None
        if model.multiclass_ == "joint":
            own = int(sides.argmax())
            sides, widths = sides.clip(max=0), widths[own]
        machines = np.flatnonzero(sides)
        machines = machines if only is None else machines[machines == only]
        return cls(machines, sides[machines], widths[machines], own)

    def margins(self, model: BaseSVC, X: Rows) -> Floats:
        """Return a column of functional margins for each machine."""

        def signed(scores: Floats, error: Floats | float) -> Floats:
            found = self.signs * scores[self.machines].T
            return found if self.own is None else found + scores[self.own, :, np.newaxis]

        return model._model.machines.decode(X, signed)


def _is_support(model: BaseSVC, X: Rows, machine: int | None, functional: Floats) -> Mask:
    if not holds_support_vectors(model, X):
        return functional <= 1 + model.tol
    used = slice(None) if machine is None else model.dual_coef_[[machine]].nonzero()[1]
    return np.isin(np.arange(len(functional)), model.support_[used]) & ~np.isnan(functional)


def checked_rows_and_codes(model: BaseSVC, X: Any, y: ArrayLike) -> tuple[Rows, Indices]:
    """Return the rows as the model takes them, and each label's position in `classes_`."""
    if not isinstance(model, BaseSVC):
        raise ValueError(
            f"Expected a SoftMarginSVC or a HardMarginSVC, not a {type(model).__name__}. For a "
            "Pipeline, pass pipeline[-1] and pipeline[:-1].transform(X)."
        )
    X = model._new_rows(X)
    labels, inverse = np.unique(checked_labels(y, X.shape[0]), return_inverse=True)
    code_of = {label: code for code, label in enumerate(model.classes_.tolist())}
    if unknown := [label for label in labels.tolist() if label not in code_of]:
        raise ValueError(f"y holds labels that the model was not fitted on: {unknown}.")
    return X, np.array([code_of[label] for label in labels.tolist()])[inverse]


def holds_support_vectors(model: BaseSVC, X: Rows) -> bool:
    """Tell whether `X` has the support vectors where the training rows had them."""
    if X.shape[0] <= model.support_.max(initial=-1):
        return False
    if isinstance(model.kernel_, str):
        return X.shape[0] == X.shape[1]
    found, stored = X[model.support_], model.support_vectors_
    if stored.dtype == object:  # Objects need not compare, so judge them by their kernel values.
        return np.allclose(model.kernel_(found, stored[:1]), model.kernel_(stored, stored[:1]))
    return same_entries(found, stored)
