"""The tree of classes, and predictions along its paths."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skl_svm import HardMarginSVC, SoftMarginSVC

X = np.array([0, 1, 3, 4, 20, 21, 23, 24.0])[:, np.newaxis]
y = np.repeat(["ant", "cat", "bee", "dog"], 2)


def fitted(hierarchy=None, rows=X, labels=y, kernel="linear"):
    model = SoftMarginSVC(10, kernel=kernel, multiclass="hierarchical", hierarchy=hierarchy)
    return model.fit(rows, labels)


def test_near_classes_share_a_branch():
    assert fitted().hierarchy_ == (("ant", "cat"), ("bee", "dog"))


def test_a_far_class_is_split_off_first():
    rows = np.where(y[:, np.newaxis] == "dog", X + 200, X)
    assert fitted(rows=rows).hierarchy_ == ((("ant", "cat"), "bee"), "dog")


def test_distances_are_taken_in_feature_space():
    rows = np.array([-10, -11, 10.5, 11.5, 0, 1])[:, np.newaxis]
    model = fitted(None, rows, [0, 0, 1, 1, 2, 2], lambda A, B: (A @ B.T) ** 2)
    assert model.hierarchy_ == ((0, 1), 2)


def test_score_is_the_least_on_the_path():
    # The forks are at 12, 2 and 22, with w = 1/8, 1 and 1.
    expected = [[-1, -1.125, 1, -19], [-11, 0.125, -0.125, -9]]
    assert_allclose(fitted().decision_function([[3], [13]]), expected, atol=1e-9)


def test_a_tie_is_broken_as_the_scores_break_it():
    model, ties = fitted((("dog", "bee"), ("cat", "ant"))), [[2], [12], [22]]
    assert_array_equal(model.predict(ties), model.classes_[model.decision_function(ties).argmax(1)])


def test_users_tree_gives_its_own_machines():
    model = fitted(["dog", ["ant", ("cat", "bee")]], kernel="rbf")
    assert model.hierarchy_ == ("dog", ("ant", ("cat", "bee")))
    assert_array_equal(model.coding_, [[1, 1, 1, -1], [-1, 1, 1, 0], [0, 1, -1, 0]])


def test_labels_that_y_lacks_are_left_out():
    model = fitted((("ant", ("cat", "yak")), ("bee", "dog")), X[:6], y[:6])
    assert model.hierarchy_ == (("ant", "cat"), "bee")
    assert fitted(("cat", "ant"), X[:4], y[:4]).hierarchy_ == ("ant", "cat")


@pytest.mark.parametrize(
    ("hierarchy", "cause"),
    [
        ((("ant", "cat"), ("bee", "dgo")), "lacks.*dog"),
        ((("ant", "cat"), ("bee", ("dog", "ant"))), "repeats.*ant"),
        (("ant", "cat", ("bee", "dog")), "neither a pair"),
        ({"ant": "cat"}, "neither a pair"),
        ("ant", "lacks"),
    ],
)
def test_bad_trees(hierarchy, cause):
    with pytest.raises(ValueError, match=f"hierarchy.*{cause}"):
        fitted(hierarchy)


def test_other_schemes_have_no_tree():
    assert not hasattr(fitted().set_params(multiclass="ovo").fit(X, y), "hierarchy_")


def test_predict_meets_only_the_support_vectors_on_the_path():
    met = set()

    def kernel(A, B):
        met.update(A.ravel(), B.ravel())
        return A @ B.T

    model = HardMarginSVC(kernel=kernel, multiclass="hierarchical").fit(X, y)
    met.clear()
    assert model.predict([[0.5]]) == "ant"
    assert met == {0.5, 1, 3, 4, 20}
