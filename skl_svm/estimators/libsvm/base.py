"""What the estimators in LIBSVM's manner share."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any, cast

import numpy as np
from scipy import sparse
from sklearn import get_config

from skl_svm._runtime.arrays import Rows
from skl_svm.estimators.base import check_flag, check_positive
from skl_svm.estimators.kernel_choice import KernelChoice
from skl_svm.estimators.kernel_estimator import KernelEstimator
from skl_svm.kernels import AsGiven, Function, Gaussian, Kernel, Polynomial
from skl_svm.kernels.given import empty_like


class LibsvmFace(KernelEstimator):
    """Takes LIBSVM's kernels, valid or not, and has sparse attributes for sparse rows."""

    shrinking: bool = True

    _allows_no_iteration = True

    @property
    def _kernel_choice(self) -> KernelChoice:
        return replace(super()._kernel_choice, libsvm=True)

    @property
    def support_vectors_(self) -> Rows:
        vectors = super().support_vectors_
        return _read_only(_as_sparse(vectors.copy())) if sparse.issparse(vectors) else vectors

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

    def _shortfall(self) -> str:
        """Programs silence the warning by these first words."""
        report = self._model.report
        is_cut = self.fit_status_ and self._budget().max_iter <= report.n_iter.max()
        opening = f"Solver terminated early (max_iter={self.max_iter}). " if is_cut else ""
        return opening + report.shortfall

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_flag("shrinking", self.shrinking)

    def _training_rows(self, X: Any) -> Rows:
        rows = super()._training_rows(X)
        self.shape_fit_ = rows.shape
        return rows

    def _for_container(self, kernel: Kernel | str, X: Any) -> Kernel | str:
        """scikit-learn hands a plain callable its rows as the user holds them."""
        is_plain = callable(self.kernel) and not isinstance(self.kernel, Kernel)
        if not is_plain or (like := empty_like(X)) is None:
            return kernel
        return AsGiven(cast(Function, kernel).function, like)

    def _array(self, name: str) -> Any:
        machines = self._held.machines
        is_sparse = name == "coef_" and machines.is_linear and sparse.issparse(machines.vectors)
        return machines.linear_weights().copy() if is_sparse else super()._array(name)

    def _to_public(self, name: str, array: Any) -> Any:
        machines = self._held.machines
        if name != "intercept_" and sparse.issparse(machines.vectors):
            array = _as_sparse(array)
        return _read_only(array) if name == "coef_" and array is not machines.weights else array

    def _from_public(self, name: str, array: Any) -> Any:
        is_dense = not sparse.issparse(self._held.machines.coefficients)
        return array.toarray() if is_dense and sparse.issparse(array) else array


def check_C(C: Any) -> None:
    """An infinite C allows no slack."""
    if not (isinstance(C, Real) and math.inf == C):
        check_positive("C", C)


def check_nu(nu: Any) -> None:
    check_positive("nu", nu)
    if nu > 1:
        raise ValueError(f"nu is a share of the rows, so it cannot exceed 1, and it is {nu!r}.")


def _as_sparse(matrix: Any) -> Any:
    is_array = get_config()["sparse_interface"] == "sparray"
    return sparse.csr_array(matrix) if is_array else sparse.csr_matrix(matrix)


def _read_only(matrix: Any) -> Any:
    (matrix.data if sparse.issparse(matrix) else matrix).flags.writeable = False
    return matrix
