"""What a fit says when it falls short."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from skl_svm._runtime.arrays import Indices
from skl_svm._runtime.caller import user_stack_level
from skl_svm.exceptions import NotSeparableError
from skl_svm.multiclass.machine import Machine
from skl_svm.solvers.overlap import Overlap
from skl_svm.solvers.solution import Status

_CURES = {
    Status.MAX_ITER: "It stopped at max_iter: raise that, or scale the features.",
    Status.MAX_TIME: "It stopped at max_time: raise that, or scale the features.",
    Status.CALLBACK: "A callback stopped it.",
    Status.DONE: "float64 can come no closer: scale the features, lower C or raise tol.",
}
_ROWS_SHOWN = 8

INDEFINITE = (
    "The kernel is not positive semidefinite on these rows, so the fit ended at a stationary point "
    "that may not be the optimum, and no duality gap can vouch for it. "
    "skl_svm.kernels.check_mercer shows how far from valid the kernel is."
)
INDEFINITE_AND_HARD = (
    "The kernel is not positive semidefinite on these rows, and the hard-margin dual is unbounded. "
    "Mend the kernel (skl_svm.kernels.check_mercer helps), or use SoftMarginSVC."
)


def shortfall(machines: Sequence[Machine], tol: float, is_definite: bool) -> str:
    """Say all that kept the fit from a proved optimum, or nothing."""
    short = [machine for machine in machines if not machine.certificate.converged]
    sentences = [] if is_definite else [INDEFINITE]
    if short:
        worst = max(short, key=lambda machine: machine.certificate.kkt_violation)
        proof = worst.certificate
        count = f" in {len(short)} of {len(machines)} machines" if len(machines) > 1 else ""
        sentences.append(
            f"The fit did not converge{count}: the KKT violation is {proof.kkt_violation:.3g} for "
            f"tol={tol:g}, and the duality gap is {proof.gap:.3g} on an objective of "
            f"{proof.primal:.6g}. {_CURES[worst.status]}"
        )
    return " ".join(sentences)


def warn(*shortfalls: str) -> None:
    """Give one ConvergenceWarning for all that fell short, if anything did."""
    if message := " ".join(filter(None, shortfalls)):
        warnings.warn(message, ConvergenceWarning, stacklevel=user_stack_level())


def not_separable(overlap: Overlap, rows: Indices, labels: NDArray[Any]) -> NotSeparableError:
    """Word the evidence, for the user's `rows` and their `labels`."""
    classes = tuple(np.unique(labels).tolist())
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
