"""All that we ask of joblib's active backend, which has no public way to tell it."""

from dataclasses import dataclass
from typing import Any, Self

from joblib.parallel import get_active_backend


@dataclass(frozen=True)
class Backend:
    """Where `joblib.Parallel` would send its calls."""

    streams: bool
    """Whether it can hand back results one by one."""
    client: Any
    """Its Dask client, or None."""
    scattered: frozenset[int]
    """The ids of what the user has sent to the cluster, by ``parallel_config(scatter=...)``."""

    @classmethod
    def active(cls) -> Self:
        backend = get_active_backend()[0]
        scattered = frozenset(getattr(backend, "data_futures", ()))
        return cls(backend.supports_return_generator, getattr(backend, "client", None), scattered)
