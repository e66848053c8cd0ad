"""The package's own errors."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


class NotSeparableError(ValueError):
    """No hard margin exists, or none that is wide enough to resolve in float64.

    The evidence can be checked by hand. In the kernel's feature space, the weighted means of
    `rows` on the two sides are at most twice `margin_bound` apart.

    Attributes
    ----------
    rows : ndarray
        The positions in X of the rows whose convex hulls meet.
    weights : ndarray
        A weight for each of `rows`. They sum to 1 on each side. Where the pairs of classes
        separate and their joint machine does not, it is a matrix with a column per class.
    margin_bound : float
        No separator has a wider margin.
    classes : tuple
        The labels of the classes that overlap.

    Examples
    --------
    >>> from skl_svm import HardMarginSVC, NotSeparableError
    >>> try:
    ...     HardMarginSVC(kernel="linear").fit([[0], [1], [2]], [1, 0, 1])
    ... except NotSeparableError as error:
    ...     print(error.rows, error.weights.round(3))
    [0 1 2] [0.5 1.  0.5]
    """

    # The defaults let pickle rebuild the error from its message, as joblib's workers need.
    def __init__(
        self,
        message: str,
        rows: ArrayLike = (),
        weights: ArrayLike = (),
        margin_bound: float = 0.0,
        classes: tuple[Any, ...] = (),
    ) -> None:
        super().__init__(message)
        self.rows = np.asarray(rows, dtype=np.intp)
        self.weights = np.asarray(weights, dtype=np.float64)
        self.margin_bound = margin_bound
        self.classes = classes
