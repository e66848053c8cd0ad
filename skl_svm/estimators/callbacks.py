"""A fit as a tree of stages. Callbacks hear each one begin and end, and may then ask for a stop."""

from collections.abc import Callable
from typing import Any, Self

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from skl_svm.estimators.releases import CALLBACKS_MAKE_REQUESTS, Observable

_BEGIN, _END = "on_fit_task_begin", "on_fit_task_end"


def _callbacks_of(estimator: Observable) -> Any:
    # No public call tells this. scikit-learn's own estimators ask in the same way.
    return getattr(estimator, "_skl_callbacks", None)


def _metadata_by_hook(estimator: Observable, sample_weight: Any) -> dict[str, Any]:
    metadata = None if sample_weight is None else {"sample_weight": sample_weight}
    if not (metadata and CALLBACKS_MAKE_REQUESTS and get_config()["enable_metadata_routing"]):
        return {_BEGIN: metadata, _END: metadata}
    hooks = MethodMapping().add(caller="fit", callee=_BEGIN).add(caller="fit", callee=_END)
    router = MetadataRouter(estimator).add(callbacks=_callbacks_of(estimator), method_mapping=hooks)
    return router.route_params(caller="fit", params=metadata)["callbacks"]


class Stage:
    """One task of a fit. Only the thread that called `fit` may use it.

    Where no callback listens it has no context, and does nothing.
    """

    def __init__(self, context: Any, arguments: dict[str, Any]) -> None:
        self._context, self._arguments = context, arguments
        self._has_begun = False

    @classmethod
    def root(cls, estimator: Observable, X: Any, y: Any, sample_weight: Any) -> Self:
        """Set up the callbacks. Call this before a draft is made, so that the draft keeps them."""
        if not _callbacks_of(estimator):
            return cls(None, {})
        arguments = {
            hook: {"estimator": estimator, "X": X, "y": y, "metadata": metadata}
            for hook, metadata in _metadata_by_hook(estimator, sample_weight).items()
        }
        return cls(estimator._init_callback_context(max_subtasks=None), arguments)

    @property
    def is_observed(self) -> bool:
        return self._context is not None

    def part(self, name: str) -> "Stage":
        """Return this stage's next part, which has yet to begin."""
        if self._context is None:
            return self
        return Stage(self._context.subcontext(name, max_subtasks=None), self._arguments)

    def begin(self, n_parts: int | None = 0) -> Self:
        """Begin, unless that is done. `n_parts` is the most parts to come, or None if unknown."""
        if self._context is not None and not self._has_begun:
            self._has_begun, self._context.max_subtasks = True, n_parts
            self._context.call_on_fit_task_begin(**self._arguments[_BEGIN])
        return self

    def end(self, attributes: Callable[[], dict[str, Any]] | None = None) -> bool:
        """End, and tell whether to stop. `attributes` turn the estimator into the model so far."""
        return self._context is not None and self._context.call_on_fit_task_end(
            **self._arguments[_END], reconstruction_attributes=attributes
        )


class Steps:
    """Parts of a stage that follow one another without a gap."""

    def __init__(self, stage: Stage, name: str) -> None:
        self._stage, self._name = stage, name
        self._current: Stage | None = stage.part(name).begin()

    def advance(
        self, attributes: Callable[[], dict[str, Any]] | None = None, *, is_last: bool = False
    ) -> bool:
        """End the step under way and begin the next, or return True if asked to stop."""
        step, self._current = self._current, None
        must_stop = step is not None and step.end(attributes)
        if step is not None and not (must_stop or is_last):
            self._current = self._stage.part(self._name).begin()
        return must_stop
