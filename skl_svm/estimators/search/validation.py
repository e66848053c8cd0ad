"""How a candidate is judged: the folds, the scorer, and the metadata that is routed to each."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sized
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

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm.estimators.base import warn
from skl_svm.estimators.fit import Machine
from skl_svm.estimators.inputs import checked_sample_weight
from skl_svm.fitting import Labels, Targets

_METRIC_SCORER = type(get_scorer("accuracy"))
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
        warn(message, kind=UserWarning)
        metadata = {}
    return Routed(weights, {"groups": groups}, metadata)


def _takes_weights(scorer: Any) -> bool:
    if isinstance(scorer, _METRIC_SCORER):
        return "sample_weight" in scorer.get_metadata_routing().score.requests
    return "sample_weight" in inspect.signature(scorer).parameters


@dataclass(frozen=True)
class Fold:
    number: int
    train: Indices
    test: Indices
    targets: Targets
    """Those of the training rows."""
    root: Floats | None = None
    """That of a metric, which those rows alone have taught."""


@dataclass(frozen=True)
class Scorer:
    """A user's scorer, or None for the model's `score`, and its arguments for all rows."""

    function: Callable[..., Any] | None
    y: Any
    metadata: dict[str, Any]

    @property
    def only_predicts(self) -> bool:
        """Whether it is known to do nothing with the model and the rows but predict."""
        return self.function is None or type(self.function) is _METRIC_SCORER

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
    variances = np.average((y - np.average(y, 0, weights)) ** 2, 0, weights)
    if not np.all(variances):
        return float(r2_score(y, found, sample_weight=weights))
    return float(1 - np.mean(np.average((y - found) ** 2, 0, weights) / variances))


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


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "to_numpy")


@dataclass(frozen=True)
class Validation:
    """What all of a search's fits have in common."""

    template: Machine
    """An estimator with the parameters that are not searched, which knows the columns of X."""
    X: Any
    """The rows for splitters and workers: the user's own, if they are a table."""
    rows: Rows
    targets: Targets
    folds: list[Fold]
    scorer: Scorer

    @classmethod
    def of(cls, search: Any, X: Any, y: Any, rows: Rows, routed: Routed) -> Self:
        """`X` and `y` are as the user gave them, and `rows` is `X` once checked."""
        X = X if isinstance(X, np.ndarray) or sparse.issparse(X) or is_frame(X) else rows
        template, n_rows = search._template(), rows.shape[0]
        template._training_rows(X)
        targets = search._targets(y, routed.sample_weight, n_rows)
        scorer = _scorer(search, y, targets.y, dict(routed.scorer))
        weights = checked_sample_weight(routed.scorer.get("sample_weight"), n_rows)
        folds: list[Fold] = []
        for train, test in _splits(search, X, targets, routed):
            if weights[test].any():  # Or else the split has no score.
                folds.append(_fold(len(folds), train, test, template, targets))
        if not folds:
            raise ValueError("cv gave no split with held-out rows that carry weight.")
        return cls(template, X, rows, targets, folds, scorer)


def _scorer(search: Any, y: Any, checked_y: Any, metadata: dict[str, Any]) -> Scorer:
    """A user's scorer gets y and its metadata as they were given."""
    function = checked_scoring(search.scoring)
    needs_probabilities = "response_method='predict_proba'" in repr(function)
    if needs_probabilities and not hasattr(search, "predict_proba"):
        raise ValueError(f"scoring={search.scoring!r} needs a classifier with probability=True.")
    weights = metadata.get("sample_weight")
    if weights is not None and (function is None or np.isscalar(weights)):
        metadata["sample_weight"] = checked_sample_weight(weights, len(checked_y))
    return Scorer(function, checked_y if function is None or _length(y) is None else y, metadata)


def _splits(search: Any, X: Any, targets: Targets, routed: Routed) -> Iterator[list[Indices]]:
    """Yield the positions of each split's training rows and of its held-out rows."""
    y, everyone = targets.y, np.arange(len(targets.sample_weight))
    # A stratified fold needs a row of the largest class, and R² needs two rows.
    most = np.bincount(targets.codes).max() if isinstance(targets, Labels) else len(y) // 2
    cv = int(np.clip(most, 2, _DEFAULT_FOLDS)) if search.cv is None else search.cv
    for split in check_cv(cv, y, classifier=is_classifier(search)).split(X, y, **routed.splitter):
        yield [everyone[list(rows) if isinstance(rows, tuple) else rows] for rows in split]


def _fold(number: int, train: Indices, test: Indices, model: Machine, whole: Targets) -> Fold:
    try:
        targets = model._targets(whole.y[train], whole.sample_weight[train], len(train))
    except ValueError as error:
        raise ValueError(f"In the training rows of split {number}: {error}") from None
    return Fold(number, train, test, targets)
