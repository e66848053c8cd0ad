"""From machines' scores to probabilities, as in `fitting.probabilities`."""

from typing import Any

import numpy as np

from skl_svm.fitting import ClassModel
from skl_svm.fitting.probabilities import LEAST_PAIR_PROBABILITY
from skl_svm.multiclass.hierarchical import Hierarchical
from skl_svm.multiclass.one_vs_rest import OneVsRest
from skl_svm.onnx.classes import paths, with_absent
from skl_svm.onnx.graph import Tensor, side_by_side


def probabilities(model: ClassModel, scores: Tensor) -> Tensor:
    """Return a column for each class."""
    assert model.sigmoids is not None
    slopes, shifts = model.sigmoids.T
    log_odds, n_classes = scores * slopes + shifts, len(model.present)
    if n_classes == 2:
        present = _expit(side_by_side([-log_odds, log_odds]))
    elif isinstance(model.scheme, OneVsRest):
        present = scores.graph.node("Softmax", _log_expit(log_odds), axis=1)
    elif isinstance(model.scheme, Hierarchical):
        turns = _log_expit(side_by_side([log_odds, -log_odds]))
        present = np.exp(turns.dot_rows(paths(model.scheme)))
    else:
        present = _coupled(_expit(log_odds), n_classes)
    return with_absent(model, present, present.filled(0.0))


def _expit(t: Any) -> Any:
    return 1 / (1 + np.exp(-t))


def _log_expit(t: Any) -> Any:
    return np.minimum(t, 0) - np.log(1 + np.exp(-abs(t)))


def _coupled(later_wins: Any, n_classes: int) -> Tensor:
    """Solve (Q + 11ᵀ)p = 1 for each row, where rᵢⱼ is the probability of i, given i or j."""
    wins = np.minimum(np.maximum(later_wins, LEAST_PAIR_PROBABILITY), 1 - LEAST_PAIR_PROBABILITY)
    earlier, later = np.triu_indices(n_classes, 1)
    pairs = np.arange(len(later))
    places = np.full((n_classes, n_classes), 2 * len(pairs))
    places[later, earlier], places[earlier, later] = pairs, len(pairs) + pairs
    entries = side_by_side([wins, 1 - wins, wins.filled(0.0)])
    r, transposed = entries.columns(places), entries.columns(places.T)
    system = 1 - r * transposed + (transposed * transposed).sum() * np.eye(n_classes)
    p = _solved(system, n_classes)
    return p / p.sum()


def _solved(system: Tensor, size: int) -> Tensor:
    """ONNX has no solver, so solve Ap = 1 by Gauss-Jordan. A is definite, and no rows swap."""
    unit = np.eye(size)
    p: Any = np.ones((size, 1))
    for j in range(size):
        column = system.columns([j], axis=2)
        factors = (column - unit[:, [j]]) / column.columns([j])
        p = p - factors * (p.columns([j]) if j else 1.0)
        if j + 1 < size:
            system = system - factors * system.columns([j])
    return p.reshape(0, size)
