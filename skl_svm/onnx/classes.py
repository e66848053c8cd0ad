"""From machines' scores to classes and probabilities, by the rules of `model.schemes`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skl_svm._runtime.arrays import Mask
from skl_svm.model import Classes
from skl_svm.model.schemes import LEAST_PAIR_PROBABILITY, Hierarchical, OneVsOne
from skl_svm.onnx.graph import Tensor, side_by_side

# For each kind of label, the type that holds it in a graph, and the label that is no class.
_LABEL_TYPES: dict[str, tuple[type, Any]] = {
    "b": (np.bool_, False),
    "f": (np.float64, np.nan),
    **dict.fromkeys("iu", (np.int64, np.iinfo(np.int64).min)),
    **dict.fromkeys("SU", (object, "")),
}


def with_no_class(labels: NDArray[Any]) -> NDArray[Any]:
    """Return labels as a graph holds them, and after them that of a row that has no scores."""
    labels = np.array(labels.tolist()) if labels.dtype == object else labels
    dtype, no_class = _LABEL_TYPES.get(labels.dtype.kind, (None, ""))
    if dtype is None or (dtype is np.int64 and labels.max() > np.iinfo(dtype).max):
        raise ValueError(f"ONNX labels are text, bool, int64 or float64. These are {labels.dtype}.")
    while dtype is object and no_class in labels.tolist():
        no_class += "?"
    return np.array([*labels.tolist(), no_class], dtype)


def labelled(positions: Tensor, labels: NDArray[Any], scores: Any) -> Tensor:
    """Turn a column of positions into a vector of labels. NaN scores get the last one."""
    graph = positions.graph
    last = graph.constant([len(labels) - 1], np.int64)
    positions = graph.node("Where", np.isnan(scores), last, positions).reshape(-1)
    return graph.node("Gather", graph.constant(labels, labels.dtype), positions)


def class_scores(classes: Classes, scores: Tensor) -> Tensor:
    """Return a column per class, or for two classes the one machine's score."""
    if len(classes.labels) == 2:
        return scores
    present = _scheme_scores(classes, scores)
    return _with_absent(classes, present, present.min() - 1)


def winners(classes: Classes, scores: Tensor, *, by_votes_alone: bool) -> Tensor:
    """Return each row's position among the classes that had weight. The first wins a tie."""
    if len(classes.present) == 2:
        return positive(scores)
    if by_votes_alone:
        votes = _pair_totals(np.where(scores < 0, -1.0, 1.0), len(classes.present))
        return (votes - classes.handicaps).argmax()
    return _scheme_scores(classes, scores).argmax()


def positive(scores: Tensor) -> Tensor:
    """Return 1 where the one column is above 0, and 0 elsewhere."""
    return (scores > 0).astype(np.int64)


def _paths(scheme: Hierarchical) -> Mask:
    """For each class, mark the forks where it is positive, and then those where it is negative."""
    sides = scheme.coding.T
    return np.hstack([sides > 0, sides < 0])


def _scheme_scores(classes: Classes, scores: Tensor) -> Tensor:
    n_classes = len(classes.present)
    if isinstance(classes.scheme, OneVsOne):
        votes = (n_classes - 1 + _pair_totals(np.sign(scores), n_classes)) / 2
        totals = _pair_totals(scores, n_classes)
        return votes + totals / (3 * (abs(totals) + 1))
    if isinstance(classes.scheme, Hierarchical):
        turns = [np.flatnonzero(path) for path in _paths(classes.scheme)]
        depth = max(map(len, turns))
        signed = side_by_side([scores, -scores])
        on_paths = signed.columns([np.resize(path, depth) for path in turns])
        return on_paths.min().reshape(0, n_classes)
    return scores


def _pair_totals(values: Any, n_classes: int) -> Tensor:
    """Add each pair's value to its later class, and take it from its earlier one."""
    earlier, later = np.triu_indices(n_classes, 1)
    unit = sparse.eye_array(n_classes, format="csr")
    return values.dot_rows((unit[later] - unit[earlier]).T)


def _with_absent(classes: Classes, present: Tensor, absent: Tensor) -> Tensor:
    """Give the one column `absent` to each class that had no weight."""
    if len(classes.present) == len(classes.labels):
        return present
    places = np.full(len(classes.labels), len(classes.present))
    places[classes.present] = np.arange(len(classes.present))
    return side_by_side([present, absent]).columns(places)


def probabilities(classes: Classes, scores: Tensor) -> Tensor:
    """Return a column for each class."""
    assert classes.sigmoids is not None
    slopes, shifts = classes.sigmoids.T
    log_odds, n_classes = scores * slopes + shifts, len(classes.present)
    if n_classes == 2:
        present = expit(side_by_side([-log_odds, log_odds]))
    elif classes.multiclass in ("ovr", "joint"):
        present = scores.graph.node("Softmax", _log_expit(log_odds), axis=1)
    elif isinstance(classes.scheme, Hierarchical):
        turns = _log_expit(side_by_side([log_odds, -log_odds]))
        present = np.exp(turns.dot_rows(_paths(classes.scheme)))
    else:
        present = _coupled(expit(log_odds), n_classes)
    if classes.temperature != 1:
        present = scores.graph.node("Softmax", np.log(present) * classes.temperature, axis=1)
    return _with_absent(classes, present, present.filled(0.0))


def expit(t: Any) -> Any:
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
