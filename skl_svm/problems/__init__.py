"""The one problem that every machine solves, its builders, and the proof of a solution."""

from skl_svm.problems.builders import (
    epsilon_regression,
    joint_margin,
    largest_nu,
    margin,
    nu_margin,
    nu_regression,
    one_class,
    smallest_ball,
    spread_of,
)
from skl_svm.problems.equalities import GroupSums
from skl_svm.problems.problem import Problem
from skl_svm.problems.variables import Variables

__all__ = [
    "GroupSums",
    "Problem",
    "Variables",
    "epsilon_regression",
    "joint_margin",
    "largest_nu",
    "margin",
    "nu_margin",
    "nu_regression",
    "one_class",
    "smallest_ball",
    "spread_of",
]
