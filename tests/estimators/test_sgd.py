import _thread
import itertools
import pickle
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import cvxopt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from skl_svm import SGDHinge
from skl_svm.losses import hinge, multiclass_hinge


def noisy(n=120, d=4, k=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, (X @ rng.normal(size=(d, k)) + rng.normal(size=(n, k))).argmax(axis=1)


def with_rare_columns(X, seed=0):
    rng = np.random.default_rng(seed)
    return np.column_stack([X, (rng.random((len(X), 4)) < 0.06) * [1, 1, 1e3, 1e-2]])


def objective(model, X, y, weights=None):
    z = model.decision_function(X)
    losses = hinge((2 * y - 1) * z) if z.ndim == 1 else multiclass_hinge(z, y, model.delta)
    return np.average(losses, weights=weights) + model.alpha / 2 * np.sum(model.coef_**2)


def optimum(model, X, y, weights=None):
    """Solve the primal QP in (W, b, ξ) with CVXOPT."""
    k, weights = y.max() + 1, np.ones(len(y)) if weights is None else weights
    if k == 2:
        rows, signs, lead = np.arange(len(y)), (2.0 * y - 1)[:, None], 1.0
    else:
        rows, rivals = np.nonzero(y[:, None] != np.arange(k))
        signs, lead = np.eye(k)[y[rows]] - np.eye(k)[rivals], model.delta
    in_W = (signs[:, :, None] * X[rows, None, :]).reshape(len(rows), -1)
    in_b = signs[:, : max(1, k - 1) * model.fit_intercept]  # Only differences of b matter.
    margins, slack = sparse.coo_array(np.hstack([in_W, in_b])), sparse.eye_array(len(rows))
    G = -sparse.block_array([[margins, slack], [None, slack]], format="coo")
    penalised = range(in_W.shape[1])
    result = cvxopt.solvers.qp(
        cvxopt.spmatrix(model.alpha, penalised, penalised, (G.shape[1],) * 2),
        cvxopt.matrix(np.append(np.zeros(margins.shape[1]), weights[rows] / weights.sum())),
        cvxopt.spmatrix(G.data, G.row.tolist(), G.col.tolist(), G.shape),
        cvxopt.matrix(np.repeat([-lead, 0.0], len(rows))),
        options={"show_progress": False},
    )
    assert result["status"] == "optimal"
    return result["primal objective"]


def assert_same_model(first, second):
    assert_array_equal(first.coef_, second.coef_)
    assert_array_equal(first.intercept_, second.intercept_)


@parametrize_with_checks([SGDHinge()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


COLUMNS = {
    "plain": lambda X: X,
    "unscaled": lambda X: X * [1e-3, 1, 30, 1e3] + [0, 5, -200, 0],
    "collinear": lambda X: X + 100 * np.sin(np.arange(len(X)))[:, None],
    "rare": with_rare_columns,
    "heavy-tailed": lambda X: np.sinh(2 * X),
}


@pytest.mark.parametrize("columns", COLUMNS)
@pytest.mark.parametrize("k", [2, 4])
def test_objective_is_within_tol_of_that_of_the_primal_qp(columns, k):
    X, y = noisy(k=k)
    X = COLUMNS[columns](X)
    model = SGDHinge(alpha=1 / len(y), random_state=0).fit(X, y)
    assert model.loss_curve_[-1] == pytest.approx(objective(model, X, y))
    assert 1 - 1e-5 < objective(model, X, y) / optimum(model, X, y) < 1 + model.tol


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("tol", [0.5, 1e-5])
def test_tol_bounds_the_excess(tol, k):
    X, y = noisy(k=k, seed=2)
    X = COLUMNS["unscaled"](X)
    model = SGDHinge(alpha=0.01, tol=tol, random_state=0).fit(X, y)
    assert 1 - 1e-5 < objective(model, X, y) / optimum(model, X, y) < 1 + tol


@pytest.mark.parametrize("columns", COLUMNS)
@pytest.mark.parametrize(("k", "excess"), [(2, 0.01), (4, 0.05)])
def test_plain_epochs_come_near_it_too(columns, k, excess):
    X, y = noisy(k=k)
    X = COLUMNS[columns](X)
    model = SGDHinge(alpha=1 / len(y), max_iter=30, tol=None, random_state=0).fit(X, y)
    assert model.loss_curve_[-1] == pytest.approx(objective(model, X, y))
    assert objective(model, X, y) / optimum(model, X, y) < 1 + excess


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("max_iter", [3, 4, 5])
def test_the_excess_that_a_warning_states_is_a_true_bound(max_iter, k):
    X, y = noisy(k=k, d=12)
    with pytest.warns(ConvergenceWarning, match="at most") as caught:
        model = SGDHinge(alpha=0.01, max_iter=max_iter, tol=0, random_state=0).fit(X, y)
    stated = float(re.search(r"at most ([\d.]+)%", str(caught[0].message))[1]) / 100
    assert objective(model, X, y) / optimum(model, X, y) - 1 < stated + 1e-4


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 1e-5},
        {"alpha": 10},
        {"delta": 10},
        {"fit_intercept": False},
        {"class_weight": {0: 5}},
        {"average": False},
        {"average": False, "tol": None, "max_iter": 100},
    ],
    ids=str,
)
def test_options_reach_their_own_optimum(options, k):
    X, y = noisy(k=k, seed=1)
    X, weights = X + 20, np.random.default_rng(0).exponential(size=len(y))
    model = SGDHinge(**{"alpha": 0.01, **options}, random_state=0).fit(X, y, weights)
    weights = weights * np.where((y == 0) & ("class_weight" in options), 5, 1)
    assert model.loss_curve_[-1] == pytest.approx(objective(model, X, y, weights))
    assert 1 - 1e-5 < model.loss_curve_[-1] / optimum(model, X, y, weights) < 1.02
    assert model.intercept_.any() == model.fit_intercept


