"""What the novelty detectors share."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from skl_svm.estimators.inputs import checked_responses
from skl_svm.estimators.libsvm.base import LibsvmFace, check_nu
from skl_svm.fitting import Responses


class BaseDetector(OutlierMixin, LibsvmFace):
    """One machine on rows without labels, whose score is negative outside."""

    nu: float

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If this fails or is interrupted, the last model stays as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or the square Gram matrix, with ``kernel="precomputed"``, or any sequence of objects
            that the kernel takes.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            An integer weight is the same as repeating the row, and 0 as leaving it out.

        Returns
        -------
        self
        """
        return super().fit(X, y, sample_weight)

    def _check_parameters(self) -> None:
        check_nu(self.nu)
        super()._check_parameters()

    def _targets(self, y: Any, sample_weight: Any, n_rows: int) -> Responses:
        return checked_responses(np.zeros(n_rows), sample_weight, n_rows)
