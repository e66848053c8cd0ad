"""No certificate says converged where an independent oracle does not.

``SKL_SVM_CASES=5000 SKL_SVM_FIRST_SEED=0 pytest -s tests/differential`` makes a long run.
"""

import os
import pickle
import warnings
from collections import Counter

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from skl_svm import certify
from tests.differential.cases import draw
from tests.differential.oracle import judge

FIRST_SEED = int(os.environ.get("SKL_SVM_FIRST_SEED", "0"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("SKL_SVM_CASES", "48")))
FAULTS = "FALSE CERTIFICATE", "FALSE ALARM FROM CERTIFY", "SILENT SHORTFALL", "CRASH"
# The messages of problems that may truly have no solution.
REFUSALS = {"HardMarginSVC": "separa", "NuSVC": "nu"}


def outcome(case):
    """Return what became of a case, and any detail."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        try:
            model = case.fit()
        except Exception as error:
            expected = REFUSALS.get(case.machine)
            is_refusal = isinstance(error, ValueError) and expected and expected in str(error)
            return "refused" if is_refusal else "CRASH", repr(error)
    claim = model.certificate_
    if not claim.converged:
        has_warned = any(each.category is ConvergenceWarning for each in caught)
        return "warned" if has_warned else "SILENT SHORTFALL", claim
    if np.isnan([claim.gap, *model.intercept_]).any():
        return "FALSE CERTIFICATE", claim
    if case.seed % 2:
        model = pickle.loads(pickle.dumps(model))
    verdict, largest_gap = judge(model, case), max(each.gap for each in claim.machines)
    if verdict.violation > 1.01 * model.tol or verdict.gap > 1.01 * largest_gap + 1e-6:
        return "FALSE CERTIFICATE", (claim, verdict)
    if case.seed % 5 == 0:
        proof = certify(model, case.form(case.X), case.y, case.weights)
        if not proof.converged:
            return "FALSE ALARM FROM CERTIFY", (claim, proof)
    return "confirmed" if verdict.blur < model.tol else "confirmed, with Kβ too blurred", ""


def test_no_certificate_is_false():
    counts = Counter()
    for case in map(draw, SEEDS):
        kind, detail = outcome(case)
        counts[kind] += 1
        if not kind.startswith(("confirmed", "refused")):
            print(f"{kind}: {case}\n    {detail}", flush=True)
    print(f"Seeds {SEEDS.start} to {SEEDS.stop - 1}: {dict(counts)}")
    assert not {kind: counts[kind] for kind in FAULTS if counts[kind]}
    if len(SEEDS) >= 40:  # Fits that all gave up would have no false certificate either.
        assert counts["confirmed"] > len(SEEDS) / 2


@pytest.mark.parametrize("seed", [51787, 52276, 61829, 61938])
def test_cases_that_a_long_run_found(seed):
    """A flat ball's edge, a flat joint machine, a far plane's edge, and a step that overflows."""
    assert outcome(draw(seed))[0].startswith(("confirmed", "refused"))


def plain_case(machine, multiclass):
    """Return the first case of a kind whose rows have no faults."""
    for case in map(draw, range(10**6)):
        is_many = case.machine.endswith("SVC") and case.y.max() > 1
        scheme = case.parameters.get("multiclass", "ovo") if is_many else None
        # A flat kernel or a small C leaves no free row to settle b.
        is_flat = getattr(case.parameters["kernel"], "sigma", 1) >= 1e3
        is_flat |= case.parameters.get("C", 1) < 1
        if (case.machine, scheme) == (machine, multiclass) and not (case.traits or is_flat):
            return case
    raise AssertionError


@pytest.mark.parametrize(
    ("machine", "multiclass"),
    [
        *(("SoftMarginSVC", scheme) for scheme in (None, "ovo", "ovr", "hierarchical", "joint")),
        ("SVC", "ovo"),
        *((machine, None) for machine in ("NuSVC", "SVR", "NuSVR", "OneClassSVM")),
    ],
)
def test_the_oracle_notices_a_spoiled_intercept(machine, multiclass):
    case = plain_case(machine, multiclass)
    model = case.fit()
    assert judge(model, case).violation <= model.tol
    model.intercept_ = model.intercept_ + 0.1 * (np.arange(len(model.intercept_)) == 0)
    assert judge(model, case).violation > model.tol
