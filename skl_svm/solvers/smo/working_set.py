"""Which variables a round of SMO takes, and how closely it solves them.

Steps on a block are cheap beside a pass over all rows, and a block that holds every free variable
converges in a few rounds. So the set grows with the free variables for as long as its block stays
near the processor's cache. Past that, a narrow kernel's rows are taken one neighbourhood at a
time, because rows that are alike must move together.

The worst violators are alike too, and once one has moved, most others need not. So a set that is
chosen from a sample moves more variables, and the rounds are fewer.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Mask
from skl_svm._runtime.threads import Job
from skl_svm.problems.overlap import within_resolution
from skl_svm.solvers.smo.active import MOST_ROWS, ActiveSet, Move, Optimality

# Up to this many free variables all stay in the set. Past it, a neighbourhood has as many, or else
# some of the last round's stay.
_ALL_FREE, _SOME_FREE = 1536, 512
# The violators that join: more take fewer rounds, but more of them are computed and never move.
_MOST_NEW, _NEW_PER_ROOT = MOST_ROWS - _ALL_FREE, 9
# A round stops at this share of its violation. Less wastes steps on variables that move again.
_SHARE = 0.03
# So many violators from anywhere join a neighbourhood. The kernel is narrow if it has fallen to
# this share of its peak at the neighbourhood's edge.
_DISTANT, _NARROW = 64, 0.2
# The candidates include one row in so many, at random.
_SAMPLED = 8

# A round ends after this many steps per variable, so that a hard problem's set is soon chosen anew.
# A small block goes on until its steps × variables repay the round's Python.
_STEPS_PER_VARIABLE, _LEAST_WORK = 8, 2**22
# A round may end this far inside tol, so that the variables which it left out do not undo it.
_ROUND_TOL = 0.85


@dataclass(frozen=True)
class WorkingSet:
    variables: Indices
    """Group by group."""
    share: float
    """Solve them to this share of their violation."""


@dataclass(frozen=True)
class Candidates:
    """The candidates for the next working set, chosen while the last one is still being solved."""

    marks: Mask
    neighbours: Indices | None


def working_set(current: ActiveSet, kkt: Optimality) -> WorkingSet:
    """Choose from the free variables, those that the last round left free, and the violators."""
    everyone, free = np.arange(len(current.problem)), kkt.free
    # One block on all variables ends most small problems, so it is tried until some are left free.
    most = (
        MOST_ROWS
        if len(current.last_free) == 0
        else min(len(free) + _n_new(current, free), MOST_ROWS)
    )
    if len(everyone) <= most:
        return WorkingSet(everyone, 0.0)
    return _chosen(current, everyone, free, _neighbourhood(current, kkt, kkt.excess))


def candidates_for(
    current: ActiveSet, kkt: Optimality, busy: Indices, rng: np.random.Generator
) -> Candidates:
    """Take the variables at work, the set that would follow them as things stand, and a sample."""
    is_candidate = np.zeros(len(current.problem), dtype=bool)
    is_candidate[busy] = True
    is_idle = ~is_candidate[kkt.active]
    neighbours = _neighbourhood(current, kkt, np.where(is_idle, kkt.excess, -np.inf))
    is_candidate[_chosen(current, kkt.active[is_idle], kkt.free, neighbours).variables] = True
    is_candidate[rng.integers(len(is_candidate), size=len(current.Q.distinct()) // _SAMPLED)] = True
    return Candidates(current.Q.with_repeats(is_candidate), neighbours)


def next_working_set(current: ActiveSet, ahead: Candidates) -> WorkingSet:
    """Choose among the candidates alone, since the others' gradient may not be up to date."""
    free = current.problem.is_free(current.beta).nonzero()[0]
    chosen = _chosen(current, ahead.marks.nonzero()[0], free, ahead.neighbours)
    return replace(chosen, variables=chosen.variables[ahead.marks[chosen.variables]])


def _n_new(current: ActiveSet, free: Indices) -> int:
    by_size = round(_NEW_PER_ROOT * math.sqrt(len(current.problem)))
    return min(max(by_size, len(free) // 4), _MOST_NEW)


def _chosen(
    current: ActiveSet, among: Indices, free: Indices, neighbours: Indices | None
) -> WorkingSet:
    from skl_svm.solvers import loops

    kept, n_new = neighbours, _DISTANT
    if neighbours is None:
        kept = free if len(free) <= _ALL_FREE else current.last_free[:_SOME_FREE]
        n_new = _n_new(current, free)
    return WorkingSet(loops.choose(*current.state, among, kept, n_new), _SHARE)


def _neighbourhood(current: ActiveSet, kkt: Optimality, claims: Floats) -> Indices | None:
    """Return the movable variables most like one, if many are free and the kernel is narrow.

    That one has the highest of the `claims`, which go with the active variables.
    """
    if len(kkt.free) <= _ALL_FREE:
        return None
    Q, movable = current.Q, kkt.active[kkt.excess >= 0]
    likeness = Q.block(kkt.active[[claims.argmax()]], movable)[0] / Q.scales.sizes[movable]
    order = np.argpartition(-likeness, _ALL_FREE)
    is_narrow = likeness[order[_ALL_FREE]] < _NARROW * likeness.max()
    return np.sort(movable[order[:_ALL_FREE]]) if is_narrow else None


class Block:
    """A working set's own problem. It has copies of β and g, so its steps can run beside others."""

    def __init__(self, current: ActiveSet, chosen: WorkingSet) -> None:
        from skl_svm.solvers import loops

        problem, variables = current.problem, chosen.variables
        self._current, self._share, self.variables = current, chosen.share, variables
        self._beta, lower, upper = current.beta[variables], problem.lower, problem.upper
        if problem.is_hard:  # Where rounding hides a pair's curvature, its steps need some bound.
            boxed = within_resolution(current.Q, problem)
            lower = np.minimum(boxed.lower, 2 * current.beta)
            upper = np.maximum(boxed.upper, 2 * current.beta)
        ends = variables.searchsorted(problem.equalities.ends)  # Being grouped is order enough.
        gradient, noise = current.gradient[variables], current.Q.scales.noise[variables]
        self._state = self._beta, gradient, lower[variables], upper[variables], ends
        self.violation = Optimality(*loops.survey(*self._state, noise, 0.0, 0.0)).violation
        self._n_steps = np.zeros(1, np.intp)

    def steps(self, tol: float, most_steps: float) -> Job:
        """Fetch the block of Q, and return the job of taking SMO's steps on it."""
        from skl_svm.solvers.smo.pair_loops import solve_block

        goal = max(_ROUND_TOL * tol, self._share * self.violation)
        size = len(self.variables)
        most_steps = int(min(max(_STEPS_PER_VARIABLE * size, _LEAST_WORK / size), most_steps))
        arguments = *self._current.Q.held(self.variables), *self._state, goal, most_steps
        return Job(solve_block, (arguments, self._n_steps))

    @property
    def n_steps(self) -> int:
        return int(self._n_steps[0])

    def move(self) -> Move:
        """Return what the steps have changed."""
        has_moved = self._beta != self._current.beta[self.variables]
        return Move(self.variables[has_moved], self._beta[has_moved])
