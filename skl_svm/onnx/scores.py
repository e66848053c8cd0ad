"""From rows to machines' scores, as in `gram.expansion`, or to features, as in `lowrank`."""

import numpy as np

from skl_svm.fitting.machines import Machines
from skl_svm.fitting.model import BallModel
from skl_svm.gram.basis import Basis
from skl_svm.gram.expansion import coefficient_sums
from skl_svm.gram.linear_expansion import LinearExpansion
from skl_svm.gram.monomials import power_series
from skl_svm.gram.origin import Origin
from skl_svm.kernels import Kernel
from skl_svm.kernels.reduction import is_linear, linear_map, reduced
from skl_svm.lowrank.explicit import ExplicitMap
from skl_svm.lowrank.feature_map import FeatureMap
from skl_svm.lowrank.nystroem import NystroemMap
from skl_svm.onnx.graph import Tensor, side_by_side
from skl_svm.onnx.tile import DiagonalRecorder, PairRecorder, centred


def machine_scores(machines: Machines, rows: Tensor) -> Tensor:
    """Return a column of scores for each machine."""
    kernel, origin, vectors = machines.kernel, machines.origin, machines.vectors
    if machines.is_linear:
        expansion, features = machines.expansion, centred(rows, origin, vectors.shape[1])
        assert isinstance(expansion, LinearExpansion)
        features = features if expansion.columns is None else features.columns(expansion.columns)
        return features.dot_rows(expansion.weights()) + machines.intercepts
    if machines.weights is not None:
        assert isinstance(kernel, Kernel)
        psi = _basis_of(kernel, origin, vectors.shape[1])
        features = _evaluated(psi, rows).columns(range(1, len(psi)))
        return features.dot_rows(machines.weights) + machines.intercepts
    if len(machines.support) == 0:
        return rows.filled(machines.intercepts)
    if not isinstance(kernel, Kernel):
        return rows.columns(machines.support).dot_rows(machines.coefficients) + machines.intercepts

    tile, sums = PairRecorder(rows, vectors, origin), coefficient_sums(machines.coefficients)
    scores = reduced(kernel)._on_tile(tile).dot_rows(machines.coefficients) + machines.intercepts
    if sums.any() and not machines.is_centred:
        scores += tile.dropped_terms(kernel) * sums
    return scores


def ball_scores(model: BallModel, rows: Tensor) -> Tensor:
    """Return R² − ‖φ(x) − c‖²."""
    machines = model.machines
    diagonal: Tensor | float | None = model.diagonal
    if isinstance(machines.kernel, Kernel):
        diagonal = _centred_diagonal(machines, machines.kernel, rows)
    elif diagonal is None:
        raise ValueError(
            "A distance needs k(x, x), which this precomputed kernel varies from row to row, and "
            "the ONNX graph has no input for it. Fit with a kernel from skl_svm.kernels."
        )
    return 2 * machine_scores(machines, rows) / machines.coefficients.sum() - diagonal


def features(feature_map: FeatureMap, rows: Tensor) -> Tensor:
    """Return φ(x)."""
    kernel, origin, landmarks = feature_map.kernel, feature_map.origin, feature_map.landmarks
    if isinstance(feature_map, ExplicitMap):
        return _evaluated(feature_map._basis, rows).dot_rows(feature_map.projection)
    assert isinstance(feature_map, NystroemMap)
    tile, offset = PairRecorder(rows, landmarks, origin), feature_map.offset
    if not offset:
        return kernel._on_tile(tile).dot_rows(feature_map.projection)
    parts = [tile.dropped_terms(kernel) / offset]
    if landmarks.shape[0]:
        parts.append(reduced(kernel)._on_tile(tile))
    first = np.eye(1, len(feature_map))
    return side_by_side(parts).dot_rows(feature_map.projection) + offset * first


def _centred_diagonal(machines: Machines, kernel: Kernel, rows: Tensor) -> Tensor:
    """Return K(x, x) as the fit's Gram had it."""
    origin, n_columns = machines.origin, machines.vectors.shape[1]
    if is_linear(kernel):
        root, x = linear_map(kernel, n_columns), centred(rows, origin, n_columns)
        features = x.dot_rows(np.transpose(root)) if np.ndim(root) else x * root
    elif machines.weights is not None and (series := power_series(kernel)) is not None:
        psi = _basis_of(kernel, origin, n_columns)
        taylor = psi.on_coordinates(psi.taylor(series))
        taylor[:, 0] = 0.0
        features = _evaluated(psi, rows).dot_rows(taylor)
    else:
        return reduced(kernel)._on_tile(DiagonalRecorder(rows, machines.vectors, origin))
    return (features * features).sum()


def _basis_of(kernel: Kernel, origin: Origin, n_columns: int) -> Basis:
    series = power_series(kernel)
    assert series is not None
    return Basis(origin, n_columns, len(series) - 1)


def _evaluated(psi: Basis, rows: Tensor) -> Tensor:
    """Return ψ(x)."""
    x, values = centred(rows, psi.origin, psi.n_columns), rows.filled(1.0)
    for parents, columns in psi.monomials.factors():
        values = side_by_side([values, values.columns(parents) * x.columns(columns)])
    for terms, pivot in zip(psi.origin.far_terms, psi.origin.far_pivots, strict=True):
        multiples, at_pivot = values.columns([pivot]) / terms[pivot], np.eye(1, len(psi), pivot)
        values = (values - multiples * terms) * (1 - at_pivot) + multiples * at_pivot
    return values
