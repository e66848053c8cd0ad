"""Rows, labels and weights as users hold them, turned into the one form that the rest takes."""

import sys
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm.fitting import LabelMatrix, Labels, Responses
from skl_svm.kernels.rows import RemoteRows, as_objects, as_rows, canonical, in_float64, is_clean


def training_rows(estimator: BaseEstimator, X: Any, *, needs_vectors: bool) -> Rows:
    """Return `X` as numbers, or as objects if that is what it holds and the kernel allows."""
    if isinstance(X, RemoteRows):
        check_width(estimator, X.shape[1], reset=True)
        return X
    if not needs_vectors:
        rows = as_rows(X)
        if not sparse.issparse(rows) and rows.dtype == object:
            return object_rows(estimator, X, reset=True)
    return numeric_rows(estimator, X, reset=True, finite=needs_vectors)


def check_width(estimator: BaseEstimator, n_columns: int, *, reset: bool) -> None:
    """Record or check the columns of a table whose values are checked elsewhere."""
    validate_data(estimator, np.empty((1, n_columns)), reset=reset, skip_check_array=True)


def feature_names(estimator: BaseEstimator) -> list[str]:
    """Return the names of the columns that the estimator has recorded, or none."""
    return list(getattr(estimator, "feature_names_in_", ()))


def blocks_on_a_cluster(estimator: Any, X: Any, *, finite: bool) -> Any:
    """Return a Dask array's `Blocks`, or None if `X` is to be read into this process."""
    arrays = sys.modules.get("dask.array")
    if arrays is None or "distributed" not in sys.modules or not isinstance(X, arrays.Array):
        return None
    from skl_svm.cluster.blocks import Blocks

    return Blocks.of(X, finite=finite, reader=type(estimator).__name__)


def object_rows(estimator: BaseEstimator, X: Any, *, reset: bool) -> Rows:
    """Return `X` as an array of objects. A table's columns are checked as numeric ones are."""
    rows = as_objects(X)
    if len(rows) == 0:
        raise ValueError("X has 0 samples, and at least 1 is required.")
    if rows.ndim == 2:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    return rows


def numeric_rows(estimator: BaseEstimator, X: Any, *, reset: bool, finite: bool = True) -> Rows:
    """Return `X` as a C-ordered float64 array or a canonical CSR array. It may share memory."""
    # scikit-learn's checks cost more than a small fit, or than a linear model's prediction.
    if not hasattr(estimator, "feature_names_in_") and is_clean(X):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == getattr(estimator, "n_features_in_", None):
            return in_float64(X)
    rules = {"accept_sparse": "csr", "dtype": np.float64, "order": "C", "ensure_all_finite": finite}
    return canonical(validate_data(estimator, X, reset=reset, **rules))


def checked_labels(y: ArrayLike | None, n_rows: int) -> NDArray[Any]:
    """Return `y` as a vector with one class label per row, of the type that the user gave."""
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    labels: Any = y if sparse.issparse(y) else _typed_array(y)
    # Whole numbers that recur are labels, and need none of the slower checks.
    if not sparse.issparse(y) and labels.dtype.kind in "biuf" and labels.shape == (n_rows,):
        classes = np.unique(labels).astype(np.float64)
        is_whole = (np.abs(classes) < 2**53) & (classes == classes.round())
        if 2 * len(classes) <= max(n_rows, 4) and is_whole.all():
            return labels
    try:
        labels = check_array(labels, ensure_2d=False, dtype=None, input_name="y")
        labels = column_or_1d(labels, warn=True)
        check_classification_targets(labels)
    except TypeError as error:
        raise ValueError(f"y has missing labels, or labels of mixed types: {error}") from None
    if len(labels) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(labels)}: inconsistent lengths.")
    return labels


def _typed_array(y: Any) -> Any:
    """scikit-learn would turn pandas' nullable types into floats, and merge large ids."""
    labels = np.asarray(y)
    if labels.dtype.kind == "T":  # scikit-learn cannot read NumPy's StringDType.
        return labels.astype(object)
    is_boxed = labels.dtype == object and not isinstance(y, np.ndarray)
    if is_boxed and all(isinstance(label, Real | np.bool_) for label in labels.flat):
        is_unsigned = labels.size and labels.min() >= 0 and labels.max() > np.iinfo(np.int64).max
        return np.array(labels.tolist(), np.uint64 if is_unsigned else None)
    return labels


