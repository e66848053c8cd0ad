"""A descent over all rows, until it levels off."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import isclose
from typing import TypeAlias

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm._runtime.threads import team
from skl_svm.sgd.descent import Hyperparameters, Iterate
from skl_svm.sgd.layout import distinct_rows, lay_out
from skl_svm.sgd.memory import Memory, Snapshot, resume, run_epoch
from skl_svm.sgd.outliers import find_outliers
from skl_svm.sgd.rotation import decorrelated
from skl_svm.sgd.sparse_columns import collinear_sparse_columns

SHORTEST_EPOCH = 8192
"""Steps in an epoch of few rows. Fewer would spend the time in Python, and see no progress."""

FEWEST_EPOCHS = 4
"""Fewer are too short a curve to call level."""

FEWEST_EPOCHS_WITH_OUTLIERS = 16
"""Their trust is revised whenever the epochs double, and takes a few revisions to settle."""

NEGLIGIBLE = 0.01
"""`tol` is relative to at least this share of a constant model's loss. On separable rows the
objective is near zero, and SGD would take very long over digits that change no prediction."""

WARM_EPOCHS = 0.25
"""Where the clock starts from a model of another problem. Later keeps more of it, for longer."""

Report: TypeAlias = Callable[[int, float, Callable[[], Snapshot]], bool]
"""Called after each epoch with its number, its objective, and a function that builds the snapshot
as it stands. Returning True stops the fit."""


def solve(
    X: Rows,
    codes: Indices,
    weights: Floats,
    settings: Hyperparameters,
    model: Floats,
    memory: Memory,
    *,
    max_iter: int,
    tol: float | None,
    report: Report | None = None,
) -> Snapshot:
    """Descend from `model` until the later half of the epochs changes the objective by ≤ `tol`.

    The excess over the optimum falls about as 1 / epochs, so that change estimates what is left.
    """
    blank = Memory.none(model.shape, memory.seed)
    with team():
        lay_out_rows = partial(
            lay_out,
            distinct_rows(X, codes, weights),
            blank,
            share=1.0,
            in_use=model[:, 1:].any(axis=0),
            fit_intercept=settings.fit_intercept,
        )
        layout = lay_out_rows()
        if outliers := find_outliers(layout):
            layout = lay_out_rows(trust=outliers.least_trust)
        if len(collinear := collinear_sparse_columns(layout, settings.alpha)):
            lay_out_rows = partial(lay_out_rows, dense=collinear)
            layout = lay_out_rows(trust=layout.trust)
        n_steps = max(SHORTEST_EPOCH, len(layout.codes))
        layout = decorrelated(layout, has_outliers=bool(outliers))
        iterate = Iterate(layout, settings, n_steps, n_steps)
        history = _warm_start(iterate, model, memory, n_steps)
        n_rows, weight = int(np.count_nonzero(weights)), float(weights.sum())
        memory = replace(blank, epochs=memory.epochs, rows_seen=n_rows, weight_seen=weight)
        earlier = len(history)
        minority = 1 - np.bincount(layout.codes, layout.weights).max()
        floor = NEGLIGIBLE * 2 * minority * settings.delta

        def current() -> Snapshot:
            snapshot = Snapshot.of(iterate, replace(memory, history=np.array(history)))
            held_back = outliers is not None and outliers.hold_back(iterate.layout.trust)
            objectives = np.array(history[earlier:])
            return replace(snapshot, objectives=objectives, change=change(), held_back=held_back)

        def change() -> float:
            is_early = outliers and len(history) - earlier < FEWEST_EPOCHS_WITH_OUTLIERS
            return np.inf if is_early else _recent_change(history, floor)

        for epoch in range(1, max_iter + 1):
            if outliers and (epoch - 1).bit_count() == 1:
                so_far = Snapshot.of(iterate, memory)
                trust = outliers.revised(iterate.layout.trust, iterate.multipliers)
                layout = decorrelated(lay_out_rows(trust=trust), has_outliers=True)
                iterate = Iterate(layout, settings, n_steps, n_steps)
                resume(iterate, so_far.model, so_far.memory)
            memory = run_epoch(iterate, memory)
            history.append(iterate.objective())
            asked_to_stop = report is not None and report(epoch, history[-1], current)
            if tol is not None and change() <= tol:
                return replace(current(), stopped_by="tol")
            if asked_to_stop:
                return replace(current(), stopped_by="report")
        return current()


def _warm_start(iterate: Iterate, model: Floats, memory: Memory, n_steps: int) -> list[float]:
    """Start from as much of an earlier descent as suits this problem; return its objectives."""
    resume(iterate, model, memory)
    objective = iterate.objective() if model.any() else np.inf
    if len(memory.history) and isclose(objective, memory.history[-1], rel_tol=1e-6):
        return list(memory.history)
    if objective < iterate.objective_at_zero:
        iterate.lead, iterate.clock = np.zeros_like(iterate.lead), WARM_EPOCHS * n_steps
    else:
        iterate.restart()
    return []


def _recent_change(history: list[float], floor: float) -> float:
    if len(history) < FEWEST_EPOCHS:
        return np.inf
    recent = history[len(history) // 2 - 1 :]
    return (max(recent) - min(recent)) / max(recent[-1], floor)
