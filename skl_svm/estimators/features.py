"""`KernelFeatures`: any kernel as explicit features, for data too large for an exact fit."""

from dataclasses import asdict, field
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skl_svm._runtime.arrays import Floats
from skl_svm._runtime.threads import team
from skl_svm.estimators.base import Estimator, check_positive, checked_random_state
from skl_svm.estimators.declarations import declared
from skl_svm.estimators.inputs import feature_names, object_rows, training_rows
from skl_svm.estimators.kernel_choice import KernelChoice
from skl_svm.kernels import Bilinear, Kernel, Polynomial, Product
from skl_svm.kernels.algebra import Composite
from skl_svm.kernels.rows import canonical
from skl_svm.lowrank import fit_feature_map
from skl_svm.lowrank.explicit import ExplicitMap
from skl_svm.lowrank.feature_map import FeatureMap
from skl_svm.lowrank.nystroem import NystroemMap
from skl_svm.model.storage import by_term, restored_choices
from skl_svm.prepare import Choices, Space, cells_read
from skl_svm.prepare.origin import Origin


@declared
class KernelFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Explicit features φ with φ(x)·φ(z) ≈ k(x, z), so that a linear model can use any kernel.

    Rows are projected onto the span of a few landmarks in the kernel's feature space. The
    landmarks are chosen by randomly pivoted Cholesky, among all rows or, where there are more,
    a sample of max(10,000, 8 `n_components`) and the rows whose k(x, x) is outsized.

    Parameters
    ----------
    kernel : str, Kernel or callable, default="rbf"
        As in `SoftMarginSVC`. It must be positive semidefinite.
    n_components : int, default=256
        The most features. There are fewer where the kernel's rank is lower.
    sigma, gamma, degree, coef0
    random_state : int, RandomState or None, default=None
        Seeds the sample and the landmarks.

    Attributes
    ----------
    kernel_ : Kernel
        The kernel that the features approximate.
    n_components_ : int
        The number of features.
    landmarks_ : ndarray or sparse matrix
        A training row for each feature. Where a constant or a linear term's offset dwarfs the rest
        of the kernel, the first feature carries it exactly, and has no landmark.
    missed_trace_ : float
        The share of Σk(x, x) over the training rows that Σ‖φ(x)‖² lacks: 0 if the features are
        exact. Where the fit took a sample and found `n_components` features, this is estimated on
        a second one.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Present if `X` had string column names.

    Examples
    --------
    >>> import numpy as np
    >>> from skl_svm import KernelFeatures
    >>> from skl_svm.kernels import Linear
    >>> X = np.array([[1, 0], [0, 1], [1, 1], [1, 2], [3, -1]])
    >>> features = KernelFeatures(Linear() ** 2, random_state=0).fit_transform(X)
    >>> features.shape
    (5, 3)
    >>> np.allclose(features @ features.T, (X @ X.T) ** 2)
    True
    """

    kernel: Any = field(default="rbf", kw_only=False)
    n_components: int = 256
    sigma: float | None = None
    gamma: float | str | None = None
    degree: int = 3
    coef0: float = 0.0
    random_state: int | np.random.RandomState | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the landmarks. If this fails or is interrupted, the last fit stays as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Or any sequence of objects that the kernel takes.
        y : ignored

        Returns
        -------
        self
        """
        choice = KernelChoice(self.kernel, self.sigma, self.gamma, self.degree, self.coef0)
        choice.check()
        check_positive("n_components", self.n_components, whole=True)
        rng = checked_random_state(self.random_state)
        with self._blank_draft() as draft:
            X = training_rows(draft, X, needs_vectors=choice.needs_vectors)
            kernel = choice.resolve(X, np.ones(X.shape[0]), feature_names(draft))
            if not isinstance(kernel, Kernel):
                raise ValueError('KernelFeatures must evaluate its kernel, so not "precomputed".')
            with team(parallel=kernel._is_trusted):
                feature_map, missed = fit_feature_map(kernel, X, int(self.n_components), rng)
            draft.missed_trace_ = missed
            draft._record(feature_map)
        return self

    def transform(self, X: Any) -> Floats:
        """Return the features of each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_components_)
            float32 if `X` is, and else float64.
        """
        check_is_fitted(self)
        if self.landmarks_.dtype == object:
            X = object_rows(self, X, reset=False)
        else:
            dtypes, finite = [np.float64, np.float32], self.kernel_._needs_vectors
            rules = {"accept_sparse": "csr", "dtype": dtypes, "ensure_all_finite": finite}
            X = canonical(validate_data(self, X, reset=False, **rules))
        with team(parallel=self.kernel_._is_trusted):
            return self._feature_map()(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _record(self, feature_map: FeatureMap) -> None:
        """Keep the map as plain arrays, which keeps private classes out of pickles."""
        self.kernel_: Kernel = feature_map.kernel
        self.landmarks_ = cells_read(self.kernel_, feature_map.landmarks)
        self.n_components_, self._projection = len(feature_map), feature_map.projection
        self._choices = asdict(feature_map.choices)
        self._offset = feature_map.offset if isinstance(feature_map, NystroemMap) else None

    def _feature_map(self) -> FeatureMap:
        parts = self.kernel_, restored_choices(self._choices), self.landmarks_, self._projection
        return ExplicitMap(*parts) if self._offset is None else NystroemMap(*parts, self._offset)

    def _migrate(self, version: int) -> None:
        if version == 3 or "kernel_" not in vars(self):
            return
        if version == 2:
            origin = Origin(**self.__dict__.pop("_origin"))
        else:
            frame = self.__dict__.pop("_frame") or {"origin": np.empty(0), "dense_columns": None}
            columns = frame["dense_columns"]
            origin = Origin(
                np.arange(len(frame["origin"])) if columns is None else columns, frame["origin"]
            )
        if self._offset:
            self.kernel_ = _with_terms_uncentred(self.kernel_, version)
        choices = by_term(origin, Space(self.kernel_, self.landmarks_, Choices()))
        self._choices = asdict(Choices({"polynomial": origin}) if self._offset is None else choices)


def _with_terms_uncentred(kernel: Kernel, version: int) -> Kernel:
    """Format 1 did not centre a `Bilinear` term, which format 2 marked as a lone product."""
    is_marked = type(kernel) is Product and len(kernel.operands) == 1
    if is_marked or (version == 1 and type(kernel) is Bilinear):
        return kernel * Polynomial(degree=0)
    if isinstance(kernel, Composite):
        return kernel._with_each_operand(partial(_with_terms_uncentred, version=version))
    return kernel
