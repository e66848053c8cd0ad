"""Which rows a round of SMO takes, and how closely it solves them.

Steps on a block are cheap beside a pass over all rows, and a block that holds every free row
converges in a few rounds. So the set grows with the free rows for as long as its block stays
near the processor's cache.
"""

import math
from dataclasses import dataclass

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.solvers.problem import Problem

# Up to this many rows, one block on all of them beats several rounds.
_WHOLE_ROWS = 1400
# Up to this many free rows all stay in the set. Past it, this many of the last round's do.
_ALL_FREE, _SOME_FREE = 1024, 512
# The violators that join: more take fewer rounds, but more of them are computed and never move.
_FEWEST_NEW, _MOST_NEW, _NEW_PER_ROOT = 128, 512, 6
# The share of the whole violation at which a round stops, with all free rows and with some.
# Tighter wastes steps on rows that the next rounds move again.
_SHARE_WITH_ALL, _SHARE_WITH_SOME = 0.03, 0.1


@dataclass(frozen=True)
class WorkingSet:
    rows: Indices
    share: float
    """Solve them to this share of the whole problem's violation."""


def working_set(
    problem: Problem, beta: Floats, gradient: Floats, free: Indices, last_free: Indices
) -> WorkingSet:
    """Choose from the `free` rows, those that the last round left free, and the violators."""
    from skl_svm.solvers.smo import loops

    n_new = max(_FEWEST_NEW, round(_NEW_PER_ROOT * math.sqrt(len(problem))), len(free) // 4)
    n_new = min(n_new, _MOST_NEW)
    if len(problem) <= max(_WHOLE_ROWS, min(len(free) + n_new, loops.MOST_ROWS)):
        return WorkingSet(np.arange(len(problem)), 0.0)
    kept, share = free, _SHARE_WITH_ALL
    if len(free) > _ALL_FREE:
        kept, share = last_free[:_SOME_FREE], _SHARE_WITH_SOME
    return WorkingSet(
        loops.choose(beta, gradient, problem.lower, problem.upper, kept, n_new), share
    )
