"""The fits of a search in one process: by kernel, then by fold, then along rising C."""

import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from skl_svm._runtime.arrays import Indices, Rows, spans
from skl_svm._runtime.threads import parallel_map, team_size
from skl_svm.estimators.fitted import MOST_DENSE_CLASSES
from skl_svm.estimators.inputs import Targets, checked_targets
from skl_svm.estimators.relay import Relay
from skl_svm.estimators.search.grid import Candidate, Setting, with_setting
from skl_svm.estimators.search.held_out import FoldSVC
from skl_svm.estimators.search.scoring import Fold, Scorer, take
from skl_svm.estimators.soft_margin import SoftMarginSVC
from skl_svm.estimators.training import Training, bound_gram
from skl_svm.gram import Gram, StoredGram, shared
from skl_svm.kernels import Kernel
from skl_svm.kernels.reduction import is_linear

# A fit and its held-out rows compute about this share of the whole Gram.
_USES_PER_FIT = 0.4
# Threads wait for each other at the end of a wave of kernels. More paths in a wave for each
# further thread waste less time, and hold more Grams at once.
_PATHS_PER_HELPER = 32


@dataclass(frozen=True)
class Job:
    """Fits that share a Gram: one kernel's candidates, by rising C, on some folds."""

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
    shortfall: str
    """Why the fit is not a proved optimum, if it is not."""


class Listener(Protocol):
    def wants(self, candidate: Candidate) -> bool:
        """Tell whether the candidate is still to be fitted. Any thread may ask."""

    def hear(self, outcome: Outcome) -> None:
        """Take an outcome, on the thread that runs the search."""


@dataclass(frozen=True)
class Study:
    """What all of a search's fits have in common, but for the rows."""

    model: SoftMarginSVC
    labels: Any
    sample_weight: Any
    scorer: Scorer
    layout: Indices
    """The fold that holds out each row. A stored Gram lays those rows side by side."""


