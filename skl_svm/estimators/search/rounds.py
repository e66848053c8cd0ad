"""A search from start to end: its rounds, and their jobs on threads or on joblib's workers."""

from collections.abc import Sequence
from typing import Any

from joblib import effective_n_jobs

from skl_svm._runtime.arrays import spans
from skl_svm.estimators.callbacks import Stage
from skl_svm.estimators.search.grid import Candidate, Grid, with_setting
from skl_svm.estimators.search.paths import Job, Paths, Study, scales_with_rows
from skl_svm.estimators.search.scoreboard import Scoreboard
from skl_svm.estimators.search.scoring import Fold
from skl_svm.estimators.search.workers import Workers

_MOST_EXTENSIONS = 2
# More jobs for each worker even out their loads, but each job computes its own Gram.
_JOBS_PER_WORKER = 3


def search(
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
        new = sorted(
            {each for each in grid.candidates if not board.is_scored(each)},
            key=lambda each: (each.setting, each.C),
        )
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
) -> list[Job]:
    """Make a job of each kernel, and cut those up by folds if the workers would have too few."""
    settings = dict.fromkeys(each.setting for each in candidates)
    n_pieces = 1 if n_workers == 1 else -(-_JOBS_PER_WORKER * n_workers // len(settings))
    jobs = []
    for position in settings:
        setting, path = grid.settings[position], [c for c in candidates if c.setting == position]
        is_per_fold = scales_with_rows(with_setting(study.model, setting))
        pieces = spans(len(folds), 1 if is_per_fold else -(-len(folds) // n_pieces))
        jobs += [Job(setting, path, folds[piece]) for piece in pieces]
    return jobs
