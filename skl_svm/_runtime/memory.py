"""The refusal of arrays that this machine cannot hold, before the system ends the process."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath


@cache
def machine_bytes(root: Path = Path("/")) -> float:
    """Return the machine's memory, or the container's limit if that is less."""
    if os.name != "posix":  # Windows refuses an allocation that it cannot back.
        return math.inf
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_cgroup_limits(root)])


def _cgroup_limits(root: Path) -> Iterator[int]:
    """Yield the limits of our control group and of those above it, in version 2 or 1."""
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in PurePosixPath(group[1:], name).parents:
                with suppress(OSError, ValueError):  # Without a limit there is no number.
                    yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())


def check_memory(n_bytes: float, what: str, cure: str) -> None:
    """Raise a `MemoryError` that names the cure, if so many bytes cannot fit."""
    if n_bytes > machine_bytes():
        raise MemoryError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, and this machine has "
            f"{machine_bytes() / 1e9:,.1f} GB of memory. {cure}"
        )
