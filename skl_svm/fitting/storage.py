"""A model as plain arrays, for a pickle that outlives any change to these classes."""

from dataclasses import fields
from typing import Any

import numpy as np

from skl_svm.fitting.machines import Machines
from skl_svm.fitting.model import ClassModel, Model
from skl_svm.fitting.report import Report, as_proofs
from skl_svm.gram.origin import Origin
from skl_svm.kernels import Kernel
from skl_svm.kernels.reduction import reduced
from skl_svm.multiclass import SCHEMES
from skl_svm.multiclass.scheme import Scheme


def stored(value: Any) -> Any:
    """Return a model, or a part of one, as nested dicts."""
    if isinstance(value, Machines):  # A look at `coef_` may have made the weights whole.
        value = value.without_unused_columns()
    if isinstance(value, Model | Machines | Report | Origin):
        return {field.name: stored(getattr(value, field.name)) for field in fields(value)}
    return value.layout if isinstance(value, Scheme) else value


def restored(kind: type[Model], state: dict[str, Any]) -> Model:
    """Undo `stored`."""
    machines = state["machines"] | {"origin": Origin(**state["machines"]["origin"])}
    state = state | {"machines": Machines(**machines), "report": Report(**state["report"])}
    if "scheme" in state:
        state["scheme"] = SCHEMES[state["multiclass"]](state["scheme"])
    return kind(**state)


def from_format_1(state: dict[str, Any]) -> ClassModel:
    """Take a classifier's fitted attributes out of `state`, where format 1 kept each by name."""
    kernel, vectors = state.pop("kernel_"), state.pop("support_vectors_")
    intercepts, coef = state.pop("intercept_"), state.pop("coef_", None)
    # It measured a kernel from among its support vectors, and `coef_` from 0.
    has_frame = coef is None and isinstance(kernel, Kernel)
    machines = Machines(
        kernel=kernel,
        support=state.pop("support_"),
        vectors=vectors,
        counts=state.pop("n_support_"),
        coefficients=state.pop("dual_coef_"),
        origin=Origin.of(reduced(kernel)._frame(vectors) if has_frame else None),
        intercepts=intercepts,
        weights=None if coef is None else np.asfortranarray(coef),
    )
    report = Report(
        solver=state.pop("solver_"),
        C=state.pop("_fitted_C"),
        margins=np.atleast_1d(state.pop("margin_")),
        n_iter=state.pop("n_iter_"),
        proofs=as_proofs(state.pop("certificate_").machines),
        is_definite=True,  # Its certificates already claim no more than they may.
        shortfall="",
    )
    coding, multiclass = state.pop("coding_"), state.pop("multiclass_")
    present = np.flatnonzero(coding.any(axis=0))
    return ClassModel(
        machines=machines.with_intercepts(intercepts),
        report=report,
        classes=state.pop("classes_"),
        class_weight=state.pop("class_weight_"),
        present=present,
        multiclass=multiclass,
        scheme=SCHEMES[multiclass].of_coding(coding[:, present]),
        hierarchy=state.pop("hierarchy_", None),
    )
