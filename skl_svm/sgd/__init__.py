"""Minimise the objective in `problem` by steps along one row's subgradient at a time.

A step is the subgradient times P = (M G √t / D + alpha t I)⁻¹, where t counts steps, D is the size
of W and G that of a subgradient, both in the units that M sets. The first term is "distance over
gradients" (Ivgi, Hinder and Carmon, 2023), and the second is Pegasos (Shalev-Shwartz, Singer and
Srebro, 2007). For a block of dense or large columns, M is the covariance of the rows, each weighted
by its step, so a far row counts only as much as it pulls. For the sparse tail, M is diagonal.

A step leaves its row no further past the margin than it was short of it, nor than delta. The answer
is an average of the iterates that favours late ones (Shamir and Zhang, 2013).
"""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm._runtime.threads import check_cancelled
from skl_svm.sgd.newton import Newton
from skl_svm.sgd.preconditioner import FORGETTING, PIVOTS, Covariance, woodbury
from skl_svm.sgd.problem import MOST_ENTRIES, DistinctRows, Hyperparameters

SHORTEST_ROUND = 32
"""Steps between those of the penalty, which touch every column. More make it cheaper, and later."""

SHORTEST_EPOCH = 8192
"""Steps in an epoch of few rows, and between late renewals of P. Fewer spend more in Python."""

HEAD_START = 2048
"""Where the clock starts from a model that was given. Later keeps more of it, for longer."""

BLOCK_DENSITY = math.exp(-2)
"""The share of non-zeros above which a column is in the block. Less spends more work on zeros.
It is irrational so that no column sits on it, at the mercy of rounding."""

LARGE = 1e4
"""The mean square, in units of alpha, above which a sparse column may hide a signal, and joins the
block. Less spends time on counts that do well as they are."""


@dataclass
class State(Covariance):
    """All that a descent needs to go on, besides its model, in plain arrays."""

    seed: int
    lead: Floats
    """The last iterate less the model."""
    moments: Floats
    """Each column's share of non-zeros, and its mean square."""
    model_checksum: int = 0
    fit_checksum: int = 0
    """Of the rows and settings of the last fit."""
    epochs: int = 0
    rows_seen: int = 0
    weight_seen: float = 0.0
    clock: float = 1.0
    head_start: float = 0.0
    """The part of the clock that the covariance has not seen."""
    noise: float = 0.0
    """G², for rows of length 1."""
    metric: dict[str, Any] = field(default_factory=dict)
    """What gives P, for some settings and up to a horizon."""

    @classmethod
    def new(cls, model: Floats, seed: int) -> Self:
        return cls(seed, np.zeros(model.shape), np.zeros((2, model.shape[1])))

    def adapted_to(self, model: Floats) -> Self:
        """Return a copy, changed to go on from `model` if that is not the one it left."""
        state = replace(self) if model.shape == self.lead.shape else self.new(model, self.seed)
        if model.any() and checksum(model) != state.model_checksum:
            # A young clock takes long steps, which would wipe the model out.
            more = max(HEAD_START - state.clock, 0)
            state.clock, state.head_start = state.clock + more, state.head_start + more
            state.lead, state.noise, state.metric = np.zeros(model.shape), len(model) ** 2.0, {}
        return state


def checksum(*arrays: Any) -> int:
    return sum(zlib.crc32(np.ascontiguousarray(array, "<f8").data) for array in arrays)


