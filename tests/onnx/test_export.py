"""In onnxruntime, the graph of an estimator gives what the estimator gives."""

from contextlib import nullcontext

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skl_svm import (
    SVC,
    SVDD,
    SVR,
    SVRCV,
    HardMarginSVC,
    KernelFeatures,
    LinearSVC,
    LinearSVCCV,
    LinearSVR,
    LinearSVRCV,
    NuSVC,
    NuSVR,
    OneClassSVM,
    QuantileSVR,
    SGDHinge,
    SoftMarginSVC,
    SoftMarginSVCCV,
)
from skl_svm import kernels as k

# skl2onnx 1.20 imports classes that scikit-learn 1.10 has removed.
to_onnx = pytest.importorskip("skl2onnx", exc_type=ImportError).to_onnx

RNG = np.random.default_rng(0)
CODES = np.arange(60) % 4
X = np.abs(RNG.normal(size=(60, 4)) + 2 * np.eye(4)[CODES]) * (RNG.random((60, 4)) < 0.8)
NEW = np.vstack([np.abs(RNG.normal(1, 1.5, (200, 4))), X[:5], np.zeros(4)])
SCHEMES = ["ovo", "ovr", "hierarchical", "joint"]
A = np.eye(4) + 0.3
KERNELS = [
    k.Linear(),
    3 * k.Linear() + 2,
    k.Polynomial(3, 0.3, 0.7),
    k.Polynomial(0),
    k.Bilinear(A),
    k.Gaussian(1.7),
    k.Gaussian([1.0, 2.0, 3.0, 0.7]),
    k.Laplacian(3.3),
    *(k.Matern(2.1, nu) for nu in (0.5, 1.5, 2.5)),
    k.ChiSquared(2.3),
    k.Intersection(),
    k.Tanimoto(),
    k.Mapped(k.Matern() + k.Linear().on(1), A[:, :2]),
    k.Mapped(k.Gaussian(), [2, 0.5]).on([0, 2]),
    k.Normalized(k.Linear()),
    k.Normalized(k.Intersection() + k.Gaussian(2) * k.Tanimoto() + k.Bilinear(A)),
    k.Normalized(k.Polynomial(2).on([0, 2]) + k.Laplacian().on(-1)).on(slice(1, None)),
    0.3 * k.Linear().on([0, 1]) + 0.7 * k.Linear().on([1, 3]) + k.Gaussian(1.3).on(2) + 5,
    k.Gaussian(1.1) + 0.1 * k.Gaussian(3.3) + 0.7 * k.Linear(),
    k.Laplacian(3) + k.Bilinear(A) + k.Bilinear(A[:2, :2]).on([3, 1]) + 2 * k.Linear().on(0),
    k.exp(0.03 * k.Linear()) * k.Laplacian(9) ** 3,
]
ESTIMATORS = [
    SoftMarginSVC(),
    HardMarginSVC(sigma=1),
    SoftMarginSVCCV(Cs=[1, 10], sigmas=[2], cv=2),
    SGDHinge(random_state=0),
    SVC(),
    NuSVC(),
    SVR(),
    NuSVR(),
    SVRCV(Cs=[1, 10], sigmas=[2], cv=2),
    QuantileSVR([0.55, 0.45, 0.5], C=10),
    OneClassSVM(),
    SVDD(),
    KernelFeatures(n_components=20, random_state=0),
    LinearSVC(fit_intercept=False),
    LinearSVCCV([1, 10], cv=2),
    LinearSVR(),
    LinearSVRCV([1, 10], cv=2),
]


def run(graph, rows, checks_shapes=True):
    onnx.checker.check_model(graph, full_check=checks_shapes)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    inputs = session.get_inputs()
    if isinstance(rows, pd.DataFrame):
        feed = {each.name: rows[[each.name]].to_numpy() for each in inputs}
    else:
        feed = {inputs[0].name: rows}
    return session.run(None, feed)


