"""SVC and NuSVC: votes, ν's meaning, and the values of ν that have no solution."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.datasets import make_blobs

from skl_svm import SVC, NotSeparableError, NuSVC, SoftMarginSVC

r = np.random.RandomState(0)
X = r.randn(200, 2)
Y = X[:, 0] + r.randn(200) > 0


@pytest.mark.parametrize("n_classes", [4, 12])
def test_tied_votes_and_the_layout_of_many_classes(n_classes):
    rows, y = make_blobs(8 * n_classes, centers=n_classes, cluster_std=4, random_state=0)
    new, found = np.random.default_rng(0).uniform(-12, 12, (3000, 2)), []
    for break_ties in (False, True):
        options = {"gamma": 0.1, "break_ties": break_ties, "tol": 1e-9}
        ours, theirs = (kind(**options).fit(rows, y) for kind in (SVC, svm.SVC))
        found.append(ours.predict(new))
        assert_array_equal(found[-1], theirs.predict(new))
    assert np.any(found[0] != found[1])
    assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=1e-5)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-4)
    assert ours.coding_[0, :3].tolist() == [1, -1, 0]


def test_scores_cannot_break_ties_among_pairs():
    model = SVC(break_ties=True, decision_function_shape="ovo").fit(X, Y)
    with pytest.raises(ValueError, match="break_ties must be False"):
        model.predict(X)


def test_a_class_without_weight_is_left_out_of_the_pairs():
    rows, y = make_blobs(60, centers=4, random_state=0)
    model = SVC(decision_function_shape="ovo").fit(rows, y, y != 1)
    expected = SVC(decision_function_shape="ovo").fit(rows[y != 1], y[y != 1])
    assert_allclose(model.dual_coef_, expected.dual_coef_, atol=1e-9)
    assert_array_equal(model.predict(rows), expected.predict(rows))


@pytest.mark.parametrize("multiclass", ["ovr", "hierarchical", "joint"])
def test_other_schemes_are_those_of_the_soft_margin(multiclass):
    rows, y = make_blobs(60, centers=3, cluster_std=2, random_state=0)
    ours, same = (k(gamma=0.3, multiclass=multiclass).fit(rows, y) for k in (SVC, SoftMarginSVC))
    assert_array_equal(ours.dual_coef_, same.dual_coef_)
    assert_array_equal(ours.predict(rows), same.predict(rows))


def test_an_infinite_C_is_the_hard_margin():
    model = SVC(C=np.inf, kernel="linear")
    assert model.fit([[0], [1], [3]], [0, 0, 1]).margin_ == pytest.approx(1)
    with pytest.raises(NotSeparableError):
        model.fit(X, Y)


@pytest.mark.parametrize("multiclass", ["ovr", "hierarchical"])
@pytest.mark.parametrize("n_rows", [80, 480])
def test_each_nu_machine_is_libsvms_on_its_rows(multiclass, n_rows):
    rows, y = make_blobs(n_rows, centers=4, cluster_std=1.2, random_state=0)
    model = NuSVC(nu=0.41, gamma=0.5, multiclass=multiclass, tol=1e-6).fit(rows, y)
    found = model.dual_coef_ @ model.kernel_(model.support_vectors_, rows)
    for sides, each, b in zip(model.coding_[:, y], found, model.intercept_, strict=True):
        peer = svm.NuSVC(nu=0.41, gamma=0.5, tol=1e-9).fit(rows[sides != 0], sides[sides != 0])
        assert_allclose(each + b, peer.decision_function(rows), atol=2e-3)


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("solver", ["auto", "smo"])
def test_a_nu_too_small_for_the_overlap_is_an_error(copies, solver):
    rows, y = np.tile(X, (copies, 1)), np.tile(Y, copies)
    with pytest.raises(ValueError, match=r"nu=0.2 is too small .* overlap"):
        NuSVC(nu=0.2, kernel="linear", solver=solver).fit(rows, y)
    assert NuSVC(nu=0.7, kernel="linear", solver=solver).fit(rows, y).score(rows, y) > 0.7


@pytest.mark.parametrize("options", [{"nu": 0.3, "gamma": 5}, {"nu": 0.3}, {"nu": 0.45}], ids=str)
def test_class_weights_are_sample_weights(options):
    by_class = NuSVC(**options, class_weight={0: 1, 1: 3}).fit(X, Y).decision_function(X)
    by_row = NuSVC(**options).fit(X, Y, 1 + 2 * Y).decision_function(X)
    assert_allclose(by_class, by_row, atol=1e-6)
    assert np.abs(by_class - NuSVC(**options).fit(X, Y).decision_function(X)).max() > 0.1


@pytest.mark.parametrize(
    ("options", "largest"),
    [
        ({}, 2 / 7),
        ({"multiclass": "ovr"}, 2 / 10),
        ({"multiclass": "hierarchical", "hierarchy": ((0, 1), 2)}, 2 / 4),
        ({"class_weight": {0: 3}}, 6 / 9),
    ],
)
def test_a_nu_too_large_is_refused_before_any_kernel_value(options, largest):
    def untouchable(X, Z):
        pytest.fail("The kernel was called.")

    y = np.repeat([0, 1, 2], [5, 15, 30])
    rows = X[:50] + 5 * y[:, np.newaxis]
    with pytest.raises(ValueError, match=f"infeasible.* largest is {str(largest)[:6]}"):
        NuSVC(nu=largest * 1.001, kernel=untouchable, **options).fit(rows, y)
    assert NuSVC(nu=largest, **options).fit(rows, y).certificate_.converged


def test_the_cure_for_one_vs_rest_is_pairs():
    y = np.arange(50) % 5
    with pytest.raises(ValueError, match='set multiclass="ovo"'):
        NuSVC(multiclass="ovr", class_weight="balanced").fit(X[:50], y)


def test_a_nu_too_large_for_a_learned_tree():
    y = np.repeat([0, 1, 2], [5, 15, 30])
    with pytest.raises(ValueError, match=r"largest is 0\.5"):
        NuSVC(nu=0.6, multiclass="hierarchical").fit(X[:50] + 5 * (y == 2)[:, np.newaxis], y)
