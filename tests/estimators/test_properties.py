"""Properties that hold over random kernels, scales, offsets, duplicates, weights and classes."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skl_svm import HardMarginSVC, NotSeparableError, SoftMarginSVC, certify, kernels
from skl_svm.kernels import Kernel, check_mercer

TIGHT = 1e-7


@dataclass
class Case:
    kernel: Kernel
    C: float
    X: np.ndarray = field(repr=False)
    y: np.ndarray = field(repr=False)
    weights: np.ndarray = field(repr=False)

    def fit(self, X=None, y=None, weights=None, **parameters):
        model = SoftMarginSVC(self.C, kernel=self.kernel, **{"tol": TIGHT, **parameters})
        return model.fit(
            self.X if X is None else X,
            self.y if y is None else y,
            self.weights if weights is None else weights,
        )


@cache
def powers_of_ten(least, most):
    return st.integers(2 * least, 2 * most).map(lambda half: 10 ** (half / 2))


LEAVES = st.one_of(
    powers_of_ten(-1, 1).map("Gaussian({} * spread)".format),
    st.just("(Linear() / reach)"),
    st.builds(
        "Polynomial({}, 0.5 / reach, {})".format, st.integers(1, 4), st.sampled_from([0, 0.5])
    ),
    st.just("Bilinear(A / reach)"),
)
FACTORS = st.sampled_from([0.1, 2])
EXPRESSIONS = st.recursive(
    LEAVES | LEAVES.map("exp({})".format) | LEAVES.map("{} ** 3".format),
    lambda inner: st.one_of(
        st.builds("({} + {})".format, inner | FACTORS, inner),
        st.builds("({} * {} / 2)".format, inner | FACTORS, inner),
    ),
    max_leaves=3,
)


def kernel_on(X, expression, rng):
    """Give the leaves values of order 1 on X, so that float64 can reach a tight tol."""
    root = rng.normal(size=(X.shape[1], 2))
    sizes = {
        "spread": X.var(axis=0).sum() ** 0.5 or 1.0,
        "reach": np.square(X).sum(axis=1).max() or 1.0,
        "A": root @ root.T / np.square(root).sum(),
    }
    return eval(expression, vars(kernels) | sizes)


@st.composite
def cases(draw, sizes=(4, 7, 15, 40), largest_C=3):
    rng = np.random.default_rng(draw(st.integers(0, 2**31)))
    n_rows, n_columns = draw(st.sampled_from(sizes)), draw(st.integers(1, 5))
    y = rng.permutation(np.arange(n_rows) % draw(st.integers(2, 4)))
    X = rng.normal(size=(n_rows, n_columns)) + draw(st.sampled_from([0, 1, 4])) * y[:, None]
    if draw(st.booleans()):
        X = X.round()
    if draw(st.booleans()):
        X[: n_rows // 3] = X[rng.integers(n_rows, size=n_rows // 3)]
    X *= draw(powers_of_ten(-4, 4)) * 10 ** rng.uniform(0, draw(st.integers(0, 3)), n_columns)
    X += draw(st.sampled_from([0, 0, 1, 30])) * X.std()
    weights = draw(st.sampled_from([[1], [0, 1, 2, 3], [0.01, 0.3, 7]]))
    weights = rng.choice(weights, n_rows).astype(float)
    weights[np.unique(y, return_index=True)[1]] = 1
    return Case(
        kernel_on(X, draw(EXPRESSIONS), rng), draw(powers_of_ten(-3, largest_C)), X, y, weights
    )


def machine_scores(model, X):
    return model.dual_coef_ @ model.kernel_(model.support_vectors_, X) + model.intercept_[:, None]


def objectives(model):
    return np.array([proof.dual for proof in model.certificate_.machines])


def assert_same_machines(model, other, X, signs=1, order=slice(None)):
    assert_allclose(objectives(other)[order], objectives(model), rtol=1e-6)
    scores = machine_scores(model, X)
    assert_allclose(signs * machine_scores(other, X)[order], scores, atol=1e-3, rtol=1e-3)
    return np.abs(scores).min(axis=0) > 2e-3  # The rows that are in no tie.


def untied(model, X):
    if len(model.classes_) == 2:
        return True
    top = np.sort(model.decision_function(X), axis=1)
    return top[:, -1] - top[:, -2] > 2e-3


@given(cases())
def test_solvers_agree(case):
    assert_same_machines(case.fit(solver="cvxopt"), case.fit(solver="smo"), case.X)


@given(cases(sizes=(7, 40, 600), largest_C=5), st.sampled_from([1e-2, 1e-3, 1e-4]))
def test_certificate_claims_no_more_than_is_true(case, tol):
    model = case.fit(solver="smo", tol=tol)
    recomputed = certify(model, case.X, case.y, case.weights)
    assert recomputed.kkt_violation <= 1.01 * tol
    for claim, truth in zip(model.certificate_.machines, recomputed.machines, strict=True):
        assert claim.converged
        assert claim.dual <= truth.primal
        assert truth.dual <= claim.primal
        # Both carry an allowance for float64's rounding, and the two need not be equal.
        rounding = 1e-12 * case.C * case.weights.sum() * case.kernel(case.X).max() + 1e-12
        assert claim.kkt_violation >= truth.kkt_violation - rounding
        assert claim.gap >= truth.gap - rounding * case.C * case.weights.sum()


@given(cases(), st.sampled_from(["cvxopt", "smo"]), st.randoms(use_true_random=False))
def test_order_names_and_container_change_nothing(case, solver, random):
    n_rows, n_classes = len(case.y), len(set(case.y))
    rows = np.array(random.sample(range(n_rows), n_rows))
    names = np.array(random.sample(range(n_classes), n_classes))
    model = case.fit(solver=solver)
    X = sparse.csr_array(case.X[rows])
    other = case.fit(X, names[case.y[rows]], case.weights[rows], solver=solver)

    agreement = model.coding_ @ other.coding_[:, names].T
    order = np.abs(agreement).argmax(axis=1)
    signs = np.sign(agreement[np.arange(len(order)), order])[:, None]
    clear = assert_same_machines(model, other, case.X, signs, order) & untied(model, case.X)
    assert_array_equal(other.predict(case.X)[clear], names[model.predict(case.X)][clear])


@given(cases(sizes=(4, 7, 15, 40, 300)), st.sampled_from(["cvxopt", "smo"]))
def test_hard_margin_separates_or_gives_evidence(case, solver):
    y = case.y % 2
    model = HardMarginSVC(kernel=case.kernel, solver=solver)
    try:
        model.fit(case.X, y)
    except NotSeparableError as error:
        refusal = error
    else:
        assert ((2 * y - 1) * model.decision_function(case.X)).min() >= 1 - 2e-3
        return
    signs, K = 2 * y[refusal.rows] - 1, case.kernel(case.X[refusal.rows])
    largest = case.kernel(case.X).max()
    assert np.bincount(y[refusal.rows], refusal.weights) == pytest.approx([1, 1])
    squared_distance = (signs * refusal.weights) @ K @ (signs * refusal.weights)
    assert squared_distance <= 4 * refusal.margin_bound**2 + 1e-13 * largest
    assert refusal.margin_bound <= 1e-4 * (largest or 1) ** 0.5


@given(cases(sizes=(40,)))
def test_composites_are_valid_kernels(case):
    report = check_mercer(case.kernel, case.X)
    assert report.symmetric
    assert report.smallest_eigenvalue >= -1e-11 * np.abs(case.kernel(case.X)).max()
