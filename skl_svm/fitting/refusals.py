"""Classifiers that have no solution, or no room: the errors, and the looks that find them early."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm._runtime.memory import check_memory
from skl_svm.exceptions import NotSeparableError
from skl_svm.fitting.hierarchy import coded_tree, leaves
from skl_svm.fitting.task import Labels
from skl_svm.model.schemes import Tree
from skl_svm.problems.overlap import Overlap

_ROWS_SHOWN = 8
# A ν within this share of the largest is the largest, as far as a sum of weights can tell.
_ROUNDING = 1e-12
# At the peak of a fit: for each machine, for each of its coefficients, and for each variable of the
# joint machine. They are on the low side, so that what can fit is not refused.
_MACHINE_BYTES, _COEFFICIENT_BYTES, _VARIABLE_BYTES = 400, 55, 150
# A pair's support vectors are not known yet. It seldom has fewer than this, if it has the rows.
_FEW_VECTORS = 16


INDEFINITE_AND_HARD = (
    "The kernel is not positive semidefinite on these rows, and the hard-margin dual is unbounded. "
    "Mend the kernel (skl_svm.kernels.check_mercer helps), or use SoftMarginSVC."
)


class NuTooSmall(ValueError):
    """The reduced convex hulls of two sides meet."""


def refuse_equal_rows(X: Rows, labels: Labels) -> None:
    """Look for a pair that no kernel separates, which is far quicker than a solver's proof."""
    first_seen: dict[int, int] = {}
    for row in np.flatnonzero(labels.weights).tolist():
        content = _content(X, row)
        other = first_seen.setdefault(hash(content), row)
        if labels.codes[other] != labels.codes[row] and _content(X, other) == content:
            pair = np.array([other, row])
            raise not_separable(Overlap(pair, np.ones(2), 0.0), pair, labels)


def _content(X: Rows, row: int) -> bytes:
    if not sparse.issparse(X):
        return (X[row] + 0.0).tobytes()  # Adding 0 turns −0 into 0.
    entries = slice(X.indptr[row], X.indptr[row + 1])
    return X.indices[entries].tobytes() + X.data[entries].tobytes()


def not_separable(overlap: Overlap, rows: Indices, labels: Labels) -> NotSeparableError:
    """Word the evidence, for these of the user's rows."""
    classes = tuple(np.unique(labels.y[rows]).tolist())
    shown = _listed([*map(str, rows[:_ROWS_SHOWN])], len(rows))
    if overlap.margin_bound == 0:
        reason = f"rows {shown} are equal but have different labels"
    elif overlap.weights.ndim == 2:
        reason = (
            f"each pair can be separated, but on rows {shown} one score per class leaves a margin "
            f"of at most {overlap.margin_bound:.2g}, or none at all"
        )
    else:
        reason = (
            f"the convex hulls of rows {shown} meet, or leave a margin of at most "
            f"{overlap.margin_bound:.2g}, which is too thin to resolve at this data's scale"
        )
    return NotSeparableError(
        f"Classes {_listed([*map(repr, classes)], len(classes))} are not separable with this "
        f"kernel: {reason}. Use SoftMarginSVC, which allows overlap.",
        rows,
        overlap.weights,
        overlap.margin_bound,
        classes,
    )


def _listed(words: list[str], count: int) -> str:
    if count > len(words):
        words = [*words, f"{count - len(words)} more"]
    return f"{', '.join(words[:-1])} and {words[-1]}"


def refuse_large_nu(nu: float, labels: Labels, multiclass: str, hierarchy: Tree) -> None:
    """Refuse a ν that some machine's lighter side cannot make up. It needs no kernel value."""
    totals = np.bincount(labels.codes, labels.weights)
    names, totals = labels.classes[np.flatnonzero(totals)], totals[totals > 0]
    if is_pairwise := multiclass == "ovo" or len(totals) == 2:
        sides = np.array([[totals.min(), totals.max()]])
    elif multiclass == "ovr":
        sides = np.column_stack([totals, totals.sum() - totals])
    elif hierarchy is None:  # The tree is yet to be learned.
        return
    else:
        sides = np.array([*_forks(coded_tree(hierarchy, names), totals)])
    largest = (2 * sides.min(axis=1) / sides.sum(axis=1)).min()
    if nu > largest * (1 + _ROUNDING):
        cure = 'class_weight="balanced"' if is_pairwise else 'multiclass="ovo"'
        raise ValueError(
            f"nu={nu:g} is infeasible. With these classes and weights the largest is "
            f"{largest:.12g}: twice the lighter side's share of the most uneven machine. "
            f"Lower nu, or set {cure}."
        )


def _forks(tree: Tree, totals: Floats) -> Iterator[list[float]]:
    """Yield the weights of the two branches of each fork."""
    if isinstance(tree, tuple):
        yield [totals[leaves(branch)].sum() for branch in tree]
        for branch in tree:
            yield from _forks(branch, totals)


def too_small(nu: float, rows: Indices, labels: Labels) -> NuTooSmall:
    """Word the overlap of these of the user's rows."""
    classes = ", ".join(map(repr, np.unique(labels.y[rows]).tolist()))
    return NuTooSmall(
        f"nu={nu:g} is too small for classes that overlap so much ({classes}): their reduced "
        "convex hulls meet, so the optimum is w = 0, which is no classifier. Raise nu, take a more "
        "flexible kernel, or use SVC."
    )


def refuse_too_many_classes(multiclass: str, n_rows: int, n_classes: int) -> None:
    """Raise a `MemoryError` if the machines of a scheme cannot fit."""
    n_pairs, n_vectors = n_classes * (n_classes - 1) / 2, min(2 * n_rows / n_classes, _FEW_VECTORS)
    n_bytes = {
        "ovo": n_pairs * (_MACHINE_BYTES + _COEFFICIENT_BYTES * n_vectors),
        "joint": n_rows * n_classes * _VARIABLE_BYTES,
    }
    # The others hold a coefficient for each machine and support vector.
    least = 8 * n_classes * min(n_rows, n_classes * _FEW_VECTORS / 2)
    cure = "If y holds quantities and not classes, use SVR. Or merge the rare classes"
    if multiclass in n_bytes:
        cure += ', or use SoftMarginSVC(multiclass="ovr"), which has one machine for each class'
    what = f'With multiclass="{multiclass}", the machines of {n_classes:,} classes'
    check_memory(n_bytes.get(multiclass, least), what, f"{cure}.")
