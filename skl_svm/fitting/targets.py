"""What a fit is to learn about each row, and the row's weight."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from numpy.typing import NDArray

from skl_svm._runtime.arrays import Floats, Indices


@dataclass(frozen=True)
class Labels:
    """Each row's class, as a position in `classes`."""

    classes: NDArray[Any]
    codes: Indices
    sample_weight: Floats
    class_weight: Floats

    @property
    def y(self) -> NDArray[Any]:
        return self.classes[self.codes]

    @cached_property
    def weights(self) -> Floats:
        """The weights sᵢ of the objective: sample weight times class weight."""
        return self.sample_weight * self.class_weight[self.codes]


@dataclass(frozen=True)
class Responses:
    """A number for each row. A novelty detector reads only the weights."""

    y: Floats
    sample_weight: Floats

    @property
    def weights(self) -> Floats:
        return self.sample_weight


Targets: TypeAlias = Labels | Responses
