"""Where rows stand against a classifier's margins."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm.estimators.classifier import BaseSVC
from skl_svm.inspection.rows import alphas, checked_rows_and_codes, holds_support_vectors
from skl_svm.inspection.table import Margins, Role
from skl_svm.losses import hinge


def class_margins(model: BaseSVC, X: Any, y: Any, machine: int | None) -> Margins:
    """Judge each row in this `machine`, or else in the one where its margin is least."""
    X, codes = checked_rows_and_codes(model, X, y)
    functional, machine_of = np.full(len(codes), np.nan), np.full(len(codes), machine or 0)
    geometric = functional.copy()
    for code in np.unique(codes):
        rows, contests = np.flatnonzero(codes == code), _Contests.of(model, code, machine)
        if len(contests.machines):
            found = contests.margins(model, X[rows])
            closest = found.argmin(axis=1)
            functional[rows], machine_of[rows] = found.min(axis=1), contests.machines[closest]
            geometric[rows] = functional[rows] * contests.widths[closest]

    if holds_support_vectors(model, X):
        alpha = np.where(np.isnan(functional), np.nan, alphas(model, machine_of))
        in_any = np.isin(np.arange(len(codes)), model.support_) & ~np.isnan(functional)
        is_support = in_any if machine is None else alpha > 0
    else:
        alpha, is_support = np.full(len(codes), np.nan), functional <= 1 + model.tol
    role = np.select(
        [~is_support, functional >= 1 - model.tol, functional > 0],
        [Role.NOT_SUPPORT.value, Role.ON_MARGIN.value, Role.INSIDE.value],
        Role.MISCLASSIFIED.value,
    )
    return Margins(functional, geometric, hinge(functional), role, machine_of, alpha)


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
        sides, widths, own = model._model.coding[:, code], np.atleast_1d(model.margin_), None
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
