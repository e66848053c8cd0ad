"""Fitted machines, as arrays with an entry for each. No machine has an object of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skl_svm._runtime.arrays import Floats, Indices, Mask

_BY_COEFFICIENT = ("machines", "rows", "beta")


@dataclass(frozen=True)
class Fit:
    """The scores f(x) = ΣβⱼK(xⱼ, x) + b by a Gram, in the user's units."""

    machines: Indices
    rows: Indices
    beta: Floats
    """The coefficients that are not 0. The two arrays above give each one's machine and row."""
    multipliers: Floats
    """A row for each machine, with an entry for each equality."""
    margins: Floats
    """1/‖w‖"""
    weights: NDArray[Any] | None
    """On a Gram's features, each machine's w if it was carried beside β, and None if it is Zᵀβ."""
    n_iter: Indices
    statuses: Indices
    proofs: NDArray[Any]
    """Records of the type `PROOF`. The last three arrays go by optimisation problem."""

    @property
    def intercepts(self) -> Floats:
        return self.multipliers.sum(axis=1) / self.multipliers.shape[1]

    def only(self, is_kept: Mask) -> Self:
        """Keep some machines."""
        has_kept = is_kept[self.machines]
        arrays = {
            name: array[has_kept if name in _BY_COEFFICIENT else is_kept]
            for name, array in vars(self).items()
            if array is not None
        }
        arrays["machines"] = (is_kept.cumsum() - 1)[arrays["machines"]]
        return replace(self, **arrays)

    @classmethod
    def joined(cls, parts: Sequence[Self], numbers: Sequence[Indices]) -> Self:
        """Join fits on one Gram. `numbers` gives the machines of each their places in the whole."""
        if len(parts) == 1:
            return parts[0]
        order, arrays = np.concatenate(numbers).argsort(), {}
        for name in (field.name for field in fields(cls)):
            pieces = [getattr(part, name) for part in parts]
            if name == "machines":
                pieces = [places[own] for places, own in zip(numbers, pieces, strict=True)]
            whole: Any = None if pieces[0] is None else np.concatenate(pieces)
            arrays[name] = whole if whole is None or name in _BY_COEFFICIENT else whole[order]
        return cls(**arrays)
