"""The fitted attributes of a kernel SVM, and the predictions that are made from them alone."""

import copy
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from skl_svm._runtime.arrays import Floats, Rows
from skl_svm._runtime.threads import team
from skl_svm.estimators.expanded import Expanded
from skl_svm.estimators.inputs import numeric_rows, object_rows
from skl_svm.estimators.training import Plan
from skl_svm.kernels import Kernel
from skl_svm.multiclass import SCHEMES
from skl_svm.multiclass.scheme import Fit, Scheme
from skl_svm.solvers.certificate import without_duality, worst_of

# One-vs-one on more classes than this leaves dual_coef_ mostly zeros, and it is held sparse.
MOST_DENSE_CLASSES = 10


class KernelMachines(ClassifierMixin, Expanded):
    """Machines that share a kernel and support vectors."""

    classes_: NDArray[Any]
    multiclass_: str

    def _record(self, plan: Plan, fit: Fit) -> None:
        """Set the fitted attributes."""
        X, targets, training, machines = plan.X, plan.targets, plan.training, fit.machines
        self.classes_, self.class_weight_ = targets.classes, targets.class_weight
        self.coding_ = plan.coding

        used = training.rows[np.concatenate([machine.support for machine in machines])]
        support = np.flatnonzero(np.bincount(used))
        self.support_ = support[np.argsort(targets.codes[support], kind="stable")].astype(np.int32)
        counts = np.bincount(targets.codes[support], minlength=len(self.classes_))
        self.n_support_ = counts.astype(np.int32)
        vectors = X[self.support_] if isinstance(self.kernel_, Kernel) else np.empty((0, 0))
        self.support_vectors_ = copy.deepcopy(vectors) if vectors.dtype == object else vectors

        column_of = np.empty(X.shape[0], np.intp)
        column_of[self.support_] = np.arange(len(support))
        owners = np.repeat(np.arange(len(machines)), [len(each.support) for each in machines])
        beta, places = np.concatenate([each.beta for each in machines]), (owners, column_of[used])
        shape = len(machines), len(support)
        if self.multiclass_ == "ovo" and len(self.classes_) > MOST_DENSE_CLASSES:
            self.dual_coef_ = sparse.csr_array((beta, places), shape)
        else:
            self.dual_coef_ = np.zeros(shape)
            self.dual_coef_[places] = beta
        intercepts = np.array([machine.intercept for machine in machines])
        is_linear = machines[0].weights is not None
        weights = np.array([each.weights for each in machines], order="F") if is_linear else None
        self._record_scores(training.task.gram, intercepts, weights)

        self.margin_ = float(fit.margins[0]) if len(self.classes_) == 2 else fit.margins
        self.n_iter_ = np.array([problem.n_iter for problem in fit.problems])
        proofs = [problem.certificate for problem in fit.problems]
        self.certificate_ = worst_of(
            proofs if plan.is_definite else [*map(without_duality, proofs)]
        )
        self._prepare(plan.scheme)

    def _prepare(self, scheme: Scheme | None = None) -> None:
        """Derive what prediction needs from the public attributes. None of it is pickled."""
        self._present = np.flatnonzero(self.coding_.any(axis=0))
        self._scheme = scheme or SCHEMES[self.multiclass_](self.coding_[:, self._present])

    def __getstate__(self) -> dict[str, Any]:
        derived = ("_present", "_scheme")
        return {key: value for key, value in super().__getstate__().items() if key not in derived}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if hasattr(self, "coding_"):
            self._prepare()

    def _new_rows(self, X: Any) -> Rows:
        check_is_fitted(self)
        if self.support_vectors_.dtype == object:
            return object_rows(self, X, reset=False)
        return numeric_rows(self, X, reset=False)

    @property
    def _may_use_threads(self) -> bool:
        """A user's kernel may not be safe to call from threads."""
        return not isinstance(self.kernel_, Kernel) or self.kernel_._is_trusted

    def _team(self, X: Rows) -> Any:
        """One row has no use for threads, and is scored sooner than a team forms."""
        return nullcontext() if X.shape[0] == 1 else team(parallel=self._may_use_threads)

    def decision_function(self, X: Any) -> Floats:
        """Return the scores, in float64.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel between new rows and the training rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes f(x), which is positive for ``classes_[1]``. With more, a column per
            class, of which `predict` takes the highest.
        """
        X = self._new_rows(X)

        def by_class(scores: Floats, error: Floats | float) -> Floats:
            if len(self.classes_) == 2:
                return scores[0]
            present = self._scheme.class_scores(scores).T
            # A class that had no weight comes last in every row.
            result = np.repeat(present.min(axis=1, keepdims=True) - 1, len(self.classes_), axis=1)
            result[:, self._present] = present
            return result

        with self._team(X):
            return self._expansion.decode(X, by_class)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, the kernel between new rows and the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        X = self._new_rows(X)
        with self._team(X):
            return self.classes_[self._present[self._scheme.predict(self._expansion, X)]]
