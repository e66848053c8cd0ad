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
from skl_svm.solvers.smo.level import MOST_ROWS, Level, Survey

# Up to this many free variables all stay in the set. Past it, a neighbourhood has as many, or else
# some of the last round's stay.
_ALL_FREE, _SOME_FREE = 1536, 512
# The violators that join: more take fewer rounds, but more of them are computed and never move.
_FEWEST_NEW, _MOST_NEW, _NEW_PER_ROOT = 128, MOST_ROWS - _ALL_FREE, 9
# The share of its violation at which a round stops, with all free variables and with some.
# Tighter wastes steps on variables that the next rounds move again.
_SHARE_WITH_ALL, _SHARE_WITH_SOME = 0.03, 0.1
# So many violators from anywhere join a neighbourhood. The kernel is narrow if it has fallen to
# this share of its peak at the neighbourhood's edge.
_DISTANT, _NARROW = 64, 0.2
# The candidates include one row in so many, at random.
_SAMPLED = 8


@dataclass(frozen=True)
class WorkingSet:
    variables: Indices
    """Group by group."""
    share: float
    """Solve them to this share of their violation."""


@dataclass(frozen=True)
class Outlook:
    """The candidates for the next working set, chosen while the last one is still being solved."""

    candidates: Mask
    neighbours: Indices | None


def working_set(level: Level, survey: Survey) -> WorkingSet:
    """Choose from the free variables, those that the last round left free, and the violators."""
    everyone, free = np.arange(len(level.problem)), survey.free
    # One block on all variables ends most small problems, so it is tried until some are left free.
    most = (
        MOST_ROWS if len(level.last_free) == 0 else min(len(free) + _n_new(level, free), MOST_ROWS)
    )
    if len(everyone) <= most:
        return WorkingSet(everyone, 0.0)
    return _chosen(level, everyone, free, _neighbourhood(level, survey, survey.excess))


def outlook(level: Level, survey: Survey, busy: Indices, rng: np.random.Generator) -> Outlook:
    """Take the variables at work, the set that would follow them as things stand, and a sample."""
    is_candidate = np.zeros(len(level.problem), dtype=bool)
    is_candidate[busy] = True
    is_idle = ~is_candidate[survey.active]
    neighbours = _neighbourhood(level, survey, np.where(is_idle, survey.excess, -np.inf))
    is_candidate[_chosen(level, survey.active[is_idle], survey.free, neighbours).variables] = True
    is_candidate[rng.integers(len(is_candidate), size=len(level.Q.distinct()) // _SAMPLED)] = True
    return Outlook(level.Q.with_repeats(is_candidate), neighbours)


def next_working_set(level: Level, ahead: Outlook) -> WorkingSet:
    """Choose among the candidates alone, since the others' gradient may not be up to date."""
    free = level.problem.is_free(level.beta).nonzero()[0]
    chosen = _chosen(level, ahead.candidates.nonzero()[0], free, ahead.neighbours)
    return replace(chosen, variables=chosen.variables[ahead.candidates[chosen.variables]])


def _n_new(level: Level, free: Indices) -> int:
    by_size = round(_NEW_PER_ROOT * math.sqrt(len(level.problem)))
    return min(max(_FEWEST_NEW, by_size, len(free) // 4), _MOST_NEW)


def _chosen(level: Level, among: Indices, free: Indices, neighbours: Indices | None) -> WorkingSet:
    from skl_svm.solvers import loops

    if neighbours is not None:
        kept, share, n_new = neighbours, _SHARE_WITH_ALL, _DISTANT
    elif len(free) <= _ALL_FREE:
        kept, share, n_new = free, _SHARE_WITH_ALL, _n_new(level, free)
    else:
        kept, share, n_new = level.last_free[:_SOME_FREE], _SHARE_WITH_SOME, _n_new(level, free)
    return WorkingSet(loops.choose(*level.state, among, kept, n_new), share)


def _neighbourhood(level: Level, survey: Survey, claims: Floats) -> Indices | None:
    """Return the movable variables most like one, if many are free and the kernel is narrow.

    That one has the highest of the `claims`, which go with the survey's active variables.
    """
    if len(survey.free) <= _ALL_FREE:
        return None
    Q, movable = level.Q, survey.active[survey.excess >= 0]
    likeness = Q.block(survey.active[[claims.argmax()]], movable)[0] / Q.scales.sizes[movable]
    order = np.argpartition(-likeness, _ALL_FREE)
    is_narrow = likeness[order[_ALL_FREE]] < _NARROW * likeness.max()
    return np.sort(movable[order[:_ALL_FREE]]) if is_narrow else None
