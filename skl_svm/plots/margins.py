"""The distribution of the rows' margins, class by class."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from numpy.typing import ArrayLike, NDArray

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.inspection import Role, margins
from skl_svm.inspection.unwrapped import Unwrapped, checked_rows_and_codes
from skl_svm.plots import style

_BINS = 40
# Each class's tallest bar fills this share of the space between two classes.
_TALLEST = 0.85
# They differ in lightness as well as in hue.
_FILLS = {
    Role.MISCLASSIFIED: "#7a1400",
    Role.INSIDE: "#ffa90e",
    Role.ON_MARGIN: "#2470b8",
    Role.NOT_SUPPORT: "#d4d4d4",
}


@dataclass(kw_only=True, eq=False, repr=False)
class MarginsDisplay(style.Display):
    """A histogram of functional margins for each class, stacked by role.

    Make one with `from_estimator`.

    Parameters
    ----------
    functional, roles, codes : ndarray of shape (n_samples,)
        Each row's margin, its `skl_svm.inspection.Role`, and its class as a position in `classes`.
    classes : ndarray of shape (n_classes,)
    width : float, default=None
        1/‖w‖, if all the margins are from one machine. It adds a scale of geometric margins.

    Attributes
    ----------
    ax_, figure_, legend_ : matplotlib Axes, Figure and Legend
    bars_ : dict of StepPatch
        The histogram of each pair (class, role) that has rows.

    Examples
    --------
    >>> from skl_svm import SoftMarginSVC
    >>> X, y = [[0], [1], [3], [4]], ["a", "a", "b", "b"]
    >>> display = MarginsDisplay.from_estimator(SoftMarginSVC(kernel="linear").fit(X, y), X, y)
    >>> display.functional.round(6)
    array([2., 1., 1., 2.])
    """

    functional: Floats
    roles: NDArray[np.str_]
    codes: Indices
    classes: NDArray[Any]
    width: float | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        machine: int | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw the margins of some rows under a fitted model.

        Parameters
        ----------
        estimator : kernel classifier, or a Pipeline or search that ends in one
        X, y : array-like
            The training rows, or others.
        machine : int, default=None
            As in `skl_svm.inspection.margins`. By default each row has its least margin.
        ax : matplotlib Axes, default=None
            By default, a new figure's.

        Returns
        -------
        MarginsDisplay
        """
        found = Unwrapped.of(estimator)
        model, rows = found.model, found.rows(X)
        _, codes = checked_rows_and_codes(model, rows, y)
        table = margins(model, rows, y, machine=machine)
        kept = ~np.isnan(table.functional)
        if not kept.any():
            raise ValueError("No class in y takes part in the chosen machine.")
        widths = np.atleast_1d(model.margin_)
        is_one_machine = widths.ndim == 1 and (len(widths) == 1 or machine is not None)
        return cls(
            functional=table.functional[kept],
            roles=table.role[kept],
            codes=codes[kept],
            classes=model.classes_,
            width=float(widths[machine or 0]) if is_one_machine else None,
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure, and return this display."""
        present = np.unique(self.codes)
        ax = self._open(ax, 7.4, max(3.4, 1.2 + 0.4 * len(present)))
        floors = np.arange(len(present))[::-1]
        self._draw_bars(present, floors)
        ax.set_yticks(floors + _TALLEST / 2, map(str, self.classes[present]), **style.AS_TYPED)
        ax.tick_params(axis="y", length=0)
        ax.set(xlabel="Functional margin, y f(x)", ylabel="Rows, scaled for each class")
        ax.set_ylim(0, len(present))
        if (width := self.width) is not None and math.isfinite(width):
            scales = (lambda m: np.multiply(m, width), lambda d: np.divide(d, width))
            ax.secondary_xaxis("top", functions=scales).set_xlabel("Geometric margin")
        keys = [
            Patch(color=fill, label=f"{role}: {np.count_nonzero(self.roles == role):,}")
            for role, fill in _FILLS.items()
        ]
        lines = [
            ax.axvline(0, label="boundary", **style.BOUNDARY),
            ax.axvline(1, label="margin", **style.MARGIN),
        ]
        self.legend_ = style.legend(ax, [*keys, *lines], beside=True)
        return self

    def _draw_bars(self, present: Indices, floors: Indices) -> None:
        # Rounding would scatter the rows on the margin between the two bins that meet there.
        values = np.where(self.roles == Role.ON_MARGIN, 1.0, self.functional)
        edges = _edges(values)
        self.bars_ = {}
        for code, label, floor in zip(present, self.classes[present].tolist(), floors, strict=True):
            groups = [values[(self.codes == code) & (self.roles == role)] for role in _FILLS]
            counts = np.array([np.histogram(group, edges)[0] for group in groups])
            heights = counts * _TALLEST / counts.sum(axis=0).max()
            tops = floor + heights.cumsum(axis=0)
            self.ax_.axhline(floor, color="0.6", linewidth=0.5)
            for (role, fill), height, top in zip(_FILLS.items(), heights, tops, strict=True):
                if height.any():
                    self.bars_[label, role] = self.ax_.stairs(
                        top, edges, baseline=top - height, fill=True, color=fill, linewidth=0
                    )


def _edges(values: Floats) -> Floats:
    """Return the edges of about `_BINS` equal bins. They include 0, and 1 if bins are that fine."""
    low, high = min(values.min(), 0), max(values.max(), 1)
    per_unit = _BINS / (high - low)
    per_unit = math.floor(per_unit) or per_unit
    return np.arange(math.floor(low * per_unit) - 1, math.floor(high * per_unit) + 2) / per_unit
