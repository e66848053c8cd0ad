"""What the regressors share."""

from typing import Any

from sklearn.base import RegressorMixin

from skl_svm._runtime.arrays import Floats
from skl_svm.estimators.inputs import checked_responses
from skl_svm.estimators.libsvm.base import LibsvmFace
from skl_svm.fitting import Responses, TubeModel


class BaseSVR(RegressorMixin, LibsvmFace):
    """One machine, whose score is the prediction."""

    _model_kind = TubeModel

    def _targets(self, y: Any, sample_weight: Any, n_rows: int) -> Responses:
        return checked_responses(y, sample_weight, n_rows)

    def predict(self, X: Any) -> Floats:
        """Return f(x), in float64.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel between new rows and the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._answer(TubeModel.scores, X)
