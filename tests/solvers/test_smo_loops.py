"""SMO's passes and those of its check, against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from skl_svm._runtime.arrays import MOST_LANE_BYTES
from skl_svm._runtime.threads import Job, run
from skl_svm.problems import GroupSums, Problem
from skl_svm.problems.builders import margin
from skl_svm.solvers import loops, precision
from skl_svm.solvers.smo import pair_loops
from skl_svm.solvers.smo.active import Optimality


def solved(matrix, places, problem):
    beta = np.zeros(len(places))
    state = beta, problem.targets.copy(), problem.lower, problem.upper, problem.equalities.ends
    run(Job(pair_loops.solve_block, ((matrix, places, *state, 1e-4, 10**6), np.zeros(1, np.intp))))
    return beta


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_rows", [2, 31, 32, 33, 200])
@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e12])
def test_a_block_is_solved_alike_in_place_and_scattered_in_a_larger_matrix(n_rows, dtype, scale):
    rng = np.random.default_rng(n_rows)
    X, places = rng.normal(size=(300, 3)), rng.permutation(300)[:n_rows]
    whole = (scale * np.exp(-cdist(X, X, "sqeuclidean"))).astype(dtype)
    K = whole[np.ix_(places, places)]
    problem = margin(np.resize([1.0, -1.0], n_rows), np.full(n_rows, 5 / scale))

    beta = solved(whole, places, problem)
    padding = -n_rows % (MOST_LANE_BYTES // K.itemsize)
    assert_array_equal(solved(np.pad(K, [(0, 0), (0, padding)]), np.arange(n_rows), problem), beta)
    assert_allclose(beta.sum() * scale, 0, atol=1e-11)
    assert np.all((problem.lower <= beta) & (beta <= problem.upper))
    assert problem.violation(beta, problem.targets - K.astype(float) @ beta) < 1.2e-4


def test_the_sample_has_rows_of_each_kind():
    rng = np.random.default_rng(0)
    beta = rng.normal(size=1000) * (rng.random(1000) < 0.2)
    support = np.flatnonzero(beta)
    kinds = np.arange(0, 1000, 100), support[:: len(support) // 10], np.argsort(abs(beta))[-10:]
    assert_array_equal(precision._sampled(beta, support, 10), np.unique(np.concatenate(kinds)))


def test_a_row_is_doubtful_if_its_error_reaches_past_an_end_that_it_can_move_toward():
    # The ends are 0.1 and −0.1. Rows 2 and 3 can only rise, and rows 4 and 5 can only fall.
    beta = np.array([0.5, 0.5, 0, 0, 1, 1, 0.5])
    gradient = np.array([0.1, -0.1, 0, -3, 0, 3, 0])
    error = np.array([0.04, 0.06, 0.2, 1, 0.2, 1, 9])
    checked, bounds = np.arange(7) == 6, (np.zeros(7), np.ones(7), np.array([7]))
    assert_array_equal(loops.doubtful(beta, gradient, *bounds, error, checked, 0.05), [1, 2, 4])


def test_a_working_set_has_the_worst_violators_of_each_end_of_each_group():
    # In each group, the first three can only rise and the last three can only fall.
    beta, kept = np.tile([0.0, 0, 0, 1, 1, 1], 2), np.array([7])
    gradient = np.array([1.0, 3, 2, 5, -1, 0, 2, 9, 1, 0, 4, -2])
    box = np.zeros(12), np.ones(12), np.array([6, 12]), np.arange(12)
    assert_array_equal(loops.choose(beta, gradient, *box, kept, 4), [1, 4, 6, 11, 7])
    assert_array_equal(np.sort(loops.choose(beta, gradient, *box, kept, 40)), np.arange(12))


def random_state(rng, n):
    """Two groups, with ties, a far value, and variables on each bound."""
    beta, gradient = rng.choice([0, 0.5, 1], n), rng.normal(size=n).round(rng.choice([0, 1, 9]))
    gradient[rng.integers(n)] *= 1e9
    return beta, gradient, np.zeros(n), np.ones(n), np.array([n // 3, n])


@pytest.mark.parametrize("seed", range(30))
def test_the_new_variables_are_those_that_sorting_finds(seed):
    rng = np.random.default_rng(seed)
    beta, gradient, *box = random_state(rng, 300)
    among, kept = np.flatnonzero(rng.random(300) < 0.6), np.flatnonzero(beta == 0.5)
    n_each = rng.integers(1, 40)
    new = np.setdiff1d(loops.choose(beta, gradient, *box, among, kept, 4 * n_each), kept)
    assert np.isin(new, among).all()
    for group in (np.arange(300) < 100, np.arange(300) >= 100):
        for bound, sign in [(0, 1), (1, -1)]:
            is_wanted = group & (beta == bound)
            found, offered = (sign * gradient[each[is_wanted[each]]] for each in (new, among))
            assert_array_equal(np.sort(found), np.sort(offered)[-n_each:])


@pytest.mark.parametrize("seed", range(10))
def test_a_survey_has_what_the_problem_defines(seed):
    beta, gradient, lower, upper, ends = random_state(np.random.default_rng(seed), 300)
    problem = Problem(gradient, lower, upper, GroupSums(ends, np.zeros(2)))
    survey = Optimality(*loops.survey(beta, gradient, lower, upper, ends, upper / 2, 0.25, 0.4))
    free = np.flatnonzero(beta == 0.5)
    b = [gradient[free[free < 100]].mean(), gradient[free[free >= 100]].mean()]
    excess = problem.violations(beta, gradient - np.repeat(b, [100, 200]))
    assert_allclose(survey[:2], [problem.violation(beta, gradient), np.linalg.norm(beta) / 2])
    assert_array_equal(survey.free, free)
    assert_array_equal(survey.active, np.flatnonzero(excess >= -0.4))
    assert_allclose(survey.excess, excess[survey.active], atol=1e-6)
