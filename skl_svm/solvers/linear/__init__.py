"""Solvers for the linear kernel, which work on its features Z and carry w beside β."""

from dataclasses import replace

from skl_svm.gram import SMALL_ROWS, LinearGram
from skl_svm.solvers.linear import newton
from skl_svm.solvers.linear.judging import solution_at, worst_violation
from skl_svm.solvers.overlap import hulls_meet
from skl_svm.solvers.problem import Problem
from skl_svm.solvers.solution import Budget, Solution, Status


def refined(gram: LinearGram, problem: Problem, budget: Budget, dual: Solution) -> Solution:
    """Go on in the primal where a solver that sees only K has run out of digits."""
    if dual.status is Status.OVERLAP and hulls_meet(gram, dual.beta):
        return dual
    solution = solution_at(gram, problem, dual.beta, None, dual.n_iter, dual.status)
    violation = worst_violation(problem, solution)
    if dual.status not in (Status.DONE, Status.OVERLAP):
        return solution
    if violation <= budget.tol:
        return replace(solution, status=Status.DONE)
    w = gram.features.combination(dual.beta)
    exact = len(problem) <= SMALL_ROWS
    return newton.solve(gram, problem, budget, dual.beta, w, dual.n_iter, exact=exact)
