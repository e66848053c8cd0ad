"""A novelty detector that is set by its rate of false alarms."""

import math
from dataclasses import replace
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp
from sklearn.base import OutlierMixin
from sklearn.metrics import roc_auc_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skl_svm._runtime.arrays import BLOCK_VALUES, Floats, Indices, Rows, dense, spans
from skl_svm._runtime.threads import team
from skl_svm.estimators.base import Estimator, check_positive
from skl_svm.estimators.declarations import declared
from skl_svm.estimators.detectors import OneClassSVM
from skl_svm.estimators.inputs import checked_numbers, numeric_rows
from skl_svm.kernels import Laplacian
from skl_svm.kernels.rows import numbered
from skl_svm.kernels.terms import Term, summed
from skl_svm.prepare import prepare

# σ is one of these shares of the typical distance to a near neighbour. Without anomalies to judge
# by it is the first, since only a narrow kernel sees the gaps between clusters.
_SHARES, _NEIGHBOUR, _ROWS_ASKED = 2.0 ** np.arange(-4, 6, 2), 5, 256
# Folds are held out in turn, until about so many rows beyond the threshold have been seen.
_N_FOLDS, _ENOUGH_ALARMS = 10, 250
# A row's weight is its held-out density to minus this power. At 0, normal rows of a thin cluster
# raise the alarms. At 1, a row at the fringe vouches for all that is as far from it as the rest is.
_EVENNESS = 0.75
# A smaller sum of kernel values may have lost terms to underflow.
_LEAST_SUM = 1e-200


