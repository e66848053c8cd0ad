import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.pipeline import make_pipeline

from skl_svm import SoftMarginSVC, certify

X, Y = make_moons(80, noise=0.3, random_state=0)
WEIGHTS = np.arange(80) % 3


@pytest.fixture
def model():
    return SoftMarginSVC(C=4, class_weight={0: 2}).fit(X, Y, WEIGHTS)


def test_objectives_follow_their_definitions(model):
    beta = model.dual_coef_[0]
    squared_norm = beta @ model.kernel_(model.support_vectors_) @ beta
    slack = np.maximum(0, 1 - (2 * Y - 1) * model.decision_function(X))
    for proof in (model.certificate_, certify(model, X, Y, WEIGHTS)):
        assert proof.primal == pytest.approx(squared_norm / 2 + 4 * (WEIGHTS * (2 - Y)) @ slack)
        assert proof.dual == pytest.approx(abs(beta).sum() - squared_norm / 2)
        assert 0 <= proof.gap < 1e-9
        assert proof.converged


@pytest.mark.parametrize("name", ["dual_coef_", "intercept_"])
@pytest.mark.parametrize("factor", [0.9, 1.1])
def test_a_changed_model_fails(model, name, factor):
    setattr(model, name, factor * getattr(model, name))
    proof = certify(model, X, Y, WEIGHTS)
    assert not proof.converged
    assert proof.gap > 1e-3


def test_another_problem_fails(model):
    assert not certify(model, X, Y).converged
    assert not certify(model, X, 1 - Y, WEIGHTS).converged
    with pytest.raises(ValueError, match="rows that the model was fitted on"):
        certify(model, X[::-1], Y[::-1])
    with pytest.raises(ValueError, match=r"pipeline\[-1\]"):
        certify(make_pipeline(model), X, Y)
