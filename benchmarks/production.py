"""Intervals, alarms, updates, compression and model files."""

import copy
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor, IsolationForest
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss, roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import StandardScaler, scale

from benchmarks.auto import split
from benchmarks.datasets import fashion_mnist, libsvm
from benchmarks.measuring import command_line, print_header, print_row, timed
from benchmarks.regression import REGRESSION
from benchmarks.speed import contestants
from skl_svm import (
    SVC,
    SVR,
    AutoSVR,
    OneClassSVM,
    OneClassSVMCV,
    QuantileSVR,
    SoftMarginSVC,
    compress,
    io,
)

QUANTILES = [0.05, 0.95]


def intervals(folder: Path) -> None:
    """At most 5,000 training rows."""
    print_header("Set", "Covered", "Least fifth", "Most fifth", "Pinball ÷ boosting's")
    ratios = []
    for name in REGRESSION:
        X, X_test, y, y_test = split(folder, name, 5000, 0)
        ours = AutoSVR(quantiles=QUANTILES).fit(X, y).predict(X_test).T
        peers = (HistGradientBoostingRegressor(loss="quantile", quantile=q) for q in QUANTILES)
        theirs = [peer.fit(X, y).predict(X_test) for peer in peers]
        losses = [
            sum(
                mean_pinball_loss(y_test, f, alpha=q) for f, q in zip(found, QUANTILES, strict=True)
            )
            for found in (ours, theirs)
        ]
        is_covered = (ours[0] <= y_test) & (y_test <= ours[1])
        fifths = [part.mean() for part in np.array_split(is_covered[ours.sum(0).argsort()], 5)]
        ratios.append(losses[0] / losses[1])
        print_row(name, is_covered.mean(), min(fifths), max(fifths), ratios[-1])
    print_row("Geometric mean", "", "", "", gmean(ratios))


def linear_quantiles(folder: Path) -> None:
    """10,000 standardised rows, and the quantile 0.9. At this C the penalty hardly counts."""
    print_header("Set", "Ours, s", "Times faster than QuantileRegressor", "Pinball ÷ its")
    for name in "cadata", "elevators", "pol":
        data = libsvm(folder, name).first(10_000).dense()
        X, y = scale(data.X), scale(data.y)
        models = QuantileSVR(0.9, kernel="linear", C=1e4), QuantileRegressor(quantile=0.9, alpha=0)
        seconds = [timed(model.fit, X, y)[0] for model in models]
        losses = [mean_pinball_loss(y, model.predict(X), alpha=0.9) for model in models]
        print_row(name, seconds[0], seconds[1] / seconds[0], f"{losses[0] / losses[1]:.5f}")


def alarms(folder: Path) -> None:
    """Each class in turn is novel. 3,000 standardised rows of the others, and 3,000 test rows."""
    print_header("Set", "AUC: ours", "LocalOutlierFactor", "IsolationForest", "False alarms")
    rng, means = np.random.default_rng(0), []
    for name in "letter", "satimage", "usps", "fashion":
        data, rows = (
            fashion_mnist(folder) if name == "fashion" else libsvm(folder, name).dense(),
            [],
        )
        for novel in np.unique(data.y):
            X = data.X[rng.permutation(np.flatnonzero(data.y != novel))[:3000]]
            scaler, is_normal = StandardScaler().fit(X), data.y_test[:3000] != novel
            X, X_test = scaler.transform(X), scaler.transform(data.X_test[:3000])
            models = (
                OneClassSVMCV(),
                LocalOutlierFactor(novelty=True),
                IsolationForest(random_state=0),
            )
            scores = [model.fit(X).decision_function(X_test) for model in models]
            rows += [
                [*(roc_auc_score(is_normal, f) for f in scores), np.mean(scores[0][is_normal] < 0)]
            ]
        means.append(np.mean(rows, axis=0))
        print_row(name, *means[-1])
    print_row("Mean", *np.mean(means, axis=0))


def updates(folder: Path) -> None:
    """Of 20,000 rows, 20 are deleted and 20 added, and all are shuffled."""
    print_header("Model", "Set", "Cold, s", "Times faster")
    rows = np.random.default_rng(0).permutation(np.arange(20, 20_020))
    for model, name in [
        (SoftMarginSVC(32, gamma=2), "ijcnn1"),
        (SoftMarginSVC(32, gamma=2**-7), "a9a"),
        (SVR(C=10), "kin40k"),
        (OneClassSVM(nu=0.05), "cod-rna"),
    ]:
        data = libsvm(folder, name).dense()
        earlier = clone(model).set_params(warm_start=True).fit(data.X[:20_000], data.y[:20_000])
        cold = timed(model.fit, data.X[rows], data.y[rows])[0]
        warm = timed(lambda e, X, y: copy.copy(e).fit(X, y), earlier, data.X[rows], data.y[rows])[0]
        print_row(type(model).__name__, name, cold, cold / warm)


def compression(folder: Path) -> None:
    """The speed suite, with a thirtieth of the vectors for two classes and else a tenth."""
    peers = [*contestants(["SVC", "intelex"]).values()][1:]
    print_header(
        "Set", "Vectors", "Accuracy", "Fits' time", "Predicts faster than whole", "than the peers"
    )
    for name, C, gamma in [
        ("a9a", 32, 2**-7),
        ("ijcnn1", 32, 2),
        ("satimage", 16, 1),
        ("usps", 10, 0.02),
        ("letter", 16, 4),
    ]:
        data = libsvm(folder, name).dense()
        data = data if name in ("a9a", "ijcnn1") else data.scaled()
        seconds, model = timed(SVC(C=C, gamma=gamma).fit, data.X, data.y)
        n_vectors = len(model.support_) // (30 if len(model.classes_) == 2 else 10)
        spent, smaller = timed(compress, model, data.X, n_vectors)
        # A peer's time goes by the vectors, so it is fitted on those alone.
        vectors = data.X[model.support_], data.y[model.support_]
        models = model, smaller, *(peer(C=C, gamma=gamma).fit(*vectors) for peer in peers)
        whole, ours, *theirs = (timed(each.predict, data.X_test)[0] for each in models)
        scores = " → ".join(
            f"{each.score(data.X_test, data.y_test):.4f}" for each in (model, smaller)
        )
        counts = f"{len(model.support_):,} → {n_vectors}"
        print_row(name, counts, scores, spent / seconds, whole / ours, min(theirs) / ours)


def files(folder: Path) -> None:
    from libsvm.svmutil import svm_load_model

    print_header("Set", "Reading, s", "Times faster than LIBSVM")
    for name in "a9a", "usps":
        data = libsvm(folder, name)
        with tempfile.TemporaryDirectory() as scratch:
            io.dump_libsvm(SVC().fit(data.X, data.y), file := f"{scratch}/model")
            seconds = timed(io.load_libsvm, file)[0]
            print_row(name, seconds, timed(svm_load_model, file)[0] / seconds)


def main() -> None:
    tasks = {
        task.__name__: task
        for task in (intervals, linear_quantiles, alarms, updates, compression, files)
    }
    arguments = command_line(__doc__, tasks).parse_args()
    for name in arguments.only:
        tasks[name](arguments.folder)


if __name__ == "__main__":
    main()
