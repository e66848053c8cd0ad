import os
import signal

import pytest
from hypothesis import HealthCheck, settings

# Seeded and quick by default. SKL_SVM_EXAMPLES=10000 makes a long search of it.
settings.register_profile(
    "seeded",
    max_examples=int(os.environ.get("SKL_SVM_EXAMPLES", "40")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_raises():
    """A process that was started in the background ignores Ctrl-C, and some tests send one."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)
