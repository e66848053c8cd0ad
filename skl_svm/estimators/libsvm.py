"""What the namesakes of `sklearn.svm` share: its reading of parameters, and its attributes."""

from typing import Any, cast

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Rows
from skl_svm.estimators.machine import KernelMachine, read_only
from skl_svm.estimators.releases import as_sparse
from skl_svm.fitting import Targets
from skl_svm.kernels import AsGiven, Function, Gaussian, Kernel, Polynomial
from skl_svm.kernels.given import empty_like


class LibsvmMachine(KernelMachine):
    """Takes LIBSVM's kernels, valid or not, and has sparse attributes for sparse rows."""

    _is_libsvm = True

    @property
    def support_vectors_(self) -> Rows:
        vectors = super().support_vectors_
        return read_only(as_sparse(vectors)) if sparse.issparse(vectors) else vectors

    @property
    def fit_status_(self) -> int:
        return int(not self._model.report.proofs["converged"].all())

    @property
    def n_iter_(self) -> Any:
        return int(self._model.report.n_iter[0])

    @property
    def _gamma(self) -> Any:
        """scikit-learn shows what "scale" came to by this name alone, so programs read it."""
        kernel = self.kernel_
        if isinstance(kernel, Gaussian):
            return np.float_power(kernel.sigma, -2)
        if isinstance(kernel, Polynomial):
            return kernel.scale
        return getattr(getattr(kernel, "function", None), "keywords", {}).get("gamma", 0.0)

    def _warning(self) -> str:
        """Programs silence the warning by these first words."""
        report = self._model.report
        is_cut = self.fit_status_ and self._budget().max_iter <= report.n_iter.max()
        opening = f"Solver terminated early (max_iter={self.max_iter}). " if is_cut else ""
        return opening + report.warning

    def _training_rows(self, X: Any) -> Rows:
        rows = super()._training_rows(X)
        self.shape_fit_ = rows.shape
        return rows

    def _kernel_for(self, X: Rows, targets: Targets, given: Any) -> Kernel | str:
        """scikit-learn hands a plain callable its rows as the user holds them."""
        kernel = super()._kernel_for(X, targets, given)
        is_plain = callable(self.kernel) and not isinstance(self.kernel, Kernel)
        if not is_plain or (like := empty_like(given)) is None:
            return kernel
        return AsGiven(cast(Function, kernel).function, like)

    def _to_public(self, name: str, array: Any) -> Any:
        is_sparse = name != "intercept_" and sparse.issparse(self._held.expansion.vectors)
        return as_sparse(array) if is_sparse else super()._to_public(name, array)
