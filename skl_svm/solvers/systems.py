"""The linear systems of Newton's method and of the interior point, on the features Z.

Both have the matrix H = I + ZᵀSZ, for a diagonal S > 0 on some of the rows. Newton's has one more
unknown, the intercept: a column r that takes no part in I. Without an intercept r is 0, and I has
its 1 there too.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, cg

from skl_svm._runtime.arrays import BLOCK_VALUES, EPSILON, FEW_VALUES, Floats, Indices, spans
from skl_svm._runtime.threads import check_cancelled, parallel_map
from skl_svm.solvers.costs import LARGEST_SIDE
from skl_svm.tiling import Features

LinearMap = Callable[[Floats], Floats]

# Up to this width, the system on the columns is used however few the rows. It is the most accurate.
_NARROW = 160
# A Cholesky pivot under this share of its diagonal entry has too few digits, and QR takes over.
_LEAST_PIVOT = 1e-11
# Woodbury's identity loses as many digits as H's diagonal has. Beyond this, a column is outsized.
_OUTSIZED = 1e9
# ZᵀSZ is added up from blocks of rows, in partial sums that the threads share. They take memory.
_MOST_SUMS, _ENTRIES_OF_SUMS = 32, 8 * BLOCK_VALUES
# Conjugate gradients on the rows feed Woodbury's identity, which needs nearly all digits.
_CG_TOL_ON_COLUMNS, _CG_TOL_ON_ROWS, _MOST_CG_STEPS = 1e-4, 1e-11, 600
# On the columns, their steps grow with σ‖z‖². Beyond this, the rows are the cheaper side.
_HEAVY_ROW = 500
# Each outsized column costs one more solve with M.
_MOST_APART_IF_FACTORED, _MOST_APART_IF_ITERATED = 512, 32


def newton_step(Z: Features, rows: Indices, S: Floats, r: Floats, right_side: Floats) -> Floats:
    """Solve for (Δw, Δb), where these rows have these entries of S and r. Take the shorter side."""
    penalty = np.ones(Z.width + (not r.any()))
    if Z.width <= min(max(_NARROW, len(rows)), LARGEST_SIDE):
        return inverse_on_columns(Z, rows, S, penalty, r)(right_side)
    part = Z[rows]
    diagonal = part.mapped(np.square).combination(S)
    if len(rows) <= LARGEST_SIDE:
        outsized = np.flatnonzero(diagonal > _OUTSIZED)
        if len(outsized) > _NARROW and Z.width <= LARGEST_SIDE:
            return inverse_on_columns(Z, rows, S, penalty, r)(right_side)
        outsized = outsized[np.argsort(-diagonal[outsized])[:_MOST_APART_IF_FACTORED]]
        return _step_on_rows(part, S, r, outsized, right_side, _factored_solve)

    order = np.argpartition(-diagonal, _MOST_APART_IF_ITERATED)
    largest, bulk = order[:_MOST_APART_IF_ITERATED], diagonal[order[_MOST_APART_IF_ITERATED:]].sum()
    if len(rows) < Z.width and bulk > _HEAVY_ROW * len(rows):
        outsized = largest[diagonal[largest] > bulk]
        return _step_on_rows(part, S, r, outsized, right_side, _iterated_solve)
    # Scaling the small columns too would spread the many eigenvalues at 1.
    diagonal = np.append(diagonal, S @ r**2) + 1 + 10 * bulk / len(rows)
    return _step_by_conjugate_gradients(part, S, r, diagonal, right_side)


def inverse_on_columns(
    Z: Any, rows: Indices, S: Floats, penalty: Floats, r: Floats | None = None
) -> LinearMap:
    """Factor H itself, with diag(penalty) for I, at a cost that is linear in the rows."""
    side, r = Z.width + (r is not None), np.ones(len(rows)) if r is None else r

    def tall_matrix() -> Iterator[Floats]:
        for span in spans(len(rows), LARGEST_SIDE):
            block = np.column_stack([Z[rows[span]].explicit().toarray(), r[span]])
            yield np.sqrt(S[span, np.newaxis]) * block[:, :side]

    return _inverse(column_products(Z, rows, S, r)[:side, :side], penalty, tall_matrix())


def column_products(Z: Any, rows: Indices, S: Floats, r: Floats) -> Floats:
    """Return the upper triangle of [Z r]ᵀS[Z r], on these rows."""
    roots = np.sqrt(S)
    blocks = spans(len(rows), int(BLOCK_VALUES / 2 / (Z.row_entries + 1)))
    n_sums = max(1, min(len(blocks), _ENTRIES_OF_SUMS // (Z.width + 1) ** 2, _MOST_SUMS))

    def partial_sum(first: int) -> Floats:
        products = np.zeros((Z.width + 1, Z.width + 1))
        for span in blocks[first::n_sums]:
            check_cancelled()
            _add_products(products, *_among_explicit(Z, rows[span]), roots[span], r[span])
        return products

    return reduce(iadd, parallel_map(partial_sum, range(n_sums)))


def symmetric(upper: Floats) -> Floats:
    """Return the matrix that has this upper triangle."""
    return np.triu(upper) + np.triu(upper, 1).T


def _among_explicit(Z: Any, rows: Indices) -> tuple[Features, Indices]:
    """Return features that are written out, and the places of these rows among them."""
    if isinstance(Z, Features) and (Z.sparse is None or len(Z) * Z.width > FEW_VALUES):
        return Z, rows
    part = Z[rows].explicit()
    if len(Z) * Z.width <= FEW_VALUES:  # A small fit then needs no Numba.
        part = Features(part.toarray(), None)
    return part, np.arange(len(rows))


def _add_products(products: Floats, Z: Features, rows: Indices, roots: Floats, r: Floats) -> None:
    """Add the upper triangle of AᵀA, where A has these rows of [Z r], scaled by `roots`."""
    dense, cut = roots[:, np.newaxis] * Z.dense.take(rows, axis=0), Z.dense.shape[1]
    products[:cut, :cut] += dense.T @ dense
    products[:cut, -1] += (roots * r) @ dense
    products[-1, -1] += (roots * r) @ (roots * r)
    if (rare := Z.sparse) is not None:
        from skl_svm.solvers.system_loops import add_outer_products

        add_outer_products(
            products, Z.dense, rare.indptr, rare.indices, rare.data, rows, roots**2, r
        )


def _inverse(products: Floats, penalty: Floats, blocks: Iterable[Floats]) -> LinearMap:
    """Factor diag(penalty, 0) + AᵀA: from those `products`, or from A if digits run short."""
    penalty = np.append(penalty, np.zeros(len(products) - len(penalty)))
    diagonal = products.diagonal() + penalty
    np.fill_diagonal(products, diagonal)
    lower, failed = linalg.lapack.dpotrf(products.T, lower=True)
    if failed or (lower.diagonal() ** 2 < _LEAST_PIVOT * diagonal).any():
        upper = np.diag(np.sqrt(penalty))
        for block in blocks:
            check_cancelled()
            stacked = np.vstack([block, upper])
            upper = linalg.qr(stacked, mode="r", check_finite=False)[0][: len(upper)]
        lower = upper.T
    return lambda right_side: linalg.lapack.dpotrs(lower, right_side, lower=True)[0]


def _step_on_rows(
    Z: Features,
    S: Floats,
    r: Floats,
    outsized: Indices,
    right_side: Floats,
    solve_M: Callable[[Features, Floats, Floats], Floats],
) -> Floats:
    """Eliminate the ordinary columns by Woodbury's identity, through M = S⁻¹ + ZZᵀ.

    The intercept and the outsized columns stay out of M, as the columns QR of a small system.
    """
    apart = [Z.times(np.eye(1, Z.width, column)[0]) for column in outsized]
    Q, R = np.linalg.qr(np.column_stack([*apart, r]))
    if len(outsized):
        Z = Z.scaled(1.0 - np.isin(np.arange(Z.width), outsized))
    solved = solve_M(Z, 1 / S, np.column_stack([Q, Z.times(right_side[:-1])]))

    projected = Q.T @ solved
    core = projected[:, :-1]
    A = cholesky(core, np.sqrt(np.abs(core.diagonal()))).T @ R
    kept = np.append(outsized, Z.width)
    inverse = _inverse(A.T @ A, np.ones(len(outsized) + (not r.any())), [A])
    kept_step = inverse(right_side[kept] - projected[:, -1] @ R)
    step = right_side - np.append(Z.combination(solved @ np.append(R @ kept_step, 1.0)), 0.0)
    step[kept] = kept_step
    return step


def _factored_solve(Z: Features, diagonal: Floats, right_sides: Floats) -> Floats:
    K = Z.inner(Z)
    root = cholesky(K, np.sqrt(K.diagonal()), diagonal)
    return linalg.lapack.dpotrs(root, right_sides, lower=True)[0]


def _iterated_solve(Z: Features, diagonal: Floats, right_sides: Floats) -> Floats:
    def times(x: Floats) -> Floats:
        return diagonal * x + Z.times(Z.combination(x))

    whole_diagonal = diagonal + Z.squared_norms()
    return np.column_stack(
        [_iterate(times, whole_diagonal, each, _CG_TOL_ON_ROWS) for each in right_sides.T]
    )


def _step_by_conjugate_gradients(
    Z: Features, S: Floats, r: Floats, diagonal: Floats, right_side: Floats
) -> Floats:
    """Solve roughly with H itself, preconditioned by `diagonal`."""

    def times(step: Floats) -> Floats:
        forces = S * (Z.times(step[:-1]) + step[-1] * r)
        return np.append(step[:-1] + Z.combination(forces), forces @ r)

    return _iterate(times, diagonal, right_side, _CG_TOL_ON_COLUMNS)


def _iterate(times: LinearMap, diagonal: Floats, right_side: Floats, tol: float) -> Floats:
    """Run conjugate gradients on a matrix scaled to a unit diagonal."""
    scales = diagonal**-0.5

    def scaled_times(x: Floats) -> Floats:
        check_cancelled()
        return scales * times(scales * x)

    scaled = LinearOperator((len(scales), len(scales)), scaled_times, dtype=np.float64)
    return scales * cg(scaled, scales * right_side, rtol=tol, maxiter=_MOST_CG_STEPS)[0]


def cholesky(K: Floats, sizes: Floats, diagonal: Floats | float = 0.0) -> Floats:
    """Return the lower factor of K + diag(diagonal), with the least ridge that allows it.

    K is singular where rows repeat or outnumber the features. The ridge shortens a Newton step
    but leaves the optimum where it is.
    """
    ridge = 16 * EPSILON * np.sqrt(len(K)) * sizes**2
    while np.isfinite(ridge).all():
        matrix = K.copy()
        matrix.flat[:: len(K) + 1] += diagonal + ridge
        factor, failed = linalg.lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if not failed:
            return factor
        with np.errstate(over="ignore"):
            ridge *= 16
    raise ArithmeticError("The matrix is not finite.")
