"""The linear systems of Newton's method and of the interior point, on the features Z.

Both have the matrix H = I + ZᵀSZ, for a diagonal S > 0 on some of the rows. Newton's has one more
unknown, the intercept: a column of ones that takes no part in I.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg

from skl_svm._runtime.arrays import Floats, Indices, spans
from skl_svm._runtime.threads import check_cancelled
from skl_svm.gram.linear import Features
from skl_svm.solvers import active_set

Inverse = Callable[[Floats], Floats]

# The largest side that is factored: a third of a second, which keeps Ctrl-C prompt.
LARGEST_SIDE = 2048
# Up to this width, the system on the columns is used however few the rows. It is the most accurate.
_NARROW = 160
# A Cholesky pivot under this share of its diagonal entry has too few digits, and QR takes over.
_LEAST_PIVOT = 1e-11
# Woodbury's identity loses as many digits as H's diagonal has. Beyond this, a column is outsized.
_OUTSIZED = 1e9
_QR_ROWS = 2048
# Sparse rows up to this many entries are multiplied as an array, which spares SciPy's overhead.
_FEW_ENTRIES = 2**16
_CG_TOL, _CG_STEPS = 1e-4, 400
# What a multiply-add costs in a sparse product, against one in BLAS.
_SPARSE_COST = 40


def newton_cost(Z: Features, n_rows: int) -> float:
    """Estimate a Newton system on `n_rows` of Z, in multiply-adds of BLAS."""
    side = min(n_rows, Z.width)
    entry_cost = Z.row_entries * (0.5 if Z.sparse is None else _SPARSE_COST)
    if side > LARGEST_SIDE:
        return _CG_STEPS / 2 * n_rows * Z.row_entries * _SPARSE_COST
    return side**3 / 3 + n_rows * entry_cost * min(side, Z.row_entries)


def newton_step(Z: Features, rows: Indices, stiffness: Floats, right_side: Floats) -> Floats:
    """Solve for (Δw, Δb), where these rows have this `stiffness` in S."""
    if Z.width > min(max(_NARROW, len(rows)), LARGEST_SIDE):
        part = Z[rows]
        diagonal = part.mapped(np.square).combination(stiffness)
        if len(rows) > LARGEST_SIDE:
            return _step_by_conjugate_gradients(part, stiffness, diagonal, right_side)
        outsized = np.flatnonzero(diagonal > _OUTSIZED)
        if len(outsized) <= _NARROW or Z.width > LARGEST_SIDE:
            largest = outsized[np.argsort(-diagonal[outsized])[: LARGEST_SIDE // 4]]
            return _step_on_rows(part, stiffness, largest, right_side)
    return inverse_on_columns(Z, rows, stiffness, intercept=True)(right_side)


def inverse_on_columns(
    Z: Features, rows: Indices, stiffness: Floats, *, intercept: bool = False
) -> Inverse:
    """Factor H itself, at a cost that is linear in the rows."""
    roots, side = np.sqrt(stiffness), Z.width + intercept
    products = np.zeros((Z.width + 1, Z.width + 1))
    for span, block in Z.blocks(rows):
        _add_products(products, block, roots[span])

    def tall_matrix() -> Iterator[Floats]:
        for span in spans(len(rows), _QR_ROWS):
            block = np.column_stack([Z[rows[span]].toarray(), np.ones(len(rows[span]))])
            yield roots[span, np.newaxis] * block[:, :side]

    return _inverse(products[:side, :side], Z.width, tall_matrix())


def _add_products(products: Floats, block: Features, roots: Floats) -> None:
    """Add the upper triangle of AᵀA, where A is [Z 1] with its rows scaled by `roots`."""
    products[:-1, -1] += block.combination(roots**2)
    products[-1, -1] += roots @ roots
    if len(block) * block.width <= _FEW_ENTRIES:
        block = Features(block.toarray(), None)
    dense, cut = roots[:, np.newaxis] * block.dense, block.dense.shape[1]
    products[:cut, :cut] += dense.T @ dense
    if (rare := block.sparse) is not None:
        values = rare.data * roots.repeat(np.diff(rare.indptr))
        rare = sparse.csr_array((values, rare.indices, rare.indptr), rare.shape)
        by_column = rare.T.tocsr()
        products[:cut, cut:-1] += (by_column @ dense).T
        products[cut:-1, cut:-1] += (by_column @ rare).toarray()


def _inverse(products: Floats, n_penalised: int, blocks: Iterable[Floats]) -> Inverse:
    """Factor I + AᵀA, from the `products` AᵀA, or from the `blocks` of A if digits run short."""
    penalty = (np.arange(len(products)) < n_penalised).astype(np.float64)
    diagonal = products.diagonal() + penalty
    np.fill_diagonal(products, diagonal)
    lower, failed = linalg.lapack.dpotrf(products.T, lower=True)
    if failed or (lower.diagonal() ** 2 < _LEAST_PIVOT * diagonal).any():
        upper = np.diag(penalty)
        for block in blocks:
            check_cancelled()
            upper = np.linalg.qr(np.vstack([block, upper]), mode="r")
        lower = upper.T
    return lambda right_side: linalg.lapack.dpotrs(lower, right_side, lower=True)[0]


def _step_on_rows(Z: Features, stiffness: Floats, outsized: Indices, right_side: Floats) -> Floats:
    """Eliminate the ordinary columns by Woodbury's identity, through M = S⁻¹ + ZZᵀ.

    The intercept and any outsized columns stay out of M, in a small system of their own.
    """
    ordinary = np.ones(Z.width)
    ordinary[outsized] = 0.0

    cut = Z.dense.shape[1]
    dense = Z.dense * ordinary[:cut]
    K = dense @ dense.T
    if Z.sparse is not None:
        K += (Z.sparse.multiply(ordinary[cut:]).tocsr() @ Z.sparse.T).toarray()
    root = active_set.cholesky(K, np.sqrt(K.diagonal()), 1 / stiffness)

    apart = [Z.times(np.eye(1, Z.width, column)[0]) for column in outsized]
    columns = np.column_stack([*apart, np.ones(len(Z)), Z.times(ordinary * right_side[:-1])])
    columns = linalg.solve_triangular(root, columns, lower=True, check_finite=False)
    A, scores = columns[:, :-1], columns[:, -1]
    kept = np.append(outsized, Z.width)
    kept_step = _inverse(A.T @ A, len(outsized), [A])(right_side[kept] - scores @ A)
    forces = linalg.solve_triangular(
        root, scores + A @ kept_step, lower=True, trans="T", check_finite=False
    )
    step = right_side - np.append(Z.combination(forces), 0.0)
    step[kept] = kept_step
    return step


def _step_by_conjugate_gradients(
    Z: Features, stiffness: Floats, diagonal: Floats, right_side: Floats
) -> Floats:
    """Solve roughly, with no matrix, where rows and columns are both many."""

    def times(step: Floats) -> Floats:
        check_cancelled()
        forces = stiffness * (Z.times(step[:-1]) + step[-1])
        return np.append(step[:-1] + Z.combination(forces), forces.sum())

    # Only the larger columns are scaled down, since scaling all would spread the eigenvalues at 1.
    diagonal = np.append(diagonal, stiffness.sum())
    scales = (1 + diagonal + 10 * np.median(diagonal[diagonal > 0])) ** -0.5
    shape = (len(scales), len(scales))
    scaled = LinearOperator(shape, lambda x: scales * times(scales * x), dtype=np.float64)
    return scales * cg(scaled, scales * right_side, rtol=_CG_TOL, maxiter=_CG_STEPS)[0]
