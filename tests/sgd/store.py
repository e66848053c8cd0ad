"""Store fitted and streamed models, when run on a release: ``python store.py FORMAT``."""

import pickle
import sys
from pathlib import Path

import numpy as np

from skl_svm import SGDHinge


def rows(k):
    """Return collinear and rare columns, for which format 2 held axes and rows, and labels."""
    rng = np.random.RandomState(0)
    X = rng.randn(3000, 4)
    y = (X @ rng.randn(4, k) + rng.randn(3000, k)).argmax(axis=1)
    return np.column_stack([X + 100 * rng.randn(3000, 1), rng.rand(3000) < 0.05]), y


def models():
    for k in 2, 3:
        X, y = rows(k)
        yield f"fitted {k}", SGDHinge(random_state=0).fit(X[:1000], y[:1000])
        model = SGDHinge(random_state=0)
        for batch in np.arange(1000).reshape(-1, 50):
            model.partial_fit(X[batch], y[batch], classes=range(k))
        yield f"streamed {k}", model
    yield "young", SGDHinge(random_state=0).partial_fit(X[:10], y[:10], classes=range(3))
    yield "weightless", SGDHinge(random_state=0).partial_fit(X, y, range(3), np.zeros(len(y)))


if __name__ == "__main__":
    entries = {name: (model, model.decision_function(rows(2)[0][:5])) for name, model in models()}
    entries["unfitted"] = SGDHinge(alpha=0.5), None
    with (Path(__file__).parent / f"format_{sys.argv[1]}.pkl").open("xb") as file:
        pickle.dump(entries, file, protocol=5)
