"""The hard margin: the refusal of classes that overlap, and a width that parts them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Indices, Rows
from skl_svm.exceptions import NotSeparableError
from skl_svm.fitting.model import Model
from skl_svm.fitting.targets import Labels
from skl_svm.kernels import Gaussian
from skl_svm.problems.overlap import Overlap
from skl_svm.solvers.budget import Budget, TooMuchWork

# Each try halves σ. After this many, distinct rows differ only in their last bits.
_MOST_NARROWINGS = 50
# The work that each method may spend on one machine of a try: about a second, and so much for each
# entry of the Gram. More keeps a wider σ on some noisy data, after a longer wait.
_LEAST_PATIENCE, _PATIENCE_PER_ENTRY = 3e10, 20
# Until one is given up, tries get this many times as much, so that quick fits keep the widest σ.
_FIRST_PATIENCE = 3
# After so many tries have run out of work, even the width that succeeds would take long.
_MOST_GIVEN_UP = 6
_ROWS_SHOWN = 8

INDEFINITE_AND_HARD = (
    "The kernel is not positive semidefinite on these rows, and the hard-margin dual is unbounded. "
    "Mend the kernel (skl_svm.kernels.check_mercer helps), or use SoftMarginSVC."
)


def narrowed_until_separable(
    fit: Callable[..., Model], kernel: Gaussian, budget: Budget, n_rows: int
) -> Model:
    """Fit with this Gaussian, or with the first of half its width, a quarter, … that succeeds.

    The widths that barely separate have a thin margin and thousands of support vectors, and take
    minutes where the next takes a second. So a try also fails by taking too much work.
    """
    patience = _LEAST_PATIENCE + _PATIENCE_PER_ENTRY * n_rows**2
    first, n_given_up = kernel, 0
    for _ in range(_MOST_NARROWINGS):
        most_work = patience * (1 if n_given_up else _FIRST_PATIENCE)
        try:
            return fit(kernel, budget=replace(budget, most_work=most_work))
        except NotSeparableError as error:
            if error.margin_bound == 0:  # No width parts equal rows.
                raise
        except TooMuchWork:
            n_given_up += 1
        if n_given_up == _MOST_GIVEN_UP:
            raise ValueError(
                f"No width from sigma={first._sigma:.3g} down to {kernel._sigma:.3g} separates the "
                "classes by a margin that can be found in reasonable time. They overlap as noisy "
                "labels do, and a hard margin could only memorise the rows. Use SoftMarginSVC, "
                "which allows overlap, or give sigma to fit one width however long it takes."
            )
        kernel = Gaussian(kernel._sigma / 2)
    return fit(kernel, budget=budget)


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
