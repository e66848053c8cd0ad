"""The candidates of a search: each C, and any ε, with each kernel."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, product
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from skl_svm._runtime.arrays import Floats, Rows
from skl_svm.estimators.base import check_positive
from skl_svm.estimators.fit import Machine
from skl_svm.estimators.inputs import feature_names
from skl_svm.estimators.kernel_choice import PRECOMPUTED
from skl_svm.fitting import Responses, Targets
from skl_svm.gram import SMALL_ROWS
from skl_svm.kernels import Kernel
from skl_svm.prepare import prepare
from skl_svm.problems.builders import spread_of

# The default grids, in steps from the data's own scale. A step is a factor of 4 in C and in gamma.
_C_STEP, _C_STEPS = 4.0, range(-1, 5)
_SIGMA_STEP, _SIGMA_STEPS = 2.0, range(-2, 3)
_EPSILONS = (1 / 64, 1 / 16, 1 / 4)  # In units of y's spread.
_KERNEL_PARAMETERS = ("kernel", "sigma", "gamma", "degree", "coef0")

Parameters = dict[str, Any]


class Candidate(NamedTuple):
    """They sort in GridSearchCV's order."""

    C: float
    epsilon: float | None
    kernel: int
    """A position in `Grid.kernels`, or a number of steps from `Grid.widths`."""

    @property
    def numbers(self) -> Parameters:
        """Those of the objective, by the names that it and the estimators have for them."""
        return {"C": self.C} if self.epsilon is None else {"C": self.C, "epsilon": self.epsilon}


