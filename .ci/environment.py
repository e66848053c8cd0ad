"""Print what `run` needs to know: `pythons`, `floors` or `versions`."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def pythons() -> Iterator[str]:
    """Yield one working Python of each minor version that the project allows, oldest first."""
    folders = [Path(folder) for folder in os.get_exec_path()]
    if shutil.which("pyenv"):  # Its shims on PATH run only the versions that are selected.
        root = subprocess.check_output(["pyenv", "root"], text=True).strip()
        folders += Path(root).glob("versions/*/bin")
    least = tuple(map(int, PROJECT["requires-python"].removeprefix(">=").split(".")))
    found: dict[tuple[int, ...], str] = {}
    for path in (path for folder in folders for path in folder.glob("python3*")):
        if re.fullmatch(r"python3(\.\d+)?", path.name) and (minor := _minor_version(path)) >= least:
            found.setdefault(minor, str(path))
    yield from (found[minor] for minor in sorted(found))


def _minor_version(python: Path) -> tuple[int, ...]:
    """Return nothing for a pre-release, or for a Python that cannot make an environment."""
    program = "import ensurepip, platform; print(platform.python_version())"
    answer = subprocess.run([python, "-c", program], capture_output=True, text=True).stdout
    match = re.fullmatch(r"(\d+)\.(\d+)\.\d+\n", answer)
    return tuple(map(int, match.groups())) if match else ()


def floors() -> Iterator[str]:
    """Yield a pin for each lower bound, those of the extras too."""
    for group in PROJECT["dependencies"], *PROJECT["optional-dependencies"].values():
        for requirement in group:
            if match := re.match(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)", requirement):
                yield "{}=={}".format(*match.groups())


def versions() -> Iterator[str]:
    """Yield a line with this Python's version and those of the dependencies."""
    names = [re.split(r"[^\w.-]", requirement)[0] for requirement in PROJECT["dependencies"]]
    yield ", ".join([f"Python {platform.python_version()}", *(f"{x} {version(x)}" for x in names)])


if __name__ == "__main__":
    print(*{"pythons": pythons, "floors": floors, "versions": versions}[sys.argv[1]](), sep="\n")
