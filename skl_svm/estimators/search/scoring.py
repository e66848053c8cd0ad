"""The folds of a search and its scorer, each with the metadata that is routed to it."""

from collections.abc import Callable, Mapping, Sized
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.metrics import r2_score
from sklearn.model_selection import check_cv

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.estimators.inputs import checked_sample_weight
from skl_svm.estimators.search.routing import METRIC_SCORER, Routed, checked_scoring
from skl_svm.fitting import Labels, Targets

_DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Fold:
    number: int
    train: Indices
    test: Indices


@dataclass(frozen=True)
class Scorer:
    """A user's scorer, or None for the model's `score`, and its arguments for all rows."""

    function: Callable[..., Any] | None
    y: Any
    metadata: dict[str, Any]

    @property
    def only_predicts(self) -> bool:
        """Whether it is known to do nothing with the model and the rows but predict."""
        return self.function is None or type(self.function) is METRIC_SCORER

    @property
    def may_ask_probabilities(self) -> bool:
        """A metric's scorer shows in its text which of the model's methods it calls."""
        return not self.only_predicts or "_proba" in repr(self.function)

    def __call__(self, model: Any, X: Any, rows: Indices) -> float:
        """Score a model on `X`, which stands for these rows."""
        y = take(self.y, rows)
        metadata = {
            name: take(value, rows) if _length(value) == len(self.y) else value
            for name, value in self.metadata.items()
        }
        if self.function is None:
            return _default_score(model, model.predict(X), y, metadata.get("sample_weight"))
        score = self.function(model, X, y, **metadata)
        if not (isinstance(score, Real) or getattr(score, "shape", None) == ()):
            raise ValueError(f"scoring must return one number, and it returned {score!r}.")
        return float(score)


def _default_score(model: Any, found: Any, y: Any, weights: Floats | None) -> float:
    """Return accuracy or R². scikit-learn's checks of them take longer than a small fit."""
    if is_classifier(model):
        return float(np.average(found == y, weights=weights))
    variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
    if variance == 0:
        return float(r2_score(y, found, sample_weight=weights))
    return float(1 - np.average((y - found) ** 2, weights=weights) / variance)


def _length(value: Any) -> int | None:
    """Return the number of rows in a piece of metadata, or None if it has no rows."""
    if hasattr(value, "shape"):
        return value.shape[0] if value.shape else None
    return len(value) if isinstance(value, Sized) and not isinstance(value, str | Mapping) else None


def take(table: Any, rows: Indices) -> Any:
    """Return a copy of some rows of an array, a list or a frame, in a container of its kind."""
    if hasattr(table, "iloc"):
        return table.iloc[rows]
    if sparse.issparse(table):
        return table.tocsr()[rows]
    return table[rows] if hasattr(table, "shape") else [table[row] for row in rows.tolist()]


@dataclass(frozen=True)
class Validation:
    """How each candidate is judged."""

    folds: list[Fold]
    scorer: Scorer

    @classmethod
    def of(cls, search: Any, X: Any, y: Any, targets: Targets, routed: Routed) -> Self:
        """`y` is as the user gave it, and a user's scorer gets it so."""
        function, metadata = checked_scoring(search.scoring), dict(routed.scorer)
        if "response_method='predict_proba'" in repr(function) and not hasattr(
            search, "predict_proba"
        ):
            raise ValueError(
                f"scoring={search.scoring!r} needs a classifier with probability=True."
            )
        checked = targets.y
        weights = checked_sample_weight(metadata.get("sample_weight"), len(checked))
        if "sample_weight" in metadata and (
            function is None or np.isscalar(metadata["sample_weight"])
        ):
            metadata["sample_weight"] = weights

        # A stratified fold needs a row of the largest class, and R² needs two rows.
        most = (
            np.bincount(targets.codes).max() if isinstance(targets, Labels) else len(checked) // 2
        )
        n_folds = int(np.clip(most, 2, _DEFAULT_FOLDS))
        cv = n_folds if search.cv is None else search.cv
        splits = check_cv(cv, checked, classifier=is_classifier(search)).split(
            X, checked, **routed.splitter
        )
        scorer = Scorer(
            function, checked if function is None or _length(y) is None else y, metadata
        )
        return cls(_folds(splits, weights), scorer)


def _folds(splits: Any, weights: Floats) -> list[Fold]:
    """Number the splits. One whose held-out rows have no weight has no score, and is left out."""
    everyone = np.arange(len(weights))

    def positions(rows: Any) -> Indices:
        return everyone[list(rows) if isinstance(rows, tuple) else rows]

    pairs = [(positions(train), positions(test)) for train, test in splits]
    pairs = [(train, test) for train, test in pairs if weights[test].any()]
    if not pairs:
        raise ValueError("cv gave no split with held-out rows that carry weight.")
    return [Fold(number, train, test) for number, (train, test) in enumerate(pairs)]
