"""Which row each variable of a problem belongs to, and so how its Hessian Q follows from K."""

from dataclasses import dataclass

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram, repeated


@dataclass(frozen=True)
class Variables:
    """Q is the Gram of the variables' rows, and a row's coefficient is the sum of its variables."""

    rows: Indices | None = None
    """None where variable i is row i's."""

    def hessian(self, gram: Gram) -> Gram:
        """Return Q."""
        return gram if self.rows is None else repeated(gram, self.rows)

    def coefficients(self, beta: Floats, n_rows: int) -> Floats:
        """Return the coefficient of each row's kernel in the score."""
        return beta if self.rows is None else np.bincount(self.rows, beta, n_rows)

    def of_rows(self, values: Floats) -> Floats:
        """Return the value of each variable's row."""
        return values if self.rows is None else values[self.rows]
