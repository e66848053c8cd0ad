"""LIBSVM's file lists its classes in any order, and its vectors class by class."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import polynomial_kernel, sigmoid_kernel

from skl_svm._runtime.arrays import Floats, Indices, Rows, dense
from skl_svm.estimators.detectors import OneClassSVM
from skl_svm.estimators.regressors import SVR, NuSVR
from skl_svm.estimators.svc import SVC, NuSVC
from skl_svm.io.text import ModelFile, checked_width, line, whole_labels
from skl_svm.kernels import Gaussian, Linear, Polynomial
from skl_svm.model import Classes, Model, Report
from skl_svm.model.listing import Listing
from skl_svm.model.schemes import one_vs_one
from skl_svm.model.storage import from_plain

_MACHINES = {
    "c_svc": SVC,
    "nu_svc": NuSVC,
    "epsilon_svr": SVR,
    "nu_svr": NuSVR,
    "one_class": OneClassSVM,
}
_KERNELS = {
    "linear": (),
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "precomputed": (),
}
_NAMES = "svm_type kernel_type degree gamma coef0 nr_class total_sv rho label probA probB nr_sv"
# The file's scores must be the model's to this share of their unit, on so many of its vectors.
_AGREEMENT, _ROWS_CHECKED = 1e-6, 64


def read(text: ModelFile, n_features: int | None) -> Any:
    text.allow_only(f"{_NAMES} prob_density_marks")
    kind, name = _MACHINES[text.choice("svm_type", _MACHINES)], text.choice("kernel_type", _KERNELS)
    model = kind(kernel=name.replace("polynomial", "poly"))
    for key in _KERNELS[name]:
        setattr(model, key, text.values(key, int if key == "degree" else float, 1).item())
    if kind in (SVC, NuSVC):
        return _classifier(model, text, n_features)
    beta, Z = _vectors(text, 1, n_features)
    return holding(model, Z, beta.T, -text.values("rho", float, 1))


def _vectors(text: ModelFile, n_coefficients: int, n_features: int | None) -> tuple[Floats, Rows]:
    """A precomputed kernel's vector has one entry, in the column of its training row."""
    beta, values, indices, starts = text.rows(
        text.count("total_sv"), n_coefficients, has_pairs=True
    )
    if text.choice("kernel_type", _KERNELS) == "precomputed":
        is_valid = np.all(np.diff(starts) == 1) and np.all((values % 1 == 0) & (values < 2**31))
        indices = values if is_valid else 0 * values
    if np.any(indices < 1):
        text.refuse("kernel_type", "needs columns from 1, or if precomputed 0:row for each vector")
    shape = len(beta), checked_width(n_features, int(indices.max(initial=0)))
    entries = values, indices.astype(np.int32) - 1, starts.astype(np.int32)
    return beta, sparse.csr_array(entries, shape)


def _classifier(model: Any, text: ModelFile, n_features: int | None) -> Any:
    labels = text.labels()
    order, k, n_pairs = labels.argsort().argsort(), len(labels), math.comb(len(labels), 2)
    rho, counts = text.values("rho", float, n_pairs), text.values("nr_sv", int, k)
    beta, Z = _vectors(text, k - 1, n_features)
    if counts.min() < 0 or sum(counts.tolist()) != len(beta):
        text.refuse("nr_sv", "must add up to total_sv")

    own = np.arange(k).repeat(counts)
    (machines, signs), by_class = Listing(order).rivals(own), order[own].argsort(kind="stable")
    places = machines.ravel(), by_class.argsort().repeat(k - 1)
    B = sparse.csr_array(((signs * beta).ravel(), places), (n_pairs, len(own)))

    machines, signs = Listing(order).pairs()
    b, sigmoids = -(signs * rho)[machines.argsort()], None
    if "probA" in text.header:
        slopes, shifts = (text.values(key, float, n_pairs) for key in ("probA", "probB"))
        model.probability, sigmoids = True, -np.c_[slopes, signs * shifts][machines.argsort()]
    classes = Classes(np.sort(labels), np.ones(k), np.arange(k), "ovo", one_vs_one(k))
    classes = replace(classes, sigmoids=sigmoids, precedence=order)
    B = B if k > 2 else dense(B)
    return holding(model, Z[by_class], B, b, classes, counts[order.argsort()])


def holding(
    model: Any, Z: Rows, B: Any, b: Floats, classes: Classes | None = None, counts: Any = None
) -> Any:
    """Make an estimator that of the scores ``B @ kernel(Z, X) + b``."""
    model._check_parameters()
    model.n_features_in_, support = Z.shape[1], np.arange(Z.shape[0])
    kernel = model._kernel_choice.resolve(Z, np.ones(Z.shape[0]), ())
    if isinstance(kernel, str):
        Z, support = np.empty((0, 0)), Z.indices
    elif sparse.issparse(Z):
        Z.eliminate_zeros()
        Z = dense(Z) if Z.shape[0] * Z.shape[1] <= 3 * Z.nnz else Z
    counts = np.array([len(support)] if counts is None else counts, np.int32)
    expansion = from_plain(kernel, Z, B, b, support=support.astype(np.int32), counts=counts)
    epsilon = np.nan if model._machine == "regressor" else None
    model._hold(Model(expansion, Report.unproved(len(b)), classes, epsilon))
    return model


