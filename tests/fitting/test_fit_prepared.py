"""The plain functions, with no estimator: one Gram for many subsets, settings and starts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.datasets import make_blobs

from skl_svm.fitting import Labels, Responses, Settings, fit_prepared
from skl_svm.kernels import Gaussian, Linear
from skl_svm.prepare import prepare
from skl_svm.solvers.budget import Budget

X = np.random.default_rng(0).normal(size=(90, 2)) + 3
Y = X[:, 0] - X[:, 1] + np.sin(7 * np.arange(90))
KERNEL = Gaussian(1) + Linear()


@pytest.mark.parametrize("is_regression", [False, True])
def test_folds_of_one_gram_score_its_other_rows_by_position(is_regression):
    whole = prepare(KERNEL, X).shared(50, 2**30)[0].by_position()
    K, budget = KERNEL(X), Budget(tol=1e-8)
    for test in np.split(np.arange(90), 2):
        train, ones = np.delete(np.arange(90), test), np.ones(45)
        if is_regression:
            y, peer, machine = Y, svm.SVR, "regressor"
            targets = Responses(y[train], ones)
        else:
            y, peer, machine = (Y > 0).astype(int), svm.SVC, "classifier"
            targets = Labels(np.arange(2), y[train], ones, np.ones(2))
        fold, model = whole.subset(train), None
        for C in (1, 4):
            model = fit_prepared(fold, targets, Settings(machine, C, epsilon=0.1), budget, model)
            theirs = peer(C=C, kernel="precomputed", tol=1e-8)
            theirs.fit(K[np.ix_(train, train)], y[train])
            expected = getattr(theirs, "decision_function", theirs.predict)(K[np.ix_(test, train)])
            assert_allclose(model.scores(test), expected, atol=1e-3)


def test_held_out_rows_nearer_the_boundary_than_float32_resolves():
    rows = np.r_[-1, 1, np.linspace(-1e-9, 1e-9, 400)][:, np.newaxis]
    whole = prepare(Gaussian(1), rows).shared(50, 2**30)[0].by_position()
    assert whole.gram.in_float32().dtype == np.float32
    labels = Labels(np.arange(2), np.arange(2), np.ones(2), np.ones(2))
    model = fit_prepared(whole.subset(np.arange(2)), labels, Settings("classifier", 9), Budget())
    assert_array_equal(model.predict(np.arange(2, 402)), rows[2:, 0] > 0)


@pytest.mark.parametrize("multiclass", ["ovo", "ovr", "hierarchical", "joint"])
def test_a_start_at_the_optimum_saves_the_work(multiclass):
    rows, codes = make_blobs(900, 6, centers=5, cluster_std=5, random_state=0)
    prepared = prepare(Gaussian(10), rows)
    tree = ((0, 1), (2, (3, 4))) if multiclass == "hierarchical" else None

    def fitted(start=None, *, tol=1e-3, weights=1.0):
        labels = Labels(np.arange(5), codes, np.full(900, weights), np.ones(5))
        settings = Settings("classifier", 1.0, solver="smo", multiclass=multiclass, hierarchy=tree)
        return fit_prepared(prepared, labels, settings, Budget(tol=tol), start)

    cold = fitted(tol=1e-5)
    warm = fitted(cold).report
    assert not warm.n_iter.any()
    assert warm.proofs["converged"].all()
    # A guess from other limits and other rows is not even feasible.
    far = fitted(fitted(weights=3.0 * (rows[:, 0] > 0) + 1e-3)).report
    assert far.proofs["converged"].all()
    assert far.proofs["dual"] == pytest.approx(cold.report.proofs["dual"], rel=1e-4)
