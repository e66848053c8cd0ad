"""The fits of a search in one process: by kernel, then by fold, then along rising C."""

import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from skl_svm._runtime.arrays import Indices, spans
from skl_svm._runtime.threads import parallel_map, team_size
from skl_svm.estimators.inputs import feature_names
from skl_svm.estimators.machine import KernelMachine
from skl_svm.estimators.progress import Relay
from skl_svm.estimators.search.grid import Candidate, Setting, with_setting
from skl_svm.estimators.search.validation import Fold, Scorer, take
from skl_svm.fitting import Settings, Targets, fit_prepared
from skl_svm.fitting.gathering import MOST_DENSE_CLASSES
from skl_svm.gram.cached import USES_OF_A_FIT
from skl_svm.kernels import Kernel
from skl_svm.kernels.distances import DistanceKernel
from skl_svm.kernels.memory import remembering
from skl_svm.model import Model
from skl_svm.prepare import Prepared, may_use_threads, prepare

# Threads wait for each other at the end of a wave of kernels. More paths in a wave for each
# further thread waste less time, and hold more Grams at once.
_PATHS_PER_HELPER = 32


@dataclass(frozen=True)
class SearchJob:
    """Fits that share a Gram: one kernel's candidates, in their path's order, on some folds."""

    setting: Setting
    candidates: Sequence[Candidate]
    folds: Sequence[Fold]
    n_fits: int
    """Those of all the jobs with this Gram, so that workers store it where one process would."""


@dataclass(frozen=True)
class Outcome:
    """What one candidate did on one fold."""

    candidate: Candidate
    fold: int
    score: float
    fit_time: float
    score_time: float
    warning: str
    """Why the fit is not a proved optimum, if it is not."""


class Listener(Protocol):
    def wants(self, candidate: Candidate) -> bool:
        """Tell whether the candidate is still to be fitted. Any thread may ask."""

    def hear(self, outcome: Outcome) -> None:
        """Take an outcome, on the thread that runs the search."""


@dataclass(frozen=True)
class Study:
    """What all of a search's fits have in common, but for the rows."""

    template: KernelMachine
    """An estimator with the parameters that are not searched."""
    y: Any
    sample_weight: Any
    scorer: Scorer
    layout: Indices
    """The fold that holds out each row. A stored Gram lays those rows side by side."""