def written(estimator: Any) -> list[str]:
    model: Model = estimator._model
    held, is_nu = model.expansion, hasattr(estimator, "nu")
    kernel = _kernel_lines(held.kernel)
    _refuse_what_it_cannot_hold(estimator, model)
    if model.classes is None:
        kind = "one_class" if model.epsilon is None else "nu_svr" if is_nu else "epsilon_svr"
        header = ["nr_class 2", line("rho", -held.plain_intercepts)]
        rows, beta = np.arange(len(held.support)), dense(held.coefficients).T
    else:
        kind = "nu_svc" if is_nu else "c_svc"
        header, rows, beta = _by_class(model, hasattr(estimator, "predict_proba"))
    header.insert(1, f"total_sv {len(rows)}")
    cells = _cells(held)
    body = [f"{line('', own)} {cells[row]}" for row, own in zip(rows, beta, strict=True)]
    return [f"svm_type {kind}", *kernel, *header, "SV", *body]


def _by_class(model: Model, has_probabilities: bool) -> tuple[list[str], Indices, Floats]:
    """Return a classifier's header, the order of its vectors, and their coefficients."""
    held, classes, k = model.expansion, model.classes, len(model.classes.present)
    order = np.arange(k) if classes.precedence is None else classes.precedence
    counts = held.counts[classes.present] if len(held.counts) > 1 else np.append(held.counts, 0)
    machines, signs = Listing(order).pairs()
    header = [f"nr_class {k}", line("rho", -signs * held.plain_intercepts[machines])]
    header += [line("label", whole_labels(classes.labels[classes.present[order]]))]
    if has_probabilities and classes.sigmoids is not None:
        slopes, shifts = classes.sigmoids[machines].T
        header += [line("probA", -slopes), line("probB", -signs * shifts)]

    own = order.argsort().repeat(counts)
    rows = own.argsort(kind="stable")
    machines, signs = Listing(order).rivals(own[rows])
    beta = signs * dense(held.coefficients[machines, np.tile(rows, (k - 1, 1)).T])
    return [*header, line("nr_sv", counts[order])], rows, beta


def _cells(held: Any) -> list[str]:
    if isinstance(held.kernel, str):
        return [f"0:{row + 1}" for row in held.support]
    Z = sparse.csr_array(held.vectors)
    cells = [f"{j + 1}:{x}" for j, x in zip(Z.indices.tolist(), Z.data.tolist(), strict=True)]
    return [" ".join(cells[start:stop]) for start, stop in pairwise(Z.indptr)]


def _kernel_lines(kernel: Any) -> list[str]:
    call = getattr(kernel, "function", None)
    if isinstance(kernel, str) or type(kernel) is Linear:
        name, numbers = kernel if isinstance(kernel, str) else "linear", {}
    elif type(kernel) is Gaussian and np.ndim(kernel.sigma) == 0:
        name, numbers = "rbf", {"gamma": float(kernel.sigma) ** -2}
    elif type(kernel) is Polynomial:
        name = "polynomial"
        numbers = {"degree": int(kernel.degree), "gamma": kernel.scale, "coef0": kernel.offset}
    elif getattr(call, "func", None) in (sigmoid_kernel, polynomial_kernel):
        name, numbers = call.func.__name__.removesuffix("_kernel"), call.keywords  # type: ignore[union-attr]
    else:
        name, numbers = "rbf", {}
    if any(numbers.get(key) is None for key in _KERNELS[name]):
        raise ValueError(
            f"LIBSVM has no kernel {kernel!r}. Use one of {', '.join(_KERNELS)}, or ONNX."
        )
    return [f"kernel_type {name}", *(line(key, numbers[key]) for key in _KERNELS[name])]


def _refuse_what_it_cannot_hold(estimator: Any, model: Model) -> None:
    held, classes, fault = model.expansion, model.classes, ""
    if model.ball is not None or (classes is None and len(held.intercepts) > 1):
        fault = "a ball, or several targets. Use OneClassSVM, or a model for each"
    elif classes is not None and len(classes.present) > 2:
        if not (estimator._is_libsvm and classes.is_pairwise) or estimator.break_ties:
            fault = "any scheme but the bare votes of pairs. Use SVC or NuSVC with their defaults"
        elif len(held.counts) == 1:
            fault = "vectors that all classes share, as in a compressed model. Ship it by ONNX"
        elif classes.temperature != 1 and hasattr(estimator, "predict_proba"):
            fault = "a temperature. Call set_params(probability=False) first, or ship it by ONNX"
    if not fault and not isinstance(held.kernel, str) and len(held.support):
        X = held.vectors[:: -(-len(held.support) // _ROWS_CHECKED)]
        plain = (held.coefficients @ held.kernel(held.vectors, X)).T + held.plain_intercepts
        scores = model.machine_scores(X)
        if not np.abs(plain - scores).max() <= _AGREEMENT * max(held.unit, np.abs(scores).max()):
            fault = "scores that the dual coefficients do not give. Scale X, or use LinearSVC"
    if fault:
        raise ValueError(f"LIBSVM's file cannot hold {fault}.")
