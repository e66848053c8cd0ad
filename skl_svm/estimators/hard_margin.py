"""The hard-margin classifier."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from skl_svm._runtime.arrays import Indices, Rows
from skl_svm.estimators import reports
from skl_svm.estimators.inputs import Targets
from skl_svm.estimators.progress import Monitor
from skl_svm.estimators.svc import BaseSVC
from skl_svm.estimators.warm_start import Start
from skl_svm.exceptions import NotSeparableError
from skl_svm.kernels import Gaussian, Kernel
from skl_svm.solvers.overlap import Overlap
from skl_svm.solvers.solution import Budget

# Each try halves σ. After this many, distinct rows differ only in their last bits.
_MOST_NARROWINGS = 50


class HardMarginSVC(BaseSVC):
    """Support vector classifier that keeps every row out of the widest possible margin.

    It minimises ½‖w‖² subject to yᵢf(xᵢ) ≥ 1, and raises `NotSeparableError` where that cannot
    be met. Its fitted attributes are those of `SoftMarginSVC`.

    Parameters
    ----------
    kernel : str, Kernel or callable, default="rbf"
        As in `SoftMarginSVC`. For sparse input, choose a kernel or a width.
    sigma : float, default=None
        The width in exp(−‖x − z‖²/σ²). By default σ² starts as the sum of the column variances,
        and σ is halved until the classes separate; `kernel_` shows where it ended. A width that
        you give is never changed.
    gamma, degree, coef0, multiclass, hierarchy
        As in `SoftMarginSVC`.
    solver, tol, max_iter, max_time, cache_size, verbose
        As in `SoftMarginSVC`.

    See Also
    --------
    SoftMarginSVC : For classes that overlap.

    Examples
    --------
    >>> from skl_svm import HardMarginSVC
    >>> model = HardMarginSVC(kernel="linear").fit([[0, 0], [2, 2], [3, 4]], [-1, 1, 1])
    >>> model.coef_.round(6), round(model.margin_, 6)
    (array([[0.5, 0.5]]), 1.414214)
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        sigma: float | None = None,
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 0.0,
        multiclass: str = "ovo",
        hierarchy: Any = None,
        solver: str = "auto",
        tol: float = 1e-3,
        max_iter: int | None = None,
        max_time: float | None = None,
        cache_size: float = 1024,
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.sigma = sigma
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.multiclass = multiclass
        self.hierarchy = hierarchy
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.cache_size = cache_size
        self.verbose = verbose

    def _takes_sparse(self) -> bool:
        return not self._kernel_choice.has_default_width

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse()
        return tags

    def _training_rows(self, X: Any) -> Rows:
        rows = super()._training_rows(X)
        if sparse.issparse(rows) and not self._takes_sparse():
            raise ValueError(
                "For sparse input, HardMarginSVC needs you to choose a kernel or a width: "
                'kernel="linear", or sigma=... Or use SoftMarginSVC.'
            )
        return rows

    def _fit(
        self,
        X: Rows,
        targets: Targets,
        budget: Budget,
        monitor: Monitor,
        start: Start | None = None,
    ) -> str:
        if isinstance(self.kernel_, Kernel) and X.dtype != object:
            rows = _equal_rows_of_two_classes(X, targets)
            if rows is not None:
                labels = targets.classes[targets.codes[rows]]
                raise reports.not_separable(Overlap(rows, np.ones(2), 0.0), rows, labels)
        for _ in range(_MOST_NARROWINGS if self._kernel_choice.has_default_width else 0):
            monitor.stage.begin(None)  # Each try has machines of its own.
            try:
                return super()._fit(X, targets, budget, monitor)
            except NotSeparableError:
                assert isinstance(self.kernel_, Gaussian)
                self.kernel_ = Gaussian(self.kernel_.sigma / 2)
        return super()._fit(X, targets, budget, monitor)


def _equal_rows_of_two_classes(X: Rows, targets: Targets) -> Indices | None:
    """Find a pair that no kernel separates, which is far quicker than a solver's proof."""
    first_seen: dict[int, int] = {}
    for row in np.flatnonzero(targets.weights).tolist():
        content = _content(X, row)
        other = first_seen.setdefault(hash(content), row)
        if targets.codes[other] != targets.codes[row] and _content(X, other) == content:
            return np.array([other, row])
    return None


def _content(X: Rows, row: int) -> bytes:
    if not sparse.issparse(X):
        return (X[row] + 0.0).tobytes()  # Adding 0 turns −0 into 0.
    entries = slice(X.indptr[row], X.indptr[row + 1])
    return X.indices[entries].tobytes() + X.data[entries].tobytes()
