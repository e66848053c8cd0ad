"""A kernel bound to rows. Solvers see nothing else of the kernel or of the data."""

from skl_svm.gram.base import SMALL_ROWS, Gram, Part
from skl_svm.gram.cached import cached
from skl_svm.gram.choice import gram_of
from skl_svm.gram.computed import ComputedGram
from skl_svm.gram.linear import LinearGram
from skl_svm.gram.repeated import repeated
from skl_svm.gram.stored import StoredGram, precomputed, shared, stored

__all__ = [
    "SMALL_ROWS",
    "ComputedGram",
    "Gram",
    "LinearGram",
    "Part",
    "StoredGram",
    "cached",
    "gram_of",
    "precomputed",
    "repeated",
    "shared",
    "stored",
]
