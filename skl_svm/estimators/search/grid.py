"""The candidates of a search: each C, and any ε, with each setting of the kernel's parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from skl_svm._runtime.arrays import Floats, Rows
from skl_svm.estimators.base import check_positive
from skl_svm.estimators.kernel_choice import PRECOMPUTED
from skl_svm.estimators.kernel_estimator import KernelEstimator
from skl_svm.fitting import Bound, Responses, Targets
from skl_svm.kernels import Kernel
from skl_svm.problems.builders import spread_of

# The default grids, in steps from the data's own scale. A step is a factor of 4 in C and in gamma.
_C_STEP, _C_STEPS = 4.0, range(-1, 5)
_SIGMA_STEP, _SIGMA_STEPS = 2.0, range(-2, 3)
_EPSILONS = (1 / 64, 1 / 16, 1 / 4)  # In units of y's spread.
# The kernel's scale is judged on this many rows. It is rounded to a whole step anyway.
_SCALE_ROWS = 256
_KERNEL_PARAMETERS = ("kernel", "sigma", "gamma", "degree", "coef0")

Setting = dict[str, Any]
"""Parameters of an estimator that choose its kernel."""


@dataclass(frozen=True)
class Candidate:
    C: float
    setting: int
    """A position in `Grid.settings`."""
    epsilon: float | None = None

    @property
    def numbers(self) -> dict[str, Any]:
        """Those of the objective, by the names that it and the estimators have for them."""
        return {"C": self.C} if self.epsilon is None else {"C": self.C, "epsilon": self.epsilon}


@dataclass(frozen=True)
class Grid:
    """Values of C and settings. An open axis was chosen by us, and may grow."""

    Cs: tuple[float, ...]
    epsilons: tuple[float | None, ...]
    settings: tuple[Setting, ...]
    is_open_in_C: bool
    is_open_in_sigma: bool

    @property
    def candidates(self) -> list[Candidate]:
        """In GridSearchCV's order, with C outermost."""
        order = list(range(len(self.settings)))
        if self.is_open_in_sigma:
            order.sort(key=lambda setting: self.settings[setting]["sigma"])
        return [
            Candidate(C, setting, eps) for C, eps, setting in product(self.Cs, self.epsilons, order)
        ]

    def parameters(self, candidate: Candidate) -> dict[str, Any]:
        return candidate.numbers | self.settings[candidate.setting]

    def sigma(self, candidate: Candidate) -> float:
        return self.settings[candidate.setting].get("sigma") or 0.0

    def simplest(self, candidates: list[Candidate]) -> Candidate:
        """Break a tie toward the smaller C, then the wider kernel, then the wider tube."""
        return min(candidates, key=lambda each: (each.C, -self.sigma(each), -(each.epsilon or 0)))

    def along_paths(self, candidates: set[Candidate]) -> list[Candidate]:
        """Order by setting and rising C. ε runs to and fro, so that each fit is near the last."""

        def place(each: Candidate) -> tuple[int, float, float]:
            direction = 1 if sorted(self.Cs).index(each.C) % 2 else -1
            return each.setting, each.C, direction * (each.epsilon or 0)

        return sorted(candidates, key=place)

    def extended(self, winners: list[Candidate]) -> "Grid":
        """Go one step past each open edge on which all the winners lie."""
        Cs, settings = list(self.Cs), list(self.settings)
        if self.is_open_in_C:
            Cs = sorted(Cs + _step_past(Cs, {each.C for each in winners}, _C_STEP))
        if self.is_open_in_sigma:
            sigmas = [setting["sigma"] for setting in settings]
            new = _step_past(sigmas, set(map(self.sigma, winners)), _SIGMA_STEP)
            settings += [{"sigma": sigma} for sigma in new]
        return replace(self, Cs=tuple(Cs), settings=tuple(settings))


def _step_past(axis: list[float], best: set[float], step: float) -> list[float]:
    if best == {min(axis)}:
        return [min(axis) / step]
    return [max(axis) * step] if best == {max(axis)} else []


def with_setting(model: KernelEstimator, setting: Setting) -> KernelEstimator:
    """Return a new model with this setting. No kernel object of the user's is changed."""
    return clone(model).set_params(**clone(setting, safe=False))


def with_searched_kernel(model: KernelEstimator, kernel_grid: Any) -> KernelEstimator:
    """If the grid always replaces the model's kernel, give it the one that asks most of X."""
    settings = _settings(model, None, kernel_grid)
    if not all("kernel" in setting for setting in settings):
        return model
    strictest = max(settings, key=lambda setting: with_setting(model, setting)._needs_vectors)
    return model.set_params(kernel=strictest["kernel"])


