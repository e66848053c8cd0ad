"""Model files go both ways between us and the programs themselves."""

import pickle

import numpy as np
import pytest
from liblinear import liblinearutil as liblinear
from libsvm import svmutil as libsvm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import make_pipeline

import skl_svm as ours
from skl_svm.io import dump_libsvm, load_libsvm
from skl_svm.kernels import Gaussian, Linear

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(2, 160, 4)) * (RANDOM.random((2, 160, 4)) < 0.8)
NOISY = (X + RANDOM.normal(size=X.shape)).argmax(axis=1)
TARGETS = {
    "four": np.array([7, -2, 30, 4])[NOISY],
    "rising": np.where(NOISY[0] == NOISY, 3, 5),
    "falling": np.where(NOISY[0] == NOISY, 5, 3),
    "signs": np.where(NOISY[0] == NOISY, -1, 1),
}
RESPONSE = X @ [1, 2, 0, -1] + 5 + np.sin(3 * X[:, 0])


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model"


def with_ids(K):
    return np.c_[np.arange(1, len(K) + 1), K].tolist()


def assert_predicts_alike(model, file, rows):
    if hasattr(model, "kernel_") and b"svm_type" in file.read_bytes():
        theirs = libsvm.svm_load_model(str(file))
        given = (
            [dict(enumerate(row)) for row in with_ids(rows)]
            if model.kernel == "precomputed"
            else rows
        )
        if theirs.param.svm_type == 1:  # Its Python wrapper overruns a buffer for nu_svc.
            theirs.param.svm_type = 0
        labels, _, scores = libsvm.svm_predict([], given, theirs, "-q")
        if hasattr(model, "predict_proba"):
            found = np.array(libsvm.svm_predict([], given, theirs, "-q -b 1")[2])
            assert_allclose(
                model.predict_proba(rows), found[:, np.argsort(theirs.get_labels())], atol=5e-3
            )
    else:
        theirs = liblinear.load_model(str(file))
        labels, _, scores = liblinear.predict([], rows, theirs, "-q")
    assert_allclose(model.predict(rows), labels, rtol=1e-9, atol=1e-10)
    if not is_regressor(model) and np.shape(scores)[1] == 1:
        sign = -1 if is_classifier(model) and theirs.get_labels()[0] == model.classes_[0] else 1
        sign *= 2 if b"MCSVM_CS" in file.read_bytes() else 1  # Ours is the two scores' difference.
        assert_allclose(model.decision_function(rows), sign * np.ravel(scores), atol=1e-10)


@pytest.mark.parametrize("kernel", range(5))
@pytest.mark.parametrize(
    ("machine", "target"),
    [*((s, name) for s in (0, 1) for name in TARGETS), (2, None), (3, None), (4, None)],
)
def test_libsvms_models_are_read_and_written_back(kernel, machine, target, file):
    rows, new = (with_ids(X @ X.T), NEW @ X.T) if kernel == 4 else (X, NEW)
    problem = libsvm.svm_problem(TARGETS.get(target, RESPONSE), rows, isKernel=kernel == 4)
    options = f"-s {machine} -t {kernel} -n 0.4 -r {(-1) ** machine} -g 0.1 -b {machine % 2} -q"
    libsvm.svm_save_model(str(file), libsvm.svm_train(problem, libsvm.svm_parameter(options)))
    model = pickle.loads(pickle.dumps(load_libsvm(file, n_features=new.shape[1])))
    assert type(model) is [ours.SVC, ours.NuSVC, ours.OneClassSVM, ours.SVR, ours.NuSVR][machine]
    assert not hasattr(model, "certificate_")
    assert_predicts_alike(model, file, new)
    dump_libsvm(model, file)
    assert_predicts_alike(model, file, new)


@pytest.mark.parametrize("bias", [-1, 2.5])
@pytest.mark.parametrize(
    ("solver", "target"),
    [*((s, name) for s in range(1, 6) for name in TARGETS), *((s, None) for s in (11, 12, 13, 21))],
)
def test_liblinears_models_are_read_and_written_back(solver, target, bias, file):
    options = f"-s {solver} -B {-1 if solver == 21 else bias} -q"
    liblinear.save_model(str(file), liblinear.train(TARGETS.get(target, RESPONSE), X + 1, options))
    assert_predicts_alike(model := load_libsvm(file), file, NEW)
    dump_libsvm(model, file)
    assert_predicts_alike(model, file, NEW)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("model", "target"),
    [
        *((ours.SVC(kernel=name), "four") for name in ("rbf", "linear", "poly")),
        (ours.NuSVC(nu=0.4, probability=True), "falling"),
        (ours.SoftMarginSVC(probability=True, loss="squared_hinge"), "signs"),
        (ours.SVRCV([1, 10], cv=2), None),
        (ours.QuantileSVR(0.8), None),
        (ours.OneClassSVM(), None),
        (ours.LinearSVC("l1", "hinge"), "four"),
        (ours.LinearSVC(multi_class="crammer_singer"), "rising"),
        (ours.LinearSVR(fit_intercept=False), None),
        (ours.SGDHinge(random_state=0), "four"),
    ],
    ids=str,
)
def test_our_models_predict_the_same_in_the_programs(model, target, form, file):
    dump_libsvm(model := clone(model).fit(form(X), TARGETS.get(target, RESPONSE)), file)
    assert_predicts_alike(model, file, NEW)
    assert_allclose(load_libsvm(file).predict(NEW), model.predict(NEW), atol=1e-10)


