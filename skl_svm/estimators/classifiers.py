"""What all kernel classifiers share, and the soft and the hard margin."""

import math
from dataclasses import field, replace
from functools import partial
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from skl_svm._runtime.arrays import Floats, Rows
from skl_svm._runtime.caller import default_errstate
from skl_svm.estimators.base import check_choice, check_flag
from skl_svm.estimators.callbacks import Monitor
from skl_svm.estimators.declarations import declared
from skl_svm.estimators.inputs import checked_targets
from skl_svm.estimators.machine import KernelMachine, shown
from skl_svm.fitting import Labels, Settings, Targets
from skl_svm.fitting.classification import narrowed_until_separable
from skl_svm.kernels import Gaussian, Kernel
from skl_svm.model import Model
from skl_svm.model.schemes import SCHEMES
from skl_svm.solvers.budget import Budget


def _offers_probabilities(estimator: "BaseSVC") -> bool:
    if not estimator._wants_probability:
        raise AttributeError("predict_proba is not available when probability=False.")
    return True


@declared
class BaseSVC(ClassifierMixin, KernelMachine):
    """The machines of a multiclass scheme, of which two classes need only one."""

    multiclass: str = "ovo"
    hierarchy: Any = None
    class_weight: dict[Any, float] | str | None = None
    probability: bool = False

    _machine = "classifier"
    _schemes: ClassVar[tuple[str, ...]] = tuple(SCHEMES)

    classes_ = shown("classes.labels")
    class_weight_ = shown("classes.weights")
    coding_ = shown("classes.coding")
    multiclass_ = shown("classes.multiclass")
    n_iter_ = shown("report.n_iter")

    @property
    def margin_(self) -> float | Floats:
        margins = self._model.report.margins
        return float(margins[0]) if len(self.classes_) == 2 else margins

    @property
    def hierarchy_(self) -> Any:
        if self._model.classes.hierarchy is None:
            raise AttributeError('Only a fit with multiclass="hierarchical" has a hierarchy_.')
        return self._model.classes.hierarchy

    @property
    def _wants_probability(self) -> Any:
        """scikit-learn's default, which its `get_params` passes on, means False."""
        return False if self._is_libsvm and self.probability == "deprecated" else self.probability

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("multiclass", self.multiclass, self._schemes)
        check_flag("probability", self._wants_probability)
        if self.multiclass == "joint" and self._settings().is_squared:
            raise ValueError('multiclass="joint" has only loss="hinge". Use "ovr" or "ovo".')

    def _targets(self, y: Any, sample_weight: Any, n_rows: int) -> Labels:
        return checked_targets(y, sample_weight, self.class_weight, n_rows)

    def _settings(self) -> Settings:
        layout = {"multiclass": self.multiclass, "hierarchy": self.hierarchy}
        return replace(super()._settings(), probability=self._wants_probability, **layout)

    def decision_function(self, X: Any) -> Floats:
        """Return the scores, in float64.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes f(x), which is positive for ``classes_[1]``. With more, a column per
            class, of which `predict` takes the highest.
        """
        return self._answer(Model.scores, X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._answer(Model.predict, X)

    @available_if(_offers_probabilities)
    @default_errstate
    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class. Only ``probability=True`` has this method.

        Near a boundary, the likeliest class need not be that of `predict`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`. Each row sums to 1.
        """
        return np.exp(self.predict_log_proba(X))

    @available_if(_offers_probabilities)
    @default_errstate
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of `predict_proba`, which is finite even where that underflows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A class that had no weight has −∞.
        """
        if self._model.classes.sigmoids is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False. Fit again."
            )
        return self._answer(Model.log_probabilities, X)


@declared
class SoftMarginSVC(BaseSVC):
    """Support vector classifier that lets rows into the margin, at a price.

    It minimises ½‖w‖² + C Σ sᵢ max(0, 1 − yᵢf(xᵢ)), with an intercept that is not penalised.

    Parameters
    ----------
    C, loss, kernel, sigma, gamma, degree, coef0, multiclass, hierarchy, solver, tol, max_iter,
    max_time, class_weight, probability, cache_size, warm_start, verbose

    Attributes
    ----------
    classes_, class_weight_, kernel_, support_, support_vectors_, n_support_, dual_coef_,
    intercept_, coef_, coding_, margin_, hierarchy_, certificate_, n_iter_, solver_, multiclass_,
    n_features_in_, feature_names_in_

    See Also
    --------
    HardMarginSVC : The same with no slack.
    SoftMarginSVCCV : The same with C and the kernel chosen by cross-validation.

    Examples
    --------
    >>> from skl_svm import SoftMarginSVC
    >>> model = SoftMarginSVC(kernel="linear").fit([[0], [1], [3], [4]], ["a", "a", "b", "b"])
    >>> model.decision_function([[1], [2.5]]).round(6)
    array([-1. ,  0.5])
    >>> model.support_.tolist(), model.certificate_.converged
    ([1, 2], True)
    """

    C: float = field(default=1.0, kw_only=False)
    loss: str = "hinge"
    warm_start: bool = False

    def _check_parameters(self) -> None:
        if isinstance(self.C, Real) and math.inf == self.C:
            raise ValueError("C must be finite. For an infinite C, use HardMarginSVC.")
        super()._check_parameters()


@declared
class HardMarginSVC(BaseSVC):
    """Support vector classifier that keeps every row out of the widest possible margin.

    It minimises ½‖w‖² subject to yᵢf(xᵢ) ≥ 1, and raises `NotSeparableError` where that cannot
    be met.

    Parameters
    ----------
    kernel
    sigma : float, default=None
        The width in exp(−‖x − z‖²/σ²). By default σ² starts as the sum of the column variances,
        and σ is halved until the classes separate within a limit of work; `kernel_` shows where it
        ended. A width that you give is never changed, and has no such limit. Sparse input needs
        one, or another kernel.
    gamma, degree, coef0, multiclass, hierarchy, solver, tol, max_iter, max_time, cache_size,
    verbose

    Attributes
    ----------
    classes_
    class_weight_ : ndarray of shape (n_classes,)
        All 1: a hard margin has no use for weights.
    kernel_, support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, coding_,
    margin_, hierarchy_, certificate_, n_iter_, solver_, multiclass_, n_features_in_,
    feature_names_in_

    See Also
    --------
    SoftMarginSVC : For classes that overlap.

    Examples
    --------
    >>> from skl_svm import HardMarginSVC
    >>> model = HardMarginSVC(kernel="linear").fit([[0, 0], [2, 2], [3, 4]], [-1, 1, 1])
    >>> model.coef_.round(6), round(model.margin_, 6)
    (array([[0.5, 0.5]]), 1.414214)
    """

    # A hard margin takes neither of these.
    class_weight: None = field(default=None, init=False)
    probability: bool = field(default=False, init=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self._kernel_choice.is_default_gaussian
        return tags

    def _training_rows(self, X: Any) -> Rows:
        rows = super()._training_rows(X)
        if sparse.issparse(rows) and self._kernel_choice.is_default_gaussian:
            raise ValueError(
                "For sparse input, HardMarginSVC needs you to choose a kernel or a width: "
                'kernel="linear", or sigma=... Or use SoftMarginSVC.'
            )
        return rows

    def _fit(
        self, kernel: Kernel | str, X: Rows, targets: Targets, budget: Budget, monitor: Monitor
    ) -> Model:
        fit = partial(super()._fit, X=X, targets=targets, budget=budget, monitor=monitor)
        if not (self._kernel_choice.is_default_gaussian and isinstance(kernel, Gaussian)):
            return fit(kernel)
        monitor.stage.begin(None)  # Each try has machines of its own.
        return narrowed_until_separable(fit, kernel, budget, X.shape[0])
