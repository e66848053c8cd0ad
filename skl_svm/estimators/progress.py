"""Lines that show how far a fit has come."""

import math
import time

_SECONDS_BETWEEN_LINES = 1.0


class Printer:
    """Prints the violation against `tol`: at the start, and then about once a second."""

    def __init__(self, name: str, tol: float) -> None:
        self._name, self._tol = name, tol
        self._start, self._next_line = time.monotonic(), 0.0

    def __call__(self, n_iter: int, violation: float) -> bool:
        if time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            self.print(f"iteration {n_iter}", violation)
        return False

    def print(self, stage: str, violation: float) -> None:
        state = "" if math.isnan(violation) else f", violation {violation:.3g} (tol {self._tol:g})"
        print(f"[{self._name}] {time.monotonic() - self._start:.1f} s, {stage}{state}", flush=True)