def expected(model, rows):
    if hasattr(model, "transform"):
        return [model.transform(rows)]
    if is_regressor(model):
        return [model.predict(rows)]
    methods = ["predict", "predict_proba", "decision_function"]
    return [getattr(model, name)(rows) for name in methods if hasattr(model, name)]


def assert_same(model, rows=NEW, *, tol=1e-10, **options):
    graph = to_onnx(model, rows[:1], **options)
    for ours, theirs in zip(expected(model, rows), run(graph, rows), strict=True):
        if theirs.ndim == 1:
            assert theirs.tolist() == ours.tolist()
        else:
            ours = ours.reshape(len(rows), -1)
            size = max(np.abs(ours).max(), 1e-3)  # A constant kernel's scores are all rounding.
            np.testing.assert_allclose(theirs, ours, rtol=tol, atol=tol * size)
    return graph


def name_of(estimator):
    return type(estimator).__name__


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
@pytest.mark.parametrize("y", [CODES, CODES % 2], ids=["four", "two"])
def test_each_estimator_in_a_pipeline(estimator, y):
    model = make_pipeline(StandardScaler(), clone(estimator)).fit(X, y)
    assert_same(model)
    single = NEW[:200].astype(np.float32)  # Rounding moves a training row off a boundary.
    assert run(assert_same(model, single, tol=1e-4), single)[-1].dtype == np.float32


def test_sparse_weights_and_a_matrix_of_labels():
    assert_same(LinearSVC("l1").fit(X, CODES).sparsify())
    assert_same(LinearSVC().fit(X, (X[:, :3] > 1).astype(int)))


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_each_kernel(kernel, form):
    assert_same(SVR(kernel=kernel).fit(form(X), CODES))
    assert_same(KernelFeatures(kernel, n_components=8, random_state=0).fit(form(X)))
    for detector in (OneClassSVM, SVDD):
        is_constant = kernel == k.Polynomial(0)
        with pytest.warns(ConvergenceWarning, match="constant") if is_constant else nullcontext():
            model = detector(kernel=kernel).fit(form(X))
        assert model.certificate_.converged != is_constant
        assert_same(model)


@pytest.mark.filterwarnings("ignore:.*(semidefinite|stationary)")
@pytest.mark.parametrize("kernel", ["sigmoid", "poly"])
def test_the_kernels_of_libsvm_that_are_not_valid(kernel):
    assert_same(SVC(kernel=kernel, gamma=0.03, coef0=-0.7).fit(X, CODES))


@pytest.mark.parametrize("estimator", [SVC, SVR, OneClassSVM, SVDD])
def test_a_precomputed_kernel(estimator):
    kernel = k.Gaussian(2)
    assert_same(estimator(kernel="precomputed").fit(kernel(X), CODES), kernel(NEW, X))


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("absent", [[], [1], [0, 2]], ids=str)
def test_each_scheme_with_classes_that_had_no_weight(scheme, kernel, absent):
    weights = np.where(np.isin(CODES, absent), 0, 1)
    assert_same(SoftMarginSVC(kernel=kernel, multiclass=scheme).fit(X, CODES, weights))


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("absent", [[], [1], [0, 2]], ids=str)
def test_probabilities_of_each_scheme(scheme, absent):
    """Far rows push a linear machine's probability past what float64 holds."""
    model = SoftMarginSVC(kernel="linear", multiclass=scheme, probability=True)
    model.fit(X, CODES, np.where(np.isin(CODES, absent), 0, 1))
    assert_same(model)
    assert_same(model, 1e4 * (NEW - 1), tol=1e-8)


