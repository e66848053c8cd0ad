"""A recipe's fits on the folds. Each fold learns its metrics from its own training rows alone."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.threads import parallel_map
from skl_svm.estimators.auto.judging import Judge
from skl_svm.estimators.auto.tasks import STEP, Recipe, Task
from skl_svm.estimators.search.race import first_folds, leeway
from skl_svm.fitting import fit_prepared
from skl_svm.kernels import Gaussian, Laplacian, Matern
from skl_svm.kernels.distances import set_unsaid_widths
from skl_svm.model.gradients import learned_root, mean_root, under
from skl_svm.prepare import prepare
from skl_svm.solvers.budget import Budget

KERNELS: dict[str, Any] = {
    "laplacian": Laplacian,
    "exponential": partial(Matern, nu=0.5),
    "gaussian": Gaussian,
}
# A trial's scores need be no more exact than this, beside their noise.
_TRIAL_TOL = 0.01
# A recipe that takes more steps than this is passed over. Its refit would outlast all the trials.
_MOST_STEPS = 600_000

Fits = dict[int, tuple[Any, Floats, float]]
"""By fold: a machine, its held-out scores, and its share of the seconds."""


class OutOfTime(Exception):
    """The deadline has passed, or a callback has asked for a stop."""


def _check(deadline: float) -> None:
    """A fit that ends past its deadline may have been cut short."""
    if time.monotonic() >= deadline:
        raise OutOfTime


@dataclass(frozen=True, eq=False)
class Trial:
    recipe: Recipe
    answers: Floats
    """For the held-out rows of all folds in turn."""
    calibration: Any
    score: float
    seconds: float
    fits: Fits

    @property
    def machines(self) -> list[Any]:
        return [machine for machine, _, _ in self.fits.values()]


class Trials:
    """Runs trials, and keeps their answers. Of the machines it keeps only the best trial's."""

    def __init__(
        self,
        task: Task,
        Z: Floats,
        folds: list[tuple[Indices, Indices]],
        judge: Judge,
        deadline: float,
        hear: Callable[["Trials"], bool],
    ) -> None:
        """`hear` learns of each trial, and returns True to stop."""
        self.task, self.Z, self.folds, self.judge = task, Z, folds, judge
        self.held_out = np.concatenate([test for _, test in folds])
        self.done: dict[Recipe, Trial] = {}
        self.tried: set[Recipe] = set()
        """Those, and the ones that fell behind."""
        self.best: Any = None
        self.roots: list[list[Any]] = [[None] * len(folds)]
        """Of each metric, on each fold."""
        self._deadline, self._hear = deadline, hear

    def race(self, recipe: Recipe, rival: Trial) -> Trial | None:
        """Run a trial near a rival, unless it falls behind on its first folds."""
        near, judge = rival if recipe.is_log == rival.recipe.is_log else None, self.judge
        fits = self._fits(recipe, near, first := first_folds(len(self.folds)))
        # Fewer rows calibrate less sharply, so both sides get the same.
        theirs = self._judged(rival.recipe, {fold: rival.fits[fold] for fold in first}).score
        answers = judge.by_fold(rival.answers)
        scores = np.array([judge.on([fold])(each) for fold, each in enumerate(answers)])
        if theirs - self._judged(recipe, fits).score > leeway(scores) and rival.score > -np.inf:
            self._tell(recipe)
            return None
        return self.run(recipe, near, fits)

    def run(self, recipe: Recipe, near: Trial | None = None, fits: Fits | None = None) -> Trial:
        """Start from the machines of a trial nearby. Some folds may have their `fits` already."""
        folds, fits = range(len(self.folds)), fits or {}
        fits |= self._fits(recipe, near, [fold for fold in folds if fold not in fits])
        trial = self._judged(recipe, {fold: fits[fold] for fold in folds})
        self.done[recipe] = replace(trial, fits={})
        if self.best is None or trial.score > self.best.score:
            self.best = trial
        self._tell(recipe)
        return trial

    def _fits(self, recipe: Recipe, near: Trial | None, folds: Sequence[int]) -> Fits:
        """The first trial has no limits."""
        began = time.monotonic()
        budget = Budget(_TRIAL_TOL, *((_MOST_STEPS, self._deadline) if self.done else ()))

        def on_fold(fold: int) -> tuple[Any, Floats]:
            (train, test), root = self.folds[fold], self.roots[recipe.metric][fold]
            start = near and near.machines[fold]._model
            machine = self._fitted(recipe, train, root, budget, start)
            return machine, machine._model.machine_scores(self.Z[test])

        found = parallel_map(on_fold, folds)
        _check(budget.deadline)
        seconds = (time.monotonic() - began) / max(len(folds), 1)
        return {fold: (*each, seconds) for fold, each in zip(folds, found, strict=True)}

    def _judged(self, recipe: Recipe, fits: Fits) -> Trial:
        machines, scores, seconds = zip(*fits.values(), strict=True)
        rows, judge = np.concatenate([self.folds[fold][1] for fold in fits]), self.judge.on(fits)
        ways = self.task.calibrated(recipe, machines[0]._model, np.vstack(scores), rows)
        judged = [(judge(answers), calibration, answers) for calibration, answers in ways]
        score, calibration, answers = max(judged, key=lambda way: way[0])
        if self.done and any(each._model.report.n_iter.max() >= _MOST_STEPS for each in machines):
            score = -np.inf
        return Trial(recipe, answers, calibration, score, sum(seconds), fits)

    def _tell(self, recipe: Recipe) -> None:
        self.tried.add(recipe)
        if self._hear(self):
            raise OutOfTime

    def learn(self, trial: Trial, kind: str) -> int:
        """Learn a metric from a trial's machines, and return its number."""

        def on_fold(fold: int) -> Floats:
            expansion = trial.machines[fold]._model.expansion
            return learned_root(expansion, self.Z[self.folds[fold][0]], kind)

        self.roots.append(parallel_map(on_fold, range(len(self.folds))))
        return len(self.roots) - 1

    def refitted(self, recipe: Recipe, rows: Indices, deadline: float) -> Any:
        """Fit under the mean of the folds' metrics."""
        root = mean_root(self.roots[recipe.metric], self.Z[rows])
        machine = self._fitted(recipe, rows, root, Budget(deadline=deadline))
        _check(deadline)
        return machine

    def _fitted(
        self, recipe: Recipe, rows: Indices, root: Any, budget: Budget, start: Any = None
    ) -> Any:
        """Return the estimator that a plain fit would give, but with no warning."""
        (machine, y), distance = self.task.machine(recipe, rows), KERNELS[recipe.kernel]()
        machine.kernel, machine.tol = under(root, distance), budget.tol
        Z, targets = machine._training_rows(self.Z[rows]), machine._targets(y, None, len(rows))
        set_unsaid_widths(machine.kernel, Z, targets.sample_weight)
        distance.sigma *= STEP ** (recipe.sigma / 2)
        settings, prepared = replace(machine._settings(), solver="warm"), prepare(machine.kernel, Z)
        machine._hold(fit_prepared(prepared, targets, settings, budget, start))
        return machine