def test_the_attributes_are_those_of_the_same_fit(file):
    fitted = libsvm.svm_train(TARGETS["four"], X, "-g 0.3 -e 1e-8 -q")
    libsvm.svm_save_model(str(file), fitted)
    read, own = load_libsvm(file), ours.SVC(gamma=0.3).fit(X, TARGETS["four"])
    for name in "classes_", "n_support_", "intercept_", "dual_coef_", "support_vectors_":
        assert_allclose(getattr(read, name), getattr(own, name), atol=1e-4)


def test_an_offset_and_a_compressed_model_keep_every_digit(file):
    model = ours.compress(ours.SVC(gamma=0.3).fit(X + 1e8, TARGETS["signs"]), X + 1e8, 5)
    dump_libsvm(model, file)
    assert_predicts_alike(model, file, NEW + 1e8)


@pytest.mark.parametrize("model", [ours.SVR(), ours.LinearSVR()], ids=str)
def test_last_columns_of_zeros(model, file):
    dump_libsvm(model.fit(X, RESPONSE), file)
    assert_allclose(
        load_libsvm(file, n_features=6).predict(np.c_[X, 0 * X[:, :2]]), model.predict(X)
    )
    with pytest.raises(ValueError, match="names column 4"):
        load_libsvm(file, n_features=3)


@pytest.mark.parametrize(
    ("model", "y", "cure"),
    [
        (ours.SVC(), np.array(["a", "b"])[NOISY % 2], "LabelEncoder"),
        (ours.LinearSVC(), NOISY * 2**40, "LabelEncoder"),
        (ours.SVC(kernel=Gaussian() + Linear()), NOISY, "no kernel"),
        (ours.SVC(sigma=[1, 2, 3, 4]), NOISY, "no kernel"),
        (ours.SVC(probability=True), NOISY, "temperature"),
        (ours.SoftMarginSVC(), NOISY, "Use SVC"),
        (ours.SVDD(), None, "OneClassSVM"),
        (ours.SVR(), X[:, :2], "model for each"),
        (ours.LinearSVR(), X[:, :2], "model for each"),
        (make_pipeline(ours.SVC()), NOISY, "last step"),
    ],
)
def test_what_a_file_cannot_hold_is_refused(model, y, cure, file):
    with pytest.raises(ValueError, match=cure):
        dump_libsvm(model.fit(X, y), file)
    assert not file.exists()


def test_scores_that_the_coefficients_do_not_give_are_refused(file):
    model = ours.SVR(kernel="linear").fit(X, RESPONSE)
    model.coef_ = 2 * model.coef_
    with pytest.raises(ValueError, match="do not give"):
        dump_libsvm(model, file)


@pytest.fixture(params=[ours.SVC(), ours.LinearSVC()], ids=str)
def content(request, file):
    dump_libsvm(request.param.fit(X[:12], NOISY[:12]), file)
    return file.read_bytes()


def test_windows_line_ends_a_mark_and_blank_lines(content, file):
    expected = load_libsvm(file).decision_function(NEW)
    file.write_bytes(
        b"\xef\xbb\xbf\r\n" + content.replace(b" ", b" \t").replace(b"\n", b"\r\n \r\n")
    )
    assert_array_equal(load_libsvm(file).decision_function(NEW), expected)


def test_a_file_that_is_cut_anywhere_is_refused(content, file):
    for length in range(len(content)):
        file.write_bytes(content[:length])
        with pytest.raises(ValueError, match=r"Line \d+"):
            load_libsvm(file)


def test_a_spoiled_line_is_named(content, file):
    lines = content.split(b"\n")
    for number, line in enumerate(lines[:-1], 1):
        for extra in (b" x", b" nan", b" 1", b" 1:1") if line not in (b"SV", b"w") else ():
            file.write_bytes(b"\n".join([*lines[: number - 1], line + extra, *lines[number:]]))
            with pytest.raises(ValueError, match=f"Line {number}:"):
                load_libsvm(file)


@pytest.mark.parametrize(
    "text",
    [
        b"+1 1:0.5 2:1\n",
        pickle.dumps(ours.SVC()),
        b"solver_type L2R_LR\nnr_class 2\nlabel 1 2\nnr_feature 1\nbias -1\nw\n1\n",
        b"solver_type L2R_L2LOSS_SVR\nnr_class 2\nnr_feature 99999999999\nbias -1\nw\n1\n",
        b"svm_type nu_svr\nkernel_type linear\nnr_class 2\ntotal_sv 99999999999\nrho 0\nSV\n",
        b"svm_type c_svc\nkernel_type linear\nnr_class 999999999\ntotal_sv 0\nlabel 1 2\nSV\n",
    ],
    ids=range(6),
)
def test_foreign_files_and_false_counts(text, file):
    file.write_bytes(text)
    with pytest.raises(ValueError, match=r"Line \d+"):
        load_libsvm(file)


def test_a_regressor_without_vectors_is_its_intercept(tmp_path):
    rows = np.linspace(0, 1, 20).reshape(10, 2)
    dump_libsvm(ours.SVR(epsilon=100).fit(rows, np.arange(10)), file := tmp_path / "model")
    assert_allclose(load_libsvm(file, n_features=2).predict(rows), 4.5)
