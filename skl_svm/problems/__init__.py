"""The one problem that every machine solves, its builders, and the proof of a solution."""

from skl_svm.problems.equalities import GroupSums
from skl_svm.problems.problem import Problem
from skl_svm.problems.solution import Solution, Status

__all__ = ["GroupSums", "Problem", "Solution", "Status"]
