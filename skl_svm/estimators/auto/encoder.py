"""From a raw table to columns on which a distance makes sense."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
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

# Rarer labels, and those past so many, share one column. So ids get none of their own.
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
    in the day. Ids and constants give nothing.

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
        for position in np.flatnonzero(self._is_numeric).tolist():
            if len(texts := columns[position].texts):
                name = self._name(position)
                raise ValueError(f"The column {name!r} held numbers or dates, not {texts[0]!r}.")
        return self._encoded(columns)[:, self._is_kept]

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
        self._measures, scales, steps = [], [], []
        for position, column in enumerate(columns):
            for name, values in column.measures().items():
                values = values[np.isfinite(values)]
                if len(levels := np.unique(values)) > 1:
                    median = np.quantile(values, 0.5, method="lower")
                    unit = _LINEAR_RANGE * np.median(np.abs(values[values != median] - median))
                    self._measures.append((position, name))
                    scales.append((levels[0], levels[-1], median, unit))
                    steps.append(len(levels) == 2)
        self._scales = np.reshape(scales, (-1, 4)).T
        self._labelled = [
            j for j, each in enumerate(columns) if np.any(each.labels != each.labels[0])
        ]
        measured = [position for position, _ in self._measures]
        self._is_numeric = [j in {*measured} and not len(c.texts) for j, c in enumerate(columns)]

        sources = measured.copy()
        if measured:
            self._scaler = StandardScaler().fit(squashed := self._squashed(columns))
            # Two values lie as far apart as two labels, however rare one of them is.
            self._scaler.scale_[steps] = np.ptp(squashed[:, steps], axis=0) / np.sqrt(2)
        if self._labelled:
            self._one_hot = (
                OneHotEncoder(
                    handle_unknown="infrequent_if_exist",
                    min_frequency=min(_FEWEST_ROWS, 2 + len(columns[0].labels) // 50),
                    max_categories=_MOST_LABELS,
                    sparse_output=False,
                )
                .set_output(transform="default")
                .fit(self._labels(columns))
            )
            names = self._one_hot.get_feature_names_out([*map(str, self._labelled)])
            sources += [int(name.partition("_")[0]) for name in names]
        self._is_kept = np.ptp(self._encoded(columns), axis=0) > 0
        self.sources_ = np.array(sources, np.intp)[self._is_kept]

    def _squashed(self, columns: list[Cells]) -> Floats:
        (least, most, median, unit), gaps = self._scales, np.full(len(columns[0].labels), np.nan)
        measures = [column.measures() for column in columns]
        x = np.column_stack([measures[j].get(name, gaps) for j, name in self._measures])
        x = np.select([np.isnan(x), x == np.inf, x == -np.inf], [median, most, least], x)
        with np.errstate(over="ignore"):
            return np.arcsinh(np.nan_to_num((x - median) / unit))

    def _labels(self, columns: list[Cells]) -> NDArray[Any]:
        return np.column_stack([columns[position].labels for position in self._labelled])

    def _encoded(self, columns: list[Cells]) -> Floats:
        parts = [np.empty((len(columns[0].labels), 0))]
        if self._measures:
            parts.append(np.asarray(self._scaler.transform(self._squashed(columns))))
        if self._labelled:
            parts.append(self._one_hot.transform(self._labels(columns)))
        return np.round(np.hstack(parts) / _GRID) * _GRID

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
