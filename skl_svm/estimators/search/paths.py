"""The fits of a search, on threads or on joblib's workers: by kernel, by fold, along rising C."""

import copy
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from skl_svm._runtime.arrays import Indices, Rows, spans
from skl_svm._runtime.threads import parallel_map, team, team_size
from skl_svm.estimators.callbacks import CallingThread
from skl_svm.estimators.fit import Machine
from skl_svm.estimators.inputs import feature_names
from skl_svm.estimators.search.grid import Candidate, Grid, with_parameters
from skl_svm.estimators.search.results import Fits, Outcome, Results
from skl_svm.estimators.search.validation import Fold, Scorer, Validation, is_frame, take
from skl_svm.fitting import fit, fit_prepared
from skl_svm.fitting.gathering import MOST_DENSE_CLASSES
from skl_svm.gram.cached import USES_OF_A_FIT
from skl_svm.kernels import Kernel
from skl_svm.kernels.memory import remembering
from skl_svm.model.gradients import learned_root, under
from skl_svm.prepare import Prepared, may_use_threads, prepare

# More jobs for each worker even out their loads, but each job computes its own Gram.
_JOBS_PER_WORKER = 3
# Threads wait for each other at the end of a batch of kernels. More paths in a batch for each
# further thread waste less time, and hold more Grams at once.
_PATHS_PER_THREAD = 32
# A cluster that loses its last copy of the rows more often than this, in one round, is given up.
_MOST_LOSSES = 2


@dataclass(frozen=True)
class Job:
    """Fits that share a Gram: some folds, each with its path of one kernel's candidates."""

    estimator: Machine
    kernel: Kernel | str
    paths: list[tuple[Fold, list[Candidate]]]
    scorer: Scorer
    n_fits: int
    """Those of all the jobs with this Gram, so that workers store it where one process would."""
    layout: Indices
    """The fold that holds out each row. A stored Gram lays those rows side by side."""

    @property
    def candidates(self) -> list[Candidate]:
        return [each for _, path in self.paths for each in path]


