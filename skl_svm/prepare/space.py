"""A kernel's feature space, measured from an origin m among the rows.

A kernel is split as k(x, z) = φ(x)·φ(z) + r(x, z) + c: explicit features for its linear terms and
its badly scaled polynomial ones, a rest, and a constant. With the features Z = φ(x) − φ(m),

    k(x, z) = K(x, z) + u(x) + u(z) + k₀,   K = ZZᵀ + r,   u = Zφ(m),   k₀ = ‖φ(m)‖² + c.

Solvers see K alone, in which an offset costs no digits. Where Σβ = 0 the other terms only move the
intercept, and elsewhere they are linear in β.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import zip_longest
from typing import Any, TypeAlias

import numpy as np
from numpy.polynomial import polynomial
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, Rows
from skl_svm.gram import Split
from skl_svm.kernels import Kernel
from skl_svm.kernels.formula import Apply, Distance, Dot, Formula, whole_power
from skl_svm.kernels.views import View
from skl_svm.prepare.frame import Frame, Frames
from skl_svm.prepare.monomials import needs_features, power_series
from skl_svm.prepare.origin import Origin
from skl_svm.tiling import Points
from skl_svm.tiling.rounding import diagonal

# A Gaussian that falls by less than this over the rows is taken less its constant part, which would
# occupy the digits that tell the rows apart.
_FLAT = 1e-3

Summand: TypeAlias = tuple[float, Any]
"""A weight, and a formula or None for 1."""


@dataclass(frozen=True)
class Choices:
    """What a fit has chosen for its space, and its predictions must keep to."""

    origins: dict[str, Origin] = field(default_factory=dict)
    """Of each explicit term, by its `key_of`. A polynomial without one stays in the rest."""
    falls: tuple[float, ...] = ()
    """For each term of the rest, the most that it falls over the rows if it is flat, and else 0."""


class Space:
    """The split of a kernel, and frames that are made around some rows."""

    def __init__(
        self, kernel: Kernel, X: Rows, choices: Choices | None = None, n_rows: int | None = None
    ) -> None:
        """Without `choices`, they are made as for `n_rows` rows of which `X` is a sample."""
        self.frames, self._given, summands = Frames(X), choices, [*_summands(kernel._recorded())]
        self._constant = sum(weight for weight, term in summands if term is None)
        self._rest = [(weight, term) for weight, term in summands if term is not None]
        self.weights: dict[View, float] = {}
        """The explicit terms, each a multiple of its view's products."""
        self._take_polynomials(n_rows or X.shape[0])
        self._take_linear_terms()
        for view in self.weights:
            origin = None if choices is None else choices.origins.get(key_of(view))
            self.frames[view] = Frame(view, X, origin, for_tiles=bool(self._rest))
        self._explicit = [self.frames[view] for view in self.weights]

    def _take_polynomials(self, n_rows: int) -> None:
        """Those on the same columns become one series, if that needs explicit features."""
        polynomials: dict[View, dict[Summand, Any]] = {}
        for weight, term in self._rest:
            if found := power_series(term):
                polynomials.setdefault(found[0], {})[weight, term] = weight * found[1]
        n_terms = len(self._rest)
        for view, own in polynomials.items():
            if all(isinstance(term, Dot) for _, term in own):
                continue
            series = reduce(polynomial.polyadd, own.values())
            explicit = view._replace(is_centred=True, series=(0.0, *series[1:].tolist()))
            if self._given is not None:
                is_explicit = key_of(explicit) in self._given.origins
            else:
                numbers, is_alone = view.numbers(self.frames.X), len(own) == n_terms
                is_explicit = needs_features(series, numbers, n_rows, is_alone=is_alone)
            if is_explicit:
                self.weights[explicit], self._constant = 1.0, self._constant + series[0]
                self._rest = [term for term in self._rest if term not in own]

    def _take_linear_terms(self) -> None:
        """Those on the same columns become one, with the sum of their metrics."""
        linear: dict[View, list[Summand]] = {}
        for weight, term in list(self._rest):
            if isinstance(term, Dot) and not term.view.substring_length:
                self._rest.remove((weight, term))
                view = View(term.view.selections, is_centred=True)
                linear.setdefault(view, []).append((weight, term.view))
        for view, terms in linear.items():
            slope = sum(weight for weight, each in terms if each.packed_metric is None)
            if all(each.packed_metric is None for _, each in terms):
                self.weights[view] = slope
                continue
            n = view.numbers(self.frames.X[:1]).shape[1]
            matrices = [weight * each.metric(n) for weight, each in terms if each.packed_metric]
            self.weights[view.under(sum(matrices, slope * np.eye(n)))] = 1.0

    @cached_property
    def points(self) -> Points:
        """The rows that the frames are made around."""
        return self.frames.place(self._split_with(()).formula, self.frames.X)

    @cached_property
    def choices(self) -> Choices:
        origins = {key_of(frame.view): frame.origin for frame in self._explicit}
        if self._given is not None:
            return Choices(origins, self._given.falls)
        return Choices(origins, tuple(_fall(term, self.points) for _, term in self._rest))

    @cached_property
    def split(self) -> Split:
        return self._split_with(self.choices.falls)

    def _split_with(self, falls: tuple[float, ...]) -> Split:
        terms = []
        for (weight, term), fall in zip_longest(self._rest, falls):
            term = term.operands[0].map(np.expm1) + fall if fall else term
            terms.append(term if weight == 1 else term * weight)
        return Split(self.weights, reduce(operator.add, terms) if terms else None)

    @property
    def constant(self) -> float:
        """c"""
        flat = zip(self._rest, self.choices.falls, strict=False)
        return self._constant + sum(weight * (1 - fall) for (weight, _), fall in flat if fall)

    @cached_property
    def at_origin(self) -> Floats:
        """φ(m), in the order of the columns of Z."""
        parts = [self.weights[frame.view] ** 0.5 * frame.at_origin for frame in self._explicit]
        return np.concatenate([*parts, np.zeros(sum(frame.n_rare for frame in self._explicit))])

    @property
    def level(self) -> float:
        """k₀"""
        return float(self.at_origin @ self.at_origin + self.constant)

    @property
    def linear_frame(self) -> Frame | None:
        """The one frame, if the kernel is xᵀAz plus a constant."""
        if self._rest or len(self._explicit) != 1:
            return None
        (frame,) = self._explicit
        return None if frame.view.selections or frame.view.series else frame

    def place(self, X: Rows) -> Points:
        """Return other rows as points that can meet its own."""
        return self.frames.place(self.split.formula, X)

    def coordinates(self, X: Rows | None) -> Rows:
        """Return ψ(x) of all explicit terms, side by side. None stands for a row of zeros."""
        parts = []
        for frame in self._explicit:
            numbers = sparse.csr_array((1, frame.n_columns)) if X is None else frame.view.numbers(X)
            parts.append(frame.coordinates(numbers))
        if len(parts) == 1:
            return parts[0]
        if any(map(sparse.issparse, parts)):
            return sparse.hstack([*map(sparse.csr_array, parts)], "csr")
        return np.hstack(parts)

    def on_coordinates(self, w: Floats) -> tuple[Floats, Indices | None]:
        """Turn rows of weights on Z into weights on some coordinates. None stands for all."""
        frames, n_dense = self._explicit, [len(frame.at_origin) for frame in self._explicit]
        if len(frames) == 1:
            W, slope = frames[0].weights(w), self.weights[frames[0].view]
            return np.asfortranarray(W if slope == 1 else slope**0.5 * W), frames[0].columns
        parts = np.hsplit(w, np.cumsum([*n_dense, *(frame.n_rare for frame in frames)]))
        weights, columns, first = [], [], 0
        for place, frame in enumerate(frames):
            own = frame.weights(np.hstack(parts[place : -1 : len(frames)]))
            weights.append(self.weights[frame.view] ** 0.5 * own)
            kept = np.arange(own.shape[1]) if frame.columns is None else frame.columns
            columns.append(first + kept)
            first += frame.n_coordinates
        return np.asfortranarray(np.hstack(weights)), np.concatenate(columns)

    def diagonal(self, X: Rows) -> Floats:
        """Return K(x, x)."""
        return diagonal(self.split.formula, self.place(X)).values


def key_of(view: View) -> str:
    """Name an explicit term. Pickles hold these names."""
    return ("polynomial" if view.series else "linear") + view.label


def _summands(formula: Any, weight: float = 1.0) -> Iterator[Summand]:
    match formula:
        case float():
            yield weight * formula, None
        case Apply(operator.add, operands):
            for operand in operands:
                yield from _summands(operand, weight)
        case Apply(operator.mul, (operand, float() as factor)):
            yield from _summands(operand, weight * factor)
        case Apply(function, (operand, 1)) if function is whole_power:
            yield from _summands(operand, weight)
        case _:
            yield weight, formula


def _fall(term: Formula, points: Points) -> float:
    """Return the largest d of a flat Gaussian exp(−d), as the norms bound it, and else 0."""
    match term:
        case Apply(np.exp, (Apply(operator.mul, (Distance(view, scale), -1.0)),)):
            fall = 4 * scale * float(points.values[view].max())
            return fall if fall < _FLAT else 0.0
    return 0.0
