"""`LinearSVC` and `LinearSVR`, whose models are plain weights that users may edit."""

from dataclasses import field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skl_svm._runtime.arrays import Floats, dense
from skl_svm.estimators import inputs
from skl_svm.estimators.base import check_choice, check_positive
from skl_svm.estimators.declarations import declared
from skl_svm.estimators.fit import Machine
from skl_svm.estimators.hyperplanes import linear_classes, linear_scores
from skl_svm.estimators.releases import as_sparse
from skl_svm.fitting import Settings, Targets
from skl_svm.model import Hyperplanes, Report, storage
from skl_svm.prepare.origin import Origin
from skl_svm.problems.certificate import Certificate


@declared
class LinearMachine(Machine):
    """Machines on the columns of X, which need no kernel and keep no row."""

    tol: float = 1e-4
    fit_intercept: bool = True
    intercept_scaling: float | None = None

    kernel: Any = field(default="linear", init=False)
    sigma: None = field(default=None, init=False)
    gamma: None = field(default=None, init=False)
    degree: int = field(default=1, init=False)
    coef0: float = field(default=0.0, init=False)
    solver: str = field(default="auto", init=False)
    cache_size: float = field(default=1024, init=False)

    @property
    def certificate_(self) -> Certificate:
        check_is_fitted(self, "_report")
        return Report(**self._report).certificate

    def _check_parameters(self) -> None:
        check_positive("C", getattr(self, "C", 1))
        scaling = self.intercept_scaling
        if self.fit_intercept and scaling is not None:
            check_positive("intercept_scaling", scaling)
        super()._check_parameters()

    def _settings(self) -> Settings:
        scaling = self.intercept_scaling if self.fit_intercept else 0
        given: Any = {"intercept_scaling": None if scaling is None else float(scaling)}
        return replace(super()._settings(), is_linear_model=True, **given)

    def _hold(self, model: Hyperplanes) -> None:
        is_one_number = model.labels is None and len(model.weights) == 1
        self.coef_: Any = model.weights[0] if is_one_number else model.weights
        self.intercept_: Any = model.intercepts if self.fit_intercept else 0.0
        self.dual_coef_, self.n_iter_ = model.coefficients, int(model.report.n_iter.max())
        self._report = storage.stored(model.report)
        if model.labels is not None:
            self.classes_ = model.labels

    @property
    def _earlier(self) -> Hyperplanes | None:
        if not hasattr(self, "dual_coef_"):
            return None
        weights = np.atleast_2d(dense(self.coef_))
        intercepts = self.intercept_ + np.zeros(len(weights))
        return Hyperplanes(weights, intercepts, self.dual_coef_, Report(**self._report))


@declared
class BaseLinearSVC(ClassifierMixin, LinearMachine):
    """A score for each class or label, or for two classes one."""

    penalty: str = "l2"
    loss: str = "squared_hinge"
    multi_class: str = "ovr"
    class_weight: dict[Any, float] | str | None = None

    _machine = "classifier"

    def decision_function(self, X: Any) -> Floats:
        """Return the scores Wx + b.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            With two classes, a positive score stands for ``classes_[1]``.
        """
        return linear_scores(self, X)

    def predict(self, X: Any) -> Any:
        """Return the class with the highest score, or all labels whose score is positive.

        Returns
        -------
        ndarray of shape (n_samples,), or a matrix of the kind that y was
        """
        scores = linear_scores(self, X)
        if (like := getattr(self, "label_matrix_", None)) is None:
            return linear_classes(self.classes_, scores)
        labels = (scores > 0).astype(like.dtype)
        return type(like)(labels) if sparse.issparse(like) else labels

    def sparsify(self) -> Self:
        """Make `coef_` a sparse matrix, which saves memory and time under ``penalty="l1"``."""
        check_is_fitted(self)
        self.coef_ = as_sparse(self.coef_)
        return self

    def densify(self) -> Self:
        """Undo `sparsify`."""
        check_is_fitted(self)
        self.coef_ = dense(self.coef_)
        return self

    def _settings(self) -> Settings:
        settings = replace(super()._settings(), multiclass=self.multi_class)
        if self.multi_class == "crammer_singer":
            return replace(settings, is_squared=False)
        return replace(settings, is_l1=self.penalty == "l1")

    def _targets(self, y: Any, sample_weight: Any, n_rows: int) -> Targets:
        return inputs.checked_targets(y, sample_weight, self.class_weight, n_rows)


