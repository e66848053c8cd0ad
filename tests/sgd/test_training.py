import numpy as np
from numpy.testing import assert_array_equal

from skl_svm.sgd.descent import Settings
from skl_svm.sgd.training import Progress, solve


def run(**options):
    rng = np.random.default_rng(0)
    X, codes, model = rng.normal(size=(50, 3)), rng.integers(2, size=50), np.zeros((1, 4))
    settings = Settings(alpha=0.01, delta=1.0, fit_intercept=True, average=True)
    start = Progress.none(model, seed=0)
    return solve(X, codes, np.ones(50), settings, model, start, tol=None, **options)


def test_report_hears_each_epoch_and_can_stop_the_fit():
    heard = []

    def report(epoch, objective, current):
        heard.append((epoch, objective, current()))
        return epoch == 3

    solution = run(max_iter=10, report=report)
    epochs, objectives, solutions = zip(*heard, strict=True)
    assert (epochs, solution.stopped_by) == ((1, 2, 3), "report")
    assert_array_equal(objectives, solution.objectives)
    assert_array_equal(solutions[1].model, run(max_iter=2).model)
