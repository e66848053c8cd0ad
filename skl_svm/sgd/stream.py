"""A descent that passes once over each batch of a stream."""

from dataclasses import replace
from functools import partial
from math import exp

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm._runtime.threads import team
from skl_svm.sgd.descent import Hyperparameters, Iterate
from skl_svm.sgd.layout import Layout, distinct_rows, lay_out
from skl_svm.sgd.memory import Memory, Snapshot, resume, run_epoch
from skl_svm.sgd.outliers import find_outliers
from skl_svm.sgd.stream_axes import columns_to_watch, on_stream_axes

RETRIES = 3
"""Further passes over a batch that has outliers. Each starts from the same model and revises their
trust, and the best is kept."""

MOMENT_FORGETTING = 16
MOMENT_MEMORY = 128
"""A stream's columns are judged by about the last 16th of its rows, or by the last 128 if those
are more. A shorter memory sheds an odd start sooner, and makes the step sizes noisier."""

YOUNG_STREAM = 1 / 16
"""The least share of a stream's weight that a batch needs to overturn the model. Less costs more
batches a scoring pass."""


def advance(
    X: Rows,
    codes: Indices,
    weights: Floats,
    settings: Hyperparameters,
    model: Floats,
    memory: Memory,
) -> Snapshot:
    """Pass once over a batch. Its weights count against those of earlier batches."""
    n_rows, weight = int(np.count_nonzero(weights)), float(weights.sum())
    if n_rows == 0:
        return Snapshot(model, memory, np.empty(0))
    memory = replace(
        memory,
        rows_seen=memory.rows_seen + n_rows,
        weight_seen=memory.weight_seen + weight,
        history=np.empty(0),
    )
    duration = weight / memory.weight_seen * memory.rows_seen
    share_of_stream = duration / (memory.rows_seen + memory.head_start)
    share = _share_of_moments(memory.clock - memory.head_start, duration)

    def attempt(layout: Layout) -> tuple[Snapshot, Floats]:
        layout, later = on_stream_axes(
            layout, memory, weight=weight, share=share, has_outliers=outliers is not None
        )
        iterate = Iterate(layout, settings, n_rows, duration)
        resume(iterate, model, memory)
        limit = 2 * iterate.objective_at_zero
        if share_of_stream >= YOUNG_STREAM and share_of_stream * iterate.objective() > limit:
            iterate.restart()  # The rows so far have taught a model far worse than none.
            later = replace(later, head_start=0.0)
        snapshot = Snapshot.of(iterate, run_epoch(iterate, later))
        return replace(snapshot, objectives=np.array([iterate.objective()])), iterate.multipliers

    with team():
        lay_out_batch = partial(
            lay_out,
            distinct_rows(X, codes, weights),
            memory,
            share,
            in_use=model[:, 1:].any(axis=0),
            fit_intercept=settings.fit_intercept,
            dense=columns_to_watch(memory, settings.alpha),
        )
        layout = lay_out_batch()
        outliers = find_outliers(layout)
        best, _ = attempt(layout)
        if outliers:
            trust = outliers.least_trust
            for _ in range(RETRIES):
                snapshot, multipliers = attempt(lay_out_batch(trust=trust))
                best = min(best, snapshot, key=lambda candidate: candidate.objectives[0])
                trust = outliers.revised(trust, multipliers)
        return best


def _share_of_moments(age: float, duration: float) -> float:
    past = age / (age + duration)
    return 1 - max(past**MOMENT_FORGETTING, past * exp(-duration / MOMENT_MEMORY))
