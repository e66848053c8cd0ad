"""Minimise Σ sᵢLᵢ / Σ sᵢ + (alpha/2)‖W‖² by steps along one row's subgradient at a time.

Lᵢ is the hinge loss, or with more than two classes that of Weston and Watkins. Column j steps by

    1 / (vⱼ G √t / D + alpha t),

where t counts steps, vⱼ is the column's scale, D the size of W and G the typical size of a
subgradient, both in the units that v sets. The first term is "distance over gradients" (Ivgi,
Hinder and Carmon, 2023), and the second is Pegasos (Shalev-Shwartz, Singer and Srebro, 2007).
A step is cut short where it would leave its row further past the margin than it was short of it.
The answer is an average of the iterates that favours late ones (Shamir and Zhang, 2013).

The penalty touches every column, so it is applied once per round of steps, and a round is long
enough to pay for that.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skl_svm._runtime.arrays import Floats, spans
from skl_svm._runtime.threads import check_cancelled
from skl_svm.losses import hinge, multiclass_hinge
from skl_svm.sgd.layout import WORK_PER_CALL, Layout

FORGETTING = 5
"""Steps up to t hold (t / now)^FORGETTING of the average and of G². More forgets a poor start
sooner, and averages less noise away."""

SHORTEST_ROUND = 32
ROUND_WORK = 4
"""Entries that a round visits per column. More makes the penalty cheaper, and later."""

ROW_OVERHEAD = 32
"""What fetching a row costs, in entries."""


@dataclass(frozen=True)
class Hyperparameters:
    """The objective's constants, and whether the answer is the average or the last iterate."""

    alpha: float
    delta: float
    fit_intercept: bool
    average: bool


class _Schedule(NamedTuple):
    ticks: Floats
    """How far a visit to each row moves the clock, and so the weight of its step."""
    trust: Floats
    scale: Floats
    penalty: Floats
    delta: float
    round_length: int
    forgetting: int


class Iterate:
    """A model on its way through a layout's rows, in the layout's coordinates.

    An epoch takes about `n_steps` steps and moves the clock by `duration`. The iterate is
    ``model + lead``, and `noise` is G².
    """

    def __init__(
        self, layout: Layout, settings: Hyperparameters, n_steps: int, duration: float
    ) -> None:
        self.layout, self.settings = layout, settings
        self.clock = self.noise = 0.0
        self.model = self.lead = np.zeros((0, len(layout.spread)))
        self._stepped, self._elapsed, self._duration = np.zeros(len(layout.codes)), 0.0, duration

        # A heavy row comes up often instead of stepping far. No ratio of whole weights sits on
        # the irrational threshold, so rounding cannot tell a weight from its repeats.
        counts = np.maximum(np.ceil(n_steps * layout.weights - 1 / math.e), 1).astype(np.intp)
        self._visits = np.repeat(np.arange(len(counts)), counts)
        penalty = np.append(0, np.full(len(layout.columns), settings.alpha))
        # As in AdaGrad, a rare column steps by 1/√density: 1/density would be mostly noise.
        scale = layout.spread / np.sqrt(np.where(layout.density > 0, layout.density, 1)) + penalty
        round_length = max(SHORTEST_ROUND, int(ROUND_WORK * len(scale) / layout.entries_per_row))
        ticks = duration * layout.weights / counts
        self._schedule = _Schedule(
            ticks, layout.trust, scale, penalty, settings.delta, round_length, FORGETTING
        )

    def restart(self) -> None:
        self.clock = self.noise = 0.0
        self.model = self.lead = np.zeros_like(self.model)

    def run_epoch(self, rng: np.random.Generator) -> None:
        from skl_svm.sgd.descent_loops import descend

        visits = rng.permutation(self._visits)
        rows, codes, schedule = self.layout.rows, self.layout.codes, self._schedule
        W, lead = self.model + self.lead, self.lead.copy()
        for piece in spans(len(visits), max(self._rows_per_call, schedule.round_length)):
            check_cancelled()
            self.clock, self.noise = descend(
                rows, codes, visits[piece], schedule, W, lead, self._stepped, self.clock, self.noise
            )
        self._elapsed += self._duration
        self.lead = lead if self.settings.average else np.zeros_like(lead)
        self.model = W - self.lead

    def objective(self) -> float:
        from skl_svm.sgd.descent_loops import score

        total = self.settings.alpha / 2 * np.sum(self.model[:, 1:] ** 2)
        for piece in spans(len(self.layout.codes), self._rows_per_call):
            codes = self.layout.codes[piece]
            scores = np.empty((len(codes), len(self.model)))
            score(self.layout.rows, piece.start, self.model, scores)
            if len(self.model) == 1:
                losses = hinge((2 * codes - 1) * scores[:, 0])
            else:
                losses = multiclass_hinge(scores, codes, self.settings.delta)
            total += np.sum(losses * self.layout.weights[piece])
        return float(total)

    @property
    def multipliers(self) -> Floats:
        """Each row's steps so far, as a share of a full step at every visit."""
        return self._stepped / np.maximum(self._elapsed * self.layout.weights, np.finfo(float).tiny)

    @property
    def objective_at_zero(self) -> float:
        return max(1, len(self.model) - 1) * self.settings.delta

    @property
    def noise_at_zero(self) -> float:
        """G² if every row is short of its margin: a cautious guess where none has been measured."""
        rivals = max(1, len(self.model) - 1)
        return float(np.sum(self.layout.spread / self._schedule.scale)) * rivals * len(self.model)

    @property
    def _rows_per_call(self) -> int:
        return int(WORK_PER_CALL / (len(self.model) * (self.layout.entries_per_row + ROW_OVERHEAD)))
