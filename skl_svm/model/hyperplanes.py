"""What the fit of a linear model gives: f(x) = Wx + b, and the proof of it. It holds no row."""

from dataclasses import dataclass
from typing import Any

from skl_svm._runtime.arrays import Floats
from skl_svm.model.report import Report


@dataclass(frozen=True, eq=False)
class Hyperplanes:
    weights: Floats
    """W, with a row for each machine."""
    intercepts: Floats
    coefficients: Any
    """β, in CSR form, with a row for each machine and a column for each training row."""
    report: Report
    labels: Any = None
    """A classifier's classes."""
