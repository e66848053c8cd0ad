"""`SGDHinge`: a linear support vector machine for data that is large or arrives in batches."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.estimators import reports
from skl_svm.estimators.base import Estimator, check_positive, checked_random_state
from skl_svm.estimators.callbacks import Observable, Stage, observed
from skl_svm.estimators.epochs import Epochs
from skl_svm.estimators.inputs import (
    checked_labels,
    checked_sample_weight,
    checked_targets,
    numeric_rows,
)
from skl_svm.sgd.descent import Settings
from skl_svm.sgd.training import Progress, Solution, advance, solve


class SGDHinge(Observable, ClassifierMixin, Estimator):
    """A linear support vector machine, fitted by stochastic subgradient descent.

    It minimises the weighted mean hinge loss plus (alpha/2)‖W‖², and never penalises the
    intercept. More than two classes share one joint (Weston-Watkins) loss. Step sizes come from
    the data, so there is no learning rate to tune, and columns need no scaling.

    Parameters
    ----------
    alpha : float, default=1e-4
        The weight of the penalty. It matches a soft margin with C = 1 / (alpha Σ weights).
    delta : float, default=1.0
        The lead that a row's class should have over each other class. Two classes ignore it.
    fit_intercept : bool, default=True
        Whether scores have an intercept.
    max_iter : int, default=1000
        The most epochs that `fit` runs. An epoch has a step per distinct row, and at least 8,192.
    tol : float or None, default=5e-3
        `fit` stops once the later half of its epochs has changed the objective by at most this
        share. That estimates the excess over the optimum, but does not bound it.
        None runs `max_iter` epochs, with no warning.
    max_time : float or None, default=None
        Seconds after which `fit` starts no further epoch, and warns.
    average : bool, default=True
        Whether the model is an average of the late iterates, or only the last, which is noisier.
    class_weight : dict, "balanced" or None, default=None
        A factor on the weights of each class. `partial_fit` cannot take "balanced".
    warm_start : bool, default=False
        Whether `fit` starts from the current model.
    random_state : int, RandomState or None, default=None
        Seeds the order in which rows are visited.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) for two classes, else (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    loss_curve_ : ndarray of shape (n_iter_,)
        The objective after each epoch of the last `fit`. Each `partial_fit` appends the objective
        on its own batch.
    n_iter_ : int
        The epochs of the last `fit`, plus one per `partial_fit` since.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Present if `X` had string column names.

    Examples
    --------
    >>> from skl_svm import SGDHinge
    >>> model = SGDHinge(alpha=0.25, random_state=0).fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> model.coef_.round(1), model.intercept_.round(1)
    (array([[1.]]), array([-2.]))
    >>> model.predict([[1.5], [2.5]])
    array([0, 1])
    """

    def __init__(
        self,
        alpha: float = 1e-4,
        *,
        delta: float = 1.0,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 5e-3,
        max_time: float | None = None,
        average: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.alpha = alpha
        self.delta = delta
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.max_time = max_time
        self.average = average
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.random_state = random_state

    @observed
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Run epochs over the rows until the objective levels off.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            A whole weight gives the same model as that many copies of the row.

        Returns
        -------
        self
        """
        self._check_parameters()
        stage = Stage.root(self, X, y, sample_weight)
        epochs = Epochs(stage, self.max_iter, self.tol, self.max_time)
        with self._draft() as draft:
            is_warm = self.warm_start and hasattr(self, "_progress")
            rows = numeric_rows(draft, X, reset=not is_warm)
            targets = checked_targets(y, sample_weight, self.class_weight, rows.shape[0])
            if is_warm:
                draft._check_same_classes(targets.classes)
            else:
                draft._begin(targets.classes)
            solution = solve(
                rows,
                targets.codes,
                targets.weights,
                *draft._starting_point(),
                max_iter=self.max_iter,
                tol=self.tol,
                report=partial(epochs.report, draft._attributes_of),
            )
            draft._adopt(solution, solution.objectives)
            reports.warn(epochs.shortfall(solution))
        stage.end(dict)
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Pass once over a batch of rows, going on from the current model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            The batch need not hold every class.
        classes : array-like of shape (n_classes,), optional
            Every class of the stream. The first call needs it.
        sample_weight : array-like of shape (n_rows,), optional
            Weights compare across batches. A batch without weight changes nothing.

        Returns
        -------
        self

        Examples
        --------
        >>> model = SGDHinge(random_state=0)
        >>> for _ in range(20):
        ...     model = model.partial_fit([[0], [1]], ["low", "low"], classes=["low", "high"])
        ...     model = model.partial_fit([[3], [4]], ["high", "high"])
        >>> model.predict([[0], [4]]).tolist()
        ['low', 'high']
        """
        self._check_parameters()
        with self._draft() as draft:
            is_first = not hasattr(self, "_progress")
            rows = numeric_rows(draft, X, reset=is_first)
            if is_first:
                draft._begin(_checked_classes(classes))
            elif classes is not None:
                draft._check_same_classes(np.unique(classes))
            codes = _codes(checked_labels(y, rows.shape[0]), draft.classes_)
            weights = checked_sample_weight(sample_weight, len(codes))
            weights = weights * _streamed_class_weights(self.class_weight, draft.classes_)[codes]
            solution = advance(rows, codes, weights, *draft._starting_point())
            draft._adopt(solution, np.append(draft.loss_curve_, solution.objectives))
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the scores Wx + b.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two classes
            With two classes, a positive score stands for ``classes_[1]``.
        """
        check_is_fitted(self)
        scores = numeric_rows(self, X, reset=False) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the class with the highest score.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_parameters(self) -> None:
        check_positive("alpha", self.alpha)
        check_positive("delta", self.delta)
        check_positive("max_iter", self.max_iter, whole=True)
        if self.tol is not None:
            check_positive("tol", self.tol, or_zero=True)
        if self.max_time is not None:
            check_positive("max_time", self.max_time)
        for name in ("fit_intercept", "average", "warm_start"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False, not {value!r}.")

    def _check_same_classes(self, classes: NDArray[Any]) -> None:
        if not np.array_equal(classes, self.classes_):
            raise ValueError(
                f"The classes {classes} differ from those of the model so far, {self.classes_}."
            )

    def _begin(self, classes: NDArray[Any]) -> None:
        seed = int(checked_random_state(self.random_state).randint(2**31 - 1))
        self.classes_ = classes
        model = np.zeros((1 if len(classes) == 2 else len(classes), 1 + self.n_features_in_))
        self._adopt(Solution(model, Progress.none(model, seed), np.empty(0)), np.empty(0))

    def _starting_point(self) -> tuple[Settings, Floats, Progress]:
        delta = 1.0 if len(self.classes_) == 2 else float(self.delta)
        settings = Settings(float(self.alpha), delta, self.fit_intercept, self.average)
        model = np.column_stack([self.intercept_, self.coef_]).astype(np.float64, copy=False)
        return settings, model, Progress(**self._progress)

    def _adopt(self, solution: Solution, loss_curve: Floats) -> None:
        self.intercept_, self.coef_ = solution.model[:, 0].copy(), solution.model[:, 1:].copy()
        self.loss_curve_, self.n_iter_ = loss_curve, len(loss_curve)
        self._progress = vars(solution.progress)  # A dict keeps private classes out of pickles.

    def _attributes_of(self, solution: Solution) -> dict[str, Any]:
        self._adopt(solution, solution.objectives)
        return self.__dict__


def _checked_classes(classes: ArrayLike | None) -> NDArray[Any]:
    if classes is None:
        raise ValueError("The first call of partial_fit needs classes: every label to come.")
    distinct = np.unique(classes)
    if len(distinct) < 2:
        raise ValueError(f"classes must hold more than one class, but it is {distinct}.")
    return distinct


def _codes(labels: NDArray[Any], classes: NDArray[Any]) -> Indices:
    known = np.isin(labels, classes)
    if not known.all():
        raise ValueError(f"y holds {np.unique(labels[~known])}, which classes={classes} lacks.")
    return np.searchsorted(classes, labels)


def _streamed_class_weights(choice: Any, classes: NDArray[Any]) -> Floats:
    if choice is None:
        return np.ones(len(classes))
    if isinstance(choice, str) and choice == "balanced":
        raise ValueError(
            "partial_fit cannot take class_weight='balanced', as a batch does not show the whole "
            "stream. Pass a dict, such as one from sklearn.utils.compute_class_weight on a sample."
        )
    # Each class comes twice, or scikit-learn would suspect a regression target.
    return checked_targets(classes.repeat(2), None, choice, 2 * len(classes)).class_weight
