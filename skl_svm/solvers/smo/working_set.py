"""Which rows a round of SMO takes, and how closely it solves them.

Steps on a block are cheap beside a pass over all rows, and a block that holds every free row
converges in a few rounds. So the set grows with the free rows for as long as its block stays
near the processor's cache. Past that, a narrow kernel's rows are taken one neighbourhood at a
time, because rows that are alike must move together.
"""

import math
from dataclasses import dataclass

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.gram import Gram
from skl_svm.problems import Problem

# Up to this many rows, one block on all of them beats several rounds.
_WHOLE_ROWS, MOST_ROWS = 1400, 2048
# Up to this many free rows all stay in the set. Past it, this many of the last round's do.
_ALL_FREE, _SOME_FREE = 1024, 512
# The violators that join: more take fewer rounds, but more of them are computed and never move.
_FEWEST_NEW, _MOST_NEW, _NEW_PER_ROOT = 128, 512, 6
# The share of the whole violation at which a round stops, with all free rows and with some.
# Tighter wastes steps on rows that the next rounds move again.
_SHARE_WITH_ALL, _SHARE_WITH_SOME = 0.03, 0.1
# A neighbourhood has this many rows, beside a few violators from anywhere. The kernel is narrow
# if it has fallen to this share of its peak at the neighbourhood's edge.
_NEIGHBOURS, _DISTANT, _NARROW = 1536, 64, 0.2


@dataclass(frozen=True)
class WorkingSet:
    rows: Indices
    share: float
    """Solve them to this share of the whole problem's violation."""


def working_set(
    gram: Gram, problem: Problem, beta: Floats, gradient: Floats, free: Indices, last_free: Indices
) -> WorkingSet:
    """Choose from the `free` rows, those that the last round left free, and the violators."""
    from skl_svm.solvers import loops

    n_new = max(_FEWEST_NEW, round(_NEW_PER_ROOT * math.sqrt(len(problem))), len(free) // 4)
    n_new = min(n_new, _MOST_NEW)
    if len(problem) <= max(_WHOLE_ROWS, min(len(free) + n_new, MOST_ROWS)):
        return WorkingSet(np.arange(len(problem)), 0.0)
    if len(free) <= _ALL_FREE:
        kept, share = free, _SHARE_WITH_ALL
    elif (near := _neighbourhood(gram, problem, beta, gradient)) is not None:
        kept, share, n_new = near, _SHARE_WITH_ALL, _DISTANT
    else:
        kept, share = last_free[:_SOME_FREE], _SHARE_WITH_SOME
    box = problem.lower, problem.upper, problem.equalities.ends
    rows = loops.choose(beta, gradient, *box, kept, n_new)
    return WorkingSet(rows, share)


def _neighbourhood(gram: Gram, problem: Problem, beta: Floats, gradient: Floats) -> Indices | None:
    """Return the movable rows that are most like the worst violator, if the kernel is narrow."""
    violations = problem.violations(beta, problem.residuals(beta, gradient))
    movable = np.flatnonzero(violations >= 0)
    if len(movable) <= _NEIGHBOURS:
        return None
    likeness = gram.block(np.array([violations.argmax()]), movable)[0] / gram.scales.sizes[movable]
    order = np.argpartition(-likeness, _NEIGHBOURS)
    is_narrow = likeness[order[_NEIGHBOURS]] < _NARROW * likeness.max()
    return np.sort(movable[order[:_NEIGHBOURS]]) if is_narrow else None
