"""The refusal of arrays that this machine cannot hold, before the system ends the process."""

import math
import os
from functools import cache


@cache
def machine_bytes() -> float:
    """Windows has no such call, and needs none: it refuses an allocation that it cannot back."""
    is_posix = os.name == "posix"
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if is_posix else math.inf


def check_memory(n_bytes: float, what: str, cure: str) -> None:
    """Raise a `MemoryError` that names the cure, if so many bytes cannot fit."""
    if n_bytes > machine_bytes():
        raise MemoryError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, and this machine has "
            f"{machine_bytes() / 1e9:,.1f} GB of memory. {cure}"
        )
