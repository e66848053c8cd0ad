"""The border with the user's program: whose floating-point rules hold, and whom a warning names."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# scikit-learn wraps `fit` for its callbacks.
_NOT_THE_USER = ("skl_svm.", "sklearn.callback.")


def default_errstate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Run a public function under NumPy's default rules, where the user's are stricter.

    A kernel of far rows is meant to underflow. A team's threads inherit the rules.
    """

    @wraps(function)
    def under_defaults(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        rules: Any = {kind: "warn" for kind, rule in np.geterr().items() if rule != "ignore"}
        with np.errstate(**rules | {"under": "ignore"}):
            return function(*args, **kwargs)

    return under_defaults


def user_stack_level() -> int:
    """Return the `stacklevel` at which the calling function's warning names the user's line."""
    frame, level = inspect.currentframe(), 0
    while frame is not None and frame.f_globals.get("__name__", "").startswith(_NOT_THE_USER):
        frame, level = frame.f_back, level + 1
    return level
