"""A binary tree over the classes, with a machine at each fork. A row follows one path down."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skl_svm._runtime.arrays import Floats, Indices, Mask, Rows
from skl_svm.gram import Gram
from skl_svm.gram.expansion import Expansion
from skl_svm.multiclass.scheme import UNSETTLED, Classes, Scheme, Tree
from skl_svm.multiclass.task import Task

# A score this near 0 is a tie, which is broken as `decision_function` breaks it.
_TIE = 1e-9
# Distances from float32 are kept only if its rounding is below this share of the least of them.
_DISTANCE_ERROR = 0.01
# A split is sought along this many principal axes of the class means.
_AXES = 3


class Hierarchical(Scheme):
    """A machine per fork, parents before children, each positive for its second branch."""

    @classmethod
    def plan(cls, task: Task, classes: Classes) -> Self:
        tree = _learned_tree(task, classes) if classes.tree is None else classes.tree
        coding = np.zeros((classes.count - 1, classes.count), np.int8)
        forks = [tree]
        for sides in coding:
            first, second = forks.pop()
            sides[leaves(first)], sides[leaves(second)] = -1, 1
            forks += [branch for branch in (second, first) if isinstance(branch, tuple)]
        return cls(coding)

    def tree(self, labels: Sequence[Any]) -> Tree:
        """Return the hierarchy as nested pairs of the classes' labels."""
        branches = list(labels)  # Each branch is kept under the first of its classes.
        for sides in self.coding[::-1]:
            first, second = sides.argmin(), sides.argmax()
            branches[min(first, second)] = (branches[first], branches[second])
        return branches[0]

    @cached_property
    def _members(self) -> list[tuple[Indices, Indices]]:
        """The classes in each fork's two branches."""
        return [(np.flatnonzero(sides < 0), np.flatnonzero(sides > 0)) for sides in self.coding]

    def class_scores(self, scores: Floats) -> Floats:
        """A class's score is the least signed score on its path, so only the winner's is over 0."""
        least = np.full((self.coding.shape[1], scores.shape[1]), np.inf)
        for (first, second), score in zip(self._members, scores, strict=True):
            least[first] = np.minimum(least[first], -score)
            least[second] = np.minimum(least[second], score)
        return least

    def is_settled(self, scores: Floats, error: Floats, winners: Indices) -> Mask:
        sides = self.coding[:, winners]
        return np.all((sides * scores > error + _TIE) | (sides == 0), axis=0)

    def _screen(self, expansion: Expansion, X: Rows) -> Indices:
        """Send each row down its path, and evaluate no other machine for it."""
        fork = Hierarchical(np.array([[-1, 1]], np.int8))

        def branch_taken(scores: Floats, error: Floats | float) -> Indices:
            return fork._winners(scores, np.asarray(error))

        classes = np.zeros(X.shape[0], np.intp)  # The first class of the branch that a row is in.
        for m, (first, second) in enumerate(self._members):
            rows = np.flatnonzero(classes == min(first[0], second[0]))
            if len(rows):
                arrivals = X if len(rows) == len(classes) else X[rows]
                taken = expansion.only(m).decode(arrivals, branch_taken, float32=True)
                classes[rows] = np.select(
                    [taken == 0, taken == 1], [first[0], second[0]], UNSETTLED
                )
        return classes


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


def _learned_tree(task: Task, classes: Classes) -> Tree:
    """Split the classes from the top down, by the distances between their means."""
    # Taking the classes as they first appear keeps their names from breaking a tie.
    order = np.argsort(np.unique(task.codes, return_index=True)[1])
    members = [np.flatnonzero(task.codes == code) for code in order]
    single = task.gram.in_float32()
    squared = _squared_distances(single, members, classes.row_weights)
    rounding = single.scales.noise @ single.scales.sizes / len(single)
    closest = squared[np.triu_indices(len(order), 1)].min()
    if single is not task.gram and rounding > _DISTANCE_ERROR * closest:
        squared = _squared_distances(task.gram, members, classes.row_weights)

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
