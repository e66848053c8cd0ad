"""LIBSVM's manner for one-vs-one: its signs, its interleaved coefficients and its votes."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows, dense
from skl_svm.estimators.base import check_choice, check_flag, checked_random_state
from skl_svm.estimators.libsvm.base import LibsvmFace
from skl_svm.estimators.probability import ProbabilisticSVC
from skl_svm.fitting import ClassModel


class LibsvmClassifier(ProbabilisticSVC, LibsvmFace):
    """With three classes or more, a pair's machine is positive for its earlier class.

    Two classes, and the schemes that LIBSVM lacks, are laid out as in `SoftMarginSVC`.
    """

    decision_function_shape: str
    break_ties: bool
    random_state: Any

    @property
    def n_iter_(self) -> Indices:
        return self._model.report.n_iter.astype(np.int32)

    @property
    def coding_(self) -> NDArray[np.int8]:
        return -self._model.coding if _is_pairwise(self._model) else self._model.coding

    @property
    def probA_(self) -> Floats:
        sigmoids = self._model.sigmoids
        return np.empty(0) if sigmoids is None else -sigmoids[:, 0]

    @property
    def probB_(self) -> Floats:
        sigmoids, sign = self._model.sigmoids, 1 if self._model.multiclass == "ovo" else -1
        return np.empty(0) if sigmoids is None else sign * sigmoids[:, 1]

    @property
    def _wants_probability(self) -> Any:
        """scikit-learn's default, which its `get_params` passes on, means False."""
        return False if self.probability == "deprecated" else self.probability

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._check_shape()
        check_flag("break_ties", self.break_ties)
        if self.random_state is not None:
            checked_random_state(self.random_state)

    def _check_shape(self) -> None:
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        if self.decision_function_shape == "ovo" and self.multiclass != "ovo":
            raise ValueError('decision_function_shape="ovo" needs the pairs of multiclass="ovo".')

    def _to_public(self, name: str, array: Any) -> Any:
        if _is_pairwise(self._held):
            array = -(dense(array[_interleaved(self._held)]) if name == "dual_coef_" else array)
        return super()._to_public(name, array)

    def _from_public(self, name: str, array: Any) -> Any:
        if _is_pairwise(self._held):
            array = -dense(array)
            if name == "dual_coef_":
                places = tuple(each.ravel() for each in _interleaved(self._held))
                shape = self._held.machines.coefficients.shape
                array = sparse.csr_array((array.ravel(), places), shape)
        return super()._from_public(name, array)

    def decision_function(self, X: Any) -> Floats:
        """Return the scores, in float64.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel between new rows and the training rows.

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            With two classes f(x), which is positive for ``classes_[1]``. With more, a column per
            class, or by ``decision_function_shape="ovo"`` one per pair, which is positive for the
            pair's earlier class.
        """
        self._check_shape()
        if self.decision_function_shape == "ovo" and _is_pairwise(self._model):
            return self._answer(_pair_scores, X)
        return super().decision_function(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class. Unless `break_ties`, a tied vote goes to the earliest class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel between new rows and the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        model = self._model
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        by_votes_alone = _is_pairwise(model) and not self.break_ties
        return self._answer(partial(ClassModel.predict, by_votes_alone=by_votes_alone), X)


def _pair_scores(model: ClassModel, X: Rows) -> Floats:
    return model.machines.decode(X, lambda scores, _: -scores.T)


def _is_pairwise(model: Any) -> bool:
    return model.multiclass == "ovo" and len(model.classes) > 2


def _interleaved(model: Any) -> tuple[Indices, Indices]:
    """Return the machine and the support vector of each entry of LIBSVM's `dual_coef_`.

    A vector's column lists its coefficients against each of the other classes in turn.
    """
    assert isinstance(model, ClassModel)
    n_classes = len(model.present)
    own = np.repeat(np.arange(n_classes), model.machines.counts[model.present])
    rows, columns = np.indices((n_classes - 1, len(own)))
    other = rows + (rows >= own)
    earlier, later = np.minimum(own, other), np.maximum(own, other)
    return earlier * (2 * n_classes - earlier - 3) // 2 + later - 1, columns
