"""The four multiclass schemes against scikit-learn: accuracy, time, and memory for many classes."""

import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from scipy.stats import gmean
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, LinearSVC

from benchmarks.datasets import libsvm
from benchmarks.measuring import command_line, print_header, print_row, timed
from skl_svm import SoftMarginSVC

SCHEMES = "ovo", "ovr", "hierarchical", "joint"
SETS = {
    "dna": {"C": 8, "gamma": 2**-6},
    "satimage": {"C": 16, "gamma": 1},
    "usps": {"C": 10, "gamma": 0.02},
    "letter": {"C": 16, "gamma": 4},
}
WARM_UP_ROWS = 1500
MANY_CLASSES, ROWS_PER_CLASS = 200, 50


def compare(folder: Path, name: str) -> dict[str, float]:
    """Print a set's rows, and return how many times faster than its peer each scheme fits."""
    data = libsvm(folder, name).dense()
    data = data if name == "dna" else data.scaled()
    peer = SVC(**SETS[name], cache_size=2000)
    pairs_seconds, _ = timed(peer.fit, data.X, data.y)
    predict_seconds, accuracy = timed(peer.score, data.X_test, data.y_test)
    print_row(name, "SVC", f"{accuracy:.2%}", pairs_seconds, predict_seconds, "")
    rest_seconds, _ = timed(OneVsRestClassifier(peer).fit, data.X, data.y)
    print_row(name, "OneVsRestClassifier(SVC)", "", rest_seconds, "", "")

    speed_ups = {}
    for scheme in SCHEMES:
        model = SoftMarginSVC(**SETS[name], multiclass=scheme)
        step = len(data.y) // WARM_UP_ROWS
        model.fit(data.X[::step], data.y[::step]).predict(data.X)  # Loads the compiled loops.
        seconds, _ = timed(model.fit, data.X, data.y)
        predict_seconds, accuracy = timed(model.score, data.X_test, data.y_test)
        speed_ups[scheme] = (rest_seconds if scheme == "ovr" else pairs_seconds) / seconds
        print_row(name, scheme, f"{accuracy:.2%}", seconds, predict_seconds, speed_ups[scheme])
    return speed_ups


def news20(folder: Path) -> None:
    """Race the linear joint machine against Crammer and Singer's, which is another objective."""
    data = libsvm(folder, "news20")
    X, ours = TfidfTransformer().fit_transform(data.X), SoftMarginSVC(kernel="linear")
    ours.set_params(multiclass="joint").fit(X[::20], data.y[::20])
    seconds, _ = timed(ours.fit, X, data.y)
    peer_seconds, _ = timed(LinearSVC(multi_class="crammer_singer", random_state=0).fit, X, data.y)
    print_header("Set", "joint (s)", "Converged", "LinearSVC (s)", "Speed-up")
    print_row("news20", seconds, ours.certificate_.converged, peer_seconds, peer_seconds / seconds)


def peak_megabytes(scheme: str) -> int:
    """Fit and predict many classes, and return the peak memory of this process."""
    X, y = make_blobs(MANY_CLASSES * ROWS_PER_CLASS, 10, centers=MANY_CLASSES, random_state=0)
    model = SoftMarginSVC(multiclass=scheme).fit(X, y)
    model.predict(X), model.decision_function(X)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main() -> None:
    options = command_line(__doc__, [*SETS, "news20", "memory"]).parse_args()
    if "memory" in options.only:  # First, since a child starts from its parent's peak.
        print_header("Scheme", f"Peak MB for {MANY_CLASSES} classes")
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
            for scheme in SCHEMES:
                print_row(scheme, fresh.submit(peak_megabytes, scheme).result())
    if names := [name for name in SETS if name in options.only]:
        print_header("Set", "Model", "Accuracy", "Fit (s)", "Predict (s)", "Fit speed-up")
        found = [compare(options.folder, name) for name in names]
        for scheme in SCHEMES:
            print_row("geometric mean", scheme, "", "", "", gmean([each[scheme] for each in found]))
    if "news20" in options.only:
        news20(options.folder)


if __name__ == "__main__":
    main()
