"""The class tree of a hierarchical model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from skl_svm.inspection.unwrapped import Unwrapped
from skl_svm.model.schemes import Tree
from skl_svm.plots import style


class HierarchyDisplay:
    """The tree that a row follows from left to right, with a machine at each fork.

    Parameters
    ----------
    hierarchy : nested pairs of labels
    notes : sequence of str, default=()
        A text for each fork, parents before children and first branches before second.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    lines_ : list of Line2D
        Each fork's two branches.
    texts_ : list of Text
        The notes.

    Examples
    --------
    >>> from skl_svm import SoftMarginSVC
    >>> model = SoftMarginSVC(kernel="linear", multiclass="hierarchical")
    >>> model = model.fit([[0], [2], [10]], ["cat", "dog", "van"])
    >>> print(HierarchyDisplay.from_estimator(model).texts_[0].get_text())
    machine 0
    margin 4
    2 vectors
    """

    def __init__(self, *, hierarchy: Tree, notes: Sequence[str] = ()) -> None:
        self.hierarchy, self.notes = hierarchy, notes

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Draw `hierarchy_`, with each machine's margin 1/‖w‖ and its count of support vectors.

        Parameters
        ----------
        estimator : kernel classifier, or a Pipeline or search that ends in one
            Fitted with ``multiclass="hierarchical"``.
        ax : matplotlib Axes, default=None
            By default, a new figure's, sized for the tree.

        Returns
        -------
        HierarchyDisplay
        """
        model = Unwrapped.of(estimator).model
        if not hasattr(model, "hierarchy_"):
            raise ValueError('Only a model fitted with multiclass="hierarchical" has a class tree.')
        counts = np.count_nonzero(model._model.expansion.coefficients, axis=1)
        notes = [
            f"machine {machine}\nmargin {width:.3g}\n{counts[machine]:,} vectors"
            for machine, width in enumerate(np.atleast_1d(model.margin_))
        ]
        return cls(hierarchy=model.hierarchy_, notes=notes).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure, and return this display."""
        leaves: list[Any] = []
        root = _placed(self.hierarchy, leaves)
        self.ax_ = ax = style.axes(ax, max(4, 1.8 - root.x), 0.9 + 0.5 * len(leaves))
        self.figure_ = ax.figure
        forks = root.forks()
        self.lines_ = []
        for fork in forks:
            first, second = fork.branches
            xs, ys = [first.x, fork.x, fork.x, second.x], [first.y, first.y, second.y, second.y]
            self.lines_ += ax.plot(xs, ys, color="0.3", linewidth=1.2)
        box = {"boxstyle": "round", "facecolor": "white", "edgecolor": style.color(0)}
        self.texts_ = [
            ax.text(
                fork.x, fork.y, note, ha="center", va="center", size=8, bbox=box, **style.AS_TYPED
            )
            for fork, note in zip(forks, self.notes, strict=False)
        ]
        ax.set(xlim=(root.x - 0.6, 0), ylim=(len(leaves) - 0.5, -0.5), xticks=[], frame_on=False)
        ax.yaxis.tick_right()
        ax.set_yticks(range(len(leaves)), map(str, leaves), **style.AS_TYPED)
        ax.tick_params(axis="y", length=0)
        ax.set_title("Class tree")
        return self


@dataclass(frozen=True)
class _Node:
    """Leaves stand at x = 0, and a fork one step to the left of its branches."""

    x: float
    y: float
    branches: tuple["_Node", ...] = ()

    def forks(self) -> list["_Node"]:
        below = [fork for branch in self.branches for fork in branch.forks()]
        return [self, *below] if self.branches else []


def _placed(tree: Tree, leaves: list[Any]) -> _Node:
    """Lay out `tree` below the `leaves` so far, and add its own to them."""
    if not isinstance(tree, tuple | list):
        leaves.append(tree)
        return _Node(0, len(leaves) - 1)
    first, second = (_placed(branch, leaves) for branch in tree)
    return _Node(min(first.x, second.x) - 1, (first.y + second.y) / 2, (first, second))
