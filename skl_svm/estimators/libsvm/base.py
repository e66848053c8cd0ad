"""What the estimators in LIBSVM's manner share."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any

from scipy import sparse
from sklearn import get_config

from skl_svm._runtime.arrays import Rows
from skl_svm.estimators.base import check_flag, check_positive
from skl_svm.estimators.kernel_choice import KernelChoice
from skl_svm.estimators.kernel_estimator import KernelEstimator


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

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_flag("shrinking", self.shrinking)

    def _training_rows(self, X: Any) -> Rows:
        rows = super()._training_rows(X)
        self.shape_fit_ = rows.shape
        return rows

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