def checked_sample_weight(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """Return one finite, non-negative weight per row."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights: Any = np.full(n_rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if weights.min() < 0:
        raise ValueError(f"sample_weight cannot be negative, but row {weights.argmin()} is.")
    if not weights.max() < 1e150:
        raise ValueError("sample_weight must be below 1e150, or its sums would overflow.")
    return weights


def _weights_of_a_fit(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    weights = checked_sample_weight(sample_weight, n_rows)
    if not weights.any():
        raise ValueError("Every sample weight is zero, so there is nothing to fit.")
    return weights


def checked_numbers(name: str, values: Any, n_rows: int) -> Floats:
    """Return a finite float64 for each row."""
    if type(values) is np.ndarray and values.dtype.kind in "biuf":
        values = values.astype(np.float64, copy=False)
    if not (type(values) is np.ndarray and values.ndim == 1 and is_clean(values[np.newaxis])):
        values = check_array(values, ensure_2d=False, dtype=np.float64, input_name=name)
        values = column_or_1d(values, warn=True)
    if len(values) != n_rows:
        raise ValueError(f"X has {n_rows} rows but {name} has {len(values)}: inconsistent lengths.")
    return values


def checked_responses(
    y: Any, sample_weight: ArrayLike | None, n_rows: int, *, may_be_matrix: bool = False
) -> Responses:
    """Check the numbers and weights of a regression."""
    if y is None:
        raise ValueError("This regressor requires y to be passed, but the target y is None.")
    if may_be_matrix and is_matrix(y):
        columns = check_array(y, dtype=np.float64, input_name="y").T
        y = np.column_stack([checked_numbers("y", column, n_rows) for column in columns])
    else:
        y = checked_numbers("y", y, n_rows)
    return Responses(y, _weights_of_a_fit(sample_weight, n_rows))


def checked_quantiles(quantiles: Any) -> Any:
    """Return a number, or an array of distinct ones."""
    given = np.array(quantiles, dtype=object)
    is_valid = given.ndim < 2 and all(isinstance(q, Real) and 0 < float(q) < 1 for q in given.flat)
    if not (is_valid and 0 < given.size == len({*given.flat})):
        raise ValueError(
            "quantiles must be a number between 0 and 1, or a list of distinct ones, "
            f"not {quantiles!r}."
        )
    return given.astype(np.float64) if given.ndim else float(quantiles)


def checked_targets(
    y: ArrayLike | None, sample_weight: ArrayLike | None, class_weight: Any, n_rows: int
) -> Labels:
    """Encode the labels and weights of a fit, which needs two classes that carry weight."""
    labels = checked_labels(y, n_rows)
    weights = _weights_of_a_fit(sample_weight, n_rows)
    classes = np.unique(labels)
    codes = classes.searchsorted(labels)  # Asking `unique` for them would sort all rows.
    if len(classes) < 2:
        raise ValueError("y holds only one class, and a classifier needs at least two.")
    targets = Labels(classes, codes, weights, _class_weights(class_weight, classes, codes, weights))
    if np.count_nonzero(np.bincount(codes, targets.weights)) < 2:
        raise ValueError("At most one class has a weight above zero; a classifier needs two.")
    return targets


def is_matrix(y: Any) -> bool:
    """Tell whether y has several columns."""
    shape = y.shape if hasattr(y, "shape") else np.asarray(y, dtype=object).shape
    return len(shape) == 2 and shape[1] > 1


def checked_label_matrix(
    y: Any, sample_weight: ArrayLike | None, class_weight: Any, n_rows: int
) -> LabelMatrix:
    """Check a column of 0 and 1 for each label. `class_weight` applies to each column."""
    matrix = sparse.csc_array(check_array(y, "csc", dtype=np.float64, input_name="y"), copy=True)
    matrix.sum_duplicates()
    if matrix.shape[0] != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {matrix.shape[0]}: inconsistent lengths.")
    if not np.isin(matrix.data, (0, 1)).all():
        raise ValueError("y should be a 1d array of classes, or a matrix that holds only 0 and 1.")
    weights, sides = _weights_of_a_fit(sample_weight, n_rows), np.arange(2)
    positives = weights @ matrix
    totals = np.column_stack([(weights.sum() - positives).clip(min=0), positives])
    factors = [_class_weights(class_weight, sides, sides, each) for each in totals]
    return LabelMatrix(matrix, weights, np.array(factors))


def _class_weights(choice: Any, classes: NDArray[Any], codes: Indices, weights: Floats) -> Floats:
    result = np.ones(len(classes))
    if choice is None:
        return result
    if isinstance(choice, dict):
        result = compute_class_weight(choice, classes=classes, y=classes)
    elif isinstance(choice, str) and choice == "balanced":
        # A class without weight is absent, so it takes no share.
        kept = weights > 0
        present = np.unique(codes[kept])
        result[present] = compute_class_weight(
            choice, classes=present, y=codes[kept], sample_weight=weights[kept]
        )
    else:
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {choice!r}.")
    if not np.all(np.isfinite(result) & (result >= 0)):
        raise ValueError(f"class_weight must be finite and not negative, but it is {choice!r}.")
    return result
