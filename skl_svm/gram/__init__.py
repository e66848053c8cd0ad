"""A kernel's matrix on some rows. Solvers see nothing else of the kernel or of the data."""

from skl_svm.gram.base import SMALL_ROWS, Gram, StoredGram
from skl_svm.gram.cached import cached, shared
from skl_svm.gram.computed import ComputedGram, Split
from skl_svm.gram.hessian import Contrasts, Variables
from skl_svm.gram.ridged import Ridged

__all__ = [
    "SMALL_ROWS",
    "ComputedGram",
    "Contrasts",
    "Gram",
    "Ridged",
    "Split",
    "StoredGram",
    "Variables",
    "cached",
    "shared",
]
