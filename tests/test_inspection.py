import numpy as np
import pytest
from numpy.testing import assert_allclose

from skl_svm import SoftMarginSVC
from skl_svm.inspection import Role, margins


def test_a_model_worked_by_hand():
    # The rows at ±2 pin f(x) = x/2, and the two pairs between them pull equally on both sides.
    X = np.array([-4, -2, -1, 1, -1, 1, 2, 4])[:, np.newaxis]
    y = [0, 0, 0, 0, 1, 1, 1, 1]
    model = SoftMarginSVC(kernel="linear").fit(X, y)
    found = margins(model, X, y)
    assert_allclose(found.functional, [2, 1, 0.5, -0.5, -0.5, 0.5, 1, 2])
    assert_allclose(found.geometric, [4, 2, 1, -1, -1, 1, 2, 4])
    assert_allclose(found.slack, [0, 0, 0.5, 1.5, 1.5, 0.5, 0, 0], atol=1e-12)
    assert found.role.tolist() == [*Role, *reversed(Role)]
    assert margins(model, [[3], [1]], [1, 1]).role.tolist() == [Role.NOT_SUPPORT, Role.INSIDE]


def test_more_classes_take_the_least_margin_or_one_machine():
    X, y = [[0], [2], [10]], ["a", "b", "c"]
    model = SoftMarginSVC(kernel="linear").fit(X, y)
    assert_allclose(margins(model, [[0], [4], [10]], y).functional, [1, 0.5, 1])
    first = margins(model, X, y, machine=0)
    assert_allclose(first.geometric, [1, 1, np.nan])
    assert first.role.tolist() == [Role.ON_MARGIN, Role.ON_MARGIN, Role.NOT_SUPPORT]
    with pytest.raises(ValueError, match="not fitted on"):
        margins(model, X, ["a", "b", "z"])
