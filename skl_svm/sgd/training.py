"""The two ways to run a descent: over all rows until it levels off, or once over a batch."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from math import exp, frexp, isclose
from typing import Literal, Self, TypeAlias

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm._runtime.threads import team
from skl_svm.sgd.batch import Batch, Moments, distinct_rows, lay_out
from skl_svm.sgd.descent import Descent, Settings
from skl_svm.sgd.outliers import find_outliers
from skl_svm.sgd.rotation import ROWS_PER_COLUMN, decorrelated

SHORTEST_EPOCH = 8192
"""Steps in an epoch of few rows. Fewer would spend the time in Python, and see no progress."""

FEWEST_EPOCHS = 4
"""Fewer are too short a curve to call level."""

FEWEST_EPOCHS_WITH_OUTLIERS = 16
"""Their trust is revised whenever the epochs double, and takes a few revisions to settle."""

RETRIES = 3
"""Further passes over a streamed batch that has outliers. Each starts from the same model and
revises their trust, and the best is kept."""

NEGLIGIBLE = 0.01
"""`tol` is relative to at least this share of a constant model's loss. On separable rows the
objective is near zero, and SGD would take very long over digits that change no prediction."""

WARM_EPOCHS = 0.25
"""Where the clock starts from a model of another problem. Later keeps more of it, for longer."""

MOMENT_FORGETTING = 16
MOMENT_MEMORY = 128
"""A stream's columns are judged by about the last 16th of its rows, or by the last 128 if those
are more. A shorter memory sheds an odd start sooner, and makes the step sizes noisier."""

YOUNG_STREAM = 1 / 16
"""The least share of a stream's weight that a batch needs to overturn the model. Less costs more
batches a scoring pass."""


@dataclass(frozen=True)
class Progress(Moments):
    """All that a descent needs to go on, besides its model. It holds no rows."""

    seed: int
    lead: Floats
    """The last iterate less the model."""
    clock: float = 0.0
    noise: float = 0.0
    epochs: int = 0
    rows_seen: int = 0
    weight_seen: float = 0.0
    rotated: bool = False
    history: Floats = field(default_factory=lambda: np.empty(0))
    """The objective after each epoch, for as long as the problem has stayed the same."""

    @classmethod
    def none(cls, model: Floats, seed: int) -> Self:
        density, mean, variance = np.zeros((3, model.shape[1] - 1))
        return cls(density, mean, variance, seed, np.zeros(model.shape))


@dataclass(frozen=True)
class Solution:
    """A model with a row of (intercept, coefficients) per score, and this call's objectives."""

    model: Floats
    progress: Progress
    objectives: Floats
    stopped_by: Literal["tol", "max_iter", "report"] = "max_iter"
    change: float = np.inf
    """The figure that `tol` bounds."""
    held_back: bool = False
    """Whether outliers kept the steps so short that a level objective says nothing."""


Report: TypeAlias = Callable[[int, float, Callable[[], Solution]], bool]
"""Called after each epoch with its number, its objective, and a function that builds the solution
as it stands. Returning True stops the fit."""


def solve(
    X: Rows,
    codes: Indices,
    weights: Floats,
    settings: Settings,
    model: Floats,
    progress: Progress,
    *,
    max_iter: int,
    tol: float | None,
    report: Report | None = None,
) -> Solution:
    """Descend from `model` until the later half of the epochs changes the objective by ≤ `tol`.

    The excess over the optimum falls about as 1 / epochs, so that change estimates what is left.
    """
    with team():
        layout = partial(
            lay_out,
            distinct_rows(X, codes, weights),
            Progress.none(model, progress.seed),
            share=1.0,
            in_use=model[:, 1:].any(axis=0),
            fit_intercept=settings.fit_intercept,
        )
        batch = layout()
        if outliers := find_outliers(batch):
            batch = layout(trust=outliers.least_trust)
        n_steps = max(SHORTEST_EPOCH, len(batch.codes))
        batch = decorrelated(batch, has_outliers=bool(outliers))
        descent = Descent(batch, settings, n_steps, n_steps)
        history = _warm_start(descent, model, progress, n_steps)
        progress = replace(
            progress, rows_seen=int(np.count_nonzero(weights)), weight_seen=float(weights.sum())
        )
        earlier = len(history)
        minority = 1 - np.bincount(batch.codes, batch.weights).max()
        floor = NEGLIGIBLE * 2 * minority * settings.delta

        def current() -> Solution:
            solution = _solution(descent, replace(progress, history=np.array(history)))
            held_back = outliers is not None and outliers.hold_back(descent.batch.trust)
            objectives = np.array(history[earlier:])
            return replace(solution, objectives=objectives, change=change(), held_back=held_back)

        def change() -> float:
            is_early = outliers and len(history) - earlier < FEWEST_EPOCHS_WITH_OUTLIERS
            return np.inf if is_early else _recent_change(history, floor)

        for epoch in range(1, max_iter + 1):
            if outliers and (epoch - 1).bit_count() == 1:
                so_far = _solution(descent, progress)
                trust = outliers.revised(descent.batch.trust, descent.pulls)
                batch = decorrelated(layout(trust=trust), has_outliers=True)
                descent = Descent(batch, settings, n_steps, n_steps)
                _resume(descent, so_far.model, so_far.progress)
            progress = _run_epoch(descent, progress)
            history.append(descent.objective())
            asked_to_stop = report is not None and report(epoch, history[-1], current)
            if tol is not None and change() <= tol:
                return replace(current(), stopped_by="tol")
            if asked_to_stop:
                return replace(current(), stopped_by="report")
        return current()


