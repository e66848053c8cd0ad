"""The warning of a fit that falls short."""

import warnings

from sklearn.exceptions import ConvergenceWarning

from skl_svm._runtime.caller import user_stack_level


def warn(*shortfalls: str) -> None:
    """Give one ConvergenceWarning for all that fell short, if anything did."""
    if message := " ".join(filter(None, shortfalls)):
        warnings.warn(message, ConvergenceWarning, stacklevel=user_stack_level())
