"""AutoSVC and AutoSVR against boosting, and against a search on scikit-learn's SVMs.

Each set is cut to 10,000 training rows at most, and split at random 70 to 30. A loss is the
log-loss or the squared error on the test rows, and each cell is ours over the peer's.
"""

import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.datasets import libsvm
from benchmarks.measuring import command_line, print_header, print_row
from skl_svm import AutoSVC, AutoSVR

FRAMES = {
    "credit_data": "Status",
    "lending_club": "Class",
    "mlc_churn": "churn",
    "ames": "Sale_Price",
    "chicago": "ridership",
    "meats": "fat",
}
NUMBERS = {"ames", "chicago", "meats", "cadata", "concrete", "elevators", "pol", "kin40k"}
SEEN = [*list(FRAMES)[:4], "svmguide1", "satimage", "dna", "covtype-5k"]
SEEN += ["cadata", "concrete", "elevators", "pol"]
UNSEEN = ["chicago", "meats", "a9a", "ijcnn1", "letter", "kin40k"]
"""These were first run once the design was fixed."""


def split(folder: Path, name: str, n_rows: int, seed: int) -> list[Any]:
    if name in FRAMES:
        X = pd.read_csv(folder / "frames" / f"{name}.csv.bz2")
        y = X.pop(FRAMES[name]).to_numpy()
        X = X.drop(columns=["water", "protein"]) if name == "meats" else X
    else:
        data = libsvm(folder, name)
        X, y = pd.DataFrame(data.X.toarray()).add_prefix("x"), data.y
    sizes = {
        "train_size": min(n_rows, int(0.7 * len(y))),
        "test_size": min(10_000, int(0.3 * len(y))),
    }
    return train_test_split(X, y, random_state=seed, **sizes)


def for_peers(X: pd.DataFrame, X_test: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """They get dates as numbers, and text as categories."""
    both = pd.concat([X, X_test])
    if "date" in both:
        both["date"] = pd.to_datetime(both["date"]).astype("int64").astype(float)
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    return both[: len(X)], both[len(X) :]


def boosting(X: Any, y: Any, is_number: bool, seconds: float) -> Any:
    kind = HistGradientBoostingRegressor if is_number else HistGradientBoostingClassifier
    return kind(random_state=0).fit(X, y)


def lightgbm(X: Any, y: Any, is_number: bool, seconds: float) -> Any:
    """Draw settings for as long as we took, each stopped early on a fifth of the rows. Refit."""
    import lightgbm as lgb

    kind, rng = lgb.LGBMRegressor if is_number else lgb.LGBMClassifier, np.random.default_rng(0)
    X_fit, X_held, y_fit, y_held = train_test_split(X, y, test_size=0.2, random_state=0)
    deadline, tried = time.monotonic() + seconds, []
    drawn: dict[str, Any] = {"learning_rate": 0.05}
    while time.monotonic() < deadline:
        model = kind(n_estimators=2000, subsample_freq=1, verbose=-1, **drawn)
        stop = [lgb.early_stopping(50, verbose=False)]
        model.fit(X_fit, y_fit, eval_set=[(X_held, y_held)], callbacks=stop)
        tried.append((loss(model, X_held, y_held), model))
        drawn = {
            "learning_rate": 10 ** rng.uniform(-1.7, -0.9),
            "num_leaves": int(2 ** rng.uniform(2, 7)),
            "min_child_samples": int(2 ** rng.uniform(1, 6)),
            "colsample_bytree": rng.uniform(0.4, 1),
            "subsample": rng.uniform(0.6, 1),
            "reg_lambda": 10 ** rng.uniform(-3, 1),
        }
    best = min(tried, key=lambda each: each[0])[1]
    return best.set_params(n_estimators=best.best_iteration_).fit(X, y)


def grid(X: Any, y: Any, is_number: bool, seconds: float) -> Any:
    """Five values of C, four widths and five folds."""
    encode = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    Z = encode.fit_transform(X)
    axes = {"C": 4.0 ** np.arange(-1, 4), "gamma": 4.0 ** np.arange(-2, 2) / Z.var(axis=0).sum()}
    target = StandardScaler().fit_transform(y[:, np.newaxis])[:, 0] if is_number else y
    search = GridSearchCV(svm.SVR() if is_number else svm.SVC(), axes, n_jobs=-1).fit(Z, target)
    if is_number:
        last = TransformedTargetRegressor(search.best_estimator_, transformer=StandardScaler())
    else:
        last = CalibratedClassifierCV(search.best_estimator_, ensemble=False)
    return make_pipeline(encode, last).fit(X, y)


PEERS: dict[str, Callable[..., Any]] = {"boosting": boosting, "lightgbm": lightgbm, "grid": grid}


def loss(model: Any, X: Any, y: Any) -> float:
    if hasattr(model, "predict_proba"):
        return log_loss(y, model.predict_proba(X), labels=model.classes_)
    return mean_squared_error(y, model.predict(X))


def measured(name: str, parts: list[Any], peers: list[str]) -> list[float]:
    """Return our loss and seconds, and each of those over each peer's."""
    (X, X_test, y, y_test), is_number, start = parts, name in NUMBERS, time.perf_counter()
    ours = (AutoSVR() if is_number else AutoSVC()).fit(X, y)
    seconds = time.perf_counter() - start
    found, (X, X_test) = [loss(ours, X_test, y_test), seconds], for_peers(X, X_test)
    for peer in peers:
        start = time.perf_counter()
        theirs = PEERS[peer](X, y, is_number, seconds)
        share = seconds / (time.perf_counter() - start)
        found += [found[0] / loss(theirs, X_test, y_test), share]
    return found


def main() -> None:
    parser = command_line(__doc__, SEEN + UNSEEN)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=["boosting"])
    given, rows = parser.parse_args(), {}
    warnings.simplefilter("ignore", FutureWarning)
    for name in "satimage", "concrete":  # This loads the compiled loops.
        measured(name, split(given.folder, name, 1500, 0), [])
    titles = (title for peer in given.peers for title in (f"Loss ÷ {peer}", "Time ÷ its"))
    print_header("Set", "Loss", "Seconds", *titles)
    for name in given.only:
        splits = (split(given.folder, name, given.rows, seed) for seed in range(given.splits))
        rows[name] = gmean([measured(name, parts, given.peers) for parts in splits])
        print_row(name, *rows[name])
    for title, names in {"Seen": SEEN, "Unseen": UNSEEN, "Frames": FRAMES, "All": rows}.items():
        if found := [rows[name] for name in names if name in rows]:
            print_row(title, "", *gmean(found)[1:])


if __name__ == "__main__":
    main()
