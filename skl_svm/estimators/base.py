"""What all our estimators share: fits that are all or nothing, parameter checks and pickles."""

import copy
import inspect
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from skl_svm._runtime.caller import default_errstate, user_stack_level

FORMAT_VERSION = 3
"""The layout of a pickle. Raise it with a step in `_migrate` when the layout changes."""


class Estimator(BaseEstimator):
    """A scikit-learn estimator whose pickles carry a format version."""

    alias = "SklSvm"
    """The name under which skl2onnx looks up the options that the converter takes."""

    def __init_subclass__(cls, **options: Any) -> None:
        """Shield each public method from a strict `np.errstate`."""
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and not name.startswith("_"):
                setattr(cls, name, default_errstate(member))
        super().__init_subclass__(**options)

    @contextmanager
    def _draft(self) -> Iterator[Self]:
        """Yield a shallow copy to fit, which replaces this estimator's state only on success.

        The copy shares its arrays with the estimator, so replace them; never write into them.
        """
        draft = object.__new__(type(self))
        draft.__dict__ = copy.copy(self.__dict__)
        try:
            yield draft
        except SystemError as error:
            # A Ctrl-C that lands as Numba hands back several arrays comes out wrapped in these.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__ is not None:
                cause = cause.__cause__
            raise cause from None
        self.__dict__ = draft.__dict__

    @contextmanager
    def _blank_draft(self) -> Iterator[Self]:
        """Yield a draft that has none of the last fit's attributes."""
        with self._draft() as draft:
            for name in [name for name in vars(draft) if name.endswith("_")]:
                delattr(draft, name)
            yield draft

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, those of a kernel object among them."""
        kernel = parameters.get("kernel", getattr(self, "kernel", None))
        for key in parameters:
            if key.startswith("kernel__") and isinstance(kernel, str):
                raise ValueError(
                    f"{key} needs a kernel object, such as Gaussian(). With kernel={kernel!r}, "
                    "set sigma, gamma, degree or coef0."
                )
        return super().set_params(**parameters)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("format_version")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This model was stored in format {version}, and this skl-svm reads formats up to "
                f"{FORMAT_VERSION}. Upgrade skl-svm."
            )
        super().__setstate__(state)
        self._migrate(version)

    def _migrate(self, version: int) -> None:
        """Bring attributes that were stored in format `version` up to today's."""

    # skl2onnx looks for these on an estimator that nobody has registered. ONNX is optional.

    def onnx_parser(self) -> Callable[..., Any]:
        """Return the function by which skl2onnx names the outputs."""
        from skl_svm.onnx import declare_outputs

        register_onnx()
        return partial(declare_outputs, self)

    def onnx_shape_calculator(self) -> Callable[..., None]:
        """Return the function by which skl2onnx finds the outputs' types and shapes."""
        from skl_svm.onnx import shape_outputs

        return shape_outputs

    def onnx_converter(self) -> Callable[..., None]:
        """Return the function by which skl2onnx writes the graph."""
        from skl_svm.onnx import convert

        return convert


def register_onnx() -> None:
    """Make all estimators known to skl2onnx, so that it converts those that wrap them.

    An estimator alone, in a Pipeline or in GridSearchCV needs no such call.
    """
    from skl_svm.onnx import register

    kinds = [Estimator]
    for kind in kinds:
        kinds += kind.__subclasses__()
    register(kinds)


def check_positive(name: str, value: Any, *, or_zero: bool = False, whole: bool = False) -> None:
    """Refuse a parameter that is not a finite number above zero."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and np.isfinite(value) and (value > 0 or (or_zero and value == 0))):
        kind = "an integer" if whole else "a finite number"
        limit = "of at least 0" if or_zero else "above 0"
        raise ValueError(f"{name} must be {kind} {limit}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Refuse a parameter that is none of `choices`."""
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_flag(name: str, value: Any) -> None:
    """Refuse a parameter that is not a bool."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")


def checked_random_state(value: Any) -> np.random.RandomState:
    """Return the generator for `random_state`, or refuse it by name."""
    try:
        return check_random_state(value)
    except ValueError as error:
        raise ValueError(f"random_state is not valid: {error}") from None


def warn(*messages: str, kind: type[Warning] = ConvergenceWarning) -> None:
    """Give one warning for all that these say, if they say anything."""
    if message := " ".join(filter(None, messages)):
        warnings.warn(message, kind, stacklevel=user_stack_level())
