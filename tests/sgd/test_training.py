import numpy as np
from numpy.testing import assert_array_equal

from skl_svm.sgd.descent import Hyperparameters
from skl_svm.sgd.memory import Memory
from skl_svm.sgd.training import solve


def run(**options):
    rng = np.random.default_rng(0)
    X, codes, model = rng.normal(size=(50, 3)), rng.integers(2, size=50), np.zeros((1, 4))
    settings = Hyperparameters(alpha=0.01, delta=1.0, fit_intercept=True, average=True)
    start = Memory.none(model.shape, seed=0)
    return solve(X, codes, np.ones(50), settings, model, start, tol=None, **options)


def test_report_hears_each_epoch_and_can_stop_the_fit():
    heard = []

    def report(epoch, objective, current):
        heard.append((epoch, objective, current()))
        return epoch == 3

    snapshot = run(max_iter=10, report=report)
    epochs, objectives, snapshots = zip(*heard, strict=True)
    assert (epochs, snapshot.stopped_by) == ((1, 2, 3), "report")
    assert_array_equal(objectives, snapshot.objectives)
    assert_array_equal(snapshots[1].model, run(max_iter=2).model)
