"""Both programs' files have named values, a line that ends them, and rows of numbers."""

import codecs
from collections.abc import Collection
from typing import Any, NoReturn

import numpy as np

from skl_svm._runtime.arrays import Floats, Indices

_FIRST_NAMES, _LAST_NAMES = ("svm_type", "solver_type"), (b"SV", b"w")


class ModelFile:
    """Nothing is allocated by what a header claims, and each fault is told with its line."""

    def __init__(self, content: bytes) -> None:
        lines = content.removeprefix(codecs.BOM_UTF8).split(b"\n")
        numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
        self.header: dict[str, tuple[int, list[str]]] = {}
        for place, (number, line) in enumerate(numbered):
            if line.strip() in _LAST_NAMES and self.header:
                self._end_of_header, self._body = number, numbered[place + 1 :]
                break
            name, *values = line.decode(errors="replace").split() or [""]
            if name in self.header or not (self.header or name in _FIRST_NAMES):
                refuse(number, "this is no model file of LIBSVM or LIBLINEAR")
            self.header[name] = number, values
        else:
            refuse(len(lines), "the file ends within its header")
        self._n_lines = len(lines)
        if lines[-1].strip():
            refuse(len(lines), "the file ends within a line, so it was cut")

    def allow_only(self, names: str) -> None:
        for name in self.header.keys() - set(names.split()):
            refuse(self.header[name][0], f"{name[:40]!r} is not part of the format")

    def values(self, name: str, kind: Any, count: int) -> Any:
        """Return so many finite numbers, or texts."""
        number, texts = self.header.get(name) or refuse(self._end_of_header, f"{name} is missing")
        try:
            values = np.array([*map(kind, texts)], kind)
        except (ValueError, OverflowError):
            values = np.array([np.nan])
        if len(values) != count or not (kind is str or np.isfinite(values).all()):
            refuse(number, f"{name} must have {count} valid value{'s' * (count != 1)}")
        return values

    def count(self, name: str, least: int = 0) -> int:
        if (count := int(self.values(name, int, 1)[0])) < least:
            self.refuse(name, f"must be at least {least}")
        return count

    def choice(self, name: str, choices: Collection[str]) -> str:
        if (choice := str(self.values(name, str, 1)[0])) not in choices:
            self.refuse(name, f"must be one of {', '.join(choices)}")
        return choice

    def labels(self) -> Indices:
        labels = self.values("label", int, self.count("nr_class", 2))
        if len(np.unique(labels)) < len(labels):
            self.refuse("label", "has a repeat")
        return labels

    def refuse(self, name: str, fault: str) -> NoReturn:
        refuse(self.header[name][0], f"{name} {fault}")

    def rows(
        self, n_rows: int, n_plain: int, *, has_pairs: bool
    ) -> tuple[Floats, Floats, Floats, Indices]:
        """Return each row's plain numbers, and the values, indices and starts of the pairs."""
        if len(self._body) != n_rows:
            last = self._body[n_rows][0] if len(self._body) > n_rows else self._n_lines
            refuse(last, f"the header promises {n_rows} rows, and there are {len(self._body)}")
        lines = [line for _, line in self._body]
        for number, line in () if has_pairs else self._body:
            if b":" in line:
                refuse(number, "a weight has no index")
        if (found := _parsed(lines, n_plain)) is None:
            number = next(n for n, line in self._body if _parsed([line], n_plain) is None)
            refuse(
                number, f"expected {n_plain} finite numbers, and any index:value in rising order"
            )
        return found


def _parsed(lines: list[bytes], n_plain: int) -> tuple[Floats, Floats, Floats, Indices] | None:
    """Read all lines in one call, with a NaN after each that shows where it ends."""
    n_pairs = np.array([line.count(b":") for line in lines], np.intp)
    text = b" nan ".join([b"", *lines, b""]).translate(bytes.maketrans(b":\r", b"  "))
    try:
        numbers = np.loadtxt([text], comments=None, ndmin=1, encoding="ascii")[1:]
    except ValueError:
        return None
    ends, is_paired = np.cumsum(n_plain + 2 * n_pairs + 1) - 1, np.isfinite(numbers)
    if not np.array_equal(np.flatnonzero(~is_paired), ends):
        return None
    plain = (ends - 2 * n_pairs - n_plain)[:, np.newaxis] + np.arange(n_plain if lines else 0)
    is_paired[plain] = False
    indices, values = numbers[is_paired].reshape(-1, 2).T.copy()
    starts, is_rising = np.append(0, n_pairs.cumsum()), np.diff(indices, prepend=-1) > 0
    is_rising[starts[:-1][n_pairs > 0]] = True
    is_valid = is_rising & (indices == indices.round().clip(0, 2**31 - 1))
    found = numbers[plain].reshape(len(lines), n_plain), values, indices, starts
    return found if is_valid.all() else None


def refuse(number: int, fault: str) -> NoReturn:
    raise ValueError(f"Line {number}: {fault}.")


def checked_width(n_features: int | None, n_named: int) -> int:
    if n_features is not None and n_features < n_named:
        raise ValueError(f"n_features={n_features}, but the file names column {n_named}.")
    return n_features or max(n_named, 1)


def whole_labels(labels: Any) -> list[int]:
    labels = np.array(np.asarray(labels).tolist())
    if (
        labels.dtype.kind not in "biuf"
        or np.any(labels % 1 != 0)
        or np.abs(labels * 1.0).max() >= 2**31
    ):
        raise ValueError("The file's labels are whole numbers of 32 bits. Fit on LabelEncoder's.")
    return labels.astype(int).tolist()


def line(name: str, values: Any) -> str:
    """Python writes the fewest digits that give a number back exactly."""
    return " ".join([name, *map(str, np.ravel(values).tolist())]).strip()