@pytest.mark.parametrize("estimator", [SVC(), NuSVC(), ESTIMATORS[2]], ids=name_of)
@pytest.mark.parametrize("n_classes", [2, 3, 15])
def test_probabilities_of_each_estimator(estimator, n_classes):
    model = make_pipeline(StandardScaler(), clone(estimator).set_params(probability=True))
    graph = assert_same(model.fit(X, np.arange(60) % n_classes))
    assert [each.name for each in graph.graph.output] == ["label", "probabilities", "scores"]
    assert_same(model, NEW.astype(np.float32), tol=1e-4)


def test_many_classes_keep_their_coefficients_sparse():
    rng = np.random.default_rng(5)
    rows = rng.normal(size=(210, 4))
    graph = assert_same(SVC().fit(rows, np.arange(210) % 70))
    assert graph.ByteSize() < 8 * 210 * (70 * 69 / 2) / 4


@pytest.mark.parametrize(
    "estimator",
    [
        *(SoftMarginSVC(kernel="linear", multiclass=scheme) for scheme in SCHEMES),
        SVC(kernel="linear"),
        SVC(kernel="linear", break_ties=True),
        SVC(kernel="linear", decision_function_shape="ovo"),
        SGDHinge(random_state=0),
    ],
    ids=repr,
)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_ties(estimator, n_classes):
    """Small whole weights give exact scores, of which many are 0 or equal."""
    rng = np.random.default_rng(1)
    model = clone(estimator).fit(np.eye(60), CODES % n_classes)
    model.coef_ = rng.integers(-1, 2, model.coef_.shape).astype(float)
    model.intercept_ = model.intercept_ * 0
    assert_same(model, (rng.random((500, 60)) < 0.04).astype(float))


def test_a_tied_vote_depends_on_break_ties():
    y = np.random.default_rng(2).permutation(CODES)
    models = [SVC(C=100, break_ties=choice).fit(X, y) for choice in (False, True)]
    assert (models[0].predict(NEW) != models[1].predict(NEW)).any()
    for model in models:
        assert_same(model)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["007", "1e3", "", "żółw 🐢"]),
        np.array(["1", "2", "10", "nan"], dtype=object),
        np.array([-5, 2**62, 3, 0]),
        np.array([1, 2, 200, 3], np.uint8),
        np.array([1.0, -2.0, 3.0, 8.0]),
        np.array([True, False, True, False]),
    ],
    ids=lambda labels: str(labels.dtype),
)
@pytest.mark.parametrize("estimator", [SoftMarginSVC(), SGDHinge(random_state=0)], ids=name_of)
def test_labels_keep_their_kind(labels, estimator):
    graph = assert_same(clone(estimator).fit(X, labels[CODES]))
    assert type(run(graph, NEW)[0].tolist()[0]) is type(labels.tolist()[0])