def test_joint_objective_on_iris():
    X, y = load_iris(return_X_y=True)
    model = SGDHinge(alpha=1 / len(y), random_state=0).fit(X, y)
    assert objective(model, X, y) < 1.05 * optimum(model, X, y)
    assert model.intercept_.sum() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("offset", [100, 1.7e9])
def test_the_intercept_is_free(offset):
    X = offset + np.array([[0.0], [1], [3], [4]])
    model = SGDHinge(alpha=0.25, random_state=0).fit(X, [0, 0, 1, 1])
    assert_allclose(model.decision_function(X), [-2, -1, 1, 2], atol=0.02)


@pytest.mark.parametrize(("x", "moves"), [(1.0, False), (0.999, True)])
def test_a_margin_of_exactly_one_makes_no_loss_update(x, moves):
    model = SGDHinge(alpha=1e-300, fit_intercept=False, average=False)
    model.partial_fit([[x]], [1], classes=[0, 1], sample_weight=[0])
    model.coef_ = np.array([[1.0]])
    assert (model.partial_fit([[x]], [1]).coef_[0, 0] != 1) == moves


@pytest.mark.parametrize("k", [2, 3])
def test_container_order_and_repeats_do_not_matter(k):
    X, y = noisy(k=k)
    X = with_rare_columns(X + np.array([5, 0, 0, 0]))
    weights = np.arange(len(y)) % 4
    model = SGDHinge(alpha=0.01, random_state=0)
    expected = clone(model).fit(X, y, weights)
    assert_same_model(model.fit(X[::-1], y[::-1], weights[::-1]), expected)
    assert_same_model(model.fit(X.repeat(weights, axis=0), y.repeat(weights)), expected)
    assert_same_model(model.fit(pd.DataFrame(X), y, weights), expected)
    assert_same_model(model.fit(sparse.csc_matrix(X), y, weights), expected)
    assert_same_model(model.partial_fit(sparse.csr_array(X), y), expected.partial_fit(X, y))


def test_read_only_unsorted_csr_with_long_indices_is_left_untouched():
    X, y = noisy()
    arrays = [X[:, ::-1].flatten(), np.tile([3, 2, 1, 0], len(y)), np.arange(0, X.size + 1, 4)]
    unsorted = sparse.csr_array(tuple(arrays))
    for array in unsorted.data, unsorted.indices, unsorted.indptr, X:
        array.flags.writeable = False
    model = SGDHinge(random_state=0)
    assert_same_model(clone(model).fit(unsorted, y), model.fit(X, y))
    assert_array_equal(unsorted.indices[:4], [3, 2, 1, 0])


