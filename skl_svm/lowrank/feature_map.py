"""What a map from rows to explicit features provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from skl_svm._runtime.arrays import Floats, Rows, spans
from skl_svm._runtime.threads import parallel_map
from skl_svm.kernels import Kernel
from skl_svm.kernels.rows import OVERFLOW
from skl_svm.prepare import Choices
from skl_svm.prepare.frame import Frames
from skl_svm.tiling import TILE_SIDE
from skl_svm.tiling.rounding import diagonal

# A pass over many rows takes this many at a time.
PASS_ROWS = 4096


@dataclass(frozen=True)
class FeatureMap(ABC):
    """The coordinates φ(x) of x's projection onto some landmarks' span, in the feature space.

    So φ(x)·φ(z) is the Nyström approximation of k(x, z), and is exact where z is a landmark.
    """

    kernel: Kernel
    choices: Choices
    landmarks: Rows
    projection: Floats
    """A row for each feature."""

    def __len__(self) -> int:
        return len(self.projection)

    def __call__(self, X: Rows) -> Floats:
        """Return a row of features for each row of `X`: float32 if it is, and else float64."""
        dtype = np.float32 if X.dtype == np.float32 else np.float64
        features = np.empty((X.shape[0], len(self)), dtype)

        def fill(span: slice) -> None:
            rows = X[span].astype(self.landmarks.dtype, copy=False)
            with np.errstate(over="ignore", invalid="ignore"):
                self._write(rows, features[span], len(features))
            if not np.isfinite(features[span]).all():
                raise ValueError(OVERFLOW)

        parallel_map(fill, spans(len(features), 2 * TILE_SIDE))
        return features

    @abstractmethod
    def _write(self, X: Rows, features: Floats, n_rows: int) -> None:
        """Write the features of `X`, one block of a job of `n_rows`."""

    @abstractmethod
    def residuals(self, X: Rows, whole: Floats) -> tuple[Floats, Floats]:
        """Return k(x, x) − ‖φ(x)‖² for each row, and below what size that earns no landmark."""


def kernel_diagonal(kernel: Kernel, X: Rows) -> Floats:
    """Return k(x, x) for each of any number of rows."""

    def of_block(span: slice) -> Floats:
        formula = kernel._recorded()
        return diagonal(formula, Frames(X[span]).place(formula, X[span])).values

    values = np.concatenate(parallel_map(of_block, spans(X.shape[0], 4 * PASS_ROWS)))
    with np.errstate(over="ignore", invalid="ignore"):
        if not np.isfinite(values.sum()):
            raise ValueError(OVERFLOW)
    return values
