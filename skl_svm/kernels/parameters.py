"""Checking, showing and comparing a kernel's parameters."""

from numbers import Integral, Real
from typing import Any

import numpy as np


def check_number(name: str, value: Any, *, or_zero: bool = False, whole: bool = False) -> None:
    """Refuse a number that would make a kernel invalid."""
    if not isinstance(value, Real) or isinstance(value, bool) or not np.isfinite(float(value)):
        raise ValueError(f"{name} must be a finite number, not {value!r}.")
    if whole and not (isinstance(value, Integral) or float(value).is_integer()):
        rule = "a whole number"
    elif value < 0 or (value == 0 and not or_zero):
        rule = "at least 0" if or_zero else "positive"
    else:
        return
    raise ValueError(
        f"{name} must be {rule} for a valid (positive semidefinite) kernel, not {literal(value)}."
    )


def literal(value: Any) -> str:
    """Return a parameter as one would type it."""
    is_small_array = isinstance(value, np.generic | np.ndarray) and value.size <= 100
    return repr(value.tolist() if is_small_array else value)


def same(first: Any, second: Any) -> bool:
    if hasattr(first, "__array__") or hasattr(second, "__array__"):
        return np.array_equal(first, second)
    return bool(first == second)