@declared
class LinearSVC(BaseLinearSVC):
    """Linear support vector classifier with the arguments of `sklearn.svm.LinearSVC`.

    It minimises ½‖w‖² + C Σ sᵢ max(0, 1 − yᵢf(xᵢ))², or the same with ‖w‖₁ or with the plain hinge.
    Columns need no scaling. A matrix y of 0 and 1, dense or sparse, fits a machine for each label.

    Parameters
    ----------
    penalty, loss, dual, tol, C, multi_class, fit_intercept, intercept_scaling, class_weight,
    verbose, random_state, max_iter, max_time
    warm_start : bool, default=False
        Whether `fit` goes on from the last solution, if X has the same shape. The optimum is the
        same either way.

    Attributes
    ----------
    classes_
    coef_ : ndarray of shape (1, n_features) for two classes, else (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,), or 0.0 without `fit_intercept`
    dual_coef_ : sparse array of shape (n_machines, n_samples)
        Each training row's αy. Only `certify` and `warm_start` read it, so it may be deleted.
    label_matrix_ : ndarray or sparse matrix of shape (0, n_labels)
        If y was a matrix, its kind and its type.
    n_iter_ : int
        The most sweeps and Newton steps that any machine took.
    certificate_, n_features_in_, feature_names_in_

    See Also
    --------
    LinearSVCCV : The same with C chosen by cross-validation.
    l1_min_c : The C from which ``penalty="l1"`` uses any column.

    Examples
    --------
    >>> from skl_svm import LinearSVC
    >>> model = LinearSVC("l1").fit([[0, 5], [2, 5], [0, 6], [2, 6]], ["a", "b", "a", "b"])
    >>> model.coef_.round(6), model.intercept_.round(6), model.certificate_.converged
    (array([[0.875, 0.   ]]), array([-0.875]), True)
    """

    penalty: str = field(default="l2", kw_only=False)
    loss: str = field(default="squared_hinge", kw_only=False)
    dual: str | bool = "auto"
    C: float = 1.0
    random_state: Any = None
    warm_start: bool = False

    def _targets(self, y: Any, sample_weight: Any, n_rows: int) -> Targets:
        if not inputs.is_matrix(y):
            return super()._targets(y, sample_weight, n_rows)
        if self.multi_class != "ovr":
            raise ValueError('A matrix of labels needs multi_class="ovr".')
        self.label_matrix_ = y.tocsr()[:0] if sparse.issparse(y) else np.asarray(y)[:0].copy()
        return inputs.checked_label_matrix(y, sample_weight, self.class_weight, n_rows)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self.multi_class == "ovr"
        return tags


@declared
class BaseLinearSVR(RegressorMixin, LinearMachine):
    """One machine, whose score is the prediction."""

    loss: str = "epsilon_insensitive"

    _machine = "regressor"

    def predict(self, X: Any) -> Floats:
        """Return w·x + b.

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_targets) after a matrix y
        """
        return linear_scores(self, X)


@declared
class LinearSVR(BaseLinearSVR):
    """Linear support vector regressor with the arguments of `sklearn.svm.LinearSVR`.

    It minimises ½‖w‖² + C Σ sᵢ max(0, |yᵢ − f(xᵢ)| − ε), or the same with that loss squared.

    Parameters
    ----------
    epsilon : float, default=0.0
        The tube's radius, in the units of y. Errors within it cost nothing.
    tol, C, loss, fit_intercept, intercept_scaling, dual, verbose, random_state, max_iter, max_time
    warm_start : bool, default=False
        Whether `fit` goes on from the last solution, if X has the same shape.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,), or (n_targets, n_features) after a matrix y
    intercept_ : ndarray of shape (1,), or 0.0 without `fit_intercept`
    dual_coef_ : sparse array of shape (1, n_samples)
        Each training row's β. Only `certify` and `warm_start` read it, so it may be deleted.
    n_iter_ : int
    certificate_, n_features_in_, feature_names_in_

    See Also
    --------
    LinearSVRCV : The same with C and ε chosen by cross-validation.

    Examples
    --------
    >>> from skl_svm import LinearSVR
    >>> model = LinearSVR(C=10).fit([[0], [1], [2], [3], [4]], [900, 902, 904, 950, 908])
    >>> model.coef_.round(6), model.intercept_.round(6)
    (array([2.]), array([900.]))
    """

    epsilon: float = 0.0
    C: float = 1.0
    dual: str | bool = "auto"
    random_state: Any = None
    warm_start: bool = False


def l1_min_c(
    X: Any,
    y: ArrayLike,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the largest C at which ``LinearSVC(penalty="l1")`` has w = 0.

    Parameters
    ----------
    X, y, sample_weight
        As for a fit. With more than two classes, no class's machine uses a column up to this C.
    loss : {"squared_hinge", "log"}, default="squared_hinge"
        "log" is for `LogisticRegression`.
    fit_intercept, intercept_scaling
        As for `LinearSVC`. An intercept that is penalised counts as a weight.

    Returns
    -------
    float

    Examples
    --------
    >>> from skl_svm import l1_min_c
    >>> l1_min_c([[0, 5], [2, 5], [0, 6], [2, 6]], ["a", "b", "a", "b"])
    0.125
    """
    check_choice("loss", loss, ("squared_hinge", "log"))
    model = LinearSVC(fit_intercept=fit_intercept, intercept_scaling=intercept_scaling)
    model._check_parameters()
    X, scaling = model._training_rows(X), model._settings().intercept_scaling
    labels = inputs.checked_targets(y, sample_weight, None, X.shape[0])
    signs: NDArray[Any] = np.where(
        labels.codes[:, np.newaxis] == np.unique(labels.codes), 1.0, -1.0
    )
    if scaling is None:
        signs -= np.average(signs, axis=0, weights=labels.weights)
        X = Origin.among(X).taken_from(X)
    beta = labels.weights[:, np.newaxis] * signs * (2 if loss == "squared_hinge" else 1 / 2)
    steepest = max(np.abs(X.T @ beta).max(), (scaling or 0) * np.abs(beta.sum(axis=0)).max())
    if steepest == 0:
        raise ValueError("Ill-posed l1_min_c: no column tells the classes apart at any C.")
    return float(1 / steepest)
