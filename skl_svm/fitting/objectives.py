"""The kinds of machine, each with the numbers that a user sets for it.

A row's coefficient is bounded by C times its weight.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from skl_svm import problems
from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram
from skl_svm.multiclass.task import Task
from skl_svm.problems import Problem


@dataclass(frozen=True)
class Margin:
    """The soft margin, or with an infinite C the hard one."""

    C: float = math.inf

    def task(self, gram: Gram, codes: Indices, weights: Floats) -> Task:
        _check_limits(self.C, weights)
        return Task(gram, codes, self.C * weights)


@dataclass(frozen=True)
class NuMargin:
    """The soft margin at whichever C leaves a share ν of each machine's weight in the margin."""

    nu: float
    C: ClassVar[float] = math.inf
    """Each machine's bound follows from its fit, so a start has none to follow."""

    def task(self, gram: Gram, codes: Indices, weights: Floats) -> Task:
        return Task(gram, codes, weights, self._problem)

    def _problem(self, signs: Floats, weights: Floats, ends: Indices) -> Problem:
        return problems.nu_margin(signs, weights, self.nu, ends)


@dataclass(frozen=True)
class Tube:
    """Regression that pays C for each unit of error beyond ε."""

    C: float
    epsilon: float

    def problem(self, gram: Gram, y: Floats, weights: Floats) -> Problem:
        _check_limits(self.C, weights)
        return problems.epsilon_regression(y, weights, self.C, self.epsilon)


@dataclass(frozen=True)
class NuTube:
    """The same, at whichever ε leaves a share ν of the weight outside."""

    C: float
    nu: float

    def problem(self, gram: Gram, y: Floats, weights: Floats) -> Problem:
        _check_limits(self.C, weights)
        return problems.nu_regression(y, weights, self.C, self.nu)


@dataclass(frozen=True)
class Plane:
    """The plane that parts all but a share ν of the weight from the origin."""

    nu: float
    C: ClassVar[float] = 1.0

    def problem(self, gram: Gram, y: Floats, weights: Floats) -> Problem:
        return problems.one_class(gram, weights, self.nu)


@dataclass(frozen=True)
class Ball:
    """The smallest ball around all but a share ν of the weight."""

    nu: float
    C: ClassVar[float] = 1.0

    def problem(self, gram: Gram, y: Floats, weights: Floats) -> Problem:
        return problems.smallest_ball(gram, weights, self.nu)


Objective: TypeAlias = Margin | NuMargin | Tube | NuTube | Plane | Ball


def _check_limits(C: float, weights: Floats) -> None:
    if math.isfinite(C) and not (
        C * float(weights.min()) > 1e-150 and C * float(weights.max()) < 1e150
    ):
        raise ValueError("C times each weight above zero must lie between 1e-150 and 1e150.")
