"""Probabilities: a classifier's fit, those of its folds, and what their held-out scores teach.

The folds depend on the rows alone.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import cast

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import softmax

from skl_svm._runtime.arrays import BLOCK_VALUES, Floats, Indices, refined, spans
from skl_svm.fitting.classification import Classification
from skl_svm.fitting.gathering import MOST_DENSE_CLASSES
from skl_svm.fitting.platt import HeldOut, fit_sigmoids
from skl_svm.fitting.refusals import NuTooSmall
from skl_svm.fitting.task import Observer
from skl_svm.gram import Gram
from skl_svm.model import Classes, Model
from skl_svm.prepare import Prepared
from skl_svm.solvers.budget import Budget, Watch

N_FOLDS = 5
NEVER = -1
"""The fold of a row that cannot be held out, since its class would be left with none."""

# The mean is that of at most so many rows. Up to there, the order of the rows has no effect.
_ROWS_IN_MEAN = 512
# The most that rounding may move a held-out score, in the worst case, where the margin is 1.
_SCORE_ERROR = 0.01
# A ν that suits all rows can be just too small for a fold. It then grows by this factor.
_NU_GROWTH = 1.1
# The temperature is fitted on as many rows as have about so many scores, within these bounds.
_TEMPERED_SCORES, _FEWEST_TEMPERED, _MOST_TEMPERED = 2**23, 128, 4096
# It lies between this and its reciprocal.
_HOTTEST = 100.0


def calibrated(
    whole: Classification, budget: Budget, start: Model | None, observer: Observer
) -> Model:
    """Only the fit of all rows takes `start`, which has seen the rows that folds hold out."""
    weights = whole.labels.sample_weight[whole.labels.weights > 0]
    folds, order = dealt(whole.prepared.gram, whole.codes, weights)
    # Sample weights that average under 1 are shares, and count no rows.
    counts, n_folds = weights / min(weights.mean(), 1), max(folds.max(), 0) + 1
    watch = observer((1 + n_folds) * whole.n_problems)
    # The first fit gets the very Gram that it would store by itself, and so the same result.
    whole, budget = whole.shared(whole.uses, budget)
    model = whole.solve(budget, start, watch)
    whole, budget = whole.shared(whole.uses * n_folds * (1 - 1 / N_FOLDS) ** 2, budget)
    if len(whole.classes.present) <= MOST_DENSE_CLASSES:
        whole = replace(whole, prepared=whole.prepared.by_position())
    warnings = [model.report.warning]

    def held_out_scores() -> Iterator[tuple[Indices, Floats]]:
        for fold in range(n_folds):
            fitted = _without(whole, np.flatnonzero(folds == fold), budget, watch)
            if fitted is not None and fitted.report.warning:
                warnings.append(f"A fold for the probabilities fell short. {fitted.report.warning}")
            held_out = np.flatnonzero((folds == fold) | ((folds == NEVER) & (fold == 0)))
            yield from _scores(fitted, whole.prepared, held_out, len(model.expansion.intercepts))

    classes = with_probabilities(model.classes, held_out_scores(), whole.codes, counts, order)
    report = replace(model.report, warning=next(filter(None, warnings), ""))
    return replace(model, classes=classes, report=report)


def with_probabilities(
    classes: Classes,
    held_out: Iterable[tuple[Indices, Floats]],
    codes: Indices,
    counts: Floats,
    order: Indices,
) -> Classes:
    """Fit the sigmoids on blocks of rows and scores, and the temperature on some in `order`."""
    by_class = classes.scheme.by_class
    n_tempered = np.clip(_TEMPERED_SCORES // by_class.shape[1], _FEWEST_TEMPERED, _MOST_TEMPERED)
    is_tempered = np.zeros(len(codes), dtype=bool)
    is_tempered[order[:: -(-len(order) // n_tempered)]] = by_class.shape[0] > 2
    entries, tempered = [], []
    for rows, scores in held_out:
        sides = by_class[codes[rows]].tocoo()
        entries.append((sides.col, scores[sides.coords], sides.data > 0, counts[rows[sides.row]]))
        tempered.append((rows[is_tempered[rows]], scores[is_tempered[rows]]))
    sigmoids = fit_sigmoids(HeldOut(*map(np.concatenate, zip(*entries, strict=True))).clipped())
    classes = replace(classes, sigmoids=sigmoids)
    if not is_tempered.any():
        return classes
    rows = np.concatenate([rows for rows, _ in tempered])
    found = [classes.log_probabilities(scores.T) for _, scores in tempered if len(scores)]
    return replace(classes, temperature=temperature(np.vstack(found), codes[rows], counts[rows]))


def temperature(log_probabilities: Floats, codes: Indices, counts: Floats) -> float:
    """Return the power T that minimises the log-loss.

    As in Platt's targets, one more row is taken to be wrong, in favour of its likeliest rivals.
    Otherwise held-out rows that are all right would make T infinite.
    """
    is_own = codes[:, np.newaxis] == np.arange(log_probabilities.shape[1])
    rivals, doubt = (
        softmax(np.where(is_own, -np.inf, log_probabilities), axis=1),
        1 / (counts.sum() + 2),
    )
    targets = np.where(is_own, 1 - doubt, doubt * rivals)

    def slope(T: float) -> float:
        excess = softmax(T * log_probabilities, axis=1) - targets
        return float(counts @ (excess * log_probabilities).sum(axis=1))

    if slope(1 / _HOTTEST) >= 0:
        return 1 / _HOTTEST
    return _HOTTEST if slope(_HOTTEST) <= 0 else brentq(slope, 1 / _HOTTEST, _HOTTEST)


def dealt(gram: Gram, codes: Indices, weights: Floats) -> tuple[Indices, Indices]:
    """Return the fold that holds out each row, and the order in which the rows were dealt.

    Each class deals its rows to the folds in turn, by their distance from the mean in feature
    space, which is the same whatever the form of the input. Copies of a row stay together, as one
    row of their weight would, or a fit would be judged on a row that it has seen.
    """
    sample, shares = gram.every(-(-len(gram) // _ROWS_IN_MEAN)), np.zeros(len(gram))
    shares[sample] = weights[sample] / weights[sample].sum()
    rounding = gram.scales.noise * gram.scales.sizes + 2 * gram.scales.product_error(shares)
    groups = refined(codes, gram.diagonal() - 2 * gram.times(shares), rounding)
    # Rows at one distance need not be copies. Only those have the same product with any weights.
    if len(tied := np.flatnonzero(np.bincount(groups)[groups] > 1)):
        shares, products = np.zeros((2, len(gram)))
        shares[tied] = np.random.default_rng(0).random(len(tied))
        products[tied] = gram.times(shares, tied)
        groups = refined(groups, products, gram.scales.product_error(shares))
    firsts = np.full(codes.max() + 1, len(groups))
    np.minimum.at(firsts, codes, groups)
    turns = groups - firsts[codes]
    folds = np.where(np.bincount(codes, turns)[codes] > 0, turns % N_FOLDS, NEVER)
    return folds, groups.argsort(kind="stable")


def _without(
    whole: Classification, held_out: Indices, budget: Budget, watch: Watch
) -> Model | None:
    """Fit the same machines on the other rows, or return None if w = 0 at every ν."""
    rows, weights = np.flatnonzero(whole.labels.weights), whole.labels.sample_weight.copy()
    weights[rows[held_out]] = 0
    prepared, settings = whole.prepared.subset(np.flatnonzero(weights[rows])), whole.settings
    labels = replace(whole.labels, sample_weight=weights)
    fold = replace(whole, prepared=prepared, labels=labels, codes=np.delete(whole.codes, held_out))
    while True:
        try:
            return replace(fold, settings=settings).solve(budget, None, watch)
        except NuTooSmall:
            if (nu := cast(float, settings.nu)) >= 1:
                return None
            settings, watch = replace(settings, nu=_NU_GROWTH * nu), nullcontext


def _scores(
    model: Model | None, prepared: Prepared, rows: Indices, n_machines: int
) -> Iterator[tuple[Indices, Floats]]:
    """Yield blocks of these rows of the Gram, each with a column of scores per machine."""

    def if_close(scores: Floats, error: Floats | float) -> Floats:
        return np.where(error <= _SCORE_ERROR, scores, np.nan).T

    width = 1 if sparse.issparse(prepared.X) else math.prod(prepared.X.shape[1:])
    for span in spans(len(rows), 8 * BLOCK_VALUES // (width + n_machines)):
        X, scores = prepared.X[prepared.rows[rows[span]]], np.zeros((len(rows[span]), n_machines))
        if model is not None:
            scores = model.expansion.decode(X, if_close, float32=True)
            if len(coarse := np.flatnonzero(np.isnan(scores).any(axis=1))):
                scores[coarse] = model.machine_scores(X[coarse])
        yield rows[span], scores