class Paths:
    """Runs a study's jobs on the threads of this process."""

    def __init__(self, study: Study, X: Any, listener: Listener) -> None:
        self._study, self._listener, self._relay = study, listener, Relay()
        self._template = copy.copy(study.template)
        self._rows = self._template._training_rows(X)
        self._table = X if is_frame(X) else self._rows
        self._cache_bytes = self._template._budget().cache_bytes

    def run(self, jobs: Sequence[SearchJob]) -> None:
        folds = {fold.number: fold for job in jobs for fold in job.folds}
        self._targets = {number: self._training_targets(fold) for number, fold in folds.items()}
        kernels = [self._kernel(job) for job in jobs]

        def run_waves() -> None:
            n_fitting = int(self._cache_bytes / 2 / (4 * self._rows.shape[0] ** 2))
            n_wanted = -(-_PATHS_PER_HELPER * (team_size() - 1) // len(jobs[0].folds))
            for wave in spans(len(jobs), min(n_fitting, n_wanted)):
                self._run_wave(list(zip(jobs[wave], kernels[wave], strict=True)))

        with remembering(self._rows, self._cache_bytes):
            self._relay.run(run_waves, parallel=all(map(may_use_threads, kernels)))

    def _training_targets(self, fold: Fold) -> Targets:
        y, weights = self._study.y[fold.train], self._study.sample_weight[fold.train]
        try:
            return self._template._targets(y, weights, len(y))
        except ValueError as error:
            raise ValueError(f"In the training rows of split {fold.number}: {error}") from None

    def _kernel(self, job: SearchJob) -> Kernel | str:
        estimator = with_setting(self._template, job.setting)
        train = job.folds[0].train if scales_with_rows(estimator) else slice(None)
        weights, names = self._study.sample_weight[train], feature_names(self._template)
        return estimator._kernel_choice.resolve(self._rows[train], weights, names)

    def _run_wave(self, wave: list[tuple[SearchJob, Kernel | str]]) -> None:
        """Build some kernels' Grams, and follow all their paths in parallel."""
        paths, cache_bytes = [], self._cache_bytes
        n_classes = max(len(getattr(each, "classes", ())) for each in self._targets.values())
        for job, kernel in wave:
            if self._listener.wants(job.candidates[0]):
                prepared, uses = prepare(kernel, self._rows), USES_OF_A_FIT * job.n_fits
                prepared, cache_bytes = prepared.shared(uses, cache_bytes, self._study.layout)
                if self._study.scorer.only_predicts and n_classes <= MOST_DENSE_CLASSES:
                    prepared = prepared.by_position()
                estimator = self._estimator(job)
                paths += [
                    partial(self._follow, estimator, prepared, job, fold) for fold in job.folds
                ]
        share = cache_bytes / max(min(team_size(), len(paths)), 1)
        parallel_map(lambda follow: follow(share), paths, in_turns=True)

    def _estimator(self, job: SearchJob) -> KernelMachine:
        """Return an estimator with the job's kernel, which knows the columns of X."""
        estimator = with_setting(self._template, job.setting)
        estimator.__dict__.update(
            {k: v for k, v in vars(self._template).items() if k.endswith("_")}
        )
        return estimator

    def _follow(
        self,
        estimator: KernelMachine,
        whole: Prepared,
        job: SearchJob,
        fold: Fold,
        cache_bytes: float,
    ) -> None:
        """Fit a fold's candidates, each from the last. A user's scorer runs beside the next fit."""
        targets, settings = self._targets[fold.number], _warm(estimator._settings())
        if not self._study.scorer.may_ask_probabilities:
            settings = replace(settings, probability=False)
        prepared = whole.subset(fold.train[targets.weights > 0])
        prepared, cache_bytes = prepared.shared(USES_OF_A_FIT * len(job.candidates), cache_bytes)
        model = None
        wait_for_score: Callable[[], Any] = bool
        for candidate in job.candidates:
            if not self._listener.wants(candidate):
                break
            began, settings = time.perf_counter(), replace(settings, **candidate.numbers)
            budget = replace(estimator._budget(), cache_bytes=cache_bytes)
            model = fit_prepared(prepared, targets, settings, budget, model)
            if model.classes is not None:  # A tree that is learned does not depend on C.
                settings = replace(settings, hierarchy=model.classes.hierarchy)
            fit_time = time.perf_counter() - began
            outcome = Outcome(candidate, fold.number, 0, fit_time, 0, model.report.warning)
            wait_for_score()
            scored = partial(self._scored, estimator, model, fold, outcome)
            if self._study.scorer.function is None:  # No code of the user's, so any thread will do.
                wait_for_score = self._relay.submit(partial(self._listener.hear, scored()))
            else:
                wait_for_score = self._relay.submit(partial(self._tell, scored))
        wait_for_score()

    def _tell(self, outcome: Callable[[], Outcome]) -> None:
        self._listener.hear(outcome())

    def _scored(
        self, estimator: KernelMachine, model: Model, fold: Fold, outcome: Outcome
    ) -> Outcome:
        """Score a model as the estimator that a plain fit of the fold would give."""
        began, fitted = time.perf_counter(), copy.copy(estimator)
        fitted.__dict__.update(outcome.candidate.numbers)
        fitted._hold(model)
        if model.expansion.scoring_gram is not None:
            X = fold.test
        elif isinstance(model.expansion.kernel, Kernel):
            X = take(self._table, fold.test)
        else:
            X, fitted.n_features_in_ = self._rows[np.ix_(fold.test, fold.train)], len(fold.train)
        score = self._study.scorer(fitted, X, fold.test)
        return replace(outcome, score=score, score_time=time.perf_counter() - began)


def _warm(settings: Settings) -> Settings:
    """So many fits repay loading Numba however small they are, and CVXOPT takes no start."""
    return replace(settings, solver="warm") if settings.solver == "auto" else settings


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "to_numpy")


def scales_with_rows(model: KernelMachine) -> bool:
    """Tell whether the kernel takes its scale from the rows, so that each fold has its own."""
    choice = model._kernel_choice
    if isinstance(choice.kernel, Kernel):
        return any(
            isinstance(k, DistanceKernel) and k.sigma is None for k, _ in choice.kernel._parts()
        )
    return choice.takes_width and choice.sigma is None and choice.gamma in (None, "scale")
