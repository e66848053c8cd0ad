"""For each estimator in LIBSVM's manner: scikit-learn's numbers, and our own promises."""

import inspect
import pickle
import pickletools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, svm
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from skl_svm import SVC, SVDD, SVR, SVRCV, NuSVC, NuSVR, OneClassSVM, certify
from skl_svm.kernels import Gaussian, Linear

NAMESAKES = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
every = pytest.mark.parametrize("kind", [*NAMESAKES, SVDD])
namesakes = pytest.mark.parametrize("kind", NAMESAKES)


def data(kind, n_rows=60, n_classes=4, n_columns=5):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    X = rng.normal(size=(n_rows, n_columns)) + 3 * np.eye(n_columns)[y] + 0.5
    X[np.abs(X) < 0.4] = 0
    return X, y if is_classifier(kind()) else np.sin(X[:, 0]) + X[:, 1] + rng.normal(size=n_rows)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def pairwise(kind, **options):
    """Votes jump, so classifiers are compared by their pairs' scores."""
    return options | ({"decision_function_shape": "ovo"} if kind in (SVC, NuSVC) else {})


def plain(array):
    return array.toarray() if sparse.issparse(array) else array


EQUIVALENCE = [f"check_sample_weight_equivalence_on_{x}_data" for x in ("dense", "sparse")]


def without_a_solution(model):
    """The checks whose own classes and weights are too uneven for the default ν."""
    checks = ["check_class_weight_classifiers", *EQUIVALENCE] if isinstance(model, NuSVC) else []
    return dict.fromkeys(checks, "nu is infeasible")


@parametrize_with_checks(
    [*(kind() for kind in [*NAMESAKES, SVDD]), SVRCV([1, 8], epsilons=[0.1], cv=2, sigmas=[4])],
    expected_failed_checks=without_a_solution,
    xfail_strict=True,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", EQUIVALENCE)
def test_the_checks_of_weights_pass_with_a_feasible_nu(name):
    getattr(estimator_checks, name)("NuSVC", NuSVC(nu=0.3))


@namesakes
def test_the_arguments_and_defaults_are_scikit_learns(kind):
    theirs = inspect.signature(getattr(svm, kind.__name__)).parameters
    ours = kind().get_params()
    for name in theirs.keys() - {"probability"}:
        assert ours[name] == theirs[name].default
    kind(**{name: each.default for name, each in theirs.items()}).fit(*data(kind))


@namesakes
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "options", [{}, {"kernel": "linear"}, {"kernel": "poly", "gamma": "auto", "coef0": 1}], ids=str
)
def test_the_attributes_are_scikit_learns(kind, form, n_classes, options):
    X, y = data(kind, n_classes=n_classes)
    options = pairwise(kind, tol=1e-8, **options)
    ours, theirs = (k(**options).fit(form(X), y) for k in (kind, getattr(svm, kind.__name__)))
    assert_allclose(scores(ours, form(X)), scores(theirs, form(X)), rtol=1e-4, atol=1e-3)
    public = {name for name in dir(theirs) if name[-1] == "_" and name[0] != "_"}
    for name in public - {"probA_", "probB_"}:
        assert hasattr(ours, name) == hasattr(theirs, name), name
        if hasattr(theirs, name):
            found, expected = getattr(ours, name), getattr(theirs, name)
            assert type(found) is type(expected), name
            assert getattr(found, "dtype", None) == getattr(expected, "dtype", None), name
            assert np.shape(found) == np.shape(expected), name
            if name != "n_iter_":
                assert_allclose(plain(found), plain(expected), rtol=1e-4, atol=1e-3, err_msg=name)


@namesakes
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_scores_are_scikit_learns_on_the_compiled_path(kind, kernel):
    X, y = data(kind, 700, n_classes=2)
    weights = np.random.default_rng(0).uniform(0.5, 1.5, 700) if kind in (SVC, SVR) else None
    options = {"kernel": kernel, "gamma": 0.2, "tol": 1e-5}
    ours, theirs = (k(**options).fit(X, y, weights) for k in (kind, getattr(svm, kind.__name__)))
    assert ours.certificate_.converged
    assert_allclose(scores(ours, X), scores(theirs, X), rtol=1e-3, atol=2e-3)


