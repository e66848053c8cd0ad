"""The one implementation under the hard and the soft margin."""

import math
import time
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from skl_svm._runtime.arrays import Rows
from skl_svm.estimators import reports
from skl_svm.estimators.base import check_choice, check_positive
from skl_svm.estimators.callbacks import Observable, Stage, observed
from skl_svm.estimators.fitted import KernelMachines
from skl_svm.estimators.inputs import Targets, checked_targets, training_rows
from skl_svm.estimators.kernel_choice import PRECOMPUTED, KernelChoice
from skl_svm.estimators.progress import Monitor, Printer
from skl_svm.estimators.training import Plan, Training
from skl_svm.estimators.warm_start import Start
from skl_svm.gram import shared
from skl_svm.multiclass import SCHEMES
from skl_svm.multiclass.hierarchical import Hierarchical
from skl_svm.multiclass.machine import ClassesOverlap
from skl_svm.multiclass.scheme import Watch
from skl_svm.solvers.choice import SOLVERS
from skl_svm.solvers.solution import Budget


class BaseSVC(Observable, KernelMachines):
    """Fits kernel machines. A subclass gives the constructor, C and the class weights."""

    kernel: Any
    sigma: float | None
    gamma: float | str | None
    degree: int
    coef0: float
    multiclass: str
    hierarchy: Any
    solver: str
    tol: float
    max_iter: int | None
    max_time: float | None
    cache_size: float
    verbose: bool

    def _price_of_slack(self) -> float:
        return math.inf

    def _class_weight(self) -> Any:
        return None

    def _warm_start(self, draft: Self, X: Rows) -> Start | None:
        return None

    @property
    def _kernel_choice(self) -> KernelChoice:
        return KernelChoice(self.kernel, self.sigma, self.gamma, self.degree, self.coef0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self._kernel_choice.is_named(PRECOMPUTED)
        return tags

    @observed
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If this fails or is interrupted, the last model stays as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or the square Gram matrix, with ``kernel="precomputed"``, or any sequence of objects
            that a kernel of your own takes.
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            An integer weight is the same as repeating the row, and 0 as leaving it out.

        Returns
        -------
        self
        """
        self._check_parameters()
        budget, stage = self._budget(), Stage.root(self, X, y, sample_weight)
        with self._blank_draft() as model:
            X = model._training_rows(X)
            targets = checked_targets(y, sample_weight, self._class_weight(), X.shape[0])
            model.kernel_ = self._kernel_choice.resolve(X, targets.sample_weight)
            reports.warn(model._fit(X, targets, budget, Monitor(stage), self._warm_start(model, X)))
        stage.end(dict)
        return self

    def _check_parameters(self) -> None:
        self._kernel_choice.check()
        check_choice("multiclass", self.multiclass, SCHEMES)
        check_choice("solver", self.solver, ("auto", *SOLVERS))
        check_positive("tol", self.tol)
        check_positive("cache_size", self.cache_size)
        if self.max_iter not in (None, -1):
            check_positive("max_iter", self.max_iter, whole=True)
        if self.max_time is not None:
            check_positive("max_time", self.max_time)
        if not isinstance(self.verbose, int | np.integer | np.bool_):
            raise ValueError(f"verbose must be True or False, not {self.verbose!r}.")

    def _budget(self) -> Budget:
        return Budget(
            tol=float(self.tol),
            max_iter=math.inf if self.max_iter is None or self.max_iter == -1 else self.max_iter,
            deadline=time.monotonic() + (self.max_time or math.inf),
            cache_bytes=float(self.cache_size) * 2**20,
            report=self._printer(),
        )

    def _printer(self) -> Printer | None:
        return Printer(type(self).__name__, self.tol) if self.verbose else None

    def _training_rows(self, X: Any) -> Rows:
        return training_rows(self, X, needs_vectors=self._kernel_choice.needs_vectors)

    def _fit(
        self,
        X: Rows,
        targets: Targets,
        budget: Budget,
        monitor: Monitor,
        start: Start | None = None,
    ) -> str:
        """Fit with `kernel_`, on checked input. Return what fell short, if anything did."""

        def fit() -> str:
            training = Training.of(self.kernel_, X, targets, self._price_of_slack())
            plan = self._plan(X, targets, training, budget)
            monitor.expect(plan.scheme.n_problems)
            return self._solve(plan, budget, start, monitor.watch)

        shortfall = monitor.run(fit, parallel=self._may_use_threads)
        if isinstance(budget.report, Printer):
            budget.report.print("done", self.certificate_.kkt_violation)
        return shortfall

    def _plan(self, X: Rows, targets: Targets, training: Training, budget: Budget) -> Plan:
        """Lay out the machines and choose their solver, and set the attributes that tell both."""
        task, is_tree = training.task, self.multiclass == "hierarchical"
        classes = training.described_classes(targets, self.hierarchy if is_tree else None)
        self.multiclass_ = self.multiclass if classes.count > 2 else "ovo"
        scheme = SCHEMES[self.multiclass_].plan(task, classes)
        if is_tree:
            labels = targets.classes[training.classes].tolist()
            self.hierarchy_ = Hierarchical(scheme.coding).tree(labels)

        scheme.check_size(self.solver, task, budget)
        largest = scheme.machine_sizes(task.codes).max()
        is_definite = training.looks_definite(largest if self.solver == "cvxopt" else 0)
        self.solver_ = scheme.chosen_solver(self.solver, task, is_definite)
        return Plan(X, targets, training, scheme, is_definite)

    def _solve(
        self, plan: Plan, budget: Budget, start: Start | None, watch: Watch = nullcontext
    ) -> str:
        """Fit the machines and record them. Return what fell short, if anything did."""
        task, scheme, targets = plan.training.task, plan.scheme, plan.targets
        guess = None
        if start is not None and np.array_equal(start.coding, plan.coding):
            guess = partial(start.guess, targets.weights, self._price_of_slack())
        uses = scheme.gram_uses(task.codes)
        gram, cache_bytes = shared(task.gram, uses, budget.cache_bytes, task.codes)
        task, budget = replace(task, gram=gram), replace(budget, cache_bytes=cache_bytes)
        try:
            fit = scheme.fit(task, self.solver_, budget, guess, watch)
        except ClassesOverlap as failure:
            if not plan.is_definite:
                raise ValueError(reports.INDEFINITE_AND_HARD) from None
            rows = plan.training.rows[failure.overlap.rows]
            labels = targets.classes[targets.codes[rows]]
            raise reports.not_separable(failure.overlap, rows, labels) from None
        self._record(plan, fit)
        self._fitted_C = self._price_of_slack()
        return reports.shortfall(fit.problems, self.tol, plan.is_definite)
