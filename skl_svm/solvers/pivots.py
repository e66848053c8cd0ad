"""In how many directions a kernel curves, and features that span them.

A smooth kernel on few columns is nearly of low rank. A pivoted Cholesky factor of a sample shows
that, and its pivots are landmarks for Nyström's features (Fine and Scheinberg, "Efficient SVM
training using low-rank kernel representations", 2001).
"""

import math
from dataclasses import replace

import numpy as np
from scipy import linalg

from skl_svm._runtime.arrays import EPSILON
from skl_svm.gram import ComputedGram, Gram
from skl_svm.problems import Problem, Solution
from skl_svm.tiling import Features

# The kernel is judged on this many rows. A rank past this share of them says nothing of the rest.
_SAMPLE, _TELLING_SHARE = 768, 0.8
# A curvature under this share of tol/C hardly moves a score. One under this share of K is rounding.
_FLAT, _ROUNDING = 0.1, 100 * EPSILON


class Pivots:
    """The pivots of a sample of a Gram, down to the least that matters to a problem."""

    def __init__(self, gram: Gram, problem: Problem, tol: float) -> None:
        self._gram, self._problem = gram, problem
        self._C = float(np.median(problem.upper - problem.lower))
        rows = np.unique(np.linspace(0, len(gram) - 1, _SAMPLE).astype(np.intp))
        self._origin = rows[gram.scales.sizes[rows].argmin()]
        K = gram.square(np.append(rows, self._origin))
        K = K[:-1, :-1] - K[-1, :-1] - K[:-1, -1:] + K[-1, -1]
        flat = max(_FLAT * tol / self._C, _ROUNDING * np.median(gram.scales.sizes) ** 2)
        factor, order, rank, _ = linalg.lapack.dpstrf(K, tol=flat, lower=True)
        self._factor, self._landmarks = factor[:rank, :rank], rows[order[:rank] - 1]
        self._most_told = _TELLING_SHARE * len(rows)

    @property
    def rank(self) -> float:
        """The number of features, or infinity if the sample cannot tell."""
        return len(self._landmarks) if 0 < len(self._landmarks) <= self._most_told else math.inf

    @property
    def n_steep(self) -> float:
        """The directions that curve by more than 1/C. Each keeps about one variable free."""
        count = np.count_nonzero(self._factor.diagonal() ** 2 * self._C > 1)
        return int(count) if count <= self._most_told else math.inf

    def approximation(self, Q: Gram, start: Solution) -> tuple[Gram, Problem, Solution]:
        """Return the problem on the features, with targets that keep the gradient at `start`."""
        K = self._gram.block(np.append(self._landmarks, self._origin))
        K = K[:-1] - K[-1] - K[:-1, [self._origin]] + K[-1, self._origin]
        Z = linalg.solve_triangular(self._factor, K, lower=True).T.copy()
        low_rank = Q.rebuilt(
            ComputedGram.on_features(Features(Z - np.median(Z[:: -(-len(Z) // _SAMPLE)], axis=0)))
        )
        problem, beta = self._problem, start.beta
        problem = replace(problem, targets=problem.targets - Q.times(beta) + low_rank.times(beta))
        return low_rank, problem, start.with_weights(low_rank, problem)