@every
@pytest.mark.parametrize("n_rows", [40, 300])
@pytest.mark.parametrize(
    ("kernel", "solver"),
    [("rbf", "smo"), (2 + Gaussian(3) + Linear(), "smo"), ("linear", "smo"), ("linear", "cd")],
    ids=str,
)
def test_solvers_agree(kind, n_rows, kernel, solver):
    X, y = data(kind, n_rows, n_classes=2)
    exact, found = (kind(kernel=kernel, solver=s, tol=1e-6).fit(X, y) for s in ("cvxopt", solver))
    assert (found.solver_, found.certificate_.converged) == (solver, True)
    bounds = [found.certificate_.dual, found.certificate_.primal]
    assert_allclose(bounds, exact.certificate_.primal, rtol=1e-3)
    assert_allclose(scores(found, X), scores(exact, X), rtol=1e-4, atol=1e-3)


@every
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_weights_equal_repeats(kind, kernel):
    X, y = data(kind)
    weights, model = np.arange(60) % 3, kind(**pairwise(kind, kernel=kernel))
    repeated = clone(model).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(scores(model.fit(X, y, weights), X), scores(repeated, X), atol=1e-6)
    assert weights[model.support_].all()
    assert_array_equal(model.support_vectors_, X[model.support_])


@every
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_certify_reads_libsvms_layout(kind, kernel, form):
    X, y = data(kind)
    model = kind(kernel=kernel).fit(form(X), y)
    for ours, again in zip(
        model.certificate_.machines, certify(model, form(X), y).machines, strict=True
    ):
        assert again.converged
        assert again.dual == pytest.approx(ours.dual)


@every
def test_each_way_to_give_a_kernel(kind):
    X, y = data(kind)
    expected = scores(kind(**pairwise(kind, gamma=0.25)).fit(X, y), X)
    for options, rows in [
        ({"sigma": 2}, X),
        ({"kernel": Gaussian(2)}, X),
        ({"kernel": lambda X, Z: rbf_kernel(X, Z, 0.25), "gamma": 7}, X),
        ({"kernel": "precomputed"}, rbf_kernel(X, gamma=0.25)),
    ]:
        model = kind(**pairwise(kind, **options)).fit(rows, y)
        assert_allclose(scores(model, rows), expected, atol=1e-7)


@namesakes
@pytest.mark.parametrize(
    "options", [{"kernel": "sigmoid"}, {"kernel": "poly", "coef0": -1}], ids=str
)
def test_an_invalid_kernel_gives_a_stationary_point_and_claims_no_more(kind, options):
    X, y = data(kind, n_classes=2)
    with pytest.warns(ConvergenceWarning, match="not positive semidefinite"):
        model = kind(**options, gamma=0.05, **({"nu": 0.9} if kind is NuSVC else {})).fit(X, y)
    proof = model.certificate_
    assert (proof.converged, proof.gap, model.fit_status_) == (False, np.inf, 0)
    assert proof.kkt_violation <= model.tol
    inner = 0.05 * model.support_vectors_ @ X.T
    K = np.tanh(inner) if options["kernel"] == "sigmoid" else (inner - 1) ** 3
    restored = pickle.loads(pickle.dumps(model))
    assert_allclose(scores(restored, X), model.dual_coef_[0] @ K + model.intercept_, atol=1e-8)


@every
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_pickle_holds_public_classes_and_the_whole_model(kind, kernel, form):
    X, y = data(kind)
    model = kind(kernel=kernel).fit(form(X), y)
    stored = pickle.dumps(model)
    words = {word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)}
    assert {word for word in words if word.startswith("skl_svm")} == {"skl_svm", "skl_svm.kernels"}
    restored = pickle.loads(stored)
    assert_array_equal(scores(restored, X), scores(model, X))
    assert_array_equal(restored.intercept_, model.intercept_)
    assert restored.certificate_ == model.certificate_


