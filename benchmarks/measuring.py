"""The command line, the clock and the tables that all benchmarks share."""

import argparse
import math
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

# Short calls are repeated to shed noise. The same rule holds for us and for the peers.
MOST_REPEATS = 5
SECONDS_OF_REPEATS = 2.0


def command_line(description: str | None, names: Iterable[str]) -> argparse.ArgumentParser:
    """Return a parser for the data folder and a choice among `names`."""
    names = list(names)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="the folder that holds the data files")
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="run these alone")
    return parser


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """Return the least seconds that `call` took, and its result."""
    seconds: list[float] = []
    while len(seconds) < MOST_REPEATS and sum(seconds) < SECONDS_OF_REPEATS:
        start = time.perf_counter()
        result = call(*arguments)
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def race(
    ours: Callable[[], Any], peer: Callable[[], Any], seconds: float = 0.6
) -> tuple[float, float, float]:
    """Return the least time of each call, taken in turns, and our speed over the peer's."""
    ours()  # It may need a loop that is not compiled yet.
    least, start = [math.inf, math.inf], time.perf_counter()
    while time.perf_counter() - start < seconds:
        for place, call in enumerate((ours, peer)):
            began = time.perf_counter()
            call()
            least[place] = min(least[place], time.perf_counter() - began)
    return least[0], least[1], least[1] / least[0]


def print_header(*titles: str) -> None:
    """Start a Markdown table."""
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))


def print_row(*cells: Any) -> None:
    """Print a table row, with floats to three significant digits."""
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)
