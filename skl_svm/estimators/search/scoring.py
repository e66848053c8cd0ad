"""The folds of a search and its scorer, each with the metadata that is routed to it."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.estimators.inputs import Targets

_DEFAULT_FOLDS = 5
_METRIC_SCORER = type(get_scorer("accuracy"))
# A warning points past this module's two calls, the search, fit and its wrapper.
_STACK_LEVEL = 6


@dataclass(frozen=True)
class Fold:
    number: int
    train: Indices
    test: Indices


@dataclass(frozen=True)
class Scorer:
    """A user's scorer, or None for accuracy, and its keyword arguments for all rows."""

    function: Callable[..., Any] | None
    labels: NDArray[Any]
    metadata: dict[str, Any]

    @property
    def only_predicts(self) -> bool:
        """Whether it is known to do nothing with the model and the rows but predict."""
        return self.function is None or type(self.function) is _METRIC_SCORER

    def __call__(self, model: Any, X: Any, rows: Indices) -> float:
        """Score a model on `X`, which stands for these rows."""
        y = self.labels[rows]
        metadata = {name: self._on_rows(value, rows) for name, value in self.metadata.items()}
        if self.function is None:
            return float(np.average(model.predict(X) == y, weights=metadata.get("sample_weight")))
        score = self.function(model, X, y, **metadata)
        if not (isinstance(score, Real) or getattr(score, "shape", None) == ()):
            raise ValueError(f"scoring must return one number, and it returned {score!r}.")
        return float(score)

    def _on_rows(self, value: Any, rows: Indices) -> Any:
        is_per_row = np.shape(value)[:1] == self.labels.shape
        return take(value, rows) if is_per_row else value


def take(table: Any, rows: Indices) -> Any:
    """Return a copy of some rows of an array, a list or a frame."""
    if hasattr(table, "iloc"):
        return table.iloc[rows]
    return (table if hasattr(table, "shape") else np.asarray(table))[rows]


def checked_scoring(scoring: Any) -> Callable[..., Any] | None:
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise ValueError(
            f"scoring must be one metric's name or scorer(model, X, y), not {scoring!r}. "
            "For several metrics, use GridSearchCV."
        )
    if inspect.isfunction(scoring) and scoring.__module__.startswith("sklearn.metrics."):
        raise ValueError(f"scoring got the metric {scoring.__name__}. Wrap it in make_scorer.")
    try:
        return get_scorer(scoring)
    except ValueError as error:
        raise ValueError(f"scoring is not valid: {error}") from None


def router(search: Any) -> MetadataRouter:
    """Describe where the metadata of a search's `fit` goes."""
    routes = MetadataRouter(owner=search).add_self_request(search)
    routes.add(splitter=search.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
    return routes.add(
        scorer=checked_scoring(search.scoring),
        method_mapping=MethodMapping().add(caller="fit", callee="score"),
    )


@dataclass(frozen=True)
class Validation:
    """How each candidate is judged."""

    folds: list[Fold]
    scorer: Scorer

    @classmethod
    def of(cls, search: Any, X: Any, targets: Targets, metadata: dict[str, Any]) -> Self:
        """`metadata` holds the keyword arguments of `fit`."""
        labels, function = targets.classes[targets.codes], checked_scoring(search.scoring)
        metadata = {name: value for name, value in metadata.items() if value is not None}
        if "sample_weight" in metadata:
            metadata["sample_weight"] = targets.sample_weight
        for_splitter, for_scorer = _routed(search, function, metadata)

        n_folds = int(np.clip(np.bincount(targets.codes).max(), 2, _DEFAULT_FOLDS))
        splitter = check_cv(n_folds if search.cv is None else search.cv, labels, classifier=True)
        splits = splitter.split(X, labels, **for_splitter)
        weights = for_scorer.get("sample_weight", np.ones(len(labels)))
        return cls(_folds(splits, np.asarray(weights)), Scorer(function, labels, for_scorer))


def _routed(
    search: Any, scorer: Callable[..., Any] | None, metadata: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the splitter's and the scorer's share, as GridSearchCV deals them."""
    weights = {name: value for name, value in metadata.items() if name == "sample_weight"}
    if get_config()["enable_metadata_routing"]:
        routed = process_routing(search, "fit", **metadata)
        return dict(routed.splitter.split), weights if scorer is None else dict(routed.scorer.score)
    if others := sorted(set(metadata) - {"groups", "sample_weight"}):
        raise ValueError(
            f"fit can pass on {', '.join(others)} only by metadata routing. Turn that on with "
            "sklearn.set_config(enable_metadata_routing=True)."
        )
    if weights and scorer is not None and not _takes_weights(scorer):
        message = f"The scorer {scorer!r} takes no sample_weight, so the scores are not weighted."
        warnings.warn(message, UserWarning, stacklevel=_STACK_LEVEL)
        weights = {}
    return {"groups": metadata.get("groups")}, weights


def _takes_weights(scorer: Any) -> bool:
    if isinstance(scorer, _METRIC_SCORER):
        return "sample_weight" in scorer.get_metadata_routing().score.requests
    return "sample_weight" in inspect.signature(scorer).parameters


def _folds(splits: Any, weights: Floats) -> list[Fold]:
    """Number the splits. One whose held-out rows have no weight has no score, and is left out."""
    positions = np.arange(len(weights))
    pairs = [(positions[train], positions[test]) for train, test in splits]
    pairs = [(train, test) for train, test in pairs if weights[test].any()]
    if not pairs:
        raise ValueError("cv gave no split with held-out rows that carry weight.")
    return [Fold(number, train, test) for number, (train, test) in enumerate(pairs)]