@every
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_warm_start_saves_steps_and_ends_at_the_optimum(kind, kernel):
    X, y = data(kind, 400, n_classes=2)
    model = kind(kernel=kernel, tol=1e-5, warm_start=True).fit(X, y)
    cold_steps = np.sum(model.n_iter_)
    assert np.sum(model.set_params(tol=1e-3).fit(X, y).n_iter_) < cold_steps / 2
    model.set_params(tol=1e-5, **{"nu" if hasattr(model, "nu") else "C": 0.7}).fit(X, y)
    assert_allclose(scores(model, X), scores(clone(model).fit(X, y), X), rtol=1e-3, atol=1e-3)


class StopAtOnce:
    def setup(self, estimator, context):
        pass

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context):
        return True

    def teardown(self, estimator, context):
        pass


@every
@pytest.mark.parametrize(
    "limit", [{"max_iter": 0}, {"max_iter": 3}, {"max_time": 1e-9}, {}], ids=str
)
def test_a_fit_that_is_cut_short_says_so(kind, limit):
    X, y = data(kind, 400 if limit else 3000, n_classes=2)
    if not limit:
        pytest.importorskip("sklearn.callback")
    model = kind(**limit, tol=1e-9) if limit else kind(tol=1e-9).set_callbacks(StopAtOnce())
    with pytest.warns(ConvergenceWarning, match=next(iter(limit), "callback")) as caught:
        model.fit(X, y)
    assert caught[0].filename == __file__
    assert (model.fit_status_, model.certificate_.converged) == (1, False)
    assert np.isfinite(scores(model, X)).all()


@namesakes
@pytest.mark.parametrize("name", ["intercept_", "coef_"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_assigned_attribute_is_read_in_libsvms_layout(kind, name, form):
    X, y = data(kind)
    model = kind(**pairwise(kind, kernel="linear")).fit(form(X), y)
    w, b = plain(model.coef_).copy(), model.intercept_.copy()
    setattr(model, name, 2 * getattr(model, name))
    w, b = (w, 2 * b) if name == "intercept_" else (2 * w, b)
    assert_allclose(plain(model.coef_), w, atol=1e-7)
    assert_allclose(scores(model, X), np.squeeze(X @ w.T + b), atol=1e-6)


@pytest.mark.parametrize("kind", [SVC, SVR])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_assigned_coefficients_are_read_in_libsvms_layout(kind, form):
    X, y = data(kind)
    model = kind(**pairwise(kind)).fit(form(X), y)
    before = scores(model, X) - model.intercept_
    model.dual_coef_ = 2 * model.dual_coef_
    assert_allclose(scores(model, X) - model.intercept_, 2 * before, atol=1e-9)


def test_sparse_attributes_follow_scikit_learns_setting():
    X, y = data(SVR)
    with config_context(sparse_interface="sparray"):
        model = SVR(kernel="linear").fit(sparse.csr_matrix(X), y)
        found = model.support_vectors_, model.dual_coef_, model.coef_
    assert {type(each) for each in found} == {sparse.csr_array}


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (SVC(C=0), "C"),
        (SVC(break_ties="yes"), "break_ties"),
        (SVC(decision_function_shape="all"), "decision_function_shape"),
        (SVC(decision_function_shape="ovo", multiclass="ovr"), "decision_function_shape"),
        (SVC(random_state="seed"), "random_state"),
        (SVC(gamma=1, sigma=1), "sigma"),
        (NuSVC(multiclass="joint"), "multiclass"),
        (NuSVC(nu=0), "nu"),
        (SVR(epsilon=-1), "epsilon"),
        (NuSVR(C=np.inf), "C"),
        (SVR(shrinking="no"), "shrinking"),
        (SVR(solver="cd"), "linear kernel"),
        (NuSVR(nu=1.5), "nu"),
        (OneClassSVM(nu=np.nan), "nu"),
        (SVDD(max_iter=-2), "max_iter"),
    ],
)
def test_a_bad_parameter_is_named(model, name):
    with pytest.raises(ValueError, match=name):
        model.fit(*data(SVC))
