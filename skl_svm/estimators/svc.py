"""`SVC` and `NuSVC`, in LIBSVM's manner for one-vs-one: its signs, its coefficients, its votes."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows, dense
from skl_svm.estimators.base import check_choice
from skl_svm.estimators.classifiers import BaseSVC
from skl_svm.estimators.declarations import declared
from skl_svm.estimators.machine import LibsvmMachine
from skl_svm.fitting import Responses, Targets
from skl_svm.kernels import Kernel
from skl_svm.model import Model
from skl_svm.model.listing import Listing


@declared
class _LibsvmClassifier(BaseSVC, LibsvmMachine):
    """With three classes or more, a pair's machine is positive for its earlier class.

    Two classes, and the schemes that LIBSVM lacks, are laid out as in `SoftMarginSVC`.
    """

    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: Any = None
    shrinking: bool = True
    warm_start: bool = False

    @property
    def n_iter_(self) -> Indices:
        return self._model.report.n_iter.astype(np.int32)

    @property
    def coding_(self) -> NDArray[np.int8]:
        classes = self._model.classes
        return -classes.coding if classes.is_pairwise else classes.coding

    @property
    def probA_(self) -> Floats:
        sigmoids = self._model.classes.sigmoids
        return np.empty(0) if sigmoids is None else -sigmoids[:, 0]

    @property
    def probB_(self) -> Floats:
        sigmoids, sign = self._model.classes.sigmoids, 1 if self.multiclass_ == "ovo" else -1
        return np.empty(0) if sigmoids is None else sign * sigmoids[:, 1]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._check_shape()

    def _check_shape(self) -> None:
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        if self.decision_function_shape == "ovo" and self.multiclass != "ovo":
            raise ValueError('decision_function_shape="ovo" needs the pairs of multiclass="ovo".')

    def _interleaves(self, name: str) -> bool:
        """A compressed model's vectors have no class, so it keeps a row for each pair."""
        return name == "dual_coef_" and len(self._held.expansion.counts) > 1

    def _to_public(self, name: str, array: Any) -> Any:
        if self._held.classes.is_pairwise:
            array = -(dense(array[_interleaved(self._held)]) if self._interleaves(name) else array)
        return super()._to_public(name, array)

    def _from_public(self, name: str, array: Any) -> Any:
        if self._held.classes.is_pairwise:
            array = -dense(array)
            if self._interleaves(name):
                places = tuple(each.ravel() for each in _interleaved(self._held))
                shape = self._held.expansion.coefficients.shape
                array = sparse.csr_array((array.ravel(), places), shape)
        return super()._from_public(name, array)

    def decision_function(self, X: Any) -> Floats:
        """Return the scores, in float64.

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            With two classes f(x), which is positive for ``classes_[1]``. With more, a column per
            class, or by ``decision_function_shape="ovo"`` one per pair, which is positive for the
            pair's earlier class.
        """
        self._check_shape()
        if self.decision_function_shape == "ovo" and self._model.classes.is_pairwise:
            return self._answer(_pair_scores, X)
        return super().decision_function(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class. Unless `break_ties`, a tied vote goes to the earliest class.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        model = self._model
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        by_votes_alone = model.classes.is_pairwise and not self.break_ties
        return self._answer(partial(Model.predict, by_votes_alone=by_votes_alone), X)


def _pair_scores(model: Model, X: Rows) -> Floats:
    return -model.machine_scores(X)


def _interleaved(model: Model) -> tuple[Indices, Indices]:
    """Return the machine and the support vector of each entry of LIBSVM's `dual_coef_`."""
    order = np.arange(len(model.classes.present))
    machines = Listing(order).rivals(order.repeat(model.expansion.counts[model.classes.present]))[0]
    return machines.T, np.indices(machines.T.shape)[1]


@declared
class SVC(_LibsvmClassifier):
    """Support vector classifier with the arguments and attributes of `sklearn.svm.SVC`.

    It minimises ½‖w‖² + C Σ sᵢ max(0, 1 − yᵢf(xᵢ)), by the same fit as `SoftMarginSVC`.

    Parameters
    ----------
    C : float, default=1.0
        The price of slack. Noisy data wants a smaller one. With an infinite C, classes that
        overlap raise `NotSeparableError`.
    kernel, degree, gamma, coef0, shrinking, probability, tol, cache_size, class_weight, verbose,
    max_iter, decision_function_shape, break_ties, random_state, sigma, multiclass, hierarchy,
    solver, max_time, warm_start, loss

    Attributes
    ----------
    classes_, class_weight_, kernel_, support_, support_vectors_, n_support_
    dual_coef_ : ndarray or sparse matrix of shape (n_classes - 1, n_support_vectors)
        Each vector's αy against each of the other classes, as in LIBSVM.
    intercept_, coef_, probA_, coding_, margin_, multiclass_, hierarchy_, n_iter_, certificate_,
    fit_status_, solver_, shape_fit_, n_features_in_, feature_names_in_

    See Also
    --------
    SoftMarginSVC : The same fit, with a row of `dual_coef_` for each machine.
    NuSVC : The same with a share of support vectors in place of C.

    Examples
    --------
    >>> from skl_svm import SVC
    >>> model = SVC(kernel="linear").fit([[0], [2], [6]], ["a", "b", "c"])
    >>> model.predict([[0.9], [5]]).tolist(), model.intercept_.round(6)
    (['a', 'c'], array([1., 1., 2.]))
    """

    C: float = 1.0
    loss: str = "hinge"


@declared
class NuSVC(_LibsvmClassifier):
    """Support vector classifier that is set by a share ν of the rows, in place of C.

    Each machine is the soft margin at the C that gives this ν (Schölkopf, Smola, Williamson and
    Bartlett, 2000). The arguments and attributes are those of `sklearn.svm.NuSVC`.

    Parameters
    ----------
    nu : float, default=0.5
        In each machine, at most this share of the weight is inside the margin, and at least this
        share is support. It is an error if ν exceeds twice the lighter side's share, or is so
        small for classes that overlap that w is 0.
    kernel, degree, gamma, coef0, shrinking, probability, tol, cache_size, class_weight, verbose,
    max_iter, decision_function_shape, break_ties, random_state, sigma
    multiclass : {"ovo", "ovr", "hierarchical"}, default="ovo"
        How more than two classes are fitted. Only "ovo" has LIBSVM's layout; the others have that
        of `SoftMarginSVC`.
    hierarchy, solver, max_time, warm_start

    Attributes
    ----------
    classes_, class_weight_, kernel_, support_, support_vectors_, n_support_
    dual_coef_ : ndarray or sparse matrix of shape (n_classes - 1, n_support_vectors)
        Each vector's αy against each of the other classes, as in LIBSVM.
    intercept_, coef_, probA_, coding_, margin_, multiclass_, hierarchy_, n_iter_, certificate_,
    fit_status_, solver_, shape_fit_, n_features_in_, feature_names_in_

    See Also
    --------
    SVC : The same with C.

    Examples
    --------
    >>> from skl_svm import NuSVC
    >>> model = NuSVC(nu=0.25, kernel="linear").fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> model.decision_function([[1], [2.5]]).round(6), model.support_.tolist()
    (array([-1. ,  0.5]), [1, 2])
    """

    nu: float = 0.5

    _schemes = ("ovo", "ovr", "hierarchical")

    def _kernel_for(self, X: Rows, targets: Targets, given: Any) -> Kernel | str:
        """Its class weights are the same as sample weights, for the kernel's scale too."""
        return super()._kernel_for(X, Responses(targets.y, targets.weights), given)