def test_rows_merge_only_if_class_and_values_agree():
    grid = np.array(list(itertools.product([-1.0, 0, 1, 2], repeat=6)))
    X, y = np.vstack([grid, -grid]), np.random.default_rng(0).integers(2, size=2 * len(grid))
    model = SGDHinge(max_iter=1, tol=None, random_state=0).fit(X, y)
    assert model.loss_curve_[-1] == pytest.approx(objective(model, X, y), rel=1e-12)
    assert_same_model(clone(model).fit(X + 0.0, y), model)  # That turns −0 into 0.


def test_a_huge_constant_column_changes_nothing():
    X, y = noisy()
    wide, model = np.column_stack([X, np.full(len(y), 1.7e18)]), SGDHinge(random_state=0)
    assert objective(model.fit(wide, y), wide, y) < (1 + model.tol) * optimum(model, X, y)


def test_a_class_without_weight_does_not_stand_in_the_way_of_the_proof():
    X, y = noisy(k=3)
    model = SGDHinge(alpha=0.01, random_state=0).fit(X, y, y < 2)
    pair = SGDHinge(alpha=0.005)  # Two classes in the joint loss are the binary problem at 2C.
    assert objective(model, X, y, y < 2) < (1 + model.tol) * optimum(pair, X[y < 2], y[y < 2])


def test_empty_columns_cost_no_steps_and_change_nothing():
    X, y = noisy()
    wide = sparse.hstack([sparse.csr_array(X), sparse.csr_array((len(y), 10**6))])
    model = SGDHinge(random_state=0)
    assert_array_equal(clone(model).fit(wide, y).coef_[:, :4], model.fit(X, y).coef_)


def test_max_iter_ends_a_fit_with_a_warning():
    X, y = noisy(k=3)
    with pytest.warns(ConvergenceWarning, match="max_iter=2 .* unknown"):
        model = SGDHinge(max_iter=2).fit(X, y)
    assert model.n_iter_ == len(model.loss_curve_) == 2


def test_max_time_ends_a_fit_with_a_warning():
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert SGDHinge(max_time=1e-9).fit(*noisy()).n_iter_ == 1


def test_warm_starts_on_the_same_problem_add_up_to_one_fit():
    X, y = noisy(k=3)
    model = SGDHinge(max_iter=2, tol=None, warm_start=True, random_state=0)
    whole = clone(model).set_params(max_iter=6).fit(X, y)
    assert_allclose(model.fit(X, y).fit(X, y).fit(X, y).loss_curve_, whole.loss_curve_[4:])


@pytest.mark.parametrize(("alpha", "scale"), [(0.02, 1), (10, 1), (1e-4, 1), (0.01, -1e3)])
def test_a_warm_start_reaches_the_optimum_of_a_new_problem(alpha, scale):
    X, y = noisy()
    model = SGDHinge(alpha=0.01, warm_start=True, random_state=0).fit(X, y)
    model.set_params(alpha=alpha).fit(scale * X, y)
    assert objective(model, scale * X, y) < 1.01 * optimum(model, scale * X, y)


FIRST_BATCHES = {
    "typical": lambda X, y: (X, y),
    "one class": lambda X, y: (X[y == 1], y[y == 1]),
    "one row": lambda X, y: (X[:1], y[:1]),
    "tiny": lambda X, y: (X / 1e3, y),
    "huge": lambda X, y: (X * 1e3, y),
    "shifted": lambda X, y: (X + 1e3, y),
    "empty columns": lambda X, y: (0 * X, y),
    "mislabelled": lambda X, y: (X, y[::-1]),
}


@pytest.mark.parametrize("first", FIRST_BATCHES)
@pytest.mark.parametrize(("columns", "k"), [("unscaled", 2), ("collinear", 3)])
def test_one_pass_over_a_stream_comes_near_a_full_fit(first, columns, k):
    X, y = noisy(n=20_000, k=k)
    X = COLUMNS[columns](X).astype(np.float32)
    model = SGDHinge(random_state=0)
    model.partial_fit(*FIRST_BATCHES[first](X[:500], y[:500]), classes=range(k))
    for start in range(500, len(y), 500):
        model.partial_fit(X[start : start + 500], y[start : start + 500])
    assert objective(model, X, y) < 1.03 * clone(model).fit(X, y).loss_curve_[-1]
    assert model.n_iter_ == 40


