"""The Hessian of the joint machine, as a Gram on its variables: Q_vw = K_ii' a_v·a_w."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from skl_svm._runtime.arrays import Floats, Indices, spans
from skl_svm._runtime.threads import check_cancelled
from skl_svm.gram.base import ENTRIES_IN_TRANSIT, Gram, Scales
from skl_svm.gram.linear import Features, LinearGram
from skl_svm.gram.repeated import compacted


@dataclass(frozen=True)
class Contrasts:
    """Each variable's row i, and its contrast a = e_own − e_rival between two classes."""

    rows: Indices
    own: Indices
    rival: Indices
    n_classes: int

    def __getitem__(self, variables: Indices | None) -> "Contrasts":
        if variables is None:
            return self
        rows, own, rival = self.rows[variables], self.own[variables], self.rival[variables]
        return Contrasts(rows, own, rival, self.n_classes)

    def compacted(self, n_rows: int) -> tuple[Indices, "Contrasts"]:
        """Return the rows that the variables are on, and the variables by position among those."""
        used, places = compacted(self.rows, n_rows)
        return used, replace(self, rows=places)

    def matrix(self) -> Floats:
        """Return the contrasts as rows."""
        unit = np.eye(self.n_classes)
        return unit[self.own] - unit[self.rival]

    def basis(self) -> Floats:
        """Return an orthonormal basis E of the contrasts. Its first column rises evenly."""
        k = self.n_classes
        return np.linalg.qr(np.column_stack([np.ones(k), np.arange(k), np.eye(k)]))[0][:, 1:]

    def coefficients(self, alpha: Floats, n_rows: int, sign: float = -1.0) -> Floats:
        """Return B = Σ α eᵢaᵀ. `sign` is that of the rival in a."""
        first, size = self.rows * self.n_classes, n_rows * self.n_classes
        own, rival = (np.bincount(first + each, alpha, size) for each in (self.own, self.rival))
        return (own + sign * rival).reshape(n_rows, self.n_classes)

    def margins(self, scores: Floats, sign: float = -1.0) -> Floats:
        """Return a·zᵢ, given a row of scores z for each row."""
        return scores[self.rows, self.own] + sign * scores[self.rows, self.rival]


class JointHessian(Gram):
    """Q, up to terms that the intercepts absorb."""

    def __init__(self, gram: Gram, contrasts: Contrasts) -> None:
        self.gram, self.contrasts = gram, contrasts
        self.dtype, self.entry_cost, self.compiled = gram.dtype, gram.entry_cost, gram.compiled
        scales = gram.scales[contrasts.rows]
        self.scales = Scales(2**0.5 * scales.sizes, 2**0.5 * scales.noise)  # ‖a‖ = √2

    def rebuilt(self, distinct: Gram) -> Gram:
        return joint_hessian(distinct, self.contrasts)

    def distinct(self) -> Gram:
        return self.gram

    def block(self, rows: Indices, columns: Indices | None = None) -> Floats:
        left, right = self.contrasts[rows], self.contrasts[columns]
        return self.gram.block(left.rows, right.rows) * (left.matrix() @ right.matrix().T)

    def square(self, rows: Indices) -> Floats:
        contrasts = self.contrasts[rows]
        result, matrix = self.gram.square(contrasts.rows), contrasts.matrix()
        result *= matrix @ matrix.T
        return result

    def product(
        self, columns: Indices, coefficients: Floats, rows: Indices | None = None
    ) -> Floats:
        support, sources = self.contrasts[columns].compacted(len(self.gram))
        wanted, targets = self.contrasts[rows].compacted(len(self.gram))
        B = sources.coefficients(coefficients, len(support))
        everywhere = len(wanted) == len(self.gram)
        return targets.margins(self.gram.product(support, B, None if everywhere else wanted))

    def subset(self, rows: Indices) -> Gram:
        return JointHessian(self.gram, self.contrasts[rows])

    def in_float32(self) -> Gram:
        single = self.gram.in_float32()
        return self if single is self.gram else JointHessian(single, self.contrasts)

    def stored(self) -> Gram:
        used, contrasts = self.contrasts.compacted(len(self.gram))
        return JointHessian(self.gram.subset(used).stored(), contrasts)

    def centred(self, rows: Indices) -> Gram:
        used, contrasts = self.contrasts[rows].compacted(len(self.gram))
        return JointHessian(self.gram.centred(used), contrasts)


