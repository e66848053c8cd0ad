"""A search from start to end: its rounds, and their jobs on threads or on joblib's workers."""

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
from skl_svm.estimators.kernel_estimator import KernelEstimator
from skl_svm.estimators.search.grid import Candidate, Grid, first_grid, with_setting
from skl_svm.estimators.search.paths import Paths, SearchJob, Study, is_frame, scales_with_rows
from skl_svm.estimators.search.routing import Routed
from skl_svm.estimators.search.scoreboard import Scoreboard
from skl_svm.estimators.search.scoring import Fold, Validation
from skl_svm.estimators.search.workers import Workers
from skl_svm.fitting import Targets
from skl_svm.kernels.rows import column_names

_MOST_EXTENSIONS = 2
# More jobs for each worker even out their loads, but each job computes its own Gram.
_JOBS_PER_WORKER = 3


@dataclass(frozen=True)
class Findings:
    """How a search ended."""

    table: dict[str, Any]
    n_splits: int
    best_index: int
    best: KernelEstimator
    """The best candidate, not yet fitted."""
    shortfall: str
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
        shortfall=board.shortfall(grid),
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

    `stage` begins here, with room for one more part after the search.
    """
    n_rounds = 1 + _MOST_EXTENSIONS * (grid.is_open_in_C or grid.is_open_in_sigma)
    stage.begin(n_rounds + 1)
    n_workers = effective_n_jobs(n_jobs)
    runner = Paths(study, X, board) if n_workers == 1 else Workers(study, X, n_jobs, board)
    for number in range(n_rounds):
        if number:
            grid = grid.extended(board.winners(grid))
        new = grid.along_paths({each for each in grid.candidates if not board.is_scored(each)})
        if not new:
            break
        part = stage.part("extension" if number else "search")
        board.expect(new, part)
        runner.run(_jobs(study, grid, new, folds, n_workers))
        board.is_stopped |= part.end()
        if board.is_stopped:
            break
    return grid


def _jobs(
    study: Study, grid: Grid, candidates: list[Candidate], folds: Sequence[Fold], n_workers: int
) -> list[SearchJob]:
    """Make a job of each kernel, and cut those up by folds if the workers would have too few."""
    settings = dict.fromkeys(each.setting for each in candidates)
    n_pieces = 1 if n_workers == 1 else -(-_JOBS_PER_WORKER * n_workers // len(settings))
    jobs = []
    for position in settings:
        setting, path = grid.settings[position], [c for c in candidates if c.setting == position]
        is_per_fold = scales_with_rows(with_setting(study.template, setting))
        pieces = spans(len(folds), 1 if is_per_fold else -(-len(folds) // n_pieces))
        n_fits = len(path) * (1 if is_per_fold else len(folds))
        jobs += [SearchJob(setting, path, folds[piece], n_fits) for piece in pieces]
    # Narrow kernels take longest, and at the end they would leave threads idle.
    return sorted(jobs, key=lambda job: grid.sigma(job.candidates[0]))