@pytest.mark.parametrize(
    "kernel",
    [
        k.Linear(),
        k.Gaussian(2),
        k.Gaussian([1.0, 2.0, 3.0, 0.7]),
        k.Matern(2, 0.5),
        k.Gaussian(2) + k.Linear() + 1e6,
        k.Linear().on(0) + 2 * k.Linear().on([1, 2]) + k.Laplacian(3),
    ],
    ids=repr,
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("estimator", [SVC, SVDD, OneClassSVM, KernelFeatures])
def test_timestamps(kernel, form, estimator):
    offset = np.array([1.7e9, 0, 2020, 0])
    model = estimator(kernel=kernel).fit(form(X + offset), CODES)
    assert_same(model, NEW[:200] + offset, tol=1e-8)


@pytest.mark.parametrize("estimator", [SVC, SVR, SVDD, OneClassSVM, KernelFeatures])
def test_a_polynomial_of_years(estimator):
    offset = np.array([2020, 0, 0, 0])
    model = estimator(kernel=k.Polynomial(3)).fit(X + offset, CODES)
    assert_same(model, NEW[:200] + offset, tol=1e-8)


@pytest.mark.parametrize("estimator", [SVR, SVDD, KernelFeatures])
def test_a_polynomial_with_a_far_row(estimator):
    rows = np.vstack([np.full(4, 99999.0), X[1:]])
    assert_same(estimator(kernel=k.Polynomial(3)).fit(rows, CODES), rows, tol=1e-8)


def test_clusters_that_are_far_apart():
    def apart(rows):
        return rows + 1e8 * (np.arange(len(rows)) % 3)[:, np.newaxis]

    assert_same(SoftMarginSVC(sigma=2).fit(apart(X), CODES), apart(NEW))


@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian", "poly"])
def test_no_support_vectors(kernel):
    model = SVR(kernel=kernel, epsilon=10).fit(X, CODES)
    assert len(model.support_) == 0
    assert_same(model)


def test_an_edited_model():
    model = SoftMarginSVC().fit(X, CODES % 2)
    model.intercept_ = model.intercept_ + 0.5
    model.dual_coef_ = np.append(3, model.dual_coef_[0, 1:])
    assert_same(model)


def test_a_linear_model_holds_its_weights_alone():
    rng = np.random.default_rng(3)
    rows = rng.normal(size=(200, 50))
    model = SoftMarginSVC(kernel="linear").fit(rows, rng.integers(2, size=200))
    assert len(model.support_) > 100
    assert assert_same(model, rows).ByteSize() < 3 * model.coef_.nbytes + 1000


@pytest.mark.parametrize("kernel", ["rbf", "linear", "cosine", "laplacian"])
def test_wide_sparse_rows_are_not_made_dense(kernel):
    rows = sparse.random_array((80, 20_000), density=2e-4, rng=4, format="csr")
    model = SoftMarginSVC(kernel=kernel).fit(rows[:60], CODES)
    assert assert_same(model, rows[50:].toarray()).ByteSize() < 8 * 60 * 20_000 / 10


@pytest.mark.parametrize("kernel", [k.Laplacian(1), k.ChiSquared(1), k.Gaussian(1e-3)], ids=repr)
def test_no_tensor_has_an_axis_for_rows_and_vectors_and_columns(kernel):
    graph = to_onnx(SVC(kernel=kernel).fit(X, CODES), X[:1])
    inferred = onnx.shape_inference.infer_shapes(graph, strict_mode=True).graph.value_info
    assert max(len(each.type.tensor_type.shape.dim) for each in inferred) == 2


@pytest.mark.parametrize("opset", [12, 13, 17, 18])
def test_older_opsets(opset):
    model = SoftMarginSVC(kernel=k.Normalized(k.Intersection()), multiclass="hierarchical")
    graph = assert_same(model.fit(X, CODES), target_opset=opset)
    assert {each.domain: each.version for each in graph.opset_import}[""] == opset


@pytest.mark.parametrize("opset", [13, 18, 21])
@pytest.mark.parametrize("multiclass", ["ovo", "hierarchical"])
def test_the_graph_holds_where_another_step_raises_the_opset(opset, multiclass):
    model = SoftMarginSVC(kernel="laplacian", multiclass=multiclass, probability=True).fit(X, CODES)
    graph = to_onnx(model, NEW[:1])
    expected, (standard,) = run(graph, NEW), (x for x in graph.opset_import if not x.domain)
    assert standard.version == 12
    standard.version = opset
    for found, before in zip(run(graph, NEW), expected, strict=True):
        np.testing.assert_array_equal(found, before)


def test_integer_input():
    assert_same(SVC().fit(X, CODES), (3 * NEW).astype(np.int64))


def test_a_frame_is_read_by_name():
    frame = pd.DataFrame(X, columns=list("abcd")).astype({"b": int, "c": np.float32})
    model = SVC(kernel=k.Gaussian(2).on(["d", "a"]) + k.Linear().on("b")).fit(frame, CODES)
    assert_same(model, frame)
    shuffled = frame[list("dcab")]
    np.testing.assert_array_equal(run(to_onnx(model, shuffled), shuffled)[0], model.predict(frame))


def test_columns_that_the_kernel_does_not_read_may_be_missing():
    rows = np.column_stack([X, np.full(60, np.nan)])
    assert_same(SVC(kernel=k.Gaussian(2).on([0, 1, 2])).fit(rows, CODES), rows)


def not_finite(rows):
    """Return a good row, and then that row with NaN or an infinity in one column, or in all."""
    columns = np.arange(rows.shape[1])
    places = np.array([columns == 0, columns == 1, columns == columns[-1], columns >= 0])
    bad = [np.where(places, value, rows[0]) for value in (np.nan, np.inf, -np.inf)]
    return np.vstack([rows[:1], *bad])


def assert_answers_the_first_row_alone(model, rows, no_label=None):
    outputs = run(to_onnx(model, rows[:1]), rows)
    for ours, theirs in zip(expected(model, rows[:1]), outputs, strict=True):
        if theirs.ndim == 1:
            np.testing.assert_array_equal(theirs, [*ours, *[no_label] * (len(rows) - 1)])
        else:
            np.testing.assert_allclose(theirs[0], ours[0], atol=1e-5)
            assert np.isnan(theirs[1:]).all()


NO_CLASS = np.iinfo(np.int64).min
SOME_KERNELS = ["rbf", "linear", "poly", "laplacian", "cosine", k.Tanimoto(), k.Intersection()]


@pytest.mark.parametrize("detector", [OneClassSVM, SVDD])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_detector_calls_no_row_normal_that_is_not_finite(detector, dtype):
    cloud = np.random.default_rng(0).normal(size=(100, 2))
    model = detector(nu=0.1).fit(cloud)
    rows = np.array([cloud[model.score_samples(cloud).argmax()], [np.nan, 1e6], [np.inf, 0]], dtype)
    assert model.predict(rows[:1]) == 1
    assert_answers_the_first_row_alone(model, rows, -1)


@pytest.mark.parametrize("kernel", [*SOME_KERNELS, k.Gaussian(2) + k.Linear().on(0)], ids=str)
@pytest.mark.parametrize("estimator", [OneClassSVM, SVDD, SVR, KernelFeatures])
def test_no_kernel_scores_a_row_that_is_not_finite(estimator, kernel):
    assert_answers_the_first_row_alone(estimator(kernel=kernel).fit(X, CODES), not_finite(NEW), -1)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(
    "model",
    [
        *(SoftMarginSVC(multiclass=scheme, probability=True) for scheme in SCHEMES),
        SVC(),
        SVC(decision_function_shape="ovo"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("y", [CODES, CODES % 2], ids=["four", "two"])
def test_a_row_that_is_not_finite_has_no_class(model, kernel, y):
    model = clone(model).set_params(kernel=kernel).fit(X, y)
    assert_answers_the_first_row_alone(model, not_finite(NEW), NO_CLASS)


@pytest.mark.parametrize(
    ("labels", "no_label"),
    [(["a", "b"], ""), (["", "?"], "??"), ([0.0, 1.0], np.nan), ([0, 1], NO_CLASS)],
    ids=str,
)
@pytest.mark.parametrize("estimator", [SoftMarginSVC(), SGDHinge(random_state=0)], ids=name_of)
def test_the_label_for_no_class_is_none_of_the_classes(estimator, labels, no_label):
    model = clone(estimator).fit(X, np.array(labels)[CODES % 2])
    assert_answers_the_first_row_alone(model, not_finite(NEW), no_label)


def test_sparse_weights_hide_no_value_that_is_not_finite():
    model = SGDHinge(random_state=0).fit(X, CODES)
    model.coef_, model.n_features_in_ = np.eye(4, 20_000, 2), 20_000
    assert_answers_the_first_row_alone(model, not_finite(np.ones((1, 20_000))), NO_CLASS)


def test_a_value_that_is_not_finite_counts_where_its_weight_is_zero():
    wide = sparse.random_array((60, 20_000), density=2e-4, rng=4, format="csr")
    unused, gram = np.c_[X, np.zeros(60)], k.Gaussian(2)(X)
    for model, rows in [
        (SVC(kernel="linear"), wide),
        (SVC(kernel="linear"), unused),
        (SVR(kernel=k.Polynomial(3)), unused + np.array([2020, 0, 0, 0, 0])),
        (SVR(epsilon=10), X),
        (SVR(kernel="linear", epsilon=10), X),
        (SVR(kernel="precomputed", epsilon=1), gram),
        (SVR(kernel="precomputed", epsilon=10), gram),
    ]:
        first = rows[:1].toarray() if sparse.issparse(rows) else rows[:1]
        assert_answers_the_first_row_alone(model.fit(rows, CODES), not_finite(first), NO_CLASS)


@pytest.mark.parametrize("kernel", [k.ChiSquared(2), k.Intersection()], ids=repr)
def test_a_negative_histogram_has_no_score(kernel):
    rows = np.array([[1, 1, 1, 1], [1, -0.1, 1, 1]])
    assert_answers_the_first_row_alone(OneClassSVM(kernel=kernel).fit(X), rows, -1)


def test_among_other_steps():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(colour=list("rgb" * 20))
    columns = make_column_transformer(
        (StandardScaler(), list("abcd")), (OneHotEncoder(), ["colour"])
    )
    maps = [KernelFeatures(name, n_components=9, random_state=0) for name in ("rbf", "laplacian")]
    model = make_pipeline(columns, make_union(*maps), SoftMarginSVC(kernel="linear"))
    assert_same(model.fit(frame, CODES), frame, tol=1e-5)


def test_the_usual_option_against_zipmap():
    for model in (SVC(), make_pipeline(StandardScaler(), SVC())):
        assert_same(model.fit(X, CODES), options={"zipmap": False})
    model = SVC().fit(X, CODES)
    assert_same(model, options={id(model): {"zipmap": False}})


def test_an_option_for_another_step():
    model = make_pipeline(StandardScaler(), SVC()).fit(X, CODES)
    assert_same(model, options={id(model[0]): {"div": "div_cast"}})


class Doubled(k.Gaussian):
    def block(self, X, Z):
        return 2 * super().block(X, Z)


@pytest.mark.parametrize(
    "kernel",
    [lambda X, Z: X @ Z.T, Doubled(), k.Linear() + k.Normalized(Doubled()).on([0, 1])],
    ids=["function", "subclass", "part"],
)
@pytest.mark.parametrize("estimator", [SVC, SVDD, KernelFeatures])
def test_a_users_kernel_is_refused(kernel, estimator):
    with pytest.raises(ValueError, match="kernel of your own"):
        to_onnx(estimator(kernel=kernel).fit(X, CODES), X[:1])


@pytest.mark.parametrize("estimator", [SVC, KernelFeatures])
def test_strings_are_refused(estimator):
    words = np.array(["banana", "ananas", "cherry", "sherry"])
    model = estimator(kernel=k.Spectrum(2)).fit(words, [0, 0, 1, 1])
    for example in (words[:1], X[:1]):
        with pytest.raises(ValueError, match="kernel on strings"):
            to_onnx(model, example)


def test_other_refusals():
    with pytest.raises(NotFittedError):
        to_onnx(SVC(), X[:1])
    with pytest.raises(ValueError, match="3 features, but SVC is expecting 4"):
        to_onnx(SVC().fit(X, CODES), X[:1, :3])
    with pytest.raises(ValueError, match="target_opset of 12"):
        to_onnx(SVC().fit(X, CODES), X[:1], target_opset=11)
    with pytest.raises(ValueError, match=r"needs k\(x, x\)"):
        to_onnx(SVDD(kernel="precomputed").fit(X @ X.T), X[:1] @ X.T)