class Descent:
    """A model on its way through rows, whose weights count against those that `state` has seen."""

    def __init__(
        self, rows: DistinctRows, settings: Hyperparameters, model: Floats, state: State
    ) -> None:
        self.state = state = state.adapted_to(model)
        state.rows_seen += rows.n_rows
        state.weight_seen += rows.weight
        share = rows.weight / state.weight_seen
        self._batch = rows.n_rows, share * state.rows_seen
        state.moments = rows.blended_into(state.moments, (1 - share) ** FORGETTING)
        if state.metric.get("settings") != vars(settings):
            state.metric = {}
        if state.clock + rows.n_rows > state.metric.get("horizon", 0):
            self._choose_block(settings.alpha)

        in_tail = (state.moments[0] > 0) | model.any(axis=0)
        in_tail[state.block] = False
        self._columns = np.append(state.block, tail := np.flatnonzero(in_tail))
        self.problem = rows.packed(self._columns, len(state.block), settings)
        self.average = model.take(self._columns, axis=1)
        self.last = self.average + state.lead.take(self._columns, axis=1)
        if not settings.fit_intercept:
            self.average[:, 0] = self.last[:, 0] = 0
        # As in AdaGrad, a rare column steps by 1/√density: 1/density would be mostly noise.
        density, squares = state.moments.take(tail, axis=1)
        self._scale = squares / np.sqrt(density + 1e-300) + settings.alpha
        self._dimension = np.sum(squares / self._scale)
        if state.n_rows < len(sample := self.problem.block[: 4 * PIVOTS]):
            state.start_from(sample, settings.fit_intercept)
            state.metric = {}

    def run_epoch(self, *, is_batch: bool = False) -> float:
        """Visit each row, and return the objective. A batch moves the clock by its weight."""
        from skl_svm.sgd.loops import descend

        state, problem, (k, size) = self.state, self.problem, self.last.shape
        whole = max(SHORTEST_EPOCH, len(problem.codes))
        n_steps, duration = self._batch if is_batch else (whole, whole)
        # A heavy row comes up often instead of stepping far. No ratio of whole weights sits on
        # the irrational threshold, so rounding cannot tell a weight from its repeats.
        counts = np.maximum(np.ceil(n_steps * problem.weights - 1 / math.e), 1).astype(np.intp)
        visits = np.repeat(np.arange(len(counts)), counts)
        np.random.default_rng([state.seed, state.epochs]).shuffle(visits)
        clocks = np.cumsum(np.append(state.clock, (duration * problem.weights / counts)[visits]))
        state.epochs += 1

        tail, width, alpha = problem.tail, len(state.block), problem.settings.alpha
        rows = problem.block, tail.indptr, tail.indices, tail.data, problem.codes
        entries = width + tail.nnz / len(counts)
        round_length = max(SHORTEST_ROUND, int(size / entries))
        longest = min(len(visits), max(round_length, int(MOST_ENTRIES / entries)))
        pulled, first = np.empty((longest, width)), 0
        work = self.last, self.average, pulled, np.empty(width), np.empty(k)
        while first < len(visits):
            check_cancelled()
            last = min(first + round_length, len(visits))
            if clocks[last] > state.metric.get("horizon", 0):
                self._renew_metric(float(clocks[last]))
            horizon, slowness = state.metric["horizon"], state.metric["slowness"]
            last = min(max(last, int(clocks.searchsorted(horizon)) - 1), first + longest)
            steps = np.append(state.metric["steps"], 1 / (self._scale * slowness + alpha * horizon))
            metric = state.centre, steps, state.metric["correction"]
            schedule = alpha, problem.settings.delta, horizon, round_length, FORGETTING, state.noise
            n_pulled, mass, state.noise = descend(
                rows, visits[first:last], clocks[first:], metric, schedule, work
            )
            state.observe(pulled[:n_pulled], mass)
            first, state.clock = last, float(clocks[last])
        if not problem.settings.average:
            self.average = self.last.copy()
        return problem.objective(self.average)

    def result(self) -> tuple[Floats, State]:
        """Return the model, with a row of (intercept, coefficients) per score, and its state."""
        model, lead = np.zeros(self.state.lead.shape), np.zeros(self.state.lead.shape)
        model[:, self._columns], lead[:, self._columns] = self.average, self.last - self.average
        return model, replace(self.state, lead=lead, model_checksum=checksum(model))

    def _choose_block(self, alpha: float) -> None:
        density, squares = self.state.moments
        is_chosen, large = density > BLOCK_DENSITY, np.flatnonzero(squares > LARGE * alpha)
        large = large[~is_chosen[large] & (squares[large] > 2 * density[large])]  # No indicators.
        is_chosen[large[np.argsort(-squares[large], kind="stable")[:PIVOTS]]] = True
        if not np.array_equal(block := np.flatnonzero(is_chosen), self.state.block):
            self.state.move_to(block, squares[block])
            self.state.metric = {}

    def _renew_metric(self, until: float) -> None:
        """Set P, for the steps up to `until` at least."""
        state, settings, alpha = self.state, self.problem.settings, self.problem.settings.alpha
        loadings, left, rank = state.factor(alpha, settings.fit_intercept)
        W, tail = self.last[:, : len(state.block)].copy(), self.last[:, len(state.block) :]
        W[:, 0] += W[:, 1:] @ state.centre[1:]
        depth = len(left) if rank > 1 else 1  # Too few pivots would overstate a collinear W.
        distance = settings.delta**2 + np.sum((W @ loadings[:depth].T) ** 2)
        distance += np.sum(W**2 @ (left[depth - 1] + alpha)) + np.sum(tail**2 @ self._scale)

        # Until a column has been seen to pull a few times, its mean square stands in.
        density, squares = state.moments[:, state.block] + 1e-300
        scale = (left[rank - 1] + squares * 0.5 ** (state.n_rows * density)) / np.sqrt(density)
        dimension = self._dimension + rank + np.sum(scale / (scale + alpha))
        longest = max(SHORTEST_EPOCH, len(self.problem.codes))
        horizon = max(until, state.clock + min((state.clock - state.head_start) / 2, longest))
        slowness = math.sqrt((1 + state.noise * dimension * horizon) / distance)
        diagonal = np.append(slowness, slowness * (scale[1:] + alpha) + alpha * horizon)
        state.metric = {"settings": vars(settings), "horizon": horizon, "slowness": slowness}
        state.metric["steps"] = 1 / diagonal
        state.metric["correction"] = woodbury(math.sqrt(slowness) * loadings[1:rank], diagonal)


def solve(
    rows: DistinctRows, settings: Hyperparameters, model: Floats, state: State, tol: float | None
) -> Iterator[tuple[Descent, float, float]]:
    """Yield the descent after each epoch, its objective, and a lower bound on the optimum.

    With a `tol`, all epochs but two are steps of Newton's method.
    """
    fit_checksum = checksum(rows.hashes, rows.weights, list(vars(settings).values()))
    if is_new := fit_checksum != state.fit_checksum:
        state = replace(State.new(model, state.seed), epochs=state.epochs)
    state = replace(state, rows_seen=0, weight_seen=0.0, fit_checksum=fit_checksum)
    descent = Descent(rows, settings, model, state)
    at_zero = max(1, len(model) - 1) * settings.delta
    if is_new and model.any() and not descent.problem.objective(descent.average) < at_zero:
        descent = Descent(rows, settings, np.zeros_like(model), state)
    while tol is None or descent.state.epochs < state.epochs + 2:
        yield descent, descent.run_epoch(), 0.0
    newton = Newton(descent.problem, descent.average)
    while True:
        newton.step(tol / (1 + tol) * newton.objective)
        descent.average = descent.last = newton.model
        yield descent, newton.objective, newton.bound
