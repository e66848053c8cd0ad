"""Whether a model is an optimum, judged by `decision_function` and the public coefficients.

This imports nothing of the package. Scores f are optimal if they meet the KKT conditions with some
feasible β, and are Kβ plus a constant.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse

ROUNDING = 64 * np.finfo(float).eps
FEASIBILITY = 1e-9
# A detector's tol is in units of the mean weight, or less for a flat kernel, or of this share of a
# huge score.
FINEST_UNIT = 1e-8


@dataclass
class Verdict:
    violation: float
    """In the units of `tol`, and at least this large whatever the oracle's own rounding."""
    blur: float
    """That rounding in a typical score, which limits the comparison with Kβ but not the rest."""
    gap: float = 0.0
    """At least the largest duality gap, where the scores of single machines can be seen."""


def judge(model, case):
    kept = case.weights > 0
    X, y, weights = case.X[kept], case.y[kept], case.weights[kept]
    beta = coefficients(model, case)
    if beta[~kept].any():
        return Verdict(np.inf, 0.0)
    scorer = model.predict if case.machine.endswith("SVR") else model.decision_function
    f, beta, settings = scorer(case.form(case.X))[kept], beta[kept], model.get_params()
    if case.machine.endswith("SVC"):
        return classifier(model, case, X, y, weights, beta, f)
    if case.machine.endswith("SVR"):
        return regressor(model, case, X, y, weights, beta, f)

    total, is_ball = settings["nu"] * weights.sum(), case.machine == "SVDD"
    g, error = kernel_sums(case.formula, X, beta, 0.0 if is_ball else total)
    if is_ball:  # R² − ‖φ(x) − c‖², in the scale of Kβ.
        f, own = total / 2 * f, total / 2 * diagonal(case.formula, X)[:, None]
        g, error = g - own, error + ROUNDING * own
    violation, gap = kkt(beta[:, 0], -f, 0 * weights, weights)
    violation += drift(f[:, None], g, error) + infeasibility(beta, total)
    is_outside = model.predict(case.form(case.X))[kept] < 0
    violation += np.inf if weights[is_outside].sum() > (1 + FEASIBILITY) * total else 0.0
    unit = weights.mean() * min(1, 4 * value_range(case.formula, X))
    unit = max(unit, FINEST_UNIT * total * typical_value(case.formula, X))
    return Verdict(violation / unit, np.median(error) / unit, gap)


def value_range(formula, X):
    linear = 0.0 if formula.A is None else X[::5] @ formula.A @ X[::5].T
    return np.ptp(linear + (formula.rest(X[::5], X[::5]) if formula.rest else 0.0))


def typical_value(formula, X):
    """Bound from above how much the kernel's values typically vary from row to row."""
    centre = np.median(X, axis=0)
    along = 0.0 if formula.A is None else np.median(abs((X - centre) @ formula.A @ centre))
    return 4 * np.median(diagonal(formula, X)) + 2 * along


def coefficients(model, case):
    """Return β, with a row for each training row and a column for each machine."""
    on_support = model.dual_coef_
    on_support = on_support.toarray() if sparse.issparse(on_support) else on_support
    if case.machine in ("SVC", "NuSVC") and len(model.classes_) > 2:
        # LIBSVM's layout has a row per opponent.
        own = case.y[model.support_]
        on_support = np.array(
            [
                (own == a) * on_support[b - 1] + (own == b) * on_support[a]
                for a, b in combinations(model.classes_, 2)
            ]
        )
    beta = np.zeros((len(case.X), len(on_support)))
    beta[model.support_] = on_support.T
    return beta


def kernel_sums(formula, X, beta, total=0.0):
    """Return Kβ up to a constant, given Σβ, and a bound on its rounding."""
    sums, magnitudes, used = np.zeros(beta.shape), np.zeros(beta.shape), beta.any(axis=1)
    if formula.rest and used.any():
        K, sizes = formula.rest(X, X[used]), np.sqrt(rest_diagonal(formula, X))
        sizes = np.maximum(sizes, np.median(sizes))
        sums = K @ beta[used]
        magnitudes = np.maximum(np.outer(sizes, sizes @ abs(beta)), abs(K) @ abs(beta[used]))
    if formula.A is not None:
        centre = np.median(X, axis=0)
        Z, along = X - centre, total * centre[:, None]
        sums += Z @ formula.A @ (Z.T @ beta + along)
        magnitudes += abs(Z) @ abs(formula.A) @ (abs(Z.T) @ abs(beta) + abs(along))
    return sums, ROUNDING * magnitudes.max(axis=1, keepdims=True)


