"""Many small machines in one compiled call, on one stored Gram in float64.

Python costs more for each machine than a small one's arithmetic does. So each takes SMO's steps in
compiled code, and between them Newton steps on its free variables, which end at the exact optimum.
A machine that has not settled after a few such rounds is left as it is.
"""

from contextlib import nullcontext
from functools import partial

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices, Mask, spans
from skl_svm._runtime.threads import parallel_map
from skl_svm.gram import Gram, Ridged
from skl_svm.problems import Problem
from skl_svm.problems.solution import Solution, Status
from skl_svm.solvers.budget import Budget, Watch

# A call takes about this many variables: enough to repay a thread, and few enough for Ctrl-C.
_VARIABLES_AT_ONCE = 4096


def solve(
    gram: Gram, problem: Problem, budget: Budget, guess: Floats | None, is_exact: Mask, watch: Watch
) -> tuple[Solution, Indices]:
    """Return the solution, and each machine's steps. Those marked go on from tol to rounding."""
    from skl_svm.solvers.batch.loops import MOST_ROUNDS, solve_machines

    n_machines, equalities, rows = problem.n_machines, problem.equalities, problem.rows
    beta = np.zeros(len(problem)) if guess is None else guess.clip(problem.lower, problem.upper)
    gradient, error = np.empty((2, len(problem)))
    n_steps, status = np.zeros(n_machines, np.intp), budget.spent(0, np.nan)
    if status and not (beta.any() or equalities.totals.any()):
        return Solution(beta, problem.targets, beta, 0, status), n_steps

    scales, most_steps = gram.scales[rows], int(min(budget.max_iter, 2**62))
    if problem.ridge is not None:
        scales = Ridged(gram.subset(rows), problem.ridge).scales
    run = partial(
        solve_machines,
        *_entries(gram.stored(), problem),
        *(scales.sizes, scales.noise, problem.targets, problem.lower, problem.upper),
        *(equalities.ends.reshape(n_machines, -1), equalities.totals.reshape(n_machines, -1)),
        is_exact if is_exact.any() else None,
        *(budget.tol, np.empty(n_machines), beta, gradient, error, n_steps),
    )

    def at_once(machines: slice) -> Status | None:
        status = budget.spent(0, np.nan)
        run((machines.start, machines.stop), (0, MOST_ROUNDS + 1), 0 if status else most_steps)
        return status

    def round_by_round(m: int) -> Status | None:
        with watch(budget) as watched:
            for number in range(MOST_ROUNDS + 1):
                status = watched.spent(int(n_steps[m]), np.nan)
                if run((m, m + 1), (number, number + 1), 0 if status else most_steps):
                    break
        return status

    if watch is nullcontext:
        statuses = parallel_map(
            at_once, spans(n_machines, _VARIABLES_AT_ONCE * n_machines // len(problem))
        )
    else:
        statuses = parallel_map(round_by_round, range(n_machines))
    return Solution(beta, gradient, error, 0, next(filter(None, statuses), Status.DONE)), n_steps


def _entries(gram: Gram, problem: Problem) -> tuple[Floats, Indices]:
    """Return a matrix that holds each machine's Q, and the place of each variable in it."""
    if problem.ridge is None:
        return gram.held(problem.rows)
    if problem.n_machines == 1:  # Its rows may have two variables.
        return problem.hessian(gram).held(np.arange(len(problem)))
    ridge = np.zeros(len(gram))
    ridge[problem.rows] = problem.ridge
    return Ridged(gram, ridge).held(np.arange(len(gram)))[0], problem.rows
