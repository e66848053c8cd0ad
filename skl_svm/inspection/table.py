"""The table that `margins` returns, and the roles in it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skl_svm._runtime.arrays import Floats, Indices


class Role(StrEnum):
    """The part that a row plays in a classifier.

    Examples
    --------
    >>> [str(role) for role in Role]
    ['not a support vector', 'on the margin', 'inside the margin', 'misclassified']
    """

    NOT_SUPPORT = "not a support vector"
    ON_MARGIN = "on the margin"
    INSIDE = "inside the margin"
    MISCLASSIFIED = "misclassified"


class EdgeRole(StrEnum):
    """The part that a row plays in a regressor's tube or a novelty detector's region.

    Examples
    --------
    >>> [str(role) for role in EdgeRole]
    ['not a support vector', 'on the edge', 'outside']
    """

    NOT_SUPPORT = Role.NOT_SUPPORT.value
    ON_EDGE = "on the edge"
    OUTSIDE = "outside"


@dataclass(frozen=True)
class Margins(dict[str, NDArray[Any]]):
    """An entry per row. It is also a dict of these columns, so ``pandas.DataFrame`` takes it.

    Attributes
    ----------
    functional : ndarray
        y f(x) for a classifier, ε − |y − f(x)| for a regressor, and f(x) for a novelty detector.
        It is negative for a mistake, or outside.
    geometric : ndarray
        The same as a signed distance in the kernel's feature space: ``functional`` / ‖w‖, or for
        `SVDD` R − ‖φ(x) − c‖.
    slack : ndarray
        By how much ``functional`` falls short of 1 for a classifier, or of 0 for the others.
    role : ndarray of str
        The values of `Role` or `EdgeRole`. A support vector within `tol` of the margin is on it.
    machine : ndarray of int
        The machine that these figures are from. In a joint model that is the rival class j, the
        row's margin is z_y − zⱼ, and its w is w_y − wⱼ.
    alpha : ndarray
        The row's α in that machine: the size of its dual coefficient, or 0 if it has none. It is
        NaN unless the rows are those of the fit, in the same order.

    Examples
    --------
    >>> from skl_svm import HardMarginSVC
    >>> from skl_svm.inspection import margins
    >>> X, y = [[0], [4], [6]], [0, 1, 1]
    >>> found = margins(HardMarginSVC(kernel="linear").fit(X, y), X, y)
    >>> found.geometric.round(6), found["alpha"].round(6)
    (array([2., 2., 4.]), array([0.125, 0.125, 0.   ]))
    """

    functional: Floats
    geometric: Floats
    slack: Floats
    role: NDArray[np.str_]
    machine: Indices
    alpha: Floats

    def __post_init__(self) -> None:
        self.update(vars(self))


@dataclass(frozen=True)
class TubeMargins(Margins):
    """A regressor's `Margins`, with one more column.

    Attributes
    ----------
    residual : ndarray
        y − f(x). A support vector's dual coefficient has its sign.

    Examples
    --------
    >>> from skl_svm import SVR
    >>> from skl_svm.inspection import margins
    >>> X, y = [[0], [1], [4]], [0, 1, 4]
    >>> margins(SVR(kernel="linear", epsilon=1).fit(X, y), X, y).residual.round(6)
    array([-1. , -0.5,  1. ])
    """

    residual: Floats
