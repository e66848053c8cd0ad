"""The losses of a margin m = y f(x), and the multiclass hinge loss of a row's scores."""

import numpy as np
from numpy.typing import ArrayLike

from skl_svm._runtime.arrays import Floats

__all__ = ["hinge", "logistic", "multiclass_hinge", "perceptron", "zero_one"]


def hinge(margins: ArrayLike) -> Floats:
    """Return max(0, 1 − m), the loss of a support vector machine.

    Parameters
    ----------
    margins : array-like
        Each row's label, as ±1, times its score.

    Returns
    -------
    ndarray
        A loss per margin.

    Examples
    --------
    >>> hinge([-1, 0, 0.5, 1, 2])
    array([2. , 1. , 0.5, 0. , 0. ])
    """
    return np.maximum(1 - np.asarray(margins, dtype=np.float64), 0)


def zero_one(margins: ArrayLike) -> Floats:
    """Return 1 where m ≤ 0, and 0 elsewhere. A row on the boundary counts as a mistake.

    Parameters
    ----------
    margins : array-like
        Each row's label, as ±1, times its score.

    Returns
    -------
    ndarray
        A loss per margin.

    Examples
    --------
    >>> zero_one([-1, 0, 0.5, 1, 2])
    array([1., 1., 0., 0., 0.])
    """
    return 1 - np.heaviside(np.asarray(margins, dtype=np.float64), 0)


def perceptron(margins: ArrayLike) -> Floats:
    """Return max(0, −m), which asks for the right side of the boundary but for no margin.

    Parameters
    ----------
    margins : array-like
        Each row's label, as ±1, times its score.

    Returns
    -------
    ndarray
        A loss per margin.

    Examples
    --------
    >>> perceptron([-1, 0, 0.5, 1, 2])
    array([1., 0., 0., 0., 0.])
    """
    return np.maximum(0 - np.asarray(margins, dtype=np.float64), 0)


def logistic(margins: ArrayLike) -> Floats:
    """Return log(1 + e⁻ᵐ), without overflow.

    Parameters
    ----------
    margins : array-like
        Each row's label, as ±1, times its score.

    Returns
    -------
    ndarray
        A loss per margin.

    Examples
    --------
    >>> logistic([-1, 0, 1]).round(3)
    array([1.313, 0.693, 0.313])
    """
    return np.logaddexp(0, -np.asarray(margins, dtype=np.float64))


def multiclass_hinge(scores: ArrayLike, labels: ArrayLike, delta: float = 1.0) -> Floats:
    """Return Σ over j ≠ y of max(0, zⱼ − z_y + Δ), the loss of Weston and Watkins.

    Parameters
    ----------
    scores : array-like of shape (n_rows, n_classes) or (n_classes,)
        The scores z.
    labels : array-like of int, of shape (n_rows,), or int
        Each row's true class y, as a column of `scores`.
    delta : float, default=1.0
        The lead Δ that the true class should have over each other class.

    Returns
    -------
    ndarray of shape (n_rows,), or float
        A loss per row.

    Examples
    --------
    >>> multiclass_hinge([[17, 4, 15, 6, 8]], [0], delta=10)
    array([9.])
    """
    z, y = np.asarray(scores, dtype=np.float64), np.asarray(labels)
    if z.ndim == 0 or y.shape != z.shape[:-1]:
        raise ValueError(f"labels has shape {y.shape}, but needs one entry per row of {z.shape}.")
    if y.dtype.kind not in "iu" or np.any((y < 0) | (y >= z.shape[-1])):
        raise ValueError(f"labels must be columns of scores: integers from 0 to {z.shape[-1] - 1}.")
    if not 0 <= delta < np.inf:
        raise ValueError(f"delta must be a finite number of at least 0, not {delta!r}.")
    true_column = y[..., np.newaxis]
    violations = np.maximum(z - np.take_along_axis(z, true_column, axis=-1) + delta, 0)
    np.put_along_axis(violations, true_column, 0, axis=-1)
    return violations.sum(axis=-1)
