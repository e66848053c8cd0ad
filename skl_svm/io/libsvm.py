"""LIBSVM's file lists its classes in any order, and its vectors class by class.

A pair's score is positive for the class that is listed first. A vector has a coefficient against
each of the other classes, in that order.
"""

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


def _pairs(order: Indices) -> tuple[Indices, Floats]:
    """For classes listed in this order, return each two's machine, and the sign of its score."""
    earlier, later = np.minimum.outer(order, order), np.maximum.outer(order, order)
    machines = earlier * (2 * len(order) - earlier - 3) // 2 + later - 1
    signs = np.triu(np.sign(np.subtract.outer(order, order))).astype(np.float64)
    return machines, signs + signs.T


def _rivals(own: Indices, n_classes: int) -> tuple[Indices, Indices]:
    """Return the two listed classes of each coefficient, for vectors of these."""
    places = np.arange(n_classes - 1)
    return own[:, np.newaxis], places + (places >= own[:, np.newaxis])


def read(text: ModelFile, n_features: int | None) -> Any:
    text.allow_only(f"{_NAMES} prob_density_marks")
    kind, name = _MACHINES[text.choice("svm_type", _MACHINES)], text.choice("kernel_type", _KERNELS)
    numbers = {
        key: text.values(key, int if key == "degree" else float, 1).item() for key in _KERNELS[name]
    }
    model = kind(kernel=name.replace("polynomial", "poly"), **numbers)
    labels = text.labels() if kind in (SVC, NuSVC) else np.arange(2)
    k, n_pairs = len(labels), len(labels) * (len(labels) - 1) // 2
    rho, n_vectors = text.values("rho", float, n_pairs), text.count("total_sv")
    beta, values, indices, starts = text.rows(n_vectors, k - 1, has_pairs=True)
    if name == "precomputed":
        is_valid = np.all(np.diff(starts) == 1) and np.all((values % 1 == 0) & (values < 2**31))
        indices = values if is_valid else 0 * values
    if np.any(indices < 1):
        text.refuse("kernel_type", "needs columns from 1, or if precomputed 0:row for each vector")
    shape = n_vectors, checked_width(n_features, int(indices.max(initial=0)))
    Z = sparse.csr_array((values, indices.astype(np.int32) - 1, starts.astype(np.int32)), shape)
    if kind not in (SVC, NuSVC):
        return holding(model, Z, beta.reshape(1, -1), -rho)

    order, counts = labels.argsort().argsort(), text.values("nr_sv", int, k)
    if counts.min() < 0 or counts.max() > n_vectors or counts.sum() != n_vectors:
        text.refuse("nr_sv", "must add up to total_sv")
    (machines, signs), own, listed = (
        _pairs(order),
        np.arange(k).repeat(counts),
        np.triu_indices(k, 1),
    )
    at, by_class, ours = (
        _rivals(own, k),
        order[own].argsort(kind="stable"),
        machines[listed].argsort(),
    )
    places = machines[at].ravel(), by_class.argsort().repeat(k - 1)
    B = sparse.csr_array(((signs[at] * beta).ravel(), places), (n_pairs, n_vectors))
    classes = Classes(
        np.sort(labels), np.ones(k), np.arange(k), "ovo", one_vs_one(k), precedence=order
    )
    if "probA" in text.header:
        A, shifts = (text.values(key, float, n_pairs) for key in ("probA", "probB"))
        classes = replace(classes, sigmoids=-np.c_[A, signs[listed] * shifts][ours])
        model.probability = True
    b = -(signs[listed] * rho)[ours]
    return holding(
        model, Z[by_class], B if k > 2 else dense(B), b, classes, counts[order.argsort()]
    )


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
    held, classes, is_nu = model.expansion, model.classes, hasattr(estimator, "nu")
    header = _kernel_lines(held.kernel)
    _refuse_what_it_cannot_hold(estimator, model)
    if classes is None:
        kind = "one_class" if model.epsilon is None else "nu_svr" if is_nu else "epsilon_svr"
        header += [
            "nr_class 2",
            f"total_sv {len(held.support)}",
            line("rho", -held.plain_intercepts),
        ]
        beta, rows = dense(held.coefficients).T, np.arange(len(held.support))
    else:
        k, kind = len(classes.present), "nu_svc" if is_nu else "c_svc"
        order = np.arange(k) if classes.precedence is None else classes.precedence
        counts = held.counts[classes.present] if len(held.counts) > 1 else np.append(held.counts, 0)
        own = order.argsort().repeat(counts)
        (machines, signs), rows, listed = (
            _pairs(order),
            own.argsort(kind="stable"),
            np.triu_indices(k, 1),
        )
        at = _rivals(own[rows], k)
        beta = signs[at] * dense(held.coefficients[machines[at], rows[:, np.newaxis] + 0 * at[1]])
        rho = -signs[listed] * held.plain_intercepts[machines[listed]]
        header += [f"nr_class {k}", f"total_sv {len(rows)}", line("rho", rho)]
        header += [line("label", whole_labels(classes.labels[classes.present[order]]))]
        if classes.sigmoids is not None and hasattr(estimator, "predict_proba"):
            slopes, shifts = classes.sigmoids[machines[listed]].T
            header += [line("probA", -slopes), line("probB", -signs[listed] * shifts)]
        header += [line("nr_sv", counts[order])]
    cells = _cells(held)
    return [
        f"svm_type {kind}",
        *header,
        "SV",
        *(f"{line('', b)} {cells[row]}" for b, row in zip(beta, rows, strict=True)),
    ]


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
