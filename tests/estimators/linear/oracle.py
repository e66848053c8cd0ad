"""The linear models' primal problems, written out. Nothing here comes from the package."""

import cvxopt
import numpy as np
from scipy import sparse


def penalty(model):
    W = np.atleast_2d(model.coef_)
    if model.fit_intercept and model.intercept_scaling:
        W = np.c_[W, model.intercept_ / model.intercept_scaling]
    is_l1 = getattr(model, "penalty", "l2") == "l1"
    return np.abs(W).sum() if is_l1 else np.sum(W**2) / 2


def objective(model, X, y, s=None):
    """Return the sum of the objectives of a model's machines."""
    f = (X @ np.atleast_2d(model.coef_).T + model.intercept_).reshape(len(y), -1)
    if not hasattr(model, "classes_"):
        slack = np.abs(y[:, None] - f) - model.epsilon
    elif model.multi_class == "crammer_singer" and f.shape[1] > 1:
        is_own = y[:, None] == model.classes_
        slack = (f + ~is_own).max(axis=1, keepdims=True) - f[is_own][:, None]
    else:
        slack = 1 - np.where(y[:, None] == model.classes_[-f.shape[1] :], f, -f)
    is_squared = "squared" in model.loss and getattr(model, "multi_class", "ovr") == "ovr"
    losses = (slack.clip(min=0) ** (1 + is_squared)).sum(axis=1)
    return penalty(model) + model.C * losses @ (np.ones(len(y)) if s is None else s)


def least_objective(model, X, y, s=None):
    """Minimise over (w⁺, w⁻, b, ξ), where each constraint reads a·(w, b) + ξ ≥ its right side."""
    n, s = len(y), np.ones(len(y)) if s is None else s
    if model.fit_intercept and model.intercept_scaling:
        X = np.c_[X, np.full(n, model.intercept_scaling)]
    ones = np.ones((n, int(model.fit_intercept and not model.intercept_scaling)))
    if not hasattr(model, "penalty"):
        sides = np.r_[y, -y] - model.epsilon
        return _least(model, np.r_[X, -X], np.r_[ones, -ones], np.tile(range(n), 2), sides, s)
    classes = np.unique(y)
    if model.multi_class == "crammer_singer" and len(classes) > 2:
        rows, rivals = np.nonzero(y[:, None] != classes)
        a = 1.0 * (y[rows, None] == classes) - np.eye(len(classes))[rivals]
        A = (X[rows][:, None] * a[:, :, None]).reshape(len(rows), -1)
        return _least(model, A, a[:, : ones.shape[1] * (len(classes) - 1)], rows, 1, s)
    signs = [np.where(y == c, 1.0, -1.0)[:, None] for c in classes[len(classes) == 2 :]]
    return sum(_least(model, t * X, t * ones, np.arange(n), 1, s) for t in signs)


def _least(model, A, on_b, rows, sides, s):
    is_joint = getattr(model, "multi_class", "ovr") != "ovr"
    is_l1 = getattr(model, "penalty", "l2") == "l1"
    is_squared = "squared" in model.loss and not is_joint
    d, k, n = A.shape[1] * (1 + is_l1), on_b.shape[1], len(s)
    G = np.c_[np.c_[A, -A] if is_l1 else A, on_b, np.eye(n)[rows]]
    signed = np.eye(d + k + n)[np.r_[np.full(d, is_l1), np.zeros(k, bool), np.ones(n, bool)]]
    P = np.diag(np.r_[np.full(d, not is_l1), np.zeros(k), 2 * model.C * s * is_squared])
    q = np.r_[np.full(d, is_l1), np.zeros(k), model.C * s * (not is_squared)]
    h = np.r_[sides + np.zeros(len(G)), np.zeros(len(signed))]
    options = {"show_progress": False, "abstol": 1e-9, "reltol": 1e-8}
    G = sparse.coo_array(-np.r_[G, signed])
    G = cvxopt.spmatrix(G.data, G.row.tolist(), G.col.tolist(), G.shape)
    P, q, h = map(cvxopt.matrix, (P, q, -h))
    return cvxopt.solvers.qp(P, q, G, h, options=options)["primal objective"]
