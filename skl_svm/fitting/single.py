"""The fit of one machine on all rows: a regressor or a novelty detector."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skl_svm.fitting.bound import Bound
from skl_svm.fitting.machines import Machines
from skl_svm.fitting.model import BallModel, Model, TubeModel
from skl_svm.fitting.objectives import Ball, NuTube, Plane, Tube
from skl_svm.fitting.plan import Observer, Plan, Settings, unobserved
from skl_svm.fitting.report import Report
from skl_svm.fitting.targets import Responses
from skl_svm.fitting.warm_start import guess
from skl_svm.gram import LinearGram
from skl_svm.problems.builders import spread_of
from skl_svm.solvers import policy
from skl_svm.solvers.budget import Budget
from skl_svm.solvers.fit import Fit
from skl_svm.solvers.machine import fit_machines

# A diagonal that varies by less than this share is constant, but for rounding to float32.
_LEVEL = 1e-6
# Past this many times y's spread, the rounding of a score's terms nears the default tol.
_LARGEST_TERM = 1e10


@dataclass(frozen=True, eq=False)
class SinglePlan(Plan):
    responses: Responses

    @classmethod
    def of(cls, bound: Bound, responses: Responses, settings: Settings, budget: Budget) -> Self:
        """Choose the solver."""
        rows = np.flatnonzero(responses.weights)
        n_variables = len(rows) * (2 if isinstance(settings.objective, Tube | NuTube) else 1)
        policy.check_size(settings.solver, bound.gram, n_variables, budget)
        is_definite = bound.looks_definite(len(rows) if settings.solver == "cvxopt" else 0)
        solver = policy.chosen_solver(
            settings.solver, bound.gram, is_definite, budget, np.array([len(rows)]), n_variables
        )
        return cls(bound, rows, solver, is_definite, responses)

    def solve(
        self,
        objective: Tube | NuTube | Plane | Ball,
        budget: Budget,
        start: Model | None = None,
        observer: Observer = unobserved,
    ) -> Model:
        if isinstance(objective, Tube) and math.isinf(objective.C):
            return self._hard_tube(objective, budget, start, observer)
        gram, weights = self.bound.gram, self.responses.weights
        problem = objective.problem(gram, self.responses.y[self.rows], weights[self.rows])
        rows = problem.variables.of_rows(np.arange(len(gram)))
        beta = None if start is None else guess(start, weights, objective.C, 0 * rows, rows)
        fit = fit_machines(gram, problem, self.solver, budget, beta, observer(1))
        machines, report = self._gathered(fit, np.zeros_like(self.rows), 1, objective.C, budget.tol)
        report = replace(report, unit=problem.unit)

        if isinstance(objective, Tube):
            return TubeModel(machines, report, objective.epsilon)
        if isinstance(objective, NuTube):
            upper, lower = fit.multipliers[0]
            return TubeModel(machines, report, max(float(upper - lower) / 2, 0.0))
        if isinstance(objective, Ball):
            return self._ball(fit, machines, report)
        if isinstance(gram, LinearGram) and machines.weights is not None:
            # Σβ is not 0, so w has a part along the rows' origin.
            along = fit.beta.sum() * gram.to_columns(gram.origin)
            machines = replace(machines, weights=machines.weights + along)
        return Model(machines, report)

    def _hard_tube(
        self, tube: Tube, budget: Budget, start: Model | None, observer: Observer
    ) -> Model:
        """An infinite C has the optimum of any finite one that no coefficient reaches."""
        y, weights = self.responses.y[self.rows], self.responses.weights[self.rows]
        largest = _LARGEST_TERM * spread_of(y, weights) / self.bound.gram.scales.sizes.min() ** 2
        C = float(largest / weights.min())
        model = self.solve(replace(tube, C=C), budget, start, observer)
        if np.abs(model.machines.coefficients).max(initial=0) > largest / 2:
            raise ValueError(
                f"With C=inf every row must lie within epsilon={tube.epsilon:g} of the fit, and "
                "this kernel has no such function that float64 can resolve. Give a finite C."
            )
        return model

    def _ball(self, fit: Fit, machines: Machines, report: Report) -> BallModel:
        """R² is the score at the centre, where ‖c‖ = ‖w‖/Σβ."""
        total = fit.beta.sum()
        squared_radius = 2 * fit.intercepts[0] / total + (fit.margins[0] * total) ** -2
        level = None
        if isinstance(machines.kernel, str):
            diagonal = self.bound.gram.diagonal()
            level = float(diagonal.min()) if np.allclose(diagonal, diagonal[0], _LEVEL, 0) else None
        return BallModel(
            replace(machines, is_centred=True),
            report,
            radius=float(max(squared_radius, 0.0) ** 0.5),
            diagonal=level,
        )
