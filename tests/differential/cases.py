"""Seeded fits at sizes that reach the compiled loops, each with its kernel written out in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

import skl_svm
from skl_svm.kernels import Bilinear, Gaussian, Laplacian, Linear, Matern, Polynomial, exp

SCHEMES = ["ovo", "ovr", "hierarchical", "joint"]
MACHINES = {
    "SoftMarginSVC": 9,
    "HardMarginSVC": 1,
    "SVC": 1,
    "NuSVC": 2,
    "SVR": 2,
    "NuSVR": 1,
    "OneClassSVM": 2,
    "SVDD": 2,
}


@dataclass
class Formula:
    """k(x, z) = rest(x, z) + xᵀAz, where `rest` takes two blocks of rows."""

    rest: Callable | None = None
    A: np.ndarray | None = None


@dataclass
class Case:
    seed: int
    machine: str
    parameters: dict
    formula: Formula
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    form: Callable = np.asarray
    traits: list = field(default_factory=list)

    def fit(self):
        model = getattr(skl_svm, self.machine)(max_time=30, **self.parameters)
        return model.fit(self.form(self.X), self.y, self.weights)

    def __str__(self):
        settings = " ".join(f"{self.parameters}".split())
        return f"seed {self.seed}: {self.machine} {settings} on {self.X.shape} {self.traits}"


def squares(X, Z):
    return cdist(X, Z, "sqeuclidean")


def draw_kernel(rng, n_columns):
    """Return a kernel and its formula."""
    sigma, slope = rng.choice([0.7, 2, 10]), rng.choice([0.01, 1, 3])
    degree, offset, identity = rng.integers(2, 4), rng.choice([0, 1]), np.eye(n_columns)
    root, last = rng.normal(size=(n_columns, n_columns)), np.diag(identity[-1])

    def gaussian(X, Z):
        return np.exp(-squares(X, Z) / sigma**2)

    flat = rng.choice([1e3, 1e6])

    def flat_gaussian(X, Z):  # Less 1, which no machine can tell, so that its digits are kept.
        return np.expm1(-squares(X, Z) / flat**2)

    def polynomial(X, Z):
        return (X @ Z.T / 4 + offset) ** degree

    def matern(X, Z):
        t = np.sqrt(3 * squares(X, Z)) / sigma
        return (1 + t) * np.exp(-t)

    choices = [
        (3, Gaussian(sigma), Formula(gaussian)),
        (2, Gaussian(flat), Formula(flat_gaussian)),
        (2, slope * Linear(), Formula(A=slope * identity)),
        (1, Bilinear(root @ root.T), Formula(A=root @ root.T)),
        (4, Gaussian(sigma) + slope * Linear(), Formula(gaussian, slope * identity)),
        (1, Gaussian(sigma) + Bilinear(root @ root.T), Formula(gaussian, root @ root.T)),
        (3, Polynomial(degree, 0.25, offset), Formula(polynomial)),
        (1, Polynomial(degree, 0.25, offset) + Linear(), Formula(polynomial, identity)),
        (1, Matern(sigma) + Linear().on([int(n_columns) - 1]), Formula(matern, last)),
        (
            1,
            5 + 2 * Gaussian(sigma) * Laplacian(4),
            Formula(lambda X, Z: 5 + 2 * gaussian(X, Z) * np.exp(-cdist(X, Z, "cityblock") / 4)),
        ),
        (1, exp(Gaussian(sigma)), Formula(lambda X, Z: np.exp(gaussian(X, Z)))),
    ]
    odds = np.array([choice[0] for choice in choices])
    return choices[rng.choice(len(choices), p=odds / odds.sum())][1:]


def distort(rng, X):
    """Give the rows the faults of real tables, in place, and return their names."""
    traits = []
    if rng.random() < 0.2:
        X *= rng.random(X.shape) < 0.6
        traits.append("zeros")
    if rng.random() < 0.15:
        X[:] = X.round(1)
        traits.append("ties")
    if rng.random() < 0.15:
        X[rng.integers(len(X))] = far = rng.choice([999, 99999, 1e10])
        traits.append(f"a row of {far:g}")
    if rng.random() < 0.5:
        spread, offset = [(9, 2005), (1, 1e4), (10, 1.7e9), (25_000, 1.7e9)][rng.integers(4)]
        X[:, -1] = spread * X[:, -1] + offset
        traits.append(f"a column of {offset:g} ± {spread}")
    return traits


def draw(seed):
    rng = np.random.default_rng(seed)
    odds = np.array(list(MACHINES.values()))
    machine = str(rng.choice(list(MACHINES), p=odds / odds.sum()))
    n_rows, n_columns = int(300 * 10 ** rng.random() ** 4), rng.integers(2, 6)
    X = rng.normal(size=(n_rows, n_columns))
    signal = X[:, 0] + rng.choice([0, 1]) * X[:, 0] * X[:, 1]
    y = signal + rng.choice([0.1, 1]) * rng.normal(size=n_rows)
    kernel, formula = draw_kernel(rng, n_columns)
    parameters = {"kernel": kernel, "tol": float(rng.choice([1e-3, 1e-3, 1e-5]))}
    if machine in ("SoftMarginSVC", "SVC", "SVR", "NuSVR"):
        parameters["C"] = float(rng.choice([0.01, 1, 1, 30]))
    if machine in ("NuSVC", "NuSVR", "OneClassSVM", "SVDD"):
        parameters["nu"] = 0.8 if machine == "NuSVC" else float(rng.choice([0.1, 0.5]))
    if machine.endswith("SVC"):
        n_classes = rng.choice([2, 2, 3, 4])
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
        if machine.endswith("MarginSVC"):
            parameters["multiclass"] = str(rng.choice(SCHEMES))
        if machine == "HardMarginSVC":
            X[:, 0] += 8 * np.cos(2 * np.pi * y / n_classes)
            X[:, 1] += 8 * np.sin(2 * np.pi * y / n_classes)
    elif machine.endswith("SVR"):
        y = y + rng.choice([0, 1e6])
    if rng.random() < 0.15:
        parameters["solver"] = "smo"

    traits, weights = distort(rng, X), np.ones(n_rows)
    if rng.random() < 0.4:
        weights = rng.integers(4, size=n_rows) * rng.choice([1, 0.37])
        traits.append("weights")
    case = Case(seed, machine, parameters, formula, X, y, weights, traits=traits)
    if rng.random() < 0.25:
        case.form = sparse.csr_array
        traits.append("sparse")
    return case
