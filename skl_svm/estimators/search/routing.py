"""Who gets which of the keyword arguments of a search's `fit`, as GridSearchCV deals them."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    process_routing,
)

from skl_svm._runtime.caller import user_stack_level

METRIC_SCORER = type(get_scorer("accuracy"))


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


def routed(search: Any, **metadata: Any) -> Routed:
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
