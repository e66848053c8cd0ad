"""The losses of a margin, side by side."""

from collections.abc import Callable, Mapping
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from skl_svm._runtime.arrays import Floats
from skl_svm.losses import hinge, logistic, perceptron, zero_one
from skl_svm.plots import style

_STANDARD = {"hinge": hinge, "logistic": logistic, "perceptron": perceptron, "zero-one": zero_one}


class LossesDisplay:
    """What each loss charges a row for its margin.

    Parameters
    ----------
    margins : array-like of shape (n_points,)
    losses : dict of array-like of shape (n_points,)
        The values of each loss, under its name.

    Attributes
    ----------
    ax_, figure_, legend_ : matplotlib Axes, Figure and Legend
    lines_ : dict of Line2D

    Examples
    --------
    >>> list(LossesDisplay.from_functions().lines_)
    ['hinge', 'logistic', 'perceptron', 'zero-one']
    """

    def __init__(self, *, margins: ArrayLike, losses: Mapping[str, ArrayLike]) -> None:
        self.margins, self.losses = margins, losses

    @classmethod
    def from_functions(
        cls,
        functions: Mapping[str, Callable[[Floats], ArrayLike]] | None = None,
        *,
        margins: ArrayLike | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw losses against the margin.

        Parameters
        ----------
        functions : dict of callable, default=None
            Each loss under its name. By default, the four binary ones of `skl_svm.losses`.
        margins : array-like of shape (n_points,), default=None
            Where to evaluate them. By default, from −2 to 3.
        ax : matplotlib Axes, default=None
            By default, a new figure's.

        Returns
        -------
        LossesDisplay
        """
        at = np.arange(-400, 601) / 200 if margins is None else np.asarray(margins, np.float64)
        losses = {name: loss(at) for name, loss in (functions or _STANDARD).items()}
        return cls(margins=at, losses=losses).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure, and return this display."""
        self.ax_ = ax = style.axes(ax)
        self.figure_ = ax.figure
        self.lines_ = {
            name: ax.plot(self.margins, values, label=name, **style.curve(index))[0]
            for index, (name, values) in enumerate(self.losses.items())
        }
        ax.set(xlabel="Functional margin, y f(x)", ylabel="Loss")
        ax.grid(color="0.9")
        self.legend_ = style.legend(ax, list(self.lines_.values()))
        return self
