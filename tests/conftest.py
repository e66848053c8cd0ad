import os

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
