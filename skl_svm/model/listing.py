"""LIBSVM's layout of one-vs-one, which `SVC` shows and its model files hold."""

from typing import NamedTuple

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices


class Listing(NamedTuple):
    """Classes in some order. A pair's score is positive for the one that is listed first.

    Each method returns our machines, and the signs that turn their scores into the pairs'.
    """

    order: Indices

    def pairs(self) -> tuple[Indices, Floats]:
        """The first with the second, the first with the third, and so on."""
        return self._between(*np.triu_indices(len(self.order), 1))

    def rivals(self, own: Indices) -> tuple[Indices, Floats]:
        """A row for each vector, whose class is listed at `own`: against each other in turn."""
        own, places = own[:, np.newaxis], np.arange(len(self.order) - 1)
        other = places + (places >= own)
        return self._between(np.minimum(own, other), np.maximum(own, other))

    def _between(self, first: Indices, second: Indices) -> tuple[Indices, Floats]:
        a, b = self.order[first], self.order[second]
        earlier, later = np.minimum(a, b), np.maximum(a, b)
        machines = earlier * (2 * len(self.order) - earlier - 3) // 2 + later - 1
        return machines, np.where(a > b, 1.0, -1.0)