def rest_diagonal(formula, X):
    blocks = np.array_split(X, len(X) // 30)
    return np.concatenate([formula.rest(block, block).diagonal() for block in blocks])


def diagonal(formula, X):
    """Return k(x, x), with the linear term about the centre of `kernel_sums`."""
    Z = X - np.median(X, axis=0)
    linear = 0.0 if formula.A is None else (Z @ formula.A * Z).sum(axis=1)
    return linear + (rest_diagonal(formula, X) if formula.rest else 0.0)


def drift(f, g, error):
    """Return how far the columns of f are from those of g plus a constant, beyond rounding."""
    error = error + ROUNDING * abs(f)
    return max(0.0, ((f - g - error).max(axis=0) - (f - g + error).min(axis=0)).max())


def infeasibility(beta, total=0.0):
    is_met = abs(beta.sum(axis=0) - total).max() <= FEASIBILITY * abs(beta).sum()
    return 0.0 if is_met else np.inf


def can_move(a, lower, upper):
    """Mark the variables that can rise, and those that can fall."""
    near = 1 - FEASIBILITY
    return a < near * upper, a > near * lower


def kkt(a, residuals, lower, upper):
    """Return the violation and the duality gap."""
    if np.any((a < (1 + FEASIBILITY) * lower) | (a > (1 + FEASIBILITY) * upper)):
        return np.inf, np.inf
    rises, falls = can_move(a, lower, upper)
    violation = residuals[rises].max(initial=0) - residuals[falls].min(initial=0)
    if not np.isfinite(upper - lower).all():
        return violation, 0.0
    return violation, np.maximum((upper - a) * residuals, (lower - a) * residuals).sum()


def box(signs, limits):
    return np.where(signs < 0, -limits, 0), np.where(signs > 0, limits, 0)


def regressor(model, case, X, y, weights, beta, f):
    is_nu, limits = case.machine == "NuSVR", model.C * weights
    epsilon = model.epsilon_ if is_nu else model.epsilon
    sides = [
        (beta[:, 0].clip(min=0), y - f - epsilon, 0 * limits, limits),
        (beta[:, 0].clip(max=0), y - f + epsilon, -limits, 0 * limits),
    ]
    violation, gap = kkt(*map(np.concatenate, zip(*sides, strict=True)))
    if is_nu:  # Each side has a multiplier of its own. A tube with room in it uses all of Σ|β|.
        violation = max(kkt(*side)[0] for side in sides)
        spare = 1 - abs(beta).sum() / (model.nu * limits.sum())
        violation = max(violation, np.inf if spare < -1e-9 else epsilon * (spare > 1e-9))
    g, error = kernel_sums(case.formula, X, beta)
    violation += drift(f[:, None], g, error) + infeasibility(beta)
    spread = np.cov(y, aweights=weights, ddof=0) ** 0.5  # No robust spread is wider.
    return Verdict(violation / spread, np.median(error) / spread, gap)


def classifier(model, case, X, y, weights, beta, f):
    n_classes, C = len(model.classes_), model.get_params().get("C", np.inf)
    scheme = "ovr" if n_classes == 2 else case.parameters.get("multiclass", "ovo")
    g, error = kernel_sums(case.formula, X, beta)
    f, blur = f.reshape(len(y), -1), np.median(error)
    if scheme == "joint":
        rows, rivals = np.nonzero(y[:, None] != np.arange(n_classes))
        residuals, limits = 1 - f[rows, y[rows]] + f[rows, rivals], C * weights[rows]
        violation, gap = kkt(-beta[rows, rivals], residuals, np.zeros(len(rows)), limits)
        violation += drift(f, g, error) + infeasibility(beta) + infeasibility(beta.T)
        return Verdict(violation, blur, gap)

    violation, gap, low, high = infeasibility(beta), 0.0, g - error, g + error
    for m, signs in enumerate(model.coding_[:, y].astype(float)):
        if beta[signs == 0, m].any():
            return Verdict(np.inf, blur)
        rows = np.flatnonzero(signs)
        a, t, s = beta[rows, m], signs[rows], weights[rows]
        groups = [t != 0]
        if case.machine == "NuSVC":  # It is the soft margin at the C for which Σα = CνS.
            C, groups = abs(a).sum() / (model.nu * s.sum()), [t > 0, t < 0]
        lower, upper = box(t, C * s)
        if scheme == "ovr":
            found = [kkt(a[i], (t - f[rows, m])[i], lower[i], upper[i]) for i in groups]
            violation = max(violation, *(each[0] for each in found))
            gap = max(gap, sum(each[1] for each in found))
            continue
        # This scheme shows no machine's own score. Bound it by each intercept that would do.
        rises, falls = can_move(a, lower, upper)
        least = (t - high[rows, m])[rises].max(initial=-np.inf)
        most = (t - low[rows, m])[falls].min(initial=np.inf)
        violation = max(violation, (least - most) / len(groups), kkt(a, 0 * a, lower, upper)[0])
        low[:, m] += least - len(groups) * model.tol
        high[:, m] += most + len(groups) * model.tol
    if scheme == "ovr":
        return Verdict(violation + drift(f, g, error), blur, gap)
    least, most = (
        class_scores(scheme, model.coding_, *ends) for ends in [(low, high), (high, low)]
    )
    is_within = np.all((least - 1e-9 <= f) & (f <= most + 1e-9))
    return Verdict(violation if is_within else np.inf, blur)


def class_scores(scheme, coding, if_positive, if_negative):
    """Read the machines' scores for each class, from one table or the other by its side."""
    columns = []
    for sides in coding.T:
        signed = np.where(sides > 0, if_positive, -if_negative)[:, sides != 0]
        if scheme == "hierarchical":
            columns.append(signed.min(axis=1))
        else:
            totals = signed.sum(axis=1)
            columns.append((signed > 0).sum(axis=1) + totals / (3 * (abs(totals) + 1)))
    return np.column_stack(columns)
