"""What a descent carries from one call to the next."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices
from skl_svm.sgd.descent import Iterate
from skl_svm.sgd.layout import Moments, Rotation

HEAD_START = 2048
"""Where the clock starts from a model that was assigned. Later keeps more of it, for longer."""


@dataclass(frozen=True)
class Memory(Moments):
    """All that a descent needs to go on, besides its model, in plain arrays and tuples."""

    seed: int
    lead: Floats
    """The last iterate less the model."""
    checksum: int
    """That of the model which this memory belongs to."""
    clock: float = 0.0
    head_start: float = 0.0
    """The part of the clock that stands for no rows."""
    noise: float = 0.0
    epochs: int = 0
    rows_seen: int = 0
    weight_seen: float = 0.0
    history: Floats = field(default_factory=lambda: np.empty(0))
    """The objective after each epoch, for as long as the problem has stayed the same."""

    # The rest is a stream's: see `stream_axes`.
    rotation: Rotation = ()
    """Its groups are columns of X."""
    turned_spread: Floats = field(default_factory=lambda: np.empty(0))
    """The mean square along each of the rotation's axes."""
    sample: tuple[tuple[Indices, Floats, Floats], ...] = ()
    """The block's columns, rows and weights of each batch that waits for the next look."""
    looked_at: int = 0
    """The rows that the stream had at the last look."""

    @classmethod
    def none(cls, shape: tuple[int, ...], seed: int) -> Self:
        """Return the memory of a model of zeros."""
        density, mean, variance = np.zeros((3, shape[1] - 1))
        zeros = np.zeros(shape)
        return cls(density, mean, variance, seed, zeros, checksum(zeros))

    def adapted_to(self, model: Floats) -> Self:
        """Return this memory, changed to go on from `model` if that is not the one it left."""
        if model.shape != self.lead.shape:
            return self.none(model.shape, self.seed).adapted_to(model)
        if checksum(model) == self.checksum:
            return self
        # A young clock takes long steps, which would wipe the model out.
        more = max(HEAD_START - self.clock, 0)
        return replace(
            self,
            lead=np.zeros(model.shape),
            checksum=checksum(model),
            clock=self.clock + more,
            head_start=self.head_start + more,
        )


def checksum(model: Floats) -> int:
    return zlib.crc32(np.ascontiguousarray(model, "<f8").data)


@dataclass(frozen=True)
class Snapshot:
    """A model with a row of (intercept, coefficients) per score, and this call's objectives."""

    model: Floats
    memory: Memory
    objectives: Floats
    stopped_by: Literal["tol", "max_iter", "report"] = "max_iter"
    change: float = np.inf
    """The figure that `tol` bounds."""
    held_back: bool = False
    """Whether outliers kept the steps so short that a level objective says nothing."""

    @classmethod
    def of(cls, iterate: Iterate, memory: Memory) -> Self:
        """Return the iterate as it stands, in the columns of X."""
        layout = iterate.layout
        model = layout.to_columns(iterate.model)
        memory = replace(
            memory,
            **vars(layout.moments),
            lead=layout.to_columns(iterate.lead),
            checksum=checksum(model),
            clock=iterate.clock,
            noise=iterate.noise,
        )
        return cls(model, memory, np.empty(0))


def resume(iterate: Iterate, model: Floats, memory: Memory) -> None:
    """Put an iterate where `Snapshot.of` found one."""
    iterate.model = iterate.layout.to_positions(model)
    iterate.lead = iterate.layout.to_positions(memory.lead)
    if not iterate.settings.fit_intercept:
        iterate.model[:, 0] = iterate.lead[:, 0] = 0
    iterate.clock, iterate.noise = memory.clock, memory.noise
    if memory.head_start and not memory.noise:
        iterate.noise = iterate.noise_at_zero


def run_epoch(iterate: Iterate, memory: Memory) -> Memory:
    """Run the next epoch of the sequence that the seed gives."""
    iterate.run_epoch(np.random.default_rng([memory.seed, memory.epochs]))
    return replace(memory, epochs=memory.epochs + 1)
