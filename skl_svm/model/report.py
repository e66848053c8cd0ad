"""How a fit went: its work, its proofs, and in words what fell short."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.problems import Status
from skl_svm.problems.certificate import PROOF, Certificate, without_duality, worst_of

_CURES = {
    Status.MAX_ITER: "It stopped at max_iter: raise that, or scale the features.",
    Status.MAX_TIME: "It stopped at max_time: raise that, or scale the features.",
    Status.CALLBACK: "A callback stopped it.",
    Status.DONE: "float64 can come no closer: scale the features, lower C or raise tol.",
}
_INDEFINITE = (
    "The kernel is not positive semidefinite on these rows, so the fit ended at a stationary point "
    "that may not be the optimum, and no duality gap can vouch for it. "
    "skl_svm.kernels.check_mercer shows how far from valid the kernel is."
)


@dataclass(frozen=True, eq=False)
class Report:
    """`n_iter` and `proofs` have an entry for each optimisation problem."""

    solver: str
    C: float
    """The bound on a coefficient, for a weight of 1."""
    margins: Floats
    n_iter: Indices
    proofs: NDArray[Any]
    """Records of the type `PROOF`, which take the kernel to be valid."""
    is_definite: bool
    warning: str = ""
    """All that kept the fit from a proved optimum, or nothing."""
    advice: str = ""
    """Why the optimum is of no use, or nothing."""

    @classmethod
    def unproved(cls, n_machines: int) -> "Report":
        """Return that of a model which no fit has made."""
        margins, n_iter = np.full(n_machines, np.nan), np.zeros(n_machines, np.intp)
        return cls("none", 1.0, margins, n_iter, np.empty(0, PROOF), is_definite=True)

    def check_proved(self, error: type[Exception] = ValueError) -> None:
        if len(self.proofs) == 0:
            raise error("This model was compressed or read from a file, so it is no fit's optimum.")

    @cached_property
    def certificate(self) -> Certificate:
        self.check_proved(AttributeError)
        each = [Certificate(*proof) for proof in self.proofs.tolist()]
        return worst_of(each if self.is_definite else [*map(without_duality, each)])


def warning_of(proofs: NDArray[Any], statuses: Indices, tol: float, is_definite: bool) -> str:
    """Say all that kept the fit from a proved optimum, or nothing."""
    sentences = [] if is_definite else [_INDEFINITE]
    short = np.flatnonzero(~proofs["converged"])
    if len(short):
        worst = short[proofs["kkt_violation"][short].argmax()]
        proof = Certificate(*proofs[worst].item())
        count = f" in {len(short)} of {len(proofs)} machines" if len(proofs) > 1 else ""
        sentences.append(
            f"The fit did not converge{count}: the KKT violation is {proof.kkt_violation:.3g} for "
            f"tol={tol:g}, and the duality gap is {proof.gap:.3g} on an objective of "
            f"{proof.primal:.6g}. {_CURES[statuses[worst]]}"
        )
    return " ".join(sentences)
