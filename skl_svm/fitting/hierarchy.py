"""A binary tree over the classes: the user's, or one that is learned from their distances."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram
from skl_svm.model.schemes import Hierarchical, Tree

# Distances from float32 are kept only if its rounding is below this share of the least of them.
_DISTANCE_ERROR = 0.01
# A split is sought along this many principal axes of the class means.
_AXES = 3


def hierarchical(tree: Tree, n_classes: int) -> Hierarchical:
    """Return the scheme of a tree of classes."""
    coding, forks = np.zeros((n_classes - 1, n_classes), np.int8), [tree]
    for sides in coding:
        first, second = forks.pop()
        sides[leaves(first)], sides[leaves(second)] = -1, 1
        forks += [branch for branch in (second, first) if isinstance(branch, tuple)]
    return Hierarchical(coding)


def coded_tree(hierarchy: Any, labels: NDArray[Any]) -> Tree:
    """Turn a user's tree of labels into one of positions in `labels`, leaving out other labels."""
    code_of = {label: code for code, label in enumerate(labels.tolist())}
    seen: Counter[Any] = Counter()

    def coded(node: Any) -> Tree:
        if np.isscalar(node):
            seen[node] += 1
            return code_of.get(node)
        if not isinstance(node, tuple | list) or len(node) != 2:
            raise ValueError(
                "hierarchy must be nested pairs of class labels, such as (('cat', 'dog'), 'car'), "
                f"and {node!r} is neither a pair nor a label."
            )
        first, second = map(coded, node)
        return second if first is None else first if second is None else (first, second)

    tree = coded(hierarchy)
    if repeated := [label for label, count in seen.items() if count > 1]:
        raise ValueError(f"hierarchy must name each class once, and it repeats {repeated}.")
    if missing := [label for label in code_of if label not in seen]:
        raise ValueError(f"hierarchy must name each class once, and it lacks {missing}.")
    return tree


def leaves(tree: Tree) -> list[int]:
    """Return the classes of a tree."""
    found, waiting = [], [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, tuple):
            waiting += node
        else:
            found.append(node)
    return found


def learned_tree(gram: Gram, codes: Indices, weights: Floats) -> Tree:
    """Split the classes from the top down, by the distances between their means."""
    # Taking the classes as they first appear keeps their names from breaking a tie.
    order = np.argsort(np.unique(codes, return_index=True)[1])
    members = [np.flatnonzero(codes == code) for code in order]
    single = gram.in_float32()
    squared = _squared_distances(single, members, weights)
    rounding = single.scales.noise @ single.scales.sizes / len(single)
    closest = squared[np.triu_indices(len(order), 1)].min()
    if single is not gram and rounding > _DISTANCE_ERROR * closest:
        squared = _squared_distances(gram, members, weights)

    def grown(among: Indices) -> Tree:
        if len(among) == 1:
            return int(order[among[0]])
        halves = [among[half] for half in _best_split(squared[np.ix_(among, among)])]
        return tuple(grown(half) for half in sorted(halves, key=lambda half: order[half].min()))

    return grown(np.arange(len(order)))


def _best_split(squared: Floats) -> list[Indices]:
    """Cut the classes across one of their principal axes, into groups that are far apart and even.

    A cut scores the distance between the groups' centres times both their sizes. Joining nearest
    classes instead grows long chains, and a row's chances to go astray add up along them.
    """
    means = squared.mean(axis=0)
    inner = (means + means[:, np.newaxis] - means.mean() - squared) / 2
    orders = np.linalg.eigh(inner)[1].T[::-1][:_AXES].argsort(axis=1, kind="stable")
    scores = np.array([inner[np.ix_(o, o)].cumsum(0).cumsum(1).diagonal()[:-1] for o in orders])
    axis, last = np.unravel_index(scores.argmax(), scores.shape)
    return np.split(orders[axis], [last + 1 if scores.max() > 0 else len(squared) // 2])


def _squared_distances(gram: Gram, members: list[Indices], weights: Floats) -> Floats:
    """Return ‖μₚ − μ_q‖² between the weighted means of the classes."""
    rows, counts = np.concatenate(members), [len(each) for each in members]
    shares = np.concatenate([weights[each] / weights[each].sum() for each in members])
    starts = np.cumsum([0, *counts[:-1]])
    inner = np.zeros((len(members), len(members)))
    for p, start in enumerate(starts):
        with_mean = gram.product(members[p], shares[start : start + counts[p]], rows[start:])
        inner[p, p:] = np.add.reduceat(shares[start:] * with_mean, starts[p:] - start)
    squared = np.triu(inner.diagonal() + inner.diagonal()[:, np.newaxis] - 2 * inner, 1)
    return squared + squared.T
