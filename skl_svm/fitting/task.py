"""What a fit is asked for: the machine, and what it is to learn about each row."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

from numpy.typing import NDArray

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.solvers.budget import Watch

Observer: TypeAlias = Callable[[int], Watch]
"""Hears how many optimisation problems are to come, and returns what is to watch each."""


def unobserved(n_problems: int) -> Watch:
    return nullcontext


@dataclass(frozen=True)
class Settings:
    """Which machine to fit, and how. A row's coefficient is within C times its weight."""

    machine: Literal["classifier", "regressor", "one_class", "ball"]
    C: float = math.inf
    nu: float | None = None
    """It stands in for a classifier's C, or for a regressor's ε."""
    epsilon: float = 0.0
    quantiles: Any = None
    """A number or an array, which gives a regressor the pinball loss."""
    solver: str = "auto"
    multiclass: str = "ovo"
    hierarchy: Any = None
    probability: bool = False
    is_squared: bool = False
    """Whether the loss is the square of the hinge's or of the tube's."""
    is_linear_model: bool = False
    """Whether the model is to be weights alone. Only then do the settings below apply."""
    is_l1: bool = False
    intercept_scaling: float | None = None
    """The value of a constant column whose weight stands for the free intercept. With 0, b is 0."""

    @property
    def binary_factor(self) -> float:
        """Two classes fit the binary problem at C, but LIBLINEAR's joint one is that at 2C."""
        return 2.0 if self.multiclass == "crammer_singer" and self.intercept_scaling else 1.0

    @property
    def is_hard_margin(self) -> bool:
        return self.machine == "classifier" and self.nu is None and math.isinf(self.C)


@dataclass(frozen=True)
class Labels:
    """Each row's class, as a position in `classes`."""

    classes: NDArray[Any]
    codes: Indices
    sample_weight: Floats
    class_weight: Floats

    @property
    def y(self) -> NDArray[Any]:
        return self.classes[self.codes]

    @cached_property
    def weights(self) -> Floats:
        """The weights sᵢ of the objective: sample weight times class weight."""
        return self.sample_weight * self.class_weight[self.codes]


@dataclass(frozen=True)
class LabelMatrix:
    """Any number of labels for each row."""

    y: Any
    """A sparse column of 0 and 1 for each label."""
    sample_weight: Floats
    class_weight: Floats
    """For each label, the weights of 0 and of 1."""

    @property
    def weights(self) -> Floats:
        return self.sample_weight


@dataclass(frozen=True)
class Responses:
    """A number for each row, or several. A novelty detector reads only the weights."""

    y: Floats
    sample_weight: Floats

    @property
    def columns(self) -> Floats:
        """Each column of y, on the rows that carry weight."""
        return self.y.reshape(len(self.y), -1)[self.weights > 0].T

    @property
    def weights(self) -> Floats:
        return self.sample_weight


Targets: TypeAlias = Labels | LabelMatrix | Responses


def check_limits(C: float, weights: Floats) -> None:
    """Refuse bounds on the coefficients whose products would leave float64."""
    if math.isfinite(C) and not (
        C * float(weights.min()) > 1e-150 and C * float(weights.max()) < 1e150
    ):
        raise ValueError("C times each weight above zero must lie between 1e-150 and 1e150.")
