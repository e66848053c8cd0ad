"""In how many directions a kernel curves, and features that span them.

A smooth kernel on few columns is nearly of low rank. A pivoted Cholesky factor of a sample shows
that, and one of all the rows then stands in for the kernel (Fine and Scheinberg, "Efficient SVM
training using low-rank kernel representations", 2001).
"""

import math
from dataclasses import replace

import numpy as np
from scipy import linalg

from skl_svm._runtime.arrays import EPSILON, Floats, Indices
from skl_svm.gram import ComputedGram, Gram
from skl_svm.lowrank.cholesky import pivoted_cholesky
from skl_svm.problems import Problem, Solution
from skl_svm.tiling import Features

# The kernel is judged on this many rows. A rank past this share of them says nothing of the rest.
_SAMPLE, _TELLING_SHARE = 768, 0.8
# A curvature under this share of tol/C hardly moves a score. One under this share of K is rounding.
_FLAT, _ROUNDING = 0.1, 16 * EPSILON


class Pivots:
    """The pivots of a sample of a Gram, down to the least that matters to a problem."""

    def __init__(self, gram: Gram, problem: Problem, tol: float) -> None:
        self._gram, self._problem = gram.centred(0), problem
        C = float(np.median(problem.upper - problem.lower))
        self._flat = max(_FLAT * tol / C, _ROUNDING * np.median(gram.scales.sizes) ** 2)
        rows = np.unique(np.linspace(0, len(gram) - 1, _SAMPLE).astype(np.intp))
        factor, _, rank, _ = linalg.lapack.dpstrf(self._gram.square(rows), tol=self._flat)
        n_steep = np.count_nonzero(factor.diagonal()[:rank] ** 2 * C * len(gram) > len(rows))
        self.rank = rank if 0 < rank <= _TELLING_SHARE * len(rows) else math.inf
        """About the number of features, or infinity if the sample cannot tell."""
        self.n_steep = n_steep if n_steep <= _TELLING_SHARE * len(rows) else math.inf
        """The directions in which all rows curve by over 1/C. Each keeps about a variable free."""

    def _block(self, rows: Indices | slice, columns: Indices) -> Floats:
        return self._gram.block(np.arange(len(self._gram))[rows], columns)

    def approximation(self, Q: Gram, start: Solution, most: int) -> tuple[Gram, Problem, Solution]:
        """Return the problem on the features, with targets that keep the gradient at `start`."""
        gram, problem, beta = self._gram, self._problem, start.beta
        diagonal, rounding = gram.diagonal(), _ROUNDING * gram.scales.sizes**2
        flat = self._flat * (_SAMPLE / len(gram)) ** 0.5  # The rows' errors add up in a score.
        flat = min(flat, diagonal.max() / 2)  # A kernel that is flat all over still gets a feature.
        rng = np.random.RandomState(0)
        Z = pivoted_cholesky(self._block, diagonal, rounding, most, rng, flat).columns.T
        Z = np.subtract(Z, np.median(Z[:: -(-len(Z) // _SAMPLE)], axis=0), order="C")
        low_rank = Q.rebuilt(ComputedGram.on_features(Features(Z)))
        problem = replace(problem, targets=problem.targets - Q.times(beta) + low_rank.times(beta))
        return low_rank, problem, start.with_weights(low_rank, problem)