def test_small_batches_of_many_columns_do_not_drive_the_intercept_away():
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    X, model = rng.normal(size=(600, 3000)), SGDHinge(random_state=0)
    for batch in rng.permutation(600).reshape(-1, 8):
        model.partial_fit(X[batch], y[batch], classes=[0, 1])
    assert abs(model.decision_function(X).mean()) < 0.2  # By symmetry the optimum's is 0.


def test_weights_compare_across_batches():
    X, y = noisy()
    model = SGDHinge(alpha=0.01, class_weight={1: 4}, random_state=0)
    batches = np.array_split(np.argsort(y), 8)
    for _ in range(40):
        for batch in batches[::2] + batches[1::2]:
            model.partial_fit(X[batch], y[batch], classes=[0, 1])
    weights = 1.0 + 3 * y
    assert objective(model, X, y, weights) < 1.05 * optimum(model, X, y, weights)


def test_a_batch_without_weight_changes_nothing():
    X, y = noisy()
    model = SGDHinge(random_state=0).partial_fit(X, y, [0, 1], np.zeros(len(y)))
    assert not model.decision_function(X).any()
    twin = clone(model).partial_fit(X, y, [0, 1])
    assert_same_model(model.partial_fit(X, y).partial_fit(X + 9, y, None, np.zeros(len(y))), twin)
    assert_same_model(model.partial_fit(X, y), twin.partial_fit(X, y))


def test_a_pickle_is_plain_and_goes_on_where_it_stopped():
    X, y = noisy(n=2000, k=3)
    model = SGDHinge().partial_fit(X, y, classes=[0, 1, 2])
    stored = pickle.dumps(model)
    assert stored.count(b"skl_svm") == 1
    assert len(stored) < 3000
    assert_same_model(pickle.loads(stored).partial_fit(X, y), model.partial_fit(X, y))


@pytest.mark.parametrize("sizes", [[1], [2], [10], [1, 1, 1], [10, 1, 30, 1], [300, 1]], ids=str)
def test_a_stream_holds_no_cell_of_any_row(sizes):
    X, model = np.random.default_rng(0).normal(size=(sum(sizes), 5)), SGDHinge(random_state=0)
    for batch in np.split(X, np.cumsum(sizes)[:-1]):
        stored = pickle.dumps(model.partial_fit(batch, batch[:, 0] > 0, classes=[False, True]))
        assert not any(cell.tobytes() in stored for cell in X.ravel())


def test_parameters_may_change_within_a_stream():
    X, y = noisy(n=6000)
    X, model = X + 1, SGDHinge(random_state=0)
    model.partial_fit(X[:500], y[:500], classes=[0, 1]).set_params(alpha=0.1, fit_intercept=False)
    for batch in np.arange(500, 6000).reshape(-1, 100):
        model.partial_fit(X[batch], y[batch])
    assert not model.intercept_.any()
    assert objective(model, X, y) < 1.03 * clone(model).fit(X, y).loss_curve_[-1]


@pytest.mark.parametrize("size", [1, 30])
def test_a_stream_of_timestamps_comes_near_a_full_fit(size):
    X, y = noisy(n=900)
    X, model = X * [1, 1, 1, 1000] + [0, 0, 0, 1.7e9], SGDHinge(random_state=0)
    for batch in np.arange(len(y)).reshape(-1, size):
        model.partial_fit(X[batch], y[batch], classes=[0, 1])
    assert objective(model, X, y) < 1.1 * clone(model).fit(X, y).loss_curve_[-1]


def given(source, model):
    model.coef_, model.intercept_ = source.coef_.tolist(), source.intercept_.tolist()
    model.classes_ = source.classes_.tolist()
    return model


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("size", [1, 8, 200])
@pytest.mark.parametrize("has_begun", [False, True])
def test_a_stream_goes_on_from_an_assigned_model(k, size, has_begun):
    X, y = noisy(n=2000, k=k)
    X = COLUMNS["unscaled"](X)
    source, model = SGDHinge(random_state=0).fit(X, y), SGDHinge(random_state=0)
    if has_begun:
        model.partial_fit(-X[:5], y[:5], classes=range(k))
    given(source, model)
    for batch in np.arange(5 * size).reshape(5, size):
        model.partial_fit(X[batch], y[batch])
        assert objective(model, X, y) < 1.05 * source.loss_curve_[-1]
    assert not np.array_equal(model.coef_, source.coef_)


