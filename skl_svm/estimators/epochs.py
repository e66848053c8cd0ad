"""What ends an SGD fit early, and what is said when something does."""

import math
import time
from collections.abc import Callable
from typing import Any

from skl_svm.estimators.callbacks import Stage, Steps
from skl_svm.sgd.memory import Snapshot


class Epochs:
    """Tells callbacks of each epoch of a fit, and ends it for them or at `max_time`."""

    def __init__(
        self, stage: Stage, max_iter: int, tol: float | None, max_time: float | None
    ) -> None:
        self._max_iter, self._tol, self._max_time = max_iter, tol, max_time
        self._deadline, self._is_stopped = time.monotonic() + (max_time or math.inf), False
        self._steps = Steps(stage.begin(max_iter), "epoch") if stage.is_observed else None

    def report(
        self,
        attributes: Callable[[Snapshot], dict[str, Any]],
        epoch: int,
        objective: float,
        current: Callable[[], Snapshot],
    ) -> bool:
        """Tell whether to stop. `attributes` gives the fitted attributes of a snapshot."""
        is_late = time.monotonic() > self._deadline
        if self._steps is not None:
            snapshot = current()
            is_level = self._tol is not None and snapshot.change <= self._tol
            is_last = is_late or is_level or epoch == self._max_iter
            self._is_stopped = self._steps.advance(lambda: attributes(snapshot), is_last=is_last)
        return is_late or self._is_stopped

    def shortfall(self, snapshot: Snapshot) -> str:
        """Say why the fit ended before it came near the optimum, or nothing."""
        if snapshot.held_back and self._tol is not None:
            return (
                "SGDHinge may have ended far from the optimum, because outliers in X kept its "
                "steps short. Clip or impute them, or use SoftMarginSVC(kernel='linear')."
            )
        is_late = snapshot.stopped_by == "report" and not self._is_stopped
        if snapshot.stopped_by == "tol" or (self._tol is None and not is_late):
            return ""
        state = (
            f"the later half of them changed the objective by {snapshot.change:.2%}"
            if math.isfinite(snapshot.change)
            else "that is too few to tell how far the optimum is"
        )
        outcome = f"after {len(snapshot.objectives)} epochs, and {state} (tol={self._tol})."
        if self._is_stopped:
            return f"A callback stopped SGDHinge {outcome}"
        limit, value = ("max_time", self._max_time) if is_late else ("max_iter", self._max_iter)
        return (
            f"SGDHinge reached {limit}={value} {outcome} Raise {limit} or alpha, or use "
            "SoftMarginSVC(kernel='linear') for the exact optimum."
        )
