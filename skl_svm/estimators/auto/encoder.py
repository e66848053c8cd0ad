"""From a raw table to columns on which a distance makes sense."""

from collections import Counter
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skl_svm._runtime.arrays import Floats
from skl_svm.estimators.auto.cells import (
    Cells,
    as_table,
    cells_of,
    columns_of,
    is_declared_category,
)
from skl_svm.estimators.base import Estimator

# Rarer labels, and those past so many, get no column. So the model holds no id.
_FEWEST_ROWS, _MOST_LABELS = 5, 64
# Numbers keep their spacing up to about so many typical deviations from their median.
_LINEAR_RANGE = 4.0
# Results lie on this grid, so that the rounding of another unit changes nothing.
_GRID = 2.0**-20


class TableEncoder(TransformerMixin, Estimator):
    """Encodes any table as `AutoSVC` and `AutoSVR` do. It never sees y.

    Numbers are centred on their median, squashed by asinh and standardised, so their unit does not
    matter. A gap becomes the median and a flag. Text, and a column of a categorical type, is
    one-hot. A date in ISO order gives its time, its day of the week, and its place in the year and
    in the day. Ids as text, and constants, give nothing.

    Attributes
    ----------
    sources_ : ndarray of shape (n_encoded,)
        The column of X from which each encoded one comes.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> from skl_svm import TableEncoder
    >>> table = [[row, "id" + str(row), "ab"[row % 2]] for row in range(10)]
    >>> TableEncoder().fit(table).sources_
    array([0, 2, 2])
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's scale and labels."""
        with self._blank_draft() as draft:
            draft._learn(draft._cells(X, reset=True))
        return self

    def transform(self, X: Any) -> Floats:
        """Return the encoded rows. New labels and new gaps are welcome."""
        check_is_fitted(self)
        columns = self._cells(X, reset=False)
        for position in dict.fromkeys(position for position, _ in self._measures):
            known, found = self._kinds[position], columns[position].kinds()
            for kind in () if "text" in known else found.keys() - known:
                row = found[kind].argmax()
                raise ValueError(
                    f"The column {self._name(position)!r} held {' and '.join(known)}, but row "
                    f"{row} has {kind}: {np.asarray(columns_of(as_table(X))[position])[row]!r}."
                )
        return self._encoded(columns)[:, self._is_kept]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Return names such as "income", "opened: cos year" and "purpose: car"."""
        check_is_fitted(self)
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)[self.sources_]
        pairs = zip(names, self._meanings, strict=True)
        return np.array([f"{name}: {own}".removesuffix(": number") for name, own in pairs], object)

    def _cells(self, X: Any, *, reset: bool) -> list[Cells]:
        columns = columns_of(table := as_table(X))
        validate_data(self, table, reset=reset, skip_check_array=True)
        if reset:
            self._is_category = [is_declared_category(column) for column in columns]
        return [
            cells_of(column, self._name(position), is_category=self._is_category[position])
            for position, column in enumerate(columns)
        ]

    def _name(self, position: int) -> Any:
        return getattr(self, "feature_names_in_", range(self.n_features_in_))[position]

    def _learn(self, columns: list[Cells]) -> None:
        self._kinds = [list(column.kinds()) for column in columns]
        made = self._learn_measures(columns) + self._learn_labels(columns)
        self._is_kept = np.ptp(self._encoded(columns), axis=0) > 0
        kept = list(compress(made, self._is_kept))
        self.sources_ = np.array([position for position, _ in kept], np.intp)
        self._meanings = [meaning.strip() or "has a number" for _, meaning in kept]

    def _learn_measures(self, columns: list[Cells]) -> list[tuple[int, str]]:
        self._measures, scales, is_flag = [], [], []
        for position, column in enumerate(columns):
            for name, values in column.measures().items():
                values = values[np.isfinite(values)]
                if len(levels := np.unique(values)) > 1:
                    median = np.quantile(values, 0.5, method="lower")
                    unit = _LINEAR_RANGE * np.median(np.abs(values[values != median] - median))
                    self._measures.append((position, name))
                    scales.append((levels[0], levels[-1], median, unit))
                    is_flag.append(len(levels) == 2)
        if self._measures:
            self._scales = np.transpose(scales)
            scaler = StandardScaler().fit(squashed := self._squashed(columns))
            self._means, self._units = scaler.mean_, scaler.scale_
            # Two values lie as far apart as two labels, however rare one of them is.
            self._units[is_flag] = np.ptp(squashed[:, is_flag], axis=0) / np.sqrt(2)
        return self._measures

    def _learn_labels(self, columns: list[Cells]) -> list[tuple[int, str]]:
        fewest, labels = min(_FEWEST_ROWS, 2 + len(columns[0].labels) // 50), {}
        for position, column in enumerate(columns):
            counts = Counter(column.labels).most_common(_MOST_LABELS)
            if len(counts) > 1 and counts[0][1] >= fewest:
                labels[position] = sorted(label for label, count in counts if count >= fewest)
        self._labelled, self._categories = list(labels), list(labels.values())
        return [(position, label) for position, own in labels.items() for label in own]

    def _squashed(self, columns: list[Cells]) -> Floats:
        (least, most, median, unit), gaps = self._scales, np.full(len(columns[0].labels), np.nan)
        measures = [column.measures() for column in columns]
        x = np.column_stack([measures[j].get(name, gaps) for j, name in self._measures])
        x = np.select([np.isnan(x), x == np.inf, x == -np.inf], [median, most, least], x)
        with np.errstate(over="ignore"):
            return np.arcsinh(np.nan_to_num((x - median) / unit))

    def _encoded(self, columns: list[Cells]) -> Floats:
        parts = [np.empty((len(columns[0].labels), 0))]
        if self._measures:
            parts.append((self._squashed(columns) - self._means) / self._units)
        if self._labelled:
            labels = np.column_stack([columns[position].labels for position in self._labelled])
            # It is made anew, so that a pickle holds nothing that scikit-learn may change.
            rules = {"handle_unknown": "ignore", "sparse_output": False}
            parts.append(OneHotEncoder(categories=self._categories, **rules).fit_transform(labels))
        return np.round(np.hstack(parts) / _GRID) * _GRID

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
