"""Which of the user's columns a model leans on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from skl_svm._runtime.arrays import Floats
from skl_svm.estimators.auto.estimators import BaseAuto
from skl_svm.estimators.base import check_positive
from skl_svm.inspection.unwrapped import Unwrapped
from skl_svm.plots import style


@dataclass(kw_only=True, eq=False, repr=False)
class ImportanceDisplay(style.Display):
    """A bar for each of the most important columns.

    Parameters
    ----------
    importances : ndarray of shape (n_features,)
    names : sequence of str
    n_shown : int, default=20
        The other columns share one bar.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    bars_ : BarContainer

    Examples
    --------
    >>> display = ImportanceDisplay(importances=[0.1, 0.7, 0.2], names="abc", n_shown=1).plot()
    >>> [label.get_text() for label in display.ax_.get_yticklabels()]
    ['b', '2 more']
    """

    importances: Floats
    names: Sequence[str]
    n_shown: int = 20

    @classmethod
    def from_estimator(cls, estimator: Any, *, n_shown: int = 20, ax: Axes | None = None) -> Self:
        """Draw `feature_importances_`.

        Parameters
        ----------
        estimator : fitted AutoSVC or AutoSVR, or a Pipeline or search that ends in one
        n_shown : int, default=20
        ax : matplotlib Axes, default=None

        Returns
        -------
        ImportanceDisplay
        """
        model = Unwrapped.of(estimator, BaseAuto).model
        numbered = [f"x{position}" for position in range(model.n_features_in_)]
        names = list(getattr(model, "feature_names_in_", numbered))
        return cls(importances=model.feature_importances_, names=names, n_shown=n_shown).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure, and return this display."""
        check_positive("n_shown", self.n_shown, whole=True)
        shares = np.asarray(self.importances)
        shown, others = np.split(np.argsort(-shares, kind="stable"), [self.n_shown])
        bars = [(self.names[j], shares[j], style.color(0)) for j in shown]
        bars += [(f"{len(others)} more", shares[others].sum(), "0.7")] if len(others) else []
        names, widths, colors = zip(*bars, strict=True)
        ax = self._open(ax, height=1.2 + 0.25 * len(bars))
        self.bars_ = ax.barh(range(len(bars)), widths, color=colors)
        ax.set_yticks(range(len(bars)), names, **style.AS_TYPED)
        ax.set_ylim(len(bars) - 0.4, -0.6)
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        style.label(ax, "Share of the scores' squared gradient", "", "")
        return self
