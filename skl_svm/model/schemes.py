"""Which classes meet in each machine, and the rules that read the machines' scores.

Scores and log-odds have a row per machine and a column per row of data.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, log_expit, log_softmax

from skl_svm._runtime.arrays import Floats, Indices, Mask, Rows
from skl_svm.model.expansion import Expansion

UNSETTLED = -1
LEAST_PAIR_PROBABILITY = 1e-7
"""As in LIBSVM. It keeps each coupled probability far above the rounding of its equations."""

# A score this near 0 is a tie, which is broken as `decision_function` breaks it.
_TIE = 1e-9


Tree: TypeAlias = Any
"""A class, or a pair of trees."""


class Sides(NamedTuple):
    """The entries of a code matrix that are not 0, machine by machine."""

    starts: Indices
    """Where each machine's entries start, and where the last one's end."""
    classes: Indices
    signs: Floats


class Scheme:
    """A score for each class, of which the highest wins: one-vs-rest, and the joint machine.

    `coding[m, c]` is the label ±1 of class c in machine m, or 0 where it takes no part.
    """

    def __init__(self, coding: NDArray[np.int8]) -> None:
        self.coding, self.n_classes = coding, coding.shape[1]

    @cached_property
    def sides(self) -> Sides:
        machines, classes = self.coding.nonzero()
        starts = machines.searchsorted(np.arange(len(self.coding) + 1))
        return Sides(starts, classes, self.coding[machines, classes].astype(np.float64))

    @cached_property
    def by_class(self) -> Any:
        """The code matrix, transposed and in CSR form."""
        starts, classes, signs = self.sides
        return sparse.csc_array((signs, classes, starts)).tocsr()

    def class_scores(self, scores: Floats) -> Floats:
        """Return a row of scores per class. The highest wins."""
        return scores

    def log_probabilities(self, log_odds: Floats) -> Floats:
        """Return a column per class."""
        return log_softmax(log_expit(log_odds.T), axis=1)

    def is_settled(self, scores: Floats, error: Floats, winners: Indices) -> Mask:
        """Tell where the winner stands however each score moves within its error."""
        least = (scores - error)[winners, np.arange(len(winners))]
        return np.count_nonzero(scores + error >= least, axis=0) == 1

    def predict(self, expansion: Expansion, X: Rows) -> Indices:
        """Return each row's class. Rows that a quick look cannot settle are scored in full."""
        classes = self._screen(expansion, X)
        doubtful = np.flatnonzero(classes == UNSETTLED)
        if len(doubtful):
            classes[doubtful] = expansion.decode(X[doubtful], self._winners)
        return classes

    def _screen(self, expansion: Expansion, X: Rows) -> Indices:
        """Return each row's class, or UNSETTLED, from scores that may be in float32."""
        return expansion.decode(X, self._winners, float32=True)

    def _winners(self, scores: Floats, error: Floats | float) -> Indices:
        best = self.class_scores(scores).argmax(axis=0)
        if not isinstance(error, np.ndarray):
            return best
        return np.where(self.is_settled(scores, error, best), best, UNSETTLED)


class OneVsOne(Scheme):
    """The pairs (0, 1), (0, 2), …, (1, 2), …, each positive for its later class.

    Votes decide, and scores break ties. With two classes this is the plain binary machine.
    """

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes

    @cached_property
    def sides(self) -> Sides:
        classes = np.arange(self.n_classes)
        pairs = np.argwhere(classes[:, np.newaxis] < classes).ravel()
        return Sides(np.arange(0, len(pairs) + 1, 2), pairs, np.arange(len(pairs)) % 2 * 2.0 - 1)

    @property
    def coding(self) -> NDArray[np.int8]:  # type: ignore[override]
        """It takes k³/2 bytes, so it is built only when it is asked for."""
        return self.by_class.T.astype(np.int8).toarray(order="C")

    def class_scores(self, scores: Floats) -> Floats:
        n_rows, n_opponents = scores.shape[1], self.n_classes - 1
        sums = self.by_class @ np.concatenate([np.sign(scores), scores], axis=1)
        votes, totals = (n_opponents + sums[:, :n_rows]) / 2, sums[:, n_rows:]
        return votes + totals / (3 * (np.abs(totals) + 1))  # Under a third of a vote, as in SVC.

    def log_probabilities(self, log_odds: Floats) -> Floats:
        if self.n_classes == 2:
            return log_expit(log_odds.T * [-1, 1])
        return np.log(coupled(expit(log_odds), self.n_classes))

    def _winners(self, scores: Floats, error: Floats | float) -> Indices:
        if len(scores) > 1:
            return super()._winners(scores, error)
        is_doubtful = np.abs(scores[0]) <= error[0] if isinstance(error, np.ndarray) else False
        return np.where(is_doubtful, UNSETTLED, scores[0] > 0)  # One vote needs no count.

    def is_settled(self, scores: Floats, error: Floats, winners: Indices) -> Mask:
        sides, n_classes = self.by_class, self.n_classes
        duels = sides.indices.reshape(n_classes, -1)[winners].T
        signs = sides.data.reshape(n_classes, -1)[winners].T
        columns = np.arange(len(winners))
        return np.all(signs * scores[duels, columns] > error[duels, columns], axis=0)


class Votes(OneVsOne):
    """The same pairs, whose votes count alone, as in LIBSVM. Each class's handicap breaks ties."""

    def __init__(self, pairs: OneVsOne, handicaps: Floats) -> None:
        self.n_classes, self.by_class, self._handicaps = pairs.n_classes, pairs.by_class, handicaps

    def class_scores(self, scores: Floats) -> Floats:
        return self.by_class @ np.where(scores < 0, -1.0, 1.0) - self._handicaps[:, np.newaxis]


class Hierarchical(Scheme):
    """A machine per fork, parents before children, each positive for its second branch."""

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

    def log_probabilities(self, log_odds: Floats) -> Floats:
        """A class's probability is the product along its path."""
        return log_expit(log_odds.T) @ (self.coding > 0) + log_expit(-log_odds.T) @ (
            self.coding < 0
        )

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


one_vs_one = lru_cache(4)(OneVsOne)
"""Models share it, since to lay out its pairs takes longer than to score a small fold."""

SCHEMES: dict[str, Any] = {
    "ovo": one_vs_one,
    "ovr": Scheme,
    "hierarchical": Hierarchical,
    "joint": Scheme,
}
"""Each takes its code matrix, but for `OneVsOne`."""


def coupled(later_wins: Floats, n_classes: int) -> Floats:
    """Couple the pairs by the second method of Wu, Lin and Weng (2004).

    With rᵢⱼ the probability of i, given i or j, minimise ΣΣ(rⱼᵢpᵢ − rᵢⱼpⱼ)² = 2pᵀQp with Σp = 1.
    There Qp is constant, and so is (Q + 11ᵀ)p, whose matrix is definite even if the pairs agree.
    """
    earlier, later = np.triu_indices(n_classes, 1)
    wins = np.clip(later_wins.T, LEAST_PAIR_PROBABILITY, 1 - LEAST_PAIR_PROBABILITY)
    r = np.zeros((len(wins), n_classes, n_classes))
    r[:, later, earlier], r[:, earlier, later] = wins, 1 - wins
    system, classes = 1 - r * r.transpose(0, 2, 1), np.arange(n_classes)
    system[:, classes, classes] += np.einsum("nji,nji->ni", r, r)
    p = np.linalg.solve(system, np.ones((len(wins), n_classes, 1)))[..., 0]
    return p / p.sum(axis=1, keepdims=True)