class JointLinearHessian(JointHessian):
    """Q on a linear kernel, with features of its own. Their weights V give the classes' W = EVᵀ."""

    gram: LinearGram

    @cached_property
    def features(self) -> "JointFeatures":
        return JointFeatures(self.gram.features, self.contrasts, self.contrasts.basis())


def joint_hessian(gram: Gram, contrasts: Contrasts) -> JointHessian:
    return (JointLinearHessian if isinstance(gram, LinearGram) else JointHessian)(gram, contrasts)


@dataclass(frozen=True)
class JointFeatures:
    """The matrix with a row zᵢ ⊗ Eᵀa for each variable. It answers as `Features` does."""

    Z: Features
    contrasts: Contrasts
    E: Floats
    sign: float = -1.0

    def __len__(self) -> int:
        return len(self.contrasts.rows)

    @property
    def width(self) -> int:
        return self.Z.width * self.E.shape[1]

    @property
    def row_entries(self) -> float:
        return self.Z.row_entries * self.E.shape[1]

    def __getitem__(self, variables: Indices) -> "JointFeatures":
        used, contrasts = self.contrasts[variables].compacted(len(self.Z))
        return replace(self, Z=self.Z[used], contrasts=contrasts)

    def blocks(self, variables: Indices) -> Iterator[tuple[slice, "JointFeatures"]]:
        for span in spans(len(variables), int(ENTRIES_IN_TRANSIT / (self.Z.row_entries + 1))):
            check_cancelled()
            yield span, self[variables[span]]

    def mapped(self, function: Callable[[Floats], Floats]) -> "JointFeatures":
        """Bound each entry's size under a function that keeps products, such as abs."""
        return replace(self, Z=self.Z.mapped(function), E=function(self.E), sign=1.0)

    def class_weights(self, w: Floats) -> Floats:
        """Return a column of weights on Z for each class."""
        return w.reshape(self.Z.width, -1) @ self.E.T

    def times(self, w: Floats) -> Floats:
        return self.contrasts.margins(self.Z.times(self.class_weights(w)), self.sign)

    def combination(self, beta: Floats) -> Floats:
        B = self.contrasts.coefficients(beta, len(self.Z), self.sign)
        return (self.Z.combination(B) @ self.E).ravel()

    def explicit(self) -> Features:
        """Return the matrix itself."""
        Z, side = self.Z[self.contrasts.rows], self.E.shape[1]
        leads = self.E[self.contrasts.own] + self.sign * self.E[self.contrasts.rival]
        dense = Z.dense[:, :, np.newaxis] * leads[:, np.newaxis]
        if (rare := Z.sparse) is not None:
            values = rare.data[:, np.newaxis] * leads.repeat(np.diff(rare.indptr), axis=0)
            columns = side * rare.indices[:, np.newaxis].astype(np.intp) + np.arange(side)
            parts = values.ravel(), columns.ravel(), side * rare.indptr.astype(np.intp)
            rare = sparse.csr_array(parts, (len(Z), side * rare.shape[1]))
        return Features(dense.reshape(len(Z), side * Z.dense.shape[1]), rare)


AnyFeatures = Features | JointFeatures
Factored = LinearGram | JointLinearHessian
"""A Hessian Q = ZZᵀ whose features Z are at hand."""


def explicit(Z: AnyFeatures) -> Features:
    return Z if isinstance(Z, Features) else Z.explicit()
