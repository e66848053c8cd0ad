"""How many threads a team gets, on machines that are stood in for."""

from types import SimpleNamespace

import pytest

from skl_svm._runtime import blas
from skl_svm._runtime.threads import team, team_size


class Library:
    def __init__(self, internal_api, num_threads):
        self.internal_api, self.num_threads = internal_api, num_threads
        self.user_api = "openmp" if internal_api == "openmp" else "blas"

    def set_num_threads(self, count):
        self.num_threads = count


def forget_the_machine():
    for function in blas._libraries, blas._blas, blas._quota:
        function.cache_clear()


@pytest.fixture
def size_with(monkeypatch):
    """Return a function that gives the size of a team on a host of 64 cores."""

    def size(*libraries, quota=64, **variables):
        def select(user_api):
            return SimpleNamespace(lib_controllers=[x for x in libraries if x.user_api == user_api])

        monkeypatch.setattr(blas, "ThreadpoolController", lambda: SimpleNamespace(select=select))
        monkeypatch.setattr(blas, "joblib", SimpleNamespace(cpu_count=lambda: quota))
        monkeypatch.setattr(blas, "os", SimpleNamespace(cpu_count=lambda: 64, environ=variables))
        forget_the_machine()
        with team():
            return team_size()

    yield size
    forget_the_machine()


@pytest.mark.parametrize(
    ("value", "size"),
    [("3", 3), ("4,2", 4), (" 5 ", 5), ("0", 64), ("-1", 64), ("", 64), ("many", 64), ("1.5", 64)],
)
def test_without_a_blas_to_ask_the_environment_decides(size_with, value, size):
    assert size_with(OMP_NUM_THREADS=value) == size
    assert size_with(Library("flexiblas", None), OMP_NUM_THREADS=value) == size


def test_a_quota_bounds_the_team(size_with):
    assert size_with(Library("mkl", 64), quota=2) == 2
    assert size_with(Library("mkl", 1), quota=2) == 1
    assert size_with(quota=2, OMP_NUM_THREADS="8") == 2


def test_the_single_thread_of_blis_is_no_wish(size_with):
    assert size_with(Library("blis", 1), quota=8) == 8
    assert size_with(Library("blis", 3)) == 3
    assert size_with(Library("blis", 1), BLIS_NUM_THREADS="1") == 1
    assert size_with(Library("blis", 1), Library("openmp", 1)) == 1  # As after threadpool_limits.
