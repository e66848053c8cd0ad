"""A model as plain arrays, for a pickle that outlives any change to these classes."""

from dataclasses import astuple, fields, replace
from typing import Any

import numpy as np

from skl_svm._runtime.arrays import Floats
from skl_svm.kernels import Kernel
from skl_svm.model import Ball, Classes, Model
from skl_svm.model.expansion import Expansion, totals_of
from skl_svm.model.report import Report
from skl_svm.model.schemes import SCHEMES, OneVsOne, Scheme
from skl_svm.prepare import Choices, Space
from skl_svm.prepare.origin import Origin
from skl_svm.prepare.space import key_of
from skl_svm.problems.certificate import PROOF


def stored(value: Any) -> Any:
    """Return a model, or a part of one, as nested dicts."""
    if isinstance(value, Model | Expansion | Report | Classes | Ball | Choices | Origin):
        return {field.name: stored(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Scheme):
        return value.n_classes if isinstance(value, OneVsOne) else value.coding
    return {key: stored(each) for key, each in value.items()} if isinstance(value, dict) else value


def restored(state: dict[str, Any]) -> Model:
    """Undo `stored`."""
    expansion, classes, ball = state["expansion"], state["classes"], state["ball"]
    return Model(
        Expansion(**expansion | {"choices": restored_choices(expansion["choices"])}),
        Report(**state["report"]),
        classes
        and Classes(**classes | {"scheme": SCHEMES[classes["multiclass"]](classes["scheme"])}),
        state["epsilon"],
        ball and Ball(**ball),
        state["quantiles"],
    )


def restored_choices(state: dict[str, Any]) -> Choices:
    origins = {key: Origin(**origin) for key, origin in state["origins"].items()}
    return Choices(origins, tuple(state["falls"]))


def from_format_2(state: dict[str, Any]) -> Model:
    """It had one origin, and weights only for a kernel with no rest."""
    old, report = dict(state["machines"]), dict(state["report"])
    kernel, origin, is_ball = old["kernel"], Origin(**old.pop("origin")), old.pop("is_centred")
    expansion = Expansion(
        choices=Choices(), plain_intercepts=old["intercepts"], unit=report.pop("unit"), **old
    )
    if isinstance(kernel, Kernel):
        is_polynomial = old["weights"] is not None and not expansion.is_linear
        choices = (
            Choices({"polynomial": origin}) if is_polynomial else by_term(origin, expansion.space)
        )
        expansion = _completed(replace(expansion, choices=choices), is_ball=is_ball)
    classes = None
    if "classes" in state:
        scheme = SCHEMES[state["multiclass"]](state["scheme"])
        named = (state[name] for name in ("classes", "class_weight", "present", "multiclass"))
        classes = Classes(*named, scheme, state["hierarchy"], state["sigmoids"])  # type: ignore[call-arg]
    ball = Ball(state["radius"], state["diagonal"]) if is_ball else None
    report["warning"] = report.pop("shortfall")
    return Model(expansion, Report(**report), classes, state.get("epsilon"), ball)


def by_term(origin: Origin, space: Space) -> Choices:
    """Share out an origin of format 2, which lay on all linear terms' columns side by side."""
    origins, first = {}, 0
    for view in space.weights:
        last = first + space.frames[view].n_columns
        is_own = (first <= origin.columns) & (origin.columns < last)
        origins[key_of(view)], first = (
            Origin(origin.columns[is_own] - first, origin.values[is_own]),
            last,
        )
    return Choices(origins)


def _completed(expansion: Expansion, *, is_ball: bool = False) -> Expansion:
    """Work out the weights and plain intercepts that earlier formats left to be implied."""
    space, beta = expansion.space, expansion.coefficients
    totals = totals_of(beta) * (not is_ball)
    frame = space.linear_frame
    if expansion.weights is None and (frame is None or frame.is_mapped or totals.any()):
        weights, columns = expansion.implied_weights(beta, totals)
        expansion = replace(expansion, weights=weights, columns=columns)
    shifts = expansion.shifts(totals) + (beta.sum() * space.level / 2 if is_ball else 0.0)
    return replace(expansion, plain_intercepts=expansion.intercepts - shifts)


def from_plain(
    kernel: Kernel | str, vectors: Any, beta: Any, intercepts: Floats, **parts: Any
) -> Expansion:
    """Return the expansion of the scores ``beta @ kernel(vectors, X) + intercepts``."""
    # It is measured from among its vectors, and any weights from 0.
    choices = Choices() if parts.get("weights") is None else Choices({"linear": Origin()})
    expansion = Expansion(kernel, choices, vectors, beta, intercepts, intercepts, **parts)
    if isinstance(kernel, Kernel):
        expansion = _completed(replace(expansion, choices=expansion.space.choices))
    return expansion.with_intercepts(intercepts)


def from_format_1(state: dict[str, Any]) -> Model:
    """Take a classifier's fitted attributes out of `state`, where format 1 kept each by name."""
    coef = state.pop("coef_", None)
    expansion = from_plain(
        *map(state.pop, ("kernel_", "support_vectors_", "dual_coef_", "intercept_")),
        support=state.pop("support_"),
        counts=state.pop("n_support_"),
        weights=None if coef is None else np.asfortranarray(coef),
    )
    proofs = [astuple(each)[:-1] for each in state.pop("certificate_").machines]
    report = Report(
        solver=state.pop("solver_"),
        C=state.pop("_fitted_C"),
        margins=np.atleast_1d(state.pop("margin_")),
        n_iter=state.pop("n_iter_"),
        proofs=np.array(proofs, PROOF),
        is_definite=True,  # Its certificates already claim no more than they may.
    )
    coding, multiclass = state.pop("coding_"), state.pop("multiclass_")
    present = np.flatnonzero(coding.any(axis=0))
    scheme = SCHEMES[multiclass](len(present) if multiclass == "ovo" else coding[:, present])
    labels, weights = state.pop("classes_"), state.pop("class_weight_")
    classes = Classes(labels, weights, present, multiclass, scheme, state.pop("hierarchy_", None))
    return Model(expansion, report, classes)