class Paths:
    """Runs a study's jobs on the threads of this process."""

    def __init__(self, study: Study, X: Any, listener: Listener) -> None:
        self._study, self._listener, self._relay = study, listener, Relay()
        self._blank = copy.copy(study.model)
        self._rows = self._blank._training_rows(X)
        self._table = X if is_frame(X) else self._rows

    def run(self, jobs: Sequence[Job]) -> None:
        folds = {fold.number: fold for job in jobs for fold in job.folds}
        self._targets = {number: self._training_targets(fold) for number, fold in folds.items()}
        models = [self._model_for(job) for job in jobs]

        def run_waves() -> None:
            n_fitting = int(self._blank._budget().cache_bytes / 2 / (4 * self._rows.shape[0] ** 2))
            n_wanted = -(-_PATHS_PER_HELPER * (team_size() - 1) // len(jobs[0].folds))
            for wave in spans(len(jobs), min(n_fitting, n_wanted)):
                self._run_wave(list(zip(jobs[wave], models[wave], strict=True)))

        self._relay.run(run_waves, parallel=all(model._may_use_threads for model in models))

    def _training_targets(self, fold: Fold) -> Targets:
        study, train = self._study, fold.train
        labels, weights = study.labels[train], study.sample_weight[train]
        try:
            return checked_targets(labels, weights, study.model.class_weight, len(train))
        except ValueError as error:
            raise ValueError(f"In the training rows of split {fold.number}: {error}") from None

    def _model_for(self, job: Job) -> SoftMarginSVC:
        """Return the job's model as `fit` has it, just before the solvers start."""
        model = with_setting(self._blank, job.setting)
        model.__dict__.update({k: v for k, v in vars(self._blank).items() if k.endswith("_")})
        train = job.folds[0].train if scales_with_rows(model) else slice(None)
        weights = self._study.sample_weight[train]
        model.kernel_ = model._kernel_choice.resolve(self._rows[train], weights)
        if model.solver == "auto" and model.multiclass != "joint":
            # So many fits repay loading Numba however small they are, and CVXOPT takes no start.
            is_plain = isinstance(model.kernel_, Kernel) and is_linear(model.kernel_)
            model.solver = "cd" if is_plain else "smo"
        return model

    def _run_wave(self, wave: list[tuple[Job, SoftMarginSVC]]) -> None:
        """Build some kernels' Grams, and follow all their paths in parallel."""
        paths, cache_bytes = [], self._blank._budget().cache_bytes
        for job, model in wave:
            if self._listener.wants(job.candidates[0]):
                gram = bound_gram(model.kernel_, self._rows, np.arange(self._rows.shape[0]))
                uses = _USES_PER_FIT * job.n_fits
                gram, cache_bytes = shared(gram, uses, cache_bytes, self._study.layout)
                paths += [partial(self._follow, model, gram, job, fold) for fold in job.folds]
        share = cache_bytes / max(min(team_size(), len(paths)), 1)
        parallel_map(lambda follow: follow(share), paths)

    def _follow(
        self, model: SoftMarginSVC, gram: Gram, job: Job, fold: Fold, cache_bytes: float
    ) -> None:
        """Fit a fold at each C, from the last. A user's scorer runs beside the next fit."""
        targets = self._targets[fold.number]
        model = self._on_fold(model, gram, fold)
        reads_rows = isinstance(model.kernel_, Kernel) and not isinstance(model, FoldSVC)
        X = self._rows[fold.train] if reads_rows else np.empty((len(fold.train), 0))
        own = gram.subset(fold.train[targets.weights > 0])
        own, cache_bytes = shared(own, _USES_PER_FIT * len(job.candidates), cache_bytes)
        training = Training.on(own, model.kernel_, targets, job.candidates[0].C)
        plan, start = None, None
        wait_for_score: Callable[[], Any] = bool
        for candidate in job.candidates:
            if not self._listener.wants(candidate):
                break
            model, began = _twin(model), time.perf_counter()
            model.C = candidate.C
            training = training.at(candidate.C, targets)
            budget = replace(model._budget(), cache_bytes=cache_bytes)
            plan = replace(plan or model._plan(X, targets, training, budget), training=training)
            shortfall = model._solve(plan, budget, start)
            start = model._start()
            outcome = Outcome(candidate, fold.number, 0, time.perf_counter() - began, 0, shortfall)
            wait_for_score()
            if self._study.scorer.function is None:  # No code of the user's, so any thread will do.
                report = partial(self._listener.hear, self._scored(model, fold, outcome))
            else:
                report = partial(self._score, model, fold, outcome)
            wait_for_score = self._relay.submit(report)
        wait_for_score()

    def _on_fold(self, model: SoftMarginSVC, gram: Gram, fold: Fold) -> SoftMarginSVC:
        """Return a model for one fold. Where it can, it reads held-out scores from the Gram."""
        is_stored = isinstance(gram.rough(), StoredGram)
        has_few_classes = len(self._targets[fold.number].classes) <= MOST_DENSE_CLASSES
        if is_stored and has_few_classes and self._study.scorer.only_predicts:
            return _twin(model, FoldSVC, _gram=gram, _train=fold.train)
        if isinstance(model.kernel_, Kernel):
            return _twin(model)
        return _twin(model, n_features_in_=len(fold.train))

    def _score(self, model: SoftMarginSVC, fold: Fold, outcome: Outcome) -> None:
        self._listener.hear(self._scored(model, fold, outcome))

    def _scored(self, model: SoftMarginSVC, fold: Fold, outcome: Outcome) -> Outcome:
        began = time.perf_counter()
        score = self._study.scorer(model, self._held_out(model, fold), fold.test)
        return replace(outcome, score=score, score_time=time.perf_counter() - began)

    def _held_out(self, model: SoftMarginSVC, fold: Fold) -> Rows:
        if isinstance(model, FoldSVC):
            return fold.test
        if isinstance(model.kernel_, Kernel):
            return take(self._table, fold.test)
        return self._rows[np.ix_(fold.test, fold.train)]


def _twin(model: SoftMarginSVC, kind: type | None = None, **attributes: Any) -> Any:
    """Return a shallow copy. `copy.copy` would derive a fitted model's expansion again."""
    twin: Any = object.__new__(kind or type(model))
    vars(twin).update(vars(model), **attributes)
    return twin


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "to_numpy")


def scales_with_rows(model: SoftMarginSVC) -> bool:
    """Tell whether the kernel takes its scale from the rows, so that each fold has its own."""
    choice = model._kernel_choice
    has_no_scale = choice.sigma is None and choice.gamma in (None, "scale")
    return choice.is_named("rbf", "gaussian", "poly") and has_no_scale
