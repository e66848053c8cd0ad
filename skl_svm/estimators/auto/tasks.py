"""What differs between classes and numbers: a recipe's machine, and how its scores are read.

`calibrated` gives the ways to read them that held-out rows suggest, each with its answers there.
"""

import copy
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.estimators.classifiers import SoftMarginSVC
from skl_svm.estimators.machine import KernelMachine
from skl_svm.estimators.regressors import SVR, QuantileSVR
from skl_svm.fitting import Labels
from skl_svm.fitting.calibration import with_probabilities
from skl_svm.model import Model, uncrossed
from skl_svm.problems.builders import spread_of

STEP = 4.0
"""In C and in ε. A step in σ is its root."""

# Quantiles are corrected in at most so many parts, of so many rows, and so many in each tail.
_MOST_PARTS, _ROWS_IN_A_PART, _ROWS_IN_A_TAIL = 10, 200, 10


class Recipe(NamedTuple):
    """A candidate. Whole numbers are steps from the data's own scale."""

    kernel: str
    metric: int = 0
    """A position among those that have been learned. The first is the plain one."""
    sigma: int = 0
    C: int = 0
    epsilon: int = 0
    is_squared: bool = True
    is_balanced: bool = False
    is_log: bool = False


@dataclass(frozen=True)
class Classification:
    """Its answers are a column of probabilities for each class."""

    labels: Labels
    axes: ClassVar = ("C", "sigma")
    switches: ClassVar = ("is_balanced", "is_squared")

    @property
    def y(self) -> Any:
        return self.labels.y

    @property
    def strata(self) -> Indices:
        return self.labels.codes

    def on(self, rows: Indices) -> "Classification":
        codes, weights = self.labels.codes[rows], self.labels.sample_weight[rows]
        return Classification(replace(self.labels, codes=codes, sample_weight=weights))

    def split(self, train: Indices, test: Indices) -> tuple[Indices, Indices]:
        """Every fit needs every class. One that it lacks gives it a row, and is not held out."""
        codes = self.labels.codes
        is_lacking = np.bincount(codes[train], minlength=len(self.labels.classes)) == 0
        firsts = np.unique(codes, return_index=True)[1]
        return np.append(train, firsts[is_lacking]), test[~is_lacking[codes[test]]]

    def sample(self, order: Indices, n_rows: int) -> Indices:
        return self.split(order[:n_rows], order[:0])[0]

    def machine(self, recipe: Recipe, rows: Indices) -> tuple[KernelMachine, Any]:
        loss = "squared_hinge" if recipe.is_squared else "hinge"
        weights = "balanced" if recipe.is_balanced else None
        return SoftMarginSVC(STEP**recipe.C, loss=loss, class_weight=weights), self.y[rows]

    def calibrated(
        self, recipe: Recipe, model: Model, scores: Floats, rows: Indices
    ) -> list[tuple[Any, Floats]]:
        """Each class gets one more row, on its margins, so that no sigmoid lacks a side."""
        coding = model.classes.scheme.by_class.toarray()
        codes = np.append(self.labels.codes[rows], np.arange(len(coding)))
        everyone, counts = np.arange(len(codes)), np.ones(len(codes))
        held_out = [(everyone[: len(rows)], scores), (everyone[len(rows) :], coding)]
        classes = with_probabilities(model.classes, held_out, codes, counts, everyone)
        return [(classes, np.exp(classes.log_probabilities(scores.T)))]

    def losses(self, answers: Floats, rows: Indices) -> Floats:
        own = answers[np.arange(len(rows)), self.labels.codes[rows]]
        return -np.log(np.maximum(own, np.finfo(float).eps))

    def part(self, machine: Any, calibration: Any) -> tuple[Any, Any]:
        """Return a fitted machine as the final model holds it, and the link to its answers."""
        found = {"sigmoids": calibration.sigmoids, "temperature": calibration.temperature}
        machine, model = copy.copy(machine).set_params(probability=True), machine._model
        machine._hold(replace(model, classes=replace(model.classes, **found)))
        return machine, None


