"""`AutoSVC` and `AutoSVR`."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.jit import on_compiling
from skl_svm._runtime.threads import team
from skl_svm.estimators import inputs
from skl_svm.estimators.auto import strategy
from skl_svm.estimators.auto.cells import as_table
from skl_svm.estimators.auto.encoder import TableEncoder
from skl_svm.estimators.auto.judging import Judge, folds_of
from skl_svm.estimators.auto.tasks import (
    Classification,
    Quantiles,
    Recipe,
    Regression,
    Task,
    linked,
    shifted,
)
from skl_svm.estimators.auto.trials import OutOfTime, Trials
from skl_svm.estimators.base import Estimator, check_positive, checked_random_state, warn
from skl_svm.estimators.callbacks import Printer, Stage, Steps
from skl_svm.estimators.declarations import declared
from skl_svm.estimators.regressors import pinball_score
from skl_svm.estimators.releases import Observable, observed
from skl_svm.estimators.search.validation import Scorer, checked_scoring, take
from skl_svm.model import uncrossed
from skl_svm.model.gradients import mean_outer_product

# Of `max_time`, trials may take the first share, and the refits must end by the second.
_TRIALS_END, _REFITS_END = 0.6, 0.9
# A refit starts cold and goes to a finer tol, so it takes about so many times a trial's fit.
_REFIT_FACTOR = 3.0
_FLOOR = 1e-3
# A fold that has the rows for so many parts can correct quantiles alone.
_FEWEST_PARTS = 5

_PARAMETERS = """
    cv : int, splitter or iterable of splits, default=None
        By default two to five of five shuffled folds, which keep to any `groups`. For a forecast,
        give ``TimeSeriesSplit()``. A trial takes at most 5,000 rows from each side of a split.
    max_time : float, default=None
        Seconds within which the fit returns its best model so far, on as many rows as there is
        time for. One trial always runs. Without a limit the result is reproducible.
    max_rows : int, default=50000
        Of more rows, a random sample is fitted. A fit's time grows with their square.
    random_state : int, RandomState or None, default=0
        It draws the folds and the sample.
    verbose

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the scores' mean squared gradient, in units of its own spread.
    encoder_ : TableEncoder
    estimators_ : list of up to four fitted machines on the encoded columns
    weights_ : ndarray of shape (n_estimators,)
        Their shares in the answer.
    best_score_ : float
        The held-out score. The choice has seen it, so it is a little hopeful.
    n_trials_ : int
    n_samples_fit_ : int
        How many rows the machines were fitted on.
    n_features_in_, feature_names_in_"""


@declared
class BaseAuto(Observable, Estimator):
    """A mean of a few kernel machines on an encoded table."""

    scoring: Any = None
    cv: Any = None
    max_time: float | None = None
    max_rows: int = 50_000
    random_state: Any = 0
    verbose: bool = False

    @observed
    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose a model and fit it. If this fails, the last model stays as it was.

        Parameters
        ----------
        X : data frame or array-like of shape (n_samples, n_features)
            Numbers, text, booleans and dates, with any gaps.
        y : array-like of shape (n_samples,)
        groups : array-like of shape (n_samples,), default=None
            For the splitter. By default, no group is on both sides of a split.

        Returns
        -------
        self
        """
        began, stage = time.monotonic(), Stage.root(self, X, y, None)
        check_positive("max_rows", self.max_rows, whole=True)
        check_positive("max_time", 1 if self.max_time is None else self.max_time)
        scoring, seconds = checked_scoring(self.scoring), self.max_time or math.inf
        printer = Printer(type(self).__name__, math.nan) if self.verbose else None
        with self._blank_draft() as draft, team(parallel=True):
            validate_data(draft, X := as_table(X), skip_check_array=True)
            task = draft._task(y, X.shape[0])
            check_consistent_length(X, groups)
            order = checked_random_state(self.random_state).permutation(X.shape[0])
            folds, sample = (
                folds_of(self, X, task, groups, order),
                task.sample(order, self.max_rows),
            )
            judge = Judge(draft, task, Scorer(scoring, task.y, {}), X, folds)

            # Only the rows that are used get encoded, and from here on they go by their places.
            rows = np.unique(np.concatenate([sample, *(side for fold in folds for side in fold)]))
            Z = draft._encoded(take(X, rows))
            own = [(rows.searchsorted(train), rows.searchsorted(test)) for train, test in folds]
            hear = _hearing(Steps(stage.begin(None), "trial"), printer)
            trials = Trials(task.on(rows), Z, own, judge, began + _TRIALS_END * seconds, hear)
            with on_compiling(printer.compiling) if printer else nullcontext(), suppress(OutOfTime):
                strategy.explore(trials)
            hear(None)
            draft._refit(trials, judge, rows.searchsorted(sample), began + _REFITS_END * seconds)
            warn(*(each._model.report.warning for each in draft.estimators_))
        if printer:
            printer.print(f"done, {len(self.estimators_)} machines on {self.n_samples_fit_:,} rows")
        stage.end(dict)
        return self

    def _encoded(self, X: Any) -> Floats:
        self.encoder_ = TableEncoder().set_output(transform="default")
        if not (Z := self.encoder_.fit_transform(X)).size:
            raise ValueError("No column of X can be used: each is a constant or an id.")
        return Z

    def _refit(self, trials: Trials, judge: Judge, sample: Indices, deadline: float) -> Floats:
        """Fit the chosen recipes on as much of the sample as time allows.

        Return the answers that they gave on the folds.
        """
        shares, (train, _) = strategy.averaged(trials), trials.folds[0]
        seconds = _REFIT_FACTOR * sum(trials.done[each].seconds for each in shares)
        n_fits = max(deadline - time.monotonic(), 0) * len(trials.folds) / seconds
        n_rows = int(min(len(train) * max(n_fits**0.5, 1), len(sample)))
        rows, machines = np.sort(trials.task.sample(sample, n_rows)), {}
        with suppress(OutOfTime):
            for recipe in shares:
                machines[recipe] = trials.refitted(recipe, rows, deadline)
        if not machines:
            shares, rows = {trials.best.recipe: 1.0}, train
            machines = {trials.best.recipe: trials.best.machines[0]}
        answers = self._hold(trials, judge, machines, np.array([shares[each] for each in machines]))
        self.n_trials_, self.n_samples_fit_ = len(trials.tried), len(rows)
        self.feature_importances_ = self._importances(trials.Z[rows])
        return answers

    def _hold(
        self, trials: Trials, judge: Judge, machines: dict[Recipe, Any], shares: Floats
    ) -> Floats:
        tried, self.weights_ = [trials.done[each] for each in machines], shares / shares.sum()
        parts = [trials.task.part(machines[each.recipe], each.calibration) for each in tried]
        self.estimators_, self._links = map(list, zip(*parts, strict=True))
        answers = np.tensordot(self.weights_, [each.answers for each in tried], 1)
        self.best_score_, self._tilt = judge.best_tilt(answers)
        return answers

    def _importances(self, Z: Floats) -> Floats:
        found = np.zeros(Z.shape[1])
        for machine, weight in zip(self.estimators_, self.weights_, strict=True):
            own = mean_outer_product(machine._model.expansion, Z, "diagonal") * Z.var(axis=0)
            found += weight * own / (own.sum() or 1)
        return np.bincount(self.encoder_.sources_, found / (found.sum() or 1), self.n_features_in_)

    def _encoded_again(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.encoder_.transform(X)

    def _task(self, y: Any, n_rows: int) -> Task:
        raise NotImplementedError

    def onnx_parser(self) -> NoReturn:
        """Refuse: no graph can read a raw table as `encoder_` does."""
        raise ValueError(
            f"{type(self).__name__} reads raw cells, which ONNX cannot. Ship it as a pickle, or "
            "export each of estimators_ and feed them encoder_.transform(X)."
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _hearing(steps: Steps, printer: Printer | None) -> Callable[[Trials | None], bool]:
    """Return what tells callbacks and the printer of each trial, and with None of the end."""

    def hear(trials: Trials | None) -> bool:
        if trials and printer and printer.is_due():
            printer.print(f"trial {len(trials.tried)}, best score {trials.best.score:.4g}")
        return steps.advance(is_last=trials is None)

    return hear


@declared
class AutoSVC(ClassifierMixin, BaseAuto):
    __doc__ = f"""Classifier for a raw table, which learns its kernel.

    It encodes the columns, and chooses the kernel, a metric, the loss, C and the class weights on
    held-out rows. The model is a mean of the best few `SoftMarginSVC`, each with its certificate.
    Its probabilities are calibrated on the same held-out rows.

    Parameters
    ----------
    scoring : str or callable, default=None
        What to choose by. By default it is the log-loss. Under a score of labels, such as "f1" or
        "balanced_accuracy", `predict` also favours rare classes, by as much as
        scores best.{_PARAMETERS}
    classes_

    Examples
    --------
    >>> from skl_svm import AutoSVC
    >>> table = [[age, "ab"[age % 2]] for age in range(20, 80)]
    >>> model = AutoSVC().fit(table, [age > 50 for age, _ in table])
    >>> model.predict([[30, "new"], [70, None]]), model.feature_importances_.round(1)
    (array([False,  True]), array([1., 0.]))
    """

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class."""
        return self._decided(self.predict_proba(X) * self._tilt)

    def predict_proba(self, X: Any) -> Floats:
        """Return a column of probabilities for each of `classes_`."""
        Z = self._encoded_again(X)
        return np.tensordot(self.weights_, [each.predict_proba(Z) for each in self.estimators_], 1)

    def _decided(self, answers: Floats) -> NDArray[Any]:
        return self.classes_[answers.argmax(axis=1)]

    def _task(self, y: Any, n_rows: int) -> Task:
        labels = inputs.checked_targets(y, None, None, n_rows)
        self.classes_ = labels.classes
        return Classification(labels)


@declared
class AutoSVR(RegressorMixin, BaseAuto):
    __doc__ = f"""Regressor for a raw table, which learns its kernel.

    It encodes the columns, and chooses the kernel, a metric, the loss, C, ε and whether to fit
    log y on held-out rows. The model is a mean of the best few `SVR`, each with its certificate.

    Parameters
    ----------
    quantiles : float or list of float, default=None
        Predict these in place of the mean, by `QuantileSVR`. ``[0.05, 0.95]`` gives a 90% interval.
        They are corrected on the held-out rows, and never cross.
    scoring : str or callable, default=None
        What to choose by. By default it is the squared error, or the pinball loss.{_PARAMETERS}

    Examples
    --------
    >>> from skl_svm import AutoSVR
    >>> table = [[area, "ab"[area % 2]] for area in range(20, 120)]
    >>> model = AutoSVR().fit(table, [10 * area + 100 * (kind == "a") for area, kind in table])
    >>> model.predict([[51, "a"], [50, "b"]]).round(-1)
    array([610., 500.])
    """

    quantiles: Any = None

    def predict(self, X: Any) -> Floats:
        """Return each row's y, or a column for each of a list of `quantiles`."""
        found = self._answers(self._encoded_again(X))
        return self._decided(found if self._shifts is None else shifted(found, *self._shifts))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R², or with `quantiles` the share of a constant's pinball loss that it saves."""
        found = self.predict(X)
        if self._quantiles is None:
            return float(r2_score(y, found, sample_weight=sample_weight))
        return pinball_score(y, found, self._quantiles, sample_weight)

    def _answers(self, Z: Floats) -> Floats:
        parts = zip(self.estimators_, self._links, strict=True)
        found = [linked(each._model.machine_scores(Z), *link) for each, link in parts]
        return np.tensordot(self.weights_, found, 1)

    def _decided(self, answers: Floats) -> Floats:
        answers = np.maximum(answers.round() if self._is_whole else answers, self._floor)
        return uncrossed(answers, self._quantiles) if np.ndim(self._quantiles) else answers[:, 0]

    def _task(self, y: Any, n_rows: int) -> Task:
        y, given = inputs.checked_responses(y, None, n_rows).y, self.quantiles
        self._quantiles: Any = None
        # A y that is never negative stays positive, as scores such as the Poisson deviance need.
        self._floor = -np.inf if y.min() < 0 else _FLOOR * y.min(where=y > 0, initial=y.max())
        # The quantiles of whole numbers are whole. A bound of 0.001 would leave out every 0.
        self._is_whole = given is not None and bool(np.all(y == y.round()))
        if given is None:
            return Regression(y)
        self._quantiles = inputs.checked_quantiles(given)
        self._floor = min(self._floor, 0.0)  # An interval must be able to hold y = 0.
        quantiles = np.ravel(self._quantiles)
        if (tail := min(quantiles.min(), 1 - quantiles.max())) * (n_rows + 1) < 0.5:
            raise ValueError(
                f"With n_samples={n_rows}, no held-out row can lie beyond quantiles={given!r}. "
                f"That needs about {1 / tail:,.0f} rows."
            )
        return Quantiles(y, quantiles)

    def _refit(self, trials: Trials, judge: Judge, sample: Indices, deadline: float) -> Floats:
        """A mean of machines errs less than each does, so its quantiles are corrected again.

        So does a refit on more rows. It is corrected on a fold of its own, if one can be spared.
        """
        task, rows, (_, spare) = trials.task, trials.held_out, trials.folds[0]
        is_enough = isinstance(task, Quantiles) and task.n_parts(spare) >= _FEWEST_PARTS
        is_spared = is_enough and self.cv is None and np.isin(sample, spare).mean() <= 1 / 4
        sample = sample[~np.isin(sample, spare)] if is_spared else sample
        found = answers = super()._refit(trials, judge, sample, deadline)
        if is_spared:
            found, rows = self._answers(trials.Z[spare]), spare
        self._shifts = task.shifts_by_level(found, rows) if isinstance(task, Quantiles) else None
        return answers
