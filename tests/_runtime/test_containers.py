"""The memory guard in containers, whose files are stood in for."""

import os

import pytest

from skl_svm._runtime.memory import machine_bytes

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows needs no guard.")
VERSION_1 = "5:cpu,cpuacct:/box\n4:memory:/box\n0::/\n"


@pytest.mark.parametrize(
    ("groups", "files", "limit"),
    [
        ("0::/\n", {"memory.max": "5000\n"}, 5000),
        ("0::/a/b\n", {"a/b/memory.max": "max\n", "a/memory.max": "7000\n"}, 7000),
        ("0::/a/b\n", {"a/b/memory.max": "10\n", "a/memory.max": "70\n", "c/memory.max": "1"}, 10),
        (VERSION_1, {"memory/box/memory.limit_in_bytes": "3000\n"}, 3000),
        (VERSION_1, {"memory/memory.limit_in_bytes": "4000\n"}, 4000),  # Only its own is mounted.
        (VERSION_1, {"memory/memory.limit_in_bytes": "9223372036854771712\n"}, None),
        ("0::/\n", {"memory.max": "max\n"}, None),
        ("unheard of", {}, None),
        (None, {}, None),
    ],
)
def test_the_guard_goes_by_the_tightest_limit(tmp_path, groups, files, limit):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    of_the_host = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert machine_bytes(tmp_path) == (limit or of_the_host)
