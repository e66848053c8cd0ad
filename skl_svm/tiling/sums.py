"""Σ term(xⱼ, zⱼ) as a pairwise quantity of the fused loop, where it cannot come from x·z."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm.kernels.points import Points
from skl_svm.kernels.rounding import LEAST_REMAINDER
from skl_svm.kernels.terms import Term
from skl_svm.tiling import sum_loops
from skl_svm.tiling.batch import Batch, Operand
from skl_svm.tiling.plain import RARE_COST
from skl_svm.tiling.products import rare_index, rare_rows
from skl_svm.tiling.sparse_loops import Table

# For each term: what names it to the loops, and its cost in multiply-adds of a matrix product.
_TERMS = {
    Term.ABSOLUTE_DIFFERENCE: (sum_loops.ABSOLUTE_DIFFERENCE, 2),
    Term.SQUARED_DIFFERENCE: (sum_loops.SQUARED_DIFFERENCE, 2),
    Term.CHI_SQUARED: (sum_loops.CHI_SQUARED, 8),
    Term.MINIMUM: (sum_loops.MINIMUM, 2),
}


@dataclass(frozen=True)
class TermSums:
    """Dense columns are summed in lanes, and rare ones go through an index."""

    term: Term
    n_dense: int
    is_indexed: bool
    leave_the_loop = True

    @classmethod
    def of(cls, term: Term, typical: Points) -> Self:
        return cls(term, typical.dense.shape[1], typical.sparse is not None)

    @property
    def cost(self) -> float:
        return _TERMS[self.term][1] * self.n_dense + RARE_COST * self.is_indexed

    def operand(self, points: Points) -> Operand:
        nothing = Table(np.zeros(len(points) + 1, np.intp), np.empty(0, np.uint32), np.empty(0), 0)
        return Operand(points, nothing, against_zero=points.rare_sums(lambda x: self.term(x, 0.0)))

    def write(self, number: int, left: Batch, right: Batch, target: Floats) -> None:
        """Write the formula's quantity, in rows of whole lanes."""
        term, ours, theirs = (
            _TERMS[self.term][0],
            *(b.source.operands[number] for b in (left, right)),
        )
        sum_loops.write_dense(
            term, ours.points.dense, left.rows, theirs.points.dense, right.rows, target
        )
        if self.is_indexed:
            sum_loops.add_rare(
                term,
                (rare_rows(left, number), left.rows, ours.against_zero),
                (rare_rows(right, number), right.rows, theirs.against_zero),
                rare_index(right, number, np.float64),
                LEAST_REMAINDER,
                target,
            )
