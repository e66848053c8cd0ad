"""How a candidate is judged: the folds, the scorer, and the metadata that is routed to each."""

import inspect
import warnings
from collections.abc import Callable, Mapping, Sized
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import get_scorer, r2_score
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    process_routing,
)

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm._runtime.caller import user_stack_level
from skl_svm.estimators.inputs import checked_sample_weight
from skl_svm.fitting import Labels, Targets

METRIC_SCORER = type(get_scorer("accuracy"))

_DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Routed:
    """The fits' weights, and the keyword arguments of the splitter and of the scorer."""

    sample_weight: Any
    splitter: dict[str, Any]
    scorer: dict[str, Any]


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


def router(search: Any, *, unset: bool | None = None) -> MetadataRouter:
    """Describe the routes. `unset` stands for a `set_fit_request` that was never made.

    The search's own requests play the part of those of GridSearchCV's estimator.
    """
    own = BaseEstimator.get_metadata_routing(search)
    for_fit, for_score = own.fit.requests["sample_weight"], own.score.requests["sample_weight"]
    for_fit = unset if for_fit is None else for_fit
    scorer = checked_scoring(search.scoring)
    if scorer is None:  # Unless told otherwise, the weights of the fits are those of the scores.
        follows = for_score is None and for_fit is True
        scorer = _weight_request(search, "score", follows or for_score)

    consumed = _weight_request(search, "score", for_score)
    if for_fit is None:  # An outer router then refuses to guess, as for any estimator.
        consumed.fit.add_request(param="sample_weight", alias=None)
    routes = MetadataRouter(owner=search).add_self_request(consumed)
    routes.add(estimator=_weight_request(search, "fit", for_fit), method_mapping=_from_fit("fit"))
    routes.add(splitter=search.cv, method_mapping=_from_fit("split"))
    return routes.add(scorer=scorer, method_mapping=_from_fit("score"))


def _weight_request(owner: Any, method: str, alias: bool | str | None) -> MetadataRequest:
    request = MetadataRequest(owner=owner)
    getattr(request, method).add_request(param="sample_weight", alias=alias)
    return request


def _from_fit(callee: str) -> MethodMapping:
    return MethodMapping().add(caller="fit", callee=callee)


def routed_metadata(search: Any, **metadata: Any) -> Routed:
    """Deal out the keyword arguments of `fit`, with metadata routing on or off."""
    metadata = {name: value for name, value in metadata.items() if value is not None}
    if get_config()["enable_metadata_routing"]:
        # Like any estimator, the search takes the weights that its caller hands to it.
        shares = process_routing(router(search, unset=True), "fit", **metadata)
        weights = shares.estimator.fit.get("sample_weight")
        return Routed(weights, dict(shares.splitter.split), dict(shares.scorer.score))

    groups, weights = metadata.pop("groups", None), metadata.get("sample_weight")
    if others := sorted(set(metadata) - {"sample_weight"}):
        raise ValueError(
            f"fit can pass on {', '.join(others)} only by metadata routing. Turn that on with "
            "sklearn.set_config(enable_metadata_routing=True)."
        )
    scorer = checked_scoring(search.scoring)
    if metadata and scorer is not None and not _takes_weights(scorer):
        message = f"The scorer {scorer!r} takes no sample_weight, so the scores are not weighted."
        warnings.warn(message, UserWarning, stacklevel=user_stack_level())
        metadata = {}
    return Routed(weights, {"groups": groups}, metadata)


def _takes_weights(scorer: Any) -> bool:
    if isinstance(scorer, METRIC_SCORER):
        return "sample_weight" in scorer.get_metadata_routing().score.requests
    return "sample_weight" in inspect.signature(scorer).parameters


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
