"""`SGDHinge`: a linear support vector machine for data that is large or arrives in batches."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import field
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm._runtime.threads import team
from skl_svm.estimators.base import (
    Estimator,
    check_flag,
    check_positive,
    checked_random_state,
    warn,
)
from skl_svm.estimators.callbacks import Stage, Steps
from skl_svm.estimators.declarations import declared
from skl_svm.estimators.hyperplanes import linear_classes, linear_scores
from skl_svm.estimators.inputs import (
    checked_labels,
    checked_sample_weight,
    checked_targets,
    numeric_rows,
)
from skl_svm.estimators.releases import Observable, observed
from skl_svm.sgd import Descent, State, checksum, solve
from skl_svm.sgd.problem import DistinctRows, Hyperparameters

NEGLIGIBLE = 1e-9
"""A gap that counts as none, in units of `delta`. Less would chase the rounding of the scores."""


@declared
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
        A step of Newton's method counts as one.
    tol : float or None, default=5e-3
        `fit` stops once a duality gap proves the objective to be within this share of the optimum.
        Steps of Newton's method, after two epochs, give that proof.
        None runs `max_iter` stochastic epochs, with no proof and no warning.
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

    alpha: float = field(default=1e-4, kw_only=False)
    delta: float = 1.0
    fit_intercept: bool = True
    max_iter: int = 1000
    tol: float | None = 5e-3
    max_time: float | None = None
    average: bool = True
    class_weight: dict[Any, float] | str | None = None
    warm_start: bool = False
    random_state: int | np.random.RandomState | None = None

    @observed
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Run epochs over the rows until the objective is proven to be near the optimum.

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
        deadline = time.monotonic() + (self.max_time or math.inf)
        with self._draft() as draft, team():
            if not self.warm_start:
                for name in ("classes_", "coef_", "intercept_", "n_features_in_", "_state"):
                    draft.__dict__.pop(name, None)
            rows = draft._training_rows(X)
            targets = checked_targets(y, sample_weight, self.class_weight, rows.shape[0])
            draft._take_classes(targets.classes)
            distinct = DistinctRows(rows, targets.codes, targets.weights)
            epochs = solve(distinct, *draft._starting_point(), self.tol)
            warn(draft._run(epochs, stage, deadline))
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

        That may be one that you assigned to `coef_`, `intercept_` and `classes_`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            The batch need not hold every class.
        classes : array-like of shape (n_classes,), optional
            Every class of the stream. The first call needs it, unless `classes_` is set.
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
        with self._draft() as draft, team():
            rows = draft._training_rows(X)
            draft._take_classes(None if classes is None else np.unique(classes))
            codes = _codes(checked_labels(y, rows.shape[0]), draft.classes_)
            weights = checked_sample_weight(sample_weight, len(codes))
            weights = weights * _streamed_class_weights(self.class_weight, draft.classes_)[codes]
            settings, model, state = draft._starting_point()
            curve = getattr(self, "loss_curve_", np.empty(0))
            if weights.any():
                descent = Descent(DistinctRows(rows, codes, weights), settings, model, state)
                draft._adopt(descent.result, np.append(curve, descent.run_epoch(is_batch=True)))
            else:
                draft._adopt(lambda: (model, state), curve)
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
        return linear_scores(self, X)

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
        return linear_classes(self.classes_, scores)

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
            check_flag(name, getattr(self, name))

    def _training_rows(self, X: ArrayLike) -> Rows:
        return numeric_rows(self, X, reset=not hasattr(self, "n_features_in_"))

    def _take_classes(self, given: NDArray[Any] | None) -> None:
        """Settle `classes_`, from those of the model so far and those that this call was given."""
        classes = getattr(self, "classes_", given)
        if classes is None:
            raise ValueError("The first call of partial_fit needs classes: every label to come.")
        self.classes_ = classes = np.asarray(classes)
        if classes.size < 2:
            raise ValueError(f"classes must hold more than one class, but it is {classes}.")
        if not np.array_equal(classes, np.unique(classes)):
            raise ValueError(f"classes_ must be distinct and sorted, but it is {classes}.")
        if given is not None and not np.array_equal(given, classes):
            raise ValueError(f"The classes {given} differ from the model's so far, {classes}.")

    def _starting_point(self) -> tuple[Hyperparameters, Floats, State]:
        n_scores = 1 if len(self.classes_) == 2 else len(self.classes_)
        delta = 1.0 if n_scores == 1 else float(self.delta)
        settings = Hyperparameters(float(self.alpha), delta, self.fit_intercept, self.average)
        model = np.zeros((n_scores, 1 + self.n_features_in_))
        self._copy_attribute("intercept_", model[:, 0])
        self._copy_attribute("coef_", model[:, 1:])
        if hasattr(self, "_state"):
            return settings, model, State(**self._state)
        seed = int(checked_random_state(self.random_state).randint(2**31 - 1))
        return settings, model, State.new(model, seed)

    def _copy_attribute(self, name: str, out: Floats) -> None:
        """Copy a part of the model, which the user may have assigned, if there is one."""
        if hasattr(self, name):
            value = np.asarray(getattr(self, name), np.float64)
            if value.shape != out.shape or not np.isfinite(value).all():
                raise ValueError(
                    f"For these classes and columns, {name} must be finite and of shape "
                    f"{out.shape}. Its shape is {value.shape}."
                )
            out[:] = value

    def _run(
        self, epochs: Iterator[tuple[Descent, float, float]], stage: Stage, deadline: float
    ) -> str:
        """Run epochs, tell callbacks of each, and adopt the last. Return a warning, or nothing."""
        steps, curve = Steps(stage.begin(self.max_iter), "epoch"), []

        for descent, objective, bound in epochs:
            curve.append(objective)
            gap, allowed = objective - bound, max((self.tol or 0) * bound, NEGLIGIBLE * self.delta)
            is_proven = self.tol is not None and gap <= allowed
            is_late = time.monotonic() > deadline
            is_last = is_proven or is_late or len(curve) == self.max_iter
            adopt = partial(self._adopt, descent.result, curve)
            is_stopped = steps.advance(adopt, is_last=is_last)
            if is_last or is_stopped:
                break
        adopt()
        if is_proven or (self.tol is None and (is_stopped or not is_late)):
            return ""
        state = f"at most {gap / bound:.2%}" if bound > 0 else "an unknown share"
        outcome = f"after {len(curve)} epochs, {state} above the optimum (tol={self.tol})."
        if is_stopped:
            return f"A callback stopped SGDHinge {outcome}"
        limit = "max_time" if is_late else "max_iter"
        return (
            f"SGDHinge reached {limit}={getattr(self, limit)} {outcome} Raise {limit} or alpha, "
            "or use SoftMarginSVC(kernel='linear') for the exact optimum."
        )

    def _adopt(self, result: Callable[[], tuple[Floats, State]], curve: ArrayLike) -> Any:
        """Take a model and its state, and return all attributes."""
        model, state = result()
        self.intercept_, self.coef_ = model[:, 0].copy(), np.ascontiguousarray(model[:, 1:])
        self.loss_curve_, self.n_iter_ = np.array(curve), np.size(curve)
        self._state = vars(state)  # A dict keeps private classes out of pickles.
        return vars(self)

    def _migrate(self, version: int) -> None:
        """Keep the clock and the columns' moments. Format 2 also held rows, which are dropped."""
        if version < 3 and (old := self.__dict__.pop("_progress", self.__dict__.pop("_memory", 0))):
            moments = np.array([old["density"], old["variance"] + old["mean"] ** 2])
            state = State(old["seed"], old["lead"], np.insert(moments, 0, 1, axis=1))
            state.clock, state.head_start = old["clock"] + 1, old["clock"]
            state.rows_seen, state.weight_seen = old["rows_seen"], old["weight_seen"]
            state.epochs, state.noise = old["epochs"], min(old["noise"], len(state.lead) ** 2.0)
            model = np.column_stack([self.intercept_, self.coef_])
            state.model_checksum = old.get("checksum", checksum(model))
            self._state = vars(state)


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