@dataclass(frozen=True)
class Regression:
    """Its answers are one column of predictions."""

    y: Floats
    axes: ClassVar[tuple[str, ...]] = ("C", "sigma", "epsilon")

    @property
    def strata(self) -> Indices:
        return np.zeros(len(self.y), np.intp)

    def on(self, rows: Indices) -> "Regression":
        return replace(self, y=self.y[rows])

    @property
    def switches(self) -> tuple[str, ...]:
        return ("is_log", "is_squared") if self.y.min() > 0 else ("is_squared",)

    def split(self, train: Indices, test: Indices) -> tuple[Indices, Indices]:
        return train, test

    def sample(self, order: Indices, n_rows: int) -> Indices:
        return order[:n_rows]

    def _as_fitted(self, recipe: Recipe, rows: Indices) -> Floats:
        return np.log(self.y[rows]) if recipe.is_log else self.y[rows]

    def machine(self, recipe: Recipe, rows: Indices) -> tuple[KernelMachine, Any]:
        y = self._as_fitted(recipe, rows)
        spread, squared = spread_of(y, np.ones(len(y))), "squared_" if recipe.is_squared else ""
        C = STEP**recipe.C * (1.0 if squared else spread)
        epsilon = spread * STEP ** (recipe.epsilon - 2)
        return SVR(C=C, epsilon=epsilon, loss=f"{squared}epsilon_insensitive"), y

    def calibrated(
        self, recipe: Recipe, model: Model, scores: Floats, rows: Indices
    ) -> list[tuple[Any, Floats]]:
        """exp(mean of log y) is less than the mean of y, so the score may want a shift."""
        shifts = [np.log(self.y[rows].mean() / np.exp(scores).mean())] if recipe.is_log else []
        return [
            ((recipe.is_log, each), linked(scores, recipe.is_log, each)) for each in [0.0, *shifts]
        ]

    def losses(self, answers: Floats, rows: Indices) -> Floats:
        return np.square(answers[:, 0] - self.y[rows])

    def part(self, machine: Any, calibration: Any) -> tuple[Any, Any]:
        return machine, calibration


@dataclass(frozen=True)
class Quantiles(Regression):
    """Its answers are a column for each quantile."""

    quantiles: Floats
    axes: ClassVar = ("C", "sigma")

    @property
    def switches(self) -> tuple[str, ...]:
        return ("is_log",) if self.y.min() > 0 else ()

    def machine(self, recipe: Recipe, rows: Indices) -> tuple[KernelMachine, Any]:
        y = self._as_fitted(recipe, rows)
        C = STEP**recipe.C * spread_of(y, np.ones(len(y)))
        return QuantileSVR(self.quantiles.tolist(), C=C), y

    def calibrated(
        self, recipe: Recipe, model: Model, scores: Floats, rows: Indices
    ) -> list[tuple[Any, Floats]]:
        shifts = self.shifts(scores, self._as_fitted(recipe, rows))
        return [((recipe.is_log, shifts), linked(scores, recipe.is_log, shifts))]

    def shifts(self, found: Floats, y: Floats) -> Floats:
        """Return what leaves each quantile's share of new rows below it.

        This is conformal quantile regression (Romano, Patterson and Candès, 2019).
        """
        residuals = y - found.T
        return np.quantile(residuals, self.quantiles, axis=1, method="weibull").diagonal().copy()

    def n_parts(self, rows: Indices) -> int:
        tail = min(self.quantiles.min(), 1 - self.quantiles.max())
        size = max(_ROWS_IN_A_PART, _ROWS_IN_A_TAIL / tail)
        return int(np.clip(round(len(rows) / size), 1, _MOST_PARTS))

    def shifts_by_level(self, found: Floats, rows: Indices) -> tuple[Floats, Floats]:
        """Return the `shifts` of rows with like predictions, and the level of each such part."""
        levels = found.mean(axis=1)
        parts = np.array_split(levels.argsort(kind="stable"), self.n_parts(rows))
        shifts = [self.shifts(found[part], self.y[rows[part]]) for part in parts]
        return np.array([np.median(levels[part]) for part in parts]), np.array(shifts)

    def losses(self, answers: Floats, rows: Indices) -> Floats:
        residuals = self.y[rows, np.newaxis] - uncrossed(answers, self.quantiles)
        return np.maximum(self.quantiles * residuals, (self.quantiles - 1) * residuals)


def linked(scores: Floats, is_log: bool, shift: Any) -> Floats:
    """Return y for the scores of a regressor."""
    return np.exp(scores + shift) if is_log else scores + shift


def shifted(found: Floats, levels: Floats, shifts: Floats) -> Floats:
    """Move each row's answers by the shifts of the levels that it lies between."""
    return found + np.transpose([np.interp(found.mean(axis=1), levels, each) for each in shifts.T])


Task = Classification | Regression
