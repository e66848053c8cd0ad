"""The solvers by name, and the choice among them."""

from skl_svm._runtime.arrays import Floats
from skl_svm.gram import SMALL_ROWS, Gram, LinearGram
from skl_svm.solvers import chunking, linear, qp, smo
from skl_svm.solvers.linear import descent, low_rank
from skl_svm.solvers.problem import Problem
from skl_svm.solvers.solution import Budget, Solution, Solver


def _cvxopt(gram: Gram, problem: Problem, budget: Budget, start: Floats | None = None) -> Solution:
    if not isinstance(gram, LinearGram):
        return qp.solve(gram, problem, budget, start)
    if gram.width < len(gram):
        return low_rank.solve(gram, problem, budget)
    return linear.refined(gram, problem, budget, qp.solve(gram, problem, budget, start))


def _smo(gram: Gram, problem: Problem, budget: Budget, start: Floats | None = None) -> Solution:
    dual = smo.solve(gram, problem, budget, start)
    return linear.refined(gram, problem, budget, dual) if isinstance(gram, LinearGram) else dual


def _cd(gram: Gram, problem: Problem, budget: Budget, start: Floats | None = None) -> Solution:
    if not isinstance(gram, LinearGram):
        raise ValueError(
            'solver="cd" works on the columns of X, so it needs a linear kernel: "linear", Linear, '
            'Bilinear, or a weighted sum of them. For this kernel use solver="auto" or "smo".'
        )
    return descent.solve(gram, problem, budget, start)


SOLVERS: dict[str, Solver] = {"cvxopt": _cvxopt, "smo": _smo, "cd": _cd}


def chosen_solver(name: str, gram: Gram, is_definite: bool) -> str:
    """Resolve "auto", and refuse a kernel that the named solver cannot take."""
    if name == "auto":
        if is_definite and len(gram) <= SMALL_ROWS:
            return "cvxopt"
        return "cd" if isinstance(gram, LinearGram) else "smo"
    if name == "cvxopt" and not is_definite:
        raise ValueError(
            "The kernel is not positive semidefinite on these rows, so the dual is not a convex QP "
            'and solver="cvxopt" cannot take it. Mend the kernel (skl_svm.kernels.check_mercer '
            'helps), or use solver="smo" to stop at a stationary point.'
        )
    return name


def check_size(name: str, gram: Gram, n_rows: int, budget: Budget) -> None:
    """Refuse a machine of `n_rows` that is too large for the named solver."""
    if name != "cvxopt" or n_rows <= chunking.largest_chunk(budget):
        return
    n_bytes, other = qp.bytes_needed(n_rows), "smo"
    if isinstance(gram, LinearGram):
        other = "cd"
        if gram.width < n_rows:
            n_bytes = low_rank.bytes_needed(n_rows, gram.width)
    if n_bytes > budget.cache_bytes:
        raise ValueError(
            f'solver="cvxopt" would need {n_bytes / 2**20:,.0f} MB of memory for a machine of '
            f"{n_rows:,} rows, and cache_size allows {budget.cache_bytes / 2**20:,.0f} MB. "
            f'Use solver="{other}" or "auto", which never need the whole Gram matrix.'
        )
