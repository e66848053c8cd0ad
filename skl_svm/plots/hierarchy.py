"""The class tree of a hierarchical model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from skl_svm._runtime.arrays import Floats
from skl_svm.inspection.unwrapped import Unwrapped
from skl_svm.model.schemes import Tree
from skl_svm.plots import style


@dataclass(kw_only=True, eq=False, repr=False)
class HierarchyDisplay(style.Display):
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

    hierarchy: Tree
    notes: Sequence[str] = ()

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
        forks: list[Floats] = []
        root_x, _ = _place(self.hierarchy, leaves, forks)
        ax = self._open(ax, max(4, 1.8 - root_x), 0.9 + 0.5 * len(leaves))
        self.lines_ = [ax.plot(*corners.T, color="0.3", linewidth=1.2)[0] for corners in forks]
        box = {"boxstyle": "round", "facecolor": "white", "edgecolor": style.color(0)}
        spots = [corners[1:3].mean(axis=0) for corners in forks]
        look: dict[str, Any] = {"ha": "center", "va": "center", "size": 8, "bbox": box}
        self.texts_ = [
            ax.text(x, y, note, **look, **style.AS_TYPED)
            for (x, y), note in zip(spots, self.notes, strict=False)
        ]
        ax.set(xlim=(root_x - 0.6, 0), ylim=(len(leaves) - 0.5, -0.5), xticks=[], frame_on=False)
        ax.yaxis.tick_right()
        ax.set_yticks(range(len(leaves)), map(str, leaves), **style.AS_TYPED)
        ax.tick_params(axis="y", length=0)
        ax.set_title("Class tree")
        return self


def _place(tree: Tree, leaves: list[Any], forks: list[Floats]) -> tuple[float, float]:
    """Return where a tree's root stands. Add its leaves, and the four corners of each fork.

    Leaves stand at x = 0, below those so far, and a fork one step to the left of its branches.
    """
    if not isinstance(tree, tuple | list):
        leaves.append(tree)
        return 0, len(leaves) - 1
    before_its_branches = len(forks)
    (x0, y0), (x1, y1) = (_place(branch, leaves, forks) for branch in tree)
    x = min(x0, x1) - 1
    forks.insert(before_its_branches, np.array([(x0, y0), (x, y0), (x, y1), (x1, y1)]))
    return x, (y0 + y1) / 2
