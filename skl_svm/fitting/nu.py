"""The two ways in which a ν classifier has no solution."""

from collections.abc import Iterator

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.fitting.targets import Labels
from skl_svm.multiclass.hierarchical import coded_tree, leaves
from skl_svm.multiclass.scheme import Tree

# A ν within this share of the largest is the largest, as far as a sum of weights can tell.
_ROUNDING = 1e-12


class NuTooSmall(ValueError):
    """The reduced convex hulls of two sides meet."""


def refuse_large_nu(nu: float, labels: Labels, multiclass: str, hierarchy: Tree) -> None:
    """Refuse a ν that some machine's lighter side cannot make up. It needs no kernel value."""
    totals = np.bincount(labels.codes, labels.weights)
    names, totals = labels.classes[np.flatnonzero(totals)], totals[totals > 0]
    if is_pairwise := multiclass == "ovo" or len(totals) == 2:
        sides = np.array([[totals.min(), totals.max()]])
    elif multiclass == "ovr":
        sides = np.column_stack([totals, totals.sum() - totals])
    elif hierarchy is None:  # The tree is yet to be learned.
        return
    else:
        sides = np.array([*_forks(coded_tree(hierarchy, names), totals)])
    largest = (2 * sides.min(axis=1) / sides.sum(axis=1)).min()
    if nu > largest * (1 + _ROUNDING):
        cure = 'class_weight="balanced"' if is_pairwise else 'multiclass="ovo"'
        raise ValueError(
            f"nu={nu:g} is infeasible. With these classes and weights the largest is "
            f"{largest:.12g}: twice the lighter side's share of the most uneven machine. "
            f"Lower nu, or set {cure}."
        )


def _forks(tree: Tree, totals: Floats) -> Iterator[list[float]]:
    """Yield the weights of the two branches of each fork."""
    if isinstance(tree, tuple):
        yield [totals[leaves(branch)].sum() for branch in tree]
        for branch in tree:
            yield from _forks(branch, totals)


def too_small(nu: float, rows: Indices, labels: Labels) -> NuTooSmall:
    """Word the overlap of these of the user's rows."""
    classes = ", ".join(map(repr, np.unique(labels.y[rows]).tolist()))
    return NuTooSmall(
        f"nu={nu:g} is too small for classes that overlap so much ({classes}): their reduced "
        "convex hulls meet, so the optimum is w = 0, which is no classifier. Raise nu, take a more "
        "flexible kernel, or use SVC."
    )
