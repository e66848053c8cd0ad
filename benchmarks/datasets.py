"""Read the public benchmark sets from a folder of LIBSVM-format, CSV and IDX files."""

import bz2
import csv
import gzip
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_files
from sklearn.preprocessing import MinMaxScaler


@dataclass(frozen=True)
class Data:
    """Training rows, and test rows where the set has them."""

    X: Any
    y: np.ndarray
    X_test: Any = None
    y_test: Any = None

    def through(self, transform: Any) -> "Data":
        X_test = None if self.X_test is None else transform(self.X_test)
        return replace(self, X=transform(self.X), X_test=X_test)

    def dense(self) -> "Data":
        return self.through(lambda X: X.toarray())

    def scaled(self) -> "Data":
        """Map each column's training range to [−1, 1]."""
        return self.through(MinMaxScaler((-1, 1)).fit(self.X).transform)

    def first(self, n_rows: int | None) -> "Data":
        return replace(self, X=self.X[:n_rows], y=self.y[:n_rows])

    def against_rest(self, *classes: int) -> "Data":
        y_test = None if self.y_test is None else np.isin(self.y_test, classes)
        return replace(self, y=np.isin(self.y, classes), y_test=y_test)


def libsvm(folder: Path, name: str) -> Data:
    """Read NAME.bz2, and NAME.t.bz2 if it is there, as CSR."""
    train, test = folder / f"{name}.bz2", folder / f"{name}.t.bz2"
    parts = load_svmlight_files([train, test] if test.exists() else [train], zero_based=False)
    for X in parts[::2]:  # The peers refuse 64-bit indices.
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return Data(*parts)


def splice_strings(folder: Path) -> Data:
    """Read splice-strings.csv.bz2: a class and a DNA sequence on each line."""
    with bz2.open(folder / "splice-strings.csv.bz2", "rt") as lines:
        labels, sequences = zip(*list(csv.reader(lines))[1:], strict=True)
    return Data(np.array(sequences, dtype=object), np.array(labels))


def fashion_mnist(folder: Path) -> Data:
    """Read the four IDX files under fashion-mnist/, with pixels divided by 255."""

    def read(name: str, header_bytes: int) -> np.ndarray:
        content = gzip.decompress((folder / "fashion-mnist" / f"{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header_bytes)

    def part(prefix: str) -> tuple[np.ndarray, np.ndarray]:
        labels = read(f"{prefix}-labels-idx1", 8).astype(int)
        return read(f"{prefix}-images-idx3", 16).reshape(len(labels), -1) / 255, labels

    return Data(*part("train"), *part("t10k"))
