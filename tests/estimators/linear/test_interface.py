"""What users do with the linear models, beside reaching an optimum."""

import _thread
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from skl_svm import LinearSVC, LinearSVCCV, LinearSVR, LinearSVRCV, certify
from tests.estimators.linear.oracle import objective
from tests.estimators.linear.test_optima import MODELS, assert_proved, drawn, every_model


@parametrize_with_checks(
    [*MODELS[:6], MODELS[-1], LinearSVCCV([1, 10], cv=2), LinearSVRCV([1], epsilons=[0, 1], cv=2)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def with_long_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


@pytest.mark.parametrize(
    "held", [with_long_indices, sparse.coo_matrix, sparse.lil_array, pd.DataFrame, np.float32, list]
)
def test_any_container_gives_the_same_model(held):
    X, y, _ = drawn(MODELS[0], 400, 30, density=0.1)
    X = X.astype(np.float32).astype(float)
    given = held(X)
    model, clean = LinearSVC().fit(given, y), LinearSVC().fit(X, y)
    assert_allclose(model.decision_function(given), clean.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("model", MODELS[:5], ids=repr)
def test_a_class_weight_is_a_sample_weight(model):
    X, y, _ = drawn(model, 90, 4)
    by_class = clone(model).set_params(class_weight={2: 10}).fit(X, y)
    by_row = clone(model).fit(X, y, s := np.where(y == 2, 10, 1))
    assert objective(by_class, X, y, s) == pytest.approx(objective(by_row, X, y, s))
    assert certify(by_class, X, y).converged


@pytest.mark.parametrize("held", [np.asarray, sparse.csr_array, sparse.csc_matrix, pd.DataFrame])
@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_a_matrix_of_labels_is_a_machine_for_each(held, penalty):
    X, _, s = drawn(MODELS[0], 300, 5)
    Y = np.c_[X[:, :3] + X[:, 1:4] ** 2 > 2.5, np.zeros(300), np.ones(300)].astype(int)
    model = LinearSVC(penalty).fit(X, held(Y), s)
    alone = [LinearSVC(penalty).fit(X, y, s) for y in Y.T[:3]]
    assert_allclose(model.coef_[:3], [each.coef_[0] for each in alone], atol=1e-6)
    predicted = model.predict(X)
    assert sparse.issparse(predicted) == sparse.issparse(held(Y))
    expected = np.c_[np.transpose([each.predict(X) for each in alone]), Y[:, 3:]]
    assert_array_equal(sparse.csr_array(predicted).toarray(), expected)
    assert model.certificate_.converged
    assert certify(model, X, held(Y), s).converged
    assert model.fit(X, Y[:, 0]).predict(X).shape == (300,)


@every_model
def test_a_warm_start_ends_at_the_cold_optimum(model):
    X, y, _ = drawn(model, 1000, 8)
    warm = clone(model).set_params(warm_start=True).fit(X, y)
    first = warm.n_iter_
    assert warm.fit(X, y).n_iter_ < first
    for C, rows in (3, slice(None)), (0.5, slice(None, None, -1)), (1, slice(700)):
        cold = clone(model).set_params(C=C).fit(X[rows], y[rows])
        found = assert_proved(warm.set_params(C=C).fit(X[rows], y[rows]), X[rows], y[rows])
        assert found == pytest.approx(objective(cold, X[rows], y[rows]), rel=1e-4)


@every_model
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 1e-9}], ids=str)
@pytest.mark.parametrize("shape", [(1000, 8, 1), (400, 2500, 0.02)], ids=["tall", "wide"])
def test_a_fit_that_is_cut_short_says_so_and_its_bounds_hold(model, limit, shape):
    X, y, _ = drawn(model, *shape[:2], density=shape[2])
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        short = clone(model).set_params(**limit).fit(X, y)
    assert not short.certificate_.converged
    assert not certify(short, X, y).converged
    assert short.n_iter_ <= limit.get("max_iter", np.inf)
    primal, dual = np.sum([(m.primal, m.dual) for m in short.certificate_.machines], axis=0)
    assert primal == pytest.approx(objective(short, X, y))
    assert dual <= objective(clone(model).fit(X, y), X, y)


def test_progress_is_printed(capsys):
    LinearSVC(verbose=1).fit(*drawn(MODELS[0], 1000, 8)[:2])
    assert "done" in capsys.readouterr().out


@pytest.mark.parametrize("model", [MODELS[0], MODELS[3]], ids=repr)
def test_ctrl_c_leaves_the_last_model(model):
    X, y, _ = drawn(model, 20_000, 300)
    model = clone(model).fit(X[:50], y[:50])
    before, timer = model.coef_.copy(), threading.Timer(0.3, _thread.interrupt_main)
    many = np.random.default_rng(0).integers(500, size=len(X))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, many)
    assert_array_equal(model.coef_, before)


def test_l1_selects_columns_and_may_be_held_sparse():
    X = np.random.default_rng(0).normal(size=(300, 40))
    y = X[:, [3, 17, 29]].argmax(axis=1)
    selector = SelectFromModel(LinearSVC("l1", C=0.01)).fit(X, y)
    assert selector.get_support(indices=True).tolist() == [3, 17, 29]
    model = selector.estimator_
    scores, W = model.decision_function(X), model.coef_
    model = pickle.loads(pickle.dumps(model.sparsify()))
    assert model.coef_.nnz == np.count_nonzero(W)
    for rows in X, sparse.csr_array(X):
        assert_allclose(model.decision_function(rows), scores, atol=1e-12)
    assert certify(model, X, y).converged
    assert_array_equal(model.densify().coef_, W)


@every_model
def test_a_search_scores_as_gridsearchcv_does(model):
    X, y, _ = drawn(model, 400, 6)
    given = {k: v for k, v in vars(model).items() if k in ("penalty", "loss", "multi_class")}
    Cs, cv = [0.01, 0.1, 1], KFold(3)
    if isinstance(model, LinearSVR):
        ours = LinearSVRCV(Cs, epsilons=[model.epsilon], cv=cv, **given).fit(X, y)
    else:
        ours = LinearSVCCV(Cs, cv=cv, **given).fit(X, y)
    theirs = GridSearchCV(model, {"C": Cs}, cv=cv).fit(X, y)
    scores = [each.cv_results_["mean_test_score"] for each in (ours, theirs)]
    assert_allclose(*scores, atol=0.006)
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=0.006)
    assert certify(ours, X, y).converged


@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_a_default_search_finds_its_C_in_any_unit(penalty, unit):
    X, y, _ = drawn(MODELS[0], 300, 6)
    assert LinearSVCCV(penalty=penalty).fit(unit * X, y).best_score_ > 0.8


@pytest.mark.parametrize(
    "bad",
    [{"penalty": "l3"}, {"loss": "log"}, {"C": np.inf}, {"intercept_scaling": 0}, {"dual": "no"}],
    ids=str,
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        LinearSVC(**bad).fit([[0], [1]], [0, 1])
