"""A working set's own problem. It has copies of β and g, so its steps can run beside other work."""

import numpy as np

from skl_svm._runtime.threads import Job
from skl_svm.problems.overlap import within_resolution
from skl_svm.solvers.smo.level import Level, Move, Survey
from skl_svm.solvers.smo.working_set import WorkingSet

# A round ends after this many steps per variable, so that a hard problem's set is soon chosen anew.
# A small block goes on until its steps × variables repay the round's Python.
_STEPS_PER_VARIABLE, _LEAST_WORK = 8, 2**22
# A round may end this far inside tol, so that the variables which it left out do not undo it.
_ROUND_TOL = 0.85


class Block:
    def __init__(self, level: Level, chosen: WorkingSet) -> None:
        from skl_svm.solvers import loops

        problem, variables = level.problem, chosen.variables
        self._level, self._share, self.variables = level, chosen.share, variables
        self._beta, lower, upper = level.beta[variables], problem.lower, problem.upper
        if problem.is_hard:  # Where rounding hides a pair's curvature, its steps need some bound.
            boxed = within_resolution(level.Q, problem)
            lower = np.minimum(boxed.lower, 2 * level.beta)
            upper = np.maximum(boxed.upper, 2 * level.beta)
        ends = variables.searchsorted(problem.equalities.ends)  # Being grouped is order enough.
        gradient, noise = level.gradient[variables], level.Q.scales.noise[variables]
        self._state = self._beta, gradient, lower[variables], upper[variables], ends
        self.violation = Survey(*loops.survey(*self._state, noise, 0.0, 0.0)).violation
        self._n_steps = np.zeros(1, np.intp)

    def steps(self, tol: float, most_steps: float) -> Job:
        """Fetch the block of Q, and return the job of taking SMO's steps on it."""
        from skl_svm.solvers.smo.pair_loops import solve_block

        goal = max(_ROUND_TOL * tol, self._share * self.violation)
        size = len(self.variables)
        most_steps = int(min(max(_STEPS_PER_VARIABLE * size, _LEAST_WORK / size), most_steps))
        arguments = *self._level.Q.held(self.variables), *self._state, goal, most_steps
        return Job(solve_block, (arguments, self._n_steps))

    @property
    def n_steps(self) -> int:
        return int(self._n_steps[0])

    def move(self) -> Move:
        """Return what the steps have changed."""
        has_moved = self._beta != self._level.beta[self.variables]
        return Move(self.variables[has_moved], self._beta[has_moved])
