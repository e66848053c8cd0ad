"""From machines' scores to classes, by the rules in `multiclass`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skl_svm._runtime.arrays import Mask, dense
from skl_svm.fitting import ClassModel
from skl_svm.multiclass.hierarchical import Hierarchical
from skl_svm.multiclass.one_vs_one import OneVsOne
from skl_svm.onnx.graph import Tensor, side_by_side

_LABEL_TYPES: dict[str, type] = {
    "b": np.bool_,
    "f": np.float64,
    "i": np.int64,
    "u": np.int64,
    "S": object,
    "U": object,
}


def class_scores(model: ClassModel, scores: Tensor) -> Tensor:
    """Return a column per class, or for two classes the one machine's score."""
    if len(model.classes) == 2:
        return scores
    present = _scheme_scores(model, scores)
    return with_absent(model, present, present.min() - 1)


def winners(model: ClassModel, scores: Tensor, *, by_votes_alone: bool) -> Tensor:
    """Return each row's position among the classes that had weight. The first wins a tie."""
    if len(model.present) == 2:
        return positive(scores)
    if by_votes_alone:
        return _pair_totals(np.where(scores < 0, -1.0, 1.0), len(model.present)).argmax()
    return _scheme_scores(model, scores).argmax()


def positive(scores: Tensor) -> Tensor:
    """Return a vector of 1 where the one column is above 0, and of 0 elsewhere."""
    return (scores > 0).astype(np.int64).reshape(-1)


def labelled(positions: Tensor, labels: NDArray[Any]) -> Tensor:
    graph = positions.graph
    return graph.node("Gather", graph.constant(labels, label_type(labels)), positions)


def label_type(labels: NDArray[Any]) -> type:
    """Return the type that holds these labels in a graph. Text is held as objects."""
    labels = np.array(labels.tolist()) if labels.dtype == object else labels
    kind = _LABEL_TYPES.get(labels.dtype.kind)
    if kind is None or (kind is np.int64 and labels.max() > np.iinfo(kind).max):
        raise ValueError(f"ONNX labels are text, bool, int64 or float64. These are {labels.dtype}.")
    return kind


def paths(scheme: Hierarchical) -> Mask:
    """For each class, mark the forks where it is positive, and then those where it is negative."""
    sides = dense(scheme.coding).T
    return np.hstack([sides > 0, sides < 0])


def _scheme_scores(model: ClassModel, scores: Tensor) -> Tensor:
    n_classes = len(model.present)
    if isinstance(model.scheme, OneVsOne):
        votes = (n_classes - 1 + _pair_totals(np.sign(scores), n_classes)) / 2
        totals = _pair_totals(scores, n_classes)
        return votes + totals / (3 * (abs(totals) + 1))
    if isinstance(model.scheme, Hierarchical):
        turns = [np.flatnonzero(path) for path in paths(model.scheme)]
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


def with_absent(model: ClassModel, present: Tensor, absent: Tensor) -> Tensor:
    """Give the one column `absent` to each class that had no weight."""
    if len(model.present) == len(model.classes):
        return present
    places = np.full(len(model.classes), len(model.present))
    places[model.present] = np.arange(len(model.present))
    return side_by_side([present, absent]).columns(places)