@declared
class OneClassSVMCV(OutlierMixin, Estimator):
    """Novelty detector that flags a chosen share of new normal rows.

    It is a `OneClassSVM` at ν = 1, which is a weighted mean of kernels on the rows. The kernel is a
    Laplacian, narrower than the distance between neighbours. Rows in thin regions weigh more, but
    the loneliest weigh nothing, so that stray anomalies teach it nothing. The threshold comes from
    held-out rows. Scale the columns first.

    Parameters
    ----------
    false_alarm : float, default=0.05
        The share of new normal rows to flag. It needs about 1/false_alarm rows, and to be kept
        within a fifth of itself about 25 times as many.

    Attributes
    ----------
    estimator_ : OneClassSVM
        The machine, with its certificate.
    sigma_ : float
    offset_ : float
        The threshold on `score_samples`.
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> import numpy as np
    >>> from skl_svm import OneClassSVMCV
    >>> X = np.r_[np.linspace(0, 1, 50), np.linspace(9, 10, 50)][:, np.newaxis]
    >>> OneClassSVMCV().fit(X).predict([[0.5], [5], [9.5]])
    array([ 1, -1,  1])
    """

    false_alarm: float = 0.05

    def fit(self, X: Any, y: Any = None, is_anomaly: ArrayLike | None = None) -> Self:
        """Choose the width and the threshold. If this fails, the last model stays as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored
        is_anomaly : array-like of bool of shape (n_samples,), default=None
            Rows that are known anomalies. They are not fitted, and the width that ranks them best
            is chosen.

        Returns
        -------
        self
        """
        check_positive("false_alarm", rate := self.false_alarm)
        if rate >= 0.5:
            raise ValueError(
                f"false_alarm is a share of the rows, and must be under 0.5, not {rate}."
            )
        with self._blank_draft() as draft:
            X, anomalies = _parted(numeric_rows(draft, X, reset=True), is_anomaly)
            if rate * ((n_rows := len(np.unique(_distinct(X)))) + 1) < 0.5 or n_rows < 3:
                raise ValueError(
                    f"With n_samples={n_rows} distinct normal rows, false_alarm={rate:g} cannot "
                    f"be kept. That needs about {max(1 / rate, 3):,.0f}."
                )
            folds = _folds(X)
            third = np.concatenate(folds[: len(folds) // 3])
            sigma = draft.sigma_ = float(_best(_widths(X), X, third, anomalies, rate))
            folds = folds[: math.ceil(_ENOUGH_ALARMS / rate / len(folds[0]))]
            scores = [_log_scores(_machine(X, fold, sigma, rate), X[fold]) for fold in folds]
            draft.offset_ = float(np.quantile(np.concatenate(scores), rate, method="weibull"))
            draft.estimator_ = _machine(X, folds[0][:0], sigma, rate)
        return self

    def score_samples(self, X: Any) -> Floats:
        """Return the logarithm of the machine's mean kernel value. The lower, the more novel."""
        check_is_fitted(self)
        return _log_scores(self.estimator_, numeric_rows(self, X, reset=False))

    def decision_function(self, X: Any) -> Floats:
        """Return `score_samples` less `offset_`, which is negative for an alarm."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Indices:
        """Return -1 for an alarm, and 1 for the other rows."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def onnx_parser(self) -> NoReturn:
        """Refuse: the graph of `estimator_` has its own threshold, and its far scores underflow."""
        raise ValueError("OneClassSVMCV has no ONNX graph. Ship it as a pickle or by skops.")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _parted(X: Rows, is_anomaly: Any) -> tuple[Rows, Rows]:
    if is_anomaly is None:
        return X, X[:0]
    flags = checked_numbers("is_anomaly", is_anomaly, X.shape[0])
    if not np.isin(flags, (0, 1)).all():
        raise ValueError("is_anomaly must be True for a known anomaly, and False for other rows.")
    return X[np.flatnonzero(flags == 0)], X[np.flatnonzero(flags)]


def _widths(X: Rows) -> Floats:
    """Copies of a row do not count as its neighbours."""
    distances = summed(Term.ABSOLUTE_DIFFERENCE, X[:: -(-X.shape[0] // _ROWS_ASKED)], X)
    nearest = np.sort(np.where(distances > 0, distances, np.inf), axis=1)[:, :_NEIGHBOUR]
    return _SHARES * np.median(np.where(nearest < np.inf, nearest, 0).max(axis=1))


def _best(sigmas: Floats, X: Rows, held_out: Indices, anomalies: Rows, rate: float) -> float:
    """Return the first width that ranks the anomalies best among held-out rows."""

    def area(sigma: float) -> float:
        machine = _machine(X, held_out, sigma, rate)
        scores = np.append(_log_scores(machine, anomalies), _log_scores(machine, X[held_out]))
        return roc_auc_score(np.arange(len(scores)) >= anomalies.shape[0], scores)

    return max(sigmas, key=area) if anomalies.shape[0] else sigmas[0]


def _machine(X: Rows, held_out: Indices, sigma: float, rate: float) -> OneClassSVM:
    """Fit the other rows. At ν = 1, each row's β is its weight."""
    X = X[np.setdiff1d(np.arange(X.shape[0]), held_out)]
    kernel, rows, densities = Laplacian(sigma), np.arange(X.shape[0]), np.empty(X.shape[0])
    with team(parallel=True):
        gram = prepare(kernel, X).gram
        for fold in _folds(X):
            others = np.setdiff1d(rows, fold)
            densities[fold] = gram.product(others, np.ones(len(others)), fold)
    weights = np.maximum(densities, _LEAST_SUM**0.5) ** -_EVENNESS
    weights[densities.argsort(kind="stable")[: math.ceil(len(rows) * rate / 2)]] = 0
    return OneClassSVM(kernel=kernel, nu=1.0).fit(X, sample_weight=weights / weights.max())


def _distinct(X: Rows) -> Indices:
    """Number the distinct rows, in the order in which they first come."""
    numbers = numbered(np.zeros(X.shape[0], np.intp), X)
    return np.unique(numbers, return_index=True)[1].argsort().argsort()[numbers]


def _folds(X: Rows) -> list[Indices]:
    """Copies of a row stay together, or it would be judged by a model that has seen it."""
    numbers = _distinct(X)
    dealt = np.random.default_rng(0).permutation(numbers.max() + 1)[numbers] % _N_FOLDS
    return [np.flatnonzero(dealt == fold) for fold in np.unique(dealt)]


def _log_scores(machine: OneClassSVM, X: Rows) -> Floats:
    """Return log(Σβk(z, x) / Σβ). Where that sum underflows, it is taken from the distances."""
    expansion = replace(machine._model.expansion, intercepts=np.zeros(1))
    beta, sums = dense(expansion.coefficients)[0], expansion.decode(X, lambda f, _: f[0])
    logs, far = np.log(np.maximum(sums, _LEAST_SUM)), np.flatnonzero(sums <= _LEAST_SUM)
    for span in spans(len(far), BLOCK_VALUES // len(beta)):
        distances = summed(Term.ABSOLUTE_DIFFERENCE, X[far[span]], expansion.vectors)
        logs[far[span]] = logsumexp(-distances / machine.kernel_.sigma, axis=1, b=beta)
    return logs - np.log(beta.sum())
