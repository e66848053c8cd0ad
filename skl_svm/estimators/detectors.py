"""Novelty detection by a plane or by a ball in feature space."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.estimators.declarations import declared
from skl_svm.estimators.inputs import checked_numbers, checked_responses
from skl_svm.estimators.kernel_choice import PRECOMPUTED
from skl_svm.estimators.machine import KernelMachine, LibsvmMachine, shown
from skl_svm.fitting import Responses
from skl_svm.model import Model


@declared
class BaseDetector(OutlierMixin, LibsvmMachine):
    """One machine on rows without labels, whose score is negative outside."""

    nu: float = 0.5
    shrinking: bool = True
    warm_start: bool = False

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If this fails or is interrupted, the last model stays as it was.

        Parameters
        ----------
        X
        y : ignored
        sample_weight

        Returns
        -------
        self
        """
        return super().fit(X, y, sample_weight)

    def _targets(self, y: Any, sample_weight: Any, n_rows: int) -> Responses:
        return checked_responses(np.zeros(n_rows), sample_weight, n_rows)


@declared
class OneClassSVM(BaseDetector):
    """Novelty detector with the arguments and attributes of `sklearn.svm.OneClassSVM`.

    It parts all but a share ν of the rows from the origin of feature space, by the widest margin
    (Schölkopf, Platt, Shawe-Taylor, Smola and Williamson, 2001). Rows on the boundary are inside.

    Parameters
    ----------
    kernel, degree, gamma, coef0, tol, nu, shrinking, cache_size, verbose, max_iter, sigma, solver,
    max_time, warm_start

    Attributes
    ----------
    kernel_, support_, support_vectors_, n_support_
    dual_coef_ : ndarray or sparse matrix of shape (1, n_support_vectors)
        Each is at most its row's weight, and they sum to ν times all the weight.
    intercept_, coef_
    offset_ : ndarray of shape (1,)
        ``-intercept_``, which is `score_samples` on the boundary.
    n_iter_, certificate_, fit_status_, solver_, shape_fit_, n_features_in_, feature_names_in_

    See Also
    --------
    SVDD : A ball in place of the plane. For the Gaussian the two have one boundary.

    Examples
    --------
    >>> from skl_svm import OneClassSVM
    >>> model = OneClassSVM(nu=0.1, sigma=3).fit([[0], [1], [2]])
    >>> model.predict([[0], [1.5], [2], [5]])
    array([ 1,  1,  1, -1])
    """

    _machine = "one_class"

    @property
    def offset_(self) -> Floats:
        return -self.intercept_

    def decision_function(self, X: Any) -> Floats:
        """Return f(x), which is negative outside.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._answer(Model.scores, X)

    def score_samples(self, X: Any) -> Floats:
        """Return f(x) without its intercept. The lower, the more novel.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Indices:
        """Return 1 for rows inside or on the boundary, and -1 for the others.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return np.where(self.decision_function(X) < 0, -1, 1)


@declared
class SVDD(BaseDetector):
    """Novelty detector that finds the smallest ball around all but a share ν of the rows.

    This is support vector data description (Tax and Duin, 2004). With S the sum of the weights, it
    minimises R² + Σ sᵢ max(0, ‖φ(xᵢ) − c‖² − R²) / (νS). Rows on the boundary are inside.

    Parameters
    ----------
    kernel, degree, gamma, coef0, tol, nu, shrinking, cache_size, verbose, max_iter, sigma, solver,
    max_time, warm_start

    Attributes
    ----------
    kernel_, support_, support_vectors_, n_support_
    dual_coef_ : ndarray or sparse matrix of shape (1, n_support_vectors)
        β. Each is at most its row's weight, and the centre is Σβᵢφ(xᵢ) / Σβ.
    intercept_ : ndarray of shape (1,)
        The b with which the score is 2 (Σβᵢk(xᵢ, x) + b) / Σβ − k(x, x).
    coef_ : ndarray or sparse matrix of shape (1, n_features)
        Σβᵢxᵢ, or that times A for the kernel xᵀAz. Only a linear kernel has it.
    radius_ : float
        R.
    offset_ : ndarray of shape (1,)
        −R², which is `score_samples` on the boundary.
    n_iter_, certificate_, fit_status_, solver_, shape_fit_, n_features_in_, feature_names_in_

    See Also
    --------
    OneClassSVM : A plane in place of the ball. For the Gaussian the two have one boundary.

    Examples
    --------
    >>> from skl_svm import SVDD
    >>> model = SVDD(nu=0.1, kernel="linear").fit([[0, 0], [3, 1], [6, 0]])
    >>> round(model.radius_, 6), model.predict([[3, 2.9], [3, 3.1]])
    (3.0, array([ 1, -1]))
    """

    _machine = "ball"

    radius_ = shown("ball.radius")
    intercept_ = property(KernelMachine.intercept_.fget)
    dual_coef_ = property(KernelMachine.dual_coef_.fget)

    @property
    def offset_(self) -> Floats:
        return np.array([-(self.radius_**2)])

    @property
    def coef_(self) -> Any:
        expansion = self._model.expansion
        expansion.linear_weights()  # It refuses any other kernel.
        beta = expansion.coefficients
        weights, columns = expansion.implied_weights(beta, beta.sum(axis=1))
        whole = replace(expansion, weights=weights, columns=columns)
        return self._to_public("coef_", whole.linear_weights())

    def decision_function(self, X: Any, diagonal: ArrayLike | None = None) -> Floats:
        """Return R² − ‖φ(x) − c‖², which is negative outside.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        if diagonal is None:
            return self._answer(Model.scores, X)
        X = self._new_rows(X)
        return self._model.scores(X, checked_numbers("diagonal", diagonal, X.shape[0]))

    def score_samples(self, X: Any, diagonal: ArrayLike | None = None) -> Floats:
        """Return −‖φ(x) − c‖². The lower, the more novel.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.decision_function(X, diagonal) + self.offset_

    def predict(self, X: Any, diagonal: ArrayLike | None = None) -> Indices:
        """Return 1 for rows in the ball or on it, and -1 for the others.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return np.where(self.decision_function(X, diagonal) < 0, -1, 1)

    def fit_predict(self, X: Any, y: None = None, **params: Any) -> Indices:
        """Fit, and return `predict` of the same rows. The arguments are those of `fit`."""
        self.fit(X, **params)
        is_matrix = self._kernel_choice.is_named(PRECOMPUTED)
        return self.predict(X, self._new_rows(X).diagonal() if is_matrix else None)
