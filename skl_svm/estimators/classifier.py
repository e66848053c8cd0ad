"""What all kernel classifiers share."""

from typing import Any, ClassVar

from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from skl_svm._runtime.arrays import Floats
from skl_svm.estimators.base import check_choice
from skl_svm.estimators.fitted import shown
from skl_svm.estimators.inputs import checked_targets
from skl_svm.estimators.kernel_estimator import KernelEstimator
from skl_svm.fitting import ClassModel, Labels, Settings
from skl_svm.multiclass import SCHEMES


class BaseSVC(ClassifierMixin, KernelEstimator):
    """A scheme's machines. A subclass gives the constructor and the objective."""

    multiclass: str
    hierarchy: Any
    class_weight: dict[Any, float] | str | None = None

    _model_kind = ClassModel
    _schemes: ClassVar[tuple[str, ...]] = tuple(SCHEMES)

    classes_ = shown("classes")
    class_weight_ = shown("class_weight")
    coding_ = shown("coding")
    multiclass_ = shown("multiclass")
    n_iter_ = shown("report.n_iter")

    @property
    def margin_(self) -> float | Floats:
        margins = self._model.report.margins
        return float(margins[0]) if len(self.classes_) == 2 else margins

    @property
    def hierarchy_(self) -> Any:
        if self._model.hierarchy is None:
            raise AttributeError('Only a fit with multiclass="hierarchical" has a hierarchy_.')
        return self._model.hierarchy

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("multiclass", self.multiclass, self._schemes)

    def _targets(self, y: Any, sample_weight: Any, n_rows: int) -> Labels:
        return checked_targets(y, sample_weight, self.class_weight, n_rows)

    def _settings(self) -> Settings:
        return Settings(self._objective(), self.solver, self.multiclass, self.hierarchy)

    def decision_function(self, X: Any) -> Floats:
        """Return the scores, in float64.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel between new rows and the training rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes f(x), which is positive for ``classes_[1]``. With more, a column per
            class, of which `predict` takes the highest.
        """
        return self._answer(ClassModel.class_scores, X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel between new rows and the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._answer(ClassModel.predict, X)