def test_a_stream_outgrows_a_poor_assigned_model():
    X, y = noisy(n=20_000)
    model = given(SGDHinge(random_state=0).fit(X, 1 - y), SGDHinge(random_state=0))
    for batch in np.arange(len(y)).reshape(-1, 100):
        model.partial_fit(X[batch], y[batch])
    assert objective(model, X, y) < 1.03 * clone(model).fit(X, y).loss_curve_[-1]


def test_only_a_warm_fit_starts_from_an_assigned_model():
    X, y = noisy(n=300, d=200)
    source = SGDHinge(random_state=0).fit(X, y)
    cold = SGDHinge(max_iter=1, tol=None, random_state=0)
    assert_same_model(given(source, clone(cold)).fit(X, y), cold.fit(X, y))
    warm = given(source, clone(cold).set_params(warm_start=True)).fit(X, y)
    assert np.linalg.norm(warm.coef_ - source.coef_) < np.linalg.norm(cold.coef_ - source.coef_) / 2


@pytest.mark.parametrize(
    ("name", "value"),
    [("coef_", [[1, 2]]), ("coef_", [[np.nan]]), ("intercept_", [0, 0]), ("classes_", [1, 0])],
)
def test_an_assigned_attribute_that_does_not_fit_is_named(name, value):
    model = SGDHinge()
    setattr(model, name, value)
    with pytest.raises(ValueError, match=name):
        model.partial_fit([[0], [1]], [0, 1], classes=[0, 1])


def test_concurrent_fits_equal_the_serial_fit():
    X, y = noisy(n=5000, k=3)
    X = COLUMNS["collinear"](X)
    serial = SGDHinge(random_state=0).fit(X, y)
    with ThreadPoolExecutor(8) as pool:
        for model in pool.map(lambda _: clone(serial).fit(X, y), range(8)):
            assert_same_model(model, serial)


def test_ctrl_c_leaves_the_old_model_whole():
    model = SGDHinge(random_state=0).fit(*noisy())
    before = pickle.dumps(model.set_params(tol=None, max_iter=10**5))
    timer = threading.Timer(0.05, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(*noisy(d=7, k=3))
    timer.join()
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("alpha", 0),
        ("delta", -1),
        ("max_iter", 1.5),
        ("tol", np.nan),
        ("max_time", 0),
        ("average", 10),
        ("fit_intercept", "no"),
        ("class_weight", "even"),
        ("random_state", "seed"),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        SGDHinge(**{name: value}).fit(*noisy())
    with pytest.raises(ValueError, match=name):
        SGDHinge(**{name: value}).partial_fit(*noisy(), classes=[0, 1])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": [0, 2]}, r"y holds \[2\]"),
        ({"y": ["0", "1"]}, "y holds"),
        ({"classes": [0, 1, 2]}, "differ"),
        ({"X": [[0], [1e200]]}, "Column 0 .* overflow"),
        ({"X": [[0], [np.nan]]}, "NaN"),
        ({"sample_weight": [1, -1]}, "negative"),
    ],
)
def test_a_bad_batch_is_named_and_leaves_the_model_whole(change, cause):
    batch = {"X": [[0], [1]], "y": [0, 1], "classes": [0, 1]}
    model = SGDHinge().partial_fit(**batch)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=cause):
        model.partial_fit(**batch | change)
    assert pickle.dumps(model) == before


def test_a_stream_needs_its_classes_and_fixed_class_weights():
    with pytest.raises(ValueError, match="needs classes"):
        SGDHinge().partial_fit(*noisy())
    with pytest.raises(ValueError, match="more than one class"):
        SGDHinge().partial_fit([[0]], [0], classes=[0])
    with pytest.raises(ValueError, match="balanced"):
        SGDHinge(class_weight="balanced").partial_fit(*noisy(), classes=[0, 1])


def test_importing_it_does_not_load_numba():
    code = "import sys; from skl_svm import SGDHinge; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
