"""The columns of any table, read cell by cell as numbers, moments and labels.

No column is given a type, so one that mixes them, such as ages with ">90", loses nothing.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from numbers import Complex, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from skl_svm._runtime.arrays import Floats, Mask
from skl_svm._runtime.memory import check_memory
from skl_svm.estimators.search.validation import is_frame

_GAPS = frozenset({"", "?", "na", "n/a", "<na>", "nan", "nat", "none", "null"})
_TRUTHS = {"true": "1", "false": "0"}
_DAY = 86400.0
_PERIODS = {"year": 365.2425 * _DAY, "day": _DAY}
_DURATION = re.compile(r"(?:(-?\d+) days?,? ?\+?)?(?:(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?)?")
_MONTH = re.compile(r"^\d{4}-\d\d$")
# A label that begins with a space cannot be a user's, since those are stripped.
_GAP, _NUMBER = " gap", " "


class Cells(NamedTuple):
    """One column. A cell that is no number, or no moment, has NaN there."""

    numbers: Floats
    seconds: Floats
    labels: NDArray[Any]
    """The text, the day of the week, or what kind of number it is."""

    def kinds(self) -> dict[str, Mask]:
        """Mark the cells of each kind that it has."""
        is_number, is_date = ~np.isnan(self.numbers), ~np.isnan(self.seconds)
        is_text = ~(is_number | is_date | (self.labels == _GAP))
        marks = {"numbers": is_number, "dates": is_date, "text": is_text}
        return {kind: cells for kind, cells in marks.items() if cells.any()}

    def measures(self) -> dict[str, Floats]:
        """Return the quantities that it has. A moment also lies on a circle for each period."""
        found = {"number": self.numbers}
        for name, period in _PERIODS.items() if np.isfinite(self.seconds).any() else ():
            angle = 2 * np.pi * (self.seconds % period) / period
            found |= {
                "time": self.seconds,
                f"cos {name}": np.cos(angle),
                f"sin {name}": np.sin(angle),
            }
        return found


def as_table(X: Any) -> Any:
    """Return a frame as it is, and all else as an array whose cells keep their types."""
    if is_frame(X) and min(X.shape):
        return X
    if sparse.issparse(X):
        cure = "For many sparse columns, use LinearSVCCV or LinearSVRCV."
        check_memory(32 * np.prod(X.shape, dtype=float), "This table, made dense,", cure)
        X = X.toarray()
    X = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
    return check_array(X, dtype=None, ensure_all_finite=False)


def columns_of(table: Any) -> list[Any]:
    cells = getattr(table, "iloc", table)
    return [cells[:, position] for position in range(table.shape[1])]


def is_declared_category(column: Any) -> bool:
    return str(column.dtype).lower().startswith(("categor", "enum", "dictionary"))


def cells_of(column: Any, name: Any, *, is_category: bool) -> Cells:
    """In a column that `is_category`, numbers are codes and have no order."""
    values = np.asarray(column)
    values = values / np.timedelta64(1, "s") if values.dtype.kind == "m" else values
    if values.dtype.kind in "biuf" and values.ndim == 1 and not is_category:
        numbers, labels = values.astype(np.float64), np.full(len(values), _NUMBER, object)
        is_odd = ~np.isfinite(numbers)
        labels[is_odd] = [_read(str(number), False)[2] for number in numbers[is_odd]]
        return Cells(numbers, np.full(len(values), np.nan), labels)
    for kind in set(map(type, values)):
        is_complex = issubclass(kind, Complex) and not issubclass(kind, Real)
        if is_complex or issubclass(kind, dict | list | tuple | set | np.ndarray):
            raise TypeError(
                f"The column {name!r} holds a {kind.__name__}, and cannot be used: each cell's "
                "argument must be a string, a real number or a date. Drop or unpack it."
            )
    codes: dict[str, int] = {}
    places = [codes.setdefault(text, len(codes)) for text in map(_text, values)]
    numbers, seconds, texts = zip(*(_read(text, is_category) for text in codes), strict=True)
    return Cells(
        np.take(numbers, places), np.take(seconds, places), np.array(texts, object)[places]
    )


def _text(cell: Any) -> str:
    return (cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)).strip()


def _read(text: str, is_category: bool) -> tuple[float, float, str]:
    if text.lower() in _GAPS:
        return np.nan, np.nan, _GAP
    with suppress(ValueError):
        number = float(digits := _TRUTHS.get(text.lower(), text))
        if is_category:  # The same code may come as "01", 1 or 1.0.
            return (
                np.nan,
                np.nan,
                f"{Decimal(digits).normalize():f}" if abs(number) < 1e28 else text,
            )
        return number, np.nan, _NUMBER if np.isfinite(number) else f" {number}"
    if not is_category and (duration := _DURATION.fullmatch(text)):
        parts = [float(part or 0) for part in duration.groups()]
        return float(np.dot(parts, [_DAY, 3600, 60, 1])), np.nan, _NUMBER
    with suppress(ValueError):
        moment = datetime.fromisoformat(_MONTH.sub(r"\g<0>-01", text.replace("/", "-")))
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        return np.nan, seconds, f" weekday {seconds // _DAY % 7:.0f}"
    return np.nan, np.nan, text