@dataclass(frozen=True)
class Grid:
    """The candidates so far. An axis that we chose is open: they may spread along it."""

    candidates: list[Candidate]
    kernels: list[Parameters]
    """The user's, if the widths are not open."""
    widths: dict[str, float]
    """If they are, those that the rows give, by their parameters' names."""
    is_open_in_C: bool
    is_raced: bool
    """Whether every axis is ours, so that no user waits for any one candidate's score."""

    def kernel_parameters(self, candidate: Candidate) -> Parameters:
        if not self.widths:
            return self.kernels[candidate.kernel]
        return {name: width * _SIGMA_STEP**candidate.kernel for name, width in self.widths.items()}

    def parameters(self, candidate: Candidate) -> Parameters:
        return candidate.numbers | self.kernel_parameters(candidate)

    def simplest(self, candidates: list[Candidate]) -> Candidate:
        """Break a tie toward the smaller C, then the wider kernel, then the wider tube."""
        return min(candidates, key=lambda each: (each.C, -self._width(each), -(each.epsilon or 0)))

    def paths(self, candidates: set[Candidate]) -> list[list[Candidate]]:
        """Group by kernel, along rising C and falling ε, so that each fit is near the last."""

        def place(each: Candidate) -> tuple[float, ...]:
            # Narrow kernels take longest, and at the end they would leave threads idle.
            return self._width(each), each.kernel, each.C, -(each.epsilon or 0)

        in_order = sorted(candidates, key=place)
        return [list(path) for _, path in groupby(in_order, lambda each: each.kernel)]

    def around(self, winners: list[Candidate]) -> "Grid":
        """Add the neighbours of the simplest winner, unless some winner has all of its own."""
        known = set(self.candidates)
        if any(self._steps_from(each) <= known for each in winners):
            return self
        return replace(self, candidates=sorted(known | self._steps_from(self.simplest(winners))))

    @property
    def middle(self) -> Candidate:
        return Candidate(*(axis[(len(axis) - 1) // 2] for axis in self._axes))

    @property
    def narrowest(self) -> Candidate:
        """It may see fine detail, to which no slope of the scores leads from the middle."""
        return self.middle._replace(kernel=self._axes[2][0])

    def neighbours(self, centre: Candidate) -> set[Candidate]:
        """Return those at most a step away, and one up a steeper ridge, as little noise makes."""
        epsilons = self._axes[1]
        place = epsilons.index(centre.epsilon)
        tubes = (centre._replace(epsilon=each) for each in epsilons[max(place - 1, 0) : place + 2])
        steeper = Candidate(centre.C * _C_STEP**2, centre.epsilon, centre.kernel + 1)
        return self._steps_from(centre).union(tubes, [steeper]).intersection(self.candidates)

    @cached_property
    def _axes(self) -> list[list[Any]]:
        return [sorted(set(axis)) for axis in zip(*self.candidates, strict=True)]

    def _steps_from(self, centre: Candidate) -> set[Candidate]:
        """The diagonal step keeps C/σ², which is the ridge that a wide kernel's scores follow."""
        steps = ((-1, 0, 1) if is_open else (0,) for is_open in (self.is_open_in_C, self.widths))
        return {
            Candidate(centre.C * _C_STEP**in_C, centre.epsilon, centre.kernel + in_sigma)
            for in_C, in_sigma in product(*steps)
            if in_C * in_sigma >= 0
        }

    def _width(self, candidate: Candidate) -> float:
        """Return a number that grows with the kernel's width."""
        return candidate.kernel if self.widths else self.kernels[candidate.kernel].get("sigma") or 0


def with_parameters(model: Machine, parameters: Parameters) -> Machine:
    """Return a copy of the model with these parameters. No user's kernel object is changed."""
    own = {} if isinstance(model.kernel, str) else {"kernel": model.kernel}
    return copy.copy(model).set_params(**clone(own | parameters, safe=False))


def with_searched_kernel(model: Machine, kernel_grid: Any) -> Machine:
    """If the grid always replaces the model's kernel, give it the one that asks most of X."""
    kernels = _kernels(model, None, kernel_grid)
    if not all("kernel" in each for each in kernels):
        return model
    strictest = max(kernels, key=lambda each: with_parameters(model, each)._needs_vectors)
    return model.set_params(kernel=strictest["kernel"])


def first_grid(search: Any, model: Machine, X: Rows, targets: Targets) -> Grid:
    """Check a search's grids for `model`, and choose from the data those that are None."""
    Cs, sigmas, kernel_grid = search.Cs, search.sigmas, search.kernel_grid
    names = feature_names(model)
    sample_weight, spread = targets.sample_weight, 1.0
    epsilons: tuple[float | None, ...] = (None,)
    if isinstance(targets, Responses):  # ε is in the units of y, and so is C unless squared.
        spread = max(spread_of(y, sample_weight[sample_weight > 0]) for y in targets.columns)
        given = spread * np.array(_EPSILONS) if search.epsilons is None else search.epsilons
        epsilons = _positive_numbers("epsilons", given, or_zero=True)
    is_open = sigmas is None and kernel_grid is None
    widths = model._kernel_choice.default_widths(X, sample_weight, names) if is_open else {}
    kernels = _kernels(model, sigmas, kernel_grid)
    if is_open_in_C := Cs is None:
        middle = with_parameters(model, kernels[len(kernels) // 2])._kernel_choice
        kernel, settings = middle.resolve(X, sample_weight, names), model._settings()
        unit = _unit_of_C(kernel, X, sample_weight, is_l1=settings.is_l1)
        unit *= 1.0 if settings.is_squared else spread
        Cs = [unit * _C_STEP**step for step in _C_STEPS]
    axes = _positive_numbers("Cs", Cs), epsilons, _SIGMA_STEPS if widths else range(len(kernels))
    is_raced = is_open_in_C and bool(widths) and getattr(search, "epsilons", None) is None
    candidates = [Candidate(*each) for each in product(*axes)]
    return Grid(candidates, kernels, widths, is_open_in_C, is_raced)


def _positive_numbers(name: str, values: Any, *, or_zero: bool = False) -> tuple[float, ...]:
    if np.ndim(np.array(values, dtype=object)) != 1 or len(values) == 0:
        raise ValueError(f"{name} must be None or a list of numbers, not {values!r}.")
    for value in values:
        check_positive(f"Each of {name}", value, or_zero=or_zero)
    return tuple(map(float, values))


def _kernels(model: Machine, sigmas: Any, kernel_grid: Any) -> list[Parameters]:
    """Return the parameters of each kernel that the user's grids give, or refuse them."""
    is_list = isinstance(kernel_grid, list | tuple) and len(kernel_grid) > 0
    if not (kernel_grid is None or is_list or isinstance(kernel_grid, Mapping)):
        raise ValueError(f"kernel_grid must be a dict or a list of dicts, not {kernel_grid!r}.")
    try:
        kernels = list(ParameterGrid(kernel_grid or {}))
    except (TypeError, ValueError) as error:
        raise ValueError(f"kernel_grid is not valid: {error}") from None
    for name in {name for each in kernels for name in each}:
        if name.partition("__")[0] not in _KERNEL_PARAMETERS:
            raise ValueError(
                f"kernel_grid takes {', '.join(_KERNEL_PARAMETERS)}, and a kernel object's "
                f"parameters as kernel__name. It cannot take {name!r}."
            )
    if sigmas is not None:
        if any("sigma" in each for each in kernels):
            raise ValueError("sigmas and kernel_grid both give sigma. Keep one of them.")
        widths = _positive_numbers("sigmas", sigmas)
        kernels = [{**each, "sigma": sigma} for each in kernels for sigma in widths]

    for parameters in kernels:
        kernel = parameters.get("kernel", model.kernel)
        if any("__" in name for name in parameters) and not hasattr(kernel, "set_params"):
            raise ValueError(f"kernel__name in kernel_grid needs a kernel object, not {kernel!r}.")
        choice = with_parameters(model, parameters)._kernel_choice
        if sigmas is not None and not choice.takes_width:
            raise ValueError(
                f"sigmas applies to names with a width, not to kernel={choice.kernel!r}. Search a "
                "kernel object's parameters with kernel_grid, as in {'kernel__sigma': [1, 2]}."
            )
        if choice.is_named(PRECOMPUTED) != model._kernel_choice.is_named(PRECOMPUTED):
            raise ValueError("kernel_grid cannot mix 'precomputed' with other kernels.")
        choice.check()
    return kernels


def _unit_of_C(kernel: Kernel | str, X: Rows, sample_weight: Floats, *, is_l1: bool) -> float:
    """Return 1 over the rows' variance in feature space, since K/c with cC is the same problem.

    Under L1, that is so with C√c.
    """
    rows = np.flatnonzero(sample_weight)
    rows = rows[:: -(-len(rows) // SMALL_ROWS)]  # The scale is rounded to a whole step anyway.
    gram = prepare(kernel, X, rows).gram
    K, shares = gram.square(np.arange(len(rows))), sample_weight[rows] / sample_weight[rows].sum()
    variance = shares @ K.diagonal() - shares @ K @ shares
    if not variance > shares @ gram.scales.product_error(shares):
        variance = 1.0
    # Whole weights count rows. Weights that are all below 1 are shares, and C must make up for it.
    scale = (variance**0.5 if is_l1 else variance) * min(sample_weight.max(), 1.0)
    return _C_STEP ** -round(np.log(scale) / np.log(_C_STEP))