def first_grid(search: Any, model: KernelEstimator, X: Rows, names: Any, targets: Targets) -> Grid:
    """Check a search's grids for `model`, and choose from the data those that are None."""
    Cs, sigmas, kernel_grid = search.Cs, search.sigmas, search.kernel_grid
    sample_weight, spread = targets.sample_weight, 1.0
    epsilons: tuple[float | None, ...] = (None,)
    if isinstance(targets, Responses):  # C and ε are in the units of y.
        spread = spread_of(targets.y[sample_weight > 0], sample_weight[sample_weight > 0])
        given = spread * np.array(_EPSILONS) if search.epsilons is None else search.epsilons
        epsilons = _positive_numbers("epsilons", given, or_zero=True)
    is_open_in_sigma = (
        sigmas is None and kernel_grid is None and model._kernel_choice.has_default_width
    )
    if is_open_in_sigma:
        width = model._kernel_choice.default_sigma(X, sample_weight)
        sigmas = [width * _SIGMA_STEP**step for step in _SIGMA_STEPS]
    settings = _settings(model, sigmas, kernel_grid)
    is_open_in_C = Cs is None
    if is_open_in_C:
        middle = with_setting(model, settings[len(settings) // 2])._kernel_choice
        unit = _unit_of_C(middle.resolve(X, sample_weight, names), X, sample_weight)
        Cs = [spread * unit * _C_STEP**step for step in _C_STEPS]
    return Grid(_positive_numbers("Cs", Cs), epsilons, settings, is_open_in_C, is_open_in_sigma)


def _positive_numbers(name: str, values: Any, *, or_zero: bool = False) -> tuple[float, ...]:
    if np.ndim(np.array(values, dtype=object)) != 1 or len(values) == 0:
        raise ValueError(f"{name} must be None or a list of numbers, not {values!r}.")
    for value in values:
        check_positive(f"Each of {name}", value, or_zero=or_zero)
    return tuple(map(float, values))


def _settings(model: KernelEstimator, sigmas: Any, kernel_grid: Any) -> tuple[Setting, ...]:
    is_list = isinstance(kernel_grid, list | tuple) and len(kernel_grid) > 0
    if not (kernel_grid is None or is_list or isinstance(kernel_grid, Mapping)):
        raise ValueError(f"kernel_grid must be a dict or a list of dicts, not {kernel_grid!r}.")
    try:
        settings = list(ParameterGrid(kernel_grid or {}))
    except (TypeError, ValueError) as error:
        raise ValueError(f"kernel_grid is not valid: {error}") from None
    for name in {name for setting in settings for name in setting}:
        if name.partition("__")[0] not in _KERNEL_PARAMETERS:
            raise ValueError(
                f"kernel_grid takes {', '.join(_KERNEL_PARAMETERS)}, and a kernel object's "
                f"parameters as kernel__name. It cannot take {name!r}."
            )
    if sigmas is not None:
        if any("sigma" in setting for setting in settings):
            raise ValueError("sigmas and kernel_grid both give sigma. Keep one of them.")
        widths = _positive_numbers("sigmas", sigmas)
        settings = [{**setting, "sigma": sigma} for setting in settings for sigma in widths]

    for setting in settings:
        kernel = setting.get("kernel", model.kernel)
        if any("__" in name for name in setting) and not hasattr(kernel, "set_params"):
            raise ValueError(f"kernel__name in kernel_grid needs a kernel object, not {kernel!r}.")
        choice = with_setting(model, setting)._kernel_choice
        if sigmas is not None and not choice.takes_width:
            raise ValueError(
                f"sigmas applies to names with a width, not to kernel={choice.kernel!r}. Search a "
                "kernel object's parameters with kernel_grid, as in {'kernel__sigma': [1, 2]}."
            )
        if choice.is_named(PRECOMPUTED) != model._kernel_choice.is_named(PRECOMPUTED):
            raise ValueError("kernel_grid cannot mix 'precomputed' with other kernels.")
        choice.check()
    return tuple(settings)


def _unit_of_C(kernel: Kernel | str, X: Rows, sample_weight: Floats) -> float:
    """Return 1 over the rows' variance in feature space, since K/c with cC is the same problem."""
    rows = np.flatnonzero(sample_weight)
    rows = rows[:: -(-len(rows) // _SCALE_ROWS)]
    gram = Bound.of(kernel, X, rows).gram
    K, shares = gram.square(np.arange(len(rows))), sample_weight[rows] / sample_weight[rows].sum()
    variance = shares @ K.diagonal() - shares @ K @ shares
    if not variance > shares @ gram.scales.product_error(shares):
        variance = 1.0
    # Whole weights count rows. Weights that are all below 1 are shares, and C must make up for it.
    scale = variance * min(sample_weight.max(), 1.0)
    return _C_STEP ** -round(np.log(scale) / np.log(_C_STEP))
