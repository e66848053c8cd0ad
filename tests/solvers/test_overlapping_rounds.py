"""Rounds whose steps run beside the last round's pass over the rows."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from skl_svm import SVR, NuSVC, OneClassSVM, SoftMarginSVC
from skl_svm._runtime import threads
from skl_svm._runtime.threads import team
from skl_svm.kernels import Gaussian
from skl_svm.problems import Solution, Status
from skl_svm.problems.builders import margin
from skl_svm.solvers import smo
from skl_svm.solvers.budget import Budget
from tests.seams import gram_of

RNG = np.random.default_rng(0)
X = RNG.normal(size=(4000, 6))
TARGETS = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + RNG.normal(size=4000) / 3
SIGNS = np.sign(TARGETS)


@pytest.fixture
def blocks(monkeypatch):
    """Each block's variables, with the β and g that it starts from, if its steps overlap."""
    seen = []

    def meanwhile(job):
        _, _, beta, gradient, *_ = job.arguments[0]
        seen[-1] += (beta.copy(), gradient.copy())
        return threads.meanwhile(job)

    class Block(smo.Block):
        def __init__(self, current, chosen):
            super().__init__(current, chosen)
            seen.append((len(current.problem), chosen.variables, current.beta.copy()))

    monkeypatch.setattr(smo, "meanwhile", meanwhile)
    monkeypatch.setattr(smo, "Block", Block)
    return lambda: [each for each in seen if len(each) == 5]


@pytest.mark.parametrize("sigma", [3.0, 0.9], ids=["few are free", "neighbourhoods"])
@pytest.mark.parametrize("max_iter", [3000, np.inf])
def test_no_block_and_no_result_has_a_gradient_that_lags(blocks, sigma, max_iter):
    K, gram = np.exp(-cdist(X, X, "sqeuclidean") / sigma**2), gram_of(Gaussian(sigma), X)
    problem, budget = margin(SIGNS, np.full(4000, 3.0)), Budget(max_iter=max_iter)
    with team(size=3):
        found = smo.solve(gram, problem, budget, Solution.at(gram, problem, np.zeros(4000), 0))

    assert found.status is (Status.DONE if max_iter == np.inf else Status.MAX_ITER)
    assert found.n_iter == max_iter or problem.violation(found.beta, found.gradient) <= 1e-3
    assert_allclose(found.gradient, problem.targets - K @ found.beta, atol=1e-9)
    on_all_rows = [each for each in blocks() if each[0] == 4000]
    assert len(on_all_rows) > 2
    for _, variables, whole_beta, beta, gradient in on_all_rows:
        assert len(set(variables)) == len(variables)
        assert_array_equal(beta, whole_beta[variables])
        assert_allclose(gradient, (problem.targets - K @ whole_beta)[variables], atol=1e-9)


@pytest.mark.parametrize(
    ("model", "width"),
    [
        (SoftMarginSVC(3, gamma=0.2), 6),
        (SoftMarginSVC(3, gamma=0.02), 60),  # Its rows are cached, and its rounds do not overlap.
        (NuSVC(nu=0.5, gamma=0.2), 6),
        (SVR(C=3, gamma=0.8), 6),
        (OneClassSVM(nu=0.5, gamma=2.0), 6),
    ],
    ids=repr,
)
def test_the_model_is_the_same_to_the_bit_on_any_number_of_threads(blocks, model, width):
    rows, y = np.tile(X, width // 6), TARGETS if isinstance(model, SVR) else SIGNS
    results = []
    for size in (1, 2, 7):
        with team(size=size):
            results.append(np.append(model.fit(rows, y).dual_coef_, model.intercept_))
    assert (len(blocks()) > 6) == (width == 6)
    assert model.certificate_.converged
    assert_array_equal(results[1:], [results[0]] * 2)


WITH_OTHER_LANES = """
import sys, pytest
from unittest.mock import patch
from skl_svm._runtime import compiler
from llvmlite.binding import get_host_cpu_features
other = "" if get_host_cpu_features().get("avx512f") else "+avx512f"
with patch.object(compiler.config, "CPU_FEATURES", other):
    from skl_svm._runtime.lanes import LANE_BYTES
assert LANE_BYTES == (256 if other else 128)
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[1:]]))
"""


def test_the_loops_are_right_with_another_processors_lanes(tmp_path, request):
    folder = request.path.parent
    files = folder / "test_smo_loops.py", folder.parent / "tiling" / "test_tilings.py"
    command = [sys.executable, "-c", WITH_OTHER_LANES, *files, "-k", "every_route or solved_alike"]
    subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, check=True)
