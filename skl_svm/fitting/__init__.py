"""From data and settings to a fitted model, with nothing of scikit-learn's interface.

`fit` does it all. To reuse a Gram for many subsets, objectives and starts, take its steps apart::

    bound = Bound.of(kernel, X)
    plan = planned(bound.subset(rows), targets, settings, budget)
    model = plan.solve(objective, budget, start=earlier_model)
"""

from skl_svm.fitting.bound import Bound, may_use_threads
from skl_svm.fitting.model import BallModel, ClassModel, Model, TubeModel
from skl_svm.fitting.plan import Plan, Settings
from skl_svm.fitting.steps import fit, planned
from skl_svm.fitting.targets import Labels, Responses, Targets

__all__ = [
    "BallModel",
    "Bound",
    "ClassModel",
    "Labels",
    "Model",
    "Plan",
    "Responses",
    "Settings",
    "Targets",
    "TubeModel",
    "fit",
    "may_use_threads",
    "planned",
]
