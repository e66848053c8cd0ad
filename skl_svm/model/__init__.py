"""The fitted model, which scoring, pickles, ONNX, `certify` and the plots all read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from skl_svm._runtime.arrays import Floats, Indices, Rows, spans
from skl_svm._runtime.memory import check_memory
from skl_svm.kernels import Kernel
from skl_svm.model.expansion import Expansion
from skl_svm.model.hyperplanes import Hyperplanes
from skl_svm.model.report import Report
from skl_svm.model.schemes import Scheme, Tree, Votes
from skl_svm.tiling import TILE_SIDE

__all__ = ["Ball", "Classes", "Expansion", "Hyperplanes", "Model", "Report"]


@dataclass(frozen=True, eq=False)
class Classes:
    """How a classifier reads its machines' scores."""

    labels: NDArray[Any]
    weights: Floats
    present: Indices
    """The classes that had weight. The scheme knows only those."""
    multiclass: str
    scheme: Scheme
    hierarchy: Tree = None
    """Nested pairs of labels, if a hierarchy was asked for."""
    sigmoids: Floats | None = None
    """A row (a, c) for each machine: its log-odds are af + c."""
    temperature: float = 1.0
    """The power to which the scheme's probabilities are raised."""
    precedence: Indices | None = None
    """The classes in the order in which they win a tie of votes alone, unless that is their own."""

    @property
    def handicaps(self) -> Floats:
        """Less than a vote for each class, which puts them in the order of precedence."""
        k = len(self.present)
        return (np.arange(k) if self.precedence is None else self.precedence.argsort()) / k

    @property
    def is_pairwise(self) -> bool:
        return self.multiclass == "ovo" and len(self.labels) > 2

    @cached_property
    def coding(self) -> NDArray[np.int8]:
        """The scheme's code matrix, with a column for each of the user's classes."""
        shape = len(self.scheme.sides.starts) - 1, len(self.labels)
        cure = "The machines of one-vs-one are in the order of itertools.combinations(classes_, 2)."
        check_memory(2 * shape[0] * shape[1], f"To build coding_, of shape {shape},", cure)
        coding = np.zeros(shape, np.int8)
        coding[:, self.present] = self.scheme.coding
        return coding

    def scores(self, scores: Floats) -> Floats:
        """Return a column per class, or for two classes the one machine's score."""
        if len(self.labels) == 2:
            return scores[0]
        present = self.scheme.class_scores(scores).T
        # A class that had no weight comes last in every row.
        result = np.repeat(present.min(axis=1, keepdims=True) - 1, len(self.labels), axis=1)
        result[:, self.present] = present
        return result

    def log_probabilities(self, scores: Floats) -> Floats:
        """Return a column for each class that is present."""
        a, c = np.hsplit(cast(Floats, self.sigmoids), 2)
        found = self.scheme.log_probabilities(a * scores + c)
        return found if self.temperature == 1 else log_softmax(self.temperature * found, axis=1)


@dataclass(frozen=True)
class Ball:
    """A ball about c = Σβⱼφ(zⱼ)/Σβ. Distances do not depend on the origin, so K serves for k."""

    radius: float
    diagonal: float | None = None
    """A precomputed kernel's k(x, x), if it is the same for all training rows."""
    total: float | None = None
    """Σβ, if the coefficients have been replaced by fewer."""


def uncrossed(scores: Floats, quantiles: Floats) -> Floats:
    """Put each row's scores in the order of their quantiles, which can only lower the loss."""
    return np.sort(scores, axis=1)[:, quantiles.argsort().argsort()]


@dataclass(frozen=True, eq=False)
class Model:
    """Machines, how their fit went, and what turns their scores into answers."""

    expansion: Expansion
    report: Report
    classes: Any = None
    """A classifier's `Classes`."""
    epsilon: Any = None
    """The radius of a regressor's tube, or of each machine's."""
    ball: Ball | None = None
    quantiles: Any = None
    """A number, or an array with one for each machine."""

    def scores(self, X: Rows, diagonal: Floats | None = None) -> Floats:
        """Return the decision function. `diagonal` is k(x, x), for a precomputed kernel's ball."""
        if self.classes is not None:
            return self.expansion.decode(X, lambda scores, _: self.classes.scores(scores))
        if np.ndim(self.quantiles):
            return uncrossed(self.machine_scores(X), self.quantiles)
        scores = self.expansion.decode(X, lambda f, _: f[0] if len(f) == 1 else f.T)
        if self.ball is None:
            return scores
        if isinstance(self.expansion.kernel, Kernel):
            if diagonal is not None:
                raise ValueError('diagonal applies only to kernel="precomputed".')
            blocks = spans(X.shape[0], 16 * TILE_SIDE)
            diagonal = np.concatenate([self.expansion.space.diagonal(X[at]) for at in blocks])
        elif diagonal is None and self.ball.diagonal is None:
            raise ValueError(
                "A distance needs k(x, x), which this precomputed kernel varies from row to row. "
                "Pass it for the new rows, as in predict(K, diagonal=...)."
            )
        own = self.ball.diagonal if diagonal is None else diagonal
        return 2 * scores / self.total - own

    @property
    def total(self) -> float:
        """A ball's Σβ."""
        return cast(Ball, self.ball).total or float(self.expansion.coefficients.sum())

    def machine_scores(self, X: Rows) -> Floats:
        """Return a column per machine."""
        return self.expansion.decode(X, lambda scores, _: scores.T)

    def predict(self, X: Rows, *, by_votes_alone: bool = False) -> NDArray[Any]:
        """Return each row's label. By the votes of pairs alone, a tie goes by precedence."""
        classes = self.classes
        scheme = Votes(classes.scheme, classes.handicaps) if by_votes_alone else classes.scheme
        with self.expansion.team(X):
            return classes.labels[classes.present[scheme.predict(self.expansion, X)]]

    def log_probabilities(self, X: Rows) -> Floats:
        """Return a column per class."""
        classes = self.classes
        result = np.full((X.shape[0], len(classes.labels)), -np.inf)
        result[:, classes.present] = self.expansion.decode(
            X, lambda scores, _: classes.log_probabilities(scores)
        )
        return result