def advance(
    X: Rows, codes: Indices, weights: Floats, settings: Settings, model: Floats, progress: Progress
) -> Solution:
    """Pass once over a batch of a stream. Its weights count against those of earlier batches."""
    n_rows, weight = int(np.count_nonzero(weights)), float(weights.sum())
    if n_rows == 0:
        return Solution(model, progress, np.empty(0))
    progress = replace(
        progress,
        rows_seen=progress.rows_seen + n_rows,
        weight_seen=progress.weight_seen + weight,
        history=np.empty(0),
    )
    share = weight / progress.weight_seen
    duration = share * progress.rows_seen
    later = progress.clock + duration
    past = progress.clock / later
    with team():
        layout = partial(
            lay_out,
            distinct_rows(X, codes, weights),
            progress,
            share=1 - max(past**MOMENT_FORGETTING, past * exp(-duration / MOMENT_MEMORY)),
            in_use=model[:, 1:].any(axis=0),
            fit_intercept=settings.fit_intercept,
        )
        # A stream that has not needed a rotation is looked at again whenever its age doubles.
        is_due = progress.rotated or frexp(later)[1] > frexp(progress.clock)[1]
        batch = layout()
        outliers = find_outliers(batch)
        may_rotate = is_due or outliers is not None

        def attempt(batch: Batch) -> tuple[Solution, Floats]:
            if may_rotate and len(batch.codes) >= ROWS_PER_COLUMN * batch.rows.block.shape[1]:
                batch = decorrelated(batch, has_outliers=outliers is not None)
            descent = Descent(batch, settings, n_rows, duration)
            _resume(descent, model, progress)
            limit = 2 * descent.objective_at_zero
            if share >= YOUNG_STREAM and share * descent.objective() > limit:
                descent.restart()  # The rows so far have taught a model far worse than none.
            solution = _solution(descent, _run_epoch(descent, progress))
            return replace(solution, objectives=np.array([descent.objective()])), descent.pulls

        best, _ = attempt(batch)
        if outliers:
            trust = outliers.least_trust
            for _ in range(RETRIES):
                solution, pulls = attempt(layout(trust=trust))
                best = min(best, solution, key=lambda candidate: candidate.objectives[0])
                trust = outliers.revised(trust, pulls)
        return best


def _resume(descent: Descent, model: Floats, progress: Progress) -> None:
    descent.model = descent.batch.to_positions(model)
    descent.lead = descent.batch.to_positions(progress.lead)
    if not descent.settings.fit_intercept:
        descent.model[:, 0] = descent.lead[:, 0] = 0
    descent.clock, descent.noise = progress.clock, progress.noise


def _warm_start(descent: Descent, model: Floats, progress: Progress, n_steps: int) -> list[float]:
    """Start from as much of an earlier descent as suits this problem; return its objectives."""
    _resume(descent, model, progress)
    objective = descent.objective() if model.any() else np.inf
    if len(progress.history) and isclose(objective, progress.history[-1], rel_tol=1e-6):
        return list(progress.history)
    if objective < descent.objective_at_zero:
        descent.lead, descent.clock = np.zeros_like(descent.lead), WARM_EPOCHS * n_steps
    else:
        descent.restart()
    return []


def _run_epoch(descent: Descent, progress: Progress) -> Progress:
    descent.run_epoch(np.random.default_rng([progress.seed, progress.epochs]))
    return replace(progress, epochs=progress.epochs + 1)


def _solution(descent: Descent, progress: Progress) -> Solution:
    batch = descent.batch
    progress = replace(
        progress,
        **vars(batch.moments),
        lead=batch.to_columns(descent.lead),
        clock=descent.clock,
        noise=descent.noise,
        rotated=batch.axes is not None,
    )
    return Solution(batch.to_columns(descent.model), progress, np.empty(0))


def _recent_change(history: list[float], floor: float) -> float:
    if len(history) < FEWEST_EPOCHS:
        return np.inf
    recent = history[len(history) // 2 - 1 :]
    return (max(recent) - min(recent)) / max(recent[-1], floor)
