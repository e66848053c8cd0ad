"""Curves of loss: against a row's margin, and against the epochs of a descent."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from skl_svm._runtime.arrays import Floats
from skl_svm.estimators.sgd import SGDHinge
from skl_svm.inspection.unwrapped import Unwrapped
from skl_svm.losses import hinge, logistic, perceptron, zero_one
from skl_svm.plots import style

_STANDARD = {"hinge": hinge, "logistic": logistic, "perceptron": perceptron, "zero-one": zero_one}
# Longer curves have no dot for each epoch.
_MOST_DOTS = 40
# The scale is logarithmic once the objective spans this factor.
_LOGARITHMIC_SPAN = 10
# Matplotlib's label for a line that has none. Its own legend would drop every name like "_a".
_UNNAMED = re.compile(r"_child\d+")


@dataclass(kw_only=True, eq=False, repr=False)
class LossesDisplay(style.Display):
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

    margins: ArrayLike
    losses: Mapping[str, ArrayLike]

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
        ax = self._open(ax)
        self.lines_ = {
            name: ax.plot(self.margins, values, label=name, **style.curve(index))[0]
            for index, (name, values) in enumerate(self.losses.items())
        }
        ax.set(xlabel="Functional margin, y f(x)", ylabel="Loss")
        ax.grid(color="0.9")
        self.legend_ = style.legend(ax, list(self.lines_.values()))
        return self


@dataclass(kw_only=True, eq=False, repr=False)
class LossCurveDisplay(style.Display):
    """The objective after each epoch. Several curves can share one `ax`.

    Parameters
    ----------
    loss_curve : array-like of shape (n_epochs,)
    name : str, default=None
        The curve's entry in the legend.

    Attributes
    ----------
    ax_, figure_, line_ : matplotlib Axes, Figure and Line2D

    Examples
    --------
    >>> from skl_svm import SGDHinge
    >>> model = SGDHinge(max_iter=3, tol=None).fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> LossCurveDisplay.from_estimator(model).line_.get_xdata()
    array([1, 2, 3])
    """

    loss_curve: ArrayLike
    name: str | None = None

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, name: str | None = None, ax: Axes | None = None, **kwargs: Any
    ) -> Self:
        """Draw `loss_curve_`. Each call of `partial_fit` counts as an epoch.

        Parameters
        ----------
        estimator : SGDHinge, or a Pipeline or search that ends in one
        name : str, default=None
            The curve's entry in the legend.
        ax : matplotlib Axes, default=None
            By default, a new figure's.
        **kwargs
            Properties of the line.

        Returns
        -------
        LossCurveDisplay
        """
        model = Unwrapped.of(estimator, SGDHinge).model
        return cls(loss_curve=model.loss_curve_, name=name).plot(ax, **kwargs)

    def plot(self, ax: Axes | None = None, **kwargs: Any) -> Self:
        """Draw a line with the properties `kwargs` on `ax`, or on a new figure."""
        ax = self._open(ax)
        losses = np.asarray(self.loss_curve)
        (self.line_,) = ax.plot(
            np.arange(1, len(losses) + 1),
            losses,
            label=self.name,
            marker="." if len(losses) <= _MOST_DOTS else "",
            **style.curve(len(ax.lines)),
        )
        self.line_.set(**kwargs)
        if 0 < _LOGARITHMIC_SPAN * ax.dataLim.ymin < ax.dataLim.ymax:
            ax.set_yscale("log")
        ax.xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
        ax.set(xlabel="Epoch", ylabel="Objective: mean hinge loss + penalty")
        if named := [line for line in ax.lines if not _UNNAMED.fullmatch(str(line.get_label()))]:
            style.legend(ax, named)
        return self
