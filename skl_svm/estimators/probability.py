"""The probabilities of a classifier that is asked for them."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from skl_svm._runtime.arrays import Floats
from skl_svm._runtime.caller import default_errstate
from skl_svm.estimators.base import check_flag
from skl_svm.estimators.classifier import BaseSVC
from skl_svm.fitting import ClassModel, Settings


def _is_asked(estimator: "ProbabilisticSVC") -> bool:
    if not estimator._wants_probability:
        raise AttributeError("predict_proba is not available when probability=False.")
    return True


class ProbabilisticSVC(BaseSVC):
    """A classifier with the parameter `probability`."""

    probability: bool

    @property
    def _wants_probability(self) -> Any:
        return self.probability

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_flag("probability", self._wants_probability)

    def _settings(self) -> Settings:
        return replace(super()._settings(), probability=self._wants_probability)

    def _migrate(self, version: int) -> None:
        super()._migrate(version)
        if version < 2:
            self.probability = False

    @available_if(_is_asked)
    @default_errstate
    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class. Only ``probability=True`` has this method.

        Near a boundary, the likeliest class need not be that of `predict`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel between new rows and the training rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`. Each row sums to 1.
        """
        return np.exp(self.predict_log_proba(X))

    @available_if(_is_asked)
    @default_errstate
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of `predict_proba`, which is finite even where that underflows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel between new rows and the training rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A class that had no weight has −∞.
        """
        if self._model.sigmoids is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False. Fit again."
            )
        return self._answer(ClassModel.log_probabilities, X)
