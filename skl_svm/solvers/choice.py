"""The solvers by name, and the choice among them."""

from skl_svm.gram import SMALL_ROWS, Gram
from skl_svm.solvers import chunking, qp, smo
from skl_svm.solvers.solution import Budget, Solver

SOLVERS: dict[str, Solver] = {"cvxopt": qp.solve, "smo": smo.solve}


def chosen_solver(name: str, gram: Gram, is_definite: bool) -> str:
    """Resolve "auto", and refuse a kernel that the named solver cannot take."""
    if name == "auto":
        return "cvxopt" if is_definite and len(gram) <= SMALL_ROWS else "smo"
    if name == "cvxopt" and not is_definite:
        raise ValueError(
            "The kernel is not positive semidefinite on these rows, so the dual is not a convex QP "
            'and solver="cvxopt" cannot take it. Mend the kernel (skl_svm.kernels.check_mercer '
            'helps), or use solver="smo" to stop at a stationary point.'
        )
    return name


def check_size(name: str, gram: Gram, n_rows: int, budget: Budget) -> None:
    """Refuse a machine of `n_rows` that is too large for the named solver."""
    if name == "cvxopt" and n_rows > chunking.largest_chunk(budget):
        raise ValueError(
            f'solver="cvxopt" would need {qp.bytes_needed(n_rows) / 2**20:,.0f} MB of memory for a '
            f"machine of {n_rows:,} rows, and cache_size allows {budget.cache_bytes / 2**20:,.0f} "
            'MB. Use solver="smo" or "auto", which never need the whole Gram matrix.'
        )