def jobs_of(fits: Fits, grid: Grid, validation: Validation, n_workers: int) -> list[Job]:
    """Make a job for each kernel, and cut those up by folds if the workers would have too few."""
    X, weights, folds = validation.rows, validation.targets.sample_weight, validation.folds
    by_kernel = grid.paths({*fits})
    n_pieces = 1 if n_workers == 1 else -(-_JOBS_PER_WORKER * n_workers // len(by_kernel))
    jobs, layout = [], np.zeros(len(weights), np.int32)
    for fold in folds:
        layout[fold.test] = fold.number
    for path in by_kernel:
        paths = [
            (fold, own) for fold in folds if (own := [c for c in path if fold.number in fits[c]])
        ]
        estimator = with_parameters(validation.template, grid.kernel_parameters(path[0]))
        choice = estimator._kernel_choice
        is_per_fold = choice.scales_with_rows or folds[0].root is not None
        for piece in spans(len(paths), 1 if is_per_fold else -(-len(paths) // n_pieces)):
            fold, own = paths[piece.start]
            train = fold.train if is_per_fold else slice(None)
            kernel = choice.resolve(X[train], weights[train], feature_names(estimator))
            kernel = under(fold.root, kernel)
            n_fits = len(own) if is_per_fold else sum(len(fits[each]) for each in path)
            jobs += [Job(estimator, kernel, paths[piece], validation.scorer, n_fits, layout)]
    return jobs


def with_metrics(validation: Validation, estimator: Machine, kind: str) -> Validation:
    """Fit a candidate on each fold, and give that fold the metric that the fit teaches."""

    def taught(fold: Fold) -> Fold:
        X, targets = validation.rows[fold.train], fold.targets
        kernel = estimator._kernel_choice.resolve(
            X, targets.sample_weight, feature_names(estimator)
        )
        settings = replace(estimator._settings(), probability=False)
        model = fit(under(fold.root, kernel), X, targets, settings, estimator._budget())
        rows = X[np.flatnonzero(targets.weights)]
        return replace(fold, root=learned_root(model.expansion, rows, kind))

    with team(parallel=True):
        return replace(validation, folds=[*map(taught, validation.folds)])


class Threads:
    """Runs jobs in this process. `rows` is `X` once checked."""

    def __init__(
        self,
        X: Any,
        rows: Rows,
        record: Callable[[Outcome], None],
        wants: Callable[[Candidate], bool] = lambda _: True,
    ) -> None:
        self._rows, self._table = rows, X if is_frame(X) else rows
        self._record, self._wants, self._caller = record, wants, CallingThread()

    def run(self, jobs: list[Job]) -> None:
        cache_bytes = jobs[0].estimator._budget().cache_bytes

        def run_batches() -> None:
            n_fitting = int(cache_bytes / 2 / (4 * self._rows.shape[0] ** 2))
            n_wanted = -(-_PATHS_PER_THREAD * (team_size() - 1) // len(jobs[0].paths))
            for batch in spans(len(jobs), min(n_fitting, n_wanted)):
                self._run_batch(jobs[batch], cache_bytes)

        with remembering(self._rows, cache_bytes):
            self._caller.run(run_batches, parallel=all(may_use_threads(job.kernel) for job in jobs))

    def _run_batch(self, jobs: list[Job], cache_bytes: float) -> None:
        """Build some kernels' Grams, and follow all their paths in parallel."""
        paths = []
        for job in filter(lambda job: any(map(self._wants, job.candidates)), jobs):
            settings, uses = job.estimator._settings(), USES_OF_A_FIT * job.n_fits
            is_centred = settings.intercept_scaling is None
            prepared = prepare(job.kernel, self._rows, is_centred=is_centred)
            prepared, cache_bytes = prepared.shared(uses, cache_bytes, job.layout)
            n_classes = max(len(getattr(fold.targets, "classes", ())) for fold, _ in job.paths)
            has_vectors = not settings.is_linear_model
            if job.scorer.only_predicts and has_vectors and n_classes <= MOST_DENSE_CLASSES:
                prepared = prepared.by_position()
            paths += [partial(self._follow, job, *each, prepared) for each in job.paths]
        share = cache_bytes / max(min(team_size(), len(paths)), 1)
        parallel_map(lambda follow: follow(share), paths, in_turns=True)

    def _follow(
        self, job: Job, fold: Fold, path: list[Candidate], whole: Prepared, cache_bytes: float
    ) -> None:
        """Fit a fold's candidates, each from the last. A user's scorer runs beside the next fit."""
        settings = job.estimator._settings()
        if settings.solver == "auto":  # So many fits repay loading Numba, and CVXOPT starts cold.
            settings = replace(settings, solver="warm")
        if not job.scorer.may_ask_probabilities:
            settings = replace(settings, probability=False)
        prepared = whole.subset(fold.train[fold.targets.weights > 0])
        prepared, cache_bytes = prepared.shared(USES_OF_A_FIT * len(path), cache_bytes)
        model, wait_for_last = cast(Any, None), lambda: None
        for candidate in filter(self._wants, path):
            began, settings = time.perf_counter(), replace(settings, **candidate.numbers)
            budget = replace(job.estimator._budget(), cache_bytes=cache_bytes)
            model = fit_prepared(prepared, fold.targets, settings, budget, model)
            if settings.multiclass == "hierarchical":  # A learned tree does not depend on C.
                settings = replace(settings, hierarchy=model.classes.hierarchy)
            is_by_position, seconds = whole.scoring_gram is not None, time.perf_counter() - began
            score = partial(self._scored, job, fold, candidate, model, seconds, is_by_position)
            wait_for_last()
            wait_for_last = self._submit(score, on_any_thread=job.scorer.function is None)
        wait_for_last()

    def _submit(self, score: Callable[[], Outcome], *, on_any_thread: bool) -> Callable[[], None]:
        """Have the calling thread record an outcome, and run whatever code is the user's."""
        if on_any_thread:
            return self._caller.submit(partial(self._record, score()))
        return self._caller.submit(lambda: self._record(score()))

    def _scored(
        self,
        job: Job,
        fold: Fold,
        candidate: Candidate,
        model: Any,
        fit_time: float,
        is_by_position: bool,
    ) -> Outcome:
        """Score a model as the estimator that a plain fit of the fold would give."""
        began, fitted = time.perf_counter(), copy.copy(job.estimator)
        fitted.__dict__.update(candidate.numbers)
        fitted._hold(model)
        if is_by_position:
            X = fold.test
        elif isinstance(job.kernel, Kernel):
            X = take(self._table, fold.test)
        else:
            X, fitted.n_features_in_ = self._rows[np.ix_(fold.test, fold.train)], len(fold.train)
        score, score_time = job.scorer(fitted, X, fold.test), time.perf_counter() - began
        return Outcome(candidate, fold.number, score, fit_time, score_time, model.report.warning)


class Workers:
    """Runs jobs on joblib's workers, be they local or a Dask cluster's."""

    def __init__(self, X: Any, n_jobs: int | None, results: Results) -> None:
        self._X, self._n_jobs, self._results = X, n_jobs, results
        backend = get_active_backend()[0]  # joblib has no public way to tell what follows.
        self._client: Any = getattr(backend, "client", None)
        self._return_as = "generator_unordered" if backend.supports_return_generator else "list"
        is_there = id(X) in getattr(backend, "data_futures", ())
        self._sent = X if self._client is None or is_there else self._broadcast()

    def _broadcast(self) -> Any:
        """joblib would send the rows to one Dask worker, which would then attract all the jobs."""
        return self._client.scatter([self._X], broadcast=True, hash=False)[0]

    def run(self, jobs: list[Job]) -> None:
        for _ in range(0 if self._client is None else _MOST_LOSSES):
            try:
                return self._run_rest(jobs)
            except CancelledError:  # Dask reruns a lost task, but cannot restore lost data.
                self._sent = self._broadcast()
        return self._run_rest(jobs)

    def _run_rest(self, jobs: list[Job]) -> None:
        results = self._results
        # Bound in a partial, a job's own arrays travel with its task and cannot be lost.
        calls = (
            delayed(partial(_outcomes_of, job))(self._sent)
            for job in jobs
            if any(map(results.wants, job.candidates))
            and job.paths[0][0].number not in results.outcomes.get(job.candidates[0], ())
        )
        for outcomes in Parallel(self._n_jobs, return_as=self._return_as, batch_size=1)(calls):
            for outcome in outcomes:
                results.add(outcome)


def _outcomes_of(job: Job, X: Any) -> list[Outcome]:
    if not hasattr(X, "shape"):  # Once a cluster is down to one thread, joblib runs jobs here.
        X = X.result()
    outcomes: list[Outcome] = []
    Threads(X, copy.copy(job.estimator)._training_rows(X), outcomes.append).run([job])
    return outcomes
