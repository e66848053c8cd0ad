"""A search from start to end: its rounds, and their jobs on threads or on joblib's workers."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse

from skl_svm._runtime.arrays import Rows, spans
from skl_svm._runtime.jit import on_compiling
from skl_svm.estimators.callbacks import Stage
from skl_svm.estimators.machine import KernelMachine
from skl_svm.estimators.search.grid import Candidate, Grid, first_grid, with_setting
from skl_svm.estimators.search.paths import Paths, SearchJob, Study, is_frame, scales_with_rows
from skl_svm.estimators.search.scoreboard import Scoreboard
from skl_svm.estimators.search.validation import Fold, Routed, Validation
from skl_svm.estimators.search.workers import Workers
from skl_svm.fitting import Targets
from skl_svm.kernels.rows import column_names

# A default search goes on while a round gains this share of the distance to a perfect score of 1,
# or of the score itself if that is less.
_LEAST_GAIN = 1e-3
# More jobs for each worker even out their loads, but each job computes its own Gram.
_JOBS_PER_WORKER = 3


@dataclass(frozen=True)
class Findings:
    """How a search ended."""

    table: dict[str, Any]
    n_splits: int
    best_index: int
    best: KernelMachine
    """The best candidate, not yet fitted."""
    warning: str
    is_stopped: bool


def search(
    estimator: Any, X: Any, y: Any, rows: Rows, targets: Targets, routed: Routed, stage: Stage
) -> Findings:
    """Run a `BaseSearch`'s search. `rows` is the user's `X` once checked."""
    model, weights = estimator._template(), targets.sample_weight
    grid = first_grid(estimator, model, rows, column_names(X), targets)
    X = X if isinstance(X, np.ndarray) or sparse.issparse(X) or is_frame(X) else rows
    validation = Validation.of(estimator, X, y, targets, routed)
    folds, layout = validation.folds, np.zeros(len(weights), np.int32)
    for fold in folds:
        layout[fold.test] = fold.number
    study = Study(model, targets.y, weights, validation.scorer, layout)
    printer = estimator._printer()
    board = Scoreboard(len(folds), printer)
    with nullcontext() if printer is None else on_compiling(printer.compiling):
        grid = _run_rounds(study, X, grid, folds, estimator.n_jobs, board, stage)

    best = grid.simplest(board.winners(grid))
    return Findings(
        table=board.table(grid),
        n_splits=len(folds),
        best_index=list(filter(board.is_scored, grid.candidates)).index(best),
        best=with_setting(model, grid.parameters(best)),
        warning=board.warning(grid),
        is_stopped=board.is_stopped,
    )


def _run_rounds(
    study: Study,
    X: Any,
    grid: Grid,
    folds: Sequence[Fold],
    n_jobs: int | None,
    board: Scoreboard,
    stage: Stage,
) -> Grid:
    """Put every candidate's scores on the board, and return the grid as it ended.

    `stage` begins here, with room for the refit.
    """
    stage.begin(None if grid.is_open_in_C or grid.widths else 2)
    n_workers = effective_n_jobs(n_jobs)
    runner = Paths(study, X, board) if n_workers == 1 else Workers(study, X, n_jobs, board)
    name, last_best = "search", -math.inf
    while new := grid.along_paths({each for each in grid.candidates if not board.is_scored(each)}):
        board.expect(new, part := stage.part(name))
        runner.run(_jobs(study, grid, new, folds, n_workers))
        board.is_stopped |= part.end()
        best = board.best_score
        if board.is_stopped or not best - last_best > _LEAST_GAIN * min(abs(best), abs(1 - best)):
            break
        grid, name, last_best = grid.around(board.winners(grid)), "extension", best
    return grid


def _jobs(
    study: Study, grid: Grid, candidates: list[Candidate], folds: Sequence[Fold], n_workers: int
) -> list[SearchJob]:
    """Make a job of each kernel, and cut those up by folds if the workers would have too few."""
    settings = dict.fromkeys(each.setting for each in candidates)
    n_pieces = 1 if n_workers == 1 else -(-_JOBS_PER_WORKER * n_workers // len(settings))
    jobs = []
    for position in settings:
        path = [each for each in candidates if each.setting == position]
        setting = grid.setting(path[0])
        is_per_fold = scales_with_rows(with_setting(study.template, setting))
        pieces = spans(len(folds), 1 if is_per_fold else -(-len(folds) // n_pieces))
        n_fits = len(path) * (1 if is_per_fold else len(folds))
        jobs += [SearchJob(setting, path, folds[piece], n_fits) for piece in pieces]
    # Narrow kernels take longest, and at the end they would leave threads idle.
    return sorted(jobs, key=lambda job: grid.sigma(job.candidates[0]))
