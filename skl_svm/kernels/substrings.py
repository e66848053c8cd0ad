"""Strings as vectors: how often each substring of one length occurs."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skl_svm._runtime.arrays import Rows

# Numbers are ranked through a table of up to this many entries for each, and else by sorting.
_TABLE_SIZE = 8


@dataclass(frozen=True)
class Substrings:
    strings: list[str]
    counts: Any
    """In CSR form, with a row for each string and a column for each word of the vocabulary."""
    vocabulary: NDArray[np.str_]
    """The substrings that occur, in order."""

    @classmethod
    def of(cls, rows: Rows, length: int) -> Self:
        strings = _strings(rows)
        letters = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), "<u4")
        sizes = np.fromiter(map(len, strings), np.intp, len(strings))
        n_each = np.maximum(sizes - length + 1, 0)
        bounds = np.concatenate([[0], n_each.cumsum()])
        starts = np.arange(bounds[-1]) + np.repeat(sizes.cumsum() - sizes - bounds[:-1], n_each)

        # A substring is a number, with a digit for each letter. Numbers sort faster than strings.
        digits, base = _ranks(letters, int(letters.max(initial=0)) + 1)
        numbers, limit = np.zeros(len(starts), np.int64), 1
        for position in range(length if len(starts) else 0):
            if limit * base >= 2**63:
                numbers, limit = _ranks(numbers, limit)
            numbers, limit = numbers * base + digits[starts + position], limit * base
        columns, n_words = _ranks(numbers, limit)

        examples = np.empty(n_words, np.intp)
        examples[columns] = starts
        words = letters[examples[:, np.newaxis] + np.arange(length)].view(f"<U{length}").ravel()
        counts = sparse.csr_array((np.ones(len(columns)), columns, bounds), (len(sizes), n_words))
        counts = counts.tocsc()  # This sorts each column by row, in one pass.
        counts.sum_duplicates()
        return cls(strings, counts.tocsr(), words)

    def like(self, rows: Rows, length: int) -> Self:
        """Return the substrings of some rows, without counting them if they are these again."""
        return self if _strings(rows) == self.strings else self.of(rows, length)

    def counts_of(self, vocabulary: NDArray[np.str_]) -> Any:
        """Return the counts of the words of another vocabulary."""
        if vocabulary is self.vocabulary:
            return self.counts
        places = vocabulary.searchsorted(self.vocabulary)
        is_known = vocabulary.searchsorted(self.vocabulary, side="right") > places
        known = self.counts[:, is_known]
        layout = places[is_known][known.indices], known.indptr
        return sparse.csr_array((known.data, *layout), (known.shape[0], len(vocabulary)))


def _strings(rows: Rows) -> list[str]:
    if rows.ndim == 2 and rows.shape[1] > 1:
        raise ValueError(
            f"Spectrum takes one string for each row, not {rows.shape[1]} columns. Choose the "
            "column of strings with on()."
        )
    strings = (rows.toarray() if sparse.issparse(rows) else rows).ravel().tolist()
    for string in strings:
        if not isinstance(string, str):
            raise ValueError(f"Spectrum takes one string for each row, not {string!r}.")
    return strings


def _ranks(numbers: NDArray[Any], limit: int) -> tuple[NDArray[Any], int]:
    """Return the place of each number below `limit` among the distinct ones, and their count."""
    if limit > _TABLE_SIZE * len(numbers):
        distinct, ranks = np.unique(numbers, return_inverse=True)
        return ranks, len(distinct)
    n_up_to = np.cumsum(np.bincount(numbers) > 0)
    return (n_up_to - 1)[numbers], int(n_up_to[-1])
